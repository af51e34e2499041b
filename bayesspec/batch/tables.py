"""Writing tables as JSON Lines, CSV or Parquet."""

import io
import json
from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

lazy import polars as pl
lazy from polars.io.plugins import register_io_source

from bayesspec.batch.options import TableFormat
lazy from bayesspec.data.formulas import marked
lazy from bayesspec.data.series import from_values
lazy from bayesspec.solution import SideTable


def table_bytes(table: SideTable, table_format: TableFormat) -> bytes:
    if isinstance(table, list) and table_format == "jsonl":  # needs no polars
        encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
        return "".join(f"{encode(record)}\n" for record in table).encode()
    stream = io.BytesIO()
    write_frames([_frame(table) if isinstance(table, list) else table], stream, table_format)
    return stream.getvalue()


def write_frames(
    frames: Iterable[pl.DataFrame], stream: BinaryIO, table_format: TableFormat
) -> None:
    """The frames have the same columns, and only a few are in memory at once."""
    if table_format == "parquet":
        _write_parquet(frames, stream)
        return
    for position, frame in enumerate(frames):
        if table_format == "csv":
            _without_formulas(frame).write_csv(stream, include_header=position == 0)
        else:
            frame.write_ndjson(stream)


def _write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    first = next(frames := iter(frames))
    source = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
    try:
        source.sink_parquet(stream, row_group_size=2**17)
    except pl.exceptions.PolarsError as failure:
        raise OSError(str(failure)) from None


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    safe = frame.with_columns(marked(column) for column in frame if column.dtype == pl.String)
    return safe.rename(dict(zip(frame.columns, marked(pl.Series(frame.columns)), strict=True)))


def _frame(records: list[dict[str, Any]]) -> pl.DataFrame:
    """A nested mapping becomes dotted columns, and a list becomes its JSON text."""
    flat = [dict(_flattened(record)) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    return pl.DataFrame([from_values(name, [own.get(name) for own in flat]) for name in names])


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value) if isinstance(value, list | tuple) else value
