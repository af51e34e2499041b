"""Even spreads over an interval, and the improper priors that extend them."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Form, Violations
from bayesspec.families.domains import INTEGER, POSITIVE, REAL
from bayesspec.families.family import Family, IntegerFamily
from bayesspec.families.moments import interval_moments
from bayesspec.families.numerics.elementwise import Values, floats, nan_to_log_zero
from bayesspec.families.numerics.search import TIE


class Bounded(Family):
    """A family whose arguments are the ends of its support."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self.lower, self.upper = floats(lower), floats(upper)

    def invalid(self) -> Violations:
        return [(np.asarray(self.lower >= self.upper), "lower must be less than upper")]

    def support(self) -> tuple[Array, Array]:
        return self.lower, self.upper

    def _mean(self) -> Values:
        return self.lower / 2 + self.upper / 2


class Uniform(Bounded):
    summary = "Every value between two bounds is as likely."
    forms = (Form({"lower": REAL, "upper": REAL}, 2),)

    def _logpdf(self, x: Values) -> Values:
        return 0 * x - np.log(self.upper - self.lower)

    def _tail(self, x: Values, upper: bool) -> Values:
        return (self.upper - x if upper else x - self.lower) / (self.upper - self.lower)

    def _quantile(self, p: Values, q: Values) -> Values:
        width = self.upper - self.lower
        return np.where(p <= q, self.lower + p * width, self.upper - q * width)

    def _variance(self) -> Values:
        return (self.upper - self.lower) ** 2 / 12

    def _mode(self) -> Values:
        return np.nan

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return Uniform(lower, upper)


class DiscreteUniform(IntegerFamily, Bounded):
    summary = "Every whole number from lower to upper is as likely, both ends included."
    forms = (Form({"lower": INTEGER, "upper": INTEGER}, 2),)

    def invalid(self) -> Violations:
        return [(np.asarray(self.lower > self.upper), "lower must not exceed upper")]

    @property
    def _count(self) -> Values:
        return self.upper - self.lower + 1

    def _logpdf(self, x: Values) -> Values:
        return 0 * x - np.log(self._count)

    def _tail(self, x: Values, upper: bool) -> Values:
        return (self.upper - x if upper else x - self.lower + 1) / self._count

    def _quantile(self, p: Values, q: Values) -> Values:
        slack = np.minimum(np.minimum(p, q) * self._count * TIE, 0.01)
        from_below = self.lower + np.ceil(p * self._count - slack) - 1
        from_above = self.upper - np.floor(q * self._count + slack)
        return np.maximum(np.where(p <= q, from_below, from_above), self.lower)

    def _variance(self) -> Values:
        return (self._count**2 - 1) / 12

    def _mode(self) -> Values:
        return np.where(self._count == 1, self.lower, np.nan)

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return DiscreteUniform(np.ceil(lower), np.floor(upper))


def _log_span(lower: Values, upper: Values) -> Values:
    """log(upper / lower), for ends that are very close or very far apart."""
    close = np.log1p((upper - lower) / lower)
    return np.where(np.isfinite(close), close, np.log(upper) - np.log(lower))


class LogUniform(Bounded):
    """What `LogFlat` becomes between positive bounds. A spec cannot name it."""

    forms = (Form({"lower": POSITIVE, "upper": POSITIVE}, 2),)

    @property
    def _span(self) -> Values:
        return _log_span(self.lower, self.upper)

    def _logpdf(self, x: Values) -> Values:
        return -np.log(x) - np.log(self._span)

    def _tail(self, x: Values, upper: bool) -> Values:
        return (_log_span(x, self.upper) if upper else _log_span(self.lower, x)) / self._span

    def _quantile(self, p: Values, q: Values) -> Values:
        span = self._span
        return np.where(p <= q, self.lower * np.exp(p * span), self.upper * np.exp(-q * span))

    def _mean(self) -> Values:
        return (self.upper - self.lower) / self._span

    def _variance(self) -> Values:
        return interval_moments(self, self.lower, self.upper)[1]

    def _mode(self) -> Values:
        return self.lower


class Improper(Family):
    """A density with infinite mass, which therefore has no cdf, quantiles or moments."""

    forms: ClassVar[tuple[Form, ...]] = (Form({}, 0),)

    def _tail(self, x: Values, upper: bool) -> Values:
        return x * np.nan

    def _quantile(self, p: Values, q: Values) -> Values:
        return p * np.nan

    def _mean(self) -> Values:
        return np.nan

    def _variance(self) -> Values:
        return np.nan

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(0), floats(0)


class Flat(Improper):
    summary = "Density 1 everywhere: improper, unless its space is bounded."

    def _logpdf(self, x: Values) -> Values:
        return np.where(np.isnan(x), np.nan, 0.0)

    def log_between(self, lower: Array, upper: Array) -> Array:
        return nan_to_log_zero(np.log(upper - lower))

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return Uniform(lower, upper)


class LogFlat(Improper):
    summary = "Density 1 / x for x > 0: improper, unless its space is bounded away from 0 and ∞."
    ends = (0.0, np.inf)

    def _logpdf(self, x: Values) -> Values:
        return np.where(x > 0, -np.log(x), np.nan)

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return nan_to_log_zero(np.where(log_above > -np.inf, -log_above, np.nan))

    def log_between(self, lower: Array, upper: Array) -> Array:
        return nan_to_log_zero(np.log(_log_span(np.maximum(lower, 0.0), upper)))

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return LogUniform(lower, upper)
