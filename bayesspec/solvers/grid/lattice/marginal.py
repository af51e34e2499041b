"""One coordinate's distribution: the lines' densities, added up on a line of its own."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Marginal
from bayesspec.posterior.sinc import SincLines
from bayesspec.solvers.grid.lattice.lines import MARGIN, Rows
from bayesspec.solvers.grid.lattice.patch import Patch

_CHUNK = 40_000
_FIRST = np.zeros((), dtype=np.intp)
_TOP_WAVES = np.pi * np.linspace(0.92, 1, 4)


class Projection:
    """A patch's mass at equal steps of k, where u = centre + scale * sinh(start + rate * k)."""

    def __init__(
        self, patch: Patch, coordinate: int, rows: Callable[[int], Rows], log_total: float
    ) -> None:
        lattice, frame = patch.lattice, patch.lattice.frame
        slopes = frame.factor[coordinate]
        # Along any other axis, the coordinate would jump by more than a step between lines.
        axis = int(np.argmax(np.abs(slopes) * lattice.spacing))
        self._centre = frame.centre[coordinate]
        self._scale = abs(slopes[axis]) * frame.stretch[axis]
        self._rate = lattice.spacing[axis] / frame.stretch[axis]
        self._start = lattice.offset[axis] * self._rate
        node_masses = np.exp(patch.log_masses - log_total)
        self.weight = float(node_masses.sum())

        aligned = np.count_nonzero(slopes) == 1
        steps = patch.index[:, axis] if aligned else self._steps(patch.points[:, coordinate])
        low = int(np.floor(steps.min())) - MARGIN
        count = int(np.ceil(steps.max())) + MARGIN + 1 - low
        self._start += low * self._rate
        self.positions = self._centre + self._scale * np.sinh(
            self._start + self._rate * np.arange(count)
        )
        if aligned:
            self.masses = np.bincount(steps - low, node_masses, count)
        else:
            self.masses = self._summed(patch, rows(axis), coordinate, axis)
        self._sinc = SincLines(self.masses[None])

    def cdf(self, u: Array) -> Array:
        return self.weight * self._sinc.cdf(_FIRST, self._steps(u))

    def curves(self, u: Array) -> tuple[Array, Array]:
        cdf, pdf = self._sinc.curves(_FIRST, self._steps(u))
        return self.weight * cdf, self.weight * pdf / self._step_length(u)

    @cached_property
    def ripple(self) -> float:
        """The size of the shortest waves; the still shorter ones that are lost are smaller."""
        waves = np.exp(1j * _TOP_WAVES[:, None] * np.arange(len(self.masses)))
        return float(np.abs((waves * self.masses).sum(axis=1)).max())

    def _steps(self, u: Array) -> Array:
        return (np.arcsinh((u - self._centre) / self._scale) - self._start) / self._rate

    def _step_length(self, u: Array) -> Array:
        return self._rate * np.hypot(self._scale, u - self._centre)

    def _summed(self, patch: Patch, rows: Rows, coordinate: int, axis: int) -> Array:
        lattice, frame = patch.lattice, patch.lattice.frame
        scale = frame.factor[coordinate, axis] * frame.stretch[axis]
        t = lattice.positions(rows.origins)
        starts = t[:, axis] / frame.stretch[axis]
        t[:, axis] = 0
        bases = frame.points(t)[:, coordinate]
        weights = rows.masses.sum(axis=1)
        heights = np.zeros(len(self.positions))
        size = max(1, _CHUNK // max(len(heights), rows.masses.shape[1]))
        for first in range(0, len(weights), size):
            chunk = slice(first, first + size)
            z = (self.positions - bases[chunk, None]) / scale
            places = (np.arcsinh(z) - starts[chunk, None]) / self._rate
            along = SincLines(rows.masses[chunk]).interpolant(np.arange(len(z))[:, None], places)
            heights += (weights[chunk, None] * along / np.sqrt(1 + z * z)).sum(axis=0)
        return heights * self._step_length(self.positions) / (abs(scale) * self._rate)


class LatticeMarginal(Marginal):
    def __init__(self, projections: list[Projection]) -> None:
        self.projections = projections
        self.edges = reduce(np.union1d, [part.positions for part in projections])
        self.error = 1.0  # until it has been compared with a coarser one

    def cdf(self, u: Array) -> Array:
        return np.asarray(np.minimum(sum(part.cdf(u) for part in self.projections), 1))

    def sf(self, u: Array) -> Array:
        return np.asarray(sum(part.weight - part.cdf(u) for part in self.projections))

    def pdf(self, u: Array) -> Array:
        return self.curves(u)[1]

    def curves(self, u: Array) -> tuple[Array, Array]:
        cdf, pdf = self.projections[0].curves(u)
        for more, denser in (part.curves(u) for part in self.projections[1:]):
            cdf, pdf = cdf + more, pdf + denser
        return np.minimum(cdf, 1), pdf

    def cdf_error(self, u: Array) -> Array:
        return np.full(np.shape(u), self.error)

    def ripple(self) -> float:
        return sum(part.ripple for part in self.projections)
