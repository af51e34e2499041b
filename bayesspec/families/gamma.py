"""The gamma distribution and its reciprocal."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats, patch, times_log
from bayesspec.families.numerics.incomplete import gamma_tail, log_gamma_tail
from bayesspec.families.numerics.inverse import gamma_quantile
from bayesspec.families.numerics.saddle import (
    PLAIN_LIMIT,
    log_gamma_ratio,
    log_poisson_peaked,
    minus_product,
    refine,
)


def power_moments(shape: Values, exponent: Values) -> tuple[Values, Values]:
    """Of (G / shape) ** exponent, for G ~ Gamma(shape, 1): the mean, and variance / mean²."""
    first = log_gamma_ratio(shape, exponent)
    curvature = log_gamma_ratio(shape, 2 * exponent) - 2 * first
    centre = shape + exponent
    curvature = patch(curvature, np.abs(exponent) < 0.1 * centre, _curvature, centre, exponent)
    return (
        np.where(centre > 0, np.exp(first), np.nan),
        np.where(centre + exponent > 0, np.expm1(curvature), np.nan),
    )


def _curvature(centre: Values, step: Values) -> Values:
    """The second difference of log Γ by its Taylor series, since subtracting would cancel."""
    return sum(step ** (2 * k) * special.zeta(2 * k, centre) / k for k in range(1, 9))


def _log_constant(shape: Values, rate: Values) -> tuple[Values, Values]:
    """log rate ** shape / Γ(shape), and where its terms are too large for the plain density."""
    power, log_gamma = shape * np.log(rate), special.gammaln(shape)
    return power - log_gamma, np.abs(power) + log_gamma > PLAIN_LIMIT


class Gamma(Family):
    summary = "A positive quantity, such as a rate, with mean shape / rate."
    forms = (
        Form({"shape": POSITIVE, "rate": POSITIVE}, 1),
        Form(
            {"shape": POSITIVE, "scale": POSITIVE},
            1,
            lambda shape, scale: {"shape": shape, "rate": 1 / scale},
        ),
        Form(
            {"mean": POSITIVE, "sd": POSITIVE},
            0,
            lambda mean, sd: {"shape": (mean / sd) ** 2, "rate": mean / sd**2},
        ),
    )
    ends = (0.0, np.inf)

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        self.shape, self.rate = floats(shape), floats(rate)

    def _logpdf(self, x: Values) -> Values:
        return self._log_density(x, np.log(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._log_density(x, log_above))

    def _log_density(self, x: Values, log_x: Values) -> Values:
        shape, scaled = self.shape, self.rate * x

        def peaked() -> Values:
            excess = minus_product(shape, self.rate, x)
            return log_poisson_peaked(shape, scaled, excess) + np.log(shape) - log_x

        constant, large = _log_constant(shape, self.rate)
        return refine(times_log(shape - 1, log_x) - scaled + constant, large, peaked)

    def _tail(self, x: Values, upper: bool) -> Values:
        return gamma_tail(self.shape, self.rate * x, upper)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return log_gamma_tail(self.shape, self.rate * x, upper)

    def _quantile(self, p: Values, q: Values) -> Values:
        return gamma_quantile(self.shape, p, q) / self.rate

    def _mean(self) -> Values:
        return self.shape / self.rate

    def _variance(self) -> Values:
        return self._mean() / self.rate

    def _mode(self) -> Values:
        return np.maximum(self.shape - 1, 0) / self.rate

    def tail_orders(self) -> tuple[Array, Array]:
        return self.shape, floats(np.inf)


class InverseGamma(Family):
    summary = "The reciprocal of a Gamma(shape, rate=scale) variable, such as a variance."
    forms = (Form({"shape": POSITIVE, "scale": POSITIVE}, 2),)
    scale_argument = "scale"
    ends = (0.0, np.inf)

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self.shape, self.scale = floats(shape), floats(scale)

    def _logpdf(self, x: Values) -> Values:
        return self._log_density(x, np.log(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._log_density(x, log_above))

    def _log_density(self, x: Values, log_x: Values) -> Values:
        shape, scaled = self.shape, self.scale / x

        def peaked() -> Values:
            excess = -minus_product(self.scale, shape, x) / x
            return log_poisson_peaked(shape, scaled, excess) + np.log(shape) - log_x

        constant, large = _log_constant(shape, self.scale)
        return refine(constant - (shape + 1) * log_x - scaled, large, peaked)

    def _tail(self, x: Values, upper: bool) -> Values:
        return gamma_tail(self.shape, self.scale / x, not upper)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return log_gamma_tail(self.shape, self.scale / x, not upper)

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.scale / gamma_quantile(self.shape, q, p)

    def _mean(self) -> Values:
        return np.where(self.shape > 1, self.scale / (self.shape - 1), np.nan)

    def _variance(self) -> Values:
        return np.where(self.shape > 2, self._mean() ** 2 / (self.shape - 2), np.nan)

    def _mode(self) -> Values:
        return self.scale / (self.shape + 1)

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(np.inf), self.shape
