"""The nodes of one lattice that hold mass, found by flood fill."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from bayesspec.arrays import Array, clipped, distinct, without_nan
from bayesspec.solvers.grid.lattice.frame import Frame

type Emphasis = Callable[[Array], Array]  # from points, as in `Patch`

MOST_STRIDE = 7
RIM = 2.0  # the band of log mass, just above the floor, that bounds what lies below it


@dataclass(frozen=True, eq=False)
class Lattice:
    frame: Frame
    spacing: Array
    offset: Array  # in steps; it differs between levels, so that their errors do

    def positions(self, index: Array) -> Array:
        return (index + self.offset) * self.spacing

    def points(self, index: Array) -> Array:
        return self.frame.points(self.positions(index))

    def nearest(self, points: Array) -> Array:
        return np.rint(self.frame.positions(points) / self.spacing - self.offset)

    def log_volumes(self, index: Array) -> Array:
        return self.frame.log_jacobian(self.positions(index)) + np.log(self.spacing).sum()


@dataclass(frozen=True, eq=False)
class Patch:
    lattice: Lattice
    index: Array  # (n, d) whole numbers
    log_masses: Array
    emphasis: Array  # the log of how much more than its mass each node matters
    floor: float  # of log mass plus emphasis: the fill went on from every node above it
    closed: bool  # the fill ended by itself

    @cached_property
    def points(self) -> Array:
        return self.lattice.points(self.index)

    @property
    def inside(self) -> Array:
        return self.log_masses + self.emphasis > self.floor

    @property
    def on_rim(self) -> Array:
        return self.log_masses + self.emphasis < self.floor + RIM


@dataclass(frozen=True)
class Filler:
    """Fills lattices with one density."""

    log_density: Callable[[Array], Array]
    emphasis: Emphasis | None
    bounds: Array  # on the size of each coordinate
    batch: int  # points that cost about as much as a call
    rival: float  # the log mass for each unit of t at the top of a heavier patch

    def fill(self, lattice: Lattice, seeds: Array, drop: float, limit: int) -> Patch:
        """From the indices `seeds`, down to `drop` below the top node."""
        keys = _keys(seeds.shape[1])
        wanted = distinct(keys.pack(seeds))
        # Most seeds prove to hold mass, so their neighbours may as well share their call.
        if (2 * seeds.shape[1] + 1) * len(wanted) <= limit:
            calls = len(wanted) / max(self.batch, 1)  # where that is small, so is a ring's cost
            for _ in range(3 if calls < 2 else 1):
                wanted = distinct(np.concatenate([wanted, keys.neighbours(wanted, 1)]))
        empty = np.empty(0)
        start = Patch(lattice, np.empty((0, seeds.shape[1]), np.int64), empty, empty, 0, True)
        return self._flood(start, wanted, drop, limit)

    def extend(self, patch: Patch, limit: int) -> Patch:
        """The same patch, grown to cover this filler's emphasis."""
        assert self.emphasis
        patch = replace(patch, emphasis=self.emphasis(patch.points))
        keys = _keys(patch.index.shape[1])
        seeds = keys.neighbours(keys.pack(patch.index[patch.inside]), 1)
        return self._flood(patch, seeds, self._top(patch) - patch.floor, limit)

    def _top(self, patch: Patch) -> float:
        return float(patch.log_masses.max(initial=self.rival + np.log(patch.lattice.spacing).sum()))

    def _flood(self, patch: Patch, wanted: Array, drop: float, limit: int) -> Patch:
        lattice, keys = patch.lattice, _keys(patch.index.shape[1])
        seen = np.sort(keys.pack(patch.index))
        parts = [(patch.index, patch.log_masses, patch.emphasis)]
        top, closed = self._top(patch), patch.closed
        floor = top - drop
        new = _unseen(wanted, seen)
        while len(new):
            if len(seen) + len(new) > limit and len(seen):
                closed = False
                break
            seen = np.sort(np.concatenate([seen, new]), kind="stable")  # which merges sorted runs
            index = keys.unpack(new)
            points = lattice.points(index)
            logs = self.log_density(points) + lattice.log_volumes(index)
            logs[~(logs < np.inf)] = -np.inf
            emphasis = self.emphasis(points) if self.emphasis else np.zeros(len(new))
            parts.append((index, logs, emphasis))
            top = max(top, logs.max())
            floor = top - drop
            live = logs + emphasis > floor
            if np.count_nonzero(
                is_out := (np.abs(points) > self.bounds) | (np.abs(index) > keys.most)
            ):
                stuck = live & is_out.any(axis=1)
                live, closed = live & ~stuck, closed and not stuck.any()
            new = _unseen(keys.neighbours(new[live], 1), seen)
            # A thin frontier takes several steps at once, to save calls.
            if len(new) and (stride := min(self.batch // len(new), len(parts), MOST_STRIDE)):
                new = _unseen(np.append(new, keys.neighbours(new, stride)), seen)
        index, logs, emphasis = (np.concatenate(column) for column in zip(*parts, strict=True))
        kept = logs + emphasis > floor - 8
        return Patch(lattice, index[kept], logs[kept], emphasis[kept], floor, closed)


@cache
def _keys(dimension: int) -> _Keys:
    return _Keys(dimension)


class _Keys:
    """Indices packed into single integers, which sort and search quickly."""

    def __init__(self, dimension: int) -> None:
        self._bits = min(62 // dimension, 16)
        self._shifts = self._bits * np.arange(dimension)
        self._half = 1 << (self._bits - 1)
        self.most = self._half - 16
        steps = np.arange(1, MOST_STRIDE + 1)[:, None] << self._shifts
        self._steps = np.concatenate([steps, -steps], axis=1)

    def pack(self, index: Array) -> Array:
        whole = clipped(without_nan(index), -self.most - 8, self.most + 8).astype(np.int64)
        return (whole + self._half) @ (1 << self._shifts)

    def unpack(self, keys: Array) -> Array:
        return ((keys[:, None] >> self._shifts) & (2 * self._half - 1)) - self._half

    def neighbours(self, keys: Array, stride: int) -> Array:
        return (self._steps[:stride, :, None] + keys).ravel()


def _unseen(keys: Array, seen: Array) -> Array:
    keys = distinct(keys)
    if not len(seen):
        return keys
    return keys[seen[np.minimum(np.searchsorted(seen, keys), len(seen) - 1)] != keys]
