"""One kind of summary, for priors, posteriors and predictions alike."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Call, Constant, Name
from bayesspec.model.axes import label_of
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Levels
from bayesspec.posterior.averaged import Marginal
from bayesspec.posterior.finite import Table
from bayesspec.posterior.law import Law
from bayesspec.posterior.shape import Shape
from bayesspec.posterior.steps import Averaged, Closed, Forward

CENTRAL = ("mean", "sd", "median", "lower", "upper")
STATED = ("prior_weight", "inclusion", "inclusion_error")  # by the solver, where they apply
BY_VALUE = ("probabilities", "bayes_factors", "log_bayes_factors")


def finite(value: Any) -> float | None:
    return number if math.isfinite(number := float(value)) else None


def prior_inclusion(dist: Dist) -> Array | None:
    """A GPrior's chance of including any one predictor."""
    if dist.family != "GPrior":
        return None
    if dist.parts:
        return None if dist.parts[0].names else instantiate(dist.parts[0], {}).mean()
    return None if dist.args["inclusion"].names else evaluate(dist.args["inclusion"], {})


@dataclass
class Summary:
    """Of some elements, for each record of a batch. `fields` holds arrays (batch, element)."""

    law: Law
    labels: Levels | None
    level: float
    before: Callable[[], Table | None] = lambda: None  # the prior, for Bayes factors
    fields: dict[str, Array] = field(default_factory=dict)
    errors: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.shape = Shape(self.law)

    def work_out(self, wanted: Collection[str]) -> Summary:
        """`wanted` holds names such as `mean`, `quantiles[0.05]` and `probabilities[yes]`."""
        law, tail = self.law, (1 - self.level) / 2
        if "error" in wanted:
            wanted = [*wanted, *CENTRAL]
        wanted = [name for name in dict.fromkeys(wanted) if name not in self.fields]
        named = {"median": 0.5, "lower": tail, "upper": 1 - tail}
        named |= {name: float(name[10:-1]) for name in wanted if name.startswith("quantiles[")}
        if self.labels is None and not {"mean", "sd"}.isdisjoint(wanted):
            self.fields |= {"mean": law.moments.mean, "sd": law.moments.sd}
            self.errors.append(self._own_error(law.moments.error))
        if self.labels is None and (asked := [name for name in wanted if name in named]):
            values, error = law.quantiles([named[name] for name in asked])
            self.fields |= dict(zip(asked, np.where(law.undefined, np.nan, values), strict=True))
            error = self._own_error(error, [named[name] for name in asked])
            self.errors.append(error * (not law.undefined))
        for name in wanted:
            if name not in self.fields:
                self.fields[name] = self._field(name)
        return self

    def _own_error(self, error: Array, quantiles: list[float] | None = None) -> Array:
        """An average over subsets knows the errors of its moments and quantiles best."""
        law = self.law
        if not isinstance(own := law.closed, Marginal):
            return error
        mean, sd = without_nan(law.moments.mean), without_nan(law.moments.sd)
        error = own.moment_error * sd + 1e-15 * np.abs(mean)
        if quantiles:
            error = np.full(sd.shape, own.quantile_error(np.array(quantiles)))
        law.met = law.met & own.meets(law.posterior.accuracy.tolerance, error)
        return error

    def _field(self, name: str) -> Array:
        law, (kind, _, key) = self.law, name.removesuffix("]").partition("[")
        found: Array | None = None
        if name == "mode":
            found = None if self.labels is None and law.undefined else self.shape.mode
        elif name == "error":
            errors = [*self.errors, *([law.table.error] if law.table else [])]
            found = reduce(np.fmax, errors)
        elif name in STATED:
            found = self.stated(name)
        elif kind in BY_VALUE and law.table is not None:
            values = [self.label(value) for value in law.table.values]
            absent = np.full(law.table.log.shape[1:], 0.0 if kind == "probabilities" else np.nan)
            found = self.by_value(kind)[values.index(key)] if key in values else absent
        elif kind == "probabilities" and law.discrete:
            found = law.density()(np.full((1, *law.shape), float(key)))[0]
        elif name.startswith("distribution.") and (described := self.described()):
            found = _argument(described, name.split(".")[1:])
        return np.full((law.posterior.batch, 1), np.nan) if found is None else np.atleast_2d(found)

    def label(self, value: float) -> str:
        return label_of(value) if self.labels is None else self.labels[int(value)]

    def by_value(self, kind: str) -> Array:
        table = self.law.table
        assert table is not None
        if kind == "probabilities":
            return table.probabilities
        if (log := self.log_bayes_factors) is None:
            return np.full(table.log.shape, np.nan)
        return log if kind == "log_bayes_factors" else np.asarray(np.exp(log))

    @cached_property
    def log_bayes_factors(self) -> Array | None:
        if (before := self.before()) is None or (table := self.law.table) is None:
            return None
        return table.log_odds() - before.log_odds(table.values)

    def described(self) -> dict[str, Any] | None:
        if self.labels or self.law.is_in_network or (closed := self.law.closed) is None:
            return None
        return closed.describe()

    def stated(self, name: str) -> Array | None:
        expr, elements = self.law.expr, None
        match expr:
            case Call(op="take", args=(whole, Constant(value=positions))):
                expr, elements = whole, positions.ravel()
        step = self.law.posterior.steps.get(expr.name) if isinstance(expr, Name) else None
        if isinstance(step, Averaged) and isinstance(own := self.law.closed, Marginal):
            return np.array(own.stated.get(name, np.nan))
        if isinstance(step, Forward) and name == "inclusion":
            return prior_inclusion(step.dist)
        return step.stated(name, elements) if isinstance(step, Closed) else None


def _argument(described: Any, keys: list[str]) -> Array | None:
    """A number within a described distribution. Digits index a list, from 0."""
    for key in keys:
        options = dict(enumerate(described)) if isinstance(described, list) else described
        if not isinstance(options, dict):
            return None
        described = options.get(int(key) if key.isdigit() else key)
    return np.asarray(described) if isinstance(described, np.ndarray | float) else None
