"""What the named families share, so that each one holds only its formulas."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Form
from bayesspec.families.numerics.elementwise import (
    EPSILON,
    Values,
    anywhere,
    floats,
    nan_to_log_zero,
    with_complement,
)
from bayesspec.families.numerics.search import solve_quantile

type TailFormula = Callable[[Values, bool], Values]


class Family(Distribution):
    """A distribution that a spec can name.

    The private formulas may assume valid arguments and an x inside the support. Anything else
    reaches `_logpdf` as NaN, which it must pass on, and the other formulas are overruled there.
    """

    forms: ClassVar[tuple[Form, ...]]
    summary: ClassVar[str]
    location_argument: ClassVar[str | None] = None
    scale_argument: ClassVar[str | None] = None
    kinked: ClassVar[bool] = False  # the density has a corner at its location
    vector_arguments: ClassVar[tuple[str, ...]] = ()  # those with a trailing axis of levels
    ends: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # unless they depend on arguments
    # Invalid arguments already make `_logpdf` NaN or -inf, which saves the grid several passes.
    self_checking: ClassVar[bool] = False

    @property
    def form(self) -> Form:
        """The form whose arguments this instance holds."""
        return self.forms[0]

    def arguments(self) -> dict[str, Array]:
        """By their public names. One called `mean` is kept as `location`."""
        return {
            name: getattr(self, "location" if name == "mean" else name)
            for name in self.form.arguments
        }

    @cached_property
    def valid(self) -> Values:
        """Which entries have acceptable arguments. It has the shape of the whole batch."""
        valid: Values = np.True_
        for name, value in self.arguments().items():
            holds = self.form.arguments[name].holds(value)
            valid = valid & (holds.all(axis=-1) if name in self.vector_arguments else holds)
        for broken, _ in self.invalid():
            valid = valid & ~broken
        return valid

    def support(self) -> tuple[Array, Array]:
        return floats(self.ends[0]), floats(self.ends[1])

    def logpdf(self, x: Array) -> Array:
        return self._density_or_zero(self._logpdf(self._inside_or_nan(floats(x))))

    def cdf(self, x: Array) -> Array:
        return self._over_all_reals(self._tail, x, upper=False, below=0.0, above=1.0)

    def sf(self, x: Array) -> Array:
        return self._over_all_reals(self._tail, x, upper=True, below=1.0, above=0.0)

    def logcdf(self, x: Array) -> Array:
        return self._over_all_reals(self._log_tail, x, upper=False, below=-np.inf, above=0.0)

    def logsf(self, x: Array) -> Array:
        return self._over_all_reals(self._log_tail, x, upper=True, below=0.0, above=-np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        return self._where_valid(self._quantile(*with_complement(p, q)))

    def mean(self) -> Array:
        return self._where_valid(self._mean())

    def variance(self) -> Array:
        return self._where_valid(self._variance())

    def mode(self) -> Array | None:
        peak = self._mode()
        return None if peak is None else self._where_valid(peak)

    def describe(self) -> dict[str, Any] | None:
        return {"family": type(self).__name__, **self.arguments()}

    @abstractmethod
    def _logpdf(self, x: Values) -> Values: ...

    def _tail(self, x: Values, upper: bool) -> Values:
        """P(X > x) if `upper`, else P(X <= x). A family defines this, its log, or both."""
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return np.log(self._tail(x, upper))

    @abstractmethod
    def _quantile(self, p: Values, q: Values) -> Values: ...

    @abstractmethod
    def _mean(self) -> Values: ...

    @abstractmethod
    def _variance(self) -> Values: ...

    def _mode(self) -> Values | None:
        return None

    def _inside_or_nan(self, x: Array) -> Values:
        lower, upper = self.support()
        return np.where((x >= lower) & (x <= upper), x, np.nan)

    def _density_or_zero(self, value: Values) -> Array:
        if not self.self_checking and anywhere(~self.valid):
            value = np.where(self.valid, value, -np.inf)
        return nan_to_log_zero(value)

    def _where_valid(self, value: Values) -> Array:
        return np.where(self.valid, value, np.nan)

    def _over_all_reals(
        self, formula: TailFormula, x: Array, *, upper: bool, below: float, above: float
    ) -> Array:
        x = floats(x)
        least, greatest = self.support()
        before = x < least if self.discrete else x <= least
        value = np.where(before, below, np.where(x >= greatest, above, formula(x, upper)))
        return self._where_valid(value)


class IntegerFamily(Family):
    """A family on the whole numbers. Its tail formulas see only whole x."""

    discrete = True
    ends = (0.0, np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        if q is None:  # p may be a cdf that was rounded upwards
            q = np.where(floats(p) < 1, 1 - floats(p) + 2 * EPSILON, 1 - floats(p))
        return super().quantile(p, q)

    def _quantile(self, p: Values, q: Values) -> Values:
        start = self._rough_quantile(p, q) + 0.5
        return solve_quantile(
            self.logcdf, self.logsf, p, q, self.support(), start=start, integer=True
        )

    def _rough_quantile(self, p: Values, q: Values) -> Values:
        z = np.where(p <= q, special.ndtri(p), -special.ndtri(q))
        return self._mean() + z * np.sqrt(self._variance())

    def _inside_or_nan(self, x: Array) -> Values:
        return super()._inside_or_nan(np.where(x == np.floor(x), x, np.nan))

    def _over_all_reals(
        self, formula: TailFormula, x: Array, *, upper: bool, below: float, above: float
    ) -> Array:
        return super()._over_all_reals(formula, np.floor(x), upper=upper, below=below, above=above)

    def _mode_below(self, threshold: Values) -> Values:
        """The mode, for a mass that rises from k - 1 to k exactly when k < threshold."""
        lower, upper = self.support()
        peak = np.floor(threshold)
        tied = (peak == threshold) & (peak > lower) & (peak <= upper)
        return np.where(tied, np.nan, np.clip(peak, lower, upper))
