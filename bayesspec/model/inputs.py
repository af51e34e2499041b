"""Read the model's inputs from the data, as arrays shaped (batch, row)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import Code, KeyPath, Problem, RecordError, SpecError, did_you_mean
from bayesspec.expressions.tree import Constant
from bayesspec.model.axes import brief_list, label_of, number_of
from bayesspec.model.columns import labels_of, row_numbers
from bayesspec.model.dataset import Dataset
from bayesspec.model.ir import Input


@dataclass(frozen=True)
class Groups:
    """Records of equal size, each some rows of one source."""

    source: int
    positions: Array  # (batch, row)


def refuse(bad: Array, explain: Callable[[int, int], Problem]) -> None:
    """Fail each record that has a true entry, explaining its first.

    A mask with one record stands for the whole batch.
    """
    if bad.any():
        bad = np.atleast_2d(bad)
        first = bad.argmax(axis=1)
        if len(bad) == 1:
            raise SpecError(explain(0, int(first[0])))
        raise RecordError(np.flatnonzero(bad.any(axis=1)), lambda r: explain(r, int(first[r])))


def entry(values: Array, record: int, position: int) -> float:
    """One entry of an array that may be shared by records or by rows."""
    values = np.atleast_2d(values)
    return float(values[record % values.shape[0], position % values.shape[1]])


@dataclass(frozen=True)
class Reader:
    dataset: Dataset
    groups: Groups | None = None

    def positions(self, read: Input) -> Array:
        if read.length is not None and self.groups and self.groups.source == read.source:
            return self.groups.positions
        return np.arange(1 if read.length is None else read.length)[None, :]

    def place(self, read: Input, record: int, row: int) -> str:
        """Where a cell is, to follow its description."""
        if read.length is None:
            return ""
        position = int(entry(self.positions(read), record, row))
        return f" in {self.dataset.supplies[read.source].table.where(position)}"

    def path(self, read: Input) -> KeyPath:
        return (*self.dataset.supplies[read.source].path, read.column or "row")

    def cells(self, read: Input) -> Array:
        table, positions = self.dataset.supplies[read.source].table, self.positions(read)
        if read.levels is not None:
            return self._labels(read, positions)
        if read.column is None:
            return np.asarray(row_numbers(table, read.length)[positions], dtype=float)
        numbers, complaints = table.bad_numbers(read.column)
        if complaints:
            self._refuse(
                read,
                np.isin(positions, list(complaints)),
                lambda record, row: complaints[positions[record, row]],
            )
        return np.asarray(numbers[positions])

    def _labels(self, read: Input, positions: Array) -> Array:
        table, levels = self.dataset.supplies[read.source].table, read.levels or ()
        codes, found = labels_of(table, read.column, read.length)
        position = {level: i for i, level in enumerate(levels)}
        recoded = [position.get(label, -1) for label in found]
        if -1 in recoded and _are_plain_numbers(levels):
            # 1.0, `yes` and `TRUE` are all the level 1.
            numbers = map(number_of, found)
            recoded = [-1 if x is None else position.get(label_of(x), -1) for x in numbers]
        values = np.array([*recoded, np.nan])[codes[positions]]

        def unknown(record: int, row: int) -> str:
            label = found[codes[positions[record, row]]]
            nearest = did_you_mean(label, levels[:1000]) or f"; known are {brief_list(levels)}"
            place = self.place(read, record, row)
            return f'{read.name} has the unknown label "{label}"{place}{nearest}'

        if not read.others_allowed:
            self._refuse(read, values == -1, unknown)
        return np.asarray(values)

    def one_for_each(self, read: Input, cells: Array, level: Array, count: int) -> Array:
        """The value that each level's rows share."""
        if cells.shape[1] != level.shape[1]:
            message = f"{read.name} does not have a value for each row of the `per` column"
            self._refuse(read, np.array(True), lambda *_: message)
        cells, level = np.broadcast_arrays(cells, level)
        records = np.arange(len(cells))[:, None]
        slots = np.where(level >= 0, level, count).astype(np.intp)
        shared = np.full((len(cells), count + 1), np.nan)
        shared[records, slots[:, ::-1]] = cells[:, ::-1]
        self._refuse(
            read,
            (slots < count) & (shared[records, slots] != cells),
            lambda record, row: (
                f"{read.name} is "
                + (
                    "empty"
                    if np.isnan(cells[record, row])
                    else "not the same as in the group's first row"
                )
                + f"{self.place(read, record, row)}, but one value is needed for the group"
            ),
        )
        return shared[:, :count]

    def _refuse(
        self, read: Input, bad: Array, say: Callable[[int, int], str], code: Code = "data"
    ) -> None:
        refuse(bad, lambda record, row: Problem(code, say(record, row), self.path(read)))


def _are_plain_numbers(levels: tuple[str, ...]) -> bool:
    return all((x := number_of(level)) is not None and label_of(x) == level for level in levels)


def bind_inputs(
    inputs: Mapping[str, Input], keys: Iterable[str], dataset: Dataset, groups: Groups | None = None
) -> dict[str, Constant]:
    reader, bound = Reader(dataset, groups), {}
    for key in sorted(keys, key=list(inputs).index):
        read = inputs[key]
        cells = reader.cells(read)
        if read.within == "":
            cells = reader.one_for_each(read, cells, np.zeros(cells.shape), 1)
        elif read.within is not None:
            level = inputs[read.within]
            cells = reader.one_for_each(read, cells, reader.cells(level), len(level.levels or ()))
        by_row = read.length is not None and read.within is None and read.source < dataset.fitted
        bound[key] = Constant(cells, by_row)
    return bound
