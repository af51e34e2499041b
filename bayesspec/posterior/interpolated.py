"""Many distributions at once, each known by its density at equal steps about its own mode."""

from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.families import Distribution
from bayesspec.posterior.rules import DEEPEST, OwnNodes, Rule, leading
from bayesspec.posterior.sinc import SincLines
from bayesspec.posterior.transforms import Bijection

BEND = 3.0  # steps are even within about this many scales of the mode, and geometric beyond


def stretch(t: Array) -> tuple[Array, Array]:
    """The offset from the mode in scales, and the log of its slope."""
    return BEND * np.sinh(t / BEND), np.log(np.cosh(t / BEND))


class Interpolated(Distribution, OwnNodes):
    def __init__(
        self,
        heights: Array,
        step: float,
        centre: Array,
        scale: Array,
        bijection: Bijection,
        knots: int = 4,
    ) -> None:
        """`heights` has the steps on axis 0, at any scale. `knots` is as for `SincLines`."""
        self.heights, self.step, self.half = heights, step, (len(heights) - 1) / 2
        self.centre, self.scale, self.bijection, self.knots = centre, scale, bijection, knots
        self.line = np.arange(heights[0].size).reshape(heights.shape[1:])

    @cached_property
    def weights(self) -> Array:
        return without_nan(self.heights / self.heights.sum(axis=0))

    @cached_property
    def lines(self) -> SincLines:
        return SincLines(self.weights.reshape(len(self.weights), -1).T, self.knots)

    def _value(self, position: Array) -> Array:
        offsets = stretch(self.step * (position - self.half))[0]
        return self.bijection.value(self.centre + self.scale * offsets)

    def _position(self, u: Array) -> Array:
        return self.half + BEND / self.step * np.arcsinh((u - self.centre) / self.scale / BEND)

    def support(self) -> tuple[Array, Array]:
        return self.bijection.value(np.array(-np.inf)), self.bijection.value(np.array(np.inf))

    def cdf(self, x: Array) -> Array:
        return self.lines.cdf(self.line, self._position(self.bijection.coordinate(x)))

    def sf(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def logpdf(self, x: Array) -> Array:
        u = self.bijection.coordinate(x)
        slope = self.step * np.hypot(self.scale, (u - self.centre) / BEND)
        log = np.log(
            self.lines.pdf(self.line, self._position(u)) / slope
        ) - self.bijection.log_slope(u)
        return np.fmax(log, -np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        p = np.clip(p, 1e-10, 1 - 1e-10) + np.zeros(self.line.shape)
        return self._value(self.lines.quantile(self.line + np.zeros(p.shape, np.intp), p))

    @cached_property
    def _nodes(self) -> Array:
        return self._value(leading(np.arange(len(self.weights)), self.line.ndim))

    def rule(self, level: int, rank: int) -> Rule:
        kept = slice(None, None, 1 if level >= 0 else 2)
        shape = (-1, *(1,) * (rank - self.line.ndim), *self.line.shape)
        values, weights = self._nodes[kept].reshape(shape), self.weights[kept].reshape(shape)
        ends = np.where(
            leading(np.arange(len(weights)), rank) < len(weights) / 2, weights[0], weights[-1]
        )
        depth = np.log(weights) / np.log(np.clip(ends, DEEPEST, 1e-8))
        return Rule(values, weights / weights.sum(axis=0), np.minimum(depth, 1))

    def _average(self, values: Array) -> Array:
        """NaN where the terms are still not dying away at an end of the rule."""
        terms = np.where(self.weights > 0, self.weights * values, 0)
        sizes, back = np.abs(terms), int(2 / self.step)
        floor = 1e-7 * sizes.sum(axis=0)
        grows = (sizes[0] > np.maximum(0.8 * sizes[back], floor)) | (
            sizes[-1] > np.maximum(0.8 * sizes[-1 - back], floor)
        )
        return np.where(grows, np.nan, terms.sum(axis=0))

    def mean(self) -> Array:
        return self._average(self._nodes)

    def variance(self) -> Array:
        return self._average((self._nodes - self.mean()) ** 2)
