"""Every subset, as a binary tree in which each level leaves out or takes in one predictor.

A node holds the cross-products of the undecided predictors and the outcome, after those taken in
are eliminated. Nodes shrink as they multiply, so a subset costs a few operations however many
predictors there are. Moments come back up the tree by back-substitution, at the same cost.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.subsets.fits import Fits
from bayesspec.solvers.subsets.regression import COLLINEAR, Regression
from bayesspec.solvers.subsets.survey import TOP, Averages, Largest, PrioritySample, Sample, Survey

MOST_ENUMERATED = 25
LEAVES_AT_ONCE = 2**16


@dataclass(frozen=True)
class _Sums:
    """Over the subsets below each node, with weights in units of exp(log_unit)."""

    log_unit: float
    products: Array  # (column, column, node): of the locations, with -1 for the outcome
    squares: Array  # (node,)
    spreads: Array  # like `products`, of the covariances
    totals: Array  # over all the nodes: each later predictor's weight out and in, then s's root

    def joined(self, other: _Sums) -> _Sums:
        unit = max(self.log_unit, other.log_unit)
        a, b = math.exp(self.log_unit - unit), math.exp(other.log_unit - unit)
        return _Sums(
            unit,
            np.concatenate([a * self.products, b * other.products], axis=-1),
            np.concatenate([a * self.squares, b * other.squares]),
            np.concatenate([a * self.spreads, b * other.spreads], axis=-1),
            a * self.totals + b * other.totals,
        )


class _Tree:
    def __init__(self, regression: Regression, kept: int, seed: int) -> None:
        self.regression = regression
        self.sample, self.top = PrioritySample(kept, np.random.default_rng(seed)), Largest(TOP)

    def below(self, nodes: Array, sizes: Array, codes: Array) -> _Sums:
        """`nodes` is (column, column, node). A code has a bit for each predictor taken in."""
        left, count = len(nodes) - 1, len(sizes)
        if left == 0:
            return self._leaves(nodes[0, 0], sizes, codes)
        if count > 1 and count << left > LEAVES_AT_ONCE:
            first, second = (
                self.below(nodes[..., half], sizes[half], codes[half])
                for half in (slice(count // 2), slice(count // 2, None))
            )
            return first.joined(second)
        predictors, usable = self.regression.count, nodes[0, 0] > COLLINEAR
        inverse = np.where(usable, 1 / nodes[0, 0], 0)
        slopes = nodes[0, 1:] * inverse
        children = np.concatenate([nodes[1:, 1:]] * 2, axis=-1)
        children[..., count:] -= slopes[:, None] * nodes[0, 1:]
        sums = self.below(
            children,
            np.append(sizes, np.where(usable, sizes + 1, predictors + 1)),
            np.append(codes, codes | 1 << (predictors - left)),
        )
        spreads = _substituted(sums.spreads, slopes[:-1])
        spreads[0, 0] += sums.squares[count:] * inverse
        return _Sums(
            sums.log_unit,
            _substituted(sums.products, slopes),
            sums.squares[:count] + sums.squares[count:],
            spreads,
            np.append(sums.products[-1, -1].reshape(2, count).sum(axis=1), sums.totals),
        )

    def _leaves(self, unexplained: Array, sizes: Array, codes: Array) -> _Sums:
        squares = self.regression.squares(unexplained)
        log = self.regression.log_weight(sizes, squares)
        self.sample.offer(log, codes)
        self.top.offer(log, codes)
        unit = max(float(log.max()), -1e300)
        weights = np.exp(log - unit)
        root = (weights * np.sqrt(squares)).sum(keepdims=True)
        return _Sums(unit, weights[None, None], weights * squares, np.empty((0, 0, len(log))), root)


def _substituted(children: Array, slopes: Array) -> Array:
    """Second moments with one more coefficient: 0 if left out, else -slopes · the later ones."""
    size, count = slopes.shape
    taken = children[..., count:]
    parents = np.empty((size + 1, size + 1, count))
    np.add(children[..., :count], taken, out=parents[1:, 1:])
    parents[0, 1:] = parents[1:, 0] = -np.einsum("ijn,jn->in", taken, slopes)
    parents[0, 0] = -np.einsum("in,in->n", parents[0, 1:], slopes)
    return parents


def enumerated(regression: Regression, kept: int, seed: int) -> Survey:
    """Averages and the likeliest subsets are exact. The sample holds up to `kept` subsets."""
    tree, count = _Tree(regression, kept, seed), regression.count
    sums = tree.below(regression.gram[..., None], np.zeros(1, np.intp), np.zeros(1, np.int64))
    products, shrinkage = sums.products[..., 0], regression.shrinkage
    total = products[-1, -1]
    log_total = sums.log_unit + math.log(total)
    averages = Averages(
        np.minimum(sums.totals[1::2] / total, 1),
        np.minimum(sums.totals[:-1:2] / total, 1),
        0.0 - shrinkage * products[-1, :-1] / total,
        shrinkage**2 * products.diagonal()[:-1] / total,
        shrinkage * sums.spreads[..., 0].diagonal() / total,
        np.array([sums.squares[0], sums.totals[-1]]) / total,
    )

    def included(codes: Array) -> Array:
        return codes[:, None] >> np.arange(count) & 1 == 1

    subsets = included(np.sort(tree.sample.items))
    weights, noise = tree.sample.weights(Fits(regression, subsets).log_weights)
    order = np.lexsort((tree.top.items, -tree.top.keys))
    chances = np.minimum(np.exp(tree.top.keys[order] - log_total), 1).tolist()
    rounding = regression.rounding(averages.location_squared, averages.spread, averages.squares[0])
    return Survey(
        f"all {2**count:,} subsets",
        log_total,
        averages,
        Sample(subsets, weights, noise, np.arange(len(weights))),
        list(zip(included(tree.top.items[order]), chances, strict=True)),
        np.full(count, rounding),
        np.full(count, rounding),
        rounding,
    )
