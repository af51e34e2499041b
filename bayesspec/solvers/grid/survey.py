"""Looking along a line for peaks, closely enough that looking closer finds no more."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array, distinct
from bayesspec.solvers.grid.target import Density

_FEW_PEAKS = 4
_SECONDS = 1.0  # for one line that proves to have many
_MOST_POINTS = 150_000


def subdivided(positions: Array, parts: int) -> Array:
    fractions = np.arange(max(parts, 1)) / max(parts, 1)
    inner = positions[:-1, None] + (positions[1:] - positions[:-1])[:, None] * fractions
    return distinct(np.concatenate([inner.ravel(), positions[-1:]]))


def peaks_of(logs: Array) -> Array:
    """The inner local maxima that are more than rounding, highest first."""
    middle, lower = logs[1:-1], np.minimum(logs[:-2], logs[2:])
    is_peak = (middle > logs[:-2]) & (middle >= logs[2:])
    peaks = 1 + np.flatnonzero(is_peak & (middle - lower > 1e-6 + 1e-10 * np.abs(middle)))
    return peaks[np.argsort(-logs[peaks], kind="stable")]


def surveyed(
    density: Density, along: Callable[[Array], Array], positions: Array, logs: Array, span: Array
) -> tuple[Array, Array]:
    """More positions within `span`, for as long as they show more peaks, as a frequency's do.

    If the budget ends first, the density is marked as unsurveyed.
    """
    most = min(density.affordable(_SECONDS, 1000, _MOST_POINTS), density.remaining // 2)
    known = _FEW_PEAKS
    while True:
        peaks = peaks_of(logs)
        peaks = peaks[(positions[peaks] >= span.min()) & (positions[peaks] <= span.max())]
        if len(peaks) <= 1.2 * known:
            return positions, logs
        # Only gaps near a peak are divided, so a stretch that is resolved soon drops out.
        gaps = np.unique(np.clip(peaks[:, None] + np.arange(-4, 4), 0, len(positions) - 2))
        if len(positions) + 2 * len(gaps) > most:
            density.unsurveyed |= len(peaks) > len(positions) / 20
            return positions, logs
        added = (positions[gaps, None] + np.diff(positions)[gaps, None] * [0.31, 0.64]).ravel()
        positions, first = np.unique(np.append(positions, added), return_index=True)
        logs, known = np.append(logs, along(added))[first], len(peaks)
