"""Lean rules for averages: on each of a few pieces, the Gauss rule of the density itself.

Such a rule has to resolve only the function that is averaged, however rough the density.
"""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Nodes
from bayesspec.solvers.grid.panels.cells import Cells

REACH = 34.0  # how far below the peak level 0 goes, in log mass

_ORDER, _COARSE_ORDER = 10, 7
_MEASURE_POINTS = 20
_MOST_KINKS = 12


def gauss_nodes(cells: Cells, emphasis: Array, level: int) -> tuple[Nodes, Nodes]:
    """A coarse rule and a fine one. A cell matters exp(`emphasis`) times as much as its mass."""
    pieces = _pieces(cells, emphasis, level)
    cuts = np.union1d(pieces, cells.cuts[(cells.cuts > pieces[0]) & (cells.cuts < pieces[-1])])
    v, masses = cells.quadrature(cuts, _MEASURE_POINTS)
    firsts = np.searchsorted(cuts, pieces[:-1]) * _MEASURE_POINTS
    lows, totals, jacobi = _lanczos(v.ravel(), masses.ravel(), firsts, _ORDER)

    def rule(order: int) -> Nodes:  # Golub and Welsch (1969)
        roots, vectors = np.linalg.eigh(jacobi[:, :order, :order])
        positions, weights = lows[:, None] + roots, totals[:, None] * vectors[:, 0] ** 2
        kept = weights > 0
        return Nodes(cells.axis.to_u(positions[kept])[:, None], weights[kept] / weights.sum())

    return rule(_COARSE_ORDER), rule(_ORDER)


def _pieces(cells: Cells, emphasis: Array, level: int) -> Array:
    """Ends of pieces that are narrow where mass matters or the density changes fast."""
    widths = np.diff(cells.cuts)
    logs = np.log(np.maximum(cells.masses, 1e-320) / widths)
    importance = np.minimum(logs - logs.max() + emphasis, 0)
    reach = REACH * 1.5**level
    live = (importance > -reach) & (cells.masses > 0)
    change = np.abs(np.gradient(logs)) if len(logs) > 1 else 0
    scales = np.clip(0.25 * np.abs(cells.cuts[1:] + cells.cuts[:-1]) / 2, 0.8, 2.5)
    need = np.exp(importance * 2 / reach) * (widths / scales + np.minimum(change, 10) / 7) * live
    progress = np.append(0, np.cumsum(need))
    count = int(np.ceil(progress[-1] * 1.6**level))
    even = np.interp(np.linspace(0, progress[-1], count + 1)[1:-1], progress, cells.cuts)
    ends = cells.cuts[np.diff(live, prepend=False, append=False)]
    kinks = cells.axis.to_v(cells.axis.scan.kinks)
    kinks = kinks[(kinks > ends[0]) & (kinks < ends[-1])]
    is_few = len(kinks) <= _MOST_KINKS * 4**level
    return np.unique(np.concatenate([even, ends, kinks if is_few else []]))


def _lanczos(v: Array, masses: Array, firsts: Array, order: int) -> tuple[Array, Array, Array]:
    """The origin, mass and Jacobi matrix of the discrete measures that start at `firsts`."""
    piece = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(v)))
    totals = np.add.reduceat(masses, firsts)
    lows = v[firsts]
    x = v - lows[piece]
    current, previous = np.sqrt(masses / np.maximum(totals, 1e-320)[piece]), np.zeros(len(v))
    jacobi = np.zeros((len(firsts), order + 1, order + 1))
    for k in range(order):
        following = x * current - previous
        jacobi[:, k, k] = np.add.reduceat(following * current, firsts)
        following -= jacobi[:, k, k][piece] * current
        jacobi[:, k + 1, k] = np.sqrt(np.add.reduceat(following**2, firsts))
        norm = jacobi[:, k + 1, k][piece]
        current, previous = following / np.maximum(norm, 1e-300), norm * current
    return lows, totals, jacobi
