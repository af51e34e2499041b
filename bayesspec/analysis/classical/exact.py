"""One binomial or Poisson parameter, whose total count has a known distribution."""

import math
from dataclasses import dataclass

import numpy as np

from bayesspec.analysis.classical.likelihood import Likelihood
from bayesspec.arrays import LARGEST
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, add, walk
from bayesspec.families import Binomial, Distribution, Poisson

_AS_LIKELY = 1e-7  # outcomes this close in log probability are tied


@dataclass(frozen=True)
class Tally:
    family: str  # binomial or Poisson
    count: float
    size: float  # trials, or exposure
    unit: Expr  # the probability of each trial, or the rate for each unit of exposure

    def law(self, value: float) -> Distribution:
        return (
            Binomial(self.size, value) if self.family == "binomial" else Poisson(self.size * value)
        )

    def p_value(self, null: float) -> float:
        """The total chance of the outcomes that are no likelier than the one observed."""
        if not 0 <= null <= (1 if self.family == "binomial" else LARGEST):
            return 0.0  # as where the likelihood is zero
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
    """Where every row has the same probability or rate, which depends on `expr` alone."""
    if (
        not isinstance(expr, Name)
        or likelihood.names != {expr.name}
        or likelihood.dimension != 1
        or likelihood.blocks
    ):
        return None
    kinds, count, size = set(), 0.0, 0.0
    for factor in likelihood.factors:
        family, args = factor.dist.family, factor.dist.args
        if family in ("Bernoulli", "Binomial"):
            family, units = "binomial", args.get("n", ONE)
            unit = args["p"] if "p" in args else Call("inv_logit", args["logit"])
        elif family == "Poisson":
            units, unit = _exposure_and_rate(args["rate"])
        else:
            return None
        varies = any(isinstance(node, Constant) and node.value.size > 1 for node in walk(unit))
        if varies or units.names or factor.weight.names:
            return None
        kinds.add((family, unit))
        rows = np.ones(factor.rows)
        count += float(factor.weigh(evaluate(factor.value, {}) * rows, {}).sum())
        size += float(factor.weigh(evaluate(units, {}) * rows, {}).sum())
    return Tally(family, count, size, unit) if len(kinds) == 1 and size > 0 else None


def _exposure_and_rate(mean: Expr) -> tuple[Expr, Expr]:
    match mean:
        case _ if (form := linear_form(mean, mean.names)) and not evaluate(form.offset, {}).any():
            return add(*[coefficient for coefficient, _ in form.terms]), Name(min(mean.names))
        case Call(op="mul", args=terms) if sum(bool(x.names) for x in terms) == 1:
            exposure, rate = _exposure_and_rate(next(x for x in terms if x.names))
            return Call("mul", exposure, *[x for x in terms if not x.names]), rate
        case Call(op="div", args=(rest, Constant() as scale)):
            exposure, rate = _exposure_and_rate(rest)
            return exposure / scale, rate
        case Call(op="div", args=(Constant() as exposure, wait)):
            return exposure, 1 / wait
        case Call(op="exp", args=(Call(op="add", args=terms),)):
            offset, log_rate = (add(*[x for x in terms if bool(x.names) == own]) for own in (0, 1))
            return Call("exp", offset), Call("exp", log_rate)
    return ONE, mean
