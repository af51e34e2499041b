"""Events that only compare a grid's own parameters with numbers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Expr, Name, swap
from bayesspec.posterior.grid import Marginal
from bayesspec.posterior.refinement import Estimate
from bayesspec.posterior.rules import masses, tails_at
from bayesspec.posterior.sources import Integrated, Part, coordinate_of

MOST_BOXES = 9
FAR_TAIL = 1e-4


def box_estimate(parts: Sequence[Part]) -> Estimate | None:
    """One parameter is read off its marginal. A box, or a far tail, is integrated afresh."""
    part, source = parts[0], parts[0].sources[-1] if parts[0].sources else None
    if len(parts) > 1 or len(part.sources) > 1 or part.width > 1:
        return None
    if not isinstance(source, Integrated) or not (cuts := _cuts(part)):
        return None
    holds = _truth(part.expr, cuts)
    if len(cuts) == 1 and (found := _from_marginal(part, cuts, holds)) is not None:
        return found
    if holds.size > MOST_BOXES or not all(isinstance(target, Name) for target in cuts):
        return None
    return None if source.grid.method == "sobol" and len(cuts) > 1 else _afresh(source, cuts, holds)


def _cuts(part: Part) -> dict[Expr, Array] | None:
    """For each parameter or element, the ascending values at which the event may change."""
    found: dict[Expr, set[float]] = {}
    for kink in part.kinks:
        form = linear_form(kink, kink.names)
        if form is None or len(targets := {target for _, target in form.terms}) != 1:
            return None
        root = (-evaluate(form.offset, {}) / evaluate(form.slope, {})).item()
        if coordinate_of(replace(part, expr=(target := targets.pop()))) is None:
            return None
        found.setdefault(target, set()).update([root] if math.isfinite(root) else [])
    return {target: np.array(sorted(own)) for target, own in found.items() if own}


def _truth(event: Expr, cuts: dict[Expr, Array]) -> Array:
    """In each box, with an axis for each parameter."""
    values = {}
    for axis, (target, own) in enumerate(cuts.items()):
        inside = [
            own[0] - 1 - abs(own[0]),
            *(own[:-1] + np.diff(own) / 2),
            own[-1] + 1 + abs(own[-1]),
        ]
        event = swap(event, target, Name(f"#{axis}"))
        values[f"#{axis}"] = np.reshape(inside, (-1, *(1,) * (len(cuts) - 1 - axis)))
    values |= dict.fromkeys(event.names - values.keys(), np.zeros(1))
    shape = tuple(len(own) + 1 for own in cuts.values())
    truth = evaluate(event, values) + np.zeros(shape)
    return truth.reshape(shape) > 0


def _estimate(mass: Array, error: float, holds: Array, met: bool) -> Estimate:
    value = np.array([mass[holds].sum(), mass[~holds].sum()]).reshape(2, 1, 1)
    return Estimate(value, np.full((1, 1, 1), error), met=np.array(met))


def _from_marginal(part: Part, cuts: dict[Expr, Array], holds: Array) -> Estimate | None:
    ((target, own),) = cuts.items()
    found = coordinate_of(replace(part, expr=target))
    assert found is not None
    source, (coordinate,), bijection = found
    grid, u = source.grid, bijection.coordinate(own)
    estimate = None
    for level in range(3):
        marginal: Marginal | None = grid.marginal(coordinate, level)
        if marginal is None:
            break
        error = float(marginal.cdf_error(u).sum())
        estimate = _estimate(masses(*tails_at(marginal, u)), error, holds, error <= grid.tolerance)
        smaller = estimate.value.min()
        if (
            smaller < FAR_TAIL
            and np.isfinite(u).any()
            and (grid.dimension > 1 or error > 1e-3 * smaller)
        ):
            return None
        if estimate.met:
            break
    return estimate


def _afresh(source: Integrated, cuts: dict[Expr, Array], holds: Array) -> Estimate | None:
    sides = [list(itertools.pairwise([-np.inf, *own, np.inf])) for own in cuts.values()]
    mass, slack = np.zeros((2, holds.size))
    for k, box in enumerate(itertools.product(*sides)):
        try:
            grid = source.step.restricted(dict(zip([x.identity for x in cuts], box, strict=True)))
        except SpecError:
            return None
        if grid is not None:
            mass[k] = np.exp(grid.log_evidence - source.grid.log_evidence)
            slack[k] = mass[k] * grid.evidence_error
    # The boxes must add up to the whole, which checks them all.
    astray = abs(mass.sum() - 1)
    if not astray < 10 * source.grid.tolerance:
        return None
    mass, slack = (x.reshape(holds.shape) / mass.sum() for x in (mass, slack))
    p, q = mass[holds].sum(), mass[~holds].sum()
    error = q * slack[holds].sum() + p * slack[~holds].sum() + min(p, q) * astray
    return _estimate(mass, error, holds, error <= source.grid.tolerance)
