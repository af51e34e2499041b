"""Counts of successes and failures in independent trials."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.base import Form
from bayesspec.families.domains import (
    COUNT,
    LOG_ODDS,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_PROBABILITY,
    PROBABILITY,
    ZERO_OR_ONE,
)
from bayesspec.families.family import IntegerFamily
from bayesspec.families.numerics.elementwise import (
    Values,
    floats,
    log_complement,
    log_of,
    log_sigmoid,
    log_sigmoids,
    times_log,
)
from bayesspec.families.numerics.incomplete import beta_tail, log_beta_tail
from bayesspec.families.numerics.saddle import log_binomial_term
from bayesspec.families.numerics.search import TIE


class Trials(IntegerFamily):
    """A family whose tails are those of a beta distribution, at the chance of a success."""

    p: Array

    def _chances(self) -> tuple[Values, Values]:
        """Of a success and of a failure."""
        return self.p, 1 - self.p

    def _log_chances(self) -> tuple[Values, Values]:
        return np.log(self.p), np.log1p(-self.p)

    def _beta_tail(self, a: Values, b: Values, upper: bool) -> Values:
        p, q = self._chances()
        return beta_tail(b, a, q, p) if upper else beta_tail(a, b, p, q)

    def _log_beta_tail(self, a: Values, b: Values, upper: bool) -> Values:
        (p, q), (log_p, log_q) = self._chances(), self._log_chances()
        if upper:
            return log_beta_tail(b, a, q, p, log_q, log_p)
        return log_beta_tail(a, b, p, q, log_p, log_q)


class Binomial(Trials):
    summary = "The number of successes in n trials."
    forms = (Form({"n": COUNT, "p": PROBABILITY}, 2), Form({"n": COUNT, "logit": LOG_ODDS}, 1))
    self_checking = True

    def __init__(
        self, n: ArrayLike, p: ArrayLike | None = None, *, logit: ArrayLike | None = None
    ) -> None:
        self.n = floats(n)
        self.logit = None if logit is None else floats(logit)
        if logit is None:
            self.p = floats(p)

    @cached_property
    def p(self) -> Array:  # type: ignore[override]
        return floats(special.expit(self.logit))

    @property
    def form(self) -> Form:
        return self.forms[self.logit is not None]

    def support(self) -> tuple[Array, Array]:
        return floats(0), self.n

    def _chances(self) -> tuple[Values, Values]:
        return super()._chances() if self.logit is None else (self.p, special.expit(-self.logit))

    def _log_chances(self) -> tuple[Values, Values]:
        return super()._log_chances() if self.logit is None else log_sigmoids(self.logit)

    def _logpdf(self, x: Values) -> Values:
        failures = np.where(COUNT.holds(self.n), self.n, np.nan) - x
        return log_binomial_term(x, failures, *self._log_chances(), self._chances)

    def _tail(self, x: Values, upper: bool) -> Values:
        return self._beta_tail(x + 1, self.n - x, not upper)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return self._log_beta_tail(x + 1, self.n - x, not upper)

    def _mean(self) -> Values:
        return self.n * self.p

    def _variance(self) -> Values:
        return self._mean() * self._chances()[1]

    def _mode(self) -> Values:
        return self._mode_below((self.n + 1) * self.p)


class Bernoulli(Binomial):
    summary = "One trial: 1 with probability p, else 0."
    forms = (Form({"p": PROBABILITY}, 1), Form({"logit": LOG_ODDS}, 0))

    def __init__(self, p: ArrayLike | None = None, *, logit: ArrayLike | None = None) -> None:
        super().__init__(1.0, p, logit=logit)

    def _logpdf(self, x: Values) -> Values:
        if self.logit is not None:
            return log_sigmoid(self.logit * (2 * x - 1))
        log_p, log_q = self._log_chances()
        return times_log(x, log_p) + times_log(1 - x, log_q)

    def _tail(self, x: Values, upper: bool) -> Values:
        return self._chances()[not upper] + 0 * x

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return self._log_chances()[not upper] + 0 * x

    def _quantile(self, p: Values, q: Values) -> Values:
        success, failure = self._chances()
        return np.where(p <= q, failure < p * (1 - TIE), success > q * (1 + TIE))


class Geometric(IntegerFamily):
    summary = "The wait for a first success: start=0 counts failures, start=1 counts trials."
    forms = (Form({"p": POSITIVE_PROBABILITY, "start": ZERO_OR_ONE}, 1),)

    def __init__(self, p: ArrayLike, start: ArrayLike) -> None:
        self.p, self.start = floats(p), floats(start)

    def support(self) -> tuple[Array, Array]:
        return self.start, floats(np.inf)

    def _logpdf(self, x: Values) -> Values:
        return np.log(self.p) + times_log(x - self.start, np.log1p(-self.p))

    def _log_tail(self, x: Values, upper: bool) -> Values:
        all_fail = (x - self.start + 1) * np.log1p(-self.p)
        return all_fail if upper else log_complement(all_fail)

    def _quantile(self, p: Values, q: Values) -> Values:
        log_survival = log_of(q, p) + TIE * np.minimum(p / q, 1)
        trials = np.where(self.p == 1, 1.0, np.ceil(log_survival / np.log1p(-self.p)))
        return self.start + np.maximum(trials - 1, 0)

    def _mean(self) -> Values:
        return self.start + (1 - self.p) / self.p

    def _variance(self) -> Values:
        return (1 - self.p) / self.p**2

    def _mode(self) -> Values:
        return self.start


class NegativeBinomial(Trials):
    summary = (
        "The failures before a number of successes, or a count with variance "
        "mean + mean² / dispersion."
    )
    forms = (
        Form({"successes": POSITIVE, "p": POSITIVE_PROBABILITY}, 0),
        Form({"mean": NON_NEGATIVE, "dispersion": POSITIVE}, 0),
    )

    def __init__(
        self,
        successes: ArrayLike | None = None,
        p: ArrayLike | None = None,
        *,
        mean: ArrayLike | None = None,
        dispersion: ArrayLike | None = None,
    ) -> None:
        self.location = None if mean is None else floats(mean)
        self.successes = self.dispersion = floats(successes if mean is None else dispersion)
        if mean is None:
            self.p = floats(p)

    @cached_property
    def p(self) -> Array:  # type: ignore[override]
        return floats(self.dispersion / (self.dispersion + self._mean()))

    @property
    def form(self) -> Form:
        return self.forms[self.location is not None]

    def _chances(self) -> tuple[Values, Values]:
        if self.location is None:
            return super()._chances()
        return self.p, self.location / (self.dispersion + self.location)

    def _log_chances(self) -> tuple[Values, Values]:
        if self.location is None:
            return super()._log_chances()
        return log_sigmoids(np.log(self.dispersion) - np.log(self.location))

    def _logpdf(self, x: Values) -> Values:
        r = self.successes
        last_is_success = np.log(r) - np.log(r + x)
        return log_binomial_term(r, x, *self._log_chances(), self._chances) + last_is_success

    def _tail(self, x: Values, upper: bool) -> Values:
        return self._beta_tail(self.successes, x + 1, upper)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return self._log_beta_tail(self.successes, x + 1, upper)

    def _mean(self) -> Values:
        return self.successes * (1 - self.p) / self.p if self.location is None else self.location

    def _variance(self) -> Values:
        return self._mean() / self.p

    def _mode(self) -> Values:
        return self._mode_below((self.successes - 1) * self._chances()[1] / self.p)
