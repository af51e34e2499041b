"""Whether an integral converges, judged from the trend of its integrand far from the mass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.solvers.grid.target import LOG_RANGE, PLAIN_RANGE, Target

type Sizes = Callable[[Array], Array]

# Distances past everything known about a coordinate, in factors of e of its parameter.
DEPTHS = np.array([5.0, 10, 15, 20, 25, 30, 40, 60, 90, 140, 220, 400, 690])


_LOG_OVERFLOW = 709.0
_HOPELESS_DROP = 1e6
_SPIKE = 20.0


@dataclass(frozen=True, eq=False)
class Tail:
    """Points that run outwards along one coordinate."""

    coordinate: int
    sign: int
    points: Array  # (n, d)
    depths: Array  # (n,), as in DEPTHS; negative short of that
    heights: Array  # (n,), log mass for each unit of depth
    slack: float  # a fall that may be only noise; if negative, the least rise that counts
    conclusive_depth: float = 20  # a tail that ends short of this may have met a real wall
    peak: float = np.inf  # the log density where the mass is

    def is_improper(self) -> bool:
        # A long rise that ends in a fall is only a distant peak.
        heights = self.heights[:, None]
        flat = np.abs(np.diff(heights, axis=0)) <= self.slack
        return bool((self._ends_without_falling(heights) | self._lasts(flat, 3))[0])

    def diverges(self, log_sizes: Array) -> Array:
        """Which of the functions, with these (n, k) logs at the points, have no mean."""
        log_sizes = _before_rounding(log_sizes)
        heights = self.heights[:, None] + log_sizes
        steps = heights[1:] - heights[:-1]
        if not np.count_nonzero((steps >= -self.slack) | (log_sizes[1:] == np.inf)):
            return np.zeros(heights.shape[1], dtype=bool)
        gaps = np.diff(self.depths)[:, None]
        bends = np.diff(steps / gaps, axis=0, prepend=np.inf) * gaps
        # Whatever follows a long straight rise is rounding, in the density or the function.
        straight = (steps >= -self.slack) & (bends >= -self.slack)
        overflows = (log_sizes[1:] == np.inf) & np.isfinite(heights[:-1])
        rising = self.heights[1:, None] + _LOG_OVERFLOW >= heights[:-1]
        rising[1:] |= steps[:-1] >= -self.slack
        return (
            self._ends_without_falling(heights)
            | self._lasts(straight, 2)
            | (overflows & rising).any(axis=0)
            | ((log_sizes[0] == np.inf) & (self.heights[0] + _LOG_OVERFLOW >= self.peak))
        )

    def _ends_without_falling(self, heights: Array) -> Array:
        if len(heights) < 2:
            return np.zeros(heights.shape[1], dtype=bool)
        last = np.maximum(len(heights) - 1 - np.isfinite(heights)[::-1].argmax(axis=0), 1)
        columns = np.arange(heights.shape[1])
        step = heights[last, columns] - heights[last - 1, columns]
        rises = np.isfinite(step) & (step >= -self.slack)
        if self.slack < 0:  # a rough walk can lose its ridge and regain it, which is no true rise
            is_far = (self.depths >= DEPTHS[0])[:, None] & np.isfinite(heights)
            rises &= np.where(is_far, heights, -np.inf).argmax(axis=0) == last
        return np.asarray(rises & (self.depths[last] >= self.conclusive_depth))

    def _lasts(self, holds: Array, steps: int) -> Array:
        """Whether something holds over several steps in a row, all of them far out."""
        run = holds & (self.depths[:-1] >= DEPTHS[0])[:, None]
        for _ in range(steps - 1):
            run = run[1:] & run[:-1]
        return run.any(axis=0)

    def refusal(self, target: Target) -> SpecError:
        name = target.names[self.coordinate]
        if target.logarithmic[self.coordinate]:
            where = f"nears the {'upper' if self.sign > 0 else 'lower'} end of its range"
        else:
            where = f"goes to {'+' if self.sign > 0 else '-'}infinity"
        return error(
            "improper_posterior",
            f"the posterior is improper: its mass grows without limit as {name} {where}",
            hint=f"the data do not hold {name} in on that side; give it a prior that does",
        )


def _before_rounding(log_sizes: Array) -> Array:
    """NaN from a function's first leap that it comes back from: large terms failed to cancel."""
    is_spike = np.zeros(log_sizes.shape, dtype=bool)
    least_later = np.fmin.accumulate(np.where(log_sizes > -np.inf, log_sizes, np.nan)[::-1])[::-1]
    returns = np.abs(least_later[2:] - log_sizes[:-2]) < 1
    is_spike[1:-1] = (log_sizes[1:-1] > log_sizes[:-2] + _SPIKE) & returns
    return np.where(np.logical_or.accumulate(is_spike), np.nan, log_sizes)


@dataclass(frozen=True)
class Horizon:
    """The end, on one side, of all that is known about a coordinate."""

    origin: float
    sign: int
    extent: float
    logarithmic: bool

    @classmethod
    def past(cls, known: Array, origin: float, sign: int, logarithmic: bool) -> Horizon:
        if logarithmic:
            edge = min(float(np.max(sign * known)), LOG_RANGE - 100)
            return cls(origin, sign, max(edge - sign * origin, 0.0), True)
        extent = float(np.max(np.abs(np.append(known - origin, origin)))) or 1.0
        return cls(origin, sign, min(extent, PLAIN_RANGE * 1e-15), False)

    def distances(self, depths: Array) -> Array:
        """From the origin, for those of the depths that are within the coordinate's range."""
        if self.logarithmic:
            distances = self.extent + depths
            return distances[self.sign * self.origin + distances <= LOG_RANGE]
        distances = self.extent * np.exp(depths)
        return distances[distances <= PLAIN_RANGE]

    def positions(self, depths: Array) -> Array:
        return self.origin + self.sign * self.distances(depths)

    def depths(self, positions: Array) -> Array:
        distances = np.abs(positions - self.origin)
        return distances - self.extent if self.logarithmic else np.log(distances / self.extent)

    def tail(
        self, coordinate: int, points: Array, logs: Array, slack: float = 1e-5, peak: float = np.inf
    ) -> Tail:
        """The tail through points at which the coordinate's log density is `logs`."""
        positions = points[:, coordinate]
        heights = logs if self.logarithmic else logs + np.log(np.abs(positions - self.origin))
        depths = self.depths(positions).round(6)
        return Tail(coordinate, self.sign, points, depths, heights, slack, peak=peak)


class Probes:
    """Some points and some tails. Each function is given the very same arrays of them, so that
    work on them can be shared."""

    def __init__(self, points: Array, tails: list[Tail], apart: bool = False) -> None:
        """Taken `apart`, the points are spared the care that the tails may need."""
        self._count, self._tails = len(points), tails
        self._live = [
            tail.heights > tail.heights.max(initial=-np.inf) - _HOPELESS_DROP for tail in tails
        ]
        outer = [tail.points[kept] for tail, kept in zip(tails, self._live, strict=True)]
        every = np.concatenate([points, *outer])
        self._batches = np.split(every, [len(points)] if apart and len(every) > len(points) else [])

    def examine(self, sizes: Sizes) -> tuple[Array, Array]:
        """The logs of `sizes` at the points, and (tails, k) of where each diverges."""
        logs, start = np.log(np.concatenate([sizes(own) for own in self._batches])), self._count
        diverges = np.zeros((len(self._tails), logs.shape[1]), dtype=bool)
        for row, (tail, kept) in enumerate(zip(self._tails, self._live, strict=True)):
            count = int(np.count_nonzero(kept))
            if count > 1:
                along = np.full((len(kept), logs.shape[1]), np.nan)
                along[kept] = logs[start : start + count]
                diverges[row] = tail.diverges(along)
            start += count
        return np.fmax(logs[: self._count], -np.inf), diverges
