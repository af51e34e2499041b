"""Peaks of many sequences at once, among whole numbers too many to list."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array

FARTHEST = 2.0**24

_ZOOMS, _PARTS = 8, 8


def probes(first: float, last: float, count: int) -> Array:
    """About `count` whole numbers on each side of a range, whose gaps grow from 1."""
    steps = np.unique(np.round(np.geomspace(count / 8, FARTHEST, count) - count / 8 + 1))
    return np.concatenate([first - steps[::-1], last + steps])


def peaks_among(logs_at: Callable[[Array], Array], x: Array) -> tuple[Array, Array, Array]:
    """The numbers tried, the logs (number, sequence) there, and which of those are local maxima.

    The gaps beside each maximum are divided, since a peak may stand far above its probe.
    """
    logs, most = logs_at(x), len(x)
    for _ in range(_ZOOMS):
        near = _are_peaks(logs).any(axis=1)
        gaps = np.flatnonzero((near[1:] | near[:-1]) & (np.diff(x) > 1))[: most // _PARTS + 2]
        if not len(gaps):
            break
        inner = x[gaps, None] + np.diff(x)[gaps, None] * np.arange(1, _PARTS) / _PARTS
        added = np.setdiff1d(np.round(inner), x)
        order = np.argsort(x := np.append(x, added))
        x, logs = x[order], np.concatenate([logs, logs_at(added)])[order]
    return x, logs, _are_peaks(logs)


def _are_peaks(logs: Array) -> Array:
    """A rise must be more than rounding, which a level stretch is full of."""
    padded = np.pad(logs, ((1, 1), (0, 0)), constant_values=-np.inf)
    return np.asarray((logs - 1e-9 * (1 + np.abs(logs)) > padded[:-2]) & (logs >= padded[2:]))
