"""Draws that change the urn. Their tails have no formula, so they are summed."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Form, Violations
from bayesspec.families.beta import Beta
from bayesspec.families.domains import COUNT, POSITIVE
from bayesspec.families.family import IntegerFamily
from bayesspec.families.moments import log_interval_mass
from bayesspec.families.numerics.elementwise import Values, choose, floats, log_of, pick
from bayesspec.families.numerics.saddle import (
    PLAIN_LIMIT,
    log_beta,
    log_beta_kernel,
    log_binomial_term,
    log_choose,
    refine,
)

_LONGEST_TABLE = 20_000
_LARGEST_TABLES = 4_000_000  # entries over the whole batch


class Summed(IntegerFamily):
    """Tails come from a table of running sums where that fits, else from a sum for each x."""

    @cached_property
    def _tabulated(self) -> tuple[Values, int]:
        """Which entries have a table, and its length."""
        lower, upper = self.support()
        short = (upper - lower < _LONGEST_TABLE) | ~self.valid
        length = int(np.max(np.where(short & self.valid, upper - lower, 0), initial=0)) + 1
        return short & (length * np.size(self.valid) <= _LARGEST_TABLES), length

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """log P(X <= x) and log P(X >= x), along a trailing axis."""
        steps = np.arange(self._tabulated[1] + 1.0).reshape(-1, *(1,) * np.ndim(self.valid))
        masses = np.moveaxis(self.logpdf(self.support()[0] + steps), 0, -1)
        up, down = _log_running_sum(masses.copy()), _log_running_sum(masses[..., ::-1].copy())
        return up - up[..., -1:], down[..., ::-1] - down[..., -1:]

    def _log_tail(self, x: Values, upper: bool) -> Values:
        least, greatest = self.support()
        tabulated, length = self._tabulated

        def looked_up() -> Values:
            index = np.fmin(np.fmax(x - least, 0), length - 1).astype(np.intp)
            return np.where(np.isnan(x), np.nan, pick(self._tables[upper], index + upper))

        def summed() -> Values:
            k = np.clip(x, least, greatest)
            return log_interval_mass(self, *((k + 1, greatest) if upper else (least, k)))

        return np.minimum(choose(tabulated, looked_up, summed), 0.0)


def _log_running_sum(log_terms: Array) -> Array:
    """Plain sums round less, and logs take over where those underflow."""
    plain = np.log(np.cumsum(np.exp(log_terms), axis=-1))
    return np.where(plain > -600, plain, np.logaddexp.accumulate(log_terms, axis=-1))


class BetaBinomial(Summed):
    summary = "The successes in n trials whose shared probability is Beta(a, b)."
    forms = (Form({"n": COUNT, "a": POSITIVE, "b": POSITIVE}, 3),)

    def __init__(self, n: ArrayLike, a: ArrayLike, b: ArrayLike) -> None:
        self.n, self.a, self.b = floats(n), floats(a), floats(b)

    def support(self) -> tuple[Array, Array]:
        return floats(0), self.n

    def _logpdf(self, x: Values) -> Values:
        failures = self.n - x
        a, b = self.a + x, self.b + failures
        prior_norm, posterior_norm = log_beta(self.a, self.b), log_beta(a, b)

        def by_bayes_rule() -> Values:
            """Prior × likelihood / posterior, at the posterior mean, where none is extreme."""
            p, q = a / (a + b), b / (a + b)
            logs = log_of(p, q), log_of(q, p)
            prior = log_beta_kernel(self.a, self.b, p, q, *logs, prior_norm)
            posterior = log_beta_kernel(a, b, p, q, *logs, posterior_norm)
            return prior + log_binomial_term(x, failures, *logs, lambda: (p, q)) - posterior

        plain = log_choose(x, failures) + posterior_norm - prior_norm
        return refine(plain, posterior_norm < -PLAIN_LIMIT, by_bayes_rule)

    def _rough_quantile(self, p: Values, q: Values) -> Values:
        """From the beta with the same mean and variance, since each exact tail is a long sum."""
        strength = self.a + self.b
        shrink = (self.n - 1) / (strength + self.n)
        return self.n * Beta(self.a * shrink, self.b * shrink).quantile(p, q)

    def _mean(self) -> Values:
        return self.n * (self.a / (self.a + self.b))

    def _variance(self) -> Values:
        strength = self.a + self.b
        return self._mean() * (self.b / strength) * ((strength + self.n) / (strength + 1))


class Hypergeometric(Summed):
    summary = "The successes among draws without replacement from a population."
    forms = (Form({"population": COUNT, "successes": COUNT, "draws": COUNT}, 0),)

    def __init__(self, population: ArrayLike, successes: ArrayLike, draws: ArrayLike) -> None:
        self.population = floats(population)
        self.successes, self.draws = floats(successes), floats(draws)

    def invalid(self) -> Violations:
        return [
            (np.asarray(self.successes > self.population), "successes must not exceed population"),
            (np.asarray(self.draws > self.population), "draws must not exceed population"),
        ]

    def support(self) -> tuple[Array, Array]:
        least = np.maximum(self.draws + self.successes - self.population, 0)
        return floats(least), floats(np.minimum(self.draws, self.successes))

    def _share(self, count: Values) -> Values:
        return count / np.maximum(self.population, 1)

    def _logpdf(self, x: Values) -> Values:
        # A ratio of binomial terms at any p. This p puts each of them near its peak.
        left = self.population - self.draws
        p = self._share(self.draws)
        q = np.where(p > 0, self._share(left), 1.0)
        logs = log_of(p, q), log_of(q, p)

        def term(drawn: Values, not_drawn: Values) -> Values:
            return log_binomial_term(drawn, not_drawn, *logs, lambda: (p, q))

        missed = self.successes - x
        return term(x, missed) + term(self.draws - x, left - missed) - term(self.draws, left)

    def _mean(self) -> Values:
        return self.draws * self._share(self.successes)

    def _variance(self) -> Values:
        finite = (self.population - self.draws) / np.maximum(self.population - 1, 1)
        return self._mean() * self._share(self.population - self.successes) * finite

    def _mode(self) -> Values:
        return self._mode_below((self.draws + 1) * (self.successes + 1) / (self.population + 2))
