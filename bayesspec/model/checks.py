"""Check arguments and observations once the data is known. Each failure names its row."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import Code, KeyPath, Problem
from bayesspec.expressions.evaluate import OPERATIONS, REDUCTIONS, evaluate, fold
from bayesspec.expressions.tree import Call, Constant, Expr, Name, number, walk
from bayesspec.model.censoring import censorings
from bayesspec.model.inputs import Reader, entry, refuse
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Model, Variable, Written
from bayesspec.model.support import is_count, support


@dataclass(frozen=True)
class Checker:
    model: Model
    known: Mapping[str, Expr]
    reader: Reader

    @cached_property
    def written(self) -> dict[KeyPath, list[Written]]:
        calls: dict[KeyPath, list[Written]] = {}
        for written in self.model.written:
            depth = 3 if written.path[0] == "report" else 2
            calls.setdefault(written.path[:depth], []).append(written)
        return calls

    def row_inputs(self, variable: Variable) -> list[str]:
        exprs = filter(None, [variable.value, *variable.dist.expressions()])
        keys = (key for expr in exprs for key in self._cells(expr))
        return [key for key in keys if self.model.inputs[key].length is not None]

    def _cells(self, expr: Expr) -> list[str]:
        """The inputs that an expression reads row by row."""
        if isinstance(expr, Call) and expr.op not in REDUCTIONS:
            return [key for arg in expr.args if arg.names for key in self._cells(arg)]
        return [expr.name] if isinstance(expr, Name) and expr.name in self.model.inputs else []

    def _filled(self, expr: Expr) -> Array:
        """The rows in which every cell that an expression reads is there."""
        if not (keys := self._cells(expr)):
            return np.array(True)
        if not isinstance(expr, Call):
            return ~np.isnan(evaluate(self.known[keys[0]], {}))
        filled = reduce(np.logical_and, map(self._filled, expr.args))
        if expr.op == "lag":
            return np.asarray(OPERATIONS["lag"](1.0 * filled, evaluate(expr.args[1], {})) == 1)
        return filled

    def _place(self, keys: list[str], record: int, row: int) -> str:
        reads = (self.model.inputs[key] for key in keys)
        read = next((r for r in reads if r.length is not None and r.within is None), None)
        return "" if read is None else self.reader.place(read, record, row)

    def _refuse(
        self, bad: Array, code: Code, path: KeyPath, keys: list[str], say: Callable[[int, int], str]
    ) -> None:
        """`say` leaves {} where the row is to be named."""

        def explain(record: int, row: int) -> Problem:
            before, _, after = say(record, row).rpartition("{}")
            return Problem(code, before + self._place(keys, record, row) + after, path)

        refuse(bad, explain)

    def repeats(self, variable: Variable, repeat: Array) -> None:
        if not (keys := self._cells(variable.repeat) if variable.repeat else []):
            return
        read = self.model.inputs[keys[0]]

        def say(record: int, row: int) -> str:
            shown = "empty" if np.isnan(x := entry(repeat, record, row)) else _shown(x)
            return f"{read.name} is {shown}{{}}, but `repeat` needs a count"

        self._refuse(~(repeat >= 0) | (repeat % 1 != 0), "data", self.reader.path(read), keys, say)

    def _reduction(self, call: Call, path: KeyPath) -> None:
        """A reduction passes over empty cells, but must not pass over the log of a negative."""
        inner = call.args[0]
        if not isinstance(inner, Call) or not inner.names <= self.known.keys():
            return
        if not (keys := self._cells(inner)):
            return
        bad = np.isnan(evaluate(fold(inner, self.known), {})) & self._filled(inner)
        message = f"an expression in {self.model.inputs[keys[0]].name} is not a number"
        self._conditions([(bad, message)], np.array(True), path, keys)

    def arguments(self, bound: Variable, counted: Array) -> None:
        """`counted` marks the rows that matter."""
        original = self.model.variables[bound.name]
        self._empty_cells(original.dist, bound, counted)
        reading = [
            x for x in original.dist.expressions() if not x.names.isdisjoint(self.model.inputs)
        ]
        for node in dict.fromkeys(node for expr in reading for node in walk(expr)):
            if isinstance(node, Call) and node.op in REDUCTIONS:
                self._reduction(node, bound.path)
        for written in self.written.get(bound.path, ()):
            guard = written.guard and fold(written.guard, self.known)
            self._call(
                written, counted & (guard.value == 1) if isinstance(guard, Constant) else counted
            )
        self._whole(bound.dist, bound, counted, self.row_inputs(original))

    def _empty_cells(self, dist: Dist, bound: Variable, counted: Array) -> None:
        for name, arg in dist.args.items():
            if name != "until":
                self._empty(
                    arg, counted, bound.name, "fill it in, or give the file `missing: drop`"
                )
        selector = fold(dist.args["selector"], self.known) if dist.family == "Cases" else None
        for k, part in enumerate(dist.parts):
            here = selector.value == k if isinstance(selector, Constant) else True
            self._empty_cells(part, bound, counted & here)

    def _empty(self, expr: Expr, counted: Array, user: str, advice: str) -> None:
        """Refuse an empty cell, in the rows where the expression reads it."""
        if isinstance(expr, Call) and expr.op not in REDUCTIONS:
            if expr.op == "if" and isinstance(chosen := fold(expr, self.known), Constant):
                counted = counted & np.isnan(chosen.value)
            if expr.op == "lag" and counted.ndim:
                shifted = OPERATIONS["lag"](1.0 * counted[..., ::-1], evaluate(expr.args[1], {}))
                counted, advice = shifted[..., ::-1] == 1, "fill it in, since lag() reads it"
            for arg in expr.args:
                if arg.names:
                    self._empty(arg, counted, user, advice)
        if not isinstance(expr, Name) or (key := expr.name) not in self.model.inputs:
            return
        read, empty = self.model.inputs[key], np.isnan(evaluate(self.known[key], {}))
        if empty.any() and np.shape(counted)[-1:] in ((), (1,), empty.shape[-1:]):
            advice = f"; {advice}" if read.length else ""
            message = f"{read.name} is empty{{}}, but {user} needs it{advice}"
            self._refuse(empty & counted, "data", self.reader.path(read), [key], lambda *_: message)

    def _call(self, written: Written, counted: Array) -> None:
        values = {}
        for name, arg in written.args.items():
            if isinstance(folded := fold(arg, self.known), Constant):
                values[name] = folded.value
                self._argument(written, name, folded, counted)
        if written.form.check is not None and len(values) == len(written.args):
            keys = [key for arg in written.args.values() for key in self._cells(arg)]
            self._conditions(written.form.check(**values), counted, written.path, keys)

    def _argument(self, written: Written, name: str, arg: Constant, counted: Array) -> None:
        domain, keys = written.form.arguments[name], self._cells(written.args[name])
        bad = ~(domain.holds(arg.value) & np.isfinite(arg.value))
        if not bad.any():
            return
        source = f" ({self.model.inputs[keys[0]].name})" if keys else ""
        self._refuse(
            bad & counted if arg.by_row else bad & np.any(counted),
            "data" if keys else "spec",
            written.path,
            keys,
            lambda r, i: _outside(written, name, entry(arg.value, r, i), source) + "{}",
        )

    def _conditions(
        self, conditions: list[tuple[Array, str]], counted: Array, path: KeyPath, keys: list[str]
    ) -> None:
        for bad, message in conditions:
            code: Code = "data" if keys else "spec"
            self._refuse(bad & counted, code, path, keys, partial(_fixed, message))

    def _whole(self, dist: Dist, bound: Variable, counted: Array, keys: list[str]) -> None:
        """Conditions between arguments, and data that gives an expression no value."""
        if dist.family == "Cases":
            selector = dist.args["selector"]
            if isinstance(selector, Constant):
                self._conditions(
                    [(np.isnan(selector.value), "no case applies")], counted, bound.path, keys
                )
            for k, part in enumerate(dist.parts):
                here = selector.value == k if isinstance(selector, Constant) else True
                self._whole(part, bound, counted & here, keys)
        elif not dist.names and dist.family != "GPrior":
            broken = instantiate(dist, {}).invalid()
            if dist.family == "OnValues":
                broken = [
                    (bad, "the prior gives none of the `values` a chance") for bad, _ in broken
                ]
            self._conditions(broken, counted, bound.path, keys)
        elif dist.family == "Mixture" and not any(arg.names for arg in dist.args.values()):
            weights = np.broadcast_arrays(*[evaluate(arg, {}) for arg in dist.args.values()])
            bad = (np.min(weights, axis=0) < 0) | ~(np.abs(sum(weights) - 1) < 1e-9)
            message = "Mixture's weights must be at least 0 and sum to 1"
            self._conditions([(bad, message)], counted, bound.path, keys)
        if dist.family != "Cases" and dist.names and keys:
            for expr in (arg for name, arg in dist.args.items() if name != "until"):
                message = f"the distribution of {bound.name} has an argument that is not a number"
                self._conditions(
                    [(bad, message) for bad in _undefined(expr)], counted, bound.path, keys
                )

    def observations(self, bound: Variable, counted: Array) -> None:
        self.arguments(bound, counted)
        original = self.model.variables[bound.name]
        assert bound.value is not None and original.value is not None
        value, keys = evaluate(bound.value, {}), self._cells(original.value)
        path = self.reader.path(self.model.inputs[keys[0]]) if keys else bound.path
        if isinstance(bound.value, Call):  # one list, observed whole
            value = value[..., 0, :]
            counted = np.asarray(~np.isnan(value).all(axis=-1, keepdims=True))
        elif not isinstance(original.value, Name):
            counted = counted | self._filled(original.value)

        def require(holds: Array, code: Code, why: str, limit: Array | None = None) -> None:
            def say(record: int, row: int) -> str:
                x = entry(value, record, row)
                shown = bound.labels[int(x)] if bound.labels else _shown(x)
                end = "" if limit is None else f" {_shown(entry(limit, record, row))}"
                return f"{bound.name} is {shown}{{}}, but {why}{end}"

            self._refuse(~holds & counted, code, path, keys, say)

        require(np.isfinite(value), "data", "it must be a finite number")
        if bound.whole_numbers or is_count(bound.dist):
            require(value % 1 == 0, "data", "it must be a whole number")
        if bound.dist.family == "Multinomial" and isinstance(n := bound.dist.args["n"], Constant):
            bad = value.sum(axis=-1, keepdims=True) != n.value
            message = f"the counts of {bound.name} do not add up to its n"
            refuse(bad & counted, lambda *_: Problem("impossible_data", message, bound.path))
        if bound.allowed is not None:
            require(np.isin(value, bound.allowed), "data", "its sample space lacks that value")
        if bound.labels is not None:
            return
        limits: list[tuple[Code, str, Expr | None, Expr | None]] = [
            ("data", "its sample space", bound.lower, bound.upper),
            ("impossible_data", "its distribution", *support(bound.dist)),
        ]
        for code, what, lower, upper in limits:
            if isinstance(lower, Constant):
                require(~(value < lower.value), code, f"{what} starts at", lower.value)
            if isinstance(upper, Constant):
                require(~(value > upper.value), code, f"{what} ends at", upper.value)
        for guard, own in censorings(bound.dist):
            if not any(arg.names for arg in own.args.values()):
                right, left, until = (evaluate(arg, {}) for arg in own.args.values())
                exact = np.isnan(until) | (not guard.names and evaluate(guard, {}) != 1)
                require(exact | (until >= value), "data", "`until` is earlier, at", until)
                require(exact | (right + left == 0), "data", "it is a bound, so has no `until`")
        if not bound.dist.names and not isinstance(bound.value, Call):
            possible = instantiate(bound.dist, {}).logpdf(value) > -np.inf
            require(possible, "impossible_data", "its distribution gives that no chance")


def constant_problems(calls: Iterable[Written]) -> Iterator[Problem]:
    """Plain numbers out of their domains, to report beside the mistakes that stop compiling."""
    for written in calls:
        for name, arg in written.args.items():
            value = None if written.guard else number(fold(arg, {}))
            if value is not None and not written.form.arguments[name].holds(np.array(value)):
                yield Problem("spec", _outside(written, name, value), written.path)


def _outside(written: Written, name: str, value: float, source: str = "") -> str:
    domain = written.form.arguments[name]
    return f"{written.family}'s {name}{source} must be {domain.description}, but is {_shown(value)}"


def _undefined(expr: Expr) -> list[Array]:
    """Rows where data alone makes part of an expression NaN, as the log of a negative does."""
    if isinstance(expr, Constant) and expr.by_row:
        empty = np.isnan(expr.value)
        return [np.asarray(empty.any(axis=1)) if empty.ndim == 3 else empty]
    if isinstance(expr, Call) and expr.op not in ("if", *REDUCTIONS):
        return [bad for arg in expr.args for bad in _undefined(arg)]
    return []


def _fixed(message: str, record: int, row: int) -> str:
    return message + "{}"


def _shown(value: float) -> str:
    if np.isnan(value):
        return "not a number"
    return repr(value) if value % 1 and float(f"{value:.15g}") % 1 == 0 else f"{value:.15g}"
