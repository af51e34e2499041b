"""The way through: a spec and its data in, a result out."""

import hashlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.job import Job, open_data, prepare, with_values
from bayesspec.analysis.report import Report
from bayesspec.data import Table, frame_table
from bayesspec.errors import Problem, SpecError
from bayesspec.solution import Solution
from bayesspec.solvers.fit import fit, route
from bayesspec.spec import Document, FileSource, Source, Spec, load_spec, spec_from_mapping
from bayesspec.studies.for_each import grouping, solve_each
from bayesspec.studies.sensitivity import check_tables, sensitivity_fields
from bayesspec.studies.table import STATUSES
from bayesspec.studies.updates import updates_fields
from bayesspec.version import __version__


def solve(spec: str | PathLike[str] | Mapping[str, Any], data: Any = None) -> Solution:
    """Solve a spec file, or a mapping laid out like one.

    `data` is a path, a polars or pandas frame, or a mapping of arrays. It takes the place of the
    spec's data files, and of inline values of the same names. A mistake raises nothing: the
    result has the status `error`.
    """
    try:
        document = spec_from_mapping(spec) if isinstance(spec, Mapping) else load_spec(Path(spec))
    except SpecError as failure:
        return Solution.failed(
            "model" if isinstance(spec, Mapping) else Path(spec).stem, failure.problems
        )
    return solve_document(document, data)


def solve_document(
    document: Document, data: Any = None, values: Mapping[str, str] = {}
) -> Solution:
    """`values` replace scalars of `define` or `data`, or arguments of priors."""
    try:
        with np.errstate(all="ignore"):
            return _solved(document, load_job(document, data, values))
    except Exception as failure:
        return Solution.failed(document.name, problems_of(failure, document), document.sha256)


def problems_of(failure: Exception, document: Document) -> list[Problem]:
    if isinstance(failure, SpecError):
        problems = failure.problems
    elif isinstance(failure, MemoryError | RecursionError):
        problems = (Problem("limit", "the model is too large for this machine's memory"),)
    else:
        message = f"{type(failure).__name__}: {failure}"
        problems = (
            Problem("internal", message, hint="this is a fault in bayesspec, not in the spec"),
        )
    return [document.locate(problem) for problem in problems]


def load_job(document: Document, data: Any = None, values: Mapping[str, str] = {}) -> Job:
    spec, folder = with_values(document.spec, values), document.folder or Path()
    if data is None:
        return prepare(spec, open_data(spec, folder))
    spec, sources = _with_data(spec, data, folder)
    return prepare(spec, open_data(spec, folder, sources))


def _with_data(spec: Spec, data: Any, folder: Path) -> tuple[Spec, list[Source | Table]]:
    """The new source goes last, and keeps the reading options of the file that it replaces."""
    given: Source | Table
    if isinstance(data, str | PathLike):
        replaced = next(
            (own for own in spec.data if isinstance(own, FileSource)), FileSource(file=".")
        )
        given = replaced.model_copy(update={"file": str(Path(data).absolute())})
        table = open_data(spec, folder, [given]).supplies[0].table
    else:
        given = table = frame_table(data)
    inline = [
        {name: value for name, value in source.items() if table.find(name) is None}
        for source in spec.data
        if isinstance(source, dict)
    ]
    kept = [given] if isinstance(given, FileSource) else [{}]
    return spec.model_copy(update={"data": [*inline, *kept]}), [*inline, given]


def validate(job: Job) -> None:
    """Raise every mistake that can be found without solving."""
    check_tables(job)
    if job.spec.for_each:
        grouping(job)
    else:
        route(job.bound(), job.settings)


def header(document: Document, job: Job) -> dict[str, Any]:
    digests = [supply.table.sha256 for supply in job.dataset.supplies]
    combined = (
        digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    )
    return {
        "name": document.name,
        **({"description": job.spec.description} if job.spec.description else {}),
        "provenance": {
            "version": __version__,
            "spec_sha256": document.sha256,
            "data_sha256": combined,
        },
    }


def _solved(document: Document, job: Job) -> Solution:
    check_tables(job)
    if job.spec.for_each:
        rows = solve_each(job)
        counts = {status: int((rows["status"] == status).sum()) for status in STATUSES}
        worst = next((status for status in reversed(STATUSES) if counts[status]), "ok")
        fields = {"status": worst, "rows": counts, "level": job.spec.report.level}
        return Solution.of(header(document, job) | fields, {"rows": rows}, None)
    answers = Answers(job, fit(job.bound(), job.settings))
    report = Report(answers)
    fields = report.fields | updates_fields(job, report.warn) | sensitivity_fields(job, report.warn)
    fields["status"] = report.status()
    fields["warnings"] = [
        {"code": code, "message": text} for code, text in dict.fromkeys(report.warnings)
    ]
    return Solution.of(header(document, job) | fields, dict(report.files), answers)
