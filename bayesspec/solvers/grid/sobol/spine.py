"""A change of coordinates that straightens a funnel.

The scale takes the marginal that Laplace's method gives it, and the other coordinates are whitened
about their conditional mode. A bend fitted to a pilot cannot do this, as no pilot enters the neck.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
lazy from scipy.interpolate import CubicSpline

from bayesspec.arrays import Array
from bayesspec.solvers.grid.climb import climb
from bayesspec.solvers.grid.modes import Mode, triangular
from bayesspec.solvers.grid.target import Density

_LEAST_FLARE = 0.3  # change in the others' log volume, over one sd of the scale
_LONGEST_STEP = 0.5  # in the scale's log, over which the others' widths are nearly linear
_MOST_STATIONS = 50  # each way
_DROP, _LEAST_DROP = 16.0, 7.0  # in log mass: where a spine ends, and where it may
_SHORTEST_NECK = 2.0  # in the scale's log; a bend follows a shorter one at less cost
_SUBDIVISIONS = 16
_NEAR = 3.0  # in conditional sds


@dataclass(frozen=True, eq=False)
class Spine:
    held: int  # the scale's coordinate
    stations: Array  # (m,), ascending
    log_masses: Array  # (m,)
    centres: Array  # (m, d - 1)
    factors: Array  # (m, d - 1, d - 1), lower triangular

    def forward(self, z: Array) -> Array:
        """The first column is the scale's normal score, since Sobol points are evenest there."""
        scores, values = self._table
        u = np.interp(z[:, 0], scores, values)
        others = self._between(self.centres, place := self._place(u))
        for k in range(others.shape[1]):
            row = self._between(self.factors[:, k, : k + 1], place)
            others[:, k] += np.einsum("nk,nk->n", row, z[:, 1 : k + 2])
        return np.insert(others, self.held, u, axis=1)

    def backward(self, points: Array) -> tuple[Array, Array]:
        """The straightened points, and the log of the Jacobian of `forward`."""
        (scores, values), u = self._table, points[:, self.held]
        place = self._place(u)
        z = np.delete(points, self.held, axis=1) - self._between(self.centres, place)
        log = np.log(np.diff(values) / np.diff(scores))[np.searchsorted(values[1:-1], u)]
        for k in range(z.shape[1]):
            row = self._between(self.factors[:, k, : k + 1], place)
            z[:, k] = (z[:, k] - np.einsum("nk,nk->n", row[:, :k], z[:, :k])) / row[:, k]
            log += np.log(row[:, k])
        return np.insert(z, 0, np.interp(u, values, scores), axis=1), log

    def passes(self, mode: Mode) -> bool:
        """Whether a mode is part of the funnel, and not a peak of its own."""
        is_beside = self.stations[0] < mode.point[self.held] < self.stations[-1]
        z = self.backward(mode.point[None])[0][0, 1:]
        return not (mode.regular and is_beside and np.linalg.norm(z) > _NEAR)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Normal scores, and the scale at each. Straight lines carry on far past both ends."""
        u = np.linspace(*self.stations[[0, -1]], _SUBDIVISIONS * len(self.stations))
        masses = special.softmax(CubicSpline(self.stations, self.log_masses)(u))
        masses = np.maximum(masses, 1e-12)
        below, above = masses.cumsum() - masses / 2, masses[::-1].cumsum()[::-1] - masses / 2
        scores = np.where(below < above, special.ndtri(below), -special.ndtri(above))
        slope = np.ptp(u) / np.ptp(scores)
        return (
            np.concatenate([scores[:1] - 1e6, scores, scores[-1:] + 1e6]),
            np.concatenate([u[:1] - 1e6 * slope, u, u[-1:] + 1e6 * slope]),
        )

    def _place(self, u: Array) -> tuple[Array, Array]:
        at = np.interp(np.nan_to_num(u), self.stations, np.arange(len(self.stations)))
        left = np.minimum(at.astype(np.intp), len(self.stations) - 2)
        return left, (at - left)[:, None]

    @staticmethod
    def _between(table: Array, place: tuple[Array, Array]) -> Array:
        left, share = place
        return np.asarray(table[left] + share * np.diff(table, axis=0)[left])


def find_spine(density: Density, centre: Array, factor: Array) -> Spine | None:
    """Along the scale that most widens the others near `centre`, if it can be followed."""
    d, scales = density.dimension, np.flatnonzero(density.logarithmic).tolist()
    if not scales or density.remaining < 8 * _MOST_STATIONS * d * d:
        return None
    frames = {held: _led_by(held, factor) for held in scales}
    flares = {held: _flare(density, centre, frame) for held, frame in frames.items()}
    held = max(flares, key=flares.__getitem__)
    if flares[held] < _LEAST_FLARE:
        return None
    lead, basis = frames[held][:, 0], frames[held][:, 1:]
    stride, found = lead * min(0.8, _LONGEST_STEP / lead[held]), []
    for start, sign in ((centre, 1), (centre - stride, -1)):
        for station in _walk(density, held, start, sign * stride, basis):
            found.append(station)
            if station[1] < max(own[1] for own in found) - _DROP:
                break
    if len(found) < 4:
        return None
    spine = Spine(held, *map(np.array, zip(*sorted(found, key=lambda own: own[0]), strict=True)))
    is_whole = spine.log_masses[[0, -1]].max() < spine.log_masses.max() - _LEAST_DROP
    neck = spine.stations[spine.log_masses.argmax()] - spine.stations[0]
    return spine if is_whole and neck > _SHORTEST_NECK else None


def _led_by(held: int, factor: Array) -> Array:
    """The same normal, with only its first column moving this coordinate."""
    order = np.append(held, np.delete(np.arange(len(factor)), held))
    frame = np.empty(factor.shape)
    frame[order] = triangular(factor[order])
    return frame


def _flare(density: Density, centre: Array, frame: Array) -> float:
    """Judged from the curvature along each of the other axes, half an sd to either side."""
    middles = centre + np.array([[-0.5], [0.5]]) * frame[:, 0]
    steps = 0.1 * frame.T[1:, None]
    bends = 2 * density(middles) - density(middles + steps) - density(middles - steps)
    changes = np.log(bends[:, 0] / bends[:, 1]) / 2
    return abs(float(changes[np.isfinite(changes)].sum()))


def _walk(
    density: Density, held: int, point: Array, stride: Array, basis: Array
) -> Iterator[tuple[float, float, Array, Array]]:
    """Each station, its log mass and the others' normal, while they have a smooth peak."""
    last, guesses = None, point[None]
    for _ in range(_MOST_STATIONS):
        heights = density(guesses)
        best = [heights.argmax()]
        top = climb(density, guesses[best], heights[best], basis[None], rounds=20, within=0.1)
        if not top.converged[0]:
            return
        point, basis = top.points[0], top.bases[0]
        own = triangular(np.delete(basis, held, axis=0))
        yield point[held], top.logs[0] + np.log(np.diag(own)).sum(), np.delete(point, held), own
        guesses = np.stack([point, point + (stride if last is None else point - last)])
        guesses[:, held], last = point[held] + stride[held], point
