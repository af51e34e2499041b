"""The probability of an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import LOGIC, linear_form
from bayesspec.expressions.tree import ZERO, Call, Expr
from bayesspec.posterior.cloud import Builder, Scheme, spread
from bayesspec.posterior.compounds import simplified
from bayesspec.posterior.lines import oscillates
from bayesspec.posterior.lowering import lower
from bayesspec.posterior.network import log_sum
from bayesspec.posterior.schemes import Estimate, inherited_error, refine, schemes_for, tolerances
from bayesspec.posterior.sources import Cells, Draw, Part
from bayesspec.posterior.steps import Posterior
from bayesspec.posterior.tails import tilted_tail

LINE_COST = 8
TINY = 1e-9  # below this, the tails need a long rule
TINY_ON_GRID = 1e-4


@dataclass(frozen=True)
class Chance:
    """Arrays are (batch, element). Each side is summed by itself, so tails keep their digits."""

    log_true: Array
    log_false: Array
    error: Array
    met: Array

    @property
    def probability(self) -> Array:
        return np.asarray(np.exp(self.log_true))


def parts_of(posterior: Posterior, expr: Expr) -> list[Part]:
    return [simple for part in lower(posterior, expr) for simple in simplified(part)]


def probability(posterior: Posterior, event: Expr) -> Chance:
    is_logic = isinstance(event, Call) and event.op in LOGIC
    parts = parts_of(posterior, event if is_logic else Call("!=", event, ZERO))
    if all(isinstance(source, Cells) for part in parts for source in part.sources):
        logs = np.logaddexp.reduce([_finite_logs(part) for part in parts], axis=0)
        logs = logs - np.logaddexp(*logs)
        error, met = np.full(logs.shape[1:], 1e-15), np.array(True)
    else:
        estimate = _integrated(posterior, parts, long=False)
        is_exact = all(_is_straight(part) for part in parts)
        if estimate.value.min() < (TINY_ON_GRID if parts[0].grids else TINY) and not is_exact:
            estimate = tilted_tail(posterior, parts, estimate) or _integrated(
                posterior, parts, long=True
            )
        logs = np.log(estimate.value / estimate.value.sum(axis=0))
        error, met = estimate.error.max(axis=0), estimate.met
    smaller = np.exp(logs.min(axis=0))
    error = np.maximum(error, inherited_error(posterior, parts) * np.minimum(0.5, 10 * smaller))
    return Chance(logs[0], logs[1], error + 1e-13 * smaller + 2e-16 * (logs[0] > -0.7), met)


def _is_straight(part: Part) -> bool:
    """Whether the event is read straight off one cdf, which has no tail to cut short."""
    draws = [source for source in part.sources if not isinstance(source, Cells)]
    if len(draws) != 1 or not isinstance(draws[0], Draw):
        return False
    return all(linear_form(kink, {draws[0].name}) for kink in part.kinks)


def _finite_logs(part: Part) -> Array:
    log_weights, values = np.zeros((1, part.batch)), {}
    for cells in part.sources:
        assert isinstance(cells, Cells)
        log_weights, values = (
            cells.log_weights,
            {n: x[:, None, None] for n, x in cells.values.items()},
        )
    holds = np.abs(evaluate(part.expr, values)) > 0
    log = log_weights[:, :, None] + np.zeros(part.width)
    return np.stack([log_sum(np.where(side, log, -np.inf), 0) for side in (holds, ~holds)])


def _integrated(posterior: Posterior, parts: Sequence[Part], long: bool) -> Estimate:
    aim = tolerances(posterior, parts, False)[0]
    relative = 1e-2 if any(part.grids for part in parts) else 1e-4

    @cache
    def sides(part: Part, scheme: Scheme, level: int) -> tuple[Array, bool]:
        cost = LINE_COST if scheme.line else 1
        cloud = Builder(part, scheme, level, posterior.accuracy, part.kinks, (), long, cost).build()
        if (line := cloud.line) is None:
            holds = np.abs(evaluate(part.expr, cloud.values)) > 0
            true, false = 1.0 * holds, 1.0 * ~holds
        else:
            inside, mass = line.pieces(line.zeros(part.kinks, level))
            holds = np.abs(line.along(part.expr)(inside)) > 0
            true, false = (mass * holds).sum(axis=0), (mass * ~holds).sum(axis=0)
        both = np.concatenate(np.broadcast_arrays(cloud.total(true), cloud.total(false)), axis=1)
        return both, not cloud.replicated and (not cloud.exact or oscillates(part.expr))

    def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
        value, error = np.zeros((2, 2, posterior.batch, parts[0].width))
        for part, scheme in zip(parts, schemes, strict=True):
            fine, varies = sides(part, scheme, level)
            value = value + fine.mean(axis=0)
            error = error + (
                2 * np.abs(fine - sides(part, scheme, level - 1)[0])[0] if varies else spread(fine)
            )
        value = np.clip(value, 0, 1)
        if any(scheme.random for scheme in schemes):
            # No point in the event still leaves it a chance: the rule of three.
            return Estimate(value, np.maximum(error, 3 / 2 ** (13 + level) * (error == 0)))
        return Estimate(value, error, np.clip(value * relative / aim, 1e-290, 1))

    estimate = refine(posterior, parts, lambda part: schemes_for(part, part.kinks, True), compute)
    # A tail that is right in absolute terms meets the tolerance; its error is stated all the same.
    accepted = tolerances(posterior, parts, True)[1]
    smaller = estimate.value.argmin(axis=0)[None]
    error = np.take_along_axis(estimate.error, smaller, axis=0)
    return replace(estimate, error=error, met=error[0] <= accepted)
