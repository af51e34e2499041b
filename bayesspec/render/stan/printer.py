"""Expressions as Stan text: whole vectors where Stan has the operation, else row by row."""

import math
import re
from textwrap import indent

from bayesspec.expressions.evaluate import COMPARISONS, FUNCTIONS, REDUCTIONS
from bayesspec.expressions.tree import Call, Constant, Expr, number
from bayesspec.render.stan.data import DataBlock
from bayesspec.render.stan.known import Folder, Known, origin_of
from bayesspec.render.stan.names import Names

INDEX = "i"
OWN_NAMES = (INDEX, "out", "attempt", "whole_number")
DENSITY = re.compile(r".*_(lpdf|lpmf|lcdf|lccdf)")

_SUM, _PRODUCT, _ATOM = range(3)
_RENAMED = {"normal_cdf": "Phi", "min": "fmin", "max": "fmax", "least": "min", "greatest": "max"}
_ARITHMETIC = ("add", "neg", "mul", "div", "pow", "min", "max", "expm1")
_VECTORISED = {*FUNCTIONS, *_ARITHMETIC, "take", "dot", "vector"}
_LOGIC = {"and": " && ", "or": " || "}
_WHOLE_NUMBER = """\
// floor(x) as an int. Stan's own to_int takes only data.
int whole_number(real x) {
  int low = -1000000000;
  int high = 1000000000;
  if (!(x >= low && x <= high)) reject("not a count: ", x);
  while (low < high) {
    int middle = low + (high - low + 1) %/% 2;
    if (middle <= x) low = middle; else high = middle - 1;
  }
  return low;
}"""


def is_vectorised(expr: Expr, folder: Folder) -> bool:
    """Whether Stan computes all of its rows in one expression."""
    if not isinstance(expr, Call) or folder.width(expr) == 1:
        return True
    if expr.op == "int" or expr.op == "take":
        return isinstance(expr.args[-1], Constant)
    return expr.op in _VECTORISED and all(is_vectorised(arg, folder) for arg in expr.args)


class Printer:
    """`at` is the text of one row's index, or None for all rows at once."""

    def __init__(self, folder: Folder, names: Names, unknowns: dict[str, str]) -> None:
        self.folder, self.names, self.unknowns = folder, names, unknowns
        self.data = DataBlock(names)
        self.functions: dict[str, str] = {}

    def text(self, expr: Expr, at: str | None = None, tightness: int = _SUM) -> str:
        width = self.folder.width(expr)
        if isinstance(expr, Constant):
            return self._constant(expr, at, "real")
        if not isinstance(expr, Call):
            name = self.unknowns[expr.identity]
            at = at if width > 1 else "1" if expr.identity in self.folder.sizes else None
            return f"{name}[{at}]" if at else name
        if at is None and width > 1 and not self._has_vector_form(expr):
            return self._by_loop(expr, width)
        text, own = self._call(expr, at)
        return f"({text})" if own < tightness else text

    def vector(self, expr: Expr, length: int | None = None) -> str:
        if self.folder.width(expr) > 1:
            return self.text(expr)
        return f"rep_vector({self.text(expr)}, {length or 1})"

    def _has_vector_form(self, call: Call) -> bool:
        if call.op in ("take", "int"):
            return isinstance(call.args[-1], Constant)
        return call.op in _VECTORISED or bool(DENSITY.fullmatch(call.op))

    def _constant(self, constant: Constant, at: str | None, kind: str) -> str:
        value = number(constant)
        if value is not None and not (isinstance(constant, Known) and math.isfinite(value)):
            if kind == "real":
                return _literal(value)
            if abs(value) < 2**30:
                return str(math.floor(value) + (kind == "index"))
        values = constant.value.reshape(() if value is not None else -1)
        name = self.data.declare(values, origin_of(constant), kind)
        return f"{name}[{at}]" if at and value is None else name

    def _integer(self, expr: Expr, at: str | None, kind: str) -> str:
        if isinstance(expr, Constant):
            return self._constant(expr, at, kind)
        self.functions["whole_number"] = _WHOLE_NUMBER
        return f"whole_number({self.text(expr, at)})" + " + 1" * (kind == "index")

    def _call(self, call: Call, at: str | None) -> tuple[str, int]:
        op, args = call.op, call.args
        match op:
            case "add":
                terms = [self.text(arg, at) for arg in args]
                return " + ".join(terms).replace("+ -", "- "), _SUM
            case "neg":
                return f"-{self.text(args[0], at, _PRODUCT)}", _SUM
            case "mul" | "div":
                return self._product(call, at), _PRODUCT
            case "dot":
                design = args[1]
                assert isinstance(design, Constant)
                matrix = self.data.declare(design.value[0].T, origin_of(design), "real")
                at = at if self.folder.width(design) > 1 else "1"
                return f"{matrix}{f'[{at}]' if at else ''} * {self.vector(args[0])}", _PRODUCT
            case "int" | "index":
                return self._integer(args[0], at, op), _SUM
            case "argmax" | "argmin":
                order = "desc" if op == "argmax" else "asc"
                return f"sort_indices_{order}({self.vector(args[0])})[1] - 1.0", _SUM
        return self._atom(call, at), _ATOM

    def _atom(self, call: Call, at: str | None) -> str:
        op, args = call.op, call.args
        if op in (*COMPARISONS, *_LOGIC, "not"):
            return f"({self._test(call, at)} ? 1.0 : 0.0)"
        if op in REDUCTIONS:
            return f"{_RENAMED.get(op, op)}({self.vector(args[0])})"
        match op:
            case "take":
                return self._element(args[0], args[1], at)
            case "whole":
                return self.vector(args[0])
            case "position":
                options = [Constant(k) for k in range(len(args) - 1)]
                terms = [Call("==", args[0], x) * k for x, k in zip(args[1:], options, strict=True)]
                return self.text(Call("add", *terms), at, _ATOM)
            case "redraw":
                return self._redraw(call, at)
            case "if":
                yes, no = (self.text(arg, at) for arg in args[1:])
                return f"({self._test(args[0], at)} ? {yes} : {no})"
        texts = [self.text(arg, at) for arg in args]
        listed, name = ", ".join(texts), _RENAMED.get(op, op)
        if op in ("vector", "stack"):
            return f"([{listed}]')[{at}]" if at and op == "vector" else f"[{listed}]'"
        if op in ("min", "max"):
            return f"{name}(" * (len(texts) - 1) + texts[0] + "".join(f", {x})" for x in texts[1:])
        if DENSITY.fullmatch(op):
            return f"{op}({texts[0]} | {', '.join(texts[1:])})"
        return f"{op}({{{listed}}})" if op == "log_sum_exp" else f"{name}({listed})"

    def _product(self, call: Call, at: str | None) -> str:
        first, *rest = call.args
        symbol = "*" if call.op == "mul" else "/"
        text, is_vector = self.text(first, at, _PRODUCT), self.folder.width(first) > 1
        for arg in rest:
            is_wide = at is None and self.folder.width(arg) > 1
            dot = "." if is_wide and (is_vector or symbol == "/") else ""
            text, is_vector = (
                f"{text} {dot}{symbol} {self.text(arg, at, _ATOM)}",
                is_vector or is_wide,
            )
        return text

    def _element(self, vector: Expr, position: Expr, at: str | None) -> str:
        if at is None and self.folder.width(position) > 1:
            whole = self.vector(vector)
            whole = whole if whole.isidentifier() else f"({whole})"
            return f"{whole}[{self._integer(position, at, 'index')}]"
        if position.names:  # it may be a random draw, which must be made once
            return f"({self.vector(vector)})[{self._integer(position, at, 'index')}]"
        return self.text(vector, self._integer(position, at, "index"), _ATOM)

    def _test(self, expr: Expr, at: str | None) -> str:
        if isinstance(expr, Call):
            if expr.op in COMPARISONS:
                return f" {expr.op} ".join(self.text(arg, at) for arg in expr.args)
            if expr.op in _LOGIC:
                return f"({_LOGIC[expr.op].join(self._test(arg, at) for arg in expr.args)})"
            if expr.op == "not":
                return f"!({self._test(expr.args[0], at)})"
        return f"{self.text(expr, at)} != 0"

    def _by_loop(self, expr: Call, width: int) -> str:
        size = self.data.size(width)
        body = f"vector[{size}] out;\nfor ({INDEX} in 1:{size}) out[{INDEX}] = "
        body += f"{self.text(expr, INDEX)};\nreturn out;"
        return self._function("vector", self.names.new("by_row"), body, ())

    def _redraw(self, call: Call, at: str | None) -> str:
        drawn, lower, upper = (self.text(arg, at) for arg in call.args)
        body = (
            f"for (attempt in 1:1000000) {{\n  real out = {drawn};\n"
            f"  if (out >= {lower} && out <= {upper}) return out;\n}}\nreturn not_a_number();"
        )
        return self._function("real", self.names.new("within_bounds") + "_rng", body, (INDEX,))

    def _function(self, returns: str, name: str, body: str, integers: tuple[str, ...]) -> str:
        """Define a function of all the variables in its body, and give the call."""
        types = self.data.types | dict.fromkeys(integers, "int")
        for unknown, own in self.unknowns.items():
            types[own] = "vector" if unknown in self.folder.sizes else "real"
        used = [word for word in dict.fromkeys(re.findall(r"\b\w+\b(?!\()", body)) if word in types]
        arguments = ", ".join(f"{types[word]} {word}" for word in used)
        self.functions[name] = f"{returns} {name}({arguments}) {{\n{indent(body, '  ')}\n}}"
        return f"{name}({', '.join(used)})"


def _literal(value: float) -> str:
    """Always a real, since Stan rounds the quotient of two ints."""
    if math.isfinite(value):
        return repr(value + 0.0)
    return (
        "not_a_number()"
        if math.isnan(value)
        else f"{'positive' if value > 0 else 'negative'}_infinity()"
    )
