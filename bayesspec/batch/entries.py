"""The specs of a run, and the files that each reads and may write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bayesspec.batch.options import Refused, TableFormat
from bayesspec.data.files import matching_files
from bayesspec.errors import Problem, SpecError
from bayesspec.spec import Document, FileSource, Spec, load_spec
from bayesspec.studies.earlier import upstream_paths

_SUFFIXES = (".yaml", ".yml")
_MUCH_DATA = 2**19  # bytes


def can_stream(spec: Spec) -> bool:
    """Whether its only side table is the records of a `for_each`."""
    return bool(spec.for_each) and not spec.report.details


@dataclass(frozen=True, eq=False)
class Entry:
    path: Path
    result: Path  # within the output folder
    document: Document | None
    problems: Sequence[Problem] = ()  # why there is no document
    data_files: Sequence[Path] = ()
    upstream: Sequence[Path] = ()  # the earlier results that it reads

    @property
    def name(self) -> str:
        return self.document.name if self.document else self.path.stem

    @property
    def has_long_table(self) -> bool:
        """Whether it is a `for_each` whose data is worth reading a part at a time."""
        sizes = (path.stat().st_size for path in self.data_files if path.exists())
        return bool(self.document and can_stream(self.document.spec)) and sum(sizes) >= _MUCH_DATA

    def side_file(self, table: str, table_format: TableFormat) -> str:
        return f"{self.result.stem}.{table}.{table_format}"

    def possible_side_files(self, table_format: TableFormat) -> list[str]:
        """Any quantity may turn out to have enough elements for a file of its own."""
        if self.document is None:
            return []
        spec = self.document.spec
        quantities = [*spec.prior, *spec.define, *spec.sampling_model, *spec.report.predict]
        tables = quantities + ["draws"] * bool(spec.report.draws)
        tables = ["rows", *spec.report.details] if spec.for_each else tables
        return [self.side_file(table, table_format) for table in tables if table.isidentifier()]


def find_entries(paths: Sequence[Path], data: Path | None = None) -> list[Entry]:
    """A spec that is named twice for the same result counts once."""
    found: dict[tuple[str, Path], Path] = {}
    for given in paths:
        specs = list(_specs_under(given)) if given.is_dir() else [given]
        if not specs:
            raise Refused(f"{given} holds no .yaml or .yml file")
        for path in specs:
            name = Path(path.name) if path is given else path.relative_to(given)
            found.setdefault((os.path.abspath(path), name.with_suffix(".json")), path)
    return [_read(path, result, data) for (_, result), path in found.items()]


def _specs_under(folder: Path) -> Iterator[Path]:
    """Hidden files and folders belong to other tools: .github, .venv, an editor's copies."""

    def unreadable(failure: OSError) -> None:
        raise Refused(f"cannot list {failure.filename}: {failure.strerror}")

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


def _read(path: Path, result: Path, data: Path | None) -> Entry:
    try:
        document = load_spec(path)
    except SpecError as failure:
        return Entry(path, result, None, failure.problems)
    spec, files = document.spec, [data] if data else []
    # The files that --data replaces are listed too: they are still not to be overwritten.
    for source in (*spec.data, *(asked.at for asked in spec.report.predict.values())):
        if isinstance(source, FileSource):
            with suppress(SpecError):  # solving reports it, with its place
                files += [path.parent / name for name in matching_files(source.file, path.parent)]
    return Entry(path, result, document, (), files, upstream_paths(document))
