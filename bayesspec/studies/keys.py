"""The columns whose labels name the records of a `for_each`."""

from dataclasses import dataclass, replace
from functools import cached_property

lazy import polars as pl

from bayesspec.arrays import Array
from bayesspec.data.cells import Labels
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.expressions.evaluate import REDUCTIONS
from bayesspec.expressions.tree import Call, Name, walk
from bayesspec.model.columns import Columns
from bayesspec.model.dataset import Dataset
from bayesspec.model.mentions import through_definitions
from bayesspec.model.names import parents_first
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import column_labels
from bayesspec.spec import Spec

PATH = ("for_each",)


@dataclass(frozen=True)
class Keys:
    source: int
    names: tuple[str, ...]  # none when each row is a record
    scope: Scope

    @cached_property
    def labels(self) -> dict[str, Labels]:
        return {name: column_labels(name, self.scope) for name in self.names}

    def texts(self, rows: Array | slice = slice(None)) -> pl.DataFrame:
        return pl.DataFrame(
            {name: as_texts(codes[rows], levels) for name, (codes, levels) in self.labels.items()}
        )


def as_texts(codes: Array, levels: tuple[str, ...]) -> pl.Series:
    return pl.Series([*levels, None], dtype=pl.String).gather(codes)


def keys_of(spec: Spec, dataset: Dataset) -> Keys:
    # These rows may lack a label that a key is compared with; compiling finds a misspelt one.
    supplies = tuple(replace(supply, partial=True) for supply in dataset.supplies)
    columns = Columns(replace(dataset, supplies=supplies), list(spec.sampling_model))
    scope, names = Scope(columns, spec.define, frozenset(), for_each=False), spec.for_each or []
    try:
        (source, length), *others = {_rows_of(name, spec, scope) for name in names}
    except SpecError as failure:
        raise failure.at(PATH) from None
    if others:
        message = "the columns of for_each must come from one source, and be of one length"
        raise error("spec", message, PATH)
    table = dataset.supplies[source].table
    if length != len(table.rows):
        longest = next(name for name in table.names if table.length(name) == len(table.rows))
        message = f"{longest} has {len(table.rows)} values but {names[0]} has {length}"
        raise error("data", message, PATH)
    is_by_row = any(
        (own := scope.column(Name(name), scope.rows)) and not own.header for name in names
    )
    return Keys(source, () if is_by_row else tuple(names), scope)


def _rows_of(name: str, spec: Spec, scope: Scope) -> tuple[int, int]:
    """The source of a key, and its length."""
    if name in spec.define:
        parents_first(spec, scope.columns.outcomes)  # refuses a definition that needs itself
        if not through_definitions(spec, [name]).isdisjoint([*spec.prior, *spec.report.predict]):
            raise error("spec", f"{name} depends on a parameter, so it is not a column")
    elif scope.columns.find(name) is None:
        nearest = did_you_mean(name, [*scope.columns.dataset.names(), *spec.define])
        raise error("spec", f"the data has no column {name}{nearest}")
    key = scope.resolve(Name(name), scope.rows)
    if key.axis is None or key.axis.source is None:
        raise error("spec", f"{name} is not a column of the data, so it cannot split the rows")
    if any(isinstance(node, Call) and node.op in (*REDUCTIONS, "lag") for node in walk(key.expr)):
        message = (
            f"{name} uses a reduction or a lag, which is taken within the groups it would make"
        )
        raise error("spec", message, hint="write the number itself")
    return key.axis.source, key.axis.length
