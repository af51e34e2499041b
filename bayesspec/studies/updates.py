"""The posterior on all the data up to each level of a column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.expressions.tree import Name
from bayesspec.model.bind import Records
from bayesspec.model.columns import Columns
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import column_labels
from bayesspec.studies.grouping import row_reads
from bayesspec.studies.sensitivity import Warn, warn_of_failures
from bayesspec.studies.table import tabulate, tracked

PATH = ("report", "updates")


def updates_fields(job: Job, warn: Warn) -> dict[str, Any]:
    if (name := job.spec.report.updates) is None:
        return {}
    source, codes, levels = steps(job, name)
    records = Records(len(levels), up_to=(source, codes, np.arange(len(levels))))
    table = tabulate(job, records, tracked(job.model, job.spec.report.track, ("report", "track")))
    warn_of_failures("updates", table, warn)
    return {"updates": table.records({name: levels})}


def steps(job: Job, name: str) -> tuple[int, Array, Sequence[str | int]]:
    """The source of a column or a definition, the position of each row's level, and the levels."""
    columns = Columns(job.dataset, list(job.spec.sampling_model))
    scope = Scope(columns, job.spec.define, frozenset(), for_each=False)
    if name in job.model.parameters or name in job.model.predictions:
        raise error("spec", f"{name} depends on a parameter, so it is not a column", PATH)
    try:
        codes, levels = column_labels(name, scope)
        column = scope.column(Name(name), scope.rows)
        rows = column or scope.resolve(Name(name), scope.rows).axis
    except SpecError as failure:
        raise failure.at(PATH) from None
    outcomes = [v for v in job.model.variables.values() if v.role == "observed"]
    tables = {(read.source, read.length) for v in outcomes for read in row_reads(job, v)}
    if rows is None or rows.source is None or (rows.source, rows.length) not in tables:
        message = f"no observed variable has a term for each row of {name}, so nothing would change"
        hint = "it must be a column beside the outcome's, since sources are never joined"
        raise error("spec", message, PATH, hint=hint)
    if (codes < 0).any():
        place = job.dataset.supplies[rows.source].table.where(int(codes.argmin()))
        raise error(
            "data", f"{name} is empty in {place}, so the row has no place in the updates", PATH
        )
    return rows.source, codes, list(map(int, levels)) if column and not column.header else levels
