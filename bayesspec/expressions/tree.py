"""Expression trees. They are immutable, and compare by structure."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error

MAX_DEPTH = 200
MAX_SIZE = 200_000
_NO_NAMES: frozenset[str] = frozenset()


class Expr:
    __slots__ = ("depth", "identity", "names", "size")
    depth: int
    identity: Any
    names: frozenset[str]
    size: int

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.identity == other.identity)

    def __hash__(self) -> int:
        return hash(self.identity)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.identity!r})"

    def __add__(self, other: Expr | float) -> Expr:
        return add(self, wrap(other))

    def __radd__(self, other: float) -> Expr:
        return add(wrap(other), self)

    def __neg__(self) -> Expr:
        return Call("neg", self)

    def __sub__(self, other: Expr | float) -> Expr:
        return add(self, -wrap(other))

    def __rsub__(self, other: float) -> Expr:
        return add(wrap(other), -self)

    def __mul__(self, other: Expr | float) -> Expr:
        other = wrap(other)
        if self == ONE or other == ONE:
            return other if self == ONE else self
        return Call("mul", self, other)

    def __rmul__(self, other: float) -> Expr:
        return wrap(other) * self

    def __truediv__(self, other: Expr | float) -> Expr:
        return Call("div", self, wrap(other))

    def __rtruediv__(self, other: float) -> Expr:
        return Call("div", wrap(other), self)

    def __pow__(self, other: Expr | float) -> Expr:
        return Call("pow", self, wrap(other))


class Constant(Expr):
    """A number, or an array of them shaped (..., batch, element or row)."""

    __slots__ = ("by_row", "value")

    def __init__(self, value: Array | float, by_row: bool = False) -> None:
        self.value: Array = np.asarray(value, dtype=float)
        self.by_row = by_row  # the last axis runs over data rows
        small = self.value.size <= 64 and not by_row
        self.identity = (self.value.shape, self.value.tobytes()) if small else id(self)
        self.names, self.depth, self.size = frozenset(), 0, 1

    def __neg__(self) -> Expr:
        return Constant(0.0 - self.value, self.by_row)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (self.value, self.by_row)


class Label(Expr):
    """Quoted text. Compiling a model turns each into a position."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = self.identity = text
        self.names, self.depth, self.size = frozenset(), 0, 1


class Name(Expr):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = self.identity = name
        self.names, self.depth, self.size = frozenset((name,)), 0, 1


class Call(Expr):
    """An operator or function. The last arguments are named by `keywords`."""

    __slots__ = ("args", "keywords", "op")

    def __init__(self, op: str, *args: Expr, keywords: tuple[str, ...] = ()) -> None:
        self.op, self.args, self.keywords = op, args, keywords
        self.identity = (op, args, keywords)
        names, depth, size = [], 0, 1
        for arg in args:
            size += arg.size
            if arg.depth > depth:
                depth = arg.depth
            if arg.names:
                names.append(arg.names)
        self.names = names[0] if len(names) == 1 else _NO_NAMES.union(*names)
        self.depth, self.size = depth + 1, size
        if size > MAX_SIZE:
            raise error("limit", f"an expression has over {MAX_SIZE:,} terms once written out")


ZERO, ONE = Constant(0), Constant(1)
INFINITY, MINUS_INFINITY = Constant(np.inf), Constant(-np.inf)


def wrap(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else Constant(value)


def add(*terms: Expr) -> Expr:
    flat = [
        part
        for term in terms
        for part in (term.args if isinstance(term, Call) and term.op == "add" else (term,))
        if part != ZERO
    ]
    return Call("add", *flat) if len(flat) > 1 else flat[0] if flat else ZERO


def number(expr: Expr) -> float | None:
    """The value of an expression that is one plain number."""
    if isinstance(expr, Constant) and expr.value.size == 1:
        return float(expr.value.item())
    return None


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, each before its arguments."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending.extend(reversed(node.args))


def map_args(call: Call, change: Callable[[Expr], Expr]) -> Call:
    return Call(call.op, *map(change, call.args))


def swap(expr: Expr, old: Expr, new: Expr) -> Expr:
    if expr == old:
        return new
    return map_args(expr, lambda arg: swap(arg, old, new)) if isinstance(expr, Call) else expr


def substitute(expr: Expr, replacements: Mapping[str, Expr]) -> Expr:
    if not any(name in replacements for name in expr.names):
        return expr
    if isinstance(expr, Call):
        return Call(expr.op, *[substitute(arg, replacements) for arg in expr.args])
    return replacements[expr.identity]
