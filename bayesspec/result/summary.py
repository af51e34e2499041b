"""The one kind of summary that priors, posteriors and predictions share."""

from pydantic import Field

from bayesspec.result.base import Interval, Loose, Part, Value, optional


class Quantile(Part):
    """A requested quantile."""

    p: float = Field(description="The probability below the value.")
    value: float | None = Field(description="The smallest value whose cdf reaches p.")


class Atom(Part):
    """A point mass within a continuous distribution."""

    value: float = Field(description="Where the mass is.")
    probability: float = Field(description="How much mass is there.")


class Summary(Part):
    """One quantity's distribution. A number that does not exist is null, with a warning."""

    mean: float | None = optional("The mean.")
    sd: float | None = optional("The standard deviation.")
    median: float | None = optional("The median.")
    mode: Value = optional("The most probable value or label of the marginal, on its own scale.")
    lower: float | None = optional("The lower end of the equal-tailed interval.")
    upper: float | None = optional("The upper end of the equal-tailed interval.")
    hdi: list[Interval] | None = optional("The highest-density region, as a list of intervals.")
    quantiles: list[Quantile] | None = optional("The quantiles that the report asks for.")
    error: float | None = optional(
        "A cautious estimate of the largest absolute error of the mean, sd and quantiles."
    )
    distribution: Loose | None = optional("The closed form: `family` and its arguments.")
    prior_weight: float | None = optional("The prior mean's weight in the posterior mean.")
    probabilities: dict[str, float | None] | None = optional("The probability of each value.")
    bayes_factors: dict[str, float | None] | None = optional("Of each value against the rest.")
    log_bayes_factors: dict[str, float | None] | None = optional("Their natural logarithms.")
    atoms: list[Atom] | None = optional("The point masses of a continuous distribution.")
    inclusion: float | None = optional("The probability that this predictor is in the model.")
    inclusion_error: float | None = optional("The estimated absolute error of `inclusion`.")
