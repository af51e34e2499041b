"""Keep ties that are exact in decimals: on a grid of tenths, b - a >= 0.1 holds at 0.7 - 0.6."""

import numpy as np

from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, walk
from bayesspec.model.ir import Dist
from bayesspec.model.support import is_count, is_discrete
from bayesspec.spec import Space
lazy from bayesspec.model.scope import Scope

MARGIN = 1e-11  # of the smallest number involved
ROUNDING = 1e-15  # of the largest


def compared(op: str, left: Expr, right: Expr, scope: Scope) -> Expr:
    """The comparison, widened by a margin that only rounding can fall within."""
    margin = _margin(left, right, scope)
    if margin == ZERO:
        return Call(op, left, right)
    if op in ("==", "!="):
        tied = Call("and", Call(">=", left, right - margin), Call("<=", left, right + margin))
        return tied if op == "==" else Call("not", tied)
    return Call(op, left, right + margin if op in ("<=", ">") else right - margin)


def tied_to(dist: Dist, seen: Expr, scope: Scope) -> Dist:
    """An outcome's distribution, with each point mass on the datum where it ties with that."""
    if dist.family == "Fixed" and (margin := _margin(dist.args["value"], ZERO, scope)) != ZERO:
        value = dist.args["value"]
        is_tied = Call("<=", Call("abs", value - seen), margin)
        return Dist(family="Fixed", args={"value": Call("if", is_tied, seen, value)})
    if not dist.parts:
        return dist
    parts = tuple(tied_to(part, seen, scope) for part in dist.parts)
    return Dist(family=dist.family, args=dist.args, parts=parts, values=dist.values)


def inclusive(bound: Expr, side: int, dist: Dist, space: Space, is_joint: bool) -> Expr:
    """A computed bound of a discrete parameter, such as 100 * 0.07. `side` is -1 for the lower."""
    is_listed = space.values is not None or space.type == "integer"
    if not isinstance(bound, Call) or not (is_listed or is_discrete(dist)):
        return bound
    widened = side * bound + 10 * ROUNDING * Call("abs", bound)
    return side * (Call("floor", widened) if is_count(dist) and not is_joint else widened)


def _margin(left: Expr, right: Expr, scope: Scope) -> Expr:
    """Zero, unless the sides are sums of unknowns with point masses, and may hold fractions."""
    gap = left - right
    unknown, inputs = gap.names & scope.variables.keys(), scope.columns.inputs
    if not (isinstance(left, Call) or isinstance(right, Call)) or not unknown:
        return ZERO
    known = sorted(gap.names - unknown)
    if not all(x in scope.swept or (x in inputs and not scope.has_elements(x)) for x in known):
        return ZERO
    dists = [scope.variables[name].dist for name in unknown]
    if not all(any(map(is_discrete, (dist, *dist.leaves()))) for dist in dists):
        return ZERO
    if linear_form(gap, unknown) is None:
        return ZERO
    leaves = [leaf for dist in dists for leaf in (dist, *dist.leaves())]
    exprs = [gap, *(leaf.args["value"] for leaf in leaves if leaf.family == "Fixed")]
    written = [x.value.ravel() for expr in exprs for x in walk(expr) if isinstance(x, Constant)]
    numbers = np.abs(np.concatenate([[0], *(leaf.values or () for leaf in leaves), *written]))
    divides = any(isinstance(node, Call) and node.op == "div" for node in walk(gap))
    if not (known or divides or (numbers % 1 > 0).any()):
        return ZERO
    sizes = [Call("abs", Name(name)) for name in known]
    largest = Call("max", Constant(numbers.max()), *sizes)
    if not all(scope.variables[name].discrete for name in unknown):
        return fold(ROUNDING * largest, {})  # so that the density beside a mass barely shifts
    nonzero = [Call("if", size, size, ONE) for size in sizes]
    smallest = Call("min", Constant(numbers.min(initial=1, where=numbers > 0)), *nonzero)
    scale = Call("max", largest, ONE) if divides else ONE  # k / 1e12 > 0 is no tie
    return fold(MARGIN * smallest / scale, {})
