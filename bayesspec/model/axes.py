"""What a compiled expression is: its tree, what its last axis runs over, and its labels."""

import re
from dataclasses import dataclass, replace

import numpy as np

from bayesspec.errors import did_you_mean, error
from bayesspec.expressions.tree import Call, Constant, Expr
from bayesspec.model.ir import Levels

CANONICAL_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?\d+)?")
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Axis:
    origin: str  # a name that brought it in, for messages
    length: int
    levels: Levels | None = None  # None for data rows
    source: int | None = None  # the data source of the rows
    listed: bool = False  # a plain list, which fits any axis of its length


@dataclass(frozen=True)
class Typed:
    expr: Expr
    axis: Axis | None = None
    labels: Levels | None = None


def counting(length: int) -> Levels:
    return tuple(map(str, range(1, length + 1)))


def label_of(value: float) -> str:
    value = float(value)  # numpy's repr names its type
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)


def numbers_of(labels: Levels) -> tuple[float, ...] | None:
    """The labels as numbers, if each is plainly a different number: `007` is not."""
    if not all(map(CANONICAL_NUMBER.fullmatch, labels)):
        return None
    numbers = tuple(map(float, labels))
    return numbers if len(set(numbers)) == len(numbers) and np.isfinite(numbers).all() else None


def number_of(label: str) -> float | None:
    return float(label) if CANONICAL_NUMBER.fullmatch(label) else TRUTHS.get(label.casefold())


def positions_among(labels: Levels, levels: Levels, owner: str) -> list[int]:
    if len(labels) == 1 and labels[0] in levels:
        return [levels.index(labels[0])]
    position = {level: i for i, level in enumerate(levels)}
    for label in labels:
        if label not in position:
            hint = did_you_mean(label, levels[:1000]) or f"; it has {brief_list(levels)}"
            raise error("spec", f'{owner} has no label "{label}"{hint}', fragment=label)
    return [position[label] for label in labels]


def brief_list(items: Levels) -> str:
    return ", ".join(items[:8]) + (", ..." if len(items) > 8 else "")


def align(operands: list[Typed]) -> tuple[list[Expr], Axis | None]:
    """The operands on their common axis. Tables are matched by label."""
    axes = [operand.axis for operand in operands if operand.axis is not None]
    if not axes:
        return [operand.expr for operand in operands], None
    common = next((axis for axis in axes if not axis.listed), axes[0])
    return [on_axis(operand, common).expr for operand in operands], common


def on_axis(operand: Typed, wanted: Axis) -> Typed:
    axis = operand.axis
    if axis is None or axis is wanted:
        return operand
    if axis.listed or (axis.levels is None and wanted.levels is None):
        if axis.length != wanted.length:
            message = (
                f"{wanted.origin} has {wanted.length} values but {axis.origin} has {axis.length}"
            )
            raise error("data" if wanted.levels is None else "spec", message)
        if axis.listed and wanted.levels is None:  # so that it is merged and split as rows are
            rows = Constant(np.arange(axis.length), by_row=True)
            return replace(operand, expr=Call("take", operand.expr, rows), axis=wanted)
        return operand
    if axis.levels is None or wanted.levels is None:
        column, elements = (axis, wanted) if axis.levels is None else (wanted, axis)
        raise error(
            "spec",
            f"{elements.origin} has a value for each of its levels, but {column.origin} has one "
            "for each row",
            hint=f"pick each row's level with {elements.origin}[column]",
        )
    if axis.levels == wanted.levels:
        return operand
    order = np.array(positions_among(wanted.levels, axis.levels, axis.origin))
    return replace(operand, expr=Call("take", operand.expr, Constant(order)), axis=wanted)
