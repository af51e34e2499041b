"""The probability of an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.expressions.bumps import degree, oscillates
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.ranges import value_range
from bayesspec.expressions.structure import LOGIC, linear_form
from bayesspec.expressions.tree import ONE, ZERO, Call, Expr, number, walk
from bayesspec.posterior.boxes import box_estimate
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import Scheme, spread
from bayesspec.posterior.compounds import simplified
from bayesspec.posterior.lowering import lower
from bayesspec.posterior.margins import missed_mass
from bayesspec.posterior.refinement import SAMPLED, Estimate, inherited_error, refine, tolerances
from bayesspec.posterior.schemes import schemes_for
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
        return np.exp(self.log_true)


def parts_of(posterior: Posterior, expr: Expr) -> list[Part]:
    stragglers = posterior.accuracy.stragglers
    return [simple for part in lower(posterior, expr) for simple in simplified(part, stragglers)]


def probability(posterior: Posterior, event: Expr) -> Chance:
    is_logic = isinstance(event, Call) and event.op in LOGIC
    event = event if is_logic else Call("!=", event, ZERO)
    edges = _edges_of_meaning(posterior, fold(event, posterior.known))
    parts = parts_of(posterior, Call("and", event, *edges) if edges else event)
    if all(isinstance(source, Cells) for part in parts for source in part.sources):
        logs = np.logaddexp.reduce([_finite_logs(part) for part in parts], axis=0)
        error, met = np.full(logs.shape[1:], 1e-15), np.array(True)
    elif (boxed := box_estimate(parts)) is not None:
        logs, error, met = np.log(boxed.value), boxed.error[0], boxed.met
    else:
        estimate = _integrated(posterior, parts, long=False)
        is_exact = all(_is_straight(part) for part in parts)
        is_tiny = estimate.value < (TINY_ON_GRID if parts[0].grids else TINY)
        if not is_exact and not posterior.accuracy.stragglers.excuse(is_tiny):
            estimate = tilted_tail(posterior, parts, estimate) or _integrated(
                posterior, parts, long=True
            )
        logs = np.log(estimate.value)
        error, met = estimate.error.max(axis=0), estimate.met
    total = np.logaddexp(*logs)
    is_undefined = -np.expm1(total) > np.maximum(1e-7, 4 * error) if edges else False
    logs = np.where(is_undefined, np.nan, logs - total)
    smaller = np.exp(logs.min(axis=0))
    inherited, share = inherited_error(posterior, parts), 10 * smaller
    if any(isinstance(own, Draw) and own.is_sampled for part in parts for own in part.sources):
        share = 3 * np.sqrt(smaller) + 0.1  # a sample may miss a rare event altogether
    error = np.maximum(error, inherited * np.minimum(0.5, share))
    return Chance(logs[0], logs[1], error + 1e-13 * smaller + 2e-16 * (logs[0] > -0.7), met)


def _edges_of_meaning(posterior: Posterior, event: Expr) -> list[Expr]:
    """Always true, but with a kink wherever a log or a root may lose its value."""
    insides = []
    for node in walk(event):
        if isinstance(node, Call) and node.names:
            x, power = node.args[0], number(node.args[-1])
            if node.op in ("log", "log2", "log10", "sqrt") or (
                node.op == "pow" and (power or 0.5) % 1
            ):
                insides.append(x)
            insides += {"log1p": [1 + x], "logit": [x, 1 - x]}.get(node.op, [])
    doubtful = [x for x in dict.fromkeys(insides) if value_range(x, posterior.ranges)[0] < 0]
    return [Call("or", Call("<", x, ZERO), ONE) for x in doubtful]


def _is_straight(part: Part) -> bool:
    """Whether the event is read straight off one cdf, which has no tail to cut short."""
    draws = [source for source in part.sources if not isinstance(source, Cells)]
    if len(draws) != 1 or not isinstance(draws[0], Draw):
        return False
    return all(linear_form(kink, {draws[0].name}) for kink in part.kinks)


def _is_rounded(part: Part) -> bool:
    """Whether the event's border may turn back in every direction, as a disc's does."""
    return part.dimension > 1 and any(
        all(degree(kink, name) > 1 for name in kink.names - part.discrete) for kink in part.kinks
    )


def _finite_logs(part: Part) -> Array:
    log_weights, values = np.zeros((1, part.batch)), {}
    for cells in part.sources:
        assert isinstance(cells, Cells)
        log_weights, values = (
            cells.log_weights,
            {n: x[:, None, None] for n, x in cells.values.items()},
        )
    truth = evaluate(part.expr, values)
    log = log_weights[:, :, None] + np.zeros(part.width)
    return np.stack([log_sum(np.where(truth == side, log, -np.inf), 0) for side in (1, 0)])


def _integrated(posterior: Posterior, parts: Sequence[Part], long: bool) -> Estimate:
    aim = tolerances(posterior, parts, False)[0]
    is_on_grid = any(part.grids for part in parts)
    relative = 1e-2 if is_on_grid else 1e-4
    least = TINY_ON_GRID if is_on_grid and not long else 0  # what is smaller gets another pass

    @cache
    def sides(part: Part, scheme: Scheme, level: int) -> tuple[Array, bool, Array | float]:
        """Both probabilities, whether another level would change them, and what they may miss."""
        missed: Array | float = 0.0
        cost = LINE_COST if scheme.line else 1
        cloud = Builder(part, scheme, level, posterior.accuracy, part.kinks, (), long, cost).build()
        if (line := cloud.line) is None:
            truth = evaluate(part.expr, cloud.values)
            true, false = (1.0 * (truth == side) for side in (1, 0))
        else:
            inside, mass = line.pieces(line.zeros(part.kinks, level))
            truth = line.along(part.expr)(inside)
            true, false = ((mass * (truth == side)).sum(axis=0) for side in (1, 0))
            missed = missed_mass(part, cloud, inside, level)
        both = np.concatenate(np.broadcast_arrays(cloud.total(true), cloud.total(false)), axis=1)
        return both, not cloud.replicated and (not cloud.exact or oscillates(part.expr)), missed

    def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
        value, error = np.zeros((2, 2, posterior.batch, parts[0].width))
        for part, scheme in zip(parts, schemes, strict=True):
            fine, varies, missed = sides(part, scheme, level)
            value = value + fine.mean(axis=0)
            if varies:
                error = error + missed + 2 * np.abs(fine - sides(part, scheme, level - 1)[0])[0]
            else:
                error = error + missed + spread(fine)
        value = np.clip(value, 0, 1)
        if any(scheme.random for scheme in schemes):
            # No point in the event still leaves it a chance: the rule of three.
            return Estimate(value, np.maximum(error, 3 / 2 ** (13 + level) * (error == 0)))
        return Estimate(value, error, np.clip(np.maximum(value, least) * relative / aim, 1e-290, 1))

    estimate = refine(posterior, parts, lambda part: schemes_for(part, part.kinks, True), compute)
    # A tail that is right in absolute terms meets the tolerance; its error is stated all the same.
    accepted = tolerances(posterior, parts, True)[1]
    if posterior.accuracy.tolerance is None and any(map(_is_rounded, parts)):
        accepted = max(accepted, SAMPLED)
    smaller = estimate.value.argmin(axis=0)[None]
    error = np.take_along_axis(estimate.error, smaller, axis=0)
    return replace(estimate, error=error, met=error[0] <= accepted)
