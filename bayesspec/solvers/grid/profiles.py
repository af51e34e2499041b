"""The far tails of a density in several dimensions.

Straight rays from a mode are cheap, but cannot see a ridge bend or a funnel narrow. They only
raise suspicion. The verdict comes from a walk along the profile, on which the other coordinates
are integrated out by Laplace's method at each step.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.climb import climb, is_unresolved, reaches
from bayesspec.solvers.grid.modes import Mode, triangular
from bayesspec.solvers.grid.tails import DEPTHS, Horizon, Probes, Sizes, Tail
from bayesspec.solvers.grid.target import Density

_WALK_DEPTHS = DEPTHS[:4]
_SMOOTH_SLACK = 0.01
_CLEAR_RISE = 3.0  # what a walk must show when it has only rough widths to go by
_APPROACH_STEPS = 10
_COSTLY = 10_000  # nanoseconds for each point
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
        doubtful = [i for i in self._heaviest_first() if suspect or self._rays[i].is_improper()]
        for tail in self._walked(doubtful).values():
            if tail.is_improper():
                raise tail.refusal(self._density.target)

    def probes(self, points: Array) -> Probes:
        return Probes(points, self._rays, apart=self._density.target.cost > _COSTLY)

    def examine(self, sizes: Sizes, probes: Probes) -> tuple[Array, Array]:
        """The log sizes at the probes' points, and which functions are seen to diverge."""
        logs, diverges = probes.examine(sizes)
        if walks := self._walked(np.flatnonzero(diverges.any(axis=1))):
            on_walks = self._diverging_on(walks, sizes)
            for (direction, walk), on_walk in zip(walks.items(), on_walks, strict=True):
                # Only a smooth walk can overrule its ray.
                diverges[direction] = on_walk | (diverges[direction] & (walk.slack < 0))
        return logs, np.asarray(diverges.any(axis=0))

    def diverging(self, sizes: Sizes, directions: Iterable[int] | None = None) -> Array:
        """Which functions diverge along these profiles, or along any."""
        walks = self._walked(self._heaviest_first() if directions is None else directions)
        return self._diverging_on(walks, sizes).any(axis=0)

    def _diverging_on(self, walks: dict[int, Tail], sizes: Sizes) -> Array:
        return Probes(self._mode.point[None], list(walks.values())).examine(sizes)[1]

    def _heaviest_first(self) -> list[int]:
        heights = [ray.heights.max(initial=-np.inf) for ray in self._rays]
        return sorted(range(len(heights)), key=lambda direction: -heights[direction])

    @cached_property
    def _rays(self) -> list[Tail]:
        depths = DEPTHS[: self._density.affordable(0.01, 4, len(DEPTHS))]
        rays = []
        for direction, horizon in enumerate(self._horizons):
            is_moved = np.arange(self._density.dimension) == direction // 2
            rays.append(np.where(is_moved, horizon.positions(depths)[:, None], self._mode.point))
        logs = np.split(self._density(np.concatenate(rays)), np.cumsum([len(r) for r in rays])[:-1])
        peak = self._mode.log_density
        return [h.tail(i // 2, rays[i], logs[i], peak=peak) for i, h in enumerate(self._horizons)]

    def _walked(self, directions: Iterable[int]) -> dict[int, Tail]:
        """Walks in as many of the directions, from the first, as can be afforded."""
        wanted = [int(direction) for direction in directions]
        each = 20 * (self._density.dimension + 2) ** 2
        most = self._density.affordable(5, 4 * each, 50 * each) // each
        if new := [direction for direction in wanted if direction not in self._walks][:most]:
            self._walks.update(zip(new, self._walk(new), strict=True))
        return {
            direction: self._walks[direction] for direction in wanted if direction in self._walks
        }

    def _stations(self, direction: int) -> Array:
        """The coordinate's values along a walk: a gradual approach, then the far stretch."""
        horizon = self._horizons[direction]
        far = horizon.distances(_WALK_DEPTHS)
        if len(far) < len(_WALK_DEPTHS):
            far = horizon.extent + _WALK_DEPTHS if horizon.logarithmic else far[:1] + _WALK_DEPTHS
        first = min(2 * self._sds[direction // 2], far[0] / 20)
        near = np.geomspace(first, far[0], _APPROACH_STEPS, endpoint=False)
        return horizon.origin + horizon.sign * np.append(near, far)

    def _walk(self, directions: list[int]) -> list[Tail]:
        density, count = self._density, len(directions)
        rows, held = np.arange(count), np.array(directions) // 2
        stations = np.array([self._stations(direction) for direction in directions])
        others = np.array([np.delete(np.arange(density.dimension), j) for j in held])
        bases = np.array([self._conditional_basis(j) for j in held])
        path = np.tile(self._origin, (stations.shape[1] + 2, count, 1))
        logs = np.full(stations.T.shape, -np.inf)
        smooth = np.zeros(logs.shape, dtype=bool)
        alive, pinched = np.ones(count, dtype=bool), np.zeros(count, dtype=bool)
        for step, station in enumerate(stations.T):
            guesses = self._guesses(path[step], path[step + 1], held, station)
            heights = np.full(guesses.shape[:2], -np.inf)
            heights[alive] = density(guesses[alive])
            best = heights.argmax(axis=1)
            found = climb(density, guesses[rows, best], heights[rows, best], bases, rounds=20)
            alive &= found.logs > self._mode.log_density - _ABANDON
            bases, smooth[step] = found.bases, found.converged
            if (rough := alive & ~found.converged).any():
                part = found[rough]
                widths = reaches(density, part.points, part.logs, part.bases).max(axis=1)
                bases[rough] *= widths[:, None] / 2
            path[step + 2] = found.points
            free = bases[rows[:, None], others]
            widths = np.abs(np.linalg.qr(free.transpose(0, 2, 1)).R.diagonal(axis1=1, axis2=2))
            pinched |= alive & is_unresolved(found.points[rows[:, None], others], widths / 10)
            alive &= ~pinched
            smooth[step] |= ~alive
            logs[step] = np.where(alive, found.logs + np.log(widths).sum(axis=1), -np.inf)
            if not alive.any():
                break
        tails = []
        for row, direction in enumerate(directions):
            points = path[2:, row].copy()
            points[:, held[row]] = stations[row]
            is_smooth = smooth[_APPROACH_STEPS:, row].all()
            slack = _SMOOTH_SLACK if is_smooth else -_CLEAR_RISE
            tail = self._horizons[direction].tail(held[row], points, logs[:, row], slack)
            # A neck that has narrowed to rounding has shown all that it ever will.
            tails.append(replace(tail, conclusive_depth=DEPTHS[1]) if pinched[row] else tail)
        return tails

    def _guesses(self, before: Array, last: Array, held: Array, station: Array) -> Array:
        """(walks, 4, d): the others stay, repeat their step, or follow the held one."""
        rows, stride = np.arange(len(held)), last - before
        ratio = (station - last[rows, held]) / stride[rows, held]
        ratio = np.where(np.isfinite(ratio), ratio, 0)[:, None]
        paces = [0, 1, ratio, np.where(self._density.logarithmic, 1, ratio)]
        guesses = np.stack([last + pace * stride for pace in paces], axis=1)
        guesses[rows, :, held] = station[:, None]
        return guesses

    def _conditional_basis(self, held: int) -> Array:
        d = self._density.dimension
        order = np.append(held, np.delete(np.arange(d), held))
        factor = self._mode.factor
        if not self._mode.regular:
            factor = np.diag(np.minimum(self._sds, np.maximum(np.abs(self._origin), 1)))
        basis = np.zeros((d, d - 1))
        basis[order[1:]] = triangular(factor[order])[1:, 1:]
        return basis
