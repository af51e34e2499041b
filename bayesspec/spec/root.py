"""The top level of a spec."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from bayesspec.spec.distributions import DistributionSpec
from bayesspec.spec.fields import SCALAR_SCHEMA, WHOLE, Definition, Labels, Names, Section, Text
from bayesspec.spec.report import Report
from bayesspec.spec.sensitivity import Sensitivities
from bayesspec.spec.sources import Sources


class Space(Section):
    """The values that a variable can take."""

    type: Literal["real", "integer"] | None = Field(default=None, description="The kind of number.")
    lower: Text | None = Field(
        default=None, description="The lower bound: a number or an expression."
    )
    upper: Text | None = Field(
        default=None, description="The upper bound: a number or an expression."
    )
    values: Labels | None = Field(default=None, description="A finite list of labels or numbers.")
    per: Names | None = Field(
        default=None,
        description="Parameters only: one element for each level of these data columns.",
    )
    predictors: Names | None = Field(
        default=None,
        description="Parameters only: one coefficient for each of these data expressions.",
    )

    @model_validator(mode="after")
    def _one_kind_of_element(self) -> Self:
        if self.per and self.predictors:
            raise ValueError("cannot have both per and predictors")
        return self


class Solver(Section):
    """How to solve the model."""

    name: Literal["auto", "conjugate", "grid", "partition"] = Field(
        default="auto",
        description="The solver to force; `auto` picks one from the model's structure.",
    )
    tolerance: Annotated[float, Field(gt=0)] | None = Field(
        default=None,
        description="In posterior sds, and absolute for probabilities and log evidence.",
    )
    max_evaluations: Annotated[int, Field(ge=1), WHOLE] | None = Field(
        default=None, description="The most evaluations of the density to spend."
    )
    seed: Annotated[int, Field(ge=0), WHOLE] = Field(
        default=0, description="Seeds whatever is random."
    )


class Spec(Section):
    """A Bayesian model, its data, and the questions to ask of it."""

    name: Text | None = Field(
        default=None, description="The result's name. Default: the file's stem."
    )
    description: Annotated[str, SCALAR_SCHEMA] | None = Field(
        default=None, description="Free text."
    )
    format: Annotated[int, Field(ge=1, le=1)] = Field(
        default=1, description="The version of this format."
    )
    sample_space: dict[str, Space] = Field(
        default={}, description="What the data may be; only checked."
    )
    parameter_space: dict[str, Space] = Field(
        default={}, description="What the parameters may be; it truncates their priors."
    )
    define: dict[str, Definition] = Field(
        default={}, description="Named numbers, lists, tables and expressions, in any order."
    )
    prior: dict[str, DistributionSpec] = Field(
        min_length=1, description="The distribution of each parameter."
    )
    sampling_model: dict[str, DistributionSpec] = Field(
        default={}, description="The distribution of each observed variable, given the parameters."
    )
    data: Sources = Field(default=[], description="Inline values, a file, or a list of these.")
    solver: Solver = Field(default_factory=Solver, description="The solver and its settings.")
    report: Report = Field(default_factory=Report, description="What to ask of the posterior.")
    sensitivity: Sensitivities = Field(
        default={}, description="`auto`, or named tables that solve the model again with changes."
    )
    # Last, so that its validator sees the sections that it conflicts with.
    for_each: Names | None = Field(
        default=None,
        description="`row`, a column or several: each row or group is solved on its own.",
    )

    @field_validator("sample_space")
    @classmethod
    def _no_elements(cls, spaces: dict[str, Space]) -> dict[str, Space]:
        for name, space in spaces.items():
            if space.per or space.predictors:
                key = "per" if space.per else "predictors"
                raise ValueError(f"gives {name} {key}, which belongs in parameter_space")
        return spaces

    @field_validator("for_each")
    @classmethod
    def _only_table(cls, keys: list[str] | None, info: ValidationInfo) -> list[str] | None:
        if keys and info.data.get("sensitivity"):
            raise ValueError("cannot be combined with sensitivity")
        if keys and "report" in info.data and info.data["report"].updates:
            raise ValueError("cannot be combined with report.updates")
        return keys
