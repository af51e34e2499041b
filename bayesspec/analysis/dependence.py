"""Joint tables of discrete variables, and whether two are independent."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.separation import separated
from bayesspec.errors import SpecError
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.model.bind import Joint
from bayesspec.model.ir import Independence, Quantity
from bayesspec.posterior.joint import JointTable, joint_table
from bayesspec.posterior.steps import Posterior


def joint_records(
    quantities: Mapping[str, Quantity], after: JointTable, prior: Posterior | None
) -> list[dict[str, Any]]:
    exprs = [quantity.expr for quantity in quantities.values()]
    before = None if prior is None else joint_table(prior, exprs, after.values).probabilities
    shown = [
        [q.labels[int(x)] if q.labels else int(x) if x % 1 == 0 else x for x in values.tolist()]
        for q, values in zip(quantities.values(), after.values, strict=True)
    ]
    return [
        {
            **dict(zip(quantities, cell, strict=True)),
            "prior": None if before is None else float(before[at]),
            "posterior": float(after.probabilities[at]),
        }
        for at, cell in zip(
            np.ndindex(after.probabilities.shape), itertools.product(*shown), strict=True
        )
    ]


def independences(answers: Answers) -> dict[str, Any]:
    joint, found = answers.fit.joint, {}
    unseen = replace(joint, observations=())
    for name, asked in answers.model.independences.items():
        try:
            before = answers.whole_prior and _dependence(unseen, answers.whole_prior, asked)
        except SpecError:
            before = None
        after = _dependence(joint, answers.fit.posterior, asked)
        found[name] = {"prior": before, "posterior": after}
    return found


def _dependence(joint: Joint, posterior: Posterior, asked: Independence) -> dict[str, Any]:
    given = [quantity.expr for quantity in asked.given]
    known = posterior.discrete | posterior.known.keys()
    if not all(is_finite_valued(expr, known) for expr in given):
        first, second = (quantity.expr for quantity in asked.of)
        return {"independent": separated(joint, first, second, given), "max_difference": None}
    table = joint_table(posterior, [*[quantity.expr for quantity in asked.of], *given])
    cells = table.probabilities.reshape(*table.probabilities.shape[:2], -1)
    mass = cells.sum(axis=(0, 1))
    possible = mass > (1e-290 if table.is_exact else 1e-13)
    cells, mass = cells[..., possible] / mass[possible], mass[possible]
    gaps = np.abs(cells - cells.sum(axis=1, keepdims=True) * cells.sum(axis=0))
    noise = 1e-12 + (4 * table.error / mass if table.error > 1e-12 else 0)
    if table.is_exact:  # so a dependence between rare values counts too
        noise = np.minimum(noise, 1e-9 * cells + 1e-300 / mass)
    return {"independent": bool((gaps <= noise).all()), "max_difference": float(gaps.max())}
