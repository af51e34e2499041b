"""The posterior on all the data up to each level of a column."""

from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.model.bind import Records
from bayesspec.model.columns import Columns
from bayesspec.studies.sensitivity import Warn, warn_of_failures
from bayesspec.studies.table import tabulate, tracked

PATH = ("report", "updates")


def updates_fields(job: Job, warn: Warn) -> dict[str, Any]:
    if (name := job.spec.report.updates) is None:
        return {}
    columns = Columns(job.dataset, list(job.spec.sampling_model))
    try:
        column = columns.find(name)
    except SpecError as failure:
        raise failure.at(PATH) from None
    if column is None or column.length is None:
        raise error(
            "spec", f"the data has no column {name}{did_you_mean(name, job.dataset.names())}", PATH
        )
    codes, levels = columns.labels(column)
    if (codes < 0).any():
        place = columns.table(column).where(int(codes.argmin()))
        raise error(
            "data", f"{name} is empty in {place}, so the row has no place in the updates", PATH
        )
    records = Records(len(levels), up_to=(column.source, codes, np.arange(len(levels))))
    table = tabulate(job, records, tracked(job.model, job.spec.report.track, ("report", "track")))
    warn_of_failures("updates", table, warn)
    return {
        "updates": table.records(
            {name: list(map(int, levels)) if column.header is None else levels}
        )
    }
