"""Match the records of a `for_each` with those of an earlier one."""

from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from bayesspec.arrays import Array
from bayesspec.data import Table
from bayesspec.data.cells import Cells, NumberCells
from bayesspec.data.notation import TWO_READINGS
from bayesspec.errors import error
from bayesspec.model.dataset import Dataset
from bayesspec.spec import Spec
from bayesspec.studies.keys import as_texts, keys_of
from bayesspec.studies.saved import Saved
lazy from bayesspec.data.series import SeriesCells


@dataclass(frozen=True)
class Match:
    source: int
    records: Array  # the earlier record of each row, or -1
    unused: int  # earlier records that no row continues
    shown: str

    def with_column(self, dataset: Dataset, name: str, by_record: Array) -> Dataset:
        """A row with no earlier answer holds a text that says so, which fails its own record."""
        values = np.append(by_record, np.nan)[self.records]
        cells: Cells = NumberCells(values)
        if np.isnan(values).any():
            text = pl.Series(values, nan_to_null=True).cast(pl.String)
            text = text.str.replace(TWO_READINGS, "${0}0")  # so that 1.234 is never 1234
            cells = SeriesCells(text.fill_null(f"not among the ok records of {self.shown}"))
        supply = dataset.supplies[self.source]
        table = replace(supply.table, columns={**supply.table.columns, name: cells})
        return dataset.with_supply(self.source, replace(supply, table=table))


def match(spec: Spec, dataset: Dataset, saved: Saved) -> Match:
    if not spec.for_each:
        message = f"{saved.shown} has a posterior for each of its records"
        raise error("spec", message, hint="give this spec the same for_each")
    keys, earlier = keys_of(spec, dataset), saved.records
    names, count = list(keys.names), len(earlier.rows)
    if not names:
        _check_rows_line_up(dataset.supplies[keys.source].table, saved)
        return Match(keys.source, np.arange(count), 0, saved.path.name)
    if absent := [name for name in names if earlier.find(f"input.{name}") is None]:
        raise error("spec", f"the records of {saved.shown} have no key {absent[0]}")
    before = pl.DataFrame({x: _texts(earlier, earlier.find(f"input.{x}") or "") for x in names})
    if before.is_duplicated().any():
        message = f"several records of {saved.shown} share one {' and '.join(names)}"
        raise error("spec", message, hint="give both specs the same for_each")
    joined = keys.texts().join(
        before.with_row_index("#"), on=names, how="left", nulls_equal=True, maintain_order="left"
    )
    records = joined["#"].cast(pl.Int64).fill_null(-1).to_numpy()
    return Match(
        keys.source, records, count - len(np.unique(records[records >= 0])), saved.path.name
    )


def _texts(table: Table, header: str) -> pl.Series:
    return as_texts(*table.labels(header))


def _check_rows_line_up(table: Table, saved: Saved) -> None:
    """Rows match by number, which is wrong if a file was sorted or cut since."""
    earlier, hint = saved.records, "match them by a key instead: for_each: COLUMN"
    if len(table.rows) != len(earlier.rows):
        message = f"{saved.shown} has {len(earlier.rows):,} records for {len(table.rows):,} rows"
        raise error("data", message, hint=hint)
    for header in table.names:
        other = earlier.find(f"input.{header}")
        if other and table.length(header) and table.is_text(header):
            now, before = _texts(table, header), _texts(earlier, other)
            if not now.equals(before) and now.sort().equals(before.sort()):
                message = f"{header} is in another order than in the rows of {saved.shown}"
                raise error("data", message, hint=hint)
