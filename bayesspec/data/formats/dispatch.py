"""Choosing a file's reader by its suffix."""

from collections.abc import Iterator

from bayesspec.data.formats.delimited import read_delimited
from bayesspec.data.formats.parquet import read_parquet
from bayesspec.data.formats.records import read_json, read_json_lines
from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.formats.text import SAVE_AS_UTF8
from bayesspec.data.formats.workbook import read_workbook


def _refuse_workbook(request: Request) -> Iterator[Piece]:
    """In these formats a failed formula, such as #DIV/0!, would pass for a missing value."""
    kind = request.path.suffix
    raise request.error(f"is a {kind} workbook, which is not read", "save it as .xlsx or CSV")


_READERS = {
    ".json": read_json,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".xlsb", ".xls", ".ods"), _refuse_workbook),
}


def read_pieces(request: Request) -> Iterator[Piece]:
    try:
        yield from _READERS.get(request.path.suffix.lower(), read_delimited)(request)
    except OSError as failure:
        raise request.error(f"cannot be read: {failure.strerror or failure}") from None
    except UnicodeError:
        raise request.error("holds bytes that are not text in its encoding", SAVE_AS_UTF8) from None
