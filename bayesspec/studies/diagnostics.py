"""Columns for the parts of a result that are worked out for one record at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.dependence import independences
from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import MOST_ELEMENTS, Path, default_paths, element_names
from bayesspec.arrays import Array
from bayesspec.errors import did_you_mean, error
from bayesspec.model.axes import brief_list
from bayesspec.model.ir import Model
from bayesspec.spec import Report
lazy from bayesspec.analysis.checks import STATISTICS, check
lazy from bayesspec.analysis.classical.maxima import Maxima
lazy from bayesspec.analysis.frequentist import frequentist

ASKED = ("frequentist", "check", "independence")
ENDS = ("lower", "upper")
INTERVALS = tuple(f"{kind}.{end}" for kind in ("wald", "profile", "bootstrap") for end in ENDS)
# In a `for_each`, these are columns only if they are tracked.
RARELY_WANTED = (".error", "_error", ".observed", ".prior.independent", ".prior.max_difference")


def covers(text: str) -> bool:
    return text.partition(".")[0] in (*ASKED, "data")


def _paths(model: Model, section: str) -> list[str]:
    observed = [v for v in model.variables.values() if v.role == "observed"]
    fields: Sequence[str]
    if section == "frequentist":
        named = [element_names(*own) for own in model.parameters.items()]
        owners = [own for names in named if len(names) <= MOST_ELEMENTS for own in names]
        fields = ("mle", "se", *INTERVALS, "p_value")
    elif section == "check":
        owners = [f"{v.name}.{own}" for v in observed if not v.labels for own in STATISTICS]
        fields = ("observed", "p_value", "error")
    elif section == "independence":
        owners = [f"{own}.{when}" for own in model.independences for when in ("prior", "posterior")]
        fields = ("independent", "max_difference")
    else:
        owners, fields = [v.name for v in observed], ("observed", "missing")
    paths = [f"{section}.{owner}.{field}" for owner in owners for field in fields]
    return paths + ["check.elpd_loo", "check.elpd_loo_error"] * (section == "check")


def resolve(text: str, model: Model) -> Path:
    section = text.partition(".")[0]
    if text not in (known := _paths(model, section)):
        nearest = did_you_mean(text, known) or f"; there is {brief_list(tuple(known)) or 'none'}"
        raise error("spec", f"no result has the path {text}{nearest}", fragment=text)
    return Path(text, section)


def record_paths(job: Job) -> list[str]:
    """The columns of a `for_each`, which has no other place for what the report asks."""
    report = job.spec.report
    if report.track:
        return report.track
    asked = [path for key in ASKED if getattr(report, key) for path in _paths(job.model, key)]
    if report.frequentist and not report.frequentist.test:
        asked = [path for path in asked if path.startswith("check.") or ".p_value" not in path]
    return [*default_paths(job.model), *(x for x in asked if not x.endswith(RARELY_WANTED))]


def left_out(report: Report) -> Iterator[str]:
    """What a `for_each` asks, but none of its columns holds."""
    sections = {path.partition(".")[0] for path in report.track or ASKED}
    if untracked := [key for key in ASKED if getattr(report, key) and key not in sections]:
        yield f"report.track has no path in {', '.join(untracked)}, so the records have none"


def columns(answers: Answers, paths: Sequence[Path]) -> dict[str, Array]:
    """Of a single record. A truth is 1 or 0."""
    sections = {path.section for path in paths if covers(path.text)}
    found = dict(cell for own in sections for cell in _flat(own, _fields(answers, own)))
    return {
        text: np.array([cell], dtype=object if isinstance(cell, str) else float)
        for text in (path.text for path in paths)
        if (cell := found.get(text)) is not None
    }


def _fields(answers: Answers, section: str) -> dict[str, Any]:
    if section == "frequentist":
        return frequentist(answers.job, Maxima(answers.fit), lambda *_: None)
    if section == "check":
        return check(answers.model, answers.fit, lambda *_: None)
    if section == "independence":
        return independences(answers)
    counts = answers.fit.joint.counts
    return {name: {"observed": seen, "missing": gone} for name, (seen, gone) in counts.items()}


def _flat(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        value = dict(zip(ENDS, value, strict=True))
    if isinstance(value, dict):
        for key, own in value.items():
            yield from _flat(f"{path}.{key}", own)
    else:
        yield path, value
