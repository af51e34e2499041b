"""The evidence of many groups that share one beta or gamma prior.

It is a sum of log rising factorials, each of one statistic, so equal statistics are taken once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.solvers.conjugate.kernels import BetaKernel, GammaKernel, Pair

LARGEST_STATISTIC = 1e5  # the sum's rounding grows with it
_STIRLING_FROM = 200.0


class Tally:
    def __init__(self, statistics: Array) -> None:
        self.values, counts = np.unique(statistics[statistics != 0], return_counts=True)
        self.counts = counts.astype(float)

    def log_rising(self, start: Array) -> Array:
        """Σ log Γ(start + s) / Γ(start). Stirling's series keeps a large start's digits."""
        s, end = self.values, start + self.values
        direct = special.gammaln(end) - special.gammaln(start)
        if (is_large := start > _STIRLING_FROM).any():
            series = (end - 0.5) * np.log1p(s / start) + s * (np.log(start) - 1)
            series += (1 / end - 1 / start) / 12 - (end**-3.0 - start**-3.0) / 360
            direct = np.where(is_large, series, direct)
        return np.asarray(direct @ self.counts)[..., None]


@dataclass(frozen=True)
class Pool:
    kernel: BetaKernel | GammaKernel
    first: Array
    second: Array

    @cached_property
    def tallies(self) -> list[Tally]:
        if isinstance(self.kernel, GammaKernel):
            return [Tally(self.first)]
        return [Tally(x) for x in (self.first, self.second, self.first + self.second)]

    @property
    def size(self) -> int:
        logs = self.first.size if isinstance(self.kernel, GammaKernel) else 0
        return sum(len(tally.values) for tally in self.tallies) + logs // 3

    def log_kernels(self, x: Array) -> float:
        """What the statistics make of the likelihood at x; the rest of it is a constant."""
        if isinstance(self.kernel, BetaKernel):
            return float(np.sum(self.first * np.log(x) + self.second * np.log1p(-x)))
        rate = x**self.kernel.exponent
        return float(np.sum(self.first * np.log(rate) - self.second * rate))

    def log_mean(self, prior: Pair) -> Array:
        """The log of the kernels' mean under the prior, whose numbers are (..., 1)."""
        a, b = np.atleast_1d(*prior)
        if isinstance(self.kernel, BetaKernel):
            successes, failures, trials = self.tallies
            log = successes.log_rising(a) + failures.log_rising(b) - trials.log_rising(a + b)
        else:
            gains = np.log1p(self.second / b)
            log = self.tallies[0].log_rising(a) - self.first.sum() * np.log(b)
            log = log - a * gains.sum(axis=-1, keepdims=True) - (gains @ self.first)[..., None]
        return np.where((a > 0) & (b > 0) & (log < np.inf), log, -np.inf)
