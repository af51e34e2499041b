"""Solve each row or group of the data on its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy import polars as pl

from bayesspec.analysis.job import Job
from bayesspec.errors import SpecError
from bayesspec.model.bind import Records
from bayesspec.model.inputs import Groups
from bayesspec.studies.details import detail_tables
from bayesspec.studies.diagnostics import record_paths
from bayesspec.studies.grouping import Grouping, grouping, needs_own_models, on_rows, survey
from bayesspec.studies.table import STATUSES, Table, tabulate
from bayesspec.studies.tally import FIRST_ROW, Tally


def solve_table(job: Job) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of the result, and its side tables with all their records in memory."""
    chunks, tally, frames = survey(job).chunks(job), Tally(job), []
    for chunk in chunks:
        frames.append(solve_chunk(chunk))
        tally.add(chunk, frames[-1])
    tables: dict[str, Any] = {"rows": joined(frames).drop(FIRST_ROW)}
    if job.spec.report.details:
        tables |= detail_tables(job, tables["rows"]["status"].to_list(), tally.warn)
    return tally.fields(), tables


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """With every column that any of the chunks has."""
    return pl.concat(frames, how="diagonal_relaxed").select(pl.exclude("message"), "message")


def solve_chunk(job: Job) -> pl.DataFrame:
    """A record for each row or group: its inputs, status and tracked paths."""
    groups = grouping(job)
    source = job.dataset.supplies[groups.source].table
    with np.errstate(all="ignore"):
        table = _solve_groups(job, groups)
    messages = pl.Series("message", [None], pl.String).new_from_index(0, table.size)
    if failed := sorted(table.messages):
        messages = messages.scatter(failed, [table.messages[k] for k in failed])
    answers = [
        pl.Series(name, column.tolist(), pl.String)
        if column.dtype == object
        else pl.Series(name, np.where(np.isfinite(column), column, np.nan), nan_to_null=True)
        for name, column in table.columns.items()
    ]
    return pl.DataFrame(
        [
            pl.Series(FIRST_ROW, source.rows[groups.firsts], pl.Int64),
            *(column.alias(f"input.{column.name}") for column in _inputs(job, groups)),
            pl.Series("status", STATUSES).gather(table.status),
            *answers,
            messages,
        ]
    )


def _inputs(job: Job, groups: Grouping) -> list[pl.Series]:
    source = job.dataset.supplies[groups.source].table
    if groups.keys.names:
        return groups.keys.texts(groups.firsts).get_columns()
    reads = job.model.inputs.values() if _compiles(job) else ()
    labels = {own.column for own in reads if own.levels and own.source == groups.source}
    return source.echo(set(filter(None, labels))).get_columns()


def _compiles(job: Job) -> bool:
    try:
        return job.model is not None
    except SpecError:
        return False


def _solve_groups(job: Job, groups: Grouping) -> Table:
    """Groups of one size are a dense batch, so nothing is padded."""
    is_shared = _compiles(job) and not needs_own_models(job)
    paths = record_paths(job) if is_shared else job.spec.report.track or []
    table = Table(len(groups), {path: np.full(len(groups), np.nan) for path in paths})
    _fail_empty_keys(job, groups, table)
    pending, sizes = table.status == 0, np.diff(groups.bounds)
    if is_shared:
        for size in np.unique(sizes[pending]):
            chosen = np.flatnonzero(pending & (sizes == size))
            rows = Groups(
                groups.source, groups.order[groups.bounds[chosen, None] + np.arange(size)]
            )
            table.place(chosen, tabulate(job, Records(len(chosen), groups=rows), paths))
        return table
    for k in np.flatnonzero(pending).tolist():
        own = on_rows(job, groups.source, groups.rows(k, k + 1))
        try:
            table.place(np.array([k]), tabulate(own, Records(), record_paths(own)))
        except SpecError as failure:
            table.fail([k], str(failure))
    return table


def _fail_empty_keys(job: Job, groups: Grouping, table: Table) -> None:
    """Rows without a key have nothing in common, so they are not solved as a group."""
    source = job.dataset.supplies[groups.source].table
    firsts = groups.firsts
    for name, (codes, _) in groups.keys.labels.items():
        for k in np.flatnonzero(codes[firsts] < 0).tolist():
            place = source.where(firsts[k])
            table.fail([k], f"{name} is empty in {place}, so that row belongs to no group")
