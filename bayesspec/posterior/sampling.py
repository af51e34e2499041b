"""A part's sources at given uniform scores."""

from functools import lru_cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.rules import leading
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part


def sample(
    source: Cells | Draw | Integrated, values: Values, u: Array, level: int = 0
) -> tuple[Values, Array]:
    """The source at uniform scores, and the total probability of the cells that it is among."""
    if isinstance(source, Draw):
        return {
            source.name: source.make(values).quantile(leading(u, 3), leading(1 - u, 3))
        }, np.ones(())
    if isinstance(source, Integrated):
        return source.at(_grid_points(source, u, level)[:, None, None, None, :]), np.ones(())
    weights = np.exp(source.log_weights)
    if weights.shape[1] > 1 and len(weights) > 1:
        raise TooWide
    chosen = _inverse(weights[:, 0], u)
    return {n: leading(x[chosen], 3) for n, x in source.values.items()}, weights.sum(axis=0)[
        :, None
    ]


def rough_sample(part: Part, count: int = 96) -> Array:
    """The expression at a few evenly scattered points: enough to tell where its bulk is."""
    values: dict[str, Array] = {}
    for source, u in zip(part.sources, _shuffled(len(part.sources), count), strict=True):
        if isinstance(source, Cells):
            values |= {
                name: x[source.log_weights.argmax(axis=0), None]
                for name, x in source.values.items()
            }
        elif isinstance(source, Integrated):
            nodes = source.nodes(0)
            values |= source.at(nodes.points[_inverse(nodes.weights, u), None, None, None, :])
        elif isinstance(source, Draw):
            values |= sample(source, values, u)[0]
    return evaluate(part.expr, values) + np.zeros((count, 1, part.batch, part.width))


@lru_cache(maxsize=8)
def _shuffled(sources: int, count: int) -> list[Array]:
    rng = np.random.default_rng(0)
    return [rng.permutation((np.arange(count) + 0.5) / count) for _ in range(sources)]


def _inverse(weights: Array, u: Array) -> Array:
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative[:-1], u * cumulative[-1])


def _grid_points(source: Integrated, u: Array, level: int) -> Array:
    marginal = source.grid.marginal(0, 0) if source.grid.dimension == 1 else None
    if marginal is not None:
        edges = marginal.edges
        fine = np.interp(np.arange(0, len(edges) - 1, 1 / 256), np.arange(len(edges)), edges)
        return np.asarray(np.interp(u, np.maximum.accumulate(marginal.cdf(fine)), fine))[:, None]
    # Each replicate draws on one of the grid's own, so that their spread shows its error too.
    nodes = source.grid.scattered(level, 1) or source.scattered(0, 1)
    blocks = zip(*(np.split(x, REPLICATES) for x in (nodes.points, nodes.weights, u)), strict=True)
    return np.concatenate([points[_inverse(weights, own)] for points, weights, own in blocks])
