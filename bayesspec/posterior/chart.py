"""Quantiles, mode and highest-density region of a law, from a table that refines itself."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array, clipped, without_nan
from bayesspec.posterior.roots import first_true, gather, joined, middle, solve

START = np.array([-6, -4, -3, -2.3, -1.7, -1.1, -0.55, 0, 0.55, 1.1, 1.7, 2.3, 3, 4, 6])[
    :, None, None
]
MOST_ENDS = 12  # a region in more pieces than this is not worth polishing
WOBBLE = 1e-3  # of an interpolated density, as a share of it
NEAR_END = np.array([1e-12, 1e-6, 1e-3])[:, None, None]
NEIGHBOURS = np.arange(-1, 2)[:, None, None]
# From points (probe, batch, element) to the cdf and, if asked, the density.
Measure = Callable[[Array, bool], tuple[Array, Array]]


def probit(p: Array) -> Array:
    return special.ndtri(clipped(p, 1e-308, 1 - 1e-16))


def parabola(left: Array, right: Array, drop_left: Array, drop_right: Array) -> tuple[Array, Array]:
    """From a point's distances to two neighbours, and the falls to them: the way to the vertex,
    and the fall at a unit distance from it."""
    rise = drop_left / left
    bend = (rise + drop_right / right) / (left + right)
    return (rise / bend - left) / 2, bend


def start_points(centre: Array, scale: Array, low: Array, high: Array, steps: Array) -> Array:
    """Even steps of scale, which turn geometric as they near an end."""
    scale = np.maximum(scale, 1e-14 * np.abs(centre) + 1e-300)
    end = np.where(steps < 0, low, high)
    room, step = end - centre, steps * scale
    if not (is_near := np.abs(room) < np.maximum(12 * scale, 2 * np.abs(step))).any():
        return centre + step
    bent = end - room * np.exp(-np.minimum(step / room, 30))
    # Halfway to geometric where there is some room, as suits a gamma; wholly where there is not.
    bent = np.where(np.abs(step) < 0.5 * np.abs(room), centre + step * (1 - step / room / 4), bent)
    return np.where(is_near, np.where(room == 0, end, bent), centre + step)


class Chart:
    """Sorted points with the cdf and density of a law's continuous part, for each column."""

    def __init__(
        self,
        measure: Measure,
        points: Array,
        low: Array,
        high: Array,
        noise: float,
        ripple: float,
        turns: int,
    ) -> None:
        self.measure, self.noise, self.ripple = measure, noise, ripple
        self.turns = turns  # of refinement, for the mode or a region
        self.reach = max(1e-4, 20 * noise)  # the mass that may lie beyond the outermost points
        # A cdf's ripple is still a percent of the density where the tail is many times its size.
        self.blur = max(noise, min(100 * noise, 1e-4))
        self.low, self.high = (end + np.zeros((1, *points.shape[1:])) for end in (low, high))
        span = points[-1] - points[0]
        for end, inner in ((self.low, points[0]), (self.high, points[-1])):
            if (near := np.abs(gap := inner - end) < span).any():
                points = joined(points, np.where(near, end + gap * NEAR_END, inner))
        self.x = np.sort(points, axis=0)
        self.cdf, self.pdf = self._measured(self.x)

    def _measured(self, points: Array) -> tuple[Array, Array]:
        cdf, pdf = self.measure(points, True)
        return cdf, np.fmin(np.fmax(pdf, 0), 1e300)

    def add(self, points: Array) -> None:
        cdf, pdf = self._measured(points)
        x = joined(self.x, points)
        order = np.argsort(x, axis=0, kind="stable")
        self.x, self.cdf = gather(x, order), gather(joined(self.cdf, cdf), order)
        self.pdf = gather(joined(self.pdf, pdf), order)
        vars(self).pop("trusted", None)

    def resolve(self) -> None:
        """Split each cell that holds much of the mass, or not the mass its ends suggest."""
        for turn in range(min(30, 2 * self.turns)):
            x, cdf, pdf = self.x, self.cdf, self.pdf
            mass, width = cdf[1:] - cdf[:-1], x[1:] - x[:-1]
            suggested = width * _log_mean(pdf[:-1], pdf[1:])
            scores = special.ndtri(clipped(cdf, self.reach, 1 - self.reach))
            coarse = scores[1:] - scores[:-1] > 1.1
            coarse |= np.abs(mass - suggested) > 0.2 * mass + 20 * max(self.reach, self.noise)
            coarse |= self._may_outdo_top(mass / width)
            coarse &= (mass > self.reach) & (len(x) < 6 * self.turns + 30)
            points = []
            if np.count_nonzero(coarse):
                size = np.abs(halves := middle(x[:-1], x[1:]))
                cell, real = first_true(coarse & (width > 1e-9 * size) & (size > 1e-290))
                points.append(np.where(real, gather(halves, cell), x[:1]))
            growth = 2.0 ** (2**turn if turn < 8 else 256)
            for tail, edge, end in ((cdf[:1], x[:1], self.low), (1 - cdf[-1:], x[-1:], self.high)):
                if not np.count_nonzero(tail > self.reach):
                    continue
                stride = np.minimum((x[-1:] - x[:1]) * growth / 2, 1e300 - np.abs(edge))
                further = edge + np.sign(end) * stride
                further = np.where(np.isfinite(end), end + (edge - end) / (8 * growth), further)
                if (open_ended := (tail > self.reach) & (further != edge) & (further != end)).any():
                    points.append(np.where(open_ended, further, edge))
            if not points or not len(fresh := joined(*points)):
                return
            self.add(fresh)

    def _may_outdo_top(self, mean: Array) -> Array:
        """Cells that may hide a rival peak: their density bulges, or they flank a lesser peak."""
        pdf, least = self.trusted, 1 + max(WOBBLE, self.ripple)
        left, right, top = pdf[:-1], pdf[1:], pdf.max(axis=0)
        centre, edge = 1.5 * mean - (left + right) / 4, np.maximum(left, right)  # of a parabola
        is_peak = np.zeros(pdf.shape, dtype=bool)
        is_peak[1:-1] = pdf[1:-1] >= np.maximum(pdf[:-2], pdf[2:])
        is_open = (is_peak[:-1] | is_peak[1:]) & (edge > 1.02 * least * np.minimum(left, right))
        is_open |= centre > least * edge
        return np.asarray(is_open & (np.maximum(centre, edge) > top / 2) & (edge < top))

    @cached_property
    def trusted(self) -> Array:
        """The density, held level where it is noise, with ties broken towards the middle."""
        pdf, cdf = self.pdf, self.cdf
        if self.noise:
            pdf = _held_level(pdf, cdf, self.blur)
        if np.count_nonzero(pdf[[0, -1]] > pdf[[1, -2]]):  # a pole with next to no mass is no peak
            held = _held_level(pdf, cdf, self.reach)
            pdf = np.where(held < held.max(axis=0) / 2, held, pdf)
        if self.ripple or self.noise:  # so slight a dip is no reason to split a region
            banks = np.minimum(np.maximum.accumulate(pdf), np.maximum.accumulate(pdf[::-1])[::-1])
            pdf = np.where(pdf > (0.9 if self.ripple else 1 - WOBBLE) * banks, banks, pdf)
        return pdf * (1 - 1e-11 * np.abs(cdf - 0.5))

    def is_flat(self) -> Array:
        inside = np.where((self.cdf > 1e-3) & (self.cdf < 1 - 1e-3), self.pdf, np.nan)
        return np.fmin.reduce(inside) > (1 - 1e-9) * self.trusted.max(axis=0)

    def has_one_peak(self) -> bool:
        change = self.trusted[1:] / self.trusted[:-1]
        has_fallen = np.logical_or.accumulate(change < 1 - 1e-9)
        return not np.count_nonzero(has_fallen & (change > 1 + 1e-9))

    def fades(self, level: float) -> bool:
        """Whether the density at both ends is well below that at the region's edge."""
        pdf, is_central = self.trusted, np.abs(self.cdf - 0.5) < level / 2
        floor = np.minimum.reduce(np.where(is_central, pdf, np.inf))
        return bool(((10 * np.maximum(pdf[0], pdf[-1]) < floor) & (floor < np.inf)).all())

    def round_top(self) -> tuple[Array, Array] | None:
        """The highest point between its neighbours, with log densities, if it is in the bulk."""
        peak = self.trusted.argmax(axis=0)[None]
        if not (np.abs(gather(self.cdf, peak) - 0.5) < 0.499).all():
            return None
        around = clipped(peak + NEIGHBOURS, 0, len(self.x) - 1)
        return gather(self.x, around), np.log(gather(self.pdf, around))

    def mode(self, tolerance: float) -> Array:
        apart: Array | float = 0.0  # a neighbour any nearer would show only noise
        enough = max(tolerance, self.ripple)
        for turn in range(self.turns + 1):
            log = np.log(self.trusted)
            peak = log.argmax(axis=0)[None]
            at = gather(self.x, peak)
            before = np.maximum((self.x < at - apart).sum(axis=0)[None] - 1, 0)
            after = np.minimum((self.x <= at + apart).sum(axis=0)[None], len(log) - 1)
            left, right = at - gather(self.x, before), gather(self.x, after) - at
            drop_left, drop_right = (gather(log, peak) - gather(log, k) for k in (before, after))
            shift = parabola(left, right, drop_left, drop_right)[0]
            vertex = np.where(np.isfinite(shift), at + shift, at)
            tail = gather(self.cdf, peak)
            outermost = np.minimum(tail, 1 - tail) <= max(1e-7, self.blur)
            outermost |= (gather(self.cdf, before) <= self.blur) & (tail < 1e-3) & (self.noise > 0)
            outermost |= (
                (gather(self.cdf, after) >= 1 - self.blur) & (tail > 1 - 1e-3) & (self.noise > 0)
            )
            outermost |= (left == 0) | (right == 0)
            drop = np.maximum(drop_left, drop_right)
            done = outermost | (drop < enough) | (left + right < 1e-9 * np.abs(at))
            if done.all() or turn == self.turns:
                break
            # No wider than would end the search, if the vertex proves right.
            share = clipped(np.sqrt(np.minimum(drop / 64, enough / drop / 12)), 7e-4, 0.05)
            step = np.minimum(np.minimum(left, right) / 2, (left + right) * share)
            apart = np.where(done, apart, step / 4)
            wider = np.where(left > right, at - left / 3, at + right / 3)
            self.add(np.where(done, at, joined(vertex - step, vertex, vertex + step, wider)))
        end = np.where(tail < 0.5, self.low, self.high)
        close = np.abs(at - end) < self.x[-1:] - self.x[:1]
        return np.where(outermost, np.where(close, end, at), vertex)[0]

    def region(self, level: Array | float, tolerance: float) -> Array:
        """The ends of the highest-density intervals, ascending and padded with NaN."""
        for turn in range(self.turns + 1):
            x, pdf = self.x, self.trusted
            cdf = joined(np.zeros((1, 1, 1)), self.cdf[1:-1], np.ones((1, 1, 1)))
            height = _height(pdf, np.maximum(np.diff(cdf, axis=0), 0), level)
            above = pdf >= height
            cell, real = first_true(above[:-1] != above[1:])
            a, b, fa, fb = (gather(t, cell + k) for t in (x, pdf) for k in (0, 1))
            gap = np.abs(np.log(fb / fa))
            share = np.where(
                np.isfinite(gap) & (gap > 1e-7),
                np.log(height / fa) / np.log(fb / fa),
                (height - fa) / (fb - fa),
            )
            ends = a + (b - a) * clipped(share, 0, 1)
            mass = gather(cdf, cell + 1) - gather(cdf, cell)
            done = ~real | (gap * mass < tolerance / 30) | (b - a < 1e-10 * np.abs(ends))
            if done.all() or turn == self.turns or (turn and len(cell) > MOST_ENDS):
                break
            step = (b - a) * clipped(gap / 16, 1e-3, 0.05)
            fresh = [clipped(ends + side * step, a, b) for side in (-1, 1)]
            if turn or (gap[real] > 3).any():
                fresh.append(middle(a, b))
            self.add(joined(*[np.where(done, x[:1], points) for points in fresh]))
        for end in (self.low, self.high):  # a grid's density stops just short of its bounds
            ends = np.where(height * np.abs(ends - end) < self.blur, end, ends)
        span = x[-1:] - x[:1]
        first = np.where(x[:1] - self.low < span, self.low, x[:1])
        last = np.where(self.high - x[-1:] < span, self.high, x[-1:])
        outer = [np.where(above[:1], first, np.nan), np.where(above[-1:], last, np.nan)]
        ends = joined(outer[0], np.where(real, ends, np.nan), outer[1])
        return _without_slits(np.sort(ends, axis=0))


def _held_level(pdf: Array, cdf: Array, tail: float) -> Array:
    """The density, kept from rising again within this much of either tail."""
    inner = np.abs(cdf - 0.5) < 0.5 - tail
    first = gather(pdf, inner.argmax(axis=0)[None])
    last = gather(pdf[::-1], inner[::-1].argmax(axis=0)[None])
    return np.where(inner, pdf, np.minimum(pdf, np.where(cdf < 0.5, first, last)))


def _without_slits(ends: Array) -> Array:
    """Intervals joined across a gap too narrow to be told from a flaw in the density."""
    if len(ends) < 4:
        return ends
    widths = np.diff(ends, axis=0)
    is_slit = widths[1::2] < 1e-3 * np.fmax.reduce(widths[::2])
    for side in (ends[1:-1:2], ends[2::2]):
        side[is_slit] = np.nan
    return np.sort(ends, axis=0)


def _log_mean(a: Array, b: Array) -> Array:
    ratio = np.log(b / a)
    curved = np.isfinite(ratio) & (np.abs(ratio) > 1e-6)
    return np.where(curved, (b - a) / ratio, (a + b) / 2)


def _height(pdf: Array, mass: Array, level: Array | float) -> Array:
    """The density above which `level` of the mass lies, taking it as exponential in each cell."""
    lower, upper = np.minimum(pdf[:-1], pdf[1:]), np.maximum(pdf[:-1], pdf[1:])
    width = np.maximum(upper - lower, 1e-300)
    heights = np.sort(pdf, axis=0)
    low, high = np.zeros((2, 1, *pdf.shape[1:]), dtype=np.intp)
    high += len(pdf) - 1

    def above(position: Array) -> Array:
        height = gather(heights, position)
        share = np.where(lower >= height, 1, clipped((upper - height) / width, 0, 1))
        return (mass * share).sum(axis=0, keepdims=True)

    if pdf[0].size == 1:  # one column: try every height at once
        every = np.where(
            lower >= heights[:, None], 1, clipped((upper - heights[:, None]) / width, 0, 1)
        )
        low += clipped(((mass * every).sum(axis=1) >= level).sum() - 1, 0, len(pdf) - 2)
        high = low + 1
    while (high - low > 1).any():
        half = (low + high) // 2
        enough = above(half) >= level
        low, high = np.where(enough, half, low), np.where(enough, high, half)
    more, less = above(low), above(high)
    share = clipped(without_nan((more - level) / (more - less)), 0, 1)
    return gather(heights, low) + share * (gather(heights, high) - gather(heights, low))


def invert(
    cdf: Callable[[Array], Array],
    p: Array,
    x: Array,
    known: Array,
    atoms: Sequence[tuple[Array, Array]],
    precision: float,
) -> Array:
    """Quantiles, from ascending points `x` that start and end at the support's ends."""
    cell = clipped((known[:, None] < p).sum(axis=0) - 1, 0, len(x) - 2)
    a, b, target = gather(x, cell), gather(x, cell + 1), probit(p)
    fa, fb = (probit(gather(known, k)) - target for k in (cell, cell + 1))
    for value, chance in atoms:
        reached = cdf(value + np.zeros((1, *x.shape[1:])))
        on_it = (reached - chance < p) & (p <= reached + 1e-14)
        a, b = np.where(on_it, value, a), np.where(on_it, value, b)
    return solve(lambda t: probit(cdf(t)) - target, a, b, fa, fb, precision)
