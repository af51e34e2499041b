"""Families given by their cumulative hazard, -log P(X > x)."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE
from bayesspec.families.family import Family
from bayesspec.families.gamma import power_moments
from bayesspec.families.numerics.elementwise import (
    TINY,
    Values,
    floats,
    log_complement,
    log_of,
    patch,
    times_log,
)
from bayesspec.families.numerics.saddle import refine


class Lifetime(Family):
    ends = (0.0, np.inf)

    @abstractmethod
    def _hazard(self, x: Values) -> Values:
        """The cumulative hazard."""

    @abstractmethod
    def _time(self, hazard: Values) -> Values:
        """Its inverse."""

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return -self._hazard(x) if upper else log_complement(-self._hazard(x))

    def _quantile(self, p: Values, q: Values) -> Values:
        return self._time(-log_of(q, p))


class Exponential(Lifetime):
    summary = "The wait for an event that comes at a constant rate."
    forms = (
        Form({"rate": POSITIVE}, 0),
        Form({"mean": POSITIVE}, 0, lambda mean: {"rate": 1 / mean}),
    )
    self_checking = True

    def __init__(self, rate: ArrayLike) -> None:
        self.rate = floats(rate)

    def _logpdf(self, x: Values) -> Values:
        return np.log(self.rate) - self.rate * x

    def _hazard(self, x: Values) -> Values:
        return self.rate * x

    def _time(self, hazard: Values) -> Values:
        return hazard / self.rate

    def _mean(self) -> Values:
        return 1 / self.rate

    def _variance(self) -> Values:
        return self.rate**-2

    def _mode(self) -> Values:
        return 0.0


class Weibull(Lifetime):
    summary = "A lifetime with P(X > x) = exp(-(x / scale) ** shape)."
    forms = (Form({"shape": POSITIVE, "scale": POSITIVE}, 0),)
    scale_argument = "scale"

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self.shape, self.scale = floats(shape), floats(scale)

    def _log_scaled(self, x: Values, log_x: Values) -> Values:
        """log(x / scale), whose rounding a large shape magnifies."""
        return refine(
            log_x - np.log(self.scale),
            self.shape > 100,
            lambda: np.where(x > self.scale / 2, np.log1p((x - self.scale) / self.scale), np.nan),
        )

    def _logpdf(self, x: Values) -> Values:
        return self._log_density(x, np.log(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._log_density(x, log_above))

    def _log_density(self, x: Values, log_x: Values) -> Values:
        log_scaled = self._log_scaled(x, log_x)
        constant = np.log(self.shape) - np.log(self.scale)
        return times_log(self.shape - 1, log_scaled) - np.exp(self.shape * log_scaled) + constant

    def _log_hazard(self, x: Values) -> Values:
        return self.shape * self._log_scaled(x, np.log(x))

    def _hazard(self, x: Values) -> Values:
        return np.exp(self._log_hazard(x))

    def _log_tail(self, x: Values, upper: bool) -> Values:
        value = super()._log_tail(x, upper)
        return value if upper else refine(value, value < np.log(TINY), lambda: self._log_hazard(x))

    def _time(self, hazard: Values) -> Values:
        return self.scale * hazard ** (1 / self.shape)

    def _mean(self) -> Values:
        return self.scale * power_moments(floats(1), 1 / self.shape)[0]

    def _variance(self) -> Values:
        mean, relative_variance = power_moments(floats(1), 1 / self.shape)
        return (self.scale * mean) ** 2 * relative_variance

    def _mode(self) -> Values:
        return self._time(np.maximum(1 - 1 / self.shape, 0))

    def tail_orders(self) -> tuple[Array, Array]:
        return self.shape, floats(np.inf)


class Pareto(Lifetime):
    summary = "A power law with P(X > x) = (minimum / x) ** shape."
    forms = (Form({"shape": POSITIVE, "minimum": POSITIVE}, 0),)
    scale_argument = "minimum"

    def __init__(self, shape: ArrayLike, minimum: ArrayLike) -> None:
        self.shape, self.minimum = floats(shape), floats(minimum)

    def support(self) -> tuple[Array, Array]:
        return self.minimum, floats(np.inf)

    def _logpdf(self, x: Values) -> Values:
        return np.log(self.shape) - np.log(x) - self._hazard(x)

    def _hazard(self, x: Values) -> Values:
        growth = np.log1p((x - self.minimum) / self.minimum)
        growth = patch(
            growth, growth == np.inf, lambda x, m: np.log(x) - np.log(m), x, self.minimum
        )
        return self.shape * growth

    def _time(self, hazard: Values) -> Values:
        return self.minimum * np.exp(hazard / self.shape)

    def _mean(self) -> Values:
        return np.where(self.shape > 1, self.minimum * (self.shape / (self.shape - 1)), np.nan)

    def _variance(self) -> Values:
        shape = self.shape
        return np.where(shape > 2, (self.minimum / (shape - 1)) ** 2 * shape / (shape - 2), np.nan)

    def _mode(self) -> Values:
        return self.minimum

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(1), self.shape


class Lomax(Lifetime):
    """An exponential whose rate has a gamma distribution. A spec cannot call it."""

    forms = (Form({"shape": POSITIVE, "scale": POSITIVE}, 0),)

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self.shape, self.scale = floats(shape), floats(scale)
        self._shifted = Pareto(shape, scale)

    def describe(self) -> None:
        return None

    def _logpdf(self, x: Values) -> Values:
        return np.log(self.shape) - np.log(x + self.scale) - self._hazard(x)

    def _hazard(self, x: Values) -> Values:
        return self.shape * np.log1p(x / self.scale)

    def _time(self, hazard: Values) -> Values:
        return self.scale * np.expm1(hazard / self.shape)

    def _mean(self) -> Values:
        return self._shifted._mean() / self.shape

    def _variance(self) -> Values:
        return self._shifted._variance()

    def _mode(self) -> Values:
        return np.zeros_like(self.scale)

    def tail_orders(self) -> tuple[Array, Array]:
        return self._shifted.tail_orders()
