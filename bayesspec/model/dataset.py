"""A spec's data sources, and which of them supplies each name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bayesspec.arrays import Array
from bayesspec.data import Table, inline_table, read_table
from bayesspec.errors import KeyPath, SpecError, error
from bayesspec.spec import FileSource, Source

STACK = "solve once on all the data instead: a glob such as data: days/*.csv stacks the files"


@dataclass(frozen=True)
class Supply:
    table: Table
    path: KeyPath = ("data",)
    repeat: str | None = None
    drops_missing: bool = False
    dropped: int = 0
    partial: bool = False  # some rows of a larger table, so a label may be absent from them

    def rows(self, positions: Array) -> Supply:
        return replace(self, table=self.table.take(positions), partial=True)


@dataclass(frozen=True)
class Dataset:
    """`supplies[:fitted]` are the data; the rest are the new rows of predictions."""

    supplies: tuple[Supply, ...]
    fitted: int
    new_rows: dict[str, int]
    # By text predictor, its labels in the order that every group of a `for_each` keeps.
    predictor_labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # By the columns of a `per`, the levels of an earlier result, which need no rows.
    earlier: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    # By parameter, the size up to which an earlier result's probabilities are only upper bounds.
    faint: dict[str, float] = field(default_factory=dict)

    def find(self, name: str) -> tuple[int, str] | None:
        """The source and column for a name."""
        found = [
            (source, column)
            for source, supply in enumerate(self.supplies[: self.fitted])
            if (column := supply.table.find(name)) is not None
        ]
        if len(found) > 1:
            origins = " and by ".join(self.supplies[source].table.origin for source, _ in found)
            raise error("data", f"{name} is supplied twice: by {origins}", ("data",))
        return found[0] if found else None

    def names(self) -> list[str]:
        return [name for supply in self.supplies for name in supply.table.names]

    def with_supply(self, source: int, supply: Supply) -> Dataset:
        supplies = (*self.supplies[:source], supply, *self.supplies[source + 1 :])
        return replace(self, supplies=supplies)


def open_supply(
    source: Source | Table, folder: Path, wanted: Collection[str], path: KeyPath
) -> Supply:
    try:
        if isinstance(source, Table):
            return Supply(source, path)
        if not isinstance(source, FileSource):
            return Supply(inline_table(source), path)
        wanted = {*wanted, *filter(None, [source.repeat])}
        table = read_table(source.file, folder, wanted, **source.options)
    except SpecError as failure:
        raise failure.at(path) from None
    return Supply(table, path, source.repeat, source.missing == "drop")


def gather(data: Sequence[Supply], new_rows: dict[str, Supply]) -> Dataset:
    positions = {name: len(data) + i for i, name in enumerate(new_rows)}
    return Dataset((*data, *new_rows.values()), len(data), positions)
