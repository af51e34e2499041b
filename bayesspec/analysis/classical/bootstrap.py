"""Maximum likelihood on resampled rows, every resample climbed at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesspec.analysis.classical.maximum import ROUNDS, SECONDS, Maximum
from bayesspec.analysis.rows import row_counts
from bayesspec.arrays import Array, without_nan
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import ONE, ZERO, Constant, Expr
from bayesspec.model.factors import Factor, rows_are_separate
from bayesspec.model.ir import Dist
from bayesspec.model.support import support
from bayesspec.solvers.grid.climb import climb

FEWEST, MOST = 400, 4000
NUMBERS_AT_ONCE = 200_000


class Bootstrap:
    """Raises SpecError, with the reason, where resampling says nothing or costs too much."""

    def __init__(self, maximum: Maximum, seed: int) -> None:
        self.maximum, self.likelihood = maximum, maximum.likelihood
        factors = self.likelihood.factors
        if discrete := ", ".join(self.likelihood.discrete):
            raise error("unsupported", f"resampling is unsound with the discrete {discrete}")
        if any(end.names for factor in factors for end in support(factor.dist)):
            raise error("unsupported", "resampling is unsound where a parameter bounds the data")
        trials = [own for factor in factors for own in _as_trials(factor)]
        if self.likelihood.blocks or not all(rows_are_separate(own) for own, _ in trials):
            raise error("unsupported", "the rows are not independent")
        count = int(min(SECONDS / 2 / self.likelihood.seconds(1), MOST))
        if count < FEWEST:
            raise error("limit", f"{FEWEST} resamples would take too long")
        self.terms = [replace(factor, weight=ONE) for factor, _ in trials]
        self.counts = [weights for _, weights in trials]
        if all(sum(w.sum() for f, w in trials if f.name == own.name) < 2 for own in factors):
            raise error("unsupported", "one row cannot be resampled")
        rng, step = np.random.default_rng(seed), max(1, 5_000_000 // sum(map(len, self.counts)))
        found = [self._estimates(min(step, count - k), rng) for k in range(0, count, step)]
        self.points, self.beyond = (np.concatenate(column) for column in zip(*found, strict=True))

    def _resampled(self, count: int, rng: np.random.Generator) -> list[Array]:
        weights: dict[int, Array] = {}
        for name in dict.fromkeys(term.name for term in self.terms):
            own = [k for k, term in enumerate(self.terms) if term.name == name]
            pooled = np.concatenate([self.counts[k] for k in own])
            drawn = rng.multinomial(round(pooled.sum()), pooled / pooled.sum(), count)
            cuts = np.cumsum([len(self.counts[k]) for k in own])[:-1]
            weights |= zip(own, np.split(1.0 * drawn, cuts, axis=1), strict=True)
        return [weights[k] for k in range(len(self.terms))]

    def _estimates(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each resample's maximum, and a point further out that is as high, if there is one."""
        weights, starts = self._resampled(count, rng), self.maximum.starts
        step = max(1, NUMBERS_AT_ONCE // max(map(len, self.counts)))

        def log(points: Array) -> Array:
            total = np.zeros(len(points))
            for start in range(0, len(points), step):
                own = points[start : start + step]
                values, resample = self.likelihood.values(own), own[:, -1].astype(np.intp)
                for term, weight in zip(self.terms, weights, strict=True):
                    weighted = replace(term, weight=Constant(weight[resample, None]))
                    total[start : start + step] += weighted.log_total(values).ravel()
            return np.where(total < np.inf, total, -np.inf)

        surface = self.likelihood.surface(log, self.maximum.d + 1)
        first = np.column_stack([np.tile(starts.points[0], (count, 1)), np.arange(count)])
        bases = np.tile(np.vstack([starts.bases[0], np.zeros(self.maximum.d)]), (count, 1, 1))
        found = climb(surface, first, surface(first), bases, rounds=ROUNDS // 2, within=1e-5)
        further, has_risen = found.points.copy(), found.logs > surface(first) + 1e-3
        # One coordinate may run off while the others settle, or all may run off together.
        for axes in (*np.eye(self.maximum.d, first.shape[1]), 1):
            beyond = further + 5 * (found.points - first) * axes
            beyond[:, :-1] = beyond[:, :-1].clip(-surface.range[:-1], surface.range[:-1])
            runs_off = has_risen & (surface(beyond) >= found.logs - 1e-9)
            further[runs_off] = beyond[runs_off]
        return found.points, further

    def interval(self, expr: Expr, tail: float, ends: Sequence[float]) -> tuple[float, float]:
        """An estimate that was still growing when the climb stopped is at the end of its range."""
        near, far = (self.likelihood.at(expr, points) for points in (self.points, self.beyond))
        start = self.likelihood.at(expr, self.maximum.starts.points[:1])
        moved = np.abs(near - start)
        # A step too small to lower the likelihood is no sign of running off.
        is_growing = np.abs(far - near) > np.maximum(moved, 1e-2 * np.nanmedian(moved))
        estimates = np.where(is_growing, np.where(far > near, ends[1], ends[0]), far)
        for end in filter(np.isfinite, ends):
            estimates[np.abs(estimates - end) < 1e-12 * np.abs(start - end)] = end
        low, high = np.quantile(estimates, [tail, 1 - tail], method="inverted_cdf").tolist()
        return low, high


def _as_trials(factor: Factor) -> list[tuple[Factor, Array]]:
    """Terms, and how many units each of their rows holds. A count of n trials is n units."""
    dist, seen = factor.dist, evaluate(factor.value, {})
    weight = row_counts(factor)
    if dist.family == "Binomial" and not dist.args["n"].names:
        single = Dist(family="Binomial", args=dist.args | {"n": ONE})
        counts = {ONE: seen, ZERO: evaluate(dist.args["n"], {}) - seen}
        return [
            (replace(factor, value=value, dist=single), without_nan(weight * np.ravel(count)))
            for value, count in counts.items()
        ]
    if dist.family == "Multinomial":
        levels = np.arange(float(seen.size))
        single = Dist(family="Categorical", args={"p": dist.args["p"]}, values=tuple(levels))
        return [
            (Factor(factor.name, Constant(levels[None], True), single, observed=True), seen.ravel())
        ]
    return [(factor, weight)]
