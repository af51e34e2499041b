"""Draws from the posterior, in ArviZ's layout."""

from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.draws import MOST_NUMBERS, joint_draws
from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.extras import require
from bayesspec.model.factors import Factor
from bayesspec.version import __version__


def inference_data(answers: Answers, draws: int, chains: int) -> Any:
    arviz, model = require("arviz_base", "arviz"), answers.model
    quantities = {**model.parameters, **model.predictions}
    if clashes := {"chain", "draw"} & {*quantities, *model.variables}:
        raise ValueError(f"ArviZ keeps the name {min(clashes)} for itself; rename it in the spec")
    drawn = joint_draws(answers, draws * chains)

    def in_chains(values: Array) -> Array:
        return values.reshape(chains, draws, *values.shape[1:])

    groups: dict[str, dict[str, Array]] = {
        group: {name: in_chains(drawn[name]) for name in names}
        for group, names in (("posterior", model.parameters), ("predictions", model.predictions))
    }
    coords: dict[str, Any] = {
        f"{name}_dim": list(own.elements) for name, own in quantities.items() if own.elements
    }
    groups |= {"observed_data": {}, "log_likelihood": {}}
    for factor in answers.fit.joint.observations:
        rows = _rows(factor)
        if rows is None or len(rows) * draws * chains > MOST_NUMBERS:
            continue
        values = {n: drawn[n].reshape(draws * chains, 1, -1) for n in factor.names & drawn.keys()}
        seen = np.ravel(evaluate(factor.value, {})) * np.ones(factor.rows)
        groups["observed_data"][factor.name], coords[f"{factor.name}_dim"] = (
            seen[rows],
            np.arange(len(rows)),
        )
        if values.keys() == factor.names:
            with np.errstate(all="ignore"):
                terms = Factor(factor.name, factor.value, factor.dist).log_terms(values)
            terms = np.broadcast_to(terms, (draws * chains, 1, factor.rows))
            groups["log_likelihood"][factor.name] = in_chains(terms[:, 0, rows])
    tree = arviz.from_dict(
        {group: own for group, own in groups.items() if own},
        coords=coords,
        dims=(dims := {key.removesuffix("_dim"): [key] for key in coords}),
        pred_dims=dims,
        pred_coords=coords,
    )
    tree["posterior"].attrs |= {
        "inference_library": "bayesspec",
        "inference_library_version": __version__,
    }
    for name, own in quantities.items():
        if own.labels:
            group = "posterior" if name in model.parameters else "predictions"
            tree[group][name].attrs["labels"] = list(own.labels)
    return tree


def _rows(factor: Factor) -> Array | None:
    """Each observed row, as often as it counts. None where an observation is a whole vector."""
    if factor.dist.is_vector:
        return None
    repeats = np.ravel(evaluate(factor.weight, {})) * np.ones(factor.rows)
    if (repeats % 1).any() or not 0 < repeats.sum() <= MOST_NUMBERS:
        return None
    return np.repeat(np.arange(factor.rows), repeats.astype(np.intp))
