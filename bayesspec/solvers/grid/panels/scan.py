"""Finding the mass on a line: a wide scan, then a zoom on each of its local maxima."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bayesspec.arrays import Array, clipped, distinct
from bayesspec.solvers.grid.survey import subdivided, surveyed
from bayesspec.solvers.grid.tails import DEPTHS, Horizon, Tail
from bayesspec.solvers.grid.target import (
    EPSILON,
    LOG_RANGE,
    Density,
    impossible,
    spread_evenly,
)

_MOST_ZOOMS = 120
_SIDES = np.array([[-1], [1]])
_FAR_DECADES = np.arange(16.0, 101, 7)
_FAR_LOGS = np.array([45.0, 60, 80, 110, 160, 240, 350, 500, LOG_RANGE])


@dataclass(frozen=True, eq=False)
class Scan:
    positions: Array  # ascending
    logs: Array
    peaks: Array  # positions of the local maxima, the most massive first
    widths: Array  # of each peak, about one sd
    log_masses: Array  # of each peak, roughly
    kinks: Array  # those the target knows, and walls found beside a peak
    tails: list[Tail]


def scan(density: Density) -> Scan:
    """Raises if the density is nowhere positive, or is improper."""
    target = density.target
    logarithmic = target.logarithmic[0]
    kinks = distinct(target.kinks[np.abs(target.kinks) <= density.range[0]])
    horizons = horizons_past(density, kinks)
    probes = [horizon.positions(DEPTHS) for horizon in horizons]
    positions = distinct(np.concatenate([_first_positions(density, kinks), *probes]))
    logs = density(positions[:, None])
    if logs.max() == -np.inf:
        positions = subdivided(positions, density.affordable(1, 400, 200_000) // len(positions))
        logs = density(positions[:, None])
    if logs.max() == -np.inf:
        raise impossible()
    tails = [
        horizon.tail(0, probe[:, None], logs[positions.searchsorted(probe)])
        for horizon, probe in zip(horizons, probes, strict=True)
    ]
    for tail in tails:
        if tail.is_improper():
            raise tail.refusal(target)

    positions, logs = surveyed(
        density, lambda u: density(u[:, None]), positions, logs, _starts(density)
    )
    positions, logs, peaks = _zoom(density, positions, logs)
    widths = np.array([_width(positions, logs, peak) for peak in peaks])
    widths = np.maximum(widths, resolution(positions[peaks], logarithmic))
    log_masses = logs[peaks] + np.log(widths)
    order = np.argsort(-log_masses)
    walls = positions[peaks[_steep_sides(logs, peaks).any(axis=0)]]
    if len(kinks):
        apart = np.abs(walls[:, None] - kinks).min(axis=1)
        walls = walls[apart > 4 * resolution(walls, logarithmic)]
    return Scan(
        positions,
        logs,
        positions[peaks[order]],
        widths[order],
        log_masses[order],
        np.union1d(kinks, walls),
        tails,
    )


def horizons_past(density: Density, others: Array) -> list[Horizon]:
    starts = _starts(density)
    known = np.concatenate([starts, others])
    return [Horizon.past(known, starts[0], sign, density.target.logarithmic[0]) for sign in (-1, 1)]


def tails_past(density: Density, scan: Scan, bulk: Array, peak: float) -> list[Tail]:
    """The two tails, beyond the starts, the kinks and the bulk: the scan's, if those are."""
    tails = []
    known = np.concatenate([bulk, scan.kinks])
    for horizon, tail in zip(horizons_past(density, known), scan.tails, strict=True):
        if not np.count_nonzero(horizon.depths(tail.points[:1, 0]) > DEPTHS[0] / 2):
            probes = horizon.positions(DEPTHS)[:, None]
            tail = horizon.tail(0, probes, density(probes))
        tails.append(replace(tail, peak=peak))
    return tails


def resolution(positions: Array, logarithmic: bool) -> Array:
    """How far rounding may have moved a position on its way to the parameter."""
    return 16 * EPSILON * np.maximum(np.abs(positions), 1 if logarithmic else 1e-100)


def _starts(density: Density) -> Array:
    starts = density.target.starts[:, 0]
    starts = clipped(starts[np.isfinite(starts)], -density.range[0], density.range[0])
    return starts if len(starts) else np.zeros(1)


def _first_positions(density: Density, kinks: Array) -> Array:
    logarithmic = density.target.logarithmic[0]
    share = density.searchable(1e-3, 24, 200)
    starts = spread_evenly(distinct(_starts(density)), density.affordable(0.2, 32, 2000))
    kinks = spread_evenly(kinks, density.affordable(0.02, 16, 1000))
    known = distinct(np.concatenate([starts, kinks]))
    beside = resolution(kinks, logarithmic)
    between = subdivided(known, max(2 * share // len(known), 2 if len(kinks) else 1))
    return np.concatenate(
        [between, kinks - beside, kinks + beside, _all_scales(logarithmic, share // 2)]
    )


@cache
def _all_scales(logarithmic: bool, count: int) -> Array:
    if logarithmic:
        outward = np.append(np.linspace(0, 6, count) ** 2, _FAR_LOGS)
    else:
        outward = 10 ** np.append(np.linspace(-12, 12, count), _FAR_DECADES)
    return np.concatenate([-outward, [0], outward])


def _zoom(density: Density, positions: Array, logs: Array) -> tuple[Array, Array, Array]:
    """Add points beside each local maximum until its neighbours are nearly as high."""
    parts = density.affordable(1e-4, 4, 32)
    most = density.affordable(0.05, 6, 200)
    fractions = np.arange(1, parts) / parts
    for _ in range(_MOST_ZOOMS):
        peaks = _local_maxima(logs, most)
        gaps = np.stack([peaks - 1, peaks])[_steep_sides(logs, peaks)]
        lows, widths = positions[gaps], positions[gaps + 1] - positions[gaps]
        wide = widths > 2 * resolution(lows, density.target.logarithmic[0])
        if not wide.any():
            break
        added = (lows[wide, None] + widths[wide, None] * fractions).ravel()
        positions, first = np.unique(np.append(positions, added), return_index=True)
        logs = np.append(logs, density(added[:, None]))[first]
    return positions, logs, _local_maxima(logs, most)


def _local_maxima(logs: Array, most: int) -> Array:
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    peaks = np.flatnonzero((logs > padded[:-2]) & (logs >= padded[2:]))
    return peaks[np.argsort(-logs[peaks], kind="stable")[:most]]


def _steep_sides(logs: Array, peaks: Array) -> Array:
    """(2, peaks): whether the point on the left, and on the right, is much lower."""
    neighbours = clipped(peaks + _SIDES, 0, len(logs) - 1)
    return logs[peaks] - logs[neighbours] > 1 + 1e-13 * np.abs(logs[peaks])


def _width(positions: Array, logs: Array, peak: int) -> float:
    """How far the density stays near this peak's height, on the wider side."""
    width = 0.0
    for side in (slice(peak, None), slice(peak, None, -1)):
        distances, change = np.abs(positions[side] - positions[peak]), logs[peak] - logs[side]
        end = int(np.argmax(np.abs(change) > 0.5))
        if end:
            width = max(width, distances[end - 1], distances[end] / np.sqrt(2 * abs(change[end])))
    return width
