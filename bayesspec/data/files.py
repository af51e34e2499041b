"""Tables from files: whole, or in chunks of bounded size."""

import glob
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from bayesspec.data.formats.request import Request
from bayesspec.data.table import Table
from bayesspec.errors import did_you_mean, error
lazy from bayesspec.data.stacking import stack

READ_EVENT = "bayesspec.read_data"  # an audit event, by which the service forbids every read


def read_table(
    pattern: str, folder: Path, wanted: Collection[str], rows: int | None = None, **options: Any
) -> Table:
    """A file, or a glob's files stacked. `wanted`, the names in use, locates the header.

    `rows` keeps only so many. The options are `separator`, `decimal` and `sheet`.
    """
    return next(stack(pattern, _requests(pattern, folder, wanted, options), rows))


def read_chunks(
    pattern: str, folder: Path, wanted: Collection[str], rows: int, **options: Any
) -> Iterator[Table]:
    """`read_table`'s rows, `rows` at a time, with the same columns and echo types in every chunk.

    Data longer than one chunk is read twice. The first pass settles the columns, and raises any
    error in the files' structure before a chunk is handed out.
    """
    requests = _requests(pattern, folder, wanted, options)
    survey = stack(pattern, requests, rows)
    opening = list(islice(survey, 2))
    if len(opening) == 1:
        yield opening[0]
        return
    kinds: dict[str, Any] = {}
    for chunk in chain(opening, survey):
        for name, kind in chunk.echo_kinds().items():
            kinds[name] = max(kind, kinds.get(name, kind))
    opening.clear()
    length = int(chunk.rows[-1])
    for chunk in stack(pattern, requests, rows, columns=list(kinds)):
        yield replace(chunk, kinds=kinds, whole_length=length)


def _requests(
    pattern: str, folder: Path, wanted: Collection[str], options: dict[str, Any]
) -> list[Request]:
    names = matching_files(pattern, folder)
    return [Request(folder / name, name, frozenset(wanted), **options) for name in names]


def matching_files(pattern: str, folder: Path) -> list[str]:
    sys.audit(READ_EVENT, pattern)
    try:
        for spelling in (pattern, pattern.replace("\\", "/")):  # a spec may come from Windows
            if (folder / spelling).is_file():
                return [spelling]
            found = glob.glob(spelling, root_dir=folder, recursive=True)
            # Excel keeps a lock file, ~$name.xlsx, beside a workbook that is open.
            files = [n for n in found if (folder / n).is_file() and Path(n).name[:2] != "~$"]
            if files:
                return sorted(files, key=_natural_order)
        absent = folder / pattern
        if absent.is_dir():
            hint = f"a glob stacks a folder's files: {Path(pattern) / '*.csv'}"
            raise error("data", f"{pattern} is a folder, not a data file", hint=hint)
        neighbours = [path.name for path in absent.parent.glob("*") if path.suffix != ".yaml"]
    except (OSError, ValueError) as failure:
        raise error("data", f"cannot look for the data file {pattern}: {failure}") from None
    message = f"no data file matches {pattern}{did_you_mean(absent.name, neighbours)}"
    raise error(
        "data", message, hint="a data file's path is relative to the spec", fragment=pattern
    )


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts part2 before part10."""
    pieces = re.split("([0-9]+)", name)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name
