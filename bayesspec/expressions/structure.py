"""Structure in compiled expressions: linear forms, powers, kinks, elements and ranges."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import COMPARISONS, OPERATIONS, REDUCTIONS, fold, take
from bayesspec.expressions.tree import (
    ONE,
    ZERO,
    Call,
    Constant,
    Expr,
    Name,
    add,
    map_args,
    number,
    walk,
)

LOGIC = {*COMPARISONS, "and", "or", "not"}


@dataclass(frozen=True)
class LinearForm:
    """`offset` plus the sum of coefficient × target. A target is a name, a `take` or a `dot`."""

    offset: Expr
    terms: tuple[tuple[Expr, Expr], ...]

    def scaled(self, scale: Callable[[Expr], Expr]) -> "LinearForm":
        offset = ZERO if self.offset == ZERO else scale(self.offset)
        return LinearForm(offset, tuple((scale(c), target) for c, target in self.terms))


def linear_form(expr: Expr, names: Set[str]) -> LinearForm | None:
    """The expression as a linear function of `names`, if it is one."""
    if expr.names.isdisjoint(names):
        return LinearForm(expr, ())
    if not isinstance(expr, Call):
        return LinearForm(ZERO, ((ONE, expr),))
    op, args = expr.op, expr.args
    involved = [i for i, arg in enumerate(args) if not arg.names.isdisjoint(names)]
    if op in ("take", "dot") and involved == [0] and isinstance(args[0], Name):
        return LinearForm(ZERO, ((ONE, expr),))
    if op == "take" and involved == [0]:
        spread = at_positions(args[0], args[1])
        return None if spread is None else linear_form(spread, names)
    if op == "if" and 0 not in involved:
        test = Call("!=", args[0], ZERO)
        return linear_form(test * args[1] + Call("not", test) * args[2], names)
    if op == "add":
        forms = [form for arg in args if (form := linear_form(arg, names)) is not None]
        if len(forms) < len(args):
            return None
        return LinearForm(add(*[f.offset for f in forms]), sum((f.terms for f in forms), ()))
    if len(involved) > 1 or op not in ("neg", "mul", "div") or (op, involved) == ("div", [1]):
        return None
    at = involved[0]
    inner = linear_form(args[at], names)
    return inner and inner.scaled(lambda part: Call(op, *args[:at], part, *args[at + 1 :]))


def at_positions(vector: Expr, positions: Expr) -> Expr | None:
    """`vector[positions]` with the indexing moved onto the leaves; None if it cannot be."""
    if isinstance(vector, Constant) and np.shape(vector.value)[-1:] in ((), (1,)):
        return vector
    if not isinstance(vector, Call):
        return Call("take", vector, positions)
    if vector.op in REDUCTIONS:
        return vector
    if vector.op == "take":
        return Call("take", vector.args[0], Call("take", vector.args[1], positions))
    if vector.op in ("vector", "dot", "lag"):
        return None
    args = [at_positions(arg, positions) for arg in vector.args]
    return None if None in args else Call(vector.op, *[arg for arg in args if arg is not None])


def select(expr: Expr, positions: Array, vectors: Collection[str]) -> Expr:
    """Some elements of an expression. Of its names, only `vectors` have elements."""
    if isinstance(expr, Constant):
        if np.shape(expr.value)[-1:] in ((), (1,)):
            return expr
        return Constant(take(expr.value, positions))
    if not isinstance(expr, Call):
        return Call("take", expr, Constant(positions)) if expr.identity in vectors else expr
    if expr.op in REDUCTIONS or expr.op == "whole":
        return expr
    if expr.op in ("take", "dot", "table_row"):
        return Call(expr.op, expr.args[0], select(expr.args[1], positions, vectors))
    if expr.op == "vector":
        if positions.size == 1:
            return expr.args[int(positions[0])]
        return pick(Constant(positions), expr.args)
    return map_args(expr, lambda arg: select(arg, positions, vectors))


def pick(position: Expr, options: Collection[Expr]) -> Expr:
    """The option at a position, written with arithmetic alone."""
    chosen = [
        Call("if", Call("==", position, Constant(k)), option, ZERO)
        for k, option in enumerate(options)
    ]
    return fold(add(*chosen), {})


def power_of(expr: Expr, name: str, is_target: Callable[[Expr], bool]) -> float | None:
    """k, where the expression is target**k times something free of `name`."""
    if name not in expr.names:
        return 0.0
    if is_target(expr):
        return 1.0
    if not isinstance(expr, Call):
        return None
    powers = [k for arg in expr.args if (k := power_of(arg, name, is_target)) is not None]
    if len(powers) < len(expr.args):
        return None
    if expr.op == "pow":
        exponent = number(expr.args[1])
        return None if exponent is None else powers[0] * exponent
    if expr.op == "add" and len(set(powers)) == 1:
        return powers[0]
    return {"mul": sum(powers), "div": powers[0] - powers[-1], "sqrt": powers[0] / 2}.get(expr.op)


def switches(expr: Expr) -> list[Expr]:
    """Expressions at whose zeros this one jumps, bends or has a pole; inner ones first."""
    found: list[Expr] = []
    for node in walk(expr):
        if not isinstance(node, Call) or not node.names:
            continue
        if node.op in COMPARISONS:
            found.append(node.args[0] - node.args[1])
        elif node.op in ("min", "max") and len(node.args) <= 30:
            found.extend(a - b for a, b in itertools.combinations(node.args, 2))
        elif node.op in ("argmax", "argmin") and isinstance(items := node.args[0], Call):
            found.extend(a - b for a, b in itertools.combinations(items.args[:30], 2))
        elif node.op == "abs":
            found.append(node.args[0])
        elif node.op == "floor":
            found.append(Call("sin", node.args[0] * math.pi))
        elif (pole := denominator(node)) is not None:
            found.append(pole)
    return [switch for switch in dict.fromkeys(reversed(found)) if switch.names]


def denominator(node: Expr) -> Expr | None:
    if isinstance(node, Call) and node.op == "div":
        return node.args[1]
    if isinstance(node, Call) and node.op == "pow" and (number(node.args[1]) or 0) <= -1:
        return node.args[0]
    return None


def is_smooth(expr: Expr) -> bool:
    rough = {*LOGIC, "if", "min", "max", "abs", "floor", "least", "greatest", "argmax", "argmin"}
    return not any(isinstance(n, Call) and n.op in rough and n.names for n in walk(expr))


def is_finite_valued(expr: Expr, discrete: Collection[str]) -> bool:
    """Whether it takes separate values only, though continuous names may choose among them."""
    if not isinstance(expr, Call):
        return not isinstance(expr, Name) or expr.name in discrete
    if expr.op in LOGIC or expr.op in ("argmax", "argmin", "floor", "count"):
        return True
    return all(is_finite_valued(arg, discrete) for arg in expr.args[expr.op == "if" :])


Range = tuple[float, float]
EVERYTHING: Range = (-math.inf, math.inf)
RISING = {"exp", "expm1", "log", "log1p", "log10", "log2", "sqrt", "logit", "inv_logit", "floor",
          "normal_cdf", "add", "min", "max"}  # fmt: skip


def value_range(expr: Expr, ranges: Mapping[str, Range]) -> Range:
    """Bounds that the expression stays within, by interval arithmetic."""
    if isinstance(expr, Constant):
        known = expr.value[~np.isnan(expr.value)]
        return (float(known.min()), float(known.max())) if known.size else EVERYTHING
    if not isinstance(expr, Call):
        return ranges.get(expr.identity, EVERYTHING)
    spans = [value_range(arg, ranges) for arg in expr.args]
    low, high = _combined_range(expr.op, spans)
    return (
        -math.inf if math.isnan(low) else float(low),
        math.inf if math.isnan(high) else float(high),
    )


def _combined_range(op: str, spans: list[Range]) -> Range:
    low, high = spans[0]
    if op in RISING:
        lows, highs = zip(*spans, strict=True)
        low, high = float(OPERATIONS[op](*lows)), float(OPERATIONS[op](*highs))
        return (0.0 if op == "sqrt" and math.isnan(low) else low), high
    if op in LOGIC:
        return 0.0, 1.0
    if op in ("take", "least", "greatest", "mean"):
        return low, high
    if op in ("if", "vector"):
        return _hull([end for span in spans[op == "if" :] for end in span])
    if op == "mul":
        for span in spans[1:]:
            low, high = _hull([a * b if a and b else 0.0 for a in (low, high) for b in span])
        return low, high
    if op == "div":
        return _combined_range("mul", [spans[0], _combined_range("pow", [spans[1], (-1, -1)])])
    if op == "pow":
        return _power_range(spans[0], spans[1])
    return {
        "neg": (-high, -low),
        "abs": (max(low, -high, 0.0), max(-low, high)),
        "sin": (-1.0, 1.0),
        "cos": (-1.0, 1.0),
        "sd": (0.0, math.inf),
        "sum": (0.0 if low >= 0 else -math.inf, math.inf),
    }.get(op, EVERYTHING)


def _power_range(base: Range, exponent: Range) -> Range:
    if base[0] < 0:
        whole = exponent[0] == exponent[1] and float(exponent[0]).is_integer()
        if whole and exponent[0] % 2 == 0:
            return _power_range(_combined_range("abs", [base]), exponent)
        if not whole or (exponent[0] < 0 <= base[1]):
            return EVERYTHING
    return _hull([float(np.power(np.float64(b) + 0.0, e)) for b in base for e in exponent])


def _hull(ends: list[float]) -> Range:
    return min(ends), max(ends)
