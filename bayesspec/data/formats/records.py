"""JSON and JSON Lines: a record for each row."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polars as pl

from bayesspec.data.cells import LARGEST_EXACT
from bayesspec.data.formats import text
from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.series import from_values, tidy

_FLAT = (pl.Int64, pl.Float64, pl.String, pl.Boolean, pl.Null)
_SHAPE = 'JSON data is a list of records, as in [{"n": 20, "y": 3}]; JSON Lines is named .jsonl'


def read_json(request: Request) -> Iterator[Piece]:
    with text.open_text(request) as stream:
        records = _parse(stream.read(), request)
    if not isinstance(records, list):
        raise request.error("is not a list of records", _SHAPE)
    if not records:
        raise request.error("has no records", _SHAPE)
    yield _piece(records, request, 0)


def read_json_lines(request: Request) -> Iterator[Piece]:
    lines_before = rows = 0
    with text.open_text(request) as stream:
        while block := stream.read(text.BLOCK_SIZE) + stream.readline():
            count = block.count("\n") + (not block.endswith("\n"))
            if (frame := _regular_records(block, count)) is not None:
                yield frame, request.typed_notation
                rows += count
            else:
                numbered = enumerate(block.split("\n"), lines_before)
                if records := [_parse(line, request, at) for at, line in numbered if line.strip()]:
                    yield _piece(records, request, rows)
                rows += len(records)
            lines_before += count
    if not rows:
        raise request.error("has no records")


def _regular_records(block: str, lines: int) -> pl.DataFrame | None:
    """Flat records that all have the same keys, each with one type of value.

    Polars reads these several times faster, but is silent about a repeated key or mixed types. So
    its reading is kept only if it accounts for every key, quote and truth value in the text.
    """
    if '\\"' in block or "\\ud" in block.lower():
        return None
    try:
        names = list(_DECODER.decode(block.partition("\n")[0]))
        frame = pl.read_ndjson(block.encode(), infer_schema_length=None).select(
            pl.selectors.by_name(names)
        )
    except ValueError, TypeError, RecursionError, pl.exceptions.PolarsError:
        return None

    def cells(kind: type[pl.DataType]) -> int:
        return sum(column.count() for column in frame if column.dtype == kind)

    numbers = [column for column in frame if column.dtype in (pl.Int64, pl.Float64)]
    is_regular = (
        frame.height == lines
        and all(column.dtype in _FLAT for column in frame)
        and all(block.count(f'"{column.name}":') == lines for column in frame if column.has_nulls())
        and block.count("null") == sum(column.null_count() for column in frame)
        and block.count('"') == 2 * (lines * frame.width + cells(pl.String))
        and block.count("true") + block.count("false") == cells(pl.Boolean)
        and all(
            column.is_between(-LARGEST_EXACT, LARGEST_EXACT, "none").all() for column in numbers
        )
    )
    return (
        pl.DataFrame([tidy(own) for own in frame.cast({pl.Boolean: pl.String})])
        if is_regular
        else None
    )


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"a record repeats the key {max(keys, key=keys.count)}")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_record)


def _parse(content: str, request: Request, lines_before: int | None = None) -> Any:
    own_line = None if lines_before is None else lines_before + 1
    try:
        return _DECODER.decode(content)
    except json.JSONDecodeError as failure:
        line = own_line or failure.lineno
        hint = "each line must be one whole record" if own_line else _SHAPE
        raise request.error(
            f"is not valid JSON on line {line}: {failure.msg}", hint, line
        ) from None
    except (ValueError, RecursionError) as failure:
        raise request.error(f"cannot be read: {failure}", line=own_line) from None


def _piece(records: list[Any], request: Request, rows_before: int) -> Piece:
    for row, record in enumerate(records, rows_before + 1):
        if not isinstance(record, dict):
            raise request.error(f"has something other than a record in row {row}", _SHAPE)
    names = dict.fromkeys(chain.from_iterable(records))
    columns = {name: from_values(name, [record.get(name) for record in records]) for name in names}
    return pl.DataFrame(columns), request.typed_notation
