"""Symmetric families on the whole line, each a standard shape that is moved and stretched."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE, REAL
from bayesspec.families.family import Family, TailFormula
from bayesspec.families.numerics.elementwise import (
    LOG_2,
    LOG_ROOT_2PI,
    Values,
    anywhere,
    choose,
    floats,
    log1p_exp_minus_size,
    overwrite,
    patch,
)


def _standardised(x: Values, location: Values, scale: Values) -> Values:
    gap = x - location
    if np.size(gap) > 1000 and np.broadcast(gap, scale).shape == gap.shape:
        return overwrite(np.divide, gap, scale)
    return gap / scale


class Symmetric(Family):
    forms: ClassVar[tuple[Form, ...]] = (Form({"location": REAL, "scale": POSITIVE}, 2),)
    location_argument = "location"
    scale_argument = "scale"
    self_checking = True

    def __init__(self, location: ArrayLike, scale: ArrayLike) -> None:
        self.location, self.scale = floats(location), floats(scale)

    @abstractmethod
    def standard_cdf(self, z: Values) -> Values: ...

    def standard_logcdf(self, z: Values) -> Values:
        return np.log(self.standard_cdf(z))

    @abstractmethod
    def standard_quantile(self, p: Values) -> Values:
        """For p <= 0.5."""

    def _standardise(self, x: Values) -> Values:
        return _standardised(x, self.location, self.scale)

    def _inside_or_nan(self, x: Array) -> Values:
        return x

    def _over_all_reals(
        self, formula: TailFormula, x: Array, *, upper: bool, below: float, above: float
    ) -> Array:
        value = np.asarray(formula(floats(x), upper))
        return self._where_valid(value) if anywhere(~self.valid) else value

    def _tail(self, x: Values, upper: bool) -> Values:
        z = self._standardise(x)
        return self.standard_cdf(-z if upper else z)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        z = self._standardise(x)
        return self.standard_logcdf(-z if upper else z)

    def _quantile(self, p: Values, q: Values) -> Values:
        z = self.standard_quantile(np.minimum(p, q))
        return self.location + self.scale * np.where(p <= q, z, -z)

    def _mean(self) -> Values:
        return self.location

    def _mode(self) -> Values:
        return self.location


class Normal(Symmetric):
    summary = "The bell curve."
    forms = (
        Form({"mean": REAL, "sd": POSITIVE}, 2),
        Form(
            {"mean": REAL, "variance": POSITIVE},
            1,
            lambda mean, variance: {"mean": mean, "sd": variance**0.5},
        ),
        Form(
            {"mean": REAL, "precision": POSITIVE},
            1,
            lambda mean, precision: {"mean": mean, "sd": precision**-0.5},
        ),
    )
    location_argument = "mean"
    scale_argument = "sd"

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        super().__init__(mean, sd)
        self.sd = self.scale

    def _logpdf(self, x: Values) -> Values:
        value = self._standardise(x)
        value *= value
        value *= -0.5
        value -= np.log(self.sd) + LOG_ROOT_2PI
        return value

    def standard_cdf(self, z: Values) -> Values:
        return special.ndtr(z)

    def standard_logcdf(self, z: Values) -> Values:
        return special.log_ndtr(z)

    def standard_quantile(self, p: Values) -> Values:
        return special.ndtri(p)

    def _variance(self) -> Values:
        return self.sd**2


def log1p_square(x: Values, location: Values, scale: Values, multiple: Values = 1) -> Values:
    """log(1 + z²) of the standardised x, even where z² overflows.

    `log1p` takes twice as long as `log`, and its digits show only in a large `multiple` of it.
    """
    square = overwrite(np.square, _standardised(x, location, scale))
    # `choose` calls these in order, so the second may overwrite what the first has read.
    value = choose(
        multiple > 30,
        lambda: np.log1p(square),
        lambda: overwrite(np.log, overwrite(np.add, square, 1.0)),
    )
    return patch(value, value == np.inf, _log_square, x, location, scale)


def _log_square(x: Values, location: Values, scale: Values) -> Values:
    return 2 * (np.log(np.abs(x - location)) - np.log(scale))


class Cauchy(Symmetric):
    summary = "A bell with tails so heavy that it has no mean."

    def _logpdf(self, x: Values) -> Values:
        value = log1p_square(x, self.location, self.scale)
        value += np.log(np.pi * self.scale)
        return overwrite(np.negative, value)

    def standard_cdf(self, z: Values) -> Values:
        return np.arctan2(1.0, -z) / np.pi

    def standard_quantile(self, p: Values) -> Values:
        return np.where(p < 0.25, -1 / np.tan(np.pi * p), np.tan(np.pi * (p - 0.5)))

    def _mean(self) -> Values:
        return np.nan

    def _variance(self) -> Values:
        return np.nan

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(1), floats(1)


class Laplace(Symmetric):
    summary = "Two exponential tails, back to back."
    kinked = True

    def _logpdf(self, x: Values) -> Values:
        value = overwrite(np.abs, self._standardise(x))
        value += np.log(2 * self.scale)
        return overwrite(np.negative, value)

    def standard_cdf(self, z: Values) -> Values:
        outer = 0.5 * np.exp(-np.abs(z))
        return np.where(z < 0, outer, 1 - outer)

    def standard_logcdf(self, z: Values) -> Values:
        return np.where(z < 0, z - LOG_2, np.log1p(-0.5 * np.exp(-z)))

    def standard_quantile(self, p: Values) -> Values:
        return np.log(2 * p)

    def _variance(self) -> Values:
        return 2 * self.scale**2


class Logistic(Symmetric):
    summary = "A bell with exponential tails, whose cdf is the inverse logit."

    def _logpdf(self, x: Values) -> Values:
        size = overwrite(np.abs, self._standardise(x))
        value = log1p_exp_minus_size(size)
        value *= -2
        value -= size
        value -= np.log(self.scale)
        return value

    def standard_cdf(self, z: Values) -> Values:
        return special.expit(z)

    def standard_logcdf(self, z: Values) -> Values:
        return special.log_expit(z)

    def standard_quantile(self, p: Values) -> Values:
        return special.logit(p)

    def _variance(self) -> Values:
        return (np.pi * self.scale) ** 2 / 3
