"""The highest-density interval of a named family, which has at most one peak."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families import Family
from bayesspec.posterior.transforms import between

STENCIL = np.array([0, -1e-4, 1e-4])[:, None, None, None]


def family_region(dist: Family, level: float, shape: tuple[int, int]) -> Array | None:
    """Its two ends, or None where it is U-shaped or the search does not settle."""
    if (mode := dist.mode()) is None:
        return None
    low, high = dist.support()
    at_end = (mode == low) | (mode == high)
    below = np.where(at_end, (mode != low) * (1 - level), (1 - level) / 2)
    p = below + np.array([0, level / 2, level])[:, None, None]
    x = np.reshape(dist.quantile(p, np.maximum(1 - p, 0)) + np.zeros(shape), (3, *shape))
    if at_end.all():
        return np.asarray(x[::2])
    left, middle, right = dist.logpdf(x)
    settled = at_end | ((np.abs(left - right) < 1e-10) & (middle > left - 1e-10))
    if settled.all():
        return np.asarray(x[::2])
    found = None if np.isnan(mode).any() else _levelled(dist, x, mode, level)
    return None if found is None else np.where(settled, x[::2], found)


def _levelled(dist: Family, quantiles: Array, mode: Array, level: float) -> Array | None:
    """Newton's method on both ends: equal densities, and `level` of the mass between."""
    bijection = between(*dist.support())
    u, peak = bijection.coordinate(quantiles), bijection.coordinate(mode)
    scale = (u[2] - u[0]) / 4
    u = u[::2] + (peak - u[1]) * np.array([1.5, 0.7])[:, None, None]
    for _ in range(12):
        log, before, after = dist.logpdf(bijection.value(u + scale * STENCIL))
        slope = (after - before) / (2e-4 * scale)
        density = np.exp(log + bijection.log_slope(u))
        cdf = dist.cdf(bijection.value(u))
        uneven, short = log[1] - log[0], level - (cdf[1] - cdf[0])
        step = (slope[::-1] * short + density[::-1] * uneven) / (
            slope[0] * density[1] - slope[1] * density[0]
        )
        if not np.all((slope[0] > 0) & (slope[1] < 0)):
            return None
        u = np.where((u + step - peak) * (u - peak) > 0, u + step, (u + peak) / 2)
        if np.all(np.abs(step) < 1e-6 * scale):
            return bijection.value(u)
    return None
