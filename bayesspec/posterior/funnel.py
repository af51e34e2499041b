"""A group's effect in the neck of a funnel, where its cdf is nearly a step in the groups' mean.

A lattice's nodes are too far apart for that step. So on a line where the effect is narrow, the two
integrals change places: each of its quantiles is followed along the line, to where it crosses x.
"""

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.posterior.blends import blend
from bayesspec.posterior.builder import MOST_AT_ONCE
from bayesspec.posterior.cloud import Cloud
from bayesspec.posterior.grid import Lines
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.pieces import Piece
from bayesspec.posterior.roots import unit_root
from bayesspec.posterior.rules import leading
from bayesspec.posterior.sinc import serial_product
from bayesspec.posterior.sources import Draw, Integrated, Part

_SLIGHT = 1e-10  # the mass of a node
_FURTHEST = 5.4  # normal score
_STENCIL = np.arange(-2, 4)  # round the step from node 0 to node 1
_TO_QUINTIC = np.linalg.inv(np.vander(_STENCIL, increasing=True)).T


def axis_through_neck(source: Integrated, leaf: Draw) -> int:
    """The lattice's axis that moves the draw most, at the edge where the draw is narrowest."""
    centre, dimension = source.centre_and_axes[0], source.grid.dimension
    steps = np.concatenate([source.across(axis)[::2] - centre for axis in range(dimension)])

    def quartiles(points: Array) -> Array:
        """Shaped (quartile, point, element)."""
        dist = leaf.make(source.at(points[:, None, None, None]))
        found = dist.quantile(leading(np.array([0.25, 0.75]), 4))
        return (found + np.zeros((len(points), 1, 1, 1))).reshape(2, len(points), -1)

    points = source.nodes(0).points
    outermost = points[np.append(points.argmin(axis=0), points.argmax(axis=0))]
    lower, upper = quartiles(outermost)
    neck = outermost[np.log(upper - lower).sum(axis=1).argmin()]
    middles = quartiles(neck + steps).sum(axis=0)
    return int(np.abs(middles[1::2] - middles[::2]).sum(axis=1).argmax())


class Funnel(Piece):
    def __init__(self, part: Part, axis: int, level: int, most_nodes: float) -> None:
        source, leaf = part.sources
        assert isinstance(source, Integrated) and isinstance(leaf, Draw)
        lines = source.grid.lines(axis, level)
        if lines is None or len(lines.weights) * lines.edges[-1] > 2 * most_nodes:
            raise TooFine
        self.lines, self.noise = lines, source.grid.tolerance / 100
        self.line, self.place, mass = _nodes(lines)
        if len(mass) > most_nodes / 3:
            raise TooFine
        if part.width > 1 and (excess := 4 * len(mass) * part.width / MOST_AT_ONCE) > 1:
            raise TooWide(excess)
        dist = leaf.make(source.placed(lines.point(self.line, self.place)))
        step = 0.7 ** (1 + level)
        scores = step * np.arange(-(count := int(_FURTHEST / step)), count + 1)
        shares = np.exp(-(scores**2) / 2)
        p, q = (leading(special.ndtr(z), 4) for z in (scores, -scores))
        every = dist.quantile(p, q) + np.zeros((len(mass), 1, 1, part.width))
        if dist.atoms() or not np.isfinite(every).all():
            raise TooFine
        paths, shares = every[:, :, 0, 0], shares / shares.sum()  # (score, node, element)

        starts = np.flatnonzero(np.diff(self.line, prepend=-1))
        stride = np.abs(np.gradient(np.tensordot(shares, paths, 1), axis=0))
        spread = np.tensordot(shares * scores, paths, 1)
        logs = np.log(spread / stride + _SLIGHT)
        is_narrow = np.add.reduceat(mass[:, None] * logs, starts) < 0
        is_narrow = np.repeat(is_narrow, np.diff(starts, append=len(mass)), axis=0)
        self.wide = blend(Cloud({}, (mass[:, None] * ~is_narrow)[:, None, None]), dist)

        # A step counts if its stencil lies within the line, and what is past the last counts whole.
        before, after = (np.roll(self.line, -k) for k in _STENCIL[[0, -1]])
        order = np.arange(len(mass))
        is_inner = (before == after) & (order >= -_STENCIL[0]) & (order < len(mass) - _STENCIL[-1])
        self.steps = np.flatnonzero(is_inner & is_narrow.any(axis=1))
        self.is_last = ~is_inner[self.steps + 1]
        line_weights = lines.weights[self.line, None] * is_narrow
        self.paths, self.weights = paths, shares[:, None, None] * line_weights[self.steps]
        self.size = len(mass)

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        tail, pdf = self.wide.measure(x, upper, density)
        x = np.broadcast_to(x, tail.shape[1:])[:, 0]
        here, ahead = (self.paths[:, self.steps + k, None] <= x for k in (0, 1))
        ends = self.weights[:, self.is_last, None] * (ahead[:, self.is_last] != upper)
        score, step, probe, element = np.nonzero(here != ahead)
        node = self.steps[step]
        near = self.paths[score[:, None], node[:, None] + _STENCIL, element[:, None]]
        share, slope = unit_root(serial_product(near - x[probe, element, None], _TO_QUINTIC).T)
        line, t = self.line[node], self.place[node] + share

        def total(values: Array) -> Array:
            terms = self.weights[score, step, element] * values
            return np.bincount(probe * x.shape[1] + element, terms, x.size).reshape(x.shape)

        signs = np.where(here[score, step, probe, element] != upper, 1, -1)
        tail = tail + (ends.sum(axis=(0, 1)) + total(signs * self.lines.cdf(line, t)))[:, None]
        if density:
            pdf = pdf + total(self.lines.pdf(line, t) / np.abs(slope))[:, None]
        return tail, pdf


def _nodes(lines: Lines) -> tuple[Array, Array, Array]:
    """The line, place and mass of each node that has some, and of a stencil round them."""
    places = np.arange(_STENCIL[0], round(lines.edges[-1]) + _STENCIL[-1])
    masses = lines.weights[:, None] * lines.pdf(np.arange(len(lines.weights))[:, None], places)
    has_mass = masses > _SLIGHT
    first, last = (
        places[::way][has_mass[:, ::way].argmax(axis=1), None] + way * (_STENCIL[0] - 1)
        for way in (1, -1)
    )
    line, column = np.nonzero((places >= first) & (places <= last) & has_mass.any(axis=1)[:, None])
    return line, places[column], masses[line, column]
