"""Answers to the questions of a spec's `report` and `sensitivity`."""

from pydantic import ConfigDict, Field

from bayesspec.result.base import Interval, Part, Value, optional


class EventProbability(Part):
    """An event before and after the data."""

    prior: float | None = optional("The probability before the data.")
    posterior: float | None = optional("The probability after the data.")
    odds: float | None = optional("The posterior odds.")
    bayes_factor: float | None = optional("The posterior odds over the prior odds.")
    log_bayes_factor: float | None = optional("Its natural logarithm.")
    error: float | None = optional("The estimated absolute error of `posterior`.")


class Decision(Part):
    """The action with the least expected loss."""

    best: Value = Field(description="The best action: a label or a number.")
    expected_loss: float | dict[str, float | None] | None = optional(
        "By action where they are finite in number; otherwise that of the best action."
    )
    value_of_information: float | None = optional("What perfect information would save.")
    error: float | None = optional("The estimated absolute error of the expected losses.")


class Dependence(Part):
    """Whether two variables or events are independent under one distribution."""

    independent: bool | None = Field(description="Whether they are independent.")
    max_difference: float | None = optional(
        "The largest gap between the joint and the product; null if read from the graph."
    )


class Independence(Part):
    """Independence before and after the data."""

    prior: Dependence | None = optional("Under the prior.")
    posterior: Dependence | None = optional("Under the posterior.")


class Frequentist(Part):
    """What the likelihood alone says of one parameter."""

    mle: Value = optional("The maximum likelihood estimate: a number, or a label.")
    se: float | None = optional("Its standard error.")
    wald: Interval | None = optional("The Wald interval, unclipped; null at a boundary.")
    profile: Interval | None = optional("The profile likelihood interval.")
    bootstrap: Interval | None = optional("The percentile bootstrap interval.")
    p_value: float | None = optional("The two-sided p-value of the requested test.")
    method: str | None = optional("How the p-value was found.")


class Statistic(Part):
    """A statistic of the data against its replicates."""

    observed: float | None = Field(description="Its value in the data.")
    p_value: float | None = Field(description="The chance that a replicate is at least as large.")
    error: float | None = optional("Three Monte Carlo standard errors of `p_value`.")


class VariableCheck(Part):
    """Posterior predictive checks of one observed variable."""

    mean: Statistic | None = optional("The check of the mean.")
    sd: Statistic | None = optional("The check of the standard deviation.")
    min: Statistic | None = optional("The check of the smallest value.")
    max: Statistic | None = optional("The check of the largest value.")


class Check(Part):
    """Checks of fit: `elpd_loo`, and an entry for each observed variable."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, VariableCheck] = Field(init=False)

    elpd_loo: float | None = optional("The leave-one-out expected log predictive density.")
    elpd_loo_error: float | None = optional("Its estimated absolute numerical error.")


class Curves(Part):
    """One parameter's densities, for plotting."""

    x: list[float] = Field(description="The parameter's values.")
    prior: list[float | None] | None = optional("The prior density at each.")
    likelihood: list[float | None] | None = optional(
        "The likelihood at each, not normalised, and profiled over the other parameters."
    )
    log_likelihood: list[float | None] | None = optional("Its logarithm, which cannot underflow.")
    posterior: list[float | None] | None = optional("The posterior density at each.")


class Digest(Part):
    """One sensitivity table at a glance."""

    ranges: dict[str, Interval] | None = optional("The lowest and highest of each tracked path.")
    decision_changes: dict[str, bool] | None = optional("Whether each best action ever changes.")


class Subset(Part):
    """One choice of predictors."""

    predictors: list[str] = Field(description="The predictors that are included.")
    probability: float = Field(description="The posterior probability of exactly these.")
