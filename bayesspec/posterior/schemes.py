"""Choose how to integrate, and refine until the error meets the tolerance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.kinks import branches, denominator
from bayesspec.expressions.structure import is_finite_valued, linear_form
from bayesspec.expressions.tree import Expr, walk
from bayesspec.families import Categorical, Fixed, Mixture
from bayesspec.posterior.cloud import Scheme
from bayesspec.posterior.funnel import axis_through_neck
from bayesspec.posterior.limits import TooFine, too_large
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part
from bayesspec.posterior.steps import Posterior

EXACT, QUADRATURE, SAMPLED = 1e-9, 1e-6, 1e-2  # default tolerances
SAMPLED_AIM = 5e-3
FEW = 4  # dimensions
MOST_JUMPS = 12
MANY_ELEMENTS = 30
FEWEST_POOLED = 16  # elements whose errors vouch for one another
MOST_FOR_LINES = 16  # groups


@dataclass(frozen=True)
class Estimate:
    """Arrays are (quantity, batch, element). The error is judged in multiples of `unit`."""

    value: Array
    error: Array
    unit: Array | float = 1.0
    detail: Any = None
    met: Array = field(default_factory=lambda: np.array(True))

    def excess(self, tolerance: float) -> Array:
        ratio = np.where(self.error == 0, 0, self.error / (self.unit * tolerance))
        return np.where(np.isnan(self.value), 0, np.fmin(ratio, np.inf))


def has_sobol_grid(part: Part) -> bool:
    return any(grid.method == "sobol" for grid in part.grids)


def _can_be_cut(part: Part, kinks: Sequence[Expr]) -> bool:
    """Whether quadrature can follow the kinks: any number in one dimension, but few in several."""
    if has_sobol_grid(part):
        return False
    crossed = sum(not kink.names <= part.discrete for kink in kinks)
    return crossed <= (MOST_JUMPS if part.dimension > 1 else 50 * MOST_JUMPS)


def _can_be_line(part: Part, source: Draw | Integrated, discrete_too: bool) -> bool:
    if not all(
        isinstance(s, Draw) and not (s.discrete or s.error) for s in part.descendants(source)
    ):
        return False
    others = part.expr.names - set(source.names)
    if not (discrete_too or part.descendants(source)) and is_finite_valued(part.expr, others):
        return False  # it only chooses between values, so it gives the law no density
    if isinstance(source, Integrated):
        return source.grid.method != "sobol"
    if not source.discrete and len(part.continuous) <= 6:
        return True
    dist = source.make(part.typical())
    if source.discrete:
        whole = not isinstance(dist, Categorical | Fixed | Mixture)
        return discrete_too and whole and not part.descendants(source)
    return not dist.atoms()


def _variation(part: Part, scheme: Scheme, exprs: Sequence[Expr]) -> list[Array]:
    """How far each expression moves as the line goes from one sd below centre to one above."""
    source = scheme.line
    assert source is not None
    scores = np.array([0.16, 0.5, 0.84]).reshape(3, 1, 1, 1)
    moved = scores if isinstance(source, Draw) else source.across(scheme.axis)
    values, zeros = part.typical({source: moved}), np.zeros((3, 1, part.batch, part.width))
    return [without_nan(_travel(evaluate(expr, values) + zeros)) for expr in exprs]


def _travel(path: Array) -> Array:
    return np.abs(path[1:] - path[:-1]).sum(axis=0)


def ranked_lines(part: Part, exprs: Sequence[Expr], discrete_too: bool) -> list[Scheme]:
    """The sources that can be taken exactly. The one that moves the expressions most leaves the
    smoothest integral over the rest."""
    sources = [s for s in part.sources[-8:] if isinstance(s, Draw | Integrated)]
    schemes = [
        Scheme(source, axis)
        for source in sources
        if _can_be_line(part, source, discrete_too)
        for axis in range(source.grid.dimension if isinstance(source, Integrated) else 1)
    ]
    if len(schemes) < 2 or not exprs:
        return schemes
    moves = np.array([_variation(part, scheme, exprs) for scheme in schemes])
    shares = (moves / np.maximum(moves.max(axis=0), 1e-300)).reshape(len(schemes), -1).mean(axis=1)
    cheap = [1 if s.line and part.descendants(s.line) else 3 for s in schemes]
    order = np.argsort(-shares * cheap, kind="stable")
    return [schemes[k] for k in order[:3] if k == order[0] or shares[k] > 1e-3]


def poorly_served(part: Part, scheme: Scheme) -> Array:
    """The records in which another source would make a much better line than the scheme's."""
    others = ranked_lines(part, [part.expr], False)
    if scheme not in others:
        return np.array(False)
    moves = np.array([_variation(part, own, [part.expr])[0] for own in others])
    return moves[others.index(scheme)] < moves.max(axis=0) / 1.5


def _condensed(part: Part, line: Draw | None) -> Iterator[Scheme]:
    """Many groups pin their shared parameters down, so each group hardly varies across the grid."""
    is_many = part.groups >= MANY_ELEMENTS and part.width >= FEWEST_POOLED
    if is_many and part.grids and not part.kinks and not has_sobol_grid(part):
        yield Scheme(line, condensed=True)


def _blends(part: Part, leaf: Draw) -> Iterator[Scheme]:
    """The ways to average a draw's own distribution over its parents."""
    yield from _condensed(part, leaf)
    source = part.sources[0]
    is_plain = len(part.sources) <= 2 and not leaf.discrete and not part.kinks
    if is_plain and isinstance(source, Integrated) and source.grid.method == "lattice":
        yield Scheme(leaf, top_level=0)
        yield Scheme(leaf, axis_through_neck(source, leaf), funnel=True)
    yield Scheme(leaf)


def schemes_for(part: Part, exprs: Sequence[Expr], is_event: bool) -> Iterator[Scheme]:
    """In the order to try them. The last is random."""
    if not is_event and part.leaf is not None and not has_sobol_grid(part):
        yield from _blends(part, part.leaf)
    # A line through the shared parameters solves every group again for each of them.
    is_one_of_many = not is_event and part.leaf is not None and part.groups > MOST_FOR_LINES
    cut = _can_be_cut(part, exprs) and not is_one_of_many
    lines = ranked_lines(part, exprs, is_event) if cut or len(exprs) <= 2 else []
    if cut:
        yield from (scheme for scheme in lines if is_event or scheme.line is not part.leaf)
        if is_event and (not lines or not part.continuous):
            yield Scheme()
    leaves = [s for s in lines if isinstance(s.line, Draw) and not part.descendants(s.line)]
    if not is_event:  # among many sources or terms, a line is not worth a search for its roots
        is_light = part.dimension <= FEW and part.bulk < 2
        leaves = [s for s in leaves if is_light or _is_straight(part, s)]
    is_simple = len(exprs) <= 2 if is_event else len(branches(part.expr)) == 1
    yield replace(leaves[0] if leaves and is_simple else Scheme(), random=True)


def _is_straight(part: Part, scheme: Scheme) -> bool:
    return scheme.line is not None and linear_form(part.expr, set(scheme.line.names)) is not None


def plain_schemes(part: Part) -> Iterator[Scheme]:
    """With no line: the lattice's axes are only directions to cut along."""
    yield from _condensed(part, None)
    if _can_be_cut(part, part.kinks):
        lattices = any(grid.method == "lattice" for grid in part.grids) and part.kinks
        ranked = ranked_lines(part, part.kinks, True) if lattices else []
        yield from [Scheme(axis=s.axis) for s in ranked if isinstance(s.line, Integrated)] or [
            Scheme()
        ]
    yield Scheme(random=True)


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
    rough = any(map(_is_rough, parts))
    accepted = max(owed, SAMPLED) if several > 3 or (several > 1 and rough) else owed
    return max(owed, SAMPLED_AIM if random else accepted / 100), accepted


def _is_rough(part: Part) -> bool:
    """Whether anything but one smooth comparison or ratio bends the integrand, or it is costly."""
    is_comparison = getattr(part.expr, "op", None) in ("<", "<=", ">", ">=")
    is_simple = is_comparison or part.kinks == [denominator(part.expr)]
    if len(part.kinks) > is_simple or any(getattr(n, "op", "") == "sd" for n in walk(part.expr)):
        return True
    for source in part.sources:
        if isinstance(source, Integrated):
            bounded = part.expr.names.intersection(source.names) - source.step.coordinates.keys()
            if bounded:
                return True
        elif isinstance(source, Draw) and (
            source.bulk > 1 or (part.moving_ends(source) and part.dimension > 2)
        ):
            return True
    # No line runs through a discrete child, so each of its values makes a jump.
    counts = [s for s in part.sources if isinstance(s, Draw) and s.discrete]
    names = part.expr.names
    return any(s.name in names and (s.parents & names) - part.discrete for s in counts)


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
            level = levels.get(chosen, 0)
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
            excess = float(
                np.minimum(estimate.excess(aim), 1e300)[best.excess(aim) > 1].max(initial=0)
            )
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
    is_lined = _is_lined(schemes)
    if before is None:
        return replace(estimate, error=8 * estimate.error) if is_lined else estimate
    if level < 2 and not is_lined:
        return estimate
    floor = before / ((10 if level < 2 else 4) if is_lined else 100 if level == 2 else 6)
    return replace(estimate, error=np.maximum(estimate.error, np.where(floor < np.inf, floor, 0)))


def _pooled(estimate: Estimate) -> Estimate:
    """Two rough rules may agree on one element by luck, so each is given the worst one's error."""
    shares = without_nan(estimate.error / estimate.unit)
    worst = shares.max(axis=(0, -1), keepdims=True) * estimate.unit
    return replace(estimate, error=np.fmax(estimate.error, worst))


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
