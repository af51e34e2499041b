"""The far tails of a density in several dimensions.

Straight rays from a mode are cheap, but cannot see a ridge bend or a funnel narrow. They only
raise suspicion. The verdict comes from a walk along the profile, on which the other coordinates
are integrated out by Laplace's method at each step.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.climb import climb
from bayesspec.solvers.grid.modes import Mode, triangular
from bayesspec.solvers.grid.tails import DEPTHS, Horizon, Sizes, Tail, log_sizes_on
from bayesspec.solvers.grid.target import Density, spread_evenly

_WALK_DEPTHS = DEPTHS[:4]
_WALK_SLACK = 0.01
_APPROACH_STEPS = 10
_ABANDON = 2000.0  # a fall in log density that ends a walk


class Profiles:
    """Directions are numbered 2 * coordinate, downwards, and one more, upwards."""

    def __init__(self, density: Density, mode: Mode) -> None:
        self._density = density
        self._mode = mode
        self._sds = np.sqrt((mode.factor**2).sum(axis=1))
        self._walks: dict[int, Tail] = {}
        starts = density.target.starts
        known = starts[np.isfinite(starts).all(axis=1)]
        if mode.regular:
            known = np.concatenate([known, [mode.point - self._sds, mode.point + self._sds]])
        # A climb that ran away says nothing about where the ordinary values are.
        self._origin = mode.point if mode.regular or not len(known) else known[0]
        known = np.concatenate([known, self._origin[None]])
        self._horizons = [
            Horizon.past(known[:, j], self._origin[j], sign, bool(density.logarithmic[j]))
            for j in range(density.dimension)
            for sign in (-1, 1)
        ]

    def refuse_if_improper(self, *, suspect: bool) -> None:
        """Walk where a ray does not fall, or everywhere if the density is `suspect`."""
        doubtful = [i for i, ray in enumerate(self._rays) if suspect or ray.is_improper()]
        for tail in self._walked(doubtful):
            if tail.is_improper():
                raise tail.refusal(self._density.target)

    def examine(self, sizes: Sizes, points: Array) -> tuple[Array, Array]:
        """The log sizes at `points`, and which functions are seen to diverge."""
        logs, on_rays = log_sizes_on(self._rays, sizes, points)
        doubtful = np.flatnonzero(on_rays.any(axis=1))
        if not len(doubtful):
            return logs, on_rays.any(axis=0)
        diverges = np.zeros(logs.shape[1], dtype=bool)
        walks = self._walked(doubtful)
        on_walks = log_sizes_on(walks, sizes, points[:1])[1]
        for walk, on_ray, on_walk in zip(walks, on_rays[doubtful], on_walks, strict=True):
            diverges |= on_walk if np.isfinite(walk.heights).all() else on_walk | on_ray
        return logs, diverges

    def diverging(self, sizes: Sizes) -> Array:
        """Which functions diverge along the profile of any coordinate."""
        walks = self._walked(range(len(self._horizons)))
        return np.asarray(log_sizes_on(walks, sizes, self._origin[None])[1].any(axis=0))

    @cached_property
    def _rays(self) -> list[Tail]:
        depths = DEPTHS[: self._density.affordable(0.01, 4, len(DEPTHS))]
        rays = []
        for direction, horizon in enumerate(self._horizons):
            distances = horizon.distances(depths)
            points = np.tile(self._mode.point, (len(distances), 1))
            points[:, direction // 2] = horizon.origin + horizon.sign * distances
            rays.append(points)
        logs = np.split(self._density(np.concatenate(rays)), np.cumsum([len(r) for r in rays])[:-1])
        return [h.tail(i // 2, rays[i], logs[i]) for i, h in enumerate(self._horizons)]

    def _walked(self, directions: Iterable[int]) -> list[Tail]:
        wanted = [int(direction) for direction in directions]
        if new := [direction for direction in wanted if direction not in self._walks]:
            self._walks.update(zip(new, self._walk(new), strict=True))
        return [self._walks[direction] for direction in wanted]

    def _stations(self, direction: int) -> Array:
        """The coordinate's values along a walk: a gradual approach, then the far stretch."""
        horizon = self._horizons[direction]
        far = horizon.distances(_WALK_DEPTHS)
        if len(far) < len(_WALK_DEPTHS):
            far = horizon.extent + _WALK_DEPTHS if horizon.logarithmic else far[:1] + _WALK_DEPTHS
        first = min(2 * self._sds[direction // 2], far[0] / 20)
        near = spread_evenly(np.geomspace(first, far[0], _APPROACH_STEPS + 1)[:-1], _APPROACH_STEPS)
        return np.asarray(horizon.origin + horizon.sign * np.append(near, far))

    def _walk(self, directions: list[int]) -> list[Tail]:
        density, count = self._density, len(directions)
        rows, held = np.arange(count), np.array(directions) // 2
        stations = np.array([self._stations(direction) for direction in directions])
        others = np.array([np.delete(np.arange(density.dimension), j) for j in held])
        bases = np.array([self._conditional_basis(j) for j in held])
        path = np.tile(self._origin, (stations.shape[1] + 2, count, 1))
        logs = np.full(stations.T.shape, -np.inf)
        alive = np.ones(count, dtype=bool)
        for step, station in enumerate(stations.T):
            last, stride = path[step + 1], path[step + 1] - path[step]
            # The others may stay, follow in proportion, or follow the held one's logarithm.
            ratio = np.nan_to_num(
                (station - last[rows, held]) / stride[rows, held], posinf=0, neginf=0
            )
            pace = np.stack([np.zeros(count), np.ones(count), ratio], axis=1)[..., None]
            pace = np.concatenate(
                [pace + 0 * last[:, None], np.where(density.logarithmic, 1, pace[:, 2:])], axis=1
            )
            guesses = last[:, None] + pace * stride[:, None]
            guesses[rows, :, held] = station[:, None]
            heights = np.full(guesses.shape[:2], -np.inf)
            heights[alive] = density(guesses[alive])
            best = heights.argmax(axis=1)
            found = climb(density, guesses[rows, best], heights[rows, best], bases, rounds=25)
            path[step + 2], bases = found.points, found.bases
            volumes = np.linalg.slogdet(bases[rows[:, None], others])[1]
            logs[step] = np.where(found.converged, found.logs + volumes, -np.inf)
            # With no maximum to integrate around, the height alone shows the trend.
            alive &= found.logs > self._mode.log_density - _ABANDON
            if not alive.any():
                break
        tails = []
        for row, direction in enumerate(directions):
            points = path[2:, row].copy()
            points[:, held[row]] = stations[row]
            kept = (logs[:, row] > -np.inf) | (np.arange(len(points)) >= _APPROACH_STEPS)
            tails.append(
                self._horizons[direction].tail(
                    held[row], points[kept], logs[kept, row], _WALK_SLACK
                )
            )
        return tails

    def _conditional_basis(self, held: int) -> Array:
        d = self._density.dimension
        order = np.append(held, np.delete(np.arange(d), held))
        factor = self._mode.factor
        if not self._mode.regular:
            factor = np.diag(np.minimum(self._sds, np.maximum(np.abs(self._origin), 1)))
        basis = np.zeros((d, d - 1))
        basis[order[1:]] = triangular(factor[order])[1:, 1:]
        return basis
