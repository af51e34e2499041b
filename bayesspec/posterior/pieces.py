"""The cdf and density of an expression in one part, by one scheme at one level."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.kinks import branches, is_smooth
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Call, Constant, Expr, Name, number
from bayesspec.families import Distribution
from bayesspec.posterior.cloud import Builder, Cloud, Scheme, spread
from bayesspec.posterior.events import LINE_COST
from bayesspec.posterior.grid import REPLICATES, Marginal
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.lines import Line, oscillates
from bayesspec.posterior.roots import crossings
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part
from bayesspec.posterior.steps import Accuracy
from bayesspec.posterior.transforms import Bijection

LEVEL = Name("#level")
CHUNK = 200_000
Atoms = list[tuple[Array, Array]]


class Piece(ABC):
    """Its mass is the part's probability. `x` is (probe, batch, element)."""

    coarser: Callable[[], "Piece"] | None = None
    noise = 0.0  # tails with less probability than this have no reliable density
    size = 1

    @abstractmethod
    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        """The lower or upper tail for each replicate, and the density if it is asked for."""

    def atoms(self) -> Atoms:
        return []

    def in_chunks(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        step = max(1, CHUNK // (self.size * x[0].size))
        if step >= len(x):
            return self.measure(x, upper, density)
        chunks = [self.measure(x[i : i + step], upper, density) for i in range(0, len(x), step)]
        pdf = np.concatenate([pdf for _, pdf in chunks]) if density else np.zeros(())
        return np.concatenate([tail for tail, _ in chunks], axis=1), pdf

    def error(self, x: Array, upper: bool) -> Array:
        tail = self.in_chunks(x, upper, False)[0]
        if self.coarser is None or len(tail) > 1:
            return spread(tail)
        return np.asarray(2 * np.abs(tail - self.coarser().in_chunks(x, upper, False)[0])[0])


class Blend(Piece):
    """A draw's own distribution, averaged over its parents."""

    def __init__(self, cloud: Cloud, dist: Distribution) -> None:
        self.cloud, self.dist, self.size = cloud, dist, cloud.weight[..., 0, 0, 0].size

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        cloud, dist = self.cloud, self.dist
        tail = cloud.total(dist.sf(x) if upper else dist.cdf(x))
        if not density:
            return tail, np.zeros(())
        return tail, cloud.total(np.exp(dist.logpdf(np.round(x) if dist.discrete else x))).mean(
            axis=0
        )

    def atoms(self) -> Atoms:
        return [atom for x, p in self.dist.atoms() for atom in _atoms(self.cloud, x, p)]


def _atoms(cloud: Cloud, values: Array, chance: Array | float) -> Atoms:
    """One for each node, or just one where the value is the same at every node."""
    if np.ndim(values) <= 3:
        return [
            (
                np.atleast_2d(values).reshape(np.atleast_2d(values).shape[-2:]),
                cloud.total(chance).mean(axis=0)[0],
            )
        ]
    values, weights = np.broadcast_arrays(values, cloud.weight * chance)
    values, weights = (array.reshape(-1, *array.shape[-2:]) for array in (values, weights))
    distinct, where = np.unique(values, axis=0, return_inverse=True)
    if len(distinct) > 1000:
        return []
    return [(value, weights[where.ravel() == k].sum(axis=0)) for k, value in enumerate(distinct)]


class Points(Piece):
    """A part in which the expression takes separate values."""

    def __init__(self, cloud: Cloud, values: Array) -> None:
        self.cloud, self.values, self.size = cloud, values, cloud.weight[..., 0, 0, 0].size

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        return self.cloud.total(self.values > x if upper else self.values <= x), np.zeros(x.shape)

    def atoms(self) -> Atoms:
        return _atoms(self.cloud, self.values, 1.0)


class Coordinate(Piece):
    """A parameter that is one coordinate of a grid."""

    def __init__(self, marginal: Marginal, bijection: Bijection, mass: Array, noise: float) -> None:
        self.marginal, self.bijection, self.mass, self.noise = marginal, bijection, mass, noise

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        u = self.bijection.coordinate(x)
        tail = self.mass * (self.marginal.sf(u) if upper else self.marginal.cdf(u))
        if not density:
            return tail[None], np.zeros(())
        pdf = self.mass * self.marginal.pdf(u) * np.exp(-self.bijection.log_slope(u))
        return tail[None], np.where(np.isfinite(u), pdf, 0)

    def error(self, x: Array, upper: bool) -> Array:
        return np.asarray(self.mass * self.marginal.cdf_error(self.bijection.coordinate(x)))


class Pushforward(Piece):
    """The mass along the line where the expression is below x, averaged over the other sources."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.expr = builder, builder.part.expr
        self.cloud = builder.build()
        self.size = 8 * self.cloud.weight[..., 0, 0, 0].size
        self.noise = max([1e-10, *[grid.tolerance / 100 for grid in builder.part.grids]])
        line, part = builder.scheme.line, builder.part
        # The outer integrand bends, at a place that moves with x, where the line has an end. It
        # jumps where the expression has a branch that the line does not move.
        self.bypassed = len(_varying_branches(part)) > 1
        is_pair = part.dimension == 2 and not part.grids and not builder.scheme.random
        if self.bypassed and not is_pair:
            raise TooFine
        self.moving = is_pair and (
            self.bypassed
            or (isinstance(line, Draw) and _has_abrupt_end(line.make(self.cloud.values)))
        )
        if self.moving:
            builder.jumps = [*part.kinks, *branches(self.expr - LEVEL)]

    @cached_property
    def scanned(self) -> tuple[Array, Array]:
        assert self.cloud.line is not None
        return self.cloud.line.scan_for(self.expr, self.builder.level)

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        if density and self.bypassed:
            assert self.cloud.line is not None
            step = 1e-5 * np.median(self.cloud.line.spacing) + 1e-10 * np.abs(x)
            tail, later = (self.measure(at, upper, False)[0] for at in (x, x + step))
            return tail, np.abs(later - tail)[0] / step
        cloud = self.builder.build({LEVEL.name: x}) if self.moving else self.cloud
        line = cloud.line
        assert line is not None
        if (straight := line.straight(self.expr)) is not None:
            return _straight(cloud, line, *straight, x, upper, density)
        curve = line.along(self.expr)
        scan, values = line.scan_for(self.expr, self.builder.level) if self.moving else self.scanned
        roots = crossings(curve, scan, values, x)
        # The expression is below x on every other piece.
        first = (values[:1] <= x) ^ upper
        counted = first ^ (np.arange(len(roots) + 1).reshape(-1, *(1,) * cloud.rank) % 2 == 1)
        tail = cloud.total((line.masses(roots) * counted).sum(axis=0))
        if not density or not len(roots):
            return tail, np.zeros(x.shape)
        real = np.isfinite(roots)
        t = np.where(real, roots, scan[len(scan) // 2])
        step = 1e-5 * np.minimum(np.abs(t[:, None] - line.scan[[0, -1]]).min(axis=1), line.spacing)
        step = np.maximum(step, 1e-11 * np.abs(t) + 1e-310)
        slope = np.abs(curve(t + step) - curve(t - step)) / ((t + step) - (t - step))
        pdf = np.where(real & (slope > 0), line.pdf(t) / slope, 0).sum(axis=0)
        return tail, cloud.total(pdf).mean(axis=0)

    def atoms(self) -> Atoms:
        """Stretches of the line on which the expression is flat, as max(x, 0) is."""
        part = self.builder.part
        if (is_smooth(self.expr) and not part.discrete) or part.batch * part.width > 1:
            return []
        values = self.scanned[1]
        flat = values[1:][(values[1:] == values[:-1]) & (np.diff(self.scanned[0], axis=0) > 0)]
        found, counts = np.unique(flat, return_counts=True)
        x = found[np.argsort(-counts, kind="stable")[:60]].reshape(-1, 1, 1)
        if not len(x):
            return []
        below = x - 1e-12 * (np.abs(x) + np.median(np.abs(values - x[0])))
        jump = (self.measure(x, False, False)[0] - self.measure(below, False, False)[0]).mean(
            axis=0
        )
        return [(value, p) for value, p in zip(x, jump, strict=True) if p.item() > 1e-9]


def _varying_branches(part: Part) -> set[frozenset[Expr]]:
    """The sets of continuous variables that the expression's branches depend on."""
    continuous = part.expr.names - part.discrete

    def variables(expr: Expr) -> set[Expr]:
        if isinstance(expr, Call) and expr.op != "take":
            return set().union(*map(variables, expr.args))
        return {expr} if expr.names & continuous else set()

    return {frozenset(variables(branch)) for branch in branches(part.expr)} - {frozenset()}


def _has_abrupt_end(dist: Distribution) -> bool:
    """Whether an end of the support is so near the bulk that the density does not fade first."""
    (low, high), (first, second) = (
        dist.support(),
        dist.quantile(np.array([0.1, 0.9]).reshape(2, *(1,) * np.ndim(dist.mean()))),
    )
    near = (second - first) / 4
    return bool(np.any(dist.cdf(low + near) + dist.sf(high - near) > 1e-7))


def _straight(
    cloud: Cloud, line: Line, offset: Array, slope: Array, x: Array, upper: bool, density: bool
) -> tuple[Array, Array]:
    t, wants_lower = (x - offset) / slope, (slope > 0) != upper
    if wants_lower.all() or not wants_lower.any():
        tail = line.cdf(t) if wants_lower.all() else line.sf(t)
    else:
        tail = np.where(wants_lower, line.cdf(t), line.sf(t))
    if not slope.all():
        tail = np.where(slope == 0, (offset <= x) != upper, tail)
    if not density:
        return cloud.total(tail), np.zeros(())
    return cloud.total(tail), cloud.total(
        np.where(slope == 0, 0, line.pdf(t) / np.abs(slope))
    ).mean(axis=0)


class Sample(Piece):
    """Weighted random points."""

    noise = 2e-5

    def __init__(self, cloud: Cloud, values: Array) -> None:
        values, weights = np.broadcast_arrays(values, cloud.weight)
        if values[0].size > 1:
            raise TooWide
        values, weights = values.reshape(REPLICATES, -1), weights.reshape(REPLICATES, -1)
        order = np.argsort(values, axis=1)
        self.values, self.weights = (np.take_along_axis(a, order, 1) for a in (values, weights))
        self.mass = float(weights.sum())
        self.below = REPLICATES * (np.cumsum(self.weights, axis=1) - self.weights / 2)

    def _cdf(self, x: Array) -> Array:
        rows = zip(self.values, self.below, strict=True)
        return np.array([np.interp(x, values, below, 0, self.mass) for values, below in rows])

    @cached_property
    def log_density(self) -> tuple[Array, Array]:
        """Differences of the cdf at even normal scores, smoothed."""
        ranks = special.ndtr(np.linspace(-6, 6, 400)) * (self.values.shape[1] - 1)
        knots = np.unique(self.values[:, np.round(ranks).astype(np.intp)])
        cdf = np.maximum.accumulate(self._cdf(knots).mean(axis=0))
        p = self.mass * special.ndtr(np.linspace(-3.4, 3.4, 25))
        x, first = np.unique(np.interp(p, cdf, knots), return_index=True)
        if len(x) < 3:
            return knots[:1], np.full(1, -np.inf)
        p = p[first]
        log = np.log(np.diff(p) / np.diff(x))
        log[1:-1] = (log[:-2] + 2 * log[1:-1] + log[2:]) / 4
        return (x[1:] + x[:-1]) / 2, log

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        cdf = self._cdf(x)
        if not density:
            return (self.mass - cdf if upper else cdf), np.zeros(())
        knots, log = self.log_density
        pdf = np.exp(np.interp(x, knots, log))
        inside = (x >= self.values[:, 0].min()) & (x <= np.nanmax(self.values[:, -1]))
        return (self.mass - cdf if upper else cdf), pdf * inside

    def atoms(self) -> Atoms:
        tied = self.values[:, 1:][self.values[:, 1:] == self.values[:, :-1]]
        found, counts = np.unique(tied, return_counts=True)
        return [
            (np.full((1, 1), x), np.full((1, 1), self.weights[self.values == x].sum()))
            for x in found[counts > 0.02 * self.values.size]
        ]


def coordinate_of(part: Part) -> tuple[Integrated, int, Bijection] | None:
    expr, source, element = part.expr, part.sources[-1] if part.sources else None, 0.0
    if not isinstance(source, Integrated) or not all(
        isinstance(s, Cells) for s in part.sources[:-1]
    ):
        return None
    if isinstance(expr, Call) and expr.op == "take" and isinstance(expr.args[1], Constant):
        expr, element = expr.args[0], number(expr.args[1]) or 0.0
    if not isinstance(expr, Name) or expr.name not in source.step.coordinates:
        return None
    if part.width > 1:
        raise TooWide
    first, bijection = source.step.coordinates[expr.name]
    return source, first + int(element), bijection.element(int(element))


def piece(part: Part, scheme: Scheme, level: int, accuracy: Accuracy) -> Piece:
    if own := coordinate_of(part):
        source, coordinate, bijection = own
        if (marginal := source.grid.marginal(coordinate, level)) is None:
            raise TooFine
        cells = [np.exp(s.log_weights).sum() for s in part.sources if isinstance(s, Cells)]
        return Coordinate(marginal, bijection, np.prod(cells), source.grid.tolerance / 100)
    builder = Builder(part, scheme, level, accuracy, part.kinks)
    made: Piece
    if part.leaf is not None and scheme.line is part.leaf:
        builder.left_out = [part.leaf]
        cloud = builder.build()
        made = Blend(cloud, part.leaf.make(cloud.values))
    elif scheme.line is not None:
        builder.cost = LINE_COST
        made = Pushforward(builder)
        cloud = made.cloud
    else:
        builder.jumps = [*part.kinks, part.expr] if scheme.random else part.kinks
        cloud = builder.build()
        kind = Points if is_finite_valued(part.expr, part.discrete) else Sample
        made = kind(cloud, evaluate(part.expr, cloud.values))
    if not cloud.exact or oscillates(part.expr):
        made.coarser = lambda: piece(part, scheme, level - 1, accuracy)
    return made
