"""The result of a `for_each`, gathered from its chunks as they pass."""

from collections import Counter
from contextlib import suppress
from typing import Any

lazy import polars as pl

from bayesspec.analysis.echo import echo
from bayesspec.analysis.job import Job
from bayesspec.errors import SpecError
from bayesspec.model.bind import Joint, used_inputs
from bayesspec.model.inputs import bind_inputs
from bayesspec.solvers.fit import describe, fit
from bayesspec.studies.diagnostics import left_out
from bayesspec.studies.grouping import grouping, needs_own_models, on_rows
from bayesspec.studies.keys import keys_of
from bayesspec.studies.table import STATUSES

FIRST_ROW = "first row"  # a column that orders the records, and is not written


class Tally:
    def __init__(self, job: Job) -> None:
        self.job, self.keys = job, keys_of(job.spec, job.dataset)
        self.counts: Counter[str] = Counter()
        self.dropped = job.dataset.supplies[self.keys.source].dropped
        self.solver: dict[str, Any] | None = None
        self.firsts: dict[str, tuple[int, str]] = {}  # by status: the row, and what to say
        self.notes: dict[tuple[str, str], None] = {}

    def warn(self, code: str, message: str) -> None:
        self.notes[code, message] = None

    def add(self, chunk: Job, records: pl.DataFrame) -> None:
        for status in STATUSES:
            found = (records["status"] == status).arg_true()
            self.counts[status] += len(found)
            if len(found) and status != "error" and self.solver is None:
                self._describe(chunk, found[0])
            if len(found) and status != "ok":
                record = records.row(found[0], named=True)
                first = record[FIRST_ROW], self._named(record)
                self.firsts[status] = min(first, self.firsts.get(status, first))

    def _describe(self, chunk: Job, record: int) -> None:
        groups = grouping(chunk)
        with suppress(SpecError):
            own = on_rows(chunk, groups.source, groups.rows(record, record + 1))
            self.solver = describe(fit(own.bound(), own.settings).solved, own.settings)
            self.solver.pop("evaluations", None)  # they are that one record's

    def _named(self, record: dict[str, Any]) -> str:
        name = f"row {record[FIRST_ROW]}"
        if self.keys.names:
            labels = [(key, record[f"input.{key}"] or "") for key in self.keys.names]
            name = ", ".join(f'{key} "{label}"' for key, label in labels)
        return f"{name}: {record['message']}" if record["message"] else name

    def fields(self) -> dict[str, Any]:
        total, warnings = self.counts.total(), [*self.job.model.notes, *self.notes]
        for status, code, what in (
            ("error", "failed_records", "failed"),
            ("inaccurate", "inaccurate", "did not reach the tolerance"),
        ):
            if status in self.firsts:
                count, first = self.counts[status], self.firsts[status][1]
                warnings.append(
                    (code, f"{count:,} of {total:,} records {what}; the first is {first}")
                )
        warnings += [("not_reported", message) for message in left_out(self.job.spec.report)]
        if self.dropped:
            warnings.append(("dropped_rows", f"rows left out for an empty cell: {self.dropped:,}"))
        if not total:
            warnings.append(("no_records", "the data has no rows, so there are no records"))
        reached = {*+self.counts, *(code for code, _ in self.notes)}
        return {
            "status": next((own for own in reversed(STATUSES) if own in reached), "ok"),
            **({"solver": self.solver} if self.solver else {}),
            "model": self._model(),
            "level": self.job.spec.report.level,
            "rows": {status: self.counts[status] for status in STATUSES},
            "warnings": [{"code": code, "message": text} for code, text in warnings],
        }

    def _model(self) -> dict[str, Any]:
        """Only what holds for every record: no bound or element that comes from the rows."""
        job, model = self.job, self.job.model
        shared = [key for key in used_inputs(model) if model.inputs[key].length is None]
        unknowns = {name: own for name, own in model.variables.items() if own.value is None}
        known = bind_inputs(model.inputs, shared, job.dataset)
        echoed = echo(job.spec, model, Joint(1, unknowns, (), known))
        for space in echoed["parameter_space"].values() if needs_own_models(job) else ():
            space.pop("elements", None)
        return echoed
