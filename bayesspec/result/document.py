"""A whole result."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from bayesspec.errors import Code, Problem
from bayesspec.result.answers import (
    Check,
    Curves,
    Decision,
    Digest,
    EventProbability,
    Frequentist,
    Independence,
    Subset,
)
from bayesspec.result.base import Loose, Part, Records, optional
from bayesspec.result.summary import Summary
from bayesspec.version import __version__


class Solver(Part):
    """How the model was solved."""

    name: str = Field(description="The outermost solver: conjugate, grid or partition.")
    method: str | None = optional("The method within it.")
    reason: str | None = optional("Why this solver was chosen.")
    evaluations: int | None = optional("The number of evaluations of the density.")
    tolerance: float | None = optional("The tolerance that was aimed at.")


class Model(Part):
    """The model as it was understood, with what was inferred filled in."""

    sample_space: Loose | None = optional("The space of each observed variable.")
    parameter_space: Loose | None = optional("The space of each parameter.")
    prior: dict[str, Any] | None = optional("The distribution of each parameter.")
    sampling_model: dict[str, Any] | None = optional("The distribution of each observed variable.")


class Counts(Part):
    """How much data one variable had."""

    observed: int = Field(description="The rows in the likelihood, repeats included.")
    missing: int = Field(description="The rows left out because a cell was empty.")


class Rows(Part):
    """How the records of `for_each` fared."""

    ok: int = Field(description="The records that were solved.")
    inaccurate: int = Field(description="The records that did not reach the tolerance.")
    error: int = Field(description="The records that could not be solved.")


class Notice(Part):
    """Something to know about an answer."""

    code: str = Field(description="The kind of warning.")
    message: str = Field(description="What happened, and why.")


class Failure(Part):
    """A reason that there is no answer."""

    code: Code = Field(description="The kind of error.")
    message: str = Field(description="What is wrong.")
    hint: str | None = optional("What to try.")
    file: str | None = optional("The spec or data file that holds the mistake.")
    line: int | None = optional("The line in that file, from 1.")
    column: int | None = optional("The column in that line, from 1.")
    path: str | None = optional("The spec's keys down to the mistake, joined by dots.")
    excerpt: str | None = optional("The line as typed, with carets under the mistake.")

    @classmethod
    def of(cls, problem: Problem) -> Failure:
        fields = {name: getattr(problem, name) for name in cls.model_fields}
        fields["path"] = ".".join(map(str, problem.path)) or None
        return cls.model_validate({name: _encodable(value) for name, value in fields.items()})


class Provenance(Part):
    """What produced the result."""

    version: str = Field(description="The version of bayesspec.")
    spec_sha256: str | None = optional("The SHA-256 of the spec.")
    data_sha256: str | None = optional("The SHA-256 of the data.")


class Result(Part):
    """The answer to one spec."""

    format: Literal[1] = Field(default=1, description="The version of this format.")
    name: str = Field(description="The spec's name.")
    description: str | None = optional("The spec's description.")
    status: Literal["ok", "inaccurate", "error"] = Field(
        description="`inaccurate` means that the tolerance was not reached."
    )
    solver: Solver | None = optional("How the model was solved.")
    model: Model | None = optional("The model as it was understood.")
    data: dict[str, Counts] | None = optional("The amount of data, by observed variable.")
    level: float | None = optional("The mass of each interval.")
    log_evidence: float | None = optional("The log marginal likelihood, with every constant.")
    log_evidence_error: float | None = optional("Its estimated absolute error.")
    prior: dict[str, Summary] | None = optional("Each parameter before the data.")
    posterior: dict[str, Summary] | None = optional("Each parameter after the data.")
    probabilities: dict[str, EventProbability] | None = optional("The report's events.")
    prior_predictions: dict[str, Summary] | None = optional("Each prediction before the data.")
    predictions: dict[str, Summary] | None = optional("Each prediction after the data.")
    decisions: dict[str, Decision] | None = optional("The report's decisions.")
    joint: dict[str, Records] | None = optional("A record for each combination of values.")
    independence: dict[str, Independence] | None = optional("The report's independence questions.")
    top_models: dict[str, list[Subset]] | None = optional("The likeliest subsets of predictors.")
    frequentist: dict[str, Frequentist] | None = optional("Estimates that use no prior.")
    check: Check | None = optional("Checks of the model against the data.")
    curves: dict[str, Curves] | None = optional("Densities to plot, by parameter.")
    updates: Records | None = optional("The posterior after each level of a column in turn.")
    sensitivity: dict[str, Records] | None = optional("The sensitivity tables, by name.")
    sensitivity_digest: dict[str, Digest] | None = optional("Each of those tables at a glance.")
    rows: Rows | None = optional("The counts of `for_each` records, by status.")
    files: list[str] | None = optional("The names of the files written beside this result.")
    warnings: list[Notice] = Field(default=[], description="What to know about the answers.")
    errors: list[Failure] = Field(default=[], description="Why there is no answer.")
    provenance: Provenance | None = optional("What produced the result.")

    def model_post_init(self, context: Any, /) -> None:
        # Readers may rely on these three, so they are written even at their defaults.
        self.model_fields_set.update(("format", "warnings", "errors"))

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def to_json(self, indent: int | None = 2) -> str:
        return self.model_dump_json(indent=indent, exclude_unset=True)


def failed_result(name: str, problems: Iterable[Problem], spec_sha256: str | None = None) -> Result:
    return Result(
        name=_encodable(name),
        status="error",
        errors=[Failure.of(problem) for problem in problems],
        provenance=Provenance(version=__version__, spec_sha256=spec_sha256),
    )


def _encodable(value: Any) -> Any:
    """A file's name may hold bytes that are not Unicode, and an error must still be written."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
