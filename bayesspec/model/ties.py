"""Keep ties that are exact in decimals: on a grid of tenths, b - a >= 0.1 holds at 0.7 - 0.6."""

from collections.abc import Mapping

import numpy as np

from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import ZERO, Call, Constant, Expr, walk
from bayesspec.model.ir import Dist, Variable

MARGIN = 1e-11  # of the smallest number involved


def compared(op: str, left: Expr, right: Expr, variables: Mapping[str, Variable]) -> Expr:
    """The comparison, widened by a margin that only rounding can fall within."""
    margin = _margin(left, right, variables)
    if not margin:
        return Call(op, left, right)
    if op in ("==", "!="):
        tied = Call("and", Call(">=", left, right - margin), Call("<=", left, right + margin))
        return tied if op == "==" else Call("not", tied)
    return Call(op, left, right + margin if op in ("<=", ">") else right - margin)


def tied_to(dist: Dist, seen: Expr, variables: Mapping[str, Variable]) -> Dist:
    """An outcome's distribution, with each point mass on the datum where it ties with that."""
    if dist.family == "Fixed" and (margin := _margin(value := dist.args["value"], ZERO, variables)):
        is_tied = Call("<=", Call("abs", value - seen), Constant(margin))
        return Dist(family="Fixed", args={"value": Call("if", is_tied, seen, value)})
    parts = tuple(tied_to(part, seen, variables) for part in dist.parts)
    return Dist(family=dist.family, args=dist.args, parts=parts, values=dist.values)


def _margin(left: Expr, right: Expr, variables: Mapping[str, Variable]) -> float:
    """Zero, unless the sides are sums of discrete unknowns, with fractions among them."""
    gap = left - right
    if not (isinstance(left, Call) or isinstance(right, Call)) or not gap.names:
        return 0
    involved = [variables.get(name) for name in gap.names]
    if not all(v and v.discrete and v.value is None for v in involved):
        return 0
    if linear_form(gap, gap.names) is None:
        return 0
    listed = [leaf.values or () for v in involved if v for leaf in (v.dist, *v.dist.leaves())]
    written = [node.value.ravel() for node in walk(gap) if isinstance(node, Constant)]
    numbers = np.abs(np.concatenate([*listed, *written]))
    divisors = [n.args[1] for n in walk(gap) if isinstance(n, Call) and n.op == "div"]
    if not (divisors or (numbers % 1 > 0).any()) or not (numbers > 0).any():
        return 0
    largest = numbers.max() if divisors else 1  # k / 1e12 > 0 is no tie
    return float(MARGIN * min(numbers[numbers > 0].min(), 1) / max(largest, 1))
