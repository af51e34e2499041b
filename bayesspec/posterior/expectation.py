"""The mean of an expression, term by term, so that each term gets the best rule for itself."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, reduce

import numpy as np

from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import ZERO, Call, Expr, add, walk
from bayesspec.posterior.law import Law
from bayesspec.posterior.moments import Moments
from bayesspec.posterior.steps import Posterior

EXTREMES = ("max", "min", "greatest", "least")


def expectations(posterior: Posterior, exprs: Iterable[Expr]) -> list[Moments]:
    """Each `sd` is only an upper bound: the sum of the terms'. A shared term is worked out once."""
    moments = cache(lambda term: Law(posterior, term).moments)
    return [_expectation(fold(expr, posterior.known), moments) for expr in exprs]


def _expectation(expr: Expr, moments: Callable[[Expr], Moments]) -> Moments:
    terms = _terms(expr)
    extreme = [term for term in terms if any(getattr(n, "op", "") in EXTREMES for n in walk(term))]
    pieces = [*extreme, add(*[term for term in terms if term not in extreme])]
    if not extreme or len(extreme) > 8:
        return moments(expr)
    each = [moments(piece) for piece in pieces if piece != ZERO]
    mean, sd, error = (sum(getattr(own, name) for own in each) for name in ("mean", "sd", "error"))
    if np.isnan(mean).any():  # infinite means may cancel
        return moments(expr)
    met = reduce(np.logical_and, [own.met for own in each])
    return Moments(np.asarray(mean), np.asarray(sd), np.asarray(error), met)


def _terms(expr: Expr) -> list[Expr]:
    if not isinstance(expr, Call) or not expr.names:
        return [expr]
    if expr.op == "add":
        return [term for arg in expr.args for term in _terms(arg)]
    varying = [k for k, arg in enumerate(expr.args) if arg.names]
    if len(varying) == 1 and (expr.op in ("neg", "mul") or (expr.op, varying) == ("div", [0])):
        (k,) = varying
        return [
            Call(expr.op, *expr.args[:k], term, *expr.args[k + 1 :])
            for term in _terms(expr.args[k])
        ]
    if expr.op not in ("max", "min"):
        return [expr]
    items = [Counter(_terms(arg)) for arg in expr.args]
    common = reduce(Counter.__and__, items)
    rests = [add(*(item - common).elements()) for item in items]
    return [*common.elements(), *_separated(expr.op, rests)]


def _separated(op: str, items: list[Expr]) -> list[Expr]:
    """max(b - a, 0) as max(b, a) - a, so that each item has a variable of its own."""
    varying = [item for item in items if item.names]
    form = (
        linear_form(varying[0], varying[0].names) if len(varying) == 1 and len(items) == 2 else None
    )
    if form is None or len(form.terms) != 2 or form.terms[0][1] == form.terms[1][1]:
        return [Call(op, *items)]
    (a, x), (b, y) = ((fold(coefficient, {}), target) for coefficient, target in form.terms)
    if np.all(getattr(a, "value", 0) < 0):
        (a, x), (b, y) = (b, y), (a, x)
    fixed = next(item for item in items if not item.names)
    return [Call(op, *sorted([form.offset + a * x, fixed + -b * y], key=repr)), b * y]
