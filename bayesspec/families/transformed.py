"""Families that are normal on another scale."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE, REAL
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats
from bayesspec.families.numerics.logit_normal import logit_normal_moments
from bayesspec.families.symmetric import Normal


class LogNormal(Family):
    summary = "A positive quantity whose logarithm is normal."
    forms = (Form({"log_mean": REAL, "log_sd": POSITIVE}, 2),)
    location_argument = "log_mean"
    scale_argument = "log_sd"
    ends = (0.0, np.inf)
    self_checking = True

    def __init__(self, log_mean: ArrayLike, log_sd: ArrayLike) -> None:
        self.log_mean, self.log_sd = floats(log_mean), floats(log_sd)
        self._normal = Normal(log_mean, log_sd)

    def _logpdf(self, x: Values) -> Values:
        log_x = np.log(x)
        return self._normal.logpdf(log_x) - log_x

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._normal.logpdf(log_above) - log_above)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return self._normal._log_tail(np.log(x), upper)

    def _quantile(self, p: Values, q: Values) -> Values:
        return np.exp(self._normal.quantile(p, q))

    def _mean(self) -> Values:
        return np.exp(self.log_mean + self.log_sd**2 / 2)

    def _variance(self) -> Values:
        return np.exp(2 * (self.log_mean + self.log_sd**2)) * -np.expm1(-(self.log_sd**2))

    def _mode(self) -> Values:
        return np.exp(self.log_mean - self.log_sd**2)

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(np.inf), floats(np.inf)


class LogitNormal(Family):
    summary = "A proportion whose log odds are normal."
    forms = (Form({"logit_mean": REAL, "logit_sd": POSITIVE}, 2),)
    location_argument = "logit_mean"
    scale_argument = "logit_sd"
    ends = (0.0, 1.0)
    self_checking = True

    def __init__(self, logit_mean: ArrayLike, logit_sd: ArrayLike) -> None:
        self.logit_mean, self.logit_sd = floats(logit_mean), floats(logit_sd)
        self._normal = Normal(logit_mean, logit_sd)

    def _logpdf(self, x: Values) -> Values:
        return self.logpdf_near_ends(x, np.log(x), np.log1p(-x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        value = self._normal.logpdf(log_above - log_below) - (log_above + log_below)
        return self._density_or_zero(value)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return self._normal._log_tail(special.logit(x), upper)

    def _quantile(self, p: Values, q: Values) -> Values:
        return special.expit(self._normal.quantile(p, q))

    @cached_property
    def _moments_near_zero(self) -> Array:
        """Of X or 1 - X, whichever is mostly small, since floats are finer near 0."""
        return logit_normal_moments(-np.abs(self.logit_mean), self.logit_sd)

    def _mean(self) -> Values:
        mean = self._moments_near_zero[0]
        return np.where(self.logit_mean > 0, 1 - mean, mean)

    def _variance(self) -> Values:
        return self._moments_near_zero[1]

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(np.inf), floats(np.inf)
