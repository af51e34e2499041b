"""Random points from a lattice, for the laws that its few distinct nodes would make lumpy."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import REPLICATES, Nodes
from bayesspec.solvers.grid.lattice.rule import Rule


def scattered(rule: Rule, scores: Array, log_share: Callable[[int, Array], Array]) -> Nodes:
    """Points spread evenly within the cells, then weighted by the true density.

    `scores` are (d, n), and `log_share` gives a patch's part of the density.
    """
    patches = rule.all_patches
    owner = np.repeat(np.arange(len(patches)), [len(patch.index) for patch in patches])
    index = np.concatenate([patch.index for patch in patches])
    cell, within = _cells(np.column_stack([owner, index]), rule.weights, scores)
    points, logs = np.empty(within.shape), np.empty(len(cell))
    for number, patch in enumerate(patches):
        own = owner[cell] == number
        position = index[cell[own]] + within[own] - 0.5
        points[own] = patch.lattice.points(position)
        logs[own] = log_share(number, points[own]) + patch.lattice.log_volumes(position)
    weights = np.exp(logs - rule.log_masses[cell]).reshape(REPLICATES, -1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).ravel() / REPLICATES
    return Nodes(np.where(weights[:, None] > 0, points, rule.points[cell]), weights, True)


def _cells(keys: Array, masses: Array, scores: Array) -> tuple[Array, Array]:
    """Each point's cell and its place in it, by one conditional cdf after another (Rosenblatt,
    1952). The first two columns of `keys` share the first score."""
    order = np.lexsort(keys.T[::-1])
    order = order[masses[order] > 1e-14]
    reached = np.append(0, np.cumsum(masses[order]))
    changes = np.logical_or.accumulate(np.diff(keys[order], axis=0) != 0, axis=1)
    low, high, within = np.zeros(1), reached[-1:], []
    for axis, score in enumerate(scores, start=1):
        starts = np.flatnonzero(np.concatenate([[True], changes[:, axis], [True]]))
        target = np.minimum(low + score * (high - low), np.nextafter(high, 0))
        slab = np.searchsorted(reached[starts], target, side="right") - 1
        low, high = reached[starts[slab]], reached[starts[slab + 1]]
        within.append((target - low) / (high - low))
    return order[starts[slab]], np.column_stack(within)
