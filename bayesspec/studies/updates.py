"""The posterior on all the data up to each level of a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.analysis.rows import row_counts
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, Warn, error
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.tree import ONE, Name
from bayesspec.model.bind import Joint, Records
from bayesspec.model.columns import Columns
from bayesspec.model.ir import Variable
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import column_labels
from bayesspec.studies.diagnostics import covers
from bayesspec.studies.grouping import row_reads
from bayesspec.studies.history import STRIDE, History
from bayesspec.studies.sensitivity import warn_of_failures
from bayesspec.studies.table import tabulate, tracked

PATH = ("report", "updates")
LEVEL = "#level"


def updates_fields(job: Job, warn: Warn) -> dict[str, Any]:
    if (name := job.spec.report.updates) is None:
        return {}
    outcomes, codes, levels = steps(job, name)
    paths = tracked(job.model, job.spec.report.track, ("report", "track"))
    whole, condensed = job.bound(), not any(map(covers, paths))
    histories = {
        factor.name: History(factor, codes, condensed)
        for factor in whole.observations
        if factor.name in outcomes and factor.rows == len(codes)
    }
    later = {own: _counts_after(job.model.variables[own], whole, codes) for own in outcomes}
    growing = _Growing(job.spec, job.dataset, whole=whole, histories=histories, later=later)
    records = Records(len(levels), {LEVEL: np.arange(len(levels))})
    table = tabulate(growing, records, paths, STRIDE)
    warn_of_failures("updates", table, warn)
    return {"updates": table.records({name: levels})}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Growing(Job):
    """The data is bound once, and each record keeps the rows up to its level."""

    whole: Joint
    histories: dict[str, History]
    later: dict[str, Array]

    def bound(self, records: Records | None = None) -> Joint:
        assert records is not None
        levels, counts, factors = records.swept[LEVEL], dict(self.whole.counts), []
        for factor in self.whole.observations:
            history = self.histories.get(factor.name)
            own = history.up_to(levels) if history else factor
            if evaluate(own.weight, {}).any():
                factors.append(own)
        for name, later in self.later.items():
            counts[name] = tuple(counts[name] - later[:, levels[0]])
        return replace(self.whole, batch=len(levels), observations=tuple(factors), counts=counts)


def _counts_after(variable: Variable, whole: Joint, codes: Array) -> Array:
    """How many of an outcome's rows are observed, and how many are missing, after each level."""
    value, repeat = (
        evaluate(fold(x or ONE, whole.known), {}) for x in (variable.value, variable.repeat)
    )
    seen = sum(row_counts(own) for own in whole.observations if own.name == variable.name)
    rows = np.broadcast_arrays(seen, np.ravel(np.isnan(value) * repeat), codes)[:2]
    counts = np.array([np.bincount(codes, own).cumsum() for own in rows])
    return counts[:, -1:] - counts


def steps(job: Job, name: str) -> tuple[list[str], Array, Sequence[str | int]]:
    """The outcomes that a column splits, the position of each row's level, and the levels."""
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
    outcomes = [
        variable.name
        for variable in job.model.variables.values()
        if rows and variable.role == "observed" and not variable.dist.is_vector
        # Inline columns of another length are not rows of the same table.
        if any((x.source, x.length) == (rows.source, rows.length) for x in row_reads(job, variable))
    ]
    if rows is None or rows.source is None or not outcomes:
        message = f"no observed variable has a term for each row of {name}, so nothing would change"
        hint = "it must be a column beside the outcome's, since sources are never joined"
        raise error("spec", message, PATH, hint=hint)
    if (codes < 0).any():
        place = job.dataset.supplies[rows.source].table.where(int(codes.argmin()))
        raise error(
            "data", f"{name} is empty in {place}, so the row has no place in the updates", PATH
        )
    return outcomes, codes, list(map(int, levels)) if column and not column.header else levels
