"""The likelihood's peaks, and the shape of the highest."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesspec.analysis.classical.likelihood import STARTS, Likelihood
from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.tree import Expr
from bayesspec.solvers.grid import find_modes
from bayesspec.solvers.grid.climb import Climbers, climb, reaches

SECONDS = 10  # for each kind of work, by `Likelihood.seconds`
ROUNDS = 60
RIVAL = 10.0  # a peak this far below the highest can still shape a profile
MOST_PEAKS = 64
MOST_CELLS = 2_000_000
FLAT = 1e-7  # a change in the log likelihood that counts as none
_TETHER = 1e-10
_FAR = 30.0  # along a logarithmic coordinate
_INWARD = np.arange(-60.0, 61.0)


class Maximum:
    """`peaks` are highest first. `starts` are the same, moved off any boundary to climb from."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.d = likelihood, likelihood.dimension
        count = math.prod(map(len, likelihood.discrete.values()))
        if count > MOST_CELLS or likelihood.seconds(20 + count) > 2 * SECONDS:
            raise error("limit", "maximising it would take too long")
        grids = np.meshgrid(*likelihood.discrete.values(), indexing="ij")
        cells = np.stack([x.ravel() for x in grids], axis=1) if grids else np.empty((1, 0))
        self.surface = likelihood.surface(likelihood.log, self.d + cells.shape[1])
        self.everywhere = found = self._climbed(cells)
        found = found[np.argsort(-found.logs, kind="stable")[: 4 * MOST_PEAKS if self.d else None]]
        found = found[(found.logs > -np.inf) & ~self._are_spikes(found)]
        if not len(found.logs):
            raise error("unsupported", "it grows without limit as a scale shrinks to zero")
        self.peaks = found[found.logs > found.logs[0] - RIVAL][: MOST_PEAKS if self.d else None]  # type: ignore[index]
        self.point, self.log = self.peaks.points[0], float(self.peaks.logs[0])
        self.sides = self._sides(self.peaks)
        self.starts = self._inside(self.peaks) if self.d else self.peaks

    def _climbed(self, cells: Array) -> Climbers:
        likelihood, d = self.likelihood, self.d
        if not d:
            logs = likelihood.log(cells)
            return Climbers(cells, logs, np.empty((*cells.shape, 0)), np.ones(len(cells), bool))
        typical, coordinates = likelihood.typical, likelihood.density.coordinates
        cell = np.array([typical[name].flat[0] for name in likelihood.discrete])
        located = [coordinates.locate(name, typical[name], typical) for name in coordinates.axes]
        starts = np.vstack([np.concatenate(located, -1)[:, 0], likelihood.density.target.starts])
        target = replace(
            likelihood.density.target,
            log_density=lambda u: likelihood.log(np.hstack([u, np.tile(cell, (len(u), 1))])),
            starts=starts @ np.linalg.inv(likelihood.to_coordinates),
        )
        modes = np.array([point for point, _, _ in find_modes(target)[: 1 if cell.size else 8]])
        if cell.size:  # a boundary in one cell would trap the climb in the others
            modes = np.vstack([modes, target.starts[:1]])
        points = np.hstack([np.tile(modes, (len(cells), 1)), np.repeat(cells, len(modes), axis=0)])
        first = np.hstack([modes, np.tile(cell, (len(modes), 1))])
        bases = np.tile(self._axis_bases(first), (len(cells), 1, 1))
        found = climb(self.surface, points, self.surface(points), bases, rounds=ROUNDS, within=1e-7)
        found = self._drawn_back(found, target.starts[:STARTS])
        if cell.size:
            best = found.logs.reshape(len(cells), -1).argmax(axis=1)
            found = found[best + len(modes) * np.arange(len(cells))]
        return found

    def _drawn_back(self, found: Climbers, typical: Array) -> Climbers:
        """On a ridge a climb drifts until rounding rules it. A faint tether keeps one near."""
        centre, spread = np.median(typical, axis=0), np.ptp(typical, axis=0) + 1e-100

        def offsets(points: Array) -> Array:
            return (points[:, : self.d] - centre) / spread

        far = np.flatnonzero((np.abs(offsets(found.points)) > 100).any(axis=1))
        far = far[~(found.converged[far] & self._is_round(found.points[far], found.bases[far]))]
        if not len(far):
            return found
        tethered = self.likelihood.surface(
            lambda points: (
                self.likelihood.log(points) - _TETHER * (offsets(points) ** 2).sum(axis=1)
            ),
            found.points.shape[1],
        )
        points = found.points[far]
        points[:, : self.d] = centre
        bases = self._axis_bases(points)
        near = climb(tethered, points, tethered(points), bases, rounds=ROUNDS, within=1e-7).points
        logs = self.surface(near)
        rounding = FLAT + 1e-13 * np.abs(offsets(found.points[far])).max(axis=1).clip(max=1e12)
        rows = far[is_as_high := logs > found.logs[far] - rounding]
        found.points[rows], found.logs[rows] = near[is_as_high], logs[is_as_high]
        found.bases[rows], found.converged[rows] = bases[is_as_high], False
        return found

    def _axis_bases(self, points: Array) -> Array:
        """A step along each axis that is safe wherever the curvature misleads."""
        sizes = np.where(self.likelihood.logarithmic, 1, np.abs(points[:, : self.d]) + 1)
        bases = np.eye(points.shape[1], self.d) * sizes[:, None]
        low, high = np.sort(reaches(self.surface, points, self.surface(points), bases), 1).swapaxes(
            0, 1
        )
        return bases * np.clip(low / 2, np.minimum(high, 1) / 100, 1)[:, None]

    def _changes(self, found: Climbers, steps: Array) -> Array:
        """(peak, 2, d): of the log likelihood, a step down and up each axis."""
        axes = np.eye(self.d, found.points.shape[1]) * steps[..., None]
        moved = found.points[:, None, None] + np.array([-1, 1])[:, None, None] * axes[:, None]
        return self.surface(moved) - found.logs[:, None, None]

    def _are_spikes(self, found: Climbers) -> Array:
        """Where a density has collapsed onto a datum, and only rounding stopped the climb."""
        if not self.d:
            return np.zeros(len(found.logs), bool)
        u, is_log = found.points[:, : self.d], self.likelihood.logarithmic
        nudged = self._changes(found, np.where(is_log, 1, 1e-12 * np.abs(u) + 1e-90))
        is_thin = ~is_log & (nudged.max(axis=1) < -1)
        is_rising = is_log & (np.abs(u) > 25) & (nudged.max(axis=1) > 0.1)
        is_cut_off = is_log & (np.abs(u) > 300) & (nudged.max(axis=1) < -0.1)
        return (is_thin | is_rising | is_cut_off).any(axis=1)

    def _sides(self, found: Climbers) -> Array:
        """-1 or 1 where the likelihood is as high at that end of a coordinate's range."""
        if not self.d:
            return np.zeros((len(found.logs), 0))
        is_level = self._changes(found, np.full((1, self.d), _FAR)) > -FLAT - 1e-13 * abs(self.log)
        u = found.points[:, : self.d]
        is_far = np.abs(u) > np.where(is_level.all(axis=1), _FAR / 2, 2 * _FAR)
        sides = np.where(is_far, np.sign(u), 1.0 * is_level[:, 1] - is_level[:, 0])
        return sides * (self.likelihood.logarithmic & is_level.any(axis=1))

    def _inside(self, peaks: Climbers) -> Climbers:
        points = peaks.points.copy()
        for k, j in zip(*np.nonzero(self.sides), strict=True):
            line = np.tile(peaks.points[k], (len(_INWARD), 1))
            line[:, j] = -self.sides[k, j] * _INWARD
            fallen = self.surface(line) < peaks.logs[k] - 0.3
            points[k, j] = line[max(fallen.argmax() - 1, 0), j] if fallen.any() else 0
        is_round = (
            peaks.converged & ~self.sides.any(axis=1) & self._is_round(peaks.points, peaks.bases)
        )
        bases = np.where(is_round[:, None, None], peaks.bases, self._axis_bases(points))
        return Climbers(points, self.surface(points), bases, is_round)

    def _is_round(self, points: Array, bases: Array) -> Array:
        """Whether the likelihood falls near each point as its curvature says it should."""
        steps = 0.3 * np.concatenate([bases, -bases], axis=2).swapaxes(1, 2)
        drops = (self.surface(points)[:, None] - self.surface(points[:, None] + steps)) / 0.045
        return ((drops > 0.3) & (drops < 3)).all(axis=1)

    @property
    def is_plain(self) -> bool:
        """One smooth peak, clear of the boundary, stands above all others."""
        tied = self.peaks.points[self.peaks.logs > self.log - 10 * FLAT, : self.d]
        spread = np.linalg.norm(self.starts.bases[0, : self.d], axis=1)
        is_alone = (np.abs(tied - self.point[: self.d]) <= 0.1 * spread).all()
        return bool(self.starts.converged[0] and is_alone)

    @cached_property
    def on_boundary(self) -> Array:
        """The estimate, with what lies on a boundary put exactly there."""
        point = self.point.copy()
        point[: self.d] = np.where(self.sides[0], 800 * self.sides[0], point[: self.d])
        return np.asarray(point)

    @cached_property
    def root(self) -> Array | None:
        """Times its transpose, the inverse information of the coordinates off the boundary."""
        free, point = np.flatnonzero(self.sides[0] == 0), self.point[None]
        if not len(free):
            return None
        basis = self.starts.bases[:1][..., free]
        if not self.starts.converged[0]:
            found = climb(self.surface, point, self.peaks.logs[:1], basis, rounds=20, within=1e-7)
            basis = found.bases
            if not (found.converged[0] and self._is_round(point, basis)[0]):
                return None
        fine, coarse = (self._information(basis[0], step) for step in (0.01, 0.02))
        values, vectors = np.linalg.eigh(np.nan_to_num((4 * fine - coarse) / 3, posinf=0, neginf=0))
        is_smooth = np.abs(fine - coarse).max() < 0.02 and values.min() > 0.05
        return basis[0] @ vectors / np.sqrt(values) if is_smooth else None

    def _information(self, basis: Array, step: float) -> Array:
        a, b = step * basis.T[:, None], step * basis.T[None]
        corners = self.surface(self.point + np.stack([a - b, b - a, a + b, -a - b])) - self.log
        return (corners[0] + corners[1] - corners[2] - corners[3]) / (4 * step**2)

    def standard_error(self, expr: Expr) -> float:
        """By the delta method; NaN where there is none."""
        if not self.d or self.root is None:
            return math.nan
        steps = 1e-3 * self.root.T
        up, down = (self.likelihood.at(expr, self.on_boundary + x) for x in (steps, -steps))
        return float(np.linalg.norm(up - down)) / 2e-3 or math.nan
