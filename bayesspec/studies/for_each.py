"""Solve each row or group of the data on its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import default_paths
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.model.bind import Records
from bayesspec.model.columns import Column, Columns
from bayesspec.model.inputs import Groups
from bayesspec.studies.table import STATUSES, Table, tabulate, tracked

if TYPE_CHECKING:
    import polars as pl

PATH = ("for_each",)


@dataclass(frozen=True)
class Grouping:
    source: int
    keys: list[Column]  # none when each row is a record
    order: Array  # the rows, group by group
    starts: Array
    sizes: Array


def grouping(job: Job) -> Grouping:
    columns = Columns(job.dataset, list(job.spec.sampling_model))
    keys = []
    for name in job.spec.for_each or ():
        if (column := columns.find(name)) is None or column.length is None:
            raise error(
                "spec",
                f"the data has no column {name}{did_you_mean(name, job.dataset.names())}",
                PATH,
            )
        keys.append(column)
    if len({(key.source, key.length) for key in keys}) > 1:
        raise error(
            "spec", "the columns of for_each must come from one source, and be of one length", PATH
        )
    rows = keys[0].length or 0
    for read in job.model.inputs.values():
        if read.source == keys[0].source and read.length not in (None, rows):
            raise error(
                "data", f"{read.name} has {read.length} values but {keys[0].name} has {rows}", PATH
            )
    if any(key.header is None for key in keys):
        return Grouping(
            keys[0].source, [], np.arange(rows), np.arange(rows), np.ones(rows, np.intp)
        )
    group = np.zeros(rows, np.int64)
    for key in keys:
        codes, levels = columns.labels(key)
        _, first, group = np.unique(
            group * (len(levels) + 1) + codes + 1, return_index=True, return_inverse=True
        )
    group = np.argsort(np.argsort(first))[group]
    sizes = np.bincount(group)
    return Grouping(
        keys[0].source, keys, np.argsort(group, kind="stable"), np.cumsum(sizes) - sizes, sizes
    )


def solve_groups(job: Job, groups: Grouping) -> Table:
    """Groups of one size are a dense batch, so nothing is padded."""
    paths = tracked(job.model, job.spec.report.track, ("report", "track"))
    table = Table(len(groups.sizes), {path: np.full(len(groups.sizes), np.nan) for path in paths})
    if any(space.per for space in job.spec.parameter_space.values()):
        return _one_by_one(job, groups, table)
    for size in np.unique(groups.sizes):
        chosen = np.flatnonzero(groups.sizes == size)
        positions = groups.order[groups.starts[chosen, None] + np.arange(size)]
        table.place(
            chosen,
            tabulate(job, Records(len(chosen), groups=Groups(groups.source, positions)), paths),
        )
    return table


def _one_by_one(job: Job, groups: Grouping, table: Table) -> Table:
    """Each group has its own levels, and so its own model."""
    supply = job.dataset.supplies[groups.source]
    for k, (start, size) in enumerate(zip(groups.starts, groups.sizes, strict=True)):
        own = Job(
            job.spec,
            job.dataset.with_supply(groups.source, supply.rows(groups.order[start : start + size])),
        )
        try:
            paths = job.spec.report.track or default_paths(own.model)
        except SpecError as failure:
            table.fail([k], str(failure))
        else:
            table.place(np.array([k]), tabulate(own, Records(), paths))
    return table


def solve_each(job: Job) -> "pl.DataFrame":
    """A record for each row or group: its inputs, status and tracked paths."""
    import polars as pl

    groups = grouping(job)
    table = solve_groups(job, groups)
    source = job.dataset.supplies[groups.source].table
    if groups.keys:
        names = {key.header or "": key.name for key in groups.keys}
        inputs = (
            source.take(groups.order[groups.starts]).echo(names).select(list(names)).rename(names)
        )
    else:
        reads = job.model.inputs.values()
        inputs = source.echo(
            {read.column or "" for read in reads if read.levels and read.source == groups.source}
            - {""}
        )
    messages = pl.Series("message", [None], pl.String).new_from_index(0, table.size)
    if table.messages:
        messages = messages.scatter(
            sorted(table.messages), [table.messages[k] for k in sorted(table.messages)]
        )
    answers = [
        pl.Series(name, column.tolist(), pl.String)
        if column.dtype == object
        else pl.Series(name, np.where(np.isfinite(column), column, np.nan), nan_to_null=True)
        for name, column in table.columns.items()
    ]
    status = pl.Series("status", STATUSES).gather(table.status)
    return inputs.rename(lambda name: f"input.{name}").with_columns(status, *answers, messages)
