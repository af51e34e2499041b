"""The kind of piece that suits a part."""

import math

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.bumps import oscillates
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Expr
from bayesspec.posterior.blends import blend
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import Cloud, Scheme
from bayesspec.posterior.events import LINE_COST
from bayesspec.posterior.funnel import Funnel
from bayesspec.posterior.limits import TooFine
from bayesspec.posterior.pieces import Coordinate, Piece, Points, Sample
from bayesspec.posterior.pushforward import Pushforward
from bayesspec.posterior.sources import Cells, Part, coordinate_of
from bayesspec.posterior.steps import Accuracy


def piece(
    part: Part, scheme: Scheme, level: int, accuracy: Accuracy, coarse: Piece | None = None
) -> Piece:
    """`coarse` is the piece of the level before, if it has been made."""
    kept = None if scheme.random else coarse  # a sample's error needs no coarser one

    def coarser() -> Piece:
        return kept or piece(part, scheme, level - 1, accuracy)

    if own := coordinate_of(part):
        source, columns, bijection = own
        marginals = [found for k in columns if (found := source.grid.marginal(k, level))]
        if len(marginals) < len(columns):
            raise TooFine
        cells = [np.exp(s.log_weights).sum() for s in part.sources if isinstance(s, Cells)]
        return Coordinate(source.grid, marginals, bijection, math.prod(cells))
    if scheme.funnel:
        made: Piece = Funnel(part, scheme.axis, level, accuracy.nodes / part.bulk)
        made.coarser = coarser
        return made
    builder = Builder(part, scheme, level, accuracy, part.kinks)
    bends = part.leaf and part.moving_ends(part.leaf) and part.dimension == 2 and not scheme.random
    if part.leaf is not None and scheme.line is part.leaf and not bends:
        builder.left_out = [part.leaf]
        cloud = builder.build()
        made = blend(cloud, part.leaf.make(cloud.values))
        made.noise = 1e-7 if part.leaf.error else 0.0 if cloud.exact else 1e-9
    elif scheme.line is not None:
        builder.cost = LINE_COST
        made = Pushforward(builder)
        cloud = made.cloud
    else:
        builder.jumps = [*part.kinks, part.expr] if scheme.random else part.kinks
        cloud = builder.build()
        kind = Points if is_finite_valued(part.expr, part.discrete) else Sample
        made = kind(cloud, _evaluated(part.expr, cloud))
    if not cloud.exact or oscillates(part.expr):
        made.coarser = coarser
    return made


def _evaluated(expr: Expr, cloud: Cloud) -> Array:
    blocks = cloud.blocks(len(expr.names)) if cloud.replicated else []
    if len(blocks) < 2:
        return evaluate(expr, cloud.values)
    return np.concatenate([evaluate(expr, own.values) + 0 * own.weight for _, own in blocks])
