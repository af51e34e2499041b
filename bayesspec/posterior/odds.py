"""Proportions that may round to 1, restated by their log odds so that 1 - p keeps its digits."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.kinks import denominator
from bayesspec.expressions.tree import ONE, Call, Expr, Name, map_args, number, substitute, walk
from bayesspec.families import Beta, BetaLogit, Distribution, LogitNormal, Normal
from bayesspec.posterior.sources import Draw, Integrated, Part, Source
from bayesspec.posterior.tabulated import Tabulated
from bayesspec.posterior.transforms import Bijection

SHORT_TAIL = 6.0  # a beta with a second shape this large has no mass where floats run out


def with_log_odds(part: Part) -> Part:
    if not (complemented := set(filter(None, map(_singular_at_one, walk(part.expr))))):
        return part
    expr, sources = part.expr, list(part.sources)
    for position, source in enumerate(part.sources):
        if len(source.names) != 1 or Name(source.names[0]) not in complemented:
            continue
        if not part.descendants(source) and (draw := _restated(source, part)):
            name = f"{draw.name}'s log odds"
            sources[position] = replace(draw, name=name)
            expr = substitute(expr, {draw.name: Call("inv_logit", Name(name))})
    return replace(part, expr=_unrounded(expr), sources=tuple(sources))


def _singular_at_one(node: Expr) -> Expr | None:
    """p, where the node is its logit, or a log or a negative power of 1 - p."""
    if not isinstance(node, Call):
        return None
    if node.op == "logit":
        return node.args[0]
    if node.op.startswith("log") or (node.op == "pow" and (number(node.args[1]) or 0) < 0):
        return _complemented(node.args[0])
    if (below := denominator(node)) is not None:
        return next(filter(None, map(_complemented, walk(below))), None)
    return None


def _complemented(expr: Expr) -> Expr | None:
    """p, where the expression is 1 - p."""
    match expr:
        case Call(op="add", args=(first, Call(op="neg", args=(p,)))) if first == ONE:
            return p
    return None


def _restated(source: Source, part: Part) -> Draw | None:
    if isinstance(source, Draw) and _nears_one(source, part):
        return replace(source, make=partial(_log_odds, source), dist=None)
    if not isinstance(source, Integrated) or source.grid.dimension > 1:
        return None
    (name,), marginal = source.names, source.grid.marginal(0, 0)
    if marginal is None or name not in source.step.coordinates:
        return None
    own = source.step.coordinates[name][1].element(0)
    if own.lower != 0 or own.upper != 1 or marginal.sf(np.array(12.0)) < 1e-3:
        return None  # the grid's own nodes serve a shorter tail better
    coordinate = Tabulated(source.grid, marginal, Bijection(None, None))
    return Draw(name, frozenset(), coordinate.given, error=source.grid.error)


def _nears_one(draw: Draw, part: Part) -> bool:
    own = draw.make(part.typical())
    if isinstance(own, Beta):
        return bool(np.any((own.b < SHORT_TAIL) | (own.a > 1e6 * own.b)))
    return isinstance(own, LogitNormal)


def _log_odds(draw: Draw, values: Values) -> Distribution:
    own = draw.make(values)
    if isinstance(own, Beta):
        return BetaLogit(own.a, own.b)
    assert isinstance(own, LogitNormal)
    return Normal(own.logit_mean, own.logit_sd)


def _unrounded(expr: Expr) -> Expr:
    if not isinstance(expr, Call):
        return expr
    expr = map_args(expr, _unrounded)
    match expr, _complemented(expr):
        case Call(op="logit", args=(Call(op="inv_logit", args=(t,)),)), _:
            return t
        case Call(op="log", args=(Call(op="exp", args=(t,)),)), _:
            return t
        case Call(op="div", args=(Call(op="inv_logit", args=(t,)), below)), _:
            return Call("exp", t) if below == Call("inv_logit", -t) else expr
        case _, Call(op="inv_logit", args=(t,)):
            return Call("inv_logit", -t)
    return expr
