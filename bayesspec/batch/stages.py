"""The order of a run, and the clashes between its files that stop it before it starts."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from bayesspec.batch.entries import Entry
from bayesspec.batch.manifest import MANIFEST
from bayesspec.batch.options import Options, Refused


def place_of(path: Path) -> str:
    """One spelling for each file, whatever links lead to it."""
    return _folded(os.path.realpath(path))


def _folded(place: str) -> str:
    return place.casefold() if sys.platform in ("darwin", "win32") else place


def plan_stages(entries: Sequence[Entry], options: Options) -> list[list[Entry]]:
    """Each stage reads only the results of earlier ones."""
    if options.out is None:
        return [list(entries)]
    writers = _writers(entries, options.out, options)
    for entry in entries:
        for path in (entry.path, *entry.data_files):
            if (place := place_of(path)) in writers:
                writer = writers[place]
                what = f"the output of {writer.path}" if writer else "the manifest"
                role = "is a spec" if path is entry.path else f"{entry.path} reads"
                raise Refused(f"{what} would overwrite {path}, which {role}; choose another --out")
    producers = {
        entry: [writer for path in entry.upstream if (writer := writers.get(place_of(path)))]
        for entry in entries
    }
    return _in_order(producers)


def _writers(entries: Sequence[Entry], out: Path, options: Options) -> dict[str, Entry | None]:
    # A rename replaces a link itself, so only the folder's links are followed.
    folder_of = cache(lambda parent: place_of(out / parent))
    writers: dict[str, Entry | None] = {os.path.join(place_of(out), MANIFEST): None}
    for entry in entries:
        parent = entry.result.parent
        for name in (entry.result.name, *entry.possible_side_files(options.table_format)):
            other = writers.setdefault(os.path.join(folder_of(parent), _folded(name)), entry)
            if other is not entry:
                raise Refused(
                    f"{other.path if other else 'the manifest'} and {entry.path} would both write "
                    f"{out / parent / name}; rename one, or run them into separate folders"
                )
    return writers


def _in_order(producers: dict[Entry, list[Entry]]) -> list[list[Entry]]:
    sorter = TopologicalSorter(producers)
    try:
        sorter.prepare()
    except CycleError as failure:
        cycle = [str(entry.path) for entry in reversed(failure.args[1])]
        if len(cycle) == 2:
            raise Refused(
                f"{cycle[0]} reads its own output, and would count its data again at each run; "
                "read a copy of the earlier result"
            ) from None
        raise Refused(f"specs read each other's results: {' needs '.join(cycle)}") from None
    stages, position = [], {entry: k for k, entry in enumerate(producers)}
    while sorter.is_active():
        stages.append(sorted(sorter.get_ready(), key=position.__getitem__))
        sorter.done(*stages[-1])
    return stages
