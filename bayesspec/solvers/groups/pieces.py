"""Adaptive Gauss-Legendre rules for many densities at once: for corners, long tails and modes.

A piece runs outwards from a knot, over u = knot + scale * sinh(t) for t between `low` and `high`.
Its scale is negative if it runs leftwards. Arrays have the pieces on axis 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from bayesspec.arrays import Array, log_sum, without_nan
from bayesspec.families import Distribution
from bayesspec.posterior.roots import gather, solve
from bayesspec.posterior.rules import leading
from bayesspec.posterior.transforms import Bijection
from bayesspec.solvers.groups.peaks import Curve

ORDER = 16
_NODES, _WEIGHTS = legendre.leggauss(ORDER)
_TO_SERIES = (legendre.legvander(_NODES, ORDER - 1) * (np.arange(ORDER) + 0.5)).T  # from masses
_MARKS = np.concatenate([[-1], _NODES, [1]])
_AT_MARKS = legendre.legvander(_MARKS, ORDER)
_CORE = 2.0  # in t: seven sds of a normal, which one piece can hold
_REACH = 36.0  # in t: far enough for a Cauchy tail
_MOST_SPLITS = 48


@dataclass(frozen=True, eq=False)
class Pieces:
    knot: Array
    scale: Array
    low: Array
    high: Array
    log_masses: Array  # (pieces, ORDER, ...)

    @cached_property
    def log_total(self) -> Array:
        return log_sum(log_sum(self.log_masses, 1), 0)


def _points(knot: Array, scale: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """One piece's nodes, on a new first axis, and the logs of their weights."""
    half = (high - low) / 2
    t = low + half * leading(1 + _NODES, knot.ndim)
    weights = np.abs(scale) * half * np.cosh(t) * leading(_WEIGHTS, knot.ndim)
    return knot + scale * np.sinh(t), np.log(weights)


def _first_spans(knots: Array, scales: Array) -> Array:
    """(pieces, 4, ...): from each knot halfway to its neighbours, and out along both tails."""
    # A knot beside a narrow peak needs that peak's scale.
    scales = 2 * np.array([np.min(scales + np.abs(knots - knot), axis=0) for knot in knots])
    order = np.argsort(knots, axis=0)
    knots, scales = np.take_along_axis(knots, order, 0), np.take_along_axis(scales, order, 0)
    zero, spans = np.zeros(knots.shape[1:]), []
    for end, side in ((0, -1), (-1, 1)):
        for low, high in ((0, _CORE), (_CORE, _REACH)):
            spans.append([knots[end], side * scales[end], zero + low, zero + high])
    for k, gap in enumerate(np.diff(knots, axis=0)):
        if gap.any():
            for end, side in ((k, 1), (k + 1, -1)):
                high = np.arcsinh(gap / 2 / scales[end])
                spans.append([knots[end], side * scales[end], zero, high])
    return np.array(spans)


def integrate(log_density: Curve, knots: Array, scales: Array, goal: float) -> Pieces:
    """Split each density's roughest piece until its series ends below `goal`, a share of the mass.

    That bounds the error of a cdf. The total, being a Gauss rule's, is right to about its square.
    """
    first = _first_spans(knots, scales)
    count, shape = len(first), first.shape[2:]
    spans = np.empty((count + _MOST_SPLITS, 4, *shape))
    logs = np.empty((len(spans), ORDER, *shape))
    sizes, roughness = np.empty((2, len(spans), *shape))

    def measured(span: Array) -> tuple[Array, Array, Array, Array]:
        u, log_weights = _points(*span)
        knot, scale, low, high = span
        start = knot + scale * np.sinh(low + 1e-6 * (high - low))
        heights = np.fmax(log_density(np.concatenate([u, start[None]])), -np.inf)
        own = heights[:-1] + log_weights
        # A peak far narrower than its scale said can hide between the knot and the first node.
        hidden = np.where(heights[-1] > heights[0] + 1, heights[-1] + log_weights[0], -np.inf)
        top = np.nan_to_num(own.max(axis=0), neginf=0)
        masses = np.exp(own - top)
        tail = np.abs(np.einsum("kn,n...->k...", _TO_SERIES[-2:], masses)).sum(axis=0)
        # Rounding alone roughens a log density of great size, or a piece that is very short.
        noise = 1e-13 * np.abs(top) + 1e-14 * np.abs(u[0] / (u[-1] - u[0]))
        tail = np.fmax(tail - noise, 0)
        return span, own, top + np.log(masses.sum(axis=0)), np.fmax(top + np.log(tail), hidden)

    for k, span in enumerate(first):
        spans[k], logs[k], sizes[k], roughness[k] = measured(span)
    while count < len(spans):
        if not (roughness[:count].max(axis=0) - log_sum(sizes[:count], 0) > np.log(goal)).any():
            break
        worst = roughness[:count].argmax(axis=0)
        knot, scale, low, high = np.take_along_axis(spans, worst[None, None], 0)[0]
        middle = np.minimum((low + high) / 2, 2 * low + _CORE)
        inner, outer = (
            measured(np.array([knot, scale, *ends])) for ends in ((low, middle), (middle, high))
        )
        for store, kept, added in zip((spans, logs, sizes, roughness), inner, outer, strict=True):
            places = worst.reshape((1,) * (store.ndim - worst.ndim) + shape)
            np.put_along_axis(store, places, kept[None], 0)
            store[count] = added
        count += 1
    knot, scale, low, high = np.moveaxis(spans[:count], 1, 0)
    return Pieces(knot, scale, low, high, logs[:count])


class Piecewise(Distribution):
    """The distribution of `bijection.value(u)`, by each piece's Legendre series."""

    def __init__(self, pieces: Pieces, bijection: Bijection) -> None:
        self.bijection, self.pieces = bijection, pieces
        self.masses = without_nan(np.exp(pieces.log_masses - pieces.log_total))
        self.line = np.arange(pieces.knot[0].size).reshape(pieces.knot.shape[1:])
        # From here on, pieces are numbered line by line and from left to right.
        spans = np.array([pieces.knot, pieces.scale, pieces.low, pieces.high])
        ends = pieces.knot + pieces.scale * np.sinh(spans[2:])
        self.count = len(pieces.knot)
        order = np.argsort(ends.mean(axis=0).reshape(self.count, -1), axis=0)
        self._order = (order * self.line.size + self.line.ravel()).T.ravel()
        self._spans = spans.reshape(4, -1)[:, self._order]
        self._starts = ends.min(axis=0).ravel()[self._order]
        self._totals = self.masses.sum(axis=1).ravel()[self._order]
        totals = self._totals.reshape(-1, self.count)
        self._before = (np.cumsum(totals, axis=1) - totals).ravel()

    @cached_property
    def _series(self) -> Array:
        series = np.einsum("kn,pn...->kp...", _TO_SERIES, self.masses)
        return series.reshape(ORDER, -1)[:, self._order]

    @cached_property
    def _integrals(self) -> Array:
        return legendre.legint(self._series, lbnd=-1)

    def _last_at_most(self, marks: Array, x: Array) -> Array:
        """Each line's last piece whose mark is at most x, by bisection."""
        first = self.line * self.count
        piece = np.broadcast_to(first, np.broadcast_shapes(first.shape, np.shape(x)))
        for stride in 2 ** np.arange(self.count.bit_length())[::-1]:
            ahead = np.minimum(piece + stride, first + self.count - 1)
            piece = np.where(marks[ahead] <= x, ahead, piece)
        return piece

    def _located(self, u: Array) -> tuple[Array, Array]:
        """The piece, and the place in it from -1 to 1."""
        piece = self._last_at_most(self._starts, u)
        knot, scale, low, high = self._spans[:, piece]
        place = 2 * (np.arcsinh((u - knot) / scale) - low) / (high - low) - 1
        return piece, without_nan(place).clip(-1, 1)

    def support(self) -> tuple[Array, Array]:
        return self.bijection.value(np.array(-np.inf)), self.bijection.value(np.array(np.inf))

    def cdf(self, x: Array) -> Array:
        piece, place = self._located(self.bijection.coordinate(x))
        inside = legendre.legval(place, self._integrals[:, piece], tensor=False)
        inside = np.where(self._spans[1, piece] > 0, inside, self._totals[piece] - inside)
        return np.clip(self._before[piece] + inside, 0, 1)

    def sf(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def logpdf(self, x: Array) -> Array:
        u = self.bijection.coordinate(x)
        piece, place = self._located(u)
        knot, scale, low, high = self._spans[:, piece]
        height = legendre.legval(place, self._series[:, piece], tensor=False)
        slope = (high - low) / 2 * np.hypot(scale, u - knot)
        log = np.log(height / slope) - self.bijection.log_slope(u)
        return np.where((high > low) & (log < np.inf), log, -np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        p = np.clip(p, 1e-10, 1 - 1e-10)
        piece = self._last_at_most(self._before, p)
        knot, scale, low, high = self._spans[:, piece]
        inside = p - self._before[piece]
        series = self._integrals[:, piece]
        series[0] -= np.where(scale > 0, inside, self._totals[piece] - inside)
        # The series is steep and curved over a whole piece, but nearly straight between two marks.
        excess = np.tensordot(_AT_MARKS, series, 1)
        mark = np.clip((excess < 0).sum(axis=0) - 1, 0, len(_MARKS) - 2)
        before, after = gather(excess, np.array([mark, mark + 1]))
        place = solve(
            lambda t: legendre.legval(t, series, tensor=False),
            *(_MARKS[mark], _MARKS[mark + 1], np.minimum(before, 0), np.maximum(after, 0)),
            1e-7,
        )
        return self.bijection.value(knot + scale * np.sinh(low + (high - low) * (place + 1) / 2))

    @cached_property
    def _nodes(self) -> Array:
        own = self.pieces
        u = _points(own.knot, own.scale, own.low, own.high)[0]
        return self.bijection.value(np.moveaxis(u, 0, 1))

    def _average(self, values: Array) -> Array:
        """NaN where the terms have not died away by the ends of the rule."""
        terms = np.where(self.masses > 0, self.masses * values, 0)
        last = np.where(self.pieces.high == _REACH, np.abs(terms[:, -1]), 0).sum(axis=0)
        ends = last < 1e-7 * np.abs(terms).sum(axis=(0, 1)) + 1e-300
        return np.where(ends, terms.sum(axis=(0, 1)), np.nan)

    def mean(self) -> Array:
        return self._average(self._nodes)

    def variance(self) -> Array:
        return self._average((self._nodes - self.mean()) ** 2)
