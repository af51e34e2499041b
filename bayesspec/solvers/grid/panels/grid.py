"""The grid for one dimension."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.posterior.grid import Grid, Lines, Marginal, Nodes
from bayesspec.solvers.grid.accuracy import Yardstick, advise
from bayesspec.solvers.grid.panels.axis import Axis
from bayesspec.solvers.grid.panels.cells import Cells, OnlyLine
from bayesspec.solvers.grid.panels.chebyshev import Panels, evaluate, refine
from bayesspec.solvers.grid.panels.gauss import REACH, gauss_nodes
from bayesspec.solvers.grid.panels.scan import scan, tails_past
from bayesspec.solvers.grid.tails import Probes, Sizes
from bayesspec.solvers.grid.target import Density, rounding

_TOP_LEVEL = 7
_NEGLIGIBLE = 23.0  # the log of a share of a mean


@dataclass(frozen=True, eq=False)
class _Emphasis:
    """The log of how much more than its mass each v matters."""

    positions: Array = field(default_factory=lambda: np.zeros(1))
    logs: Array = field(default_factory=lambda: np.zeros(1))

    def __call__(self, v: Array) -> Array:
        return np.interp(v, self.positions, self.logs)


def integrate_panels(density: Density, tolerance: float) -> Grid:
    axis = Axis(density, scan(density))
    edges = axis.first_edges()
    panels = evaluate(axis, edges[:-1], edges[1:])
    return PanelGrid(axis, panels, tolerance, _Emphasis())


class PanelGrid(Grid):
    method = "panels"
    dimension = 1

    def __init__(self, axis: Axis, panels: Panels, tolerance: float, emphasis: _Emphasis) -> None:
        self.tolerance = tolerance
        self._axis = axis
        self._emphasis = emphasis
        cells = Cells(axis, self._refined(panels, 0))
        self._cells = {0: cells}
        self._nodes: dict[int, Nodes] = {}
        self._lines: dict[int, Lines] = {}
        self.log_evidence = cells.log_evidence
        self.evidence_error = cells.mass_error + rounding(cells.log_evidence)
        self.error = self._error(cells)
        self.advice = advise(axis.density, self.error, tolerance, self._cause(cells))

    def nodes(self, level: int) -> Nodes | None:
        if level not in self._nodes and level <= _TOP_LEVEL:
            cells = self._cells_at(int(level > 0))
            emphasis = self._emphasis(cells.positions).max(axis=1)
            coarse, self._nodes[max(level, 0)] = gauss_nodes(cells, emphasis, max(level, 0))
            if level <= 0:
                self._nodes[-1] = coarse
        return self._nodes.get(level)

    def marginal(self, coordinate: int, level: int) -> Marginal | None:
        return self._cells_at(level) if level <= 2 else None

    def lines(self, axis: int, level: int) -> Lines | None:
        if level not in self._lines and (marginal := self.marginal(0, level)):
            self._lines[level] = OnlyLine(marginal)
        return self._lines.get(level)

    @cached_property
    def _probes(self) -> tuple[Probes, Array, Array, Array]:
        """With a few cells' positions, the log masses that they stand for, and their errors."""
        cells, axis = self._cells[0], self._axis
        tail_masses = np.minimum(cells.below[1:], cells.above[:-1])
        stride = np.where(tail_masses > 1e-20, max(2, (tail_masses > 1e-20).sum() // 40), 6)
        chosen = np.flatnonzero((np.arange(len(stride)) % stride == 0) & (cells.masses > 0))
        v = (cells.cuts[chosen] + cells.cuts[chosen + 1]) / 2
        spans = np.gradient(v) if len(v) > 1 else np.ones(1)
        log_masses = np.log(cells.masses[chosen] / np.diff(cells.cuts)[chosen] * spans)
        bulk = axis.to_u(v[log_masses > log_masses.max() - 4])
        tails = tails_past(axis.density, axis.scan, bulk, axis.top)
        return Probes(axis.to_u(v)[:, None], tails), v, log_masses, cells.errors[chosen]

    def widened(self, sizes: Sizes) -> tuple[Grid, Array]:
        probes, v, log_masses, errors = self._probes
        log_sizes, diverges = probes.examine(sizes)
        overflows = log_sizes == np.inf
        log_sizes[overflows] = -np.inf
        relative = log_sizes - np.fmax(log_sum(log_sizes + log_masses[:, None]), -1e300)
        shares = np.exp(relative + log_masses[:, None])
        # A mean that has not converged where doubles end cannot be given.
        last = np.zeros(overflows.shape, dtype=bool)
        last[[0, -1]] = (log_masses[[0, -1], None] < -100) | (np.abs(v[[0, -1], None]) > 100)
        last[:-1] |= overflows[1:]
        last[1:] |= overflows[:-1]
        exists = ~diverges.any(axis=0) & ~(last & (shares > self.tolerance / 100)).any(axis=0)
        exists &= ~overflows[log_masses > -REACH].any(axis=0)

        earlier = self._emphasis(v)
        emphasis = np.maximum(relative[:, exists].max(axis=1, initial=0), earlier)
        matters = log_masses + emphasis > -_NEGLIGIBLE
        is_reached = (emphasis - earlier)[matters].max(initial=0) < REACH - _NEGLIGIBLE
        doubt = (errors @ shares[:, exists]).max(initial=0)
        if is_reached and doubt <= self.error:
            return self, exists
        panels = self._cells[0].panels
        return PanelGrid(self._axis, panels, self.tolerance, _Emphasis(v, emphasis)), exists

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self._axis.density.evaluations

    def _goal(self, level: int) -> float:
        return max(min(self.tolerance, 1e-4) * 1e-3 * 0.03**level, 1e-15)

    def _refined(self, panels: Panels, level: int) -> Panels:
        return refine(self._axis, panels, self._goal(level), self._emphasis, tails=level > 0)

    def _cells_at(self, level: int) -> Cells:
        if level not in self._cells:
            if level < 0:
                panels = self._cells[0].panels.shaken()
            else:
                panels = self._refined(self._cells_at(level - 1).panels, level)
            self._cells[level] = Cells(self._axis, panels)
        return self._cells[level]

    def _error(self, cells: Cells) -> float:
        yardstick = Yardstick(self._axis.to_u(cells.cuts), cells.below)
        return max(cells.mass_error, yardstick.interval_error(cells), self._goal(0))

    def _cause(self, cells: Cells) -> str:
        name = self._axis.density.target.names[0]
        if cells.unseen > cells.mass_error / 2:
            return f"{name} has mass beyond the range of floating point; use a less vague prior"
        if self._axis.density.remaining < 100:
            return "the budget ran out; raise solver.max_evaluations"
        return (
            f"rounding, or a spike in the density of {name}, limits the accuracy; "
            "centre and rescale the data, or loosen solver.tolerance"
        )
