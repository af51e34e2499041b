"""The joint probabilities of several expressions that each take separate values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Call, Expr, Name
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import Scheme, spread
from bayesspec.posterior.events import parts_of
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.law import Law
from bayesspec.posterior.limits import TooWide, too_large
from bayesspec.posterior.network import Network
from bayesspec.posterior.refinement import Estimate, inherited_error, refine
from bayesspec.posterior.schemes import plain_schemes
from bayesspec.posterior.sources import Draw, Part
from bayesspec.posterior.steps import Posterior

MOST_COMBINATIONS = 1_000_000


@dataclass(frozen=True)
class JointTable:
    values: list[Array]
    probabilities: Array  # an axis for each expression
    error: float
    met: bool
    is_exact: bool  # a finite sum, so even tiny probabilities keep their digits


def _values(posterior: Posterior, expr: Expr) -> Array:
    if isinstance(expr, Call) and expr.op in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not"):
        return np.array([0.0, 1.0])
    if (network := posterior.network) and expr.names <= network.domains.keys():
        # Values that the data rules out still have a prior probability.
        posterior = replace(posterior, network=Network(network.domains, [], 1))
    if (table := Law(posterior, expr).table) is None:
        raise too_large("a variable has too many values for a table of combinations")
    return table.values


def joint_table(
    posterior: Posterior, exprs: Sequence[Expr], values: Sequence[Array] | None = None
) -> JointTable:
    if posterior.batch > 1:
        raise TooWide
    listed = list(values or [_values(posterior, expr) for expr in exprs])
    shape = tuple(map(len, listed))
    if math.prod(shape) > MOST_COMBINATIONS:
        raise too_large(f"a table has over {MOST_COMBINATIONS:,} combinations")
    parts = parts_of(posterior, Call("stack", *exprs))

    @cache
    def tally(part: Part, scheme: Scheme, level: int) -> tuple[Array, bool]:
        items = part.expr.args if isinstance(part.expr, Call) else ()
        leaves = [_leaf(part, items, k) for k in range(len(items))]
        cloud = Builder(
            part, scheme, level, posterior.accuracy, part.kinks, [x for x in leaves if x]
        ).build()
        nodes = np.broadcast_shapes(cloud.weight.shape, *[x.shape for x in cloud.values.values()])[
            :-3
        ]
        chances = []
        for item, leaf, own in zip(items, leaves, listed, strict=True):
            x = own[:, None, None]
            each = (
                np.exp(leaf.make(cloud.values).logpdf(x))
                if leaf
                else np.isclose(evaluate(item, cloud.values), x, rtol=1e-12, atol=0)
            )
            chances.append(np.broadcast_to(each, (*nodes, len(own), 1, 1)).reshape(-1, len(own)))
        weights = np.broadcast_to(cloud.weight, (*nodes, 1, 1, 1)).reshape(-1, 1)
        blocks = np.array_split(np.arange(len(weights)), REPLICATES if cloud.replicated else 1)
        totals = [len(blocks) * _contracted(weights[b], [c[b] for c in chances]) for b in blocks]
        return np.reshape(totals, (len(blocks), *shape)), not (cloud.exact or cloud.replicated)

    def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
        total, error = np.zeros((2, *shape))
        for part, scheme in zip(parts, schemes, strict=True):
            fine, varies = tally(part, scheme, level)
            total += fine.mean(axis=0)
            error += (
                2 * np.abs(fine - tally(part, scheme, level - 1)[0])[0] if varies else spread(fine)
            )
        return Estimate(np.zeros((1, 1, 1)), np.full((1, 1, 1), error.max()), detail=total)

    estimate = refine(posterior, parts, plain_schemes, compute)
    error = max(float(estimate.error.max()), inherited_error(posterior, parts) / 2, 1e-13)
    network, names = posterior.network, frozenset().union(*[expr.names for expr in exprs])
    is_exact = network is not None and names <= network.domains.keys() and error <= 1e-13
    chances = np.clip(estimate.detail, 0, 1)
    return JointTable(listed, chances, error, bool(estimate.met.all()), is_exact)


def _leaf(part: Part, items: Sequence[Expr], position: int) -> Draw | None:
    """The item's draw, if nothing else needs it: then its own probabilities serve."""
    others = [item for k, item in enumerate(items) if k != position]
    for source in part.sources:
        if isinstance(source, Draw) and items[position] == Name(source.name):
            needed = part.descendants(source) or any(source.name in item.names for item in others)
            return None if needed else source
    return None


def _contracted(weights: Array, chances: Sequence[Array]) -> Array:
    """The sum over nodes of weight × the outer product of the chances."""
    columns = math.prod(each.shape[1] for each in chances[:-1])
    total, step = np.zeros((columns, chances[-1].shape[1])), max(1, 1_000_000 // columns)
    for start in range(0, len(weights), step):
        rows = slice(start, start + step)
        product = weights[rows]
        for each in chances[:-1]:
            product = (product[:, :, None] * each[rows, None, :]).reshape(len(product), -1)
        total += product.T @ chances[-1][rows]
    return total
