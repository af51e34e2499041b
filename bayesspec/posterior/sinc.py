"""Distributions from equally spaced density values, by sinc interpolation (Stenger, 1993)."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.special import sici

from bayesspec.arrays import Array, clipped
from bayesspec.posterior.roots import unit_root

_LONGEST_BY_MATRIX = 96
_SERIAL_MULTIPLICATIONS = 200_000
_BOTH_ENDS = np.arange(2)

# From the value and two derivatives at each end of [0, 1] to a quintic's coefficients.
_HERMITE = np.array(
    [
        [1, 0, 0, -10, 15, -6],
        [0, 1, 0, -6, 8, -3],
        [0, 0, 0.5, -1.5, 1.5, -0.5],
        [0, 0, 0, 10, -15, 6],
        [0, 0, 0, -4, 7, -3],
        [0, 0, 0, 0.5, -1, 0.5],
    ]
)
_SLOPES = _HERMITE[:, 1:] * np.arange(1, 6)
_BOTH = np.stack([_HERMITE, np.pad(_SLOPES, ((0, 0), (0, 1)))], axis=-1)


class SincLines:
    """One distribution over t in [0, K - 1] for each row of `values`, which is (lines, K).

    A row must fall to nothing at both ends. `line` broadcasts with `t`. Accuracy is absolute.
    """

    def __init__(self, values: Array, knots: int = 4) -> None:
        """With `knots` to a step, between which quintics stand in for the series."""
        self._knots = knots
        totals = values.sum(axis=1, keepdims=True)
        self._last = values.shape[1] - 1
        self._table = _tabulate(values / np.where(totals > 0, totals, 1), knots).reshape(-1, 3)

    def cdf(self, line: Array, t: Array) -> Array:
        return self._as_cdf(_horner(*self._quintic(line, t, _HERMITE)), t)

    def curves(self, line: Array, t: Array) -> tuple[Array, Array]:
        """`cdf` and `pdf`."""
        value, slope = _horner(*self._quintic(line, t, _BOTH))
        return self._as_cdf(value, t), np.maximum(self._as_density(slope, t), 0)

    def sf(self, line: Array, t: Array) -> Array:
        return 1 - self.cdf(line, t)

    def pdf(self, line: Array, t: Array) -> Array:
        return np.maximum(self.interpolant(line, t), 0)

    def interpolant(self, line: Array, t: Array) -> Array:
        """The pdf with its negative ripples kept, so that they cancel in a sum over lines."""
        return self._as_density(_horner(*self._quintic(line, t, _SLOPES)), t)

    def _as_cdf(self, value: Array, t: Array) -> Array:
        return clipped(value, t >= self._last, t > 0)

    def _as_density(self, slope: Array, t: Array) -> Array:
        return np.where((t < 0) | (t > self._last), 0.0, slope * self._knots)

    def quantile(self, line: Array, p: Array) -> Array:
        """By Newton's method on the quintic between the two knots that hold p."""
        first = line * (knots := (self._last + 1) * self._knots)
        after = np.searchsorted(self._ranks, 2 * line + p) - first
        knot = np.minimum(np.maximum(after - 1, 0), knots - self._knots - 1)
        coefficients = self._quintic(line, knot / self._knots, _HERMITE)[0]
        coefficients[0] -= p
        return (knot + unit_root(coefficients)[0]) / self._knots

    @cached_property
    def _ranks(self) -> Array:
        """The cdf at every knot, made to rise along each line and from one line to the next."""
        cdf = self._table[:, 0].reshape(-1, (self._last + 1) * self._knots).clip(0, 1)
        return (np.maximum.accumulate(cdf, axis=1) + 2 * np.arange(len(cdf))[:, None]).ravel()

    def _quintic(self, line: Array, t: Array, basis: Array) -> tuple[Array, Array]:
        position = np.fmin(np.fmax(t, 0), self._last) * self._knots
        knot = position.astype(np.intp)
        row = line * ((self._last + 1) * self._knots) + knot
        ends = self._table.take(row.reshape(-1, 1) + _BOTH_ENDS, axis=0).reshape(-1, 6)
        coefficients = serial_product(ends, basis.reshape(6, -1)).T
        return coefficients.reshape(*basis.shape[1:], *row.shape), position - knot


def _horner(coefficients: Array, x: Array) -> Array:
    value: Array = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def serial_product(left: Array, right: Array) -> Array:
    """`left @ right`; a modest one in blocks of rows too small to set BLAS threads spinning."""
    rows = max(1, _SERIAL_MULTIPLICATIONS // right.size)
    if len(left) <= rows or (rows < 32 and len(left) > 200):
        return left @ right
    product = np.empty((len(left), right.shape[1]))
    for start in range(0, len(left), rows):
        np.matmul(left[start : start + rows], right, out=product[start : start + rows])
    return product


def _tabulate(values: Array, knots: int) -> Array:
    """The cdf and its two derivatives at every knot of every line."""
    count = values.shape[1]
    if count <= _LONGEST_BY_MATRIX:
        return serial_product(values, _toeplitz(count, knots))
    size = min(m << (2 * count // m).bit_length() for m in (2, 3, 5))
    spectrum = np.fft.rfft(values, size)[:, None] * np.fft.rfft(_kernel(count, knots).T, size)
    return np.fft.irfft(spectrum, size)[..., count - 1 : 2 * count - 1].transpose(0, 2, 1)


@lru_cache(maxsize=32)
def _toeplitz(count: int, knots: int) -> Array:
    steps = np.arange(count)
    return _kernel(count, knots)[steps - steps[:, None] + count - 1].reshape(count, -1)


def _kernel(count: int, knots: int) -> Array:
    """What a unit value adds to the table, at each whole offset from 1 - count to count - 1."""
    x = np.arange((1 - count) * knots, count * knots) / knots
    sinc = np.sinc(x)
    slope = (np.cos(np.pi * x) - sinc) / np.where(x == 0, 1, x)
    columns = 0.5 + sici(np.pi * x)[0] / np.pi, sinc / knots, slope / knots**2
    return np.stack(columns, axis=1).reshape(2 * count - 1, -1)
