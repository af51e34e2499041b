"""Weighted nodes over a part's sources, and the schemes by which they can be laid."""

import math
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.lines import Line
from bayesspec.posterior.sources import Draw, Integrated

SLIGHT = 1e-11
MOST_HELD, BLOCK = 2**21, 4096  # at once: points × arrays, or else points


@dataclass(frozen=True)
class Scheme:
    """How to integrate a part. The `line` source is left for exact treatment."""

    line: Draw | Integrated | None = None
    axis: int = 0  # of a lattice, along which it is the line or is cut
    random: bool = False
    condensed: bool = False  # a grid is taken by a few nodes that stand in for it
    funnel: bool = False  # the line's quantiles are followed along the axis of a lattice
    first_level: int = 0
    top_level: int | None = None


@dataclass(frozen=True)
class Cloud:
    values: Values
    weight: Array  # has the full rank
    depth: Array | float = 0.0
    replicated: bool = False
    exact: bool = True  # a finite sum, the same at every level
    line: Line | None = None

    @property
    def rank(self) -> int:
        return self.weight.ndim

    def total(self, values: Array | float) -> Array:
        """The weighted sum over nodes, shaped (replicate, probe, batch, element)."""
        weight, x = self.weight, np.asarray(values)
        if max(weight.ndim, x.ndim) == 3:
            return np.asarray(weight * x)[None]
        count = REPLICATES if self.replicated else 1
        if x.shape[:-3] == weight.shape[:-3] and weight.shape[-3:] == (1, 1, 1):
            blocks = (count, -1, *x.shape[-3:])
            total = np.einsum("rn,rn...->r...", weight.reshape(count, -1), x.reshape(blocks))
        else:
            blocks = (count, -1, *(terms := weight * x).shape[-3:])
            total = np.add.reduce(terms.reshape(blocks), 1)
        if np.count_nonzero(np.isfinite(total)) < total.size:
            # A node of next to no weight may hold anything, and a slight one may have no value.
            terms = weight * x
            spoilt = ~np.isfinite(terms) & ~(np.abs(weight) > np.where(np.isnan(x), SLIGHT, 1e-30))
            total = np.where(spoilt, 0, terms).reshape(blocks).sum(axis=1)
        return np.asarray(total * count if self.replicated else total)

    def blocks(self, columns: int) -> list[tuple[slice, Cloud]]:
        """Sampled points, a few at a time if each needs so many working arrays."""
        count = len(self.weight)
        if count * columns <= MOST_HELD or count <= BLOCK:
            return [(slice(None), self)]
        return [
            (rows, Cloud(self._at(rows), self.weight[rows]))
            for rows in (slice(start, start + BLOCK) for start in range(0, count, BLOCK))
        ]

    def _at(self, rows: slice) -> Values:
        return {
            name: x[rows] if x.ndim > 3 and len(x) > 1 else x for name, x in self.values.items()
        }

    def grown(self, values: Values, weight: Array, depth: Array | float = 0.0) -> Cloud:
        weight, depth = self.weight * weight, np.fmax(self.depth, depth)
        return Cloud(
            {**self.values, **values}, weight, depth, self.replicated, self.exact, self.line
        )


def mean_of(replicates: Array) -> Array:
    return replicates[0] if len(replicates) == 1 else replicates.mean(axis=0)


def spread(replicates: Array) -> Array:
    """Three and a half standard errors of the replicates' mean: 99% by Student's t."""
    if len(replicates) == 1:
        return np.zeros(replicates.shape[1:])
    return 3.5 * replicates.std(axis=0, ddof=1) / math.sqrt(len(replicates))
