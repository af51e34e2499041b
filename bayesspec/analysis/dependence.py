"""Joint tables of discrete variables, and whether two are independent."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.errors import SpecError
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.model.ir import Independence, Model, Quantity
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
    model, found = answers.model, {}
    for name, asked in model.independences.items():
        try:
            before = answers.whole_prior and _dependence(model, answers.whole_prior, asked, False)
        except SpecError:
            before = None
        after = _dependence(model, answers.fit.posterior, asked, True)
        found[name] = {"prior": before, "posterior": after}
    return found


def _dependence(
    model: Model, posterior: Posterior, asked: Independence, with_data: bool
) -> dict[str, Any]:
    given = [quantity.expr for quantity in asked.given]
    known = posterior.discrete | posterior.known.keys()
    if not all(is_finite_valued(expr, known) for expr in given):
        fixed = {expr.identity for expr in given if isinstance(expr.identity, str)}
        revealing = {name for expr in given for name in expr.names}
        first, second = (quantity.expr.names for quantity in asked.of)
        separated = _separated(model, first, second, fixed, revealing, with_data)
        return {"independent": separated, "max_difference": None}
    table = joint_table(posterior, [*[quantity.expr for quantity in asked.of], *given])
    joint = table.probabilities.reshape(*table.probabilities.shape[:2], -1)
    mass = joint.sum(axis=(0, 1))
    joint, mass = joint[..., mass > 1e-13] / mass[mass > 1e-13], mass[mass > 1e-13]
    gaps = np.abs(joint - joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)).max(axis=(0, 1))
    noise = 1e-12 + (4 * table.error / mass if table.error > 1e-12 else 0)
    return {"independent": bool((gaps <= noise).all()), "max_difference": float(gaps.max())}


def _separated(
    model: Model,
    first: Collection[str],
    second: Collection[str],
    fixed: set[str],
    revealing: set[str],
    with_data: bool,
) -> bool:
    """d-separation, in the moral graph of the ancestors (Lauritzen and others, 1990)."""
    variables = model.variables
    parents = {
        name: v.dist.names.union(*[x.names for x in (v.lower, v.upper) if x]) & variables.keys()
        for name, v in variables.items()
    }
    observed = {name for name, v in variables.items() if v.role == "observed" and with_data}
    bounded = {
        name for name, v in variables.items() if v.role == "parameter" and (v.lower or v.upper)
    }
    relevant = {*first, *second, *revealing, *observed, *bounded} & variables.keys()
    for name in reversed(list(variables)):
        if name in relevant:
            relevant |= parents[name]
    families = [{name, *parents[name]} - fixed - observed for name in relevant] + [
        revealing - fixed
    ]
    reached = set(first) & variables.keys() - fixed
    while grown := {n for family in families if family & reached for n in family} - reached:
        reached |= grown
    return reached.isdisjoint(second)
