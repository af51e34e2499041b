"""The `sensitivity` section: tables that solve the model again with something changed."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from bayesspec.spec.distributions import DistributionSpec
from bayesspec.spec.fields import (
    LIST,
    MAPPING,
    SECTION,
    TEXT,
    WHOLE,
    Definition,
    Names,
    Section,
    Text,
    Texts,
    as_list,
    ascending,
    by_shape,
)
from bayesspec.spec.limits import MAX_RECORDS


class Range(Section):
    """Evenly spaced values."""

    start: float = Field(alias="from", description="The first value.")
    stop: float = Field(alias="to", description="The last value.")
    steps: Annotated[int, Field(ge=2), WHOLE] = Field(
        description="The number of values, both ends included."
    )
    log: bool = Field(default=False, description="Whether the spacing is even on the log scale.")

    @model_validator(mode="after")
    def _positive_for_log(self) -> Self:
        if self.log and min(self.start, self.stop) <= 0:
            raise ValueError("is on the log scale, so from and to must be above 0")
        return self


class Scenario(Section):
    """Entries that replace those of the same name in the spec."""

    prior: dict[str, DistributionSpec] = Field(default={}, description="Priors to replace.")
    sampling_model: dict[str, DistributionSpec] = Field(
        default={}, description="Models to replace."
    )
    define: dict[str, Definition] = Field(default={}, description="Definitions to replace.")


_Powers = Annotated[
    list[Annotated[float, Field(ge=0)]],
    Field(min_length=1),
    BeforeValidator(as_list, json_schema_input_type=float | list[float]),
]


class Power(Section):
    """Powers to raise the prior and the likelihood to, in every combination."""

    prior: _Powers = Field(
        default=[1.0], description="Powers of the priors that depend on no parameter."
    )
    likelihood: _Powers = Field(default=[1.0], description="Powers of the likelihood.")


class Tipping(Section):
    """A search for the values of one input at which an answer crosses a threshold."""

    vary: Text = Field(description="The input to move.")
    between: Annotated[tuple[float, float], AfterValidator(ascending)] = Field(
        description="The range to search."
    )
    path: Text = Field(description="The result path to watch.")
    crosses: float = Field(description="The threshold.")


_Values = Annotated[
    Annotated[Texts, LIST] | Annotated[Range, SECTION],
    by_shape("must be a list of values or {from, to, steps}", lambda _: True),
]
_KINDS = ("vary", "scenarios", "power", "tipping")


class Sensitivity(Section):
    """One table, of exactly one kind."""

    vary: Annotated[dict[str, _Values], Field(min_length=1)] | None = Field(
        default=None,
        description="Values for scalars or prior arguments; every combination is solved.",
    )
    scenarios: Annotated[dict[str, Scenario], Field(min_length=1)] | None = Field(
        default=None, description="Named alternatives to the spec."
    )
    power: Power | None = Field(default=None, description="Powers of the prior and the likelihood.")
    tipping: Tipping | None = Field(
        default=None, description="Where an answer crosses a threshold."
    )
    track: Names | None = Field(
        default=None, description="The result paths that become its columns."
    )

    @model_validator(mode="after")
    def _one_kind_of_bounded_size(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError("needs exactly one of vary, scenarios, power and tipping")
        axes = [self.power.prior, self.power.likelihood] if self.power else []
        sizes = (
            axis.steps if isinstance(axis, Range) else len(axis)
            for axis in [*axes, *(self.vary or {}).values()]
        )
        if prod(sizes) > MAX_RECORDS:
            raise PydanticCustomError("limit", f"asks for more than {MAX_RECORDS:,} records")
        return self


Sensitivities = Annotated[
    Annotated[Literal["auto"], TEXT] | Annotated[dict[str, Sensitivity], MAPPING],
    by_shape("must be auto, or a mapping of names to tables"),
]
