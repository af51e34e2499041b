"""Recognise a regression under a g-prior, and take all its unknowns as one block."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.tree import ONE, Call, Expr, Name
from bayesspec.model.axes import brief_list
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Variable
from bayesspec.posterior.steps import Accuracy, Averaged, Step
from bayesspec.solvers.blocks import Block
from bayesspec.solvers.conjugate.design import residual_form
from bayesspec.solvers.conjugate.terms import as_normal
from bayesspec.solvers.subsets.average import SubsetAverage
from bayesspec.solvers.subsets.enumeration import MOST_ENUMERATED, enumerated
from bayesspec.solvers.subsets.regression import Regression, log_prior_by_size
from bayesspec.solvers.subsets.search import DEFAULT_TOLERANCE, searched
from bayesspec.solvers.subsets.survey import CAUTION

MOST_PREDICTORS = 250
KEPT = 4096  # subsets that stand for all of them in quantiles and joint questions
MOST_KEPT = 2**17


class Subsets(Block, Averaged):
    method = "g-prior"
    one_at_a_time = True
    width = 1

    def __init__(self, own: tuple[Variable, Variable, Variable], factors: Sequence[Factor]) -> None:
        """`own` is the intercept, the coefficients and the sd. The observation's factor is last."""
        self.intercept, self.coefficients, self.sd = own
        self.names = self.intercept.name, self.coefficients.name, self.sd.name
        self.labels, self.factors = self.coefficients.elements or (), factors
        self.parents = frozenset().union(*[factor.names for factor in factors]) - set(self.names)
        self._average = cache(self._averaged)

    def steps(self) -> dict[str, Step]:
        return dict.fromkeys(self.names, self)

    def _number(self, expr: Expr) -> float:
        values = np.unique(evaluate(expr, {}))
        if len(values) > 1:
            message = "GPrior takes one g and one inclusion for all the predictors"
            raise error("unsupported", message, self.coefficients.path)
        return float(values[0])

    @cached_property
    def regression(self) -> Regression:
        factor, dist = self.factors[-1], self.coefficients.dist
        form = residual_form(factor, frozenset(self.names[:2]))
        assert form is not None
        if any((evaluate(coefficient, {}) != 1).any() for coefficient, _ in form.terms):
            raise _misshapen(self.coefficients, "the intercept and linear() must not be multiplied")
        (design,) = [evaluate(t.args[1], {}) for _, t in form.terms if isinstance(t, Call)]
        rows = [*design[0], -evaluate(form.offset, {}), evaluate(factor.weight, {})]
        table = np.column_stack(np.broadcast_arrays(*map(np.ravel, rows)))
        table = table[table[:, -1] > 0]
        if not np.isfinite(table).all():
            message = f"{factor.name} or one of its predictors is not a finite number in some row"
            raise error("data", message, ("sampling_model", factor.name))
        if table[:, -1].sum() <= 1 or not np.ptp(table[:, -2]):
            message = f"the posterior of {self.sd.name} is improper: {factor.name} does not vary"
            raise error("improper_posterior", message, self.sd.path)
        inclusion: float | tuple[float, float]
        if dist.parts:
            inclusion = self._number(dist.parts[0].args["a"]), self._number(dist.parts[0].args["b"])
        else:
            inclusion = self._number(dist.args["inclusion"])
        log_prior = log_prior_by_size(len(self.labels), inclusion)
        return Regression.of(table[:, :-1], table[:, -1], self._number(dist.args["g"]), log_prior)

    def check_proper(self, values: Values) -> None:
        regression = self.regression
        if regression.log_prior[0] == -np.inf and regression.null_space.size:
            message = f"{self._collinear()}, and an inclusion of 1 allows no smaller subset"
            raise error("improper_posterior", message, self.coefficients.path)

    def log_evidence(self, values: Values) -> Array:
        factor, log_total = self.factors[-1], self.average(Accuracy()).survey.log_total
        log = self.regression.log_evidence(log_total)
        if factor.dist.family == "LogNormal":
            log -= factor.weigh(np.log(evaluate(factor.value, {})), {}).sum()
        return np.full((1, 1), log)

    def average(self, accuracy: Accuracy) -> SubsetAverage:
        return self._average(accuracy.seed, accuracy.tolerance)

    def _averaged(self, seed: int, tolerance: float | None) -> SubsetAverage:
        regression = self.regression
        if regression.count > MOST_ENUMERATED:
            survey = searched(regression, KEPT, seed, tolerance)
        else:
            kept = KEPT if tolerance is None else np.clip(100 / tolerance, KEPT, MOST_KEPT)
            survey = enumerated(regression, int(kept), seed)
        return SubsetAverage(self.names, regression, survey)

    def _collinear(self) -> str:
        if self.regression.count > self.regression.df:
            return f"{self.coefficients.name} has more predictors than the rows can tell apart"
        involved = np.linalg.norm(self.regression.null_space, axis=1) > 1e-4
        listed = brief_list(self._chosen(involved))
        if involved.sum() == 1:
            return f"the predictor {listed} is constant, and so collinear with the intercept"
        return f"the predictors {listed} are collinear"

    def _chosen(self, included: Array) -> tuple[str, ...]:
        return tuple(self.labels[k] for k in np.flatnonzero(included))

    def warnings(self) -> list[tuple[str, str]]:
        if not self.regression.null_space.size:
            return []
        return [("collinear", f"{self._collinear()}, so collinear subsets get no mass")]

    def top_models(self, accuracy: Accuracy) -> list[dict[str, Any]]:
        return [
            {"predictors": list(self._chosen(included)), "probability": chance}
            for included, chance in self.average(accuracy).survey.top
        ]

    def account(self, accuracy: Accuracy) -> dict[str, Any]:
        survey = self.average(accuracy).survey
        reason = f"each subset of predictors has a closed form; averaged over {survey.method}"
        if not survey.is_searched:
            return {"reason": reason}
        worst = survey.inclusion_error.max() / CAUTION
        return {
            "reason": f"{reason}, with standard errors of inclusion up to {worst:.2g}",
            "tolerance": accuracy.tolerance or DEFAULT_TOLERANCE,
        }


def _misshapen(coefficients: Variable, why: str) -> SpecError:
    hint = (
        f"write Normal(alpha + linear({coefficients.name}), sigma), "
        "with the priors alpha: Flat() and sigma: LogFlat()"
    )
    return error("unsupported", f"under a GPrior, {why}", coefficients.path, hint=hint)


def subsets_block(
    unknowns: Mapping[str, Variable], priors: Mapping[str, Factor], factors: Sequence[Factor]
) -> Subsets:
    beta = next(variable for variable in unknowns.values() if variable.dist.family == "GPrior")
    if len(beta.elements or ()) > MOST_PREDICTORS:
        raise error("limit", f"a GPrior takes up to {MOST_PREDICTORS} predictors", beta.path)
    if priors[beta.name].weight != ONE:
        raise error("unsupported", "a GPrior cannot be raised to a power; vary g", beta.path)
    if not beta.dist.names.isdisjoint(unknowns):
        message = "GPrior's g and inclusion cannot depend on a continuous parameter"
        hint = "give g a number or a list of values, and write inclusion=Beta(a, b)"
        raise error("unsupported", message, beta.path, hint=hint)
    normal = as_normal(factors[0]) if len(factors) == 1 and factors[0].observed else None
    if normal is None or factors[0].dist.family not in ("Normal", "LogNormal"):
        raise _misshapen(beta, "the parameters must describe one Normal or LogNormal outcome")
    alpha, sigma = (_only(unknowns, family) for family in ("Flat", "LogFlat"))
    if alpha is None or sigma is None:
        raise _misshapen(beta, "the intercept needs the prior Flat(), and the sd LogFlat()")
    if others := sorted(unknowns.keys() - {alpha.name, beta.name, sigma.name}):
        raise _misshapen(
            beta, f"every coefficient must be among its predictors, unlike {others[0]}"
        )
    if normal[2] != Name(sigma.name):
        raise _misshapen(beta, f"the outcome's sd must be {sigma.name} itself")
    form = residual_form(factors[0], frozenset((alpha.name, beta.name)))
    terms = [] if form is None else sorted(form.terms, key=lambda term: isinstance(term[1], Call))
    kinds = [target.op if isinstance(target, Call) else target.identity for _, target in terms]
    if kinds != [alpha.name, "dot"] or sigma.name in normal[0].names | normal[1].names:
        raise _misshapen(beta, f"the mean must be {alpha.name} + linear({beta.name})")
    return Subsets((alpha, beta, sigma), [*priors.values(), *factors])


def _only(unknowns: Mapping[str, Variable], family: str) -> Variable | None:
    """The first single number with this prior, and no bounds."""
    plain = (v for v in unknowns.values() if not (v.elements or v.lower or v.upper or v.discrete))
    return next((variable for variable in plain if variable.dist.family == family), None)
