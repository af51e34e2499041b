"""The beta distribution, and its log odds."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form, Violations
from bayesspec.families.domains import OPEN_UNIT, POSITIVE
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats, log_sigmoids, times_log
from bayesspec.families.numerics.incomplete import beta_tail, log_beta_tail
from bayesspec.families.numerics.inverse import logit_beta_quantile
from bayesspec.families.numerics.saddle import PLAIN_LIMIT, log_beta, log_beta_kernel, refine


def _from_strength(mean: Values, strength: Values) -> dict[str, Values]:
    return {"a": mean * strength, "b": (1 - mean) * strength}


def _check_sd(mean: Array, sd: Array) -> Violations:
    too_wide = np.asarray(sd**2 >= mean * (1 - mean))
    return [(too_wide, "sd must be less than sqrt(mean * (1 - mean))")]


class Beta(Family):
    summary = "A proportion with mean a / (a + b); its strength is a + b."
    forms = (
        Form({"a": POSITIVE, "b": POSITIVE}, 2),
        Form({"mean": OPEN_UNIT, "strength": POSITIVE}, 0, _from_strength),
        Form(
            {"mean": OPEN_UNIT, "sd": POSITIVE},
            0,
            lambda mean, sd: _from_strength(mean, mean * (1 - mean) / sd**2 - 1),
            _check_sd,
        ),
    )
    ends = (0.0, 1.0)

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self.a, self.b = floats(a), floats(b)

    @cached_property
    def _log_norm(self) -> Values:
        return log_beta(self.a, self.b)

    def _logpdf(self, x: Values) -> Values:
        return self._log_density(x, 1 - x, np.log(x), np.log1p(-x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._log_density(x, np.exp(log_below), log_above, log_below))

    def _log_density(self, x: Values, y: Values, log_x: Values, log_y: Values) -> Values:
        a, b, log_norm = self.a, self.b, self._log_norm
        return refine(
            times_log(a - 1, log_x) + times_log(b - 1, log_y) - log_norm,
            log_norm < -PLAIN_LIMIT,
            lambda: log_beta_kernel(a, b, x, y, log_x, log_y, log_norm) - log_x - log_y,
        )

    def _tail(self, x: Values, upper: bool) -> Values:
        if upper:
            return beta_tail(self.b, self.a, 1 - x, x)
        return beta_tail(self.a, self.b, x, 1 - x)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        if upper:
            return log_beta_tail(self.b, self.a, 1 - x, x, np.log1p(-x), np.log(x))
        return log_beta_tail(self.a, self.b, x, 1 - x, np.log(x), np.log1p(-x))

    def _quantile(self, p: Values, q: Values) -> Values:
        return special.expit(logit_beta_quantile(self.a, self.b, p, q))

    def _mean(self) -> Values:
        return self.a / (self.a + self.b)

    def _variance(self) -> Values:
        strength = self.a + self.b
        return self._mean() * (self.b / strength) / (strength + 1)

    def _mode(self) -> Values:
        # Flat and U-shaped densities have no single peak.
        a, b = self.a - 1, self.b - 1
        at_end = np.where(np.sign(a) == np.sign(b), np.nan, a > b)
        return np.where((a > 0) & (b > 0), a / (a + b), at_end)

    def tail_orders(self) -> tuple[Array, Array]:
        return self.a, self.b


class BetaLogit(Family):
    """Log odds keep their digits at both ends. A spec cannot call it."""

    forms = (Form({"a": POSITIVE, "b": POSITIVE}, 0),)

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self.a, self.b = floats(a), floats(b)

    def describe(self) -> None:
        return None

    def _logpdf(self, x: Values) -> Values:
        point = special.expit(x), special.expit(-x), *log_sigmoids(x)
        return log_beta_kernel(self.a, self.b, *point, log_beta(self.a, self.b))

    def _log_tail(self, x: Values, upper: bool) -> Values:
        a, b, x = (self.b, self.a, -x) if upper else (self.a, self.b, x)
        return log_beta_tail(a, b, special.expit(x), special.expit(-x), *log_sigmoids(x))

    def _quantile(self, p: Values, q: Values) -> Values:
        return logit_beta_quantile(self.a, self.b, p, q)

    def _mean(self) -> Values:
        return special.digamma(self.a) - special.digamma(self.b)

    def _variance(self) -> Values:
        return special.polygamma(1, self.a) + special.polygamma(1, self.b)

    def _mode(self) -> Values:
        return np.log(self.a) - np.log(self.b)
