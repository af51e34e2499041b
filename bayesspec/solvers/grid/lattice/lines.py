"""Patches as lines of nodes along one axis."""

from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Lines
from bayesspec.posterior.sinc import SincLines
from bayesspec.solvers.grid.lattice.patch import Patch

MARGIN = 3  # zeros at each end of a line

_MOST_EDGES = 60


@dataclass(frozen=True, eq=False)
class Rows:
    """Each line in a window of its own, so that a curved ridge needs no bounding box."""

    origins: Array  # (lines, d): the index of each row's first place
    masses: Array  # (lines, K)

    @classmethod
    def of(cls, patch: Patch, axis: int, log_total: float) -> Rows:
        index = patch.index - patch.index.min(axis=0)
        side, rank = int(index.max()) + 1, np.arange(index.shape[1])[::-1]
        # Keys that run along each line in turn, with a gap of over a side between lines.
        strides = side ** (rank + (rank < rank[axis])) * 2
        strides[axis] = 1
        order = (keys := index @ strides).argsort()
        keys = keys[order]
        is_first = np.ones(len(keys), dtype=bool)
        is_first[1:] = keys[1:] - keys[:-1] >= side
        line = is_first.cumsum() - 1
        places = keys - keys[is_first][line] + MARGIN
        masses = np.zeros((line[-1] + 1, places.max() + MARGIN + 1))
        masses[line, places] = np.exp(patch.log_masses[order] - log_total)
        origins = patch.index[order[is_first]]
        origins[:, axis] -= MARGIN
        return cls(origins, masses)

    def roughness(self) -> float:
        """The mass in the shortest waves that the lines can carry."""
        return float(np.abs(np.diff(self.masses, 2 * MARGIN, axis=1)).sum() / 4**MARGIN)

    def cliff_mass(self) -> float:
        """The mass of nodes beside an empty one: a wall may lie anywhere between the two."""
        empty = self.masses == 0
        return float(self.masses[:, 1:-1][empty[:, :-2] | empty[:, 2:]].sum())


class LatticeLines(Lines):
    def __init__(self, patches: list[Patch], rows: list[Rows], axis: int) -> None:
        length = max(part.masses.shape[1] for part in rows)
        masses = np.concatenate(
            [np.pad(part.masses, ((0, 0), (0, length - part.masses.shape[1]))) for part in rows]
        )
        kept = masses.sum(axis=1) > 0
        self.weights = masses[kept].sum(axis=1) / masses.sum()
        self.edges = np.linspace(0, length - 1, min(length, _MOST_EDGES))
        self._sinc = SincLines(masses[kept])

        # Along a line, x = base + direction * sinh(start + rate * t).
        parts = []
        for patch, part in zip(patches, rows, strict=True):
            frame, stretch = patch.lattice.frame, patch.lattice.frame.stretch[axis]
            t = patch.lattice.positions(part.origins)
            start = t[:, axis] / stretch
            t[:, axis] = 0
            direction = np.broadcast_to(frame.factor[:, axis] * stretch, t.shape)
            rate = np.full(len(t), patch.lattice.spacing[axis] / stretch)
            parts.append((frame.points(t), direction, start, rate))
        self._base, self._direction, self._start, self._rate = (
            np.concatenate(column)[kept] for column in zip(*parts, strict=True)
        )

    def point(self, line: Array, t: Array) -> Array:
        along = np.sinh(self._start[line] + self._rate[line] * t)
        return self._base[line] + self._direction[line] * along[..., None]

    def cdf(self, line: Array, t: Array) -> Array:
        return self._sinc.cdf(line, t)

    def sf(self, line: Array, t: Array) -> Array:
        return self._sinc.sf(line, t)

    def pdf(self, line: Array, t: Array) -> Array:
        return self._sinc.pdf(line, t)
