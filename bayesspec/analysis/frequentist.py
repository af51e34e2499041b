"""The frequentist answer beside the Bayesian one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import special

from bayesspec.analysis.classical.bootstrap import Bootstrap
from bayesspec.analysis.classical.exact import tally
from bayesspec.analysis.classical.maxima import Maxima
from bayesspec.analysis.classical.maximum import FLAT, SECONDS, Maximum
from bayesspec.analysis.classical.profile import Profile
from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import element_names
from bayesspec.analysis.summaries import finite
from bayesspec.errors import SpecError, Warn, did_you_mean, error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Expr, Name
from bayesspec.model.axes import brief_list
from bayesspec.model.ir import Levels, Variable
from bayesspec.model.support import ranges_of

Fields = dict[str, Any]
PATH = ("report", "frequentist", "test")
EMPTY = dict.fromkeys(("mle", "se", "wald", "profile", "bootstrap"))


def null_values(job: Job, unknowns: Mapping[str, Variable]) -> dict[str, float]:
    """By element. A test of a whole parameter is a test of each."""
    asked = job.spec.report.frequentist.test if job.spec.report.frequentist else {}
    owners = {
        own: name
        for name, quantity in (job.model.parameters if asked else {}).items()
        for own in (name, *element_names(name, quantity))
    }
    nulls: dict[str, float] = {}
    for key, value in asked.items():
        if (name := owners.get(key.replace('"', ""))) is None:
            message = f"{key} is not a parameter{did_you_mean(key, owners)}"
            raise error("spec", message, (*PATH, key))
        quantity = job.model.parameters[name]
        low, high = ranges_of(unknowns).get(name, (-math.inf, math.inf))
        if quantity.labels or not low <= value <= high or not math.isfinite(value):
            why = "has labels" if quantity.labels else f"lies between {low:g} and {high:g}"
            raise error("spec", f"{key} {why}, so {value:g} cannot be tested", (*PATH, key))
        names = element_names(name, quantity) if key == name else [key.replace('"', "")]
        nulls |= dict.fromkeys(names, value)
    return nulls


def frequentist(job: Job, maxima: Maxima, warn: Warn) -> Fields:
    estimator = _Estimator(job, maxima)
    answers = dict(estimator.answers())
    for (code, text), names in estimator.notes.items():
        warn(code, text.replace("{}", brief_list(tuple(names)), 1))
    return answers


def _pair(low: float, high: float) -> list[float | None]:
    return [finite(low), finite(high)]


class _Estimator:
    def __init__(self, job: Job, maxima: Maxima) -> None:
        self.job, self.maxima = job, maxima
        self.nulls = null_values(job, maxima.fit.joint.unknowns)
        self.tail = (1 - job.spec.report.level) / 2
        self.z = -float(special.ndtri(self.tail))
        self.notes: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.bootstraps: dict[Maximum, Bootstrap] = {}

    def answers(self) -> Iterator[tuple[str, Fields]]:
        for name, quantity in self.job.model.parameters.items():
            for k, own in enumerate(element_names(name, quantity)):
                try:
                    expr = self.maxima.likelihoods.element(quantity.expr, k)
                    yield own, self._answer(own, expr, quantity.labels)
                except SpecError as failure:
                    self.notes["no_estimate", f"there is no estimate of {{}}: {failure}"].append(
                        own
                    )
                    if quantity.elements is None or own in self.nulls:
                        yield own, EMPTY | ({"p_value": None} if own in self.nulls else {})

    def _answer(self, name: str, expr: Expr, labels: Levels | None) -> Fields:
        maximum = self.maxima.of(expr)
        likelihood = maximum.likelihood
        if is_finite_valued(expr, likelihood.discrete.keys()):
            return self._discrete(name, expr, maximum, labels)
        ends = self.maxima.likelihoods.ends(expr, likelihood)
        profile, exact = Profile(maximum, expr, ends), tally(likelihood, expr)
        mle, se = (
            float(likelihood.at(expr, maximum.on_boundary[None])[0]),
            maximum.standard_error(expr),
        )
        direct = exact if exact and exact.unit == expr else None
        if direct and maximum.is_plain:
            mle = direct.count / direct.size
        fields: Fields = dict(EMPTY)
        if likelihood.seconds(20 * maximum.d * len(profile.centres)) < 2 * SECONDS:
            interval = profile.interval(self.z**2 / 2)
            fields["profile"] = _pair(*interval)
            if not maximum.is_plain:
                mle = self._if_unique(name, mle, profile, interval)
        else:
            self.notes["no_profile", "profiling {} would take too long"].append(name)
        is_at_end = profile.column is not None and maximum.sides[0, profile.column]
        if math.isfinite(mle) and (is_at_end or mle in ends):
            why = "the estimate of {} is on a boundary: it has no se or Wald interval"
            self.notes["boundary", f"{why}, and its other intervals may be too narrow"].append(name)
        elif math.isfinite(mle + se):
            fields |= {"se": se, "wald": _pair(mle - self.z * se, mle + self.z * se)}
        elif math.isfinite(mle):
            self.notes["no_se", "there is no se of {}: the peak is not smooth"].append(name)
        if direct and direct.family == "binomial":
            resampled = direct.law(direct.count / direct.size)
            counts = resampled.quantile(np.array([self.tail, 1 - self.tail]))
            fields["bootstrap"] = np.clip(counts / direct.size, *ends).tolist()
        elif math.isfinite(mle):
            fields["bootstrap"] = self._bootstrap(name, expr, maximum, ends)
        if (null := self.nulls.get(name)) is not None and exact:
            p_value = exact.p_value(evaluate(exact.unit, {expr.identity: np.array(null)}).item())
            fields |= {"p_value": p_value, "method": f"exact {exact.family}"}
        elif null is not None:
            fields |= _ratio_test(maximum.log - float(profile.log_at(np.array([null]))[0]))
            if null in ends:
                why = "the null value of {} is on a boundary, where the p-value is conservative"
                self.notes["boundary", why].append(name)
        return fields | {"mle": finite(mle)}

    def _if_unique(
        self, name: str, mle: float, profile: Profile, wide: tuple[float, float]
    ) -> float:
        """NaN if the likelihood is as high over much of the interval, or at infinity."""
        low, high = (
            profile.interval(10 * FLAT)
            if np.isfinite(wide).any() or profile.maximum.starts.converged[0]
            else wide
        )
        if math.isfinite(mle) and high - low < 0.02 * (wide[1] - wide[0]):
            return mle
        if math.isfinite(low) != math.isfinite(high):
            why = "the likelihood is as high however far out it goes"
        else:
            why = f"the likelihood is as high at {low:.6g} as at {high:.6g}"
        self.notes["no_estimate", f"{{}} has no one estimate: {why}"].append(name)
        return math.nan

    def _bootstrap(
        self, name: str, expr: Expr, maximum: Maximum, ends: tuple[float, float]
    ) -> list[float | None] | None:
        try:
            if maximum not in self.bootstraps:
                self.bootstraps[maximum] = Bootstrap(maximum, self.job.settings.seed)
        except SpecError as failure:
            self.notes["no_bootstrap", f"there is no bootstrap of {{}}: {failure}"].append(name)
            return None
        return _pair(*self.bootstraps[maximum].interval(expr, self.tail, ends))

    def _discrete(self, name: str, expr: Expr, maximum: Maximum, labels: Levels | None) -> Fields:
        likelihood, cells = maximum.likelihood, maximum.everywhere
        if not expr.names <= likelihood.discrete.keys():
            raise error("unsupported", "it is a step function of a continuous parameter")
        values, drops = likelihood.at(expr, cells.points), maximum.log - cells.logs
        best, near = np.unique(values[drops < 1e-9]), values[drops <= self.z**2 / 2]
        ends = [near.min(), near.max()]
        if isinstance(expr, Name):  # an endless range was searched only so far
            limits, domain = (
                self.maxima.likelihoods.range(expr.name),
                likelihood.discrete[expr.name],
            )
            ends = [limits[k] if ends[k] == domain[-k] else ends[k] for k in (0, 1)]
            if any(best[-k] == domain[-k] != limits[k] for k in (0, 1)):
                raise error("unsupported", "the likelihood still rises at the last value searched")
        self.notes["no_se", "{} is discrete, and has no se, Wald or bootstrap interval"].append(
            name
        )
        if len(best) > 1:
            self.notes["tied", "several values of {} are likeliest; the first is given"].append(
                name
            )
        fields: Fields = EMPTY | {"mle": labels[int(best[0])] if labels else float(best[0])}
        fields["profile"] = None if labels else _pair(*ends)
        if (null := self.nulls.get(name)) is not None:
            fields |= _ratio_test(float(drops[values == null].min(initial=np.inf)))
        return fields


def _ratio_test(drop: float) -> Fields:
    return {"p_value": float(special.chdtrc(1, 2 * max(drop, 0))), "method": "likelihood ratio"}
