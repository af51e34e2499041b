"""Work out all that the data alone decides, so that Stan is left only what has an unknown in it."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import OPERATIONS, REDUCTIONS, VECTOR_ARGUMENTS
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, map_args, number


class Known(Constant):
    """A value from the data. It keeps its origin, to be named and described in the data block."""

    __slots__ = ("origin",)

    def __init__(self, value: Array, origin: Expr) -> None:
        super().__init__(value)
        self.origin = origin


def origin_of(constant: Constant) -> Expr:
    if isinstance(constant, Known):
        return constant.origin
    return constant if constant.value.size == 1 else Name("values")


def choose(selector: Expr, options: list[Expr]) -> Expr:
    """The option at a position, counted from zero."""
    chosen = options[-1]
    for k in reversed(range(len(options) - 1)):
        chosen = Call("if", Call("==", selector, Constant(k)), options[k], chosen)
    return chosen


def shares_of(vector: Expr, count: int) -> list[Expr]:
    """Each level's entry in a Categorical's argument."""
    assert isinstance(vector, Call)
    first = vector.args[0]
    if vector.op == "stack":
        return list(vector.args)
    if vector.op == "whole":
        return [Call("take", first, Constant(k)) for k in range(count)]
    assert isinstance(first, Constant)
    if len(vector.args) == 1:
        return list(map(Constant, first.value))
    return [Call("take", Constant(first.value[:, k]), vector.args[1]) for k in range(count)]


@dataclass(frozen=True)
class Folder:
    known: dict[str, Expr]
    sizes: dict[str, int]  # of the unknowns that have elements

    def fold(self, expr: Expr) -> Expr:
        """As `expressions.evaluate.fold`, but it keeps origins and passes over Stan's functions."""
        if not isinstance(expr, Call):
            return self.known.get(expr.name, expr) if isinstance(expr, Name) else expr
        if expr.op == "column":
            position = int(number(expr.args[1]) or 0)
            return self.fold(shares_of(expr.args[0], position + 1)[position])
        op, args = expr.op, [self.fold(arg) for arg in expr.args]
        if op == "if" and isinstance(test := args[0], Constant):
            if (np.abs(test.value) > 0).all():
                return args[1]
            if (test.value == 0).all():
                return args[2]
        constants = [arg for arg in args if isinstance(arg, Constant)]
        if len(constants) == len(args) and op in OPERATIONS and op not in VECTOR_ARGUMENTS:
            value = OPERATIONS[op](*[arg.value for arg in constants])
            if any(isinstance(arg, Known) for arg in constants):
                return Known(value, Call(op, *map(origin_of, constants)))
            return Constant(value)
        if op in REDUCTIONS and len(args) == 2:
            return self._reduction(op, *args)
        return Call(op, *args)

    def width(self, expr: Expr) -> int:
        """How many rows or elements it has a value for."""
        if isinstance(expr, Constant):
            return int(np.atleast_1d(expr.value).shape[-1])
        if not isinstance(expr, Call):
            return self.sizes.get(expr.identity, 1)
        if expr.op in (*REDUCTIONS, "whole"):
            return 1
        if expr.op == "vector":
            return len(expr.args)
        return max(map(self.width, _along_rows(expr)), default=1)

    def on_rows(self, expr: Expr, rows: Array) -> Expr:
        """The expression at some of its rows. A lag is no more than an earlier row."""
        if (width := self.width(expr)) == 1:
            return expr
        if isinstance(expr, Constant):
            return Known(expr.value[..., rows], origin_of(expr))
        if not isinstance(expr, Call) or expr.op == "vector":
            return expr if len(rows) == width else Call("take", expr, Known(rows, Name("rows")))
        if expr.op == "lag":
            return self.on_rows(expr.args[0], rows - int(number(expr.args[1]) or 0))
        if _along_rows(expr) is expr.args:
            return map_args(expr, lambda arg: self.on_rows(arg, rows))
        return Call(expr.op, expr.args[0], self.on_rows(expr.args[1], rows))

    def _reduction(self, op: str, operand: Expr, weight: Expr) -> Expr:
        """The same reduction with one argument: no weights, and no empty cells to pass over."""
        assert isinstance(weight, Constant)
        counts = np.ravel(weight.value * ~_empty(operand, self.width(operand)))
        rows = np.flatnonzero(counts > 0)
        operand, total = self.on_rows(operand, rows), float(counts[rows].sum())
        if op == "count":
            return Constant(total)
        if op not in ("sum", "mean", "sd") or (counts[rows] == 1).all():
            return Call(op, operand)
        repeats = Known(counts[rows], origin_of(weight))
        weighted = Call("sum", repeats * operand)
        if op == "sd":
            squares = Call("sum", repeats * (operand - weighted / total) ** 2)
            return Call("sqrt", squares / (total - 1))
        return weighted * (ONE if op == "sum" else 1 / total)


def _along_rows(call: Call) -> tuple[Expr, ...]:
    """The arguments that run over the same rows as the result."""
    return call.args[1:] if call.op in ("take", "dot", "table_row") else call.args


def _empty(expr: Expr, width: int) -> Array:
    """The rows in which an empty cell leaves the expression without a value."""
    if isinstance(expr, Constant):
        return np.asarray(np.isnan(expr.value * np.ones(width)).reshape(-1, width).any(axis=0))
    if not isinstance(expr, Call) or expr.op in (*REDUCTIONS, "vector"):
        return np.zeros(width, dtype=bool)
    parts = [_empty(arg, width) for arg in _along_rows(expr)]
    if expr.op == "lag":
        steps = min(int(number(expr.args[1]) or 0), width)
        return np.append(np.ones(steps, dtype=bool), parts[0][: width - steps])
    if expr.op == "if" and isinstance(test := expr.args[0], Constant):
        return np.asarray(parts[0] | np.where(test.value.ravel() != 0, parts[1], parts[2]))
    return np.asarray(reduce(np.logical_or, parts))
