"""The mean and standard deviation of an expression, and whether they exist."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import Values, evaluate, fold
from bayesspec.expressions.kinks import changes_sign, denominator
from bayesspec.expressions.ranges import value_range
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import ONE, Call, Expr, add, walk
from bayesspec.families import Family
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import SLIGHT, Cloud, Scheme, mean_of, spread
from bayesspec.posterior.poles import Pole, continued, poles_of
from bayesspec.posterior.refinement import Estimate, inherited_error, refine, tolerances
from bayesspec.posterior.rules import continuous_rule
from bayesspec.posterior.schemes import plain_schemes
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part
from bayesspec.posterior.steps import Forward, Posterior

MANY_GROUPS = 200
HEAVY = "its tails are too heavy"
POLE = "it is a ratio whose denominator can be zero"
UNDEFINED = "it has no value for some values of the parameters"


@dataclass(frozen=True)
class Moments:
    """Arrays are (batch, element), and NaN where the moment does not exist."""

    mean: Array
    sd: Array
    error: Array
    met: Array
    reason: str = HEAVY


@dataclass(frozen=True, eq=False)
class _Linear:
    """A part as a linear function of its childless draws, whose moments are known."""

    part: Part
    form: LinearForm
    draws: dict[str, Draw]
    poles: Sequence[Pole] = ()

    def moments(self, values: Values) -> tuple[Array, Array]:
        mean, variance = continued(self.plain_moments, self.poles, values)
        return mean, variance

    def plain_moments(self, values: Values) -> tuple[Array, Array]:
        mean, variance = evaluate(self.form.offset, values), np.zeros(())
        for name, draw in self.draws.items():
            coefficient = add(*[c for c, target in self.form.terms if target.identity == name])
            dist = draw.make(values)
            own = dist.mean(), dist.variance()
            if coefficient != ONE:
                idle = (scale := evaluate(coefficient, values)) == 0
                own = np.where(idle, 0, scale * own[0]), np.where(idle, 0, scale * scale * own[1])
            mean, variance = mean + own[0], variance + own[1]
        return mean, variance

    def is_undefined(self, values: Values) -> Array:
        """Where the expression has no value, or a draw has invalid arguments."""
        found = np.isnan(evaluate(self.form.offset, values))
        for draw in self.draws.values():
            if isinstance(dist := draw.make(values), Family):
                found = found | ~dist.valid
        return np.asarray(found)

    def terms(self, values: Values) -> tuple[Array, Array]:
        """`moments`, but infinite where they fail to exist, which no weight makes negligible."""
        mean, variance = self.moments(values)
        if not np.isnan(mean + variance).any():
            return mean, variance
        lacking = np.where(self.is_undefined(values), np.nan, np.inf)
        return np.where(np.isnan(mean), lacking, mean), np.where(
            np.isnan(variance), lacking, variance
        )


def _sizes(mean: Array, variance: Array) -> Array:
    """Roughly E|x|; squared, it is roughly the second moment."""
    return np.abs(mean) + np.sqrt(np.fmax(variance, 0))


def _linear(part: Part) -> _Linear:
    draws: dict[str, Draw] = {}
    parents = frozenset().union(*[source.parents for source in part.sources])
    childless = [s for s in part.sources if isinstance(s, Draw) and s.name not in parents]
    if (form := linear_form(part.expr, {draw.name for draw in childless})) is not None:
        return _Linear(part, form, {draw.name: draw for draw in childless})
    form = LinearForm(part.expr, ())
    for draw in childless[-8:]:
        if (wider := linear_form(part.expr, {*draws, draw.name})) is not None:
            form, draws[draw.name] = wider, draw
    return _Linear(part, form, draws)


def has_pole(posterior: Posterior, expr: Expr, seen: set[str]) -> bool:
    if all(map(math.isfinite, value_range(expr, posterior.ranges))):
        return False
    for node in walk(expr):
        if (below := denominator(node)) is None or below.names <= posterior.discrete:
            continue
        if changes_sign(below, posterior.ranges) and not _is_guarded(expr, below):
            return True
    fresh = expr.names - seen
    seen |= fresh
    steps = [step for name in fresh if isinstance(step := posterior.steps.get(name), Forward)]
    return any(has_pole(posterior, arg, seen) for step in steps for arg in step.dist.expressions())


def _is_guarded(expr: Expr, below: Expr) -> bool:
    """Whether a test on the denominator's own names may keep it from zero; the tails then tell."""
    tests = (n.args[0] for n in walk(expr) if isinstance(n, Call) and n.op == "if")
    return any(below in set(walk(test)) for test in tests)


def moments(posterior: Posterior, expr: Expr, parts: Sequence[Part]) -> Moments:
    expr, shape = fold(expr, posterior.known), (posterior.batch, parts[0].width)
    if has_pole(posterior, expr, set()):
        null = np.full(shape, np.nan)
        return Moments(null, null, np.zeros(shape), np.array(True), POLE)
    unbounded = not all(map(math.isfinite, value_range(expr, posterior.ranges)))
    exists = np.ones((2, *shape), dtype=bool)
    linears = []
    for part in parts:
        linear = _linear(part)
        if unbounded and part.grids and not _is_held_by_others(part, posterior):
            linear, found = _widened(linear)
            exists &= found
        elif _may_have_long_tail(part):
            linear = _widened(linear)[0]
        linears.append(linear)

    @cache
    def at(linear: _Linear, scheme: Scheme, level: int) -> tuple[Cloud, Array, Array]:
        part = linear.part
        left_out = list(linear.draws.values())
        cloud = Builder(
            part, scheme, level, posterior.accuracy, part.kinks, left_out, unbounded
        ).build()
        return cloud, *linear.terms(cloud.values)

    @cache
    def summed(schemes: tuple[Scheme, ...], level: int) -> Array:
        terms = [
            at(linear, scheme, max(level, 0) if scheme.random else level)
            for linear, scheme in zip(linears, schemes, strict=True)
        ]
        mass = reduce(np.add, [cloud.total(1.0) for cloud, _, _ in terms])
        mean = reduce(np.add, [cloud.total(m) for cloud, m, _ in terms]) / mass
        centre = mean_of(mean)
        squares = reduce(np.add, [cloud.total(v + (m - centre) ** 2) for cloud, m, v in terms])
        both = np.empty((len(mass), 2, *shape))
        both[:, :1], both[:, 1:] = mean, np.sqrt(np.maximum(squares / mass, 0))
        return both

    def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
        fine = summed(schemes, level)
        value, error = mean_of(fine), spread(fine)
        clouds = [at(x, scheme, level)[0] for x, scheme in zip(linears, schemes, strict=True)]
        found = exists & np.isfinite(value)
        for linear, cloud in zip(linears, clouds, strict=True) if unbounded else ():
            for probe in _probes(linear) if cloud.replicated else [cloud]:
                if not np.count_nonzero(probe.depth):
                    continue
                converges, beyond = _tails(linear, probe)
                found &= converges
                beyond = beyond + np.zeros(shape)
                error = error + np.stack(
                    [beyond[0], np.fmin(beyond[1] / value[1], np.sqrt(beyond[1]))]
                )
        found[1] &= found[0]
        if found.any() and not all(cloud.exact or cloud.replicated for cloud in clouds):
            error = error + 2 * np.abs(value - mean_of(summed(schemes, level - 1)))
        value = np.where(found, value, np.nan)
        unit = np.where(found[1], value[1], np.abs(value[0]))
        noise = (
            4e-16 * np.abs(value[0]) * np.sqrt(1 + sum(cloud.weight.size > 1 for cloud in clouds))
        )
        return Estimate(value, np.where(found, np.maximum(error - 8 * noise, 0), 0), unit, clouds)

    by_part = {linear.part: linear for linear in linears}
    estimate = refine(posterior, list(by_part), plain_schemes, compute)
    mean, sd = estimate.value
    shortfall = max([0.0, *[grid.shortfall for part in by_part for grid in part.grids]])
    met = estimate.met & (not shortfall or shortfall <= tolerances(posterior, parts, False)[1])
    inherited = max(inherited_error(posterior, parts), shortfall, 1e-13) * without_nan(sd)
    error = np.maximum(estimate.error.max(axis=0), inherited) + 4e-15 * without_nan(np.abs(mean))
    undefined = np.isnan(mean).any() and any(
        np.any(linear.is_undefined(cloud.values) & (cloud.weight > SLIGHT))
        for linear, cloud in zip(linears, estimate.detail, strict=True)
    )
    return Moments(mean, sd, error, met, UNDEFINED if undefined else HEAVY)


def _is_held_by_others(part: Part, posterior: Posterior) -> bool:
    """Hundreds of groups leave their shared parameters no tails that one effect could feel."""
    is_effect = part.leaf is not None and part.groups >= MANY_GROUPS
    return is_effect and value_range(part.expr, posterior.ranges) == (-math.inf, math.inf)


def _may_have_long_tail(part: Part) -> bool:
    """A bound such as that of Uniform(0, 100) can be so far off that the grid stops short of it."""
    is_on_grid = all(isinstance(source, Cells | Integrated) for source in part.sources)
    return is_on_grid and any(grid.method != "sobol" for grid in part.grids) and not part.kinks


def _widened(linear: _Linear) -> tuple[_Linear, Array]:
    """The part on grids that reach as far as its first two moments need, and which exist."""
    part = linear.part
    exists = np.ones((2, 1, part.width), dtype=bool)
    parents = replace(
        part, sources=tuple(s for s in part.sources if s not in linear.draws.values())
    )
    linear = replace(linear, poles=poles_of(linear.plain_moments, parents))
    centre: Array | None = None

    def sizes(source: Integrated, points: Array) -> Array:
        nonlocal centre
        zeros = np.zeros((len(points), 1, 1, part.width))
        mean, variance = linear.moments(parents.typical({source: points}))
        if centre is None:  # the first points run through the bulk
            centre = without_nan((mean + zeros)[source.innermost(points)])
        size = np.fmax(_sizes(mean - centre, variance), zeros).reshape(len(points), -1)
        return np.concatenate([size, size * size], axis=1)

    sources = list(part.sources)
    for position, source in enumerate(sources):
        if isinstance(source, Integrated):
            grid, found = source.grid.widened(partial(sizes, source))
            exists &= found.reshape(2, 1, -1)
            sources[position] = source if grid is source.grid else replace(source, grid=grid)
    return replace(linear, part=replace(part, sources=tuple(sources))), exists


def _probes(linear: _Linear) -> list[Cloud]:
    """Random points stay near the middle, so go far out along each draw in turn."""
    part, typical = linear.part, linear.part.typical()
    probes = []
    for draw in part.continuous[-40:]:
        if isinstance(draw, Draw) and draw.name not in linear.draws:
            rule = continuous_rule(draw.make(typical), np.empty((0, 1, 1, 1)), 0, long=True)
            values = typical | {draw.name: rule.values}
            for later in part.descendants(draw):
                if isinstance(later, Draw):
                    values[later.name] = later.make(values).quantile(np.array(0.55))
            probes.append(Cloud(values, rule.weights, rule.depth))
    return probes


def _tails(linear: _Linear, cloud: Cloud) -> tuple[Array, Array]:
    """Whether each of two moments converges, and how much of it lies past the rule's end.

    The last half of the rule's depth is compared with the quarter before it.
    """
    size = _sizes(*linear.moments(cloud.values))
    size = np.where(np.isnan(size) | (cloud.weight == 0), 0, size)
    usual = np.exp(
        cloud.total(np.log(np.clip(size, 1e-300, 1e300)) * (size > 0)) / cloud.total(size > 0)
    )[0]
    outer, inner = cloud.depth > 0.5, (cloud.depth > 0.25) & (cloud.depth <= 0.5)
    cut_off = any(
        isinstance(source, Cells) and source.depth.any() for source in linear.part.sources
    )
    far = True if cut_off else size > 1e3 * usual
    singular = any(isinstance(n, Call) and n.op in ("log", "log2", "log10", "logit", "log1p")
                   for n in walk(linear.part.expr))  # fmt: skip
    converges, beyond = [], []
    for terms in (cloud.weight * size, cloud.weight * size * size):
        plain = replace(cloud, weight=np.ones((1,) * terms.ndim))
        last, before = (
            plain.total(np.where(band & far, terms, 0))[0, 0] for band in (outer, inner)
        )
        ratio = np.where(last > 1e-14 * plain.total(terms)[0, 0], last / before, 0)
        converges.append(np.isfinite(last) & (ratio < 0.7))
        rest = last * ratio / (1 - ratio)
        beyond.append(rest + singular * plain.total(np.where(cloud.depth > 1, terms, 0))[0, 0])
    return np.stack(np.broadcast_arrays(*converges)), without_nan(
        np.stack(np.broadcast_arrays(*beyond))
    )
