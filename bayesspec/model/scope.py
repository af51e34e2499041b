"""Resolve a parsed expression: names to variables and inputs, labels to positions."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.expressions.evaluate import COMPARISONS, evaluate, fold
from bayesspec.expressions.parse import parse
from bayesspec.expressions.structure import at_positions
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Label, Name, add, number
from bayesspec.model.axes import (
    Axis,
    Typed,
    align,
    counting,
    label_of,
    number_of,
    numbers_of,
    on_axis,
    positions_among,
)
from bayesspec.model.columns import Column, Columns
from bayesspec.model.comparisons import equality, membership
from bayesspec.model.context import AlreadyReported, Context, NeedsNumber
from bayesspec.model.functions import function
from bayesspec.model.inputs import bind_inputs
from bayesspec.model.ir import Elicitation, Levels, Variable
from bayesspec.model.ties import compared

NOT_BUILT_IN = {
    "true": "; write 1, or the name of the flag by itself",
    "false": "; write 0, or `not` before the flag",
    "pi": "; define it as 3.141592653589793",
    "e": "; write exp(1)",
}


class Scope:
    def __init__(
        self,
        columns: Columns,
        definitions: Mapping[str, str | list[str] | dict[str, str]],
        swept: frozenset[str],
        for_each: bool,
    ) -> None:
        self.columns, self.definitions = columns, definitions
        self.swept, self.for_each = swept, for_each
        self.variables: dict[str, Variable] = {}
        self.unknowns: dict[str, Typed] = {}
        self.predictors: dict[str, list[Expr]] = {}
        self.predictor_levels: dict[str, Levels] = {}
        self.elicitations: dict[str, Elicitation] = {}
        self.broken: set[str] = set()
        self.intermediates: set[str] = set()
        self.by_level: dict[str, Context] = {}  # the definitions that read columns as a prior does
        self.uses_rows = False  # whether values in the rows have shaped the model
        self.rows, self.report = Context("rows"), Context("report")

    def number(self, node: Expr, context: Context) -> Typed:
        typed = self.resolve(node, context)
        if typed.labels is None:
            return typed
        values = numbers_of(typed.labels)
        if values is None:
            shown = node.name if isinstance(node, Name) else f'"{typed.labels[0]}"'
            hint = f'compare a label, as in {shown} == "{typed.labels[0]}"'
            message = f"{shown} is a label, where a number is needed"
            raise error("spec", message, hint=hint if isinstance(node, Name) else None)
        return Typed(Call("take", Constant(np.array(values)), typed.expr), typed.axis)

    def constant(self, node: Expr, what: str) -> Array:
        """The value of an expression that must be known before anything is solved."""
        expr = self.number(node, self.rows).expr
        if expr.names & self.swept:
            raise NeedsNumber
        if expr.names & set(self.unknowns) or self.differs_by_record(expr.names):
            raise error("spec", f"{what} must be a fixed number")
        return self.evaluate(expr).ravel()

    def _uses_rows(self, names: Set[str]) -> bool:
        return any(self.columns.inputs[key].length is not None for key in names)

    def differs_by_record(self, names: Set[str]) -> bool:
        return not self.swept.isdisjoint(names) or (self.for_each and self._uses_rows(names))

    def evaluate(self, expr: Expr) -> Array:
        if expr.names & self.swept:
            raise NeedsNumber
        if not expr.names <= self.columns.inputs.keys():
            raise error("unsupported", "an integer's range cannot be elicited for each record")
        self.uses_rows |= self._uses_rows(expr.names)
        reads = {key: self.columns.inputs[key] for key in expr.names}
        # The rows of several records need not agree, though each record's must.
        loose = {
            k: x.model_copy(update={"within": None}) for k, x in reads.items() if x.within == ""
        }
        inputs = bind_inputs(self.columns.inputs | loose, expr.names, self.columns.dataset)
        return evaluate(expr, {key: constant.value for key, constant in inputs.items()})

    def resolve(self, node: Expr, context: Context) -> Typed:
        if isinstance(node, Name):
            return self.named(node.name, context)
        if isinstance(node, Label):
            return Typed(Constant(0), labels=(node.text,))
        if not isinstance(node, Call):
            return Typed(node)
        if node.op.endswith("()"):
            return function(self, node, context)
        if node.op in ("==", "!="):
            return equality(self, node.op, node.args[0], node.args[1], context)
        if node.op in ("in", "not in"):
            return membership(self, node, context)
        if node.op == "[]":
            return self._element(node.args[0], node.args[1], context)
        if node.op in ("[list]", "[table]"):
            return self._vector(node, context)
        if node.op == "[level]":
            levels = self.predictor_levels[node.args[0].identity]
            level = self.label(node.args[0], levels, node.args[0].identity, context)
            return Typed(Call("==", level.expr, node.args[1]), level.axis)
        if node.op == "if":
            return self._conditional(node, context)
        if node.op in ("and", "or") and any(number(arg) not in (None, 0, 1) for arg in node.args):
            hint = "compare on both sides, or write x in [1, 2]"
            raise error("spec", f"a plain number beside `{node.op}` is always true", hint=hint)
        operands = []
        for arg in node.args:  # a loop keeps the stack shallow under deep nesting
            operands.append(self.number(arg, context))
        exprs, axis = align(operands)
        if node.op in COMPARISONS:
            return Typed(compared(node.op, exprs[0], exprs[1], self), axis)
        return Typed(_sum(exprs) if node.op == "add" else Call(node.op, *exprs), axis)

    def column(self, node: Expr, context: Context) -> Column | None:
        """The data column that a node names, if that is all it does."""
        if not isinstance(node, Name) or node.name in self.unknowns:
            return None
        if self._is_new_column(node.name, context):
            return self.columns.find(node.name, context.new_rows)
        if node.name in self.swept:
            return None
        if isinstance(text := self.definitions.get(node.name), str):
            return self.column(parse(text), context)
        if node.name in self.definitions or node.name in self.broken:
            return None
        return self.columns.find(node.name, context.new_rows)

    def named(self, name: str, context: Context) -> Typed:
        if name in self.broken:
            raise AlreadyReported
        if name in self.unknowns:
            return self.unknowns[name]
        if name in self.swept and not self._is_new_column(name, context):
            self._refuse_outcome_in_prior(name, context)
            return Typed(Name(name))
        if name in self.definitions and not self._is_new_column(name, context):
            if name not in context.defined:
                own = self.by_level.get(name, context)
                context.defined[name] = self.resolve(self.definition(name), own)
            typed = context.defined[name]
            self.intermediates.add(name)
            self._refuse_outcome_in_prior(name, context)
            return replace(typed, axis=typed.axis and replace(typed.axis, origin=name))
        if column := self.columns.find(name, context.new_rows):
            return self.read(column, context)
        raise self._unknown_name(name)

    def _is_new_column(self, name: str, context: Context) -> bool:
        if context.new_rows is None:
            return False
        return self.columns.dataset.supplies[context.new_rows].table.find(name) is not None

    def definition(self, name: str) -> Expr:
        entry = self.definitions[name]
        if isinstance(entry, str):
            return parse(entry)
        if isinstance(entry, list):
            return Call("[list]", *map(parse, entry))
        return Call("[table]", *map(Label, entry), *map(parse, entry.values()))

    def _unknown_name(self, name: str) -> SpecError:
        known = [*self.unknowns, *self.definitions, *self.columns.dataset.names()]
        is_label = any(name in (typed.labels or (typed.axis and typed.axis.levels) or ())
                       for typed in self.unknowns.values())  # fmt: skip
        if name in self.columns.dataset.names():
            return error("data", f"{name} is null in the data, but is needed", fragment=name)
        nearest = f'; a label needs quotes: "{name}"' if is_label else did_you_mean(name, known)
        nearest = nearest or NOT_BUILT_IN.get(name.lower(), "")
        message = f"{name} is not a parameter, a definition or data{nearest}"
        return error("spec", message, fragment=name)

    def _refuse_outcome_in_prior(self, name: str, context: Context) -> None:
        if context.kind == "prior" and name in self.columns.outcomes:
            message = f"a prior cannot depend on the observed {name}"
            hint = f"to use the data on purpose, write a reduction such as mean({name})"
            raise error("spec", message, hint=hint, fragment=name)

    def read(
        self, column: Column, context: Context, levels: Levels | None = None, others: bool = False
    ) -> Typed:
        self._refuse_outcome_in_prior(column.name, context)
        if column.length is None or context.kind == "rows" or column.source == context.new_rows:
            return self.columns.read(column, levels, others_allowed=others)
        if context.elements is not None and context.per:
            own = self.label(Name(context.per[0]), context.elements.levels or (), "", self.rows)
            if isinstance(own.expr, Name) and len(context.per) == 1:
                read = self.columns.read(column, levels, own.expr.name, others)
                return replace(read, axis=context.elements)
        elif self.for_each or column.length == 1:
            return self.columns.read(column, levels, "", others)
        hint = {
            "prior": f"reduce it, as in mean({column.name}), or give the parameter a `per`",
            "report": f"give new rows with `at`, or reduce it, as in mean({column.name})",
        }[context.kind]
        message = f"{column.name} has a value for each row, where one value is needed"
        raise error("spec", message, hint=hint, fragment=column.name)

    def label(self, node: Expr, levels: Levels, owner: str, context: Context) -> Typed:
        """The node's position among the levels of `owner`."""
        if isinstance(node, Name) and node.name in context.per and context.elements is not None:
            own = context.elements
            typed = Typed(Constant(np.arange(own.length)), own, own.levels)
        elif column := self.column(node, context):
            return self.read(column, context, levels)
        else:
            typed = self.resolve(node, context)
        if typed.labels is None and not typed.expr.names and typed.axis is None:
            typed = Typed(Constant(0), labels=(label_of(float(self.evaluate(typed.expr))),))
        if typed.labels == levels:
            return typed
        if typed.labels is not None:
            recoded = Constant(np.array(positions_among(typed.labels, levels, owner)))
            return Typed(fold(Call("take", recoded, typed.expr), {}), typed.axis, levels)
        values = [number_of(level) for level in levels]
        if None not in values and len(set(values)) < len(values):
            raise error("spec", f"{owner} has one number written in two ways")
        if None in values:
            message = f'{owner} needs a label, such as "{levels[0]}", not a number'
            raise error("spec", message)
        options = [Constant(value) for value in values if value is not None]
        return Typed(Call("position", typed.expr, *options), typed.axis, levels)

    def _element(self, target: Expr, key: Expr, context: Context) -> Typed:
        vector = self.resolve(target, context)
        owner = target.name if isinstance(target, Name) else "the list"
        if vector.axis is None or vector.axis.levels is None:
            hint = f"give it elements with parameter_space: {{{owner}: {{per: column}}}}"
            raise error("spec", f"{owner} has no elements to pick from", hint=hint, fragment=owner)
        position = self.label(key, vector.axis.levels, owner, context)
        picked = at_positions(vector.expr, position.expr, self.has_elements)
        return Typed(picked, position.axis, vector.labels)

    def has_elements(self, name: str) -> bool:
        if name in self.columns.inputs:
            return (
                self.columns.inputs[name].length is not None
                and self.columns.inputs[name].within != ""
            )
        return name in self.unknowns and self.unknowns[name].axis is not None

    def entries(self, node: Call, context: Context) -> tuple[list[Typed], Levels | None]:
        """The items of a list, or the values and labels of a table."""
        if not node.args:
            raise error("spec", "a list or table is empty")
        if node.op == "[list]":
            return [self.number(item, context) for item in node.args], None
        half = len(node.args) // 2
        labels = tuple(
            label_of(value) if (value := number(key)) is not None else key.identity
            for key in node.args[:half]
        )
        if not all(isinstance(label, str) for label in labels) or len(set(labels)) < half:
            raise error("spec", "a table's keys must be labels or numbers, all different")
        return [self.number(item, context) for item in node.args[half:]], labels

    def _vector(self, node: Call, context: Context) -> Typed:
        items, labels = self.entries(node, context)
        if any(item.axis for item in items):
            raise error("spec", "each entry of this list or table must be one value")
        origin = "the table" if labels else "the list"
        axis = Axis(origin, len(items), labels or counting(len(items)), listed=labels is None)
        return Typed(fold(Call("vector", *[item.expr for item in items]), {}), axis)

    def _conditional(self, node: Call, context: Context) -> Typed:
        test = self.number(node.args[0], context)
        options = [self.resolve(option, context) for option in node.args[1:]]
        labels = None
        if any(option.labels for option in options):
            if any(x.labels is None and x.expr.names & set(self.unknowns) for x in options):
                raise error("spec", "one side of `if` is a label and the other is a number")
            labels = tuple(dict.fromkeys(x for option in options for x in option.labels or ()))
            options = [self.label(option, labels, "if", context) for option in node.args[1:]]
        exprs, axis = align([test, *options])
        return Typed(Call("if", *exprs), axis, labels)

    def fit(self, typed: Typed, context: Context, what: str) -> Typed:
        """A prior's argument or bound, on the axis of its parameter."""
        if context.elements is not None:
            is_listed = typed.axis is not None and typed.axis.listed
            if is_listed and self.for_each and context.per not in ((), ("row",)):
                message = f"{what} is a list, but each group meets the levels in its own order"
                raise error("spec", message, hint='write a table, as in {"A": 1, "B": 2}')
            return on_axis(typed, context.elements)
        if context.kind == "prior" and typed.axis is not None:
            hint = "give the parameter a `per`, or pick one element"
            raise error("spec", f"{what} has several values, but needs one", hint=hint)
        return typed


def _sum(terms: list[Expr]) -> Expr:
    """1 - exp(x) is written with expm1, so that it stays right for tiny x."""
    match terms:
        case [Constant() as one, Call(op="neg", args=(Call(op="exp", args=(x,)),))] if one == ONE:
            return -Call("expm1", x)
    return add(*terms)
