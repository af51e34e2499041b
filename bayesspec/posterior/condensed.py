"""A few nodes that stand in for a grid's many, for functions that vary gently across it."""

import itertools
from functools import reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Nodes


def condensed(nodes: Nodes, centre: Array, axes: Array, order: int) -> Nodes:
    """Interpolate on a Gauss-Hermite product of `order` points to an axis, and integrate that."""
    knots = np.polynomial.hermite_e.hermegauss(order)[0]
    scores = np.linalg.solve(axes.T, (nodes.points - centre).T)
    to_basis = np.linalg.inv(np.polynomial.hermite_e.hermevander(knots, order - 1))
    bases = [np.polynomial.hermite_e.hermevander(z, order - 1) @ to_basis for z in scores]

    def outer(left: Array, right: Array) -> Array:
        return np.asarray((left[:, :, None] * right[:, None, :]).reshape(len(left), -1))

    weights = reduce(outer, bases[:-1], nodes.weights[:, None]).T @ bases[-1]
    points = centre + np.array(list(itertools.product(knots, repeat=len(scores)))) @ axes
    return Nodes(points, weights.ravel())
