"""Observations that are only bounds."""

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Violations
from bayesspec.families.domains import ZERO_OR_ONE
from bayesspec.families.intervals import just_below, log_probability
from bayesspec.families.numerics.elementwise import anywhere, floats, nan_to_log_zero


class Censored(Distribution):
    """Changes only `logpdf`: the other methods describe the value itself, as `base` does.

    A row means X >= x where `right` is 1, X <= x where `left` is 1, and x <= X <= until where
    `until` is not NaN.
    """

    def __init__(
        self,
        base: Distribution,
        right: ArrayLike | None = None,
        left: ArrayLike | None = None,
        until: ArrayLike | None = None,
    ) -> None:
        self.base = base
        self.right = floats(0 if right is None else right)
        self.left = floats(0 if left is None else left)
        self.until = floats(np.nan if until is None else until)
        self.discrete = base.discrete

    def _invalid_flags(self) -> Violations:
        kinds = self.right + self.left + ~np.isnan(self.until)
        return [
            (~ZERO_OR_ONE.holds(self.right), "right must be 0 or 1"),
            (~ZERO_OR_ONE.holds(self.left), "left must be 0 or 1"),
            (kinds > 1, "a row can use only one of right, left and until"),
        ]

    def invalid(self) -> Violations:
        return self.base.invalid() + self._invalid_flags()

    def logpdf(self, x: Array) -> Array:
        base, x = self.base, floats(x)
        value = base.logpdf(x)
        if anywhere(self.right):
            value = np.where(self.right == 1, base.logsf(just_below(base, x)), value)
        if anywhere(self.left):
            value = np.where(self.left == 1, base.logcdf(x), value)
        # An interval of no width is an exact observation.
        interval = ~np.isnan(self.until) & (self.until != x)
        if anywhere(interval):
            value = np.where(interval, log_probability(base, x, self.until), value)
        right, left, several = (broken for broken, _ in self._invalid_flags())
        return nan_to_log_zero(value + np.where(right | left | several, np.nan, 0.0))

    def support(self) -> tuple[Array, Array]:
        """Of the recorded x: a bound may lie outside the values of `base`."""
        least, greatest = self.base.support()
        lower_bound = (self.right == 1) | ~np.isnan(self.until)
        return np.where(lower_bound, -np.inf, least), np.where(self.left == 1, np.inf, greatest)

    def cdf(self, x: Array) -> Array:
        return self.base.cdf(x)

    def sf(self, x: Array) -> Array:
        return self.base.sf(x)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        return self.base.quantile(p, q)

    def mean(self) -> Array:
        return self.base.mean()

    def variance(self) -> Array:
        return self.base.variance()
