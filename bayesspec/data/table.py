"""One source's columns, read as numbers or as labels when the model asks for them."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
lazy import polars as pl

from bayesspec.arrays import Array
from bayesspec.data.cells import Cells, Labels, NumberCells, Reading, TextCells, read_numbers
from bayesspec.data.names import loose, plain
from bayesspec.data.notation import Ambiguous, Notation
from bayesspec.errors import Problem, SpecError
lazy from bayesspec.data.echo import Kind, as_kind, kind_of

_SAY_DECIMAL = 'say which mark is the decimal one: {file: ..., decimal: ","} or decimal: "."'
_LONGEST_SHOWN = 60

type _Kinds = Mapping[str, Kind]  # in a field, `Kind` itself would be imported at once


@dataclass(frozen=True)
class Part:
    """The rows that came from one file."""

    name: str
    path: Path | None = None
    rows_before: int = 0
    notation: Notation = field(default_factory=Notation)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    origin: str
    columns: Mapping[str, Cells]
    rows: Array
    parts: tuple[Part, ...]
    paths: tuple[Path, ...] = ()
    scalars: frozenset[str] = frozenset()
    exact_names: bool = False
    kinds: _Kinds | None = None  # for `echo`, when this is a chunk of a larger whole
    whole_length: int | None = None  # of that whole
    _readings: dict[str, Reading] = field(default_factory=dict, init=False)
    _labels: dict[str, Labels] = field(default_factory=dict, init=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def find(self, name: str) -> str | None:
        """The header that a spec's name stands for."""
        if name in self.columns:
            return name
        matches = self._by_spelling.get(self._spelling(name), [])
        if len(matches) > 1:
            message = f"{name} could be column {' or '.join(matches)} of {self.origin}"
            raise self._error(message, self.parts[0], "rename one of them")
        return matches[0] if matches else None

    def length(self, column: str) -> int | None:
        """The number of cells, or None for a scalar."""
        return None if column in self.scalars else len(self.columns[column])

    def is_null(self, column: str) -> bool:
        return column in self.scalars and not self.labels(column)[1]

    def is_text(self, column: str) -> bool:
        """Whether some cell is neither empty, a number nor a truth value."""
        if column not in self._readings and len(self.rows) > 1000:
            top = self.take(np.arange(1000))  # spares reading a million labels as numbers
            if top.length(column) == len(top.rows) and top.is_text(column):
                return True
        refusals = self._read(column).refused.values()
        return any(not isinstance(why, Ambiguous) for _, why in refusals)

    def numbers(self, column: str) -> Array:
        """Read-only floats, NaN where empty. Any other text is an error."""
        values, refused = self._read(column)
        if refused:
            position = min(refused)
            message, part = self._complaint(column, position), self._part(position)
            if len(refused) > 1:
                message += f" ({len(refused):,} such cells in all)"
            can_settle = isinstance(refused[position][1], Ambiguous) and part.path
            raise self._error(message, part, _SAY_DECIMAL if can_settle else None)
        return values

    def bad_numbers(self, column: str) -> tuple[Array, dict[int, str]]:
        """As `numbers`, but with NaN and a message for each cell that cannot be read."""
        values, refused = self._read(column)
        return values, {position: self._complaint(column, position) for position in refused}

    def labels(self, column: str) -> Labels:
        if column not in self._labels:
            self._labels[column] = self.columns[column].labels()
        return self._labels[column]

    def row_numbers(self) -> Array:
        """From 1, below the header. Blank rows are not counted, and a glob's files count on."""
        return self.rows

    def where(self, position: int) -> str:
        part = self._part(position)
        return f"row {self.rows[position] - part.rows_before} of {part.name}"

    def take(self, positions: Array | Iterable[int]) -> Table:
        """These rows. Scalars, and inline columns shorter than the longest, stay whole."""
        picked = np.asarray(positions if isinstance(positions, np.ndarray) else list(positions))
        picked = np.flatnonzero(picked) if picked.dtype == bool else picked.astype(np.intp)
        columns = {
            name: cells.take(picked) if self.length(name) == len(self.rows) else cells
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[picked])

    def only(self, names: Iterable[str]) -> Table:
        return replace(self, columns={name: self.columns[name] for name in names})

    def without_missing(
        self, columns: Iterable[str], labels: Collection[str] = ()
    ) -> tuple[Table, int]:
        """The rows that fill all these columns, and the count of the rest.

        `NA` is empty among numbers, but a label among text and in the columns named in `labels`.
        """
        empty = np.zeros(len(self.rows), dtype=bool)
        for column in columns:
            if self.length(column) != len(self.rows):
                continue
            if column in labels or self.is_text(column):
                empty |= self.labels(column)[0] < 0
            else:
                values, refused = self._read(column)
                gaps = np.isnan(values)
                gaps[list(refused)] = False
                empty |= gaps
        return (self.take(~empty) if empty.any() else self), int(empty.sum())

    def echo(self, labels: Collection[str] = ()) -> pl.DataFrame:
        """The rows to write back: numbers where nothing is lost, text elsewhere and in `labels`."""
        kinds = {**(self.kinds or self.echo_kinds()), **dict.fromkeys(labels, Kind.TEXT)}
        return pl.DataFrame(
            {name: as_kind(cells, kinds[name]) for name, cells in self._whole_columns().items()}
        )

    def echo_kinds(self) -> dict[str, Kind]:
        notations = {part.notation for part in self.parts}
        return {name: kind_of(cells, notations) for name, cells in self._whole_columns().items()}

    @cached_property
    def sha256(self) -> str:
        """Of a file's bytes; of the files' digests for a glob; otherwise of the cells."""
        digests = [file_digest(path) for path in self.paths]
        if len(digests) == 1:
            return digests[0]
        digest = hashlib.sha256("".join(digests).encode())
        for name in () if self.paths else self.columns:
            cells = self.columns[name]
            typed_as_numbers = isinstance(cells, NumberCells) or (
                not isinstance(cells, TextCells) and cells.series().dtype.is_numeric()
            )
            values, levels = (
                (cells.easy_numbers(Notation()), ()) if typed_as_numbers else self.labels(name)
            )
            digest.update(ascii((name, self.length(name), levels)).encode())
            digest.update(values.astype("<f8").tobytes())
        return digest.hexdigest()

    def _whole_columns(self) -> dict[str, pl.Series]:
        whole = (name for name in self.columns if self.length(name) == len(self.rows))
        return {name: self.columns[name].series() for name in whole}

    def _spelling(self, name: str) -> str:
        return plain(name) if self.exact_names else loose(name)

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for name in self.columns:
            headers.setdefault(self._spelling(name), []).append(name)
        return headers

    def _read(self, column: str) -> Reading:
        if column in self._readings:
            return self._readings[column]
        cells, notations = self.columns[column], [part.notation for part in self.parts]
        if len(set(notations)) == 1:
            reading = read_numbers(cells, notations[0])
        else:
            reading = Reading(np.empty(len(cells)), {})
            owners = np.searchsorted([part.rows_before for part in self.parts], self.rows) - 1
            for notation in dict.fromkeys(notations):
                positions = np.flatnonzero(np.array([n == notation for n in notations])[owners])
                reading.values[positions], refused = read_numbers(cells.take(positions), notation)
                reading.refused.update({int(positions[at]): why for at, why in refused.items()})
        reading.values.flags.writeable = False
        return self._readings.setdefault(column, reading)

    def _complaint(self, column: str, position: int) -> str:
        text, why = self._read(column).refused[position]
        shown = text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"
        place = self.origin if column in self.scalars else self.where(position)
        settle = "; the file's decimal option settles it" if isinstance(why, Ambiguous) else ""
        return f'{column} in {place} is "{shown}", which {why}{settle if self.paths else ""}'

    def _part(self, position: int) -> Part:
        if len(self.parts) == 1:
            return self.parts[0]
        after = bisect_right(self.parts, self.rows[position] - 1, key=lambda p: p.rows_before)
        return self.parts[after - 1]

    def _error(self, message: str, part: Part, hint: str | None) -> SpecError:
        file = str(part.path) if part.path else None
        return SpecError(Problem("data", message, hint=hint, file=file))


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
