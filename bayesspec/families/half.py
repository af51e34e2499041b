"""The sizes of symmetric variables centred on zero: the usual priors for a scale."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import POSITIVE
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import LOG_2, Values, floats
from bayesspec.families.numerics.saddle import log_gamma_ratio
from bayesspec.families.student import StudentT, log_size_tail, size_quantile
from bayesspec.families.symmetric import Cauchy, Normal, Symmetric


class Half(Family):
    forms: ClassVar[tuple[Form, ...]] = (Form({"scale": POSITIVE}, 1),)
    scale_argument = "scale"
    ends = (0.0, np.inf)
    self_checking = True

    def __init__(self, scale: ArrayLike) -> None:
        self.scale = floats(scale)

    @abstractmethod
    def whole(self) -> Symmetric:
        """The distribution before folding."""

    def _logpdf(self, x: Values) -> Values:
        return self.whole().logpdf(x) + LOG_2

    def _mode(self) -> Values:
        return 0.0

    def tail_orders(self) -> tuple[Array, Array]:
        return floats(1), self.whole().tail_orders()[1]


class HalfNormal(Half):
    summary = "The size of a normal variable centred on zero."

    def whole(self) -> Symmetric:
        return Normal(0.0, self.scale)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        z = x / self.scale
        return LOG_2 + special.log_ndtr(-z) if upper else np.log(special.erf(z / np.sqrt(2)))

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.scale * np.sqrt(2) * np.where(p <= q, special.erfinv(p), special.erfcinv(q))

    def _mean(self) -> Values:
        return self.scale * np.sqrt(2 / np.pi)

    def _variance(self) -> Values:
        return self.scale**2 * (1 - 2 / np.pi)


class HalfCauchy(Half):
    summary = "The size of a Cauchy variable centred on zero."

    def whole(self) -> Symmetric:
        return Cauchy(0.0, self.scale)

    def _tail(self, x: Values, upper: bool) -> Values:
        return (np.arctan2(self.scale, x) if upper else np.arctan2(x, self.scale)) / (np.pi / 2)

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.scale * np.sin(np.pi / 2 * p) / np.sin(np.pi / 2 * q)

    def _mean(self) -> Values:
        return np.nan

    def _variance(self) -> Values:
        return np.nan


class HalfStudentT(Half):
    summary = "The size of a Student t variable centred on zero."
    forms = (Form({"df": POSITIVE, "scale": POSITIVE}, 2),)

    def __init__(self, df: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(scale)
        self.df = floats(df)

    def whole(self) -> Symmetric:
        return StudentT(self.df, 0.0, self.scale)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return log_size_tail(self.df, x / self.scale, upper)

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.scale * size_quantile(self.df, p, q)

    def _mean(self) -> Values:
        factor = np.exp(log_gamma_ratio(self.df / 2, -0.5))
        return np.where(self.df > 1, self.scale * np.sqrt(2 / np.pi) * factor, np.nan)

    def _variance(self) -> Values:
        return self.whole().variance() - self._mean() ** 2
