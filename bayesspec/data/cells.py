"""One column's cells, and the two ways of holding them that need no polars."""

import datetime
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
lazy import polars as pl

from bayesspec.arrays import Array
from bayesspec.data.notation import NotANumber, Notation, plain_numbers

type Labels = tuple[Array, tuple[str, ...]]  # codes, -1 where empty; levels
LARGEST_EXACT = 2**53


class Cells(Protocol):
    def __len__(self) -> int: ...
    def take(self, positions: Array) -> Cells: ...

    def easy_numbers(self, notation: Notation) -> Array:
        """A new array of the numbers that can be read in bulk; NaN leaves a cell to `Notation`."""
        ...

    def labels(self) -> Labels: ...
    def series(self) -> pl.Series: ...


class Reading(NamedTuple):
    values: Array
    refused: dict[int, tuple[str, NotANumber]]  # by position: the text, and why


def read_numbers(cells: Cells, notation: Notation) -> Reading:
    """Bulk conversion first; then each distinct text that is left is read once."""
    values = cells.easy_numbers(notation)
    left = (~np.isfinite(values)).nonzero()[0]
    if not left.size:
        return Reading(values, {})
    codes, texts = cells.take(left).labels()
    by_code = np.full(len(texts) + 1, np.nan)  # the last entry serves code -1, an empty cell
    refusals = {}
    for code, text in enumerate(texts):
        try:
            by_code[code] = notation.read(text)
        except NotANumber as why:
            refusals[code] = (text, why.with_traceback(None))
    values[left] = by_code[codes]
    pairs = zip(left.tolist(), codes.tolist(), strict=True) if refusals else ()
    return Reading(values, {at: refusals[code] for at, code in pairs if code in refusals})


def cell_text(value: object) -> str | None:
    """A typed value as a label: 3.0 is `3`, and whatever is empty is None."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT:
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


@dataclass(frozen=True)
class TextCells:
    texts: Sequence[str | None]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, positions: Array) -> TextCells:
        return TextCells([self.texts[position] for position in positions.tolist()])

    def easy_numbers(self, notation: Notation) -> Array:
        if notation.point == "decimal" and (numbers := plain_numbers(self.texts)):
            return np.array(numbers, dtype=float)
        return np.full(len(self), np.nan)

    def labels(self) -> Labels:
        levels = tuple([text for text in dict.fromkeys(self.texts) if text is not None])
        codes: dict[str | None, int] = dict(zip((None, *levels), count(-1)))
        return np.fromiter(map(codes.__getitem__, self.texts), np.intp, len(self)), levels

    def series(self) -> pl.Series:
        return pl.Series(self.texts, dtype=pl.String)


@dataclass(frozen=True)
class NumberCells:
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Array) -> NumberCells:
        return NumberCells(self.values[positions])

    def easy_numbers(self, notation: Notation) -> Array:
        return self.values.astype(np.float64)

    def labels(self) -> Labels:
        distinct, first, codes = np.unique(self.values, return_index=True, return_inverse=True)
        order = np.argsort(first)
        recoded, levels = TextCells([cell_text(v) for v in distinct[order].tolist()]).labels()
        return recoded[np.argsort(order)][codes], levels

    def series(self) -> pl.Series:
        return pl.Series(self.values, nan_to_null=True)
