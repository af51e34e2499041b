"""The largest of independent variables, and which one it is, by one integral for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families import Categorical, Distribution, solve_quantile
from bayesspec.posterior.limits import Stragglers, TooWide
from bayesspec.posterior.lines import ascending
from bayesspec.posterior.rules import continuous_rule, leading

ERROR, CROWD_ERROR = 1e-9, 1e-5
MOST_COLUMNS = 4000
MOST_STEPS = 512


@dataclass(frozen=True)
class Affine(Distribution):
    base: Distribution
    shift: Array
    scale: Array

    def _tail(self, x: Array, upper: bool) -> Array:
        inner, rising = (x - self.shift) / self.scale, self.scale > 0
        if np.all(rising) or not np.any(rising):
            return self.base.sf(inner) if upper == np.all(rising) else self.base.cdf(inner)
        return np.where(rising == upper, self.base.sf(inner), self.base.cdf(inner))

    def cdf(self, x: Array) -> Array:
        return self._tail(x, upper=False)

    def sf(self, x: Array) -> Array:
        return self._tail(x, upper=True)

    def logpdf(self, x: Array) -> Array:
        return self.base.logpdf((x - self.shift) / self.scale) - np.log(abs(self.scale))

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        q = 1 - p if q is None else q
        inner = self.base.quantile(np.where(self.scale > 0, p, q), np.where(self.scale > 0, q, p))
        return self.shift + self.scale * inner

    def support(self) -> tuple[Array, Array]:
        low, high = (self.shift + self.scale * end for end in self.base.support())
        return np.minimum(low, high), np.maximum(low, high)

    def mean(self) -> Array:
        return self.shift + self.scale * self.base.mean()

    def variance(self) -> Array:
        return self.scale**2 * self.base.variance()


class Largest(Distribution):
    def __init__(self, rivals: Sequence[Affine], stragglers: Stragglers) -> None:
        self.rivals, self.stragglers = rivals, stragglers
        self._last: tuple[Array, list[Array]] | None = None

    def support(self) -> tuple[Array, Array]:
        lows, highs = zip(*[rival.support() for rival in self.rivals], strict=True)
        return reduce(np.maximum, lows), reduce(np.maximum, highs)

    def _cdfs(self, x: Array) -> list[Array]:
        """Each rival's. They are asked for at one x several times running."""
        if self._last is None or self._last[0] is not x:
            self._last = x, [rival.cdf(x) for rival in self.rivals]
        return self._last[1]

    def logcdf(self, x: Array) -> Array:
        tails = zip(self._cdfs(x), (rival.sf(x) for rival in self.rivals), strict=True)
        return np.asarray(sum(np.where(p < 0.5, np.log(p), np.log1p(-q)) for p, q in tails))

    def cdf(self, x: Array) -> Array:
        return reduce(np.multiply, self._cdfs(x))

    def sf(self, x: Array) -> Array:
        return -np.expm1(self.logcdf(x))

    def logpdf(self, x: Array) -> Array:
        pairs = zip(self.rivals, self._cdfs(x), strict=True)
        hazard = sum(np.exp(rival.logpdf(x)) / cdf for rival, cdf in pairs)
        return np.fmax(np.log(hazard * self.cdf(x)), -np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        q = 1 - p if q is None else q
        log_root = np.where(p < 0.5, np.log(p), np.log1p(-q)) / len(self.rivals)
        low = reduce(np.maximum, [rival.quantile(p, q) for rival in self.rivals])
        high = reduce(
            np.maximum, [r.quantile(np.exp(log_root), -np.expm1(log_root)) for r in self.rivals]
        )
        return solve_quantile(
            self.logcdf, self.logsf, p, q, (low, high), logpdf=self.logpdf, start=high
        )

    @cached_property
    def wins(self) -> list[tuple[Array, Array]]:
        """For each rival, values and the chance that it takes each and is the largest.

        The rule is fine enough once the chances add up to 1 and the cdf averages 1/2. Symmetry
        alone can satisfy the first.
        """
        shape = np.broadcast_shapes(*[np.shape(rival.mean()) for rival in self.rivals])
        if np.prod(shape[-2:]) > MOST_COLUMNS:
            raise TooWide(np.prod(shape[-2:]) / MOST_COLUMNS)
        cuts = [ascending([], len(shape))] * len(self.rivals)
        for turn, level in enumerate([1, *range(7)]):
            if turn == 1:  # most contests are between equals, and settle with no cuts
                scores = leading(np.array([1e-4, 0.5, 1 - 1e-4]), len(shape))
                marks = [rival.quantile(scores) for rival in self.rivals]
                cuts = [self._cuts(k, marks, len(shape)) for k in range(len(self.rivals))]
            wins = [self._wins_of(k, own, level) for k, own in enumerate(cuts)]
            mass = sum(chance.sum(axis=0) for _, chance, _ in wins)
            rank = sum((chance * below).sum(axis=0) for _, chance, below in wins)
            # The second integrand is the sharper one, so its error is far the larger.
            if self.stragglers.excuse(np.abs(mass - 1) + np.abs(rank - 0.5) / 100 > ERROR / 5):
                break
        return [win[:2] for win in wins]

    def _wins_of(self, k: int, cuts: Array, level: int) -> tuple[Array, Array, Array]:
        """The values, their chances, and the cdf of the largest at them."""
        own, others = self.rivals[k], [*self.rivals[:k], *self.rivals[k + 1 :]]
        base_cuts = np.sort((cuts - own.shift) / own.scale, axis=0)
        rule = continuous_rule(own.base, base_cuts, level, long=False)
        x = own.shift + own.scale * rule.values
        beaten = reduce(np.multiply, [other.cdf(x) for other in others])
        return x, rule.weights * beaten, own.cdf(x) * beaten

    def _cuts(self, k: int, marks: list[Array], rank: int) -> Array:
        """Split where a much narrower rival's cdf rises, and at the ends of rivals' supports."""
        own, cuts = self.rivals[k], []
        for rival, mark in zip(self.rivals, marks, strict=True):
            cuts.append(np.where(3 * (mark[2] - mark[0]) < marks[k][2] - marks[k][0], mark, np.inf))
            cuts += [end + np.zeros((1,) * (rank + 1)) for end in rival.support()]
        inside = [
            np.where(np.minimum(own.cdf(x), own.sf(x)) > 1e-13, x, np.inf)
            for x in cuts
            if np.isfinite(x).any()
        ]
        return ascending(inside, rank)

    def _average(self, power: int, centre: Array | float) -> Array:
        total = sum((chance * (x - centre) ** power).sum(axis=0) for x, chance in self.wins)
        return np.asarray(total)

    def mean(self) -> Array:
        centre = self.rivals[0].mean()
        return centre + self._average(1, centre)

    def variance(self) -> Array:
        return self._average(2, self.mean())

    def winner(self) -> Distribution:
        chances = np.stack(
            np.broadcast_arrays(*[chance.sum(axis=0) for _, chance in self.wins]), -1
        )
        return Categorical(chances / chances.sum(axis=-1, keepdims=True))


class LargestOfCrowd(Largest):
    """Its moments come from its cdf, at a cost that grows only as the number of rivals."""

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """By the trapezoid rule, halving its step until that changes neither."""
        far = np.array(1e-10)
        low = reduce(np.maximum, [rival.quantile(far) for rival in self.rivals])
        high = reduce(np.maximum, [rival.quantile(1 - far, far) for rival in self.rivals])
        sums, steps, before = np.zeros((2, *low.shape)), 1, (np.inf, np.inf)
        while steps < MOST_STEPS:
            for share in (np.arange(steps) + 0.5) / steps:
                cdf = self.cdf(high - share * (high - low))
                sums += [cdf, 2 * share * cdf]
            steps *= 2
            # Of the gap below `high`, with Euler and Maclaurin's terms for that end.
            gap, square = (sums[0] + 0.5) / steps, sums[1] / steps + 1 / (6 * steps**2)
            sd = np.sqrt(np.maximum(square - gap**2, 0))
            # The error falls geometrically, so it is now about the square of this change.
            if np.all(np.abs(gap - before[0]) + np.abs(sd - before[1]) < 1e-3 * sd):
                break
            before = gap, sd
        return high - gap * (high - low), (sd * (high - low)) ** 2

    def mean(self) -> Array:
        return self._moments[0]

    def variance(self) -> Array:
        return self._moments[1]
