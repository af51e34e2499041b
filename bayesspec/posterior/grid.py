"""What numerical integration over R^d hands to the posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from bayesspec.arrays import Array

REPLICATES = 8


@dataclass(frozen=True, eq=False)
class Nodes:
    """A rule for averages: the mean of f is the sum of weights * f(points)."""

    points: Array  # (n, d)
    weights: Array  # (n,), summing to 1
    # Random rules are REPLICATES independent equal blocks, one after another, each with the
    # same total weight. Their spread is the error.
    replicated: bool = False


class Marginal(ABC):
    """The distribution of one coordinate. Methods take arrays of any shape, infinities too."""

    edges: Array  # ascending; between two of them the density is smooth and gently varying

    @abstractmethod
    def cdf(self, u: Array) -> Array: ...

    @abstractmethod
    def sf(self, u: Array) -> Array: ...

    @abstractmethod
    def pdf(self, u: Array) -> Array: ...

    @abstractmethod
    def cdf_error(self, u: Array) -> Array:
        """A cautious estimate of the absolute error of `cdf`."""

    def curves(self, u: Array) -> tuple[Array, Array]:
        """`cdf` and `pdf`."""
        return self.cdf(u), self.pdf(u)

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """Ascending positions, close enough to interpolate between, and about the cdf at them."""
        steps = np.arange(len(self.edges))
        positions = np.interp(np.arange(0, steps[-1] + 0.25, 0.5), steps, self.edges)
        return positions, self.cdf(positions)

    @cached_property
    def by_score(self) -> tuple[Array, Array]:
        """The table's normal scores, and its positions."""
        positions, cdf = self.table
        kept = (cdf > 1e-12) & (cdf < 1 - 1e-12)
        return special.ndtri(np.maximum.accumulate(cdf[kept])), positions[kept]


class Lines(ABC):
    """The distribution as weighted curves, each with a distribution over a position t.

    `line` is an array of line numbers, and broadcasts with `t`.
    """

    weights: Array  # (lines,), summing to 1
    edges: Array  # ascending positions that span all the mass; as for `Marginal`

    @abstractmethod
    def point(self, line: Array, t: Array) -> Array:
        """The points of R^d, on a new last axis."""

    @abstractmethod
    def cdf(self, line: Array, t: Array) -> Array: ...

    @abstractmethod
    def sf(self, line: Array, t: Array) -> Array: ...

    @abstractmethod
    def pdf(self, line: Array, t: Array) -> Array: ...


class Grid(ABC):
    """A density on R^d, integrated.

    Level 0 is the rule that met the tolerance, level -1 a coarser one whose difference from it
    is a cautious error, and higher levels are finer, made on demand. Each is made once: the
    same call returns the same object. None means that a level is past the budget.
    """

    method: Literal["panels", "lattice", "sobol"]
    dimension: int
    tolerance: float  # the one asked for, or the method's default
    log_evidence: float
    evidence_error: float
    error: float  # the largest estimated error, in the tolerance's units
    shortfall = 0.0  # the share of some mean that a widened grid may still miss
    evaluations: int
    advice: str | None  # when `error` is above the tolerance: why, and what to try

    @abstractmethod
    def nodes(self, level: int) -> Nodes | None:
        """A rule for smooth functions."""

    @abstractmethod
    def marginal(self, coordinate: int, level: int) -> Marginal | None: ...

    @abstractmethod
    def widened(self, sizes: Callable[[Array], Array]) -> tuple[Grid, Array]:
        """A grid that also covers the mass of each function in `sizes`, and which have a mean.

        `sizes` maps points (n, d) to k non-negative values (n, k), which may overflow.
        The grid is this one when it already covers them.
        """

    def cautious(self, error: float) -> float:
        """An estimate is now and then too low, so it is raised as far as the tolerance allows."""
        return max(error, min(4 * error, 0.95 * self.tolerance))

    def lines(self, axis: int, level: int) -> Lines | None:
        """The rule as lines along one of its d axes; None for a random rule."""
        return None

    def axes(self) -> Array | None:
        """Row by row, the directions that its lines run in, where it has several."""
        return None

    def scattered(self, level: int, seed: int) -> Nodes | None:
        """Replicated random points, several thousand at level 0. None in one dimension."""
        return None

    def rough_nodes(self, level: int) -> Nodes | None:
        """A rule for functions with jumps, where there are no lines. Weights may be negative."""
        return self.nodes(level)
