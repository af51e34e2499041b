"""The likelihood of one quantity, maximised over everything else."""

import math

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from bayesspec.analysis.classical.maximum import ROUNDS, Maximum
from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.ranges import Range
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.posterior.transforms import between
from bayesspec.solvers.grid.climb import climb

MOST_FOLLOWED = 12  # peaks
WIDENINGS = 10
STIFFNESS = 30.0
# A profile that is this level (in sds), this many steps from a peak that is not round, is a ridge.
LEVEL, RIDGE = 0.02, 20


def _distinct(maximum: Maximum) -> Array:
    """The round peaks, and of the rest the highest in each cell: a ridge has many alike."""
    _, firsts = np.unique(maximum.starts.points[:, maximum.d :], axis=0, return_index=True)
    return np.union1d(firsts, np.flatnonzero(maximum.starts.converged))


class Profile:
    """It works on a scale t that runs over the whole line."""

    def __init__(self, maximum: Maximum, expr: Expr, ends: Range) -> None:
        self.maximum, self.likelihood, self.expr = maximum, maximum.likelihood, expr
        self.column: int | None = None
        self.scale = between(np.array(ends[0]), np.array(ends[1]))
        own = self.likelihood.density.coordinates.own()
        match expr:
            case Name(name=name) if name in own:
                self.column, self.scale = own[name][0], own[name][1].element(0)
            case Call(op="take", args=(Name(name=name), Constant(value=at))) if name in own:
                k = int(at.flat[0])
                self.column, self.scale = own[name][0] + k, own[name][1].element(k)
        self.starts = maximum.starts[_distinct(maximum)[:MOST_FOLLOWED]]
        self.centres = self._t(self.starts.points)
        steps = 0.01 * self.starts.bases.swapaxes(1, 2)
        ahead, behind = (
            self._t((self.starts.points[:, None] + x).reshape(-1, steps.shape[2]))
            for x in (steps, -steps)
        )
        self.slopes = without_nan((ahead - behind).reshape(steps.shape[:2]) / 0.02)
        self.units = np.maximum(np.linalg.norm(self.slopes, axis=1), 1e-300)

    def _t(self, points: Array) -> Array:
        if self.column is not None:
            return points[:, self.column]
        return np.clip(self.scale.coordinate(self.likelihood.at(self.expr, points)), -1e100, 1e100)

    def log_at(self, x: Array) -> Array:
        low, high = self.scale.value(np.array([-np.inf, np.inf]))
        t = self.scale.coordinate(x)
        # An end of the range is approached until the likelihood has settled, or vanished.
        t = np.where(np.isinf(t), np.sign(t) * (700 if self.maximum.d == 1 else 36), t)
        return np.where((x >= low) & (x <= high), self._log(t), -np.inf)

    def _log(self, t: Array) -> Array:
        peaks = range(len(self.centres))
        return np.asarray(np.max([self._from_peak(k, t.ravel()) for k in peaks], 0)).reshape(
            t.shape
        )

    def _from_peak(self, k: int, t: Array) -> Array:
        surface, basis = self.maximum.surface, self.starts.bases[k]
        direction = self.slopes[k] / self.units[k]
        points = self.starts.points[k] + np.outer(
            (t - self.centres[k]) / self.units[k], basis @ direction
        )
        across = basis @ np.linalg.svd(direction[None])[2][1:].T
        plain = np.tile(self.starts.points[k], (len(t), 1))
        if self.column is None:
            bases = np.column_stack([basis @ direction / STIFFNESS, across])
            return self._held(
                np.where(surface(points)[:, None] > -np.inf, points, plain), bases, t, k
            )
        points[:, self.column] = plain[:, self.column] = t
        across[self.column] = 0
        logs = surface(points)
        if not across.shape[1]:
            return logs
        others = surface(plain)
        points, logs = np.where((others > logs)[:, None], plain, points), np.maximum(logs, others)
        bases = np.tile(across, (len(t), 1, 1))
        return climb(surface, points, logs, bases, rounds=ROUNDS // 2, within=1e-4).logs

    def _held(self, points: Array, basis: Array, t: Array, k: int) -> Array:
        """With the quantity held at t by the method of multipliers (Hestenes, 1969)."""
        width = self.units[k] / STIFFNESS

        def penalised(own: Array) -> Array:
            gap = (self._t(own[:, :-1]) - own[:, -1]) / width
            return np.fmax(self.likelihood.log(own[:, :-1]) - gap**2 / 2, -np.inf)

        surface = self.likelihood.surface(penalised, points.shape[1] + 1)
        points = np.column_stack([points, t])
        bases = np.tile(np.vstack([basis, np.zeros(basis.shape[1])]), (len(t), 1, 1))
        for _ in range(6):
            found = climb(surface, points, surface(points), bases, rounds=ROUNDS, within=1e-5)
            points, reached = found.points, self._t(found.points[:, :-1])
            bases = np.where(found.converged[:, None, None], found.bases, bases)
            miss, slope = t - reached, (reached - points[:, -1]) / width**2
            if not (np.abs(miss) > 0.01 * width).any():
                break
            points[:, -1] += miss
        logs = self.likelihood.log(points[:, :-1]) + slope * miss
        return np.where(np.abs(miss) < width, logs, -np.inf)

    def interval(self, drop: float) -> tuple[float, float]:
        """The least and greatest values whose log likelihood is within `drop` of the maximum."""
        maximum, sides, depth = self.maximum, np.array([-1.0, 1.0]), math.sqrt(2 * drop)
        near = maximum.peaks.logs >= maximum.log - drop
        seen = self._t(maximum.peaks.points[near])
        inner = np.array([seen.min(), seen.max()])
        searching = np.ones(2, bool)
        if self.column is not None:
            searching = ~np.isin(sides, maximum.sides[near, self.column])

        def excess(t: Array) -> Array:
            return np.sqrt(2 * np.clip(maximum.log - self._log(t), 0, 1e4)) - depth

        is_bounded = self.scale.lower is not None or self.scale.upper is not None
        inner = inner.clip(-700, 700) if is_bounded else inner
        base = sides * np.maximum(sides * inner, sides * self.centres[0])
        outer, closed = base.copy(), np.zeros(2, bool)
        for k in range(WIDENINGS):
            if not searching.any():
                break
            step = 1.3 * max(depth, 0.01) * self.units[0] * 3**k
            outer[searching] = (base + sides * (min(step, 30) if is_bounded else step))[searching]
            excesses = excess(outer[searching])
            closed[searching] = excesses > 0
            if not self.starts.converged[0] and step > RIDGE * self.units[0]:
                searching[searching] = excesses + depth > LEVEL
            searching &= ~closed
            inner[searching] = outer[searching]
        ends = sides * np.inf
        if closed.any():
            bracket = np.minimum(inner, outer)[closed], np.maximum(inner, outer)[closed]
            close = {"fatol": 1e-7, "xatol": 1e-8 * self.units[0]}
            found = find_root(excess, bracket, tolerances=close, maxiter=60).x
            ends[closed] = np.where(np.isnan(found), inner[closed], found)
        low, high = self.scale.value(ends).tolist()
        return low, high
