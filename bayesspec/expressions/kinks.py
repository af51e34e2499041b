"""Where a compiled expression stops being smooth."""

import itertools
import math
from collections.abc import Iterator, Mapping

from bayesspec.expressions.evaluate import COMPARISONS
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.structure import LOGIC
from bayesspec.expressions.tree import Call, Expr, number, walk

MOST_BRANCHES = 64
MOST_RIVALS = 30


def branches(expr: Expr) -> list[Expr]:
    """Smooth expressions, one of which it equals at every point. Itself, if they are too many."""
    if not isinstance(expr, Call) or not expr.names or expr.op in LOGIC:
        return [expr]
    options = [branches(arg) for arg in expr.args[expr.op == "if" :]]
    if expr.op in ("min", "max", "if"):
        found = [branch for option in options for branch in option]
    elif expr.op == "abs":
        found = [*options[0], *[-branch for branch in options[0]]]
    elif 1 < math.prod(map(len, options)) <= MOST_BRANCHES:
        found = [Call(expr.op, *args) for args in itertools.product(*options)]
    else:
        return [expr]
    return list(dict.fromkeys(found)) if len(found) <= MOST_BRANCHES else [expr]


def switches(expr: Expr, ranges: Mapping[str, Range] = frozendict()) -> list[Expr]:
    """Expressions at whose zeros this one jumps, bends or has a pole within the ranges."""
    found = (branch for switch in _switches(expr, ranges, True) for branch in branches(switch))
    return [switch for switch in dict.fromkeys(found) if switch.names]


def _switches(expr: Expr, ranges: Mapping[str, Range], bends: bool) -> Iterator[Expr]:
    """Within a comparison a bend does not matter, since each branch is compared."""
    if not isinstance(expr, Call) or not expr.names:
        return
    op, args = expr.op, expr.args
    for arg in args:
        yield from _switches(arg, ranges, bends and op not in COMPARISONS)
    if op in COMPARISONS:
        yield args[0] - args[1]
    elif op in ("and", "or", "not", "if"):
        tests = args[:1] if op == "if" else args
        yield from (test for test in tests if getattr(test, "op", "") not in LOGIC)
    elif op in ("argmax", "argmin") and isinstance(items := args[0], Call):
        yield from (a - b for a, b in itertools.combinations(items.args[:MOST_RIVALS], 2))
    elif op in ("min", "max") and (bends or len(args) > MOST_BRANCHES):
        yield from (a - b for a, b in itertools.combinations(args[:MOST_RIVALS], 2))
    elif op == "abs" and bends:
        yield args[0]
    elif op == "floor":
        yield Call("sin", args[0] * math.pi)
    elif (pole := denominator(expr)) is not None and changes_sign(pole, ranges):
        yield pole


def changes_sign(expr: Expr, ranges: Mapping[str, Range]) -> bool:
    low, high = value_range(expr, ranges)
    return low < 0 < high


def denominator(node: Expr) -> Expr | None:
    if isinstance(node, Call) and node.op == "div":
        return node.args[1]
    if isinstance(node, Call) and node.op == "pow" and (number(node.args[1]) or 0) <= -1:
        return node.args[0]
    return None


def is_smooth(expr: Expr) -> bool:
    rough = {*LOGIC, "if", "min", "max", "abs", "floor", "least", "greatest", "argmax", "argmin"}
    return not any(isinstance(n, Call) and n.op in rough and n.names for n in walk(expr))
