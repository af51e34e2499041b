"""Cells held by polars. A tidy series holds numbers, booleans or trimmed text; empty is null."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bayesspec.arrays import Array
from bayesspec.data.cells import LARGEST_EXACT, Labels, cell_text
from bayesspec.data.notation import TWO_READINGS, Notation


def tidy(series: pl.Series) -> pl.Series:
    kind = series.dtype
    if kind.is_integer() or kind == pl.Boolean:
        return series
    if kind.is_numeric():
        # Through text, so that a 32-bit 0.1 stays 0.1.
        exact = series if kind == pl.Float64 else series.cast(pl.String).cast(pl.Float64)
        return exact.fill_nan(None)
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Null):
        return series.cast(pl.String).str.strip_chars().replace("", None)
    return pl.Series(series.name, [cell_text(value) for value in series.to_list()], pl.String)


def from_values(name: str, values: list[Any]) -> pl.Series:
    """Python values as a tidy series; a mix of kinds becomes text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return tidy(pl.Series(name, values, pl.String))
    if kinds <= {int, float} and max(map(abs, filter(None, values)), default=0) <= LARGEST_EXACT:
        return tidy(pl.Series(name, values, pl.Float64 if float in kinds else pl.Int64))
    return pl.Series(name, [cell_text(value) for value in values], pl.String)


def as_text(series: pl.Series) -> pl.Series:
    text = series.cast(pl.String)
    return text.str.strip_suffix(".0").replace("-0", "0") if series.dtype.is_float() else text


@dataclass(frozen=True)
class SeriesCells:
    values: pl.Series

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Array) -> SeriesCells:
        return SeriesCells(self.values.gather(positions))

    def easy_numbers(self, notation: Notation) -> Array:
        cells = self.values
        if cells.dtype == pl.String and notation != Notation():
            doubtful = cells.str.contains(TWO_READINGS).fill_null(False)
            if notation.comma == "decimal":
                doubtful &= cells.str.contains(".", literal=True).fill_null(False)
            cells = cells.set(doubtful, None).str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False).to_numpy(writable=True)

    def labels(self) -> Labels:
        frame = self.values.alias("cell").to_frame().with_row_index("row")
        first = frame.select(pl.col("row").first().over("cell")).to_series().to_numpy()
        filled = self.values.is_not_null().to_numpy()
        opens_level = (first == np.arange(len(first))) & filled
        codes = np.where(filled, np.cumsum(opens_level)[first] - 1, -1)
        return codes, tuple(as_text(self.values.filter(opens_level)).to_list())

    def series(self) -> pl.Series:
        return self.values
