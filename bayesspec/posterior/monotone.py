"""A strictly monotone function of a simpler expression, whose law gives its own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, add, number, substitute
from bayesspec.posterior.pieces import Atoms, Piece

X = Name("#x")
# The inverse and its slope at X, and the least argument that the function takes.
UNDONE: dict[str, tuple[Expr, Expr, float]] = {
    "exp": (Call("log", X), 1 / X, -np.inf),
    "expm1": (Call("log1p", X), 1 / (1 + X), -np.inf),
    "log": (Call("exp", X), Call("exp", X), 0),
    "log1p": (Call("expm1", X), Call("exp", X), -1),
    "log10": (Constant(10) ** X, Constant(10) ** X * np.log(10), 0),
    "log2": (Constant(2) ** X, Constant(2) ** X * np.log(2), 0),
    "sqrt": (X**2, 2 * X, 0),
    "inv_logit": (Call("logit", X), 1 / (X * (1 - X)), -np.inf),
    "logit": (Call("inv_logit", X), Call("inv_logit", X) * Call("inv_logit", -X), 0),
    "neg": (-X, Constant(-1), -np.inf),
}


@dataclass(frozen=True)
class Monotone:
    """`forward` takes the inner value as X; `inverse` and its `slope` take the outer value."""

    inner: Expr
    forward: Expr
    inverse: Expr
    slope: Expr
    rising: bool
    ends: Range

    def __call__(self, inner: Array) -> Array:
        return evaluate(self.forward, {X.name: inner})


def monotone(expr: Expr, ranges: Mapping[str, Range]) -> Monotone | None:
    found = Monotone(expr, X, X, ONE, True, value_range(expr, ranges))
    while isinstance(call := found.inner, Call) and (step := _undone(call, ranges)):
        position, undo, slope, rises = step
        outer = Call(call.op, *call.args[:position], X, *call.args[position + 1 :])
        found = Monotone(
            call.args[position],
            substitute(found.forward, {X.name: outer}),
            substitute(undo, {X.name: found.inverse}),
            found.slope * substitute(slope, {X.name: found.inverse}),
            found.rising == rises,
            found.ends,
        )
    return None if found.inner is expr else found


def _undone(call: Call, ranges: Mapping[str, Range]) -> tuple[int, Expr, Expr, bool] | None:
    """Which argument varies, the inverse and its slope, and whether the function rises."""
    varying = [k for k, arg in enumerate(call.args) if arg.names]
    if len(varying) != 1:
        return None
    (at,) = varying
    others, (low, high) = (
        [*call.args[:at], *call.args[at + 1 :]],
        value_range(call.args[at], ranges),
    )
    if call.op in UNDONE:
        inverse, slope, least = UNDONE[call.op]
        fits = low >= least and (call.op != "logit" or high <= 1)
        return (at, inverse, slope, call.op != "neg") if fits else None
    if call.op == "add":
        return at, X - add(*others), ONE, True
    if len(others) != 1 or not (k := number(others[0])):
        return None
    if call.op == "mul" or (call.op, at) == ("div", 0):
        factor = 1 / k if call.op == "mul" else k
        return at, X * factor, Constant(factor), k > 0
    if low >= 0 and call.op == "div":
        return at, k / Call("abs", X) * np.sign(k), k / X**2, k < 0
    if low >= 0 and (call.op, at) == ("pow", 0):
        return at, X ** (1 / k), X ** (1 / k - 1) / k, k > 0
    return None


class Mapped(Piece):
    def __init__(self, inner: Piece, function: Monotone) -> None:
        self.inner, self.function = inner, function
        self.noise, self.size = inner.noise, inner.size

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        function, inside = self.function, {X.name: np.clip(x, *self.function.ends)}
        at = evaluate(function.inverse, inside)
        tail, pdf = self.inner.measure(at, upper == function.rising, density)
        return tail, pdf * np.abs(evaluate(function.slope, inside)) if density else pdf

    def atoms(self) -> Atoms:
        return [(self.function(value), chance) for value, chance in self.inner.atoms()]
