"""A power of a positive variable, such as the sd that goes with a precision."""

from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution
from bayesspec.families.gamma import Gamma, InverseGamma, power_moments
from bayesspec.families.mixture import Mixture
from bayesspec.families.moments import interval_moments
from bayesspec.families.numerics.elementwise import (
    Values,
    floats,
    nan_to_log_zero,
    times_log,
    with_complement,
)
from bayesspec.families.truncated import Truncated


class Power(Distribution):
    """The law of base ** exponent, for a continuous base on positive values and exponent != 0."""

    def __init__(self, base: Distribution, exponent: float) -> None:
        self.base, self.exponent = base, float(exponent)

    def _ordered(self, pair: tuple[Values, Values]) -> tuple[Array, Array]:
        """A negative exponent swaps the ends."""
        first, second = pair if self.exponent > 0 else pair[::-1]
        return floats(first), floats(second)

    def _root(self, x: Values) -> Values:
        return np.abs(np.maximum(x, 0.0)) ** (1 / self.exponent)

    def support(self) -> tuple[Array, Array]:
        least, greatest = self.base.support()
        return self._ordered((least**self.exponent, greatest**self.exponent))

    def _log_density(self, x: Values, log_x: Values) -> Array:
        root, log_root = self._root(x), log_x / self.exponent
        least, greatest = self.base.support()
        log_above = np.where(least == 0, log_root, np.log(root - least))
        inner = self.base.logpdf_near_ends(root, log_above, np.log(greatest - root))
        log_slope = times_log(1 / self.exponent - 1, log_x) - np.log(abs(self.exponent))
        return nan_to_log_zero(inner + log_slope)

    def logpdf(self, x: Array) -> Array:
        # The limit at zero, where the base's density and the slope may be 0 and infinity.
        return self._log_density(x, np.log(np.where(x == 0, np.finfo(float).tiny, x)))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._log_density(x, np.where(self.support()[0] == 0, log_above, np.log(x)))

    def cdf(self, x: Array) -> Array:
        return (self.base.cdf if self.exponent > 0 else self.base.sf)(self._root(x))

    def sf(self, x: Array) -> Array:
        return (self.base.sf if self.exponent > 0 else self.base.cdf)(self._root(x))

    def logcdf(self, x: Array) -> Array:
        return (self.base.logcdf if self.exponent > 0 else self.base.logsf)(self._root(x))

    def logsf(self, x: Array) -> Array:
        return (self.base.logsf if self.exponent > 0 else self.base.logcdf)(self._root(x))

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        return floats(self.base.quantile(*self._ordered(with_complement(p, q))) ** self.exponent)

    def _as_gamma_power(self) -> tuple[Gamma, float] | None:
        if isinstance(self.base, Gamma):
            return self.base, self.exponent
        if isinstance(self.base, InverseGamma):
            return Gamma(self.base.shape, self.base.scale), -self.exponent
        return None

    @cached_property
    def _moments(self) -> tuple[Values, Values]:
        if known := self._as_gamma_power():
            gamma, exponent = known
            factor, relative_variance = power_moments(gamma.shape, exponent)
            mean = gamma.mean() ** exponent * factor
            return mean, mean**2 * relative_variance
        base = self.base
        if isinstance(base, Truncated):
            base = base.simplified or base
        if isinstance(base, Mixture):
            mixed = Mixture(base.weights, [Power(part, self.exponent) for part in base.components])
            return mixed.mean(), mixed.variance()
        return interval_moments(self, *self.support(), centre=self.quantile(floats(0.5)))

    def mean(self) -> Array:
        return floats(self._moments[0])

    def variance(self) -> Array:
        return floats(self._moments[1])

    def mode(self) -> Array | None:
        if not (known := self._as_gamma_power()):
            return None
        gamma, exponent = known
        return floats((np.maximum(gamma.shape - exponent, 0) / gamma.rate) ** exponent)

    def tail_orders(self) -> tuple[Array, Array]:
        (least, greatest), (left, right) = self.base.support(), self.base.tail_orders()
        size = abs(self.exponent)
        return self._ordered(
            (
                np.where(least == 0, left / size, left),
                np.where(greatest == np.inf, right / size, right),
            )
        )
