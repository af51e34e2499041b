"""The model's reads of its data: each becomes a named `Input`."""

from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.data import Table
from bayesspec.errors import did_you_mean, error
from bayesspec.expressions.tree import ONE, Expr, Name
from bayesspec.model.axes import Axis, Typed
from bayesspec.model.dataset import Dataset
from bayesspec.model.ir import Input, Levels


@dataclass(frozen=True)
class Column:
    name: str
    source: int
    header: str | None  # None is the built-in `row`
    length: int | None


class Columns:
    def __init__(self, dataset: Dataset, outcomes: list[str]) -> None:
        self.dataset, self.outcomes = dataset, outcomes
        self.inputs: dict[str, Input] = {}
        self.keys: dict[tuple[object, ...], str] = {}

    def table(self, column: Column) -> Table:
        return self.dataset.supplies[column.source].table

    def find(self, name: str, new_rows: int | None = None) -> Column | None:
        if new_rows is not None:
            table = self.dataset.supplies[new_rows].table
            if (header := table.find(name)) is not None:
                return Column(name, new_rows, header, table.length(header))
        if (found := self.dataset.find(name)) is None:
            return self._row() if name == "row" else None
        source, header = found
        table = self.dataset.supplies[source].table
        return None if table.is_null(header) else Column(name, source, header, table.length(header))

    def _row(self) -> Column | None:
        """`row` counts the rows of the first outcome that has any, or else of the first column."""
        for name in (*self.outcomes, *self.dataset.names()):
            if name != "row" and (column := self.find(name)) and column.length is not None:
                return Column("row", column.source, None, column.length)
        return None

    def is_text(self, column: Column) -> bool:
        return column.header is not None and self.table(column).is_text(column.header)

    def labels(self, column: Column) -> tuple[Array, Levels]:
        return labels_of(self.table(column), column.header, column.length)

    def read(
        self,
        column: Column,
        levels: Levels | None = None,
        within: str | None = None,
        others_allowed: bool = False,
    ) -> Typed:
        key = self.keys.setdefault(
            (column, levels, within, others_allowed), f"{column.name}#{len(self.keys)}"
        )
        if key not in self.inputs:
            self.inputs[key] = Input(
                source=column.source,
                column=column.header,
                name=column.name,
                length=column.length,
                levels=levels,
                within=within,
                others_allowed=others_allowed,
            )
        by_row = column.length is not None and within is None
        axis = Axis(column.name, column.length or 0, source=column.source) if by_row else None
        return Typed(Name(key), axis, levels)

    def repeats(self, axis: Axis | None) -> Expr:
        """How many times each entry of an axis counts."""
        if axis is None or axis.source is None:
            return ONE
        supply = self.dataset.supplies[axis.source]
        if supply.repeat is None:
            return ONE
        header = supply.table.find(supply.repeat)
        if header is None:
            nearest = did_you_mean(supply.repeat, supply.table.names)
            message = f"{supply.table.origin} has no column {supply.repeat}{nearest}"
            raise error("data", message, (*supply.path, "repeat"))
        return self.read(Column(supply.repeat, axis.source, header, axis.length)).expr


def row_numbers(table: Table, length: int | None) -> Array:
    numbers = table.row_numbers()
    return numbers if len(numbers) == length else np.arange(1, (length or 1) + 1)


def labels_of(table: Table, header: str | None, length: int | None) -> tuple[Array, Levels]:
    if header is not None:
        return table.labels(header)
    numbers = row_numbers(table, length)
    return np.arange(len(numbers)), tuple(map(str, numbers.tolist()))
