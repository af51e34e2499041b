"""One binomial or Poisson parameter, whose total count has a known distribution."""

import math
from dataclasses import dataclass

import numpy as np

from bayesspec.analysis.classical.likelihood import Likelihood
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import ONE, Expr, Name, add
from bayesspec.families import Binomial, Distribution, Poisson

_AS_LIKELY = 1e-7  # outcomes this close in log probability are tied


@dataclass(frozen=True)
class Tally:
    family: str  # binomial or Poisson
    count: float
    size: float  # trials, or exposure

    def law(self, value: float) -> Distribution:
        return (
            Binomial(self.size, value) if self.family == "binomial" else Poisson(self.size * value)
        )

    def p_value(self, null: float) -> float:
        """The total chance of the outcomes that are no likelier than the one observed."""
        law = self.law(null)
        height = float(law.logpdf(np.array(self.count))) + _AS_LIKELY
        peak = math.floor((self.size + 1) * null if self.family == "binomial" else self.size * null)
        peak = min(peak, int(self.size)) if self.family == "binomial" else peak
        if height == -math.inf or law.logpdf(np.array(float(peak))) <= height:
            return float(height > -math.inf)

        def edge(side: int) -> float:
            """The nearest outcome to the peak, on one side, that is no likelier."""
            near, far = 0, 1
            while law.logpdf(np.array(float(peak + side * far))) > height:
                near, far = far, 2 * far
            while far - near > 1:
                middle = (near + far) // 2
                is_likelier = law.logpdf(np.array(float(peak + side * middle))) > height
                near, far = (middle, far) if is_likelier else (near, middle)
            return peak + side * far

        return min(float(law.cdf(np.array(edge(-1), float)) + law.sf(np.array(edge(1) - 1.0))), 1.0)


def tally(likelihood: Likelihood, expr: Expr) -> Tally | None:
    if (
        not isinstance(expr, Name)
        or likelihood.names != {expr.name}
        or likelihood.blocks
        or likelihood.discrete
    ):
        return None
    families, count, size = set(), 0.0, 0.0
    for factor in likelihood.factors:
        dist = factor.dist
        if dist.family in ("Bernoulli", "Binomial") and dist.args.get("p") == expr:
            family, units = "binomial", dist.args.get("n", ONE)
        elif dist.family == "Poisson" and (form := linear_form(dist.args["rate"], expr.names)):
            family, units = "Poisson", add(*[coefficient for coefficient, _ in form.terms])
            if np.any(evaluate(form.offset, {})):
                return None
        else:
            return None
        if units.names or factor.weight.names:
            return None
        families.add(family)
        rows = np.ones(factor.rows)
        count += float(factor.weigh(evaluate(factor.value, {}) * rows, {}).sum())
        size += float(factor.weigh(evaluate(units, {}) * rows, {}).sum())
    return Tally(families.pop(), count, size) if len(families) == 1 and size > 0 else None
