"""The way through: a spec and its data in, a result out."""

import hashlib
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.draws import check_size, draw_records
from bayesspec.analysis.job import Job, open_data, prepare, with_values
from bayesspec.analysis.report import KnownPriors, Report
from bayesspec.data import Table, frame_table
from bayesspec.errors import Problem, SpecError, error
from bayesspec.model.dataset import Dataset
from bayesspec.solution import SideTable, Solution
from bayesspec.solvers.fit import fit, route
from bayesspec.spec import Document, FileSource, Source, Spec, load_spec, spec_from_mapping
from bayesspec.studies.details import check_details
from bayesspec.studies.earlier import Carried, with_earlier
from bayesspec.studies.for_each import solve_table
from bayesspec.studies.grouping import survey, with_predictor_labels
from bayesspec.studies.handover import Notes, notes_on, notes_on_records, with_needed_columns
from bayesspec.studies.sensitivity import check_tables, sensitivity_fields
from bayesspec.studies.updates import steps, updates_fields
from bayesspec.version import __version__
lazy from bayesspec.analysis.checks import check
lazy from bayesspec.analysis.classical.maxima import Maxima
lazy from bayesspec.analysis.curves import curves
lazy from bayesspec.analysis.frequentist import frequentist, null_values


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
    document: Document, data: Any = None, values: Mapping[str, str] = frozendict()
) -> Solution:
    """`values` replace scalars of `define` or `data`, or arguments of priors."""
    try:
        with np.errstate(all="ignore"):
            stages = solve_job(document, load_job(document, data, values))
            while True:
                next(stages)
    except StopIteration as end:
        solution: Solution = end.value
        return solution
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


@dataclass(frozen=True, eq=False)
class Loaded(Job):
    """A job with what its result must say about the results before it, and for those after it."""

    given: Dataset | None = None  # the data, before any columns were added for priors
    carried: Carried = field(default_factory=Carried)
    notes: Notes = field(default_factory=dict)


def open_spec(
    document: Document, data: Any = None, values: Mapping[str, str] = frozendict()
) -> Loaded:
    """Read every file that the spec names, and compile nothing."""
    spec, folder, sources = with_values(document.spec, values), document.folder or Path(), None
    if data is not None:
        spec, sources = _with_data(spec, data, folder)
    given = open_data(spec, folder, sources)
    spec, dataset, carried = with_earlier(document, spec, given)
    return Loaded(spec, dataset, given=given, carried=carried)


def load_job(document: Document, data: Any = None, values: Mapping[str, str] = frozendict()) -> Job:
    job = open_spec(document, data, values)
    if any(supply.drops_missing for supply in job.dataset.supplies):
        job = replace(job, dataset=prepare(job.spec, job.dataset).dataset, undropped=job.dataset)
    return for_records(job) if job.spec.for_each else job


def for_records(job: Loaded) -> Loaded:
    """With columns enough that a later spec can take each record's posterior as a prior."""
    notes, spec = notes_on_records(job), job.spec
    if track := with_needed_columns(job, notes):
        spec = spec.model_copy(update={"report": spec.report.model_copy(update={"track": track})})
    return replace(job, spec=spec, dataset=with_predictor_labels(job), notes=notes)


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
    kept: Source = given if isinstance(given, FileSource) else {}
    return spec.model_copy(update={"data": [*inline, kept]}), [*inline, given]


def validate(job: Job) -> None:
    """Raise every mistake that can be found without solving."""
    _check_questions(job)
    if job.spec.for_each:
        survey(job)
    else:
        route(job.bound(), job.settings)


def _check_questions(job: Job) -> None:
    check_tables(job)
    if job.spec.report.frequentist:
        null_values(job, job.model.variables)
    if job.spec.report.updates is not None:
        steps(job, job.spec.report.updates)
    if job.spec.for_each:
        check_details(job)
    elif job.spec.report.draws:
        check_size(job.model, job.spec.report.draws)
        if (space := job.spec.parameter_space.get("draws")) and space.per:
            message = "the draws and the parameter named draws would be written to one file"
            raise error("spec", message, ("report", "draws"), hint="rename the parameter")


def header(document: Document, job: Job) -> dict[str, Any]:
    dataset = (isinstance(job, Loaded) and job.given) or job.dataset
    digests = [supply.table.sha256 for supply in dataset.supplies]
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


def assembled(document: Document, job: Job, fields: dict[str, Any]) -> dict[str, Any]:
    """A whole result: the header, the fields, and what passes from one result to the next."""
    result = header(document, job) | fields
    if not isinstance(job, Loaded):
        return result
    model = dict(result.get("model", {}))
    spaces = dict(model.get("parameter_space", {}))
    for name, note in job.notes.items():
        elements = job.model.variables[name].elements if job.spec.for_each else None
        spaces[name] = ({"elements": elements} if elements else {}) | spaces.get(name, {}) | note
    result["model"] = model | {"parameter_space": spaces}
    if "prior" in model:
        result["model"]["prior"] = job.carried.echo(model["prior"])
    warnings = job.carried.warnings(job.model, result["provenance"]["data_sha256"])
    return result | {"warnings": [*result.get("warnings", ()), *_notices(warnings)]}


def _notices(warnings: list[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"code": code, "message": text} for code, text in dict.fromkeys(warnings)]


def solve_job(
    document: Document, job: Job, known_priors: KnownPriors | None = None
) -> Generator[None, None, Solution]:
    """As `solve_document`, but it pauses between its stages, and mistakes are raised."""
    _check_questions(job)
    yield
    if job.spec.for_each:
        fields, side_tables = solve_table(job)
        return Solution.of(assembled(document, job, fields), side_tables, None)
    joint = job.bound()
    yield
    answers = Answers(job, fit(joint, job.settings))
    yield
    report = Report(answers, known_priors)
    yield
    fields = report.fields | _checks(answers, report)
    fields |= updates_fields(job, report.warn) | sensitivity_fields(job, report.warn)
    fields |= {"status": report.status(), "warnings": _notices(report.warnings)}
    tables: dict[str, SideTable] = dict(report.files)
    if count := job.spec.report.draws:
        tables["draws"] = draw_records(answers, count)
    for name, note in notes_on(answers.fit).items():
        fields["model"]["parameter_space"][name] |= note
    return Solution.of(assembled(document, job, fields), tables, answers)


def _checks(answers: Answers, report: Report) -> dict[str, Any]:
    asked, maxima, fields = answers.job.spec.report, cache(lambda: Maxima(answers.fit)), {}
    if asked.frequentist is not None:
        fields["frequentist"] = frequentist(answers.job, maxima(), report.warn)
    if asked.check:
        fields["check"] = check(answers.model, answers.fit, report.warn)
    if asked.curves:
        fields["curves"] = curves(answers, maxima(), report.warn)
    return fields
