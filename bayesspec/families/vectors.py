"""Joint distributions of several levels, which lie along a trailing axis."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Form, Violations
from bayesspec.families.beta import Beta
from bayesspec.families.domains import (
    COUNT,
    POSITIVE,
    PROBABILITY,
    SUM_TOLERANCE,
    must_sum_to_one,
)
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats, times_log
from bayesspec.families.numerics.saddle import (
    PLAIN_LIMIT,
    log_peak,
    log_poisson_peaked,
    minus_product,
    refine,
)
from bayesspec.families.trials import Binomial


class Joint(Family):
    """`logpdf` removes the axis of levels. The other methods describe each level on its own."""

    @abstractmethod
    def marginals(self) -> Distribution: ...

    def _where_valid(self, value: Values) -> Array:
        return np.where(np.asarray(self.valid)[..., None], value, np.nan)

    def cdf(self, x: Array) -> Array:
        return self.marginals().cdf(x)

    def sf(self, x: Array) -> Array:
        return self.marginals().sf(x)

    def logcdf(self, x: Array) -> Array:
        return self.marginals().logcdf(x)

    def logsf(self, x: Array) -> Array:
        return self.marginals().logsf(x)

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.marginals().quantile(p, q)

    def _mean(self) -> Values:
        return self.marginals().mean()

    def _variance(self) -> Values:
        return self.marginals().variance()


def _log_multinomial_peaked(counts: Values, p: Values) -> Values:
    """Independent Poisson counts, given their total."""
    total = counts.sum(axis=-1, keepdims=True)
    terms = log_poisson_peaked(counts, total * p, minus_product(counts, total, p))
    terms = np.where((counts == 0) & (p == 0), 0.0, terms)
    return terms.sum(axis=-1) - log_peak(total[..., 0])


class Dirichlet(Joint):
    summary = "Proportions that sum to 1, with means in the ratio of the concentrations."
    forms = (Form({"concentration": POSITIVE}, 1),)
    vector_arguments = ("concentration",)
    ends = (0.0, 1.0)

    def __init__(self, concentration: ArrayLike) -> None:
        self.concentration = floats(concentration)

    def marginals(self) -> Distribution:
        own = self.concentration
        # Added up from both sides, since the total less a level's own share can cancel.
        others = np.zeros(own.shape)
        others[..., 1:] += np.cumsum(own[..., :-1], axis=-1)
        others[..., :-1] += np.cumsum(own[..., :0:-1], axis=-1)[..., ::-1]
        return Beta(own, others)

    def _logpdf(self, x: Values) -> Values:
        return self._log_density(x, np.log(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        return self._density_or_zero(self._log_density(x, log_above))

    def _log_density(self, x: Values, log_x: Values) -> Values:
        own = self.concentration
        total = own.sum(axis=-1)
        log_gamma = special.gammaln(total)

        def peaked() -> Values:
            shift = (np.log(own) - log_x).sum(axis=-1) - np.log(total)
            return _log_multinomial_peaked(own, x) + shift

        plain = (times_log(own - 1, log_x) - special.gammaln(own)).sum(axis=-1) + log_gamma
        value = refine(plain, log_gamma > PLAIN_LIMIT, peaked)
        return np.where(np.abs(x.sum(axis=-1) - 1) <= SUM_TOLERANCE, value, np.nan)


class Multinomial(Joint):
    """`n` has no axis of levels."""

    summary = "How many of n trials fall in each level."
    forms = (Form({"n": COUNT, "p": PROBABILITY}, 2),)
    vector_arguments = ("p",)
    discrete = True

    def __init__(self, n: ArrayLike, p: ArrayLike) -> None:
        self.n, self.p = floats(n), floats(p)

    def invalid(self) -> Violations:
        return must_sum_to_one("p", self.p.sum(axis=-1))

    def support(self) -> tuple[Array, Array]:
        return floats(0), self.n

    def marginals(self) -> Distribution:
        return Binomial(self.n[..., None], self.p)

    def _inside_or_nan(self, x: Array) -> Values:
        return np.where(COUNT.holds(x), x, np.nan)

    def _logpdf(self, x: Values) -> Values:
        total = x.sum(axis=-1)
        log_factorial = special.gammaln(total + 1)
        coefficient = log_factorial - special.gammaln(x + 1).sum(axis=-1)
        plain = times_log(x, np.log(self.p)).sum(axis=-1) + coefficient
        value = refine(
            plain, log_factorial > PLAIN_LIMIT, lambda: _log_multinomial_peaked(x, self.p)
        )
        return np.where(total == self.n, value, np.nan)
