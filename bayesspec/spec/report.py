"""The `report` section: what to ask of the posterior."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from bayesspec.spec.distributions import DistributionSpec
from bayesspec.spec.fields import (
    WHOLE,
    Fraction,
    Labels,
    Names,
    OptionalNames,
    Section,
    Text,
    as_list,
)
from bayesspec.spec.sources import Source


class Probability(Section):
    """An event whose probability is wanted."""

    event: Text = Field(description="A condition on parameters or predictions.")
    given: Text | None = Field(default=None, description="A condition that is taken to hold.")
    after: OptionalNames = Field(
        default=[], description="Discrete predictions that are yet to be seen."
    )
    exceeds: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None,
        description="Asks for the chance that the event's probability then exceeds this.",
    )

    @model_validator(mode="after")
    def _after_with_exceeds(self) -> Self:
        if bool(self.after) != (self.exceeds is not None):
            raise ValueError("needs both after and exceeds, or neither")
        return self


class Prediction(Section):
    """A quantity that is not yet observed."""

    distribution: DistributionSpec = Field(
        description="In terms of parameters and earlier predictions."
    )
    at: Source | None = Field(
        default=None, description="New rows to predict at, inline or in a file."
    )


class Decision(Section):
    """A choice of the action with the least expected loss."""

    losses: Annotated[dict[str, Text], Field(min_length=1)] | None = Field(
        default=None, description="The loss of each named action."
    )
    action: Text | None = Field(
        default=None, description="The name that `loss` uses for the action."
    )
    between: tuple[Text, Text] | None = Field(default=None, description="The range of the action.")
    values: Labels | None = Field(
        default=None, description="The action's values, where they are finite."
    )
    loss: Text | None = Field(default=None, description="The loss, in terms of the action.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = [{"losses"}, {"action", "loss", "between"}, {"action", "loss", "values"}]
        if {key for key, value in self if value is not None} not in forms:
            raise ValueError("needs either losses, or action, loss and one of between and values")
        return self


class Independence(Section):
    """A question of whether two variables or events are independent."""

    of: list[Text] = Field(min_length=2, max_length=2, description="The two variables or events.")
    given: OptionalNames = Field(default=[], description="What is taken as known.")


class Frequentist(Section):
    """Estimates, intervals and tests that use no prior."""

    test: dict[str, float] = Field(
        default={}, description="The null value of each parameter to test."
    )


def _bare_event(written: Any) -> Any:
    return {"event": written} if isinstance(written, str) else written


def _bare_distribution(written: Any) -> Any:
    is_full = isinstance(written, dict) and ("distribution" in written or "at" in written)
    return written if is_full or isinstance(written, Prediction) else {"distribution": written}


def _switch(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    if written.lower() not in ("true", "yes", "false", "no"):
        raise ValueError("must be true, false or {test: {parameter: value}}")
    return {} if written.lower() in ("true", "yes") else None


_Probability = Annotated[
    Probability, BeforeValidator(_bare_event, json_schema_input_type=str | Probability)
]
_Prediction = Annotated[
    Prediction,
    BeforeValidator(_bare_distribution, json_schema_input_type=Prediction | DistributionSpec),
]
_Frequentist = Annotated[
    Frequentist | None, BeforeValidator(_switch, json_schema_input_type=bool | Frequentist | None)
]
_Quantiles = Annotated[
    list[Fraction], BeforeValidator(as_list, json_schema_input_type=Fraction | list[Fraction])
]


class Report(Section):
    """What to report besides the summaries of the parameters."""

    level: Fraction = Field(default=0.95, description="The mass of each interval.")
    quantiles: _Quantiles = Field(
        default=[], description="Probabilities at which to give quantiles."
    )
    probabilities: dict[str, _Probability] = Field(default={}, description="Events, by name.")
    predict: dict[str, _Prediction] = Field(default={}, description="Predictions, by name.")
    decisions: dict[str, Decision] = Field(default={}, description="Decisions, by name.")
    joint: dict[str, Names] = Field(
        default={}, description="Discrete variables to tabulate together."
    )
    independence: dict[str, Independence] = Field(default={}, description="Independence questions.")
    updates: Text | None = Field(
        default=None,
        description="A column, or `row`: the posterior after each of its levels in turn.",
    )
    frequentist: _Frequentist = Field(default=None, description="`true`, or the tests to add.")
    check: bool = Field(
        default=False, description="Whether to compare replicated data with the data."
    )
    curves: bool = Field(
        default=False, description="Whether to give prior, likelihood and posterior curves."
    )
    draws: Annotated[int, Field(ge=1), WHOLE] | None = Field(
        default=None, description="The number of joint posterior draws to write."
    )
    track: Names | None = Field(
        default=None, description="The result paths that become table columns."
    )

    @property
    def details(self) -> list[str]:
        """What is asked that does not fit in one flat record."""
        return [key for key in ("draws", "curves", "joint") if getattr(self, key)]
