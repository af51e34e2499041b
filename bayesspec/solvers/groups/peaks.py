"""The modes of many densities of one variable at once."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.rules import leading

Curve: TypeAlias = Callable[[Array], Array]  # the log densities; it broadcasts over leading axes

_MOST_PEAKS = 4
_LOWEST_PEAK = 40.0  # log units under the highest


def climb(log_density: Curve, centre: Array, scale: Array) -> tuple[Array, Array]:
    """The mode and scale of each of many densities: Newton's method, kept within a bracket."""
    centre, scale = np.broadcast_arrays(centre, scale)
    low, high = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf)
    done, stencil = (
        np.zeros(centre.shape, dtype=bool),
        leading(np.array([-0.5, 0, 0.5]), centre.ndim),
    )
    for _ in range(40):
        left, here, right = log_density(centre + scale * stencil)
        slope, bend = right - left, 4 * (2 * here - left - right)
        concave = (bend > 0) & np.isfinite(bend)
        resize = np.where(
            concave, np.clip(bend**-0.5, 0.05, 4), np.where(np.isfinite(slope), 3, 0.2)
        )
        # A wide stencil can misread the slope, so only a narrow one moves the bracket.
        sure = (np.abs(slope) > bend) & (resize > 0.5)
        low, high = (
            np.where(sure & (slope > 0), centre, low),
            np.where(sure & (slope < 0), centre, high),
        )
        step = np.where(concave, np.clip(slope / bend, -50, 50), 3 * np.sign(np.nan_to_num(slope)))
        step = np.where(
            concave & (np.abs(step) < 0.5) | (resize > 0.05), step, np.clip(step, -1, 1)
        )
        target = centre + scale * step
        target = np.where((target < low) | (target > high), (low + high) / 2, target)
        centre = np.where(done | ~np.isfinite(target), centre, target)
        scale = np.where(done, scale, scale * resize)
        done |= ((np.abs(step) < 0.3 * resize) & (np.abs(np.log(resize)) < 0.3)) | ~(
            here > -np.inf
        ) & ~(slope == slope)
        if done.all():
            break
    return centre, scale


def is_concave(log_density: Curve, centre: Array, scale: Array) -> bool:
    """A sum of concave curves has one mode and short tails, however they are moved."""
    offsets = 2 * np.sinh(np.linspace(-3, 3, 25))
    logs = log_density(centre + scale * leading(offsets, centre.ndim))
    slopes = np.diff(logs, axis=0) / leading(np.diff(offsets), centre.ndim)
    return not (np.diff(slopes, axis=0) > 1e-6 * (1 + np.abs(slopes[1:]))).any()


def scan(log_density: Curve, centre: Array, scale: Array, count: int) -> tuple[Array, Array]:
    """(peaks, ...) modes and scales, from a scan far past `scale`. The first fills empty places."""
    offsets = 2 * np.sinh(np.linspace(-6, 6, count))
    logs = np.array([log_density(centre + scale * offset) for offset in offsets])
    is_peak = (logs[1:-1] > logs[:-2] + 1e-9) & (logs[1:-1] >= logs[2:])
    heights = np.where(is_peak, logs[1:-1], -np.inf)
    order = np.argsort(-heights, axis=0, kind="stable")[:_MOST_PEAKS]
    found = np.take_along_axis(heights, order, 0) > -np.inf
    # With no peak the density rises for ever, and the climb stops where it has levelled off.
    starts = centre + scale * np.where(found, offsets[1:-1][order], 0)
    widths = scale * np.where(found, np.gradient(offsets)[1:-1][order], 1)
    kept = max(1, found.sum(axis=0).max())
    modes, scales = climb(log_density, starts[:kept], widths[:kept])
    logs = log_density(modes)
    real = found[:kept] & (logs > logs.max(axis=0) - _LOWEST_PEAK)
    first = np.argsort(~real, axis=0, kind="stable")[: max(1, real.sum(axis=0).max())]
    first = np.where(np.take_along_axis(real, first, 0), first, first[:1])
    return np.take_along_axis(modes, first, 0), np.take_along_axis(scales, first, 0)
