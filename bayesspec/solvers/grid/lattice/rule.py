"""One level of the lattice, and its error as judged from the level before."""

from functools import cached_property, partial

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.posterior.grid import Nodes
from bayesspec.solvers.grid.accuracy import Yardstick
from bayesspec.solvers.grid.lattice.lines import LatticeLines, Rows
from bayesspec.solvers.grid.lattice.marginal import LatticeMarginal, Projection
from bayesspec.solvers.grid.lattice.patch import Patch

_SAFETY = 3.0
_FAR_LEVERAGE = 30
_INTERPOLATION_ERROR = 1e-12


class Rule:
    """A patch for each group of modes."""

    def __init__(self, patches: list[Patch], drop: float) -> None:
        self.patches = [patch for patch in patches if len(patch.index)]
        self.all_patches = patches
        self.drop = drop
        self.dimension: int = patches[0].index.shape[1]
        self.log_masses = np.concatenate([patch.log_masses for patch in patches])
        self.size = len(self.log_masses)
        self.closed = self.size > 0 and all(patch.closed for patch in patches)
        self.log_evidence = float(log_sum(np.append(self.log_masses, -np.inf)))
        self.weights = np.exp(self.log_masses - self.log_evidence)
        self.comparison: Comparison | None = None  # with the rule before
        self._rows: dict[tuple[Patch, int], Rows] = {}
        self._lines: dict[int, LatticeLines] = {}
        self._marginals: dict[int, LatticeMarginal] = {}

    @cached_property
    def points(self) -> Array:
        return np.concatenate([patch.points for patch in self.patches])

    @cached_property
    def on_rim(self) -> Array:
        return np.concatenate([patch.on_rim for patch in self.patches])

    @cached_property
    def nodes(self) -> Nodes:
        kept = np.concatenate([patch.inside for patch in self.patches]) & (self.weights > 0)
        return Nodes(self.points[kept], self.weights[kept] / self.weights[kept].sum())

    @cached_property
    def rim_mass(self) -> float:
        return float(self.weights[self.on_rim].sum())

    def rows(self, patch: Patch, axis: int) -> Rows:
        if (patch, axis) not in self._rows:
            self._rows[patch, axis] = Rows.of(patch, axis, self.log_evidence)
        return self._rows[patch, axis]

    @cached_property
    def leverage(self) -> Array:
        """How much more each patch counts in a variance than in the mass, if it is far out."""
        if len(self.patches) < 2:
            return np.ones(len(self.all_patches))
        squares = (self.points - self.weights @ self.points) ** 2
        shares = self.weights * (squares / (self.weights @ squares)).T
        own = np.repeat(np.arange(len(self.all_patches)), [len(p.index) for p in self.all_patches])
        masses, *parts = (
            np.bincount(own, x, len(self.all_patches)) for x in (self.weights, *shares)
        )
        leverage = np.max(parts, axis=0) / masses
        return np.where(leverage > _FAR_LEVERAGE, leverage, 1.0)

    @cached_property
    def roughness(self) -> Array:
        """(all patches, d): how poorly each axis is resolved, by what that may cost."""
        own = np.array(
            [
                [
                    self.rows(p, axis).roughness() if len(p.index) else 0
                    for axis in range(self.dimension)
                ]
                for p in self.all_patches
            ]
        )
        return self.leverage[:, None] * own

    @cached_property
    def far_roughness(self) -> float:
        is_far = self.leverage > 1
        return float(self.roughness[is_far].sum()) if is_far.any() else 0.0

    @cached_property
    def cliff_mass(self) -> float:
        axes = range(self.dimension)
        return sum(self.rows(patch, axis).cliff_mass() for patch in self.patches for axis in axes)

    def lines(self, axis: int) -> LatticeLines:
        if axis not in self._lines:
            rows = [self.rows(patch, axis) for patch in self.patches]
            self._lines[axis] = LatticeLines(self.patches, rows, axis)
        return self._lines[axis]

    def marginal(self, coordinate: int) -> LatticeMarginal:
        if coordinate not in self._marginals:
            self._marginals[coordinate] = LatticeMarginal(
                [
                    Projection(patch, coordinate, partial(self.rows, patch), self.log_evidence)
                    for patch in self.patches
                ]
            )
        return self._marginals[coordinate]

    def release(self) -> None:
        """Forget what is large and can be made again."""
        self._rows.clear()


class Comparison:
    """The errors of a rule. The cheap ones, of smooth averages, come first."""

    def __init__(self, fine: Rule, coarse: Rule) -> None:
        self._fine, self._coarse = fine, coarse
        lost = fine.rim_mass if fine.closed else 1.0
        # Across a wall, two rules can agree by luck.
        shift = max(_SAFETY * abs(fine.log_evidence - coarse.log_evidence), fine.cliff_mass / 2)
        self._yardsticks = [_yardstick(column, fine.weights) for column in fine.points.T]
        self._moments = self._moments_of(fine)
        change = np.abs(self._moments - self._moments_of(coarse)).max()
        self.evidence_error = float(max(shift, 2 * change) + lost)
        # The tamed moments hardly feel a light, far patch, but a true variance does.
        far = fine.far_roughness * min(1, fine.far_roughness / (coarse.far_roughness + 1e-300))
        # Once a finer rule has been rougher, narrow ground is being hit or missed by luck.
        self.is_erratic: bool = fine.far_roughness > 1.5 * coarse.far_roughness > 0 or bool(
            coarse.comparison and coarse.comparison.is_erratic
        )
        if self.is_erratic:
            far = max(fine.far_roughness, coarse.far_roughness / 4)
        self.average_error = float(max(shift, _SAFETY * change, far / 2) + lost)

    @cached_property
    def error(self) -> float:
        """The largest error of all. Finding it gives each marginal its own."""
        return max(self.average_error, *map(self._quantile_error, range(self._fine.dimension)))

    def _moments_of(self, rule: Rule) -> Array:
        return np.array(
            [
                (yardstick.moments(column) * rule.weights).sum(axis=1)
                for yardstick, column in zip(self._yardsticks, rule.points.T, strict=True)
            ]
        )

    def _quantile_error(self, coordinate: int) -> float:
        fine, coarse = self._fine.marginal(coordinate), self._coarse.marginal(coordinate)
        probes, cdf = fine.table
        change = float(np.abs(cdf - coarse.cdf(probes)).max())
        # The change is mostly the coarse rule's error. The ripples show how much of it is left.
        ripple = fine.ripple()
        decay = min(ripple / max(coarse.ripple(), 1e-300), 1)
        left = min(_SAFETY, max(0.015, 6 * decay**1.3))
        lost_waves = ripple * max(0.06, 0.5 * decay**0.5)
        leak = sum(abs(part.masses.sum() - part.weight) for part in fine.projections)
        fine.error = min(
            1.0,
            max(left * change, lost_waves, leak, self.average_error / 12)
            + self._fine.rim_mass
            + _INTERPOLATION_ERROR,
        )
        return Yardstick(probes, np.maximum.accumulate(cdf)).interval_error(fine)


def _yardstick(values: Array, weights: Array) -> Yardstick:
    stride = max(1, len(values) // 20_000) | 1
    values, weights = values[::stride], weights[::stride]
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return Yardstick(values[order], (cumulative - weights[order] / 2) / cumulative[-1])
