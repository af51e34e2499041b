"""Solving whole specs, which is what a worker does. It writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesspec import api
from bayesspec.analysis.job import Job
from bayesspec.analysis.report import KnownPriors
from bayesspec.batch.entries import Entry, can_stream
from bayesspec.batch.options import Options
from bayesspec.batch.outcome import Answer
from bayesspec.batch.tables import table_bytes
from bayesspec.batch.turns import Stages, in_turns
from bayesspec.errors import Problem
from bayesspec.result import Result, failed_result
from bayesspec.studies.grouping import survey


@dataclass(frozen=True)
class Task:
    entry: Entry
    options: Options
    job: Job | Answer | None = None  # read beforehand for a worker that cannot see the files


def with_its_data(task: Task) -> Task:
    document, options = task.entry.document, task.options
    assert document is not None
    try:
        with np.errstate(all="ignore"):
            job = api.load_job(document, options.data, options.values)
        api.header(document, job)  # the tables keep their files' digests
    except Exception as failure:
        return replace(task, job=failed(task.entry, api.problems_of(failure, document), options))
    return replace(task, job=job)


def solve_tasks(tasks: Sequence[Task]) -> list[Answer | None]:
    """None stands for a `for_each` that is long enough to share among the workers."""
    known_priors: KnownPriors = {}
    with np.errstate(all="ignore"):
        answers = in_turns([_solve(task, known_priors) for task in tasks])
    return [answer and replace(answer, seconds=seconds) for answer, seconds in answers]


def _solve(task: Task, known_priors: KnownPriors) -> Stages[Answer | None]:
    entry, options, document = task.entry, task.options, task.entry.document
    assert document is not None
    if isinstance(task.job, Answer):
        return task.job
    try:
        job = task.job or api.load_job(document, options.data, options.values)
        if can_stream(job.spec) and not survey(job).is_one_chunk:
            return None
        yield
        solution = yield from api.solve_job(document, job, known_priors)
        yield
        sides = {
            entry.side_file(name, options.table_format): table_bytes(table, options.table_format)
            for name, table in (solution.side_tables.items() if options.out else ())
        }
        return Answer(solution.status, result_bytes(solution, list(sides), options), sides)
    except Exception as failure:
        return failed(entry, api.problems_of(failure, document), options)


def failed(entry: Entry, problems: Sequence[Problem], options: Options) -> Answer:
    result = failed_result(entry.name, problems, entry.document.sha256 if entry.document else None)
    return Answer("error", result_bytes(result, [], options), problems=problems)


def result_bytes(result: Result, files: list[str], options: Options) -> bytes:
    """Indented for a file, and one line for a stream."""
    listed = result.model_copy(update={"files": files}) if files else result
    return listed.to_json(2 if options.out else None).encode() + b"\n"
