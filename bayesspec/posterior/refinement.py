"""Refine an estimate, scheme by scheme, until its error meets the tolerance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.posterior.cloud import Scheme
from bayesspec.posterior.limits import TooFine, too_large
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part
from bayesspec.posterior.steps import Posterior

EXACT, QUADRATURE, SAMPLED = 1e-9, 1e-6, 1e-2  # default tolerances
SAMPLED_AIM = 5e-3


@dataclass(frozen=True)
class Estimate:
    """Arrays are (quantity, batch, element). The error is judged in multiples of `unit`."""

    value: Array
    error: Array
    unit: Array | float = 1.0
    detail: Any = None
    met: Array = field(default_factory=lambda: np.array(True))

    def excess(self, tolerance: float) -> Array:
        return self._shares / tolerance

    @cached_property
    def worst(self) -> float:
        """The largest error, in its unit."""
        return float(self._shares.max())

    @cached_property
    def _shares(self) -> Array:
        is_exempt = (self.error == 0) | np.isnan(self.value)
        return np.where(is_exempt, 0.0, np.fmin(self.error / self.unit, np.inf))


def inherited_error(posterior: Posterior, parts: Sequence[Part]) -> float:
    """What the solvers left, in posterior sds or absolute probability."""
    errors = [0.0]
    for source in (source for part in parts for source in part.sources):
        if isinstance(source, Integrated):
            errors.append(source.grid.cautious(source.grid.error))
        elif isinstance(source, Cells | Draw):
            errors.append(posterior.network_error if isinstance(source, Cells) else source.error)
    return max(errors)


def tolerances(posterior: Posterior, parts: Sequence[Part], random: bool) -> tuple[float, float]:
    """The error to aim at, and the most to accept."""
    if (asked := posterior.accuracy.tolerance) is not None:
        return asked, asked
    owed = max(
        QUADRATURE, posterior.network_tolerance, *[g.tolerance for p in parts for g in p.grids]
    )
    several = max(part.dimension + len(part.discrete) for part in parts)
    is_hard = several > 3 or (several > 1 and any(part.is_rough for part in parts))
    accepted = max(owed, SAMPLED) if is_hard else owed
    return max(owed, SAMPLED_AIM if random else accepted / 100), accepted


def refine(
    posterior: Posterior,
    parts: Sequence[Part],
    schemes: Callable[[Part], Iterator[Scheme]],
    compute: Callable[[tuple[Scheme, ...], int], Estimate],
) -> Estimate:
    """Each record and element keeps its first estimate that is good enough, or else its best."""
    pending = [schemes(part) for part in parts]

    def after(before: Sequence[Scheme]) -> tuple[Scheme, ...]:
        return tuple(next(own, last) for own, last in zip(pending, before, strict=True))

    aim, accepted = tolerances(posterior, parts, False)
    best: Estimate | None = None
    levels: dict[tuple[Scheme, ...], int] = {}
    enough = max(aim, posterior.accuracy.enough)
    errors: dict[tuple[Scheme, ...], Array] = {}
    finest: dict[tuple[Scheme, ...], Estimate] = {}

    def improve(chosen: tuple[Scheme, ...], goal: float, eager: bool = False) -> float:
        """An `eager` attempt gives way to the next once its convergence turns slow."""
        nonlocal best
        reached, stalls = np.inf, 0
        while True:
            level = levels.get(chosen, min(scheme.first_level for scheme in chosen))
            try:
                estimate = compute(chosen, level)
            except TooFine:
                break
            levels[chosen] = level + 1
            if any(s.condensed or s.funnel or s.top_level is not None for s in chosen):
                estimate = _pooled(estimate)
            before, errors[chosen] = errors.get(chosen), estimate.error
            estimate = _distrusted(estimate, before, chosen, level)
            # A finer rule overrules a coarser one, even where it owns up to a larger error.
            finest[chosen] = estimate
            found = reduce(partial(_better, tolerance=aim), finest.values())
            best = found if best is None else _better(best, found, aim, anyway=True)
            if best.worst <= aim:
                return 0.0
            excess = min(float(estimate.excess(aim)[best.excess(aim) > 1].max(initial=0)), 1e300)
            stalls = stalls + (2 if excess * aim > 0.5 else 1) if excess > 0.7 * reached else 0
            # Another axis of the same lattice costs less than a finer lattice.
            is_slow = _is_lined(chosen) or (level >= 2 and excess > reached / 5)
            reached = min(reached, excess)
            if settled(goal) or stalls >= 4 or (eager and is_slow):
                break
        return reached

    def settled(goal: float) -> bool:
        return best is not None and posterior.accuracy.stragglers.excuse(~(best.excess(goal) <= 1))

    tried: dict[tuple[Scheme, ...], float] = {}
    chosen = opening = after([Scheme()] * len(parts))
    while True:
        sampled = [sum(scheme.random for scheme in own) for own in (opening, chosen)]
        if sampled[1] == len(parts) or sampled[1] > sampled[0] or chosen in tried:
            break
        tried[chosen] = improve(chosen, aim, eager=True)
        if best is not None and best.worst <= aim:
            return best
        if settled(enough):
            break
        chosen = after(chosen)
    for rank, promising in enumerate(sorted(tried, key=tried.__getitem__)[:2]):
        is_untried = rank == 0 and _is_lined(promising)  # beyond its first level
        if (
            not settled(max(enough, 0 if is_untried else accepted / 3))
            and tried[promising] < np.inf
        ):
            improve(promising, aim)
    sampled_aim = tolerances(posterior, parts, True)[0]
    everything = (
        tuple([first, *rest][-1] for first, rest in zip(chosen, pending, strict=True))
        if not settled(sampled_aim)
        else chosen
    )
    for sampling in dict.fromkeys([chosen, everything]):
        if not settled(sampled_aim):
            improve(sampling, sampled_aim)
    if best is None:
        raise too_large("this question needs more nodes than any rule can hold")
    return replace(best, met=np.asarray((best.excess(accepted) <= 1).all(axis=0)))


def _is_lined(schemes: tuple[Scheme, ...]) -> bool:
    return any(isinstance(s.line, Integrated) and s.line.grid.dimension > 1 for s in schemes)


def _distrusted(
    estimate: Estimate, before: Array | None, schemes: tuple[Scheme, ...], level: int
) -> Estimate:
    """Slow convergence is erratic, so two rules may agree by luck: distrust a sudden fall.

    A lattice's lines converge slowly wherever one of them grazes the level that it should cross.
    """
    if is_lined := _is_lined(schemes):
        estimate = _pooled(estimate, share=0.05)
    if before is None:
        return replace(estimate, error=8 * estimate.error) if is_lined else estimate
    if level < 2 and not is_lined:
        return estimate
    floor = before / (4 if is_lined else 100 if level == 2 else 6)
    return replace(estimate, error=np.maximum(estimate.error, np.where(floor < np.inf, floor, 0)))


def _pooled(estimate: Estimate, share: float = 1.0) -> Estimate:
    """Two rough rules may agree on one entry by luck, so each has a share of the worst error."""
    shares = without_nan(estimate.error / estimate.unit)
    worst = shares.max(axis=(0, -1), keepdims=True) * estimate.unit
    return replace(estimate, error=np.fmax(estimate.error, share * worst))


def _better(old: Estimate, new: Estimate, tolerance: float, anyway: bool = False) -> Estimate:
    """`new` wherever `old` misses the tolerance, if it has the smaller error or `anyway`."""
    before, after = old.excess(tolerance), new.excess(tolerance)
    whole = new if anyway or after.max() < before.max() else old
    if before.shape != after.shape:
        return whole
    take = (before > 1).any(axis=0) & (anyway | (after < before))
    return Estimate(
        np.where(take, new.value, old.value),
        np.where(take, new.error, old.error),
        np.where(take, new.unit, old.unit),
        whole.detail,
    )
