"""Joining the pieces that the readers yield into tables of a chosen length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bayesspec.data.formats.dispatch import read_pieces
from bayesspec.data.formats.request import Request
from bayesspec.data.names import loose
from bayesspec.data.series import SeriesCells, as_text
from bayesspec.data.table import Part, Table

_ROW = " row number "  # no header has spaces round it


def stack(
    origin: str, requests: list[Request], rows: int | None, columns: Sequence[str] = ()
) -> Iterator[Table]:
    """At least one table, each of `rows` rows but the last; None puts them all in one."""
    paths = tuple(request.path for request in requests)
    parts: list[Part] = []
    waiting: list[pl.DataFrame] = []
    done = held = 0

    def table(frame: pl.DataFrame) -> Table:
        absent = [pl.lit(None, pl.String).alias(name) for name in columns if name not in frame]
        frame = frame.with_columns(absent)[list(columns)] if columns else frame
        cells = {series.name: SeriesCells(series) for series in frame.get_columns()}
        return Table(origin, cells, np.arange(frame.height) + done + 1, tuple(parts), paths)

    for part, frame in _aligned_pieces(requests):
        if not parts or parts[-1] is not part:
            parts.append(part)
        waiting.append(frame)
        held += frame.height
        if rows is not None and held > rows:
            joined = _concatenate(waiting)
            while joined.height > rows:
                yield table(joined.head(rows))
                joined, done = joined.slice(rows), done + rows
            waiting, held = [joined], joined.height
    yield table(_concatenate(waiting))


def numbered_frame(table: Table) -> pl.DataFrame:
    """A file's rows with their numbers, in a form that can be set aside."""
    columns = {name: cells.series() for name, cells in table.columns.items()}
    return pl.DataFrame({**columns, _ROW: table.rows})


def table_from(frames: list[pl.DataFrame], last: Table) -> Table:
    """Numbered frames as one table. `last` is the latest chunk that any of them came from."""
    frame = _concatenate(frames)
    cells = {series.name: SeriesCells(series) for series in frame.drop(_ROW).get_columns()}
    return replace(last, columns=cells, rows=frame[_ROW].to_numpy())


def _aligned_pieces(requests: list[Request]) -> Iterator[tuple[Part, pl.DataFrame]]:
    """Each file's pieces, with its headers spelt as in the earlier files."""
    known: dict[str, str] = {}
    first_in_use: dict[str, str] = {}
    rows = 0
    for request in requests:
        part, headers = None, dict[str, None]()
        for frame, notation in read_pieces(request):
            part = part or Part(request.name, request.path, rows, notation)
            frame = frame.rename(_respellings(frame.columns, known))
            headers |= dict.fromkeys(frame.columns)
            rows += frame.height
            yield part, frame
        known = {loose(name): name for name in headers} | known
        in_use = {loose(name): name for name in headers if request.wants(name)}
        if request is requests[0]:
            first_in_use = in_use
        # A column in use that one file lacks would otherwise pass for missing values.
        for key in sorted(first_in_use.keys() ^ in_use.keys()):
            lacking, having = (requests[0], request) if key in in_use else (request, requests[0])
            raise lacking.error(f"has no column {known[key]}, though {having.name} has")


def _respellings(names: list[str], known: dict[str, str]) -> dict[str, str]:
    keys = [loose(name) for name in names]
    unique = (pair for pair in zip(names, keys, strict=True) if keys.count(pair[1]) == 1)
    return {name: known[key] for name, key in unique if key in known} if known else {}


def _concatenate(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """By column name. A column whose pieces differ, other than in kind of number, becomes text."""
    types: dict[str, set[object]] = {}
    for frame in frames:
        for name, kind in frame.schema.items():
            types.setdefault(name, set()).add("number" if kind.is_numeric() else kind)
    alike = [
        frame.with_columns(as_text(frame[name]) for name in frame.columns if len(types[name]) > 1)
        for frame in frames
    ]
    return pl.concat(alike, how="diagonal_relaxed")
