"""A few nodes that stand in for a grid's many, for functions that vary gently across it."""

import math
from functools import reduce

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy import special

from bayesspec.arrays import Array, clipped
from bayesspec.posterior.grid import Nodes
from bayesspec.posterior.limits import TooFine

_GROWTH = 1.4  # of each axis's order, from level to level
_MOST_ORDER = 30


def first_order(groups: int, tolerance: float) -> int:
    """Each order gains a factor of about the root of the number of groups."""
    return max(2, math.ceil(2 * math.log(2 / tolerance) / math.log(groups)))


class Condensed:
    """Interpolate on the product of the marginals' own Gauss points, and integrate that."""

    def __init__(self, nodes: Nodes, centre: Array, axes: Array, order: int) -> None:
        """`order` is that of level -1 on a symmetric axis."""
        self._weights, self._centre, self._axes = nodes.weights, centre, axes
        scores = np.linalg.solve(axes.T, (nodes.points - centre).T)
        skews = (scores * scores * scores) @ nodes.weights
        self._orders = np.round(order + 3.5 * np.minimum(np.abs(skews), 3))
        # A power of an sd suits its long tail towards zero better than its log does.
        self._powers = clipped(-skews / 5, -0.6, 0.6)[:, None]
        self._x = scores * special.exprel(self._powers * scores)
        self._orthonormal = np.empty((*scores.shape, 0))
        self._made: dict[int, Nodes] = {}

    def nodes(self, level: int) -> Nodes:
        if level not in self._made:
            orders = self._orders
            for _ in range(level + 1):
                orders = np.ceil(orders * _GROWTH)
            if level > 1 or orders.max() > _MOST_ORDER or orders.prod() > len(self._weights) / 2:
                raise TooFine
            self._made[level] = self._product(orders.astype(int).tolist())
        return self._made[level]

    def _product(self, orders: list[int]) -> Nodes:
        root = np.sqrt(self._weights)[:, None]
        if self._orthonormal.shape[-1] < max(orders):  # a lower order takes the first columns
            self._orthonormal = np.linalg.qr(root * hermevander(self._x, max(orders) - 1)).Q
        product, bases = np.empty((len(orders), *orders)), []
        for axis, order in enumerate(orders):
            points, basis = _gauss(self._x[axis], root, self._orthonormal[axis, :, :order])
            knots = np.log(special.inv_boxcox(points, self._powers[axis]))
            product[axis] = knots.reshape(-1, *(1,) * (len(orders) - 1 - axis))
            bases.append(basis)
        weights = reduce(_outer, bases[:-1], self._weights[:, None]).T @ bases[-1]
        if not np.isfinite(product).all() or not np.abs(weights).sum() < 3:
            raise TooFine  # the axes are far from independent
        points = self._centre + product.reshape(len(orders), -1).T @ self._axes
        return Nodes(points, weights.ravel())


def _outer(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _gauss(x: Array, root: Array, orthonormal: Array) -> tuple[Array, Array]:
    """The Gauss points of a weighted sample (Golub and Welsch, 1969), and their Lagrange basis."""
    if not np.isfinite(jacobi := orthonormal.T @ (x[:, None] * orthonormal)).all():
        raise TooFine
    points, vectors = np.linalg.eigh(jacobi)
    along = orthonormal @ vectors
    return points, along * (root.T @ along) / root
