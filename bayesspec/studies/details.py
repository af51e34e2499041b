"""What a record of a `for_each` has no column for: its draws, curves and joint tables.

Each kind goes to a table of its own, whose records start with the keys.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.draws import check_size, draw_records
from bayesspec.analysis.job import Job
from bayesspec.analysis.report import Report
from bayesspec.errors import SpecError, Warn, error
from bayesspec.solvers.fit import fit
from bayesspec.studies.grouping import grouping, on_rows
lazy from bayesspec.analysis.classical.maxima import Maxima
lazy from bayesspec.analysis.curves import curves

type Record = dict[str, Any]
MOST_RECORDS = 5000


def check_details(job: Job) -> None:
    if not (kinds := job.spec.report.details):
        return
    if (count := len(grouping(job))) > MOST_RECORDS:
        message = f"for_each gives {kinds[0]} for up to {MOST_RECORDS:,} records, not {count:,}"
        raise error("limit", message, ("report", kinds[0]))
    check_size(job.model, job.spec.report.draws or 0, count)


def detail_tables(job: Job, statuses: Sequence[str], warn: Warn) -> dict[str, list[Record]]:
    """A record that failed has no part in them."""
    groups = grouping(job)
    tables: dict[str, list[Record]] = {kind: [] for kind in job.spec.report.details}
    keys = groups.keys.texts(groups.firsts).to_dicts() or [
        {"row": row} for row in job.dataset.supplies[groups.source].table.rows.tolist()
    ]
    for k in (k for k, status in enumerate(statuses) if status != "error"):
        inputs = {f"input.{name}": key for name, key in keys[k].items()}
        try:
            for kind, record in _details(
                on_rows(job, groups.source, groups.rows(k, k + 1)), k, warn
            ):
                tables[kind].append(inputs | record)
        except SpecError as failure:
            warn("not_reported", f"some records are missing from {', '.join(tables)}: {failure}")
    return tables


def _details(job: Job, position: int, warn: Warn) -> Iterator[tuple[str, Record]]:
    asked, answers = job.spec.report, Answers(job, fit(job.bound(), job.settings))
    if asked.draws:
        yield from (("draws", own) for own in draw_records(answers, asked.draws, position))
    for name, curve in (curves(answers, Maxima(answers.fit), warn) if asked.curves else {}).items():
        for k in range(len(curve["x"])):
            yield "curves", {"parameter": name} | {key: y and y[k] for key, y in curve.items()}
    if asked.joint:
        for name, records in Report(answers).fields["joint"].items():
            yield from (("joint", {"joint.name": name} | own) for own in records)
            if name in answers.shortfalls:
                warn("inaccurate", f"{name} did not reach the tolerance in some records")
