"""A few nodes that stand in for a grid's many, for functions that vary gently across it."""

import math
from functools import reduce

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy import special

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Nodes
from bayesspec.posterior.limits import TooFine

_GROWTH = 1.4  # of each axis's order, from level to level
_MOST_ORDER = 30


def first_order(groups: int, tolerance: float) -> int:
    """Each order gains a factor of about the root of the number of groups."""
    return max(2, math.ceil(2 * math.log(2 / tolerance) / math.log(groups)))


def condensed(nodes: Nodes, centre: Array, axes: Array, order: int, level: int) -> Nodes:
    """Interpolate on the product of the marginals' own Gauss points, and integrate that.

    `order` is that of level -1 on a symmetric axis.
    """
    scores = np.linalg.solve(axes.T, (nodes.points - centre).T)
    skews = (scores * scores * scores) @ nodes.weights
    orders = np.round(order + 3.5 * np.minimum(np.abs(skews), 3))
    for _ in range(level + 1):
        orders = np.ceil(orders * _GROWTH)
    if level > 1 or orders.max() > _MOST_ORDER or orders.prod() > len(nodes.weights) / 2:
        raise TooFine
    # A power of an sd suits its long tail towards zero better than its log does.
    powers = np.clip(-skews / 5, -0.6, 0.6)
    knots, bases = [], []
    for z, power, own in zip(scores, powers, orders, strict=True):
        points, basis = _gauss(z * special.exprel(power * z), nodes.weights, int(own))
        knots.append(np.log(special.inv_boxcox(points, power)))
        bases.append(basis)

    def outer(left: Array, right: Array) -> Array:
        return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)

    weights = reduce(outer, bases[:-1], nodes.weights[:, None]).T @ bases[-1]
    product = np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1).reshape(-1, len(knots))
    if not np.isfinite(product).all() or not np.abs(weights).sum() < 3:
        raise TooFine  # the axes are far from independent
    return Nodes(centre + product @ axes, weights.ravel())


def _gauss(x: Array, weights: Array, order: int) -> tuple[Array, Array]:
    """The Gauss points of a weighted sample (Golub and Welsch, 1969), and their Lagrange basis."""
    root = np.sqrt(weights)[:, None]
    orthonormal = np.linalg.qr(root * hermevander(x, order - 1)).Q
    if not np.isfinite(orthonormal).all():
        raise TooFine
    points, vectors = np.linalg.eigh(orthonormal.T @ (x[:, None] * orthonormal))
    along = orthonormal @ vectors
    return points, along * (root.T @ along) / root
