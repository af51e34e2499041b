"""The ratio of two jointly normal variables, in closed form (Marsaglia, 1965; Owen, 1956)."""

import math

import numpy as np
from scipy import special

from bayesspec.arrays import Array, clipped
from bayesspec.families import Distribution, solve_quantile

ERROR = 1e-10  # its tails are differences, so the farthest quantiles lose digits


class NormalRatio(Distribution):
    """shift + scale * (a + Z1) / (b + Z2), for independent standard normals."""

    def __init__(self, shift: Array, means: tuple[Array, Array], sds: tuple[Array, Array]) -> None:
        """`shift` plus a ratio of independent normals; the numerator's numbers come first."""
        self.shift, self.scale = shift, sds[0] / sds[1]
        self.a = means[0] / sds[0] * np.where(means[1] < 0, -1, 1)
        self.b = np.maximum(np.abs(means[1]) / sds[1], 1e-100)
        self._reversed = 2 * special.owens_t(self.b, self.a / self.b)

    def _standardised(self, x: Array) -> Array:
        return clipped((x - self.shift) / self.scale, -1e100, 1e100)

    def _tail(self, x: Array, side: int) -> Array:
        t, a = side * self._standardised(x), side * self.a
        gap = a - t * self.b + 0.0  # which has no negative zero
        wedge = 2 * special.owens_t(gap / np.hypot(1, t), (self.b + t * a) / gap)
        return clipped(wedge + side * self._reversed + (gap < 0), 0, 1)

    def cdf(self, x: Array) -> Array:
        return self._tail(x, 1)

    def sf(self, x: Array) -> Array:
        return self._tail(x, -1)

    def logpdf(self, x: Array) -> Array:
        a, b, t = self.a, self.b, self._standardised(x)
        length = np.hypot(1, t)
        along, across = (b + a * t) / length, (a - b * t) / length
        mean_size = along * special.erf(along / math.sqrt(2))
        mean_size += math.sqrt(2 / math.pi) * np.exp(-(along**2) / 2)
        width = math.sqrt(2 * math.pi) * self.scale * length**2
        return np.asarray(np.log(mean_size / width) - across**2 / 2)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        q, length = 1 - p if q is None else q, np.hypot(1, self.b)
        centre = self.a / length * self.b / length
        start = centre + special.ndtri(p) * np.hypot(1, self.a / length) / length
        start = self.shift + self.scale * start
        return solve_quantile(
            self.logcdf, self.logsf, p, q, self.support(), logpdf=self.logpdf, start=start
        )

    def support(self) -> tuple[Array, Array]:
        return np.array(-np.inf), np.array(np.inf)

    def mean(self) -> Array:
        return np.full(self.a.shape, np.nan)

    def variance(self) -> Array:
        return self.mean()
