"""The modes that hold mass, each with the scale of the mass around it."""

from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.bulk import wander
from bayesspec.solvers.grid.climb import Climbers, climb, is_unresolved, reaches, separations
from bayesspec.solvers.grid.search import NEGLIGIBLE, ROUNDS, feasible_starts, search
from bayesspec.solvers.grid.target import Density, Target

_MOST_IRREGULAR = 8


@dataclass(frozen=True, eq=False)
class Mode:
    point: Array
    log_density: float
    factor: Array  # lower triangular; times its transpose, the covariance
    regular: bool  # a smooth maximum, which its curvature describes

    @property
    def log_mass(self) -> float:
        return self.log_density + float(np.log(np.diag(self.factor)).sum())


def find_modes(target: Target) -> list[tuple[Array, float, Array]]:
    """Each local maximum, its log density and the inverse of its curvature, highest first."""
    density = Density(target)
    rng = np.random.default_rng(0)
    found = search(density, *feasible_starts(density, rng), rng)
    found = climb(
        density, found.points, found.logs, found.bases, rounds=ROUNDS, within=1e-5, merge=True
    )
    return [
        (found.points[i], float(found.logs[i]), found.bases[i] @ found.bases[i].T)
        for i in np.argsort(-found.logs)
    ]


def massive_modes(density: Density, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, heaviest first, each with the scale of the mass around it."""
    starts, logs = feasible_starts(density, rng)
    found = search(density, starts, logs, rng)
    modes: list[Mode] = []
    for i in np.argsort(-found.logs):
        if not found.converged[i] and sum(not mode.regular for mode in modes) >= _MOST_IRREGULAR:
            continue
        if not any(distance(mode, found.points[i]) < 2 for mode in modes):
            modes.append(_measured(density, found[np.array([i])]))
    modes.sort(key=lambda mode: -mode.log_mass)
    if not modes[0].regular and (bulk := find_bulk(density, rng)):
        modes = [mode for mode in modes if not _is_a_point(mode)]
        if not modes or bulk.log_mass > modes[0].log_mass + 2:
            modes = [bulk, *(m for m in modes if m.regular or distance(bulk, m.point) > 100)]
    return [mode for mode in modes if importance(mode, modes[0]) >= -NEGLIGIBLE]


def importance(mode: Mode, heaviest: Mode) -> float:
    """The log of a mode's part in the variance, which is large for a light one far away."""
    far = np.abs(mode.point - heaviest.point) / np.sqrt((heaviest.factor**2).sum(axis=1))
    leverage = 2 * np.log(np.clip(far.max(), 1, 1e8)) if mode.regular else 0
    return float(mode.log_mass - heaviest.log_mass + leverage)


def find_bulk(density: Density, rng: np.random.Generator) -> Mode | None:
    """A normal around rough draws, with far ones pulled in; None if draws cost too much."""
    draws = wander(density, *feasible_starts(density, rng), rng)
    if draws is None:
        return None
    points, logs = draws[:, :-1], draws[:, -1]
    centre = np.median(points, axis=0)
    spread = 4 * np.median(np.abs(points - centre), axis=0) + 1e-300
    offsets = np.clip(points - centre, -spread, spread) / np.sqrt(len(points))
    peak = float(np.median(logs)) + len(centre) / 2
    nearest = points[(((points - centre) / spread) ** 2).sum(axis=1).argmin()]
    return Mode(nearest, peak, triangular(offsets.T), regular=False)


def distance(mode: Mode, point: Array) -> float:
    return float(separations(point[None], mode.point[None], mode.factor[None])[0, 0])


def triangular(basis: Array) -> Array:
    """The Cholesky factor of basis @ basis.T, without squaring its condition."""
    factor = np.linalg.qr(basis.T).R.T
    factor = factor * np.where(np.diag(factor) < 0, -1, 1)
    floor = np.maximum(1e-14 * np.abs(factor).max(axis=1), 1e-250)
    np.fill_diagonal(factor, np.maximum(np.diag(factor), floor))
    return np.asarray(factor)


def _measured(density: Density, found: Climbers) -> Mode:
    """The mode, rescaled if a corner, a wall or a flat top has made its curvature mislead."""
    point, log, basis = found.points[0], float(found.logs[0]), found.bases[0]
    if not found.converged[0]:
        basis = np.diag(np.maximum(np.abs(basis).max(axis=1), 1e-12 * np.abs(point) + 1e-100))
    factor = triangular(basis)
    directions = np.stack([factor.T, -factor.T])
    drops = (log - density(point + 2 * directions)).min(axis=0)
    regular = bool(found.converged[0]) and bool(((drops > 0.2) & (drops < 6)).all())
    if not regular:
        low, high = np.sort(reaches(density, found.points, found.logs, factor[None])[0], axis=0)
        factor = factor * np.where(low > high / 1000, np.minimum(high, 4 * low), high) * 0.7
    return Mode(point, log, factor, regular)


def _is_a_point(mode: Mode) -> bool:
    """Whether the mode is as thin as rounding allows, so that its mass is an artefact."""
    return bool(is_unresolved(mode.point[None], np.diag(mode.factor)[None])[0])
