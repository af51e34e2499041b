"""Low ground far from the main mode: too light to fill for its mass, yet part of the variance."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.modes import Mode
from bayesspec.solvers.grid.target import Density, spread_evenly

_NEAR = 8.0  # sds, within which a node counts by its mass alone
_MOST_SEEDS = 200


class Outskirts:
    """A valley can cut these places off from a fill, so they are seeded from the mode search."""

    def __init__(self, density: Density, modes: list[Mode], drop: float) -> None:
        self._centre = modes[0].point
        self._sds = np.sqrt((modes[0].factor ** 2).sum(axis=1))
        points, logs = density.sighted
        far = self._distances(points)
        # Ground at a distance z is about z wide, and counts z² times in the variance.
        matters = (far > _NEAR) & (logs + 3 * np.log(far / 2) > modes[0].log_density - drop)
        matters &= modes[0].regular
        self.seeds = spread_evenly(points[matters], _MOST_SEEDS)
        known = np.concatenate([self.seeds, [mode.point for mode in modes]])
        self._farthest = 2 * self._distances(known).max() * modes[0].regular
        self.exist = bool(self._farthest > 2 * _NEAR)

    def emphasis(self, points: Array) -> Array:
        far = np.minimum(self._distances(points), self._farthest)
        return 2 * np.log(np.fmax(far / _NEAR, 1))

    def _distances(self, points: Array) -> Array:
        return (np.abs(points - self._centre) / self._sds).max(axis=1)
