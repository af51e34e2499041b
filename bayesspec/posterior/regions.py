"""The mode and the highest-density interval of a smooth law, by Newton's method."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array, clipped
from bayesspec.families import Family
from bayesspec.posterior.chart import NEIGHBOURS, parabola
from bayesspec.posterior.transforms import Bijection, between

SIDES = np.array([-1, 1])[:, None, None]
SETTLED = 2e-6  # a rise in the log density, and so about the next step, in sds
STEP = 1e-4  # of a difference, in scales
STENCIL = np.array([0, -STEP, STEP])[:, None, None, None]
# From points (3, 2, batch, element): the cdf at the first two, and the log density at them all.
Curves = Callable[[Array], tuple[Array, Array]]


def summit(
    log_density: Callable[[Array], Array], x: Array, logs: Array, tolerance: float
) -> Array | None:
    """The peak that three points bracket, or None if parabolas do not settle on it."""
    first, last = x[0], x[2]
    for turn in range(5):
        (left, right), falls = x[1:] - x[:-1], logs[1] - logs[::2]
        shift, bend = parabola(left, right, *falls)
        vertex = x[1] + shift
        is_close = (bend * shift * shift < SETTLED) & (bend * left * right < tolerance)
        if turn and (is_close & (bend > 0)).all():
            return np.asarray(vertex)
        x = vertex + np.sqrt(tolerance / 8 / bend) * NEIGHBOURS
        if not ((first < x[0]) & (x[2] < last)).all():
            break
        logs = log_density(x)
    return None


def family_region(dist: Family, mode: Array, central: Array, level: float) -> Array | None:
    """Its two ends, or None where it is U-shaped or the search does not settle.

    `central` holds the median between the ends of the central interval.
    """
    low, high = dist.support()
    at_end, ends = (mode == low) | (mode == high), central[::2]
    if at_end.any():
        p = (mode != low) * (1 - level) + np.array([0, level])[:, None, None]
        ends = np.where(at_end, dist.quantile(p, np.maximum(1 - p, 0)).reshape(ends.shape), ends)
    left, middle, right = dist.logpdf(central)
    settled = at_end | ((np.abs(left - right) < 1e-10) & (middle > left - 1e-10))
    if settled.all():
        return ends

    def curves(x: Array) -> tuple[Array, Array]:
        return dist.cdf(x[0]), dist.logpdf(x)

    found = levelled(curves, between(low, high), central, mode, level, 1e-10)
    return None if found is None else np.where(settled, ends, found)


def levelled(
    curves: Curves, bijection: Bijection, central: Array, mode: Array, level: float, goal: float
) -> Array | None:
    """Newton's method on both ends: equal densities, and `level` of the mass between."""
    u, peak = bijection.coordinate(central), bijection.coordinate(mode)
    scale = (u[2] - u[0]) / 4
    # Both ends move as the mode does, the nearer one more. The weights suit betas and gammas.
    shift, lean = peak - u[1], u[0] + u[2] - 2 * u[1]
    u = u[::2] + shift * np.exp(SIDES * clipped((0.75 * shift + 0.8 * lean) / scale, -2, 2))
    offsets = scale * STENCIL
    for _ in range(12):
        x = bijection.value(u + offsets)
        cdf, (log, before, after) = curves(x)
        # Both are changes across the stencil, whose width is then the unit of the step.
        rise, mass = after - before, np.exp(log) * (x[2] - x[1])
        if np.count_nonzero(rise * SIDES < 0) < rise.size:
            return None
        uneven, short = log[1] - log[0], level - (cdf[1] - cdf[0])
        step = (rise[::-1] * short + mass[::-1] * uneven) * (
            2 * STEP / (rise[0] * mass[1] - rise[1] * mass[0])
        )
        moved = u + step * scale
        u = np.where((moved - peak) * (u - peak) > 0, moved, (u + peak) / 2)
        if np.abs(step).max() ** 2 < goal:
            return bijection.value(u)
    return None
