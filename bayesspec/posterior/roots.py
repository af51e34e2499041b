"""Roots and turning points of many functions of one variable at once, at any scale."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array, clipped

Function = Callable[[Array], Array]
LARGEST, SMALLEST = 1.7e308, 1e-320


def middle(low: Array, high: Array) -> Array:
    """Halfway; by order of magnitude where the ends are of very different sizes."""
    low, high = clipped(low, -LARGEST, LARGEST), clipped(high, -LARGEST, LARGEST)
    sizes, halfway = (np.abs(low), np.abs(high)), low / 2 + high / 2
    near, far = np.maximum(np.minimum(*sizes), SMALLEST), np.maximum(*sizes)
    geometric = np.copysign(np.sqrt(near) * np.sqrt(far), halfway)
    spans_zero = (low < 0) & (high > 0)
    return np.where(
        spans_zero, halfway * (far <= 1e100), np.where(far > 1e3 * near, geometric, halfway)
    )


def solve(f: Function, a: Array, b: Array, fa: Array, fb: Array, precision: float = 1e-12) -> Array:
    """The point between a and b where f changes sign, to `precision` of their distance.

    False position with the Anderson-Björck (1973) scaling, and bisection where that stalls.
    Each entry stops by itself, so no answer depends on its neighbours.
    """
    a, b, fa, fb = np.broadcast_arrays(a, b, fa, fb)
    done = (a == b) | (fa == 0) | (fb == 0) | np.isnan(a + 0 * np.sign(b))
    root = np.where(fa == 0, a, b)
    width, size = np.abs(b - a), np.minimum(np.abs(fa), np.abs(fb))
    plain = (width <= 1e3 * np.maximum(np.minimum(np.abs(a), np.abs(b)), SMALLEST)) | (a * b < 0)
    enough = np.where(plain & (width < 1e100), precision * width, 0.0)
    stalled, last = np.zeros(a.shape, dtype=bool), fb
    for _ in range(200):
        if done.all():
            break
        x = a - fa * ((b - a) / (fb - fa))
        x = np.where(np.abs(fb) < np.abs(fa), b - fb * ((b - a) / (fb - fa)), x)
        low, high = np.minimum(a, b), np.maximum(a, b)
        bisect = stalled | ~((x > low) & (x < high))
        if (bisect & ~done).any():
            x = np.where(bisect, middle(low, high), x)
        x = np.where(done, root, x)
        fx = f(x)
        reach = np.maximum(enough, np.where(plain, 4e-16, precision) * np.abs(x))
        # The next secant step says how far off x is, unless f jumps or is far from straight.
        step = np.abs(fx * ((x - b) / (fx - last)))
        settled = (step <= reach) & (np.abs(fx) <= 1e-3 * size) & np.isfinite(last)
        root = np.where(done, root, x)
        done = done | (fx == 0) | settled | (high - low <= 2 * reach) | (x <= low) | (x >= high)
        same = (fx > 0) == (fb > 0)
        shrink = 1 - fx / fb
        stalled = ~bisect & ~(np.abs(fx) < 0.5 * np.minimum(np.abs(fa), np.abs(last)))
        a, fa = np.where(same, a, b), np.where(same, fa * np.where(shrink > 0, shrink, 0.5), fb)
        b, fb, last = x, fx, fx
    return root


def unit_root(coefficients: Array) -> tuple[Array, Array]:
    """Where polynomials, constant term first, are zero between 0 and 1; and their slopes there."""
    rise = coefficients[1:].sum(axis=0)
    root = np.fmax(np.fmin(-coefficients[0] / rise, 1), 0)
    for _ in range(8):
        value, slope = coefficients[-1], np.zeros(())
        for coefficient in coefficients[-2::-1]:
            value, slope = value * root + coefficient, slope * root + value
        before, root = root, clipped(root - np.where(slope * rise > 0, value / slope, 0), 0, 1)
        if not np.count_nonzero(np.abs(root - before) > 1e-6):
            break
    return root, slope


def first_true(mask: Array) -> tuple[Array, Array]:
    """Along axis 0, the positions of the true entries, padded; and which of those are real."""
    count = int(mask.sum(axis=0).max(initial=0))
    if count <= 1:
        positions = mask.argmax(axis=0)[None][:count]
    else:
        positions = np.argsort(~mask, axis=0, kind="stable")[:count]
    return positions, gather(mask, positions)


def gather(table: Array, positions: Array) -> Array:
    """`table[positions]` along axis 0, with the other axes broadcast."""
    if table.size == len(table):
        return table.ravel()[positions]
    if table.shape[1:] != positions.shape[1:]:
        return np.take_along_axis(table, positions, axis=0)
    columns = table[0].size
    return table.take(positions * columns + np.arange(columns).reshape(table.shape[1:]))


def crossings(f: Function, scan: Array, values: Array, level: Array | float = 0.0) -> Array:
    """Where f passes `level`, ascending along axis 0 and padded with inf. `values` is f(scan)."""
    above = ~(values <= level)
    cell, real = first_true(above[:-1] != above[1:])
    if not len(cell):
        return np.empty((0, *above.shape[1:]))
    a, b = gather(scan, cell), gather(scan, cell + 1)
    fa, fb = (np.fmin(gather(values, k) - level, np.inf) for k in (cell, cell + 1))
    roots = solve(lambda t: np.fmin(f(t) - level, np.inf), np.where(real, a, b), b, fa, fb)
    return np.where(real, roots, np.inf)


def turning_points(f: Function, scan: Array, values: Array) -> Array:
    """The peaks and troughs that the scan brackets, padded with scan points."""
    rise = np.diff(values, axis=0)
    noise = 1e-11 * np.abs(values[1:-1])
    # A peak midway between two points leaves them level, so look one further.
    ahead = rise[1:].copy()
    ahead[:-1] = np.where(np.abs(rise[1:-1]) > noise[:-1], rise[1:-1], rise[2:])
    turns = (rise[:-1] * np.sign(ahead) < -noise) & (np.abs(ahead) > noise)
    cell, real = first_true(turns)
    if not len(cell):
        return np.empty((0, *values.shape[1:]))
    low, high = gather(scan, cell), gather(scan, cell + 2)
    step = 1e-5 * (high - low)
    centre, top, climb = gather(scan, cell + 1), gather(values, cell + 1), gather(rise, cell)

    def slope(t: Array) -> Array:
        after = f(t + step)
        change = after - f(t - step)
        # On level ground at the foot of a peak, head for the highest point known.
        is_lost = (change == 0) & ((after - top) * np.sign(climb) < 0)
        return np.where(is_lost, 1e-5 * climb * np.sign(centre - t), change)

    low, high = low + step, high - step
    at_low, at_high = slope(low), slope(high)
    real = real & (np.sign(at_low) * np.sign(at_high) < 0)
    return solve(slope, np.where(real, low, high), high, at_low, at_high, 1e-8)


def joined(*tables: Array) -> Array:
    """Tables stacked along axis 0, with the other axes broadcast."""
    shapes = {table.shape[1:] for table in tables}
    if len(shapes) == 1:
        return np.concatenate(tables)
    whole, start = np.empty((sum(map(len, tables)), *np.broadcast_shapes(*shapes))), 0
    for table in tables:
        whole[start : (start := start + len(table))] = table
    return whole
