"""Work through a quantity's elements, as many at once as will fit."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import is_one_for_all, select
from bayesspec.expressions.tree import Expr, Name
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.steps import Closed, Forward, Posterior

MOST_AT_ONCE = 4096


def in_pieces[T](
    posterior: Posterior, expr: Expr, elements: Array | None, compute: Callable[[Expr, Array], T]
) -> Iterator[tuple[Array, T]]:
    """`compute` is given some elements' expression and positions."""
    expr = fold(expr, posterior.known)
    if elements is None:
        yield np.zeros(1, np.intp), compute(expr, np.zeros(1, np.intp))
        return
    start, step = 0, MOST_AT_ONCE
    while start < len(elements):
        chosen = elements[start : start + step]
        try:
            answer = compute(select(expr, chosen, posterior.sizes), chosen)
        except TooWide as wide:
            if len(chosen) == 1:
                raise
            step = wide.piece(len(chosen))
        else:
            yield chosen, answer
            start += len(chosen)


def kinds(posterior: Posterior | None, expr: Expr, count: int) -> tuple[Array, Array]:
    """One element of each distribution, and which of those each element is like.

    Most priors are the same for all, and groups with the same data have the same posterior.
    """
    if posterior and isinstance(expr, Name):
        step = posterior.steps.get(expr.name)
        if isinstance(step, Forward) and is_one_for_all(step.dist.expressions(), posterior.sizes):
            return np.zeros(1, np.intp), np.zeros(count, np.intp)
        if isinstance(step, Closed) and (known := step.kinds()):
            return known
    return np.arange(count), np.arange(count)
