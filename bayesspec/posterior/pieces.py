"""The cdf and density of an expression in one part, by one scheme at one level."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.posterior.cloud import Cloud, spread
from bayesspec.posterior.grid import REPLICATES, Grid, Marginal
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.transforms import Bijection

CHUNK = 60_000
Atoms = list[tuple[Array, Array]]


class Piece(ABC):
    """Its mass is the part's probability. `x` is (probe, batch, element)."""

    coarser: Callable[[], Piece] | None = None
    noise = 0.0  # tails with less probability than this have no reliable density
    ripple = 0.0  # a fall in the log density that is plainly more than its wobble
    has_true_slope = False  # its density is the slope of its cdf, whatever its noise
    size = 1
    _last: tuple[Array, bool, Array] | None = None  # the latest x, side and tail

    @abstractmethod
    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        """The lower or upper tail for each replicate, and the density if it is asked for."""

    def density(self, x: Array) -> Array:
        return self.measure(x, False, True)[1]

    def atoms(self) -> Atoms:
        return []

    def centre(self) -> Array | None:
        """A point from which its density is known to fall alike on both sides."""
        return None

    def around_peaks(self) -> Array | None:
        """Ascending points, if it is smooth and can have no peak that they would miss."""
        return None

    def rough_quantiles(self, scores: Array) -> Array | None:
        """At these normal scores, if it has them to hand."""
        return None

    def chunks(self, x: Array) -> list[Array]:
        step = max(1, CHUNK // (self.size * x[0].size))
        return [x] if step >= len(x) else [x[i : i + step] for i in range(0, len(x), step)]

    def in_chunks(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        if self.size * x.size <= CHUNK:
            tail, pdf = self.measure(x, upper, density)
        else:
            chunks = [self.measure(own, upper, density) for own in self.chunks(x)]
            pdf = np.concatenate([pdf for _, pdf in chunks]) if density else np.zeros(())
            tail = np.concatenate([tail for tail, _ in chunks], axis=1)
        self._last = x, upper, tail
        return tail, pdf

    @cached_property
    def coarse(self) -> Piece | None:
        return None if self.coarser is None else self.coarser()

    def error(self, x: Array, upper: bool) -> Array:
        is_known = self._last is not None and self._last[0] is x and self._last[1] == upper
        tail = self._last[2] if self._last and is_known else self.in_chunks(x, upper, False)[0]
        if len(tail) > 1 or self.coarse is None:
            return spread(tail)
        return 2 * np.abs(tail - self.coarse.in_chunks(x, upper, False)[0])[0]


def atoms_at(cloud: Cloud, values: Array, chance: Array | float) -> Atoms:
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
        return atoms_at(self.cloud, self.values, 1.0)


class Coordinate(Piece):
    """Elements that are each one coordinate of a grid."""

    def __init__(
        self, grid: Grid, marginals: list[Marginal], bijection: Bijection, mass: float
    ) -> None:
        self.marginals, self.bijection, self.mass = marginals, bijection, mass
        self.noise, self.has_true_slope = grid.tolerance / 100, grid.method != "sobol"

    def _each(self, function: Callable[[Marginal, Array], ArrayLike], u: Array) -> Array:
        if len(self.marginals) == 1:
            return np.asarray(function(self.marginals[0], u))
        columns = [function(own, u[..., k, None]) for k, own in enumerate(self.marginals)]
        return np.concatenate(columns, axis=-1)

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        u = self.bijection.coordinate(x)
        if density and not upper:
            cdf, pdf = self.mass * self._each(lambda own, u: own.curves(u), u)
            return cdf[None], self._of_value(pdf, u)
        tail = self._each(lambda own, u: own.sf(u) if upper else own.cdf(u), u)
        return self.mass * tail[None], self.density(x) if density else np.zeros(())

    def density(self, x: Array) -> Array:
        u = self.bijection.coordinate(x)
        return self._of_value(self.mass * self._each(lambda own, u: own.pdf(u), u), u)

    def _of_value(self, pdf: Array, u: Array) -> Array:
        return np.where(np.isfinite(u), pdf * np.exp(-self.bijection.log_slope(u)), 0)

    def error(self, x: Array, upper: bool) -> Array:
        u = self.bijection.coordinate(x)
        return self.mass * self._each(lambda own, u: own.cdf_error(u), u)

    def rough_quantiles(self, scores: Array) -> Array:
        return self.bijection.value(self._each(lambda own, z: np.interp(z, *own.by_score), scores))


class Sample(Piece):
    """Weighted random points."""

    noise, ripple = 2e-5, 0.4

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
