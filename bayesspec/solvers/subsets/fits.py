"""Least squares for many subsets at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.subsets.regression import COLLINEAR, Regression

AT_ONCE = 512  # subsets of about one size, padded to the largest of them


@dataclass(frozen=True)
class Neighbours:
    """For each subset and predictor, what holds given the other predictors' choices."""

    log_odds: Array  # of including it
    location: Array  # of its coefficient, if it is included
    spread: Array  # the square of that Student t's scale, times df


class Padded:
    """Subsets as lists of one length. The padding is a predictor that is zero in every row."""

    def __init__(self, regression: Regression, included: Array) -> None:
        self.regression, self.included, self.sizes = regression, included, included.sum(axis=1)
        places = np.arange(max(self.sizes.max(), 1))
        real = places < self.sizes[:, None]
        self.members = np.full(real.shape, regression.count + 1)
        self.members[real] = np.nonzero(included)[1]
        self.gram = np.pad(regression.gram, (0, 1))
        own = self.gram[self.members[:, :, None], self.members[:, None, :]]
        own[:, places, places] += ~real
        self.inverse = np.linalg.inv(own)

    def solve(self, vector: Array) -> Array:
        """Each subset's own equations with zeros for the rest. They may share one `vector`."""
        sides = np.zeros((len(self.members), len(self.gram)))
        sides[:, :-2] = vector
        own = np.take_along_axis(sides, self.members, axis=1)
        return self._scattered(np.einsum("sij,sj->si", self.inverse, own))

    def _scattered(self, values: Array) -> Array:
        whole = np.zeros((len(values), len(self.gram)))
        np.put_along_axis(whole, self.members, values, axis=1)
        return whole[:, :-2]

    @cached_property
    def coefficients(self) -> Array:
        return self.solve(self.regression.gram[-1, :-1])

    @cached_property
    def _residuals(self) -> Array:
        root = self.regression.root
        return root[:, -1] - self.coefficients @ root[:, :-1].T

    @cached_property
    def unexplained(self) -> Array:
        return np.einsum("sr,sr->s", self._residuals, self._residuals)

    def neighbours(self) -> Neighbours:
        regression, inside, shrinkage = self.regression, self.included, self.regression.shrinkage
        cross = self.gram[:, :-2][self.members]
        unshared = self.gram.diagonal()[:-2] - np.einsum("skp,skp->sp", self.inverse @ cross, cross)
        usable = inside | (unshared > COLLINEAR)
        own = self._scattered(self.inverse.diagonal(axis1=1, axis2=2))
        variance = np.where(inside, own, 1 / np.where(usable, unshared, 1))
        added = self._residuals @ regression.root[:, :-1] * variance
        coefficient = np.where(inside, self.coefficients, added)
        gain = coefficient**2 / variance
        unexplained_without = self.unexplained[:, None] + gain * inside
        without = regression.squares(unexplained_without)
        with_it = regression.squares(unexplained_without - gain)
        size = self.sizes[:, None] - inside
        odds = regression.log_weight(size + 1, with_it / without) - regression.log_by_size[size]
        return Neighbours(
            np.where(usable, odds, -np.inf), shrinkage * coefficient, shrinkage * with_it * variance
        )


class Fits:
    """Arrays have a row for each subset, in the order given."""

    def __init__(self, regression: Regression, included: Array) -> None:
        self.regression, self.sizes = regression, included.sum(axis=1)
        order = np.argsort(self.sizes, kind="stable")
        self.back = np.argsort(order)
        starts = range(0, len(order), AT_ONCE)
        self.pieces = [Padded(regression, included[order[i : i + AT_ONCE]]) for i in starts]

    def _joined(self, pieces: list[Array]) -> Array:
        return np.concatenate(pieces)[self.back]

    def solve(self, vector: Array) -> Array:
        return self._joined([piece.solve(vector) for piece in self.pieces])

    @cached_property
    def squares(self) -> Array:
        return self.regression.squares(self._joined([piece.unexplained for piece in self.pieces]))

    @property
    def log_weights(self) -> Array:
        return self.regression.log_weight(self.sizes, self.squares)

    @cached_property
    def neighbours(self) -> Neighbours:
        found = [vars(piece.neighbours()).values() for piece in self.pieces]
        return Neighbours(*[self._joined(list(field)) for field in zip(*found, strict=True)])
