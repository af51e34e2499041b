"""JSON and JSON Lines: a record for each row."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polars as pl

from bayesspec.data.formats import text
from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.series import from_values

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
        while lines := stream.readlines(text.BLOCK_SIZE):
            numbered = enumerate(lines, lines_before)
            if records := [_parse(line, request, at) for at, line in numbered if line.strip()]:
                yield _piece(records, request, rows)
            lines_before, rows = lines_before + len(lines), rows + len(records)
    if not rows:
        raise request.error("has no records")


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
