"""Finding the table among the titles, blank rows and totals that people put round it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesspec.data.cells import read_numbers
from bayesspec.data.formats.request import Request
from bayesspec.data.names import loose
from bayesspec.data.notation import Notation, looks_numeric
from bayesspec.data.series import SeriesCells

ROWS_SEARCHED = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Rank(NamedTuple):
    """How much a row looks like the header. Each field only breaks ties in those before it."""

    names_in_use: int
    only_words: bool  # a title that happens to be a column's name stands alone in its row
    usual_width: bool
    earliness: int
    width: int

    @property
    def row(self) -> int:
        return -self.earliness


def find_header(rows: Sequence[Sequence[str]], request: Request) -> Rank | None:
    """The first row that holds most of the names in use; None when every row is blank."""
    filled = {index: [c for c in row if c.strip()] for index, row in enumerate(rows)}
    filled = {index: cells for index, cells in filled.items() if cells}
    widths = Counter(len(rows[index]) for index in filled)
    ranks = (
        Rank(
            len(request.loosely_wanted.intersection(map(loose, cells))),
            len(cells) > 1 and not any(looks_numeric(cell.strip()) for cell in cells),
            widths[len(rows[index])] == max(widths.values()),
            -index,
            len(cells),
        )
        for index, cells in filled.items()
    )
    return max(ranks, default=None)


def column_names(header: Sequence[str], request: Request) -> dict[int, str]:
    """The name at each position. A column without one cannot be used, and is left out."""
    positions: dict[str, int] = {}
    for position, cell in enumerate(header):
        name = cell.strip()
        if name in positions and request.wants(name):
            raise request.error(f"has two columns named {name}", "rename one of them")
        while name in positions:
            name += " (again)"
        if name:
            positions[name] = position
    return {position: name for name, position in positions.items()}


def named_rows(grid: pl.DataFrame, names: dict[int, str]) -> pl.DataFrame:
    """The named columns, without the rows that are blank in all of them."""
    frame = pl.DataFrame({name: grid.to_series(position) for position, name in names.items()})
    if all(column.has_nulls() for column in frame.get_columns()):
        return frame.filter(~pl.all_horizontal(pl.all().is_null()))
    return frame


class Totals:
    """Watches for a last row that adds up the others, which would count the data twice."""

    def __init__(self, request: Request, notation: Notation) -> None:
        self.request, self.notation = request, notation
        self.rows = 0
        self.last = pl.DataFrame()

    def see(self, frame: pl.DataFrame) -> pl.DataFrame:
        self.rows += frame.height
        self.last = frame if frame.height else self.last
        return frame

    def check(self) -> None:
        cells = self.last.row(-1) if self.rows > 2 else ()
        label = next((cell for cell in cells if cell and _TOTAL.fullmatch(cell)), None)
        # Only a file of one piece is still at hand to be added up.
        if label and (self.rows > self.last.height or self._adds_up()):
            complaint = f'ends with a row of totals, "{label}" in row {self.rows}'
            raise self.request.error(complaint, "delete that row, or it would count as data")

    def _adds_up(self) -> bool:
        for column in self.last.get_columns():
            values = read_numbers(SeriesCells(column), self.notation).values
            if values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0):
                return True
        return False
