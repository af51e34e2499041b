"""The interpolant, integrated over cells in each of which it varies little."""

from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss

from bayesspec.arrays import Array, distinct
from bayesspec.posterior.grid import Lines, Marginal
from bayesspec.solvers.grid.panels.axis import DEPTH, Axis
from bayesspec.solvers.grid.panels.chebyshev import Panels, log_cosh


@cache
def _legendre(count: int) -> tuple[Array, Array]:
    points, weights = leggauss(count)
    return (points + 1) / 2, weights / 2


_CELL_POINTS = 10
_FRACTIONS, _SHARES = _legendre(_CELL_POINTS)
_FRACTIONS_AND_END = np.append(_FRACTIONS, 1)


class Cells(Marginal):
    """Each tail is summed from its own end, so small probabilities keep their digits."""

    def __init__(self, axis: Axis, panels: Panels) -> None:
        self.axis = axis
        self.panels = panels
        self.cuts = _cuts(panels)
        self._panel = panels.locate(self.cuts[:-1])
        self.positions, masses = self.quadrature(self.cuts, _CELL_POINTS)
        self._total = masses.sum()
        self.weights = masses / self._total
        self.masses = self.weights.sum(axis=1)
        self.log_evidence = float(axis.top + np.log(axis.scale * self._total))
        self.unseen = axis.unseen_mass(self.log_evidence)
        self.edges = distinct(axis.to_u(self.cuts))
        self.below, self.above = _sums_from_each_end(self.masses)
        self.errors = panels.errors[self._panel] + 1e-13
        self._error_below, self._error_above = _sums_from_each_end(self.errors * self.masses)
        self.mass_error = float(self._error_below[-1]) + self.unseen

    def quadrature(self, cuts: Array, count: int) -> tuple[Array, Array]:
        """Gauss-Legendre positions and masses, in a row for each cell or part of one."""
        fractions, shares = _legendre(count)
        lows, highs = cuts[:-1, None], cuts[1:, None]
        v = lows + (widths := highs - lows) * fractions
        logs = self.panels.interpolate(self.panels.locate((lows + highs) / 2), v)
        return v, np.exp(logs + log_cosh(v)) * widths * shares

    @cached_property
    def table(self) -> tuple[Array, Array]:
        weights = self.weights.ravel()
        return self.axis.to_u(self.positions.ravel()), weights.cumsum() - weights / 2

    def cdf(self, u: Array) -> Array:
        return self.curves(u)[0]

    def curves(self, u: Array) -> tuple[Array, Array]:
        v, cell = self._locate(u)
        part, log = self._reaching(v, cell, self.cuts[cell])
        return np.minimum(self.below[cell] + part, 1), self._density(u, log)

    def sf(self, u: Array) -> Array:
        v, cell = self._locate(u)
        part = self._reaching(v, cell, self.cuts[cell + 1])[0]
        return np.minimum(self.above[cell + 1] - part, 1)

    def pdf(self, u: Array) -> Array:
        v, cell = self._locate(u)
        return self._density(u, self.panels.interpolate(self._panel[cell], v))

    def _density(self, u: Array, log: Array) -> Array:
        inside = (u >= self.edges[0]) & (u <= self.edges[-1])
        return np.where(inside, np.exp(log) / (self._total * self.axis.scale), 0.0)

    def cdf_error(self, u: Array) -> Array:
        v, cell = self._locate(u)
        below, above = self.below[cell + 1], self.above[cell]
        error = self._error_below[cell + 1] * above + self._error_above[cell] * below
        height = self.masses[cell] / (self.cuts[cell + 1] - self.cuts[cell])
        return error + self.unseen + height * self.axis.blur(v) / 8

    def _locate(self, u: Array) -> tuple[Array, Array]:
        v = np.minimum(np.maximum(self.axis.to_v(u), self.cuts[0]), self.cuts[-1])
        return np.asarray(v), self.cuts[1:-1].searchsorted(v, side="right")

    def _reaching(self, v: Array, cell: Array, start: Array) -> tuple[Array, Array]:
        """The integral from an end of its cell to each v, and the log density there."""
        width = v - start
        positions = start[..., None] + width[..., None] * _FRACTIONS_AND_END
        logs = self.panels.interpolate(self._panel[cell][..., None], positions)
        heights = np.exp(logs + log_cosh(positions))[..., :-1]
        return np.vecdot(heights, _SHARES) * (width / self._total), logs[..., -1]


class OnlyLine(Lines):
    """One dimension is one line, whose position is the coordinate."""

    def __init__(self, marginal: Marginal) -> None:
        self._marginal = marginal
        self.weights = np.ones(1)
        self.edges = marginal.edges

    def point(self, line: Array, t: Array) -> Array:
        return np.asarray(t + np.zeros_like(line))[..., None]

    def cdf(self, line: Array, t: Array) -> Array:
        return self._marginal.cdf(t + np.zeros_like(line))

    def sf(self, line: Array, t: Array) -> Array:
        return self._marginal.sf(t + np.zeros_like(line))

    def pdf(self, line: Array, t: Array) -> Array:
        return self._marginal.pdf(t + np.zeros_like(line))


def _sums_from_each_end(values: Array) -> tuple[Array, Array]:
    below, above = np.zeros((2, len(values) + 1))
    below[1:], above[-2::-1] = values.cumsum(), values[::-1].cumsum()
    return below, above


def _cuts(panels: Panels) -> Array:
    """The panels' ends, and cuts at equal steps of a measure of how much has changed."""
    v = panels.positions
    logs = panels.logs + log_cosh(v)
    drop = np.minimum(logs.max() - logs, DEPTH + 40)
    live = np.flatnonzero((drop < DEPTH).any(axis=1))
    kept = slice(live[0], live[-1] + 1)
    v, drop = v[kept], drop[kept]
    change = np.abs(np.diff(1.5 * np.sqrt(drop) + drop / 10)) + np.diff(v) / 1.5
    change[panels.errors[kept] >= 1] = 1e-3
    counts = np.ceil(change.sum(axis=1, keepdims=True))
    progress = np.append(0, np.cumsum(change * counts / change.sum(axis=1, keepdims=True)))
    cuts = np.interp(np.arange(counts.sum() + 1), progress, np.append(v[:, :-1], v[-1, -1]))
    cuts[np.append(0, np.cumsum(counts)).astype(int)] = np.append(v[:, 0], panels.highs[kept][-1])
    return distinct(cuts)
