"""The modes of many densities of one variable at once."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.posterior.rules import leading

type Curve = Callable[[Array], Array]  # the log densities; it broadcasts over leading axes

_PATIENCE, _MOST_STEPS = 4, 40
_SCANNED = 121
_MOST_PEAKS = 8
_LOWEST_PEAK = 40.0  # log units under the highest


def least_scale(centre: Array) -> Array:
    """A density any narrower is lost in the rounding of its centre."""
    return 1e-11 * np.abs(centre) + 1e-150


def climb(log_density: Curve, centre: Array, scale: Array) -> tuple[Array, Array]:
    """The mode and scale of each of many densities, roughly: Newton's method on a wide stencil."""
    centre, scale = np.broadcast_arrays(centre, scale)
    stencil = leading(np.array([-0.5, 0, 0.5]), centre.ndim)
    done = np.zeros(centre.shape, dtype=bool)
    best, best_scale, best_log = centre, scale, np.full(centre.shape, -np.inf)
    last_move, last_growth = np.zeros((2, *centre.shape))
    reach, pace = np.full(centre.shape, np.inf), np.ones(centre.shape)
    for attempt in range(_MOST_STEPS):
        left, here, right = log_density(centre + scale * stencil)
        slope, bend = right - left, 4 * (2 * here - left - right)
        concave = (bend > 0) & (bend < np.inf)
        newton = np.where(concave, slope / bend, 3 * np.sign(without_nan(slope)))
        growth = np.where(concave, -np.log(bend) / 2, np.where(np.isfinite(slope), 1.1, -1.6))
        fell = here < best_log - 1
        is_near = (np.abs(newton) < 0.3 * np.exp(growth)) & (np.abs(growth) < 0.3)
        if attempt >= _PATIENCE:  # a cliff or a flat top has no exact answer
            is_level = (here > np.maximum(left, right) - 0.3) & (
                np.abs(growth) < min(attempt / 8, 2)
            )
            done |= is_level & ~fell & ~is_near
        is_near &= ~fell
        is_lost = (best_log == -np.inf) & ~(here > -np.inf) & np.isnan(slope)

        # Far down an exponential wall Newton's steps are all alike, so they are doubled.
        move = scale * np.where(np.isfinite(slope), newton.clip(-50, 50), np.sign(newton) / 2)
        crawls = (move * last_move > 0) & (np.abs(slope) > 8) & (attempt > 1)
        move = np.where(crawls & (np.abs(move) < 2 * np.abs(last_move)), 2 * last_move, move)
        reach = np.where(fell, np.abs(centre - best) / 3, 1.5 * reach)
        move = np.where(fell, 0, np.clip(move, -reach, reach))
        pace = np.where(growth * last_growth < -0.5, pace / 2, np.minimum(1.3 * pace, 1))
        resized = np.maximum(scale * np.exp(pace * growth.clip(-6, 2)), np.abs(move) / 8)

        best_scale = np.where(here > best_log, scale, best_scale)
        best, best_log = np.where(here > best_log, centre, best), np.fmax(here, best_log)
        target = np.where(fell, best, centre + move)
        centre = np.where(done | ~np.isfinite(target), centre, target)
        scale = np.where(done, scale, np.where(fell, np.minimum(best_scale, reach), resized))
        last_move, last_growth = move, np.where(fell, 0, growth)
        done |= is_near | is_lost | (scale <= least_scale(centre))
        scale = np.maximum(scale, least_scale(centre))
        if done.all():
            break
    return np.where(done, centre, best), np.where(done, scale, best_scale)


def is_concave(log_density: Curve, centre: Array, scale: Array) -> bool:
    """A sum of concave curves has one mode and short tails, however they are moved."""
    offsets = 2 * np.sinh(np.linspace(-3, 3, 25))
    logs = log_density(centre + scale * leading(offsets, centre.ndim))
    slopes = np.diff(logs, axis=0) / leading(np.diff(offsets), centre.ndim)
    return not (np.diff(slopes, axis=0) > 1e-6 * (1 + np.abs(slopes[1:]))).any()


def scan(log_density: Curve, centre: Array, scale: Array, marks: Array) -> tuple[Array, Array]:
    """(peaks, ...) modes and scales. The highest mode fills the places of those a density lacks."""
    offsets = leading(2 * np.sinh(np.linspace(-6, 6, _SCANNED)), centre.ndim)
    marks = np.where(np.isfinite(marks), marks, centre + scale * offsets[0])
    positions = np.sort(np.concatenate([centre + scale * offsets, marks]), axis=0)
    logs = np.array([log_density(u) + np.zeros(centre.shape) for u in positions])
    is_peak = (logs[1:-1] > logs[:-2] + 1e-9) & (logs[1:-1] >= logs[2:])
    heights = np.where(is_peak, logs[1:-1], -np.inf)
    order = np.argsort(-heights, axis=0, kind="stable")[:_MOST_PEAKS]
    found = np.take_along_axis(heights, order, 0) > -np.inf
    # With no peak the density rises for ever, and the climb stops where it has levelled off.
    starts = np.where(found, np.take_along_axis(positions[1:-1], order, 0), centre)
    gaps = np.take_along_axis(positions[2:] - positions[:-2], order, 0)
    widths = np.where(found, gaps / 4, scale)
    kept = max(1, found.sum(axis=0).max())
    modes, scales = climb(log_density, starts[:kept], widths[:kept])
    logs = log_density(modes)
    real = found[:kept] & (logs > logs.max(axis=0) - _LOWEST_PEAK)
    first = np.argsort(~real, axis=0, kind="stable")[: max(1, real.sum(axis=0).max())]
    first = np.where(np.take_along_axis(real, first, 0), first, first[:1])
    return np.take_along_axis(modes, first, 0), np.take_along_axis(scales, first, 0)
