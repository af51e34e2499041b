"""Parquet files."""

from collections.abc import Iterator

import polars as pl

from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.series import tidy

_ROWS_AT_ONCE = 2**19


def read_parquet(request: Request) -> Iterator[Piece]:
    try:
        scan = pl.scan_parquet(request.path.absolute(), glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        for start in range(0, max(height, 1), _ROWS_AT_ONCE):
            columns = scan.slice(start, _ROWS_AT_ONCE).collect().get_columns()
            yield pl.DataFrame([tidy(column) for column in columns]), request.typed_notation
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as failure:
        raise request.error(f"is not a whole Parquet file: {failure}") from None
