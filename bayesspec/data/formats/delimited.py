"""CSV, TSV and their kin.

A block whose rows are all regular goes to polars. Polars pads a short row without a word, so any
other block goes through the `csv` module, which is slower but shows each row as it is.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import polars as pl

from bayesspec.data.formats import text
from bayesspec.data.formats.layout import (
    ROWS_SEARCHED,
    Totals,
    column_names,
    find_header,
    named_rows,
)
from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.formulas import unmarked
from bayesspec.data.notation import infer_notation, stated_notation
from bayesspec.data.series import tidy

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a file of one column, where 1,5 is one cell
_ROWS_SHOWING_NOTATION = 1000


def read_delimited(request: Request) -> Iterator[Piece]:
    with text.open_text(request) as stream:
        separator, header, lines_used = _find_layout(list(islice(stream, ROWS_SEARCHED)), request)
        stream.seek(0)
        for _ in range(lines_used):
            stream.readline()
        names = column_names(unmarked(pl.Series(header, dtype=pl.String)).to_list(), request)
        body = _Body(request, stream, separator, names, len(header), lines_used)

        frame = body.read_block()
        if request.decimal:
            notation = stated_notation(request.decimal)
        else:
            top = frame.head(_ROWS_SHOWING_NOTATION).get_columns()
            cells = (cell for col in top if request.wants(col.name) for cell in col.drop_nulls())
            notation = infer_notation(cells, separator)
        totals = Totals(request, notation)
        yield totals.see(frame), notation
        while not body.is_finished:
            yield totals.see(body.read_block()), notation
        totals.check()


def _find_layout(lines: list[str], request: Request) -> tuple[str, list[str], int]:
    """The separator, the header's cells, and the number of lines down to the header's end."""
    if any("\0" in line for line in lines):
        raise request.error("holds NUL characters, so it is not plain text", text.SAVE_AS_UTF8)
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    best = None
    for separator in request.separator or present or _NO_SEPARATOR:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        rank = find_header([row for row, _ in rows], request)
        if rank and (best is None or rank > best[0]):
            best = rank, separator, *rows[rank.row]
    if best is None:
        raise request.error("has no header row", "its first row should name the columns")
    _, separator, header, lines_used = best
    return separator if len(header) > 1 or request.separator else _NO_SEPARATOR, header, lines_used


@dataclass
class _Body:
    """The rows below the header, a block at a time."""

    request: Request
    stream: TextIO
    separator: str
    names: dict[int, str]
    width: int
    lines: int = 0
    rows: int = 0
    is_finished: bool = False

    def read_block(self) -> pl.DataFrame:
        block = self.stream.read(text.BLOCK_SIZE)
        self.is_finished = len(block) < text.BLOCK_SIZE
        block += self.stream.readline()
        grid = self._regular_rows(block)
        if grid is None:
            grid = self._checked_rows(block)
        frame = named_rows(grid, self.names)
        if "'" in block:
            frame = frame.with_columns(map(unmarked, frame))
        self.rows += frame.height
        return frame

    def _regular_rows(self, block: str) -> pl.DataFrame | None:
        has_quotes = '"' in block
        if self.separator == " " or (has_quotes and (' "' in block or block.count('"') % 2)):
            return None
        try:
            grid = pl.read_csv(
                block.encode(),
                has_header=False,
                separator=self.separator,
                schema={str(position): pl.String for position in range(self.width)},
            )
        except pl.exceptions.PolarsError:
            return None
        separators = block.count(self.separator)
        if has_quotes:
            in_cells = pl.all().str.count_matches(self.separator, literal=True).sum()
            separators -= sum(grid.select(in_cells).row(0))
        if separators != grid.height * (self.width - 1):
            return None
        self.lines += block.count("\n") if has_quotes else grid.height
        padding = ' \t"'.replace(self.separator, "")
        if block.isascii() and not any(mark in block for mark in padding):
            return grid  # trimming costs as much as parsing
        return pl.DataFrame([tidy(column) for column in grid.get_columns()])

    def _checked_rows(self, block: str) -> pl.DataFrame:
        lines = io.StringIO(block).readlines()
        # A quoted cell may run on past the block, into the rest of the stream.
        source = self._unpadded(chain(lines, iter(self.stream.readline, "")))
        reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True, strict=True)
        needed = max(self.names) + 1
        rows: list[list[str]] = []
        while reader.line_num < len(lines):
            line, number = self.lines + reader.line_num + 1, self.rows + len(rows) + 1
            try:
                row = next(reader)
            except csv.Error:
                complaint = f"has a quote in row {number} that does not close at the end of a cell"
                hint = 'the file may be cut short; a quote inside a quoted cell is written ""'
                raise self.request.error(complaint, hint, line) from None
            if not "".join(row).strip():
                continue
            if len(row) < needed or "".join(row[self.width :]).strip():
                cells = f"{len(row)} cell{'s' * (len(row) > 1)}"
                complaint = f"has {cells} in row {number}, but {self.width} in its header"
                raise self.request.error(complaint, self._ragged_hint(len(row) < needed), line)
            rows.append(row)
        self.lines += reader.line_num
        return pl.DataFrame(
            [tidy(pl.Series(str(at), [row[at] for row in rows], pl.String)) for at in range(needed)]
        )

    def _unpadded(self, lines: Iterable[str]) -> Iterator[str]:
        """Drops the spaces after a closing quote, which the strict reader would refuse."""
        padding = re.compile(f'" +(?={re.escape(self.separator)}|$)')
        for line in lines:
            yield padding.sub('"', line) if '" ' in line else line

    def _ragged_hint(self, is_short: bool) -> str:
        if is_short:
            return "the row may be cut short, or be a note; an empty cell still needs its separator"
        return f'a cell that holds "{self.separator}" needs quotes; or set the separator option'
