"""Student's t, through the beta distribution of df / (df + z²)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE, REAL
from bayesspec.families.numerics.elementwise import (
    LOG_2,
    LOG_ROOT_2PI,
    Values,
    floats,
    log_sigmoids,
)
from bayesspec.families.numerics.incomplete import log_beta_tail
from bayesspec.families.numerics.inverse import logit_beta_quantile
from bayesspec.families.numerics.saddle import log_gamma_ratio
from bayesspec.families.symmetric import Symmetric, log1p_square

_NORMAL_DF = 1e30  # more degrees of freedom change no digit of a tail that a float can hold


def log_size_tail(df: Values, size: Values, upper: bool) -> Values:
    """log P(|T| > size), or its complement, for a standard t."""
    df = np.minimum(df, _NORMAL_DF)
    logit = 2 * np.log(size / np.sqrt(df))
    logit = np.where(np.isinf(logit), 2 * np.log(size) - np.log(df), logit)
    a, b, logit = (df / 2, 0.5, -logit) if upper else (0.5, df / 2, logit)
    return log_beta_tail(a, b, special.expit(logit), special.expit(-logit), *log_sigmoids(logit))


def size_quantile(df: Values, p: Values, q: Values) -> Values:
    """The quantile of |T|."""
    df = np.minimum(df, _NORMAL_DF)
    return np.sqrt(df) * np.exp(logit_beta_quantile(floats(0.5), df / 2, p, q) / 2)


class StudentT(Symmetric):
    summary = "A bell whose tails are heavier the fewer its degrees of freedom."
    forms = (Form({"df": POSITIVE, "location": REAL, "scale": POSITIVE}, 3),)

    def __init__(self, df: ArrayLike, location: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(location, scale)
        self.df = floats(df)

    def _logpdf(self, x: Values) -> Values:
        value = log1p_square(x, self.location, self.scale * np.sqrt(self.df), self.df)
        value *= -0.5 * (self.df + 1)
        value += log_gamma_ratio(self.df / 2, 0.5) - LOG_ROOT_2PI - np.log(self.scale)
        return value

    def standard_cdf(self, z: Values) -> Values:
        outer = 0.5 * np.exp(log_size_tail(self.df, np.abs(z), upper=True))
        return np.where(z < 0, outer, 1 - outer)

    def standard_logcdf(self, z: Values) -> Values:
        outer = log_size_tail(self.df, np.abs(z), upper=True) - LOG_2
        return np.where(z < 0, outer, np.log1p(-np.exp(outer)))

    def standard_quantile(self, p: Values) -> Values:
        return -size_quantile(self.df, 1 - 2 * p, 2 * p)

    def _mean(self) -> Values:
        return np.where(self.df > 1, self.location, np.nan)

    def _variance(self) -> Values:
        return np.where(self.df > 2, self.scale**2 * (self.df / (self.df - 2)), np.nan)

    def tail_orders(self) -> tuple[Array, Array]:
        return self.df, self.df
