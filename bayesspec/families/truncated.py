"""A distribution confined to an interval."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Violations
from bayesspec.families.family import IntegerFamily
from bayesspec.families.intervals import just_below, log_probability
from bayesspec.families.moments import interval_moments
from bayesspec.families.numerics.elementwise import (
    Values,
    anywhere,
    floats,
    nan_to_log_zero,
    with_complement,
)
from bayesspec.families.numerics.search import TIE, solve_quantile


def log_distances(
    part: Distribution, whole: Distribution, x: Array, log_above: Array, log_below: Array
) -> tuple[Values, Values]:
    """The log distances of x from the ends of `part`, given those from the ends of `whole`."""
    (least, greatest), (lower, upper) = part.support(), whole.support()
    return (
        np.where(least == lower, log_above, np.log(x - least)),
        np.where(greatest == upper, log_below, np.log(greatest - x)),
    )


class Truncated(Distribution):
    """`base`, given that lower <= X <= upper. A bound that is None is no bound."""

    def __init__(
        self, base: Distribution, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> None:
        self.lower = floats(-np.inf if lower is None else lower)
        self.upper = floats(np.inf if upper is None else upper)
        self.base = base
        self.discrete = base.discrete

    def invalid(self) -> Violations:
        if self.discrete:
            order = np.asarray(self.lower > self.upper), "lower must not exceed upper"
        else:
            order = np.asarray(self.lower >= self.upper), "lower must be less than upper"
        least, greatest = self.support()
        empty = (least > greatest) | ((least == greatest) & ~self.base.is_atom(least))
        outside = empty & ~order[0], "the distribution has no values between lower and upper"
        return [*self.base.invalid(), order, outside]

    def support(self) -> tuple[Array, Array]:
        least, greatest = self.base.support()
        lower, upper = np.maximum(self.lower, least), np.minimum(self.upper, greatest)
        if self._on_integers:
            lower, upper = np.ceil(lower), np.floor(upper)
        return floats(lower), floats(upper)

    def log_mass(self) -> Array:
        """The log of what `base` gives the interval: +inf where the result stays improper."""
        return self._log_mass

    @cached_property
    def _log_mass(self) -> Array:
        return log_probability(self.base, self.lower, self.upper)

    @cached_property
    def _log_divisor(self) -> Values:
        log_mass = self._log_mass
        return np.where(log_mass == np.inf, 0.0, np.where(log_mass == -np.inf, np.nan, log_mass))

    @property
    def _on_integers(self) -> bool:
        return isinstance(self.base, IntegerFamily)

    @cached_property
    def simplified(self) -> Distribution | None:
        """The same law in a form of its own, where `base` has one."""
        return self.base.restricted(*self.support())

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return Truncated(self.base, np.maximum(lower, self.lower), np.minimum(upper, self.upper))

    def log_between(self, lower: Array, upper: Array) -> Array:
        lower, upper = np.maximum(lower, self.lower), np.minimum(upper, self.upper)
        return nan_to_log_zero(log_probability(self.base, lower, upper) - self._log_divisor)

    def _renormalised(self, x: Array, log_density: Array) -> Array:
        outside = np.where((x >= self.lower) & (x <= self.upper), 0.0, np.nan)
        return nan_to_log_zero(log_density + outside - self._log_divisor)

    def logpdf(self, x: Array) -> Array:
        return self._renormalised(x, self.base.logpdf(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        logs = log_distances(self.base, self, x, log_above, log_below)
        return self._renormalised(x, self.base.logpdf_near_ends(x, *logs))

    def _log_share(self, x: Array, lower: Values, upper: Values) -> Array:
        share = log_probability(self.base, lower, upper) - self._log_mass
        return np.where(np.isfinite(self._log_mass) & ~np.isnan(x), np.minimum(share, 0.0), np.nan)

    def logcdf(self, x: Array) -> Array:
        if self.simplified is not None:
            return self.simplified.logcdf(x)
        return self._log_share(x, self.lower, np.minimum(x, self.upper))

    def logsf(self, x: Array) -> Array:
        if self.simplified is not None:
            return self.simplified.logsf(x)
        after = np.where(self.discrete | self.base.is_atom(x), np.nextafter(x, np.inf), x)
        return self._log_share(x, np.maximum(after, self.lower), self.upper)

    def cdf(self, x: Array) -> Array:
        return floats(np.exp(self.logcdf(x)))

    def sf(self, x: Array) -> Array:
        return floats(np.exp(self.logsf(x)))

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        if self.simplified is not None:
            return self.simplified.quantile(p, q)
        p, q = with_complement(p, q)
        base, mass = self.base, np.exp(self._log_mass)
        # Right already, unless the interval is very narrow or very far out.
        start = base.quantile(
            base.cdf(just_below(base, self.lower)) + p * mass, base.sf(self.upper) + q * mass
        )
        lower, upper = self.support()
        nearest = np.where(np.abs(lower) < np.abs(upper), lower, upper)
        if smooth := not (self.discrete or base.atoms()):
            # Beside a cut the base's cdf has lost the digits, but its density is level.
            for end, inner, share in (lower, upper, p), (upper, lower, -q):
                if not anywhere(is_near := (np.abs(share) < 1e-9) & np.isfinite(end)):
                    continue
                step = share / np.exp(height := self.logpdf(end))
                beside = np.where(end + step == end, np.nextafter(end, inner), end + step)
                is_level = is_near & (np.abs(self.logpdf(beside) - height) < 1e-6)
                start = np.where(is_level, beside, start)
        return solve_quantile(
            *(self.logcdf, self.logsf, p, q, (lower, upper)),
            logpdf=self.logpdf if smooth else None,
            start=np.where(np.isfinite(start), start, nearest),
            integer=self._on_integers,
        )

    @cached_property
    def _moments(self) -> tuple[Values, Values]:
        if self.simplified is not None:
            return self.simplified.mean(), self.simplified.variance()
        return interval_moments(self.base, *self.support())

    def mean(self) -> Array:
        return floats(self._moments[0])

    def variance(self) -> Array:
        return floats(self._moments[1])

    def mode(self) -> Array | None:
        if self.simplified is not None:
            return self.simplified.mode()
        peak = self.base.mode()
        if peak is None:
            return None
        peak = np.clip(peak, *self.support())
        return np.where(np.isnan(peak), self._highest_end(), peak) if np.isnan(peak).any() else peak

    def _highest_end(self) -> Values:
        """The mode where `base` has tied peaks: truncation can only settle it at an end."""
        lower, upper = self.support()
        rise = self.logpdf(upper) - self.logpdf(lower)
        end = np.where(rise > TIE, upper, np.where((rise < -TIE) | (lower == upper), lower, np.nan))
        if not self.discrete:
            return end
        inward = end - np.where(end == upper, 1, -1)
        return np.where(self.logpdf(end) > self.logpdf(inward) + TIE, end, np.nan)

    def is_atom(self, x: Array) -> Array:
        return np.asarray(self.base.is_atom(x) & (x >= self.lower) & (x <= self.upper))

    def atoms(self) -> list[tuple[Array, Array]]:
        scaled = [
            (value, np.exp(self._renormalised(value, np.log(chance))))
            for value, chance in self.base.atoms()
        ]
        return [(value, chance) for value, chance in scaled if chance.any()]

    def tail_orders(self) -> tuple[Array, Array]:
        (least, greatest), (left, right) = self.base.support(), self.base.tail_orders()
        return np.where(self.lower > least, 1.0, left), np.where(self.upper < greatest, 1.0, right)

    def describe(self) -> dict[str, Any] | None:
        inner = self.base.describe()
        bounds = {"lower": self.lower, "upper": self.upper}
        return inner and {"family": "Truncated", "distribution": inner, **bounds}
