"""Nodes and weights for integrals and long sums whose mass lies near the ends of their range."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families.numerics.elementwise import Values, anywhere

_BLOCK = 40_000  # entries held at once
_HEAD = 1024  # terms at each end of a sum that are taken one by one
_PANELS = 48
_STRETCH = 6.0


def blocks(nodes: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Runs of `nodes` on a new leading axis, short enough to broadcast against `shape`."""
    length = max(1, _BLOCK // max(1, int(np.prod(shape))))
    for first in range(0, len(nodes), length):
        yield nodes[first : first + length].reshape(-1, *(1,) * len(shape))


def add_in_order(total: Values, terms: Array) -> Values:
    """Adds along the leading axis one term at a time, so that block length cannot matter."""
    terms[0] += total
    return np.cumsum(terms, axis=0)[-1]


@cache
def gauss_legendre(count: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def log_distance_rule(
    level: int, log_unit: Values, log_width: Values, shape: tuple[int, ...]
) -> Iterator[tuple[Values, Values, Values]]:
    """The nodes that `level` adds to a double-exponential rule on [0, width], perhaps infinite.

    Each is the log of its distance from 0, of its distance from `width`, and of its weight. The
    integral at one level is half that at the level before, plus the sum over these.
    """
    spacing = 0.25 / 2**level
    # The far side reaches exp(-60000), for a density that is singular there.
    grid = np.arange(-16, 60, spacing) if level == 0 else np.arange(spacing - 16, 60, 2 * spacing)
    for t in blocks(grid, shape):
        log_reach = log_unit + _STRETCH * np.sinh(t / _STRETCH)
        log_share_left = special.log_expit(log_width - log_reach)
        log_distance = np.minimum(log_reach + log_share_left, log_width)
        log_weight = log_distance + log_share_left + np.log(spacing * np.cosh(t / _STRETCH))
        yield log_distance, log_width + log_share_left, log_weight


def sum_rule(count: Values, shape: tuple[int, ...]) -> Iterator[tuple[Values, Values]]:
    """Whole offsets and weights that sum a smooth sequence over 0..count - 1, in bounded time."""
    count = np.minimum(count, 2.0**53)
    longest = int(np.max(count, initial=0, where=count > 0))
    for offset in blocks(np.arange(float(min(longest, _HEAD))), shape):
        yield offset, offset < count
    for back in blocks(np.arange(1.0, min(longest - _HEAD, _HEAD) + 1), shape):
        yield count - back, count - back >= _HEAD
    if anywhere(count > 2 * _HEAD):
        yield from _middle_of_sum(count, shape)


def _middle_of_sum(count: Values, shape: tuple[int, ...]) -> Iterator[tuple[Values, Values]]:
    """Euler and Maclaurin's midpoint formula, on panels that widen away from both ends."""
    long = count > 2 * _HEAD
    for offset, correction in ((_HEAD, 1 / 24), (_HEAD - 1, -1 / 24)):
        yield np.full((1, *shape), float(offset)), long * correction
        yield np.broadcast_to(count - 1 - offset, (1, *shape)), long * correction
    nodes, weights = gauss_legendre(12)
    ratio = np.where(long, count / (2 * _HEAD), 1.0) ** (1 / _PANELS)
    for index in blocks(np.arange(_PANELS * len(nodes)), shape):
        panel, node = np.divmod(index, len(nodes))
        edge = _HEAD * ratio**panel
        width = edge * (ratio - 1)
        position = edge - 0.5 + width * nodes[node]
        whole = np.floor(position)
        for shift, share in _cubic_shares(position - whole):
            weight = width * weights[node] * share
            yield whole + shift, weight
            yield count - 1 - whole - shift, weight


def _cubic_shares(u: Values) -> list[tuple[int, Values]]:
    """Lagrange's weights for the value at u from those at -1, 0, 1 and 2."""
    return [
        (-1, -u * (u - 1) * (u - 2) / 6),
        (0, (u + 1) * (u - 1) * (u - 2) / 2),
        (1, -(u + 1) * u * (u - 2) / 2),
        (2, (u + 1) * u * (u - 1) / 6),
    ]
