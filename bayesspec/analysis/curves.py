"""Each parameter's prior, likelihood and posterior on one set of points, for plotting."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.classical.maxima import Maxima
from bayesspec.analysis.classical.maximum import SECONDS
from bayesspec.analysis.classical.profile import Profile
from bayesspec.analysis.paths import element_names
from bayesspec.analysis.summaries import finite
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, Warn, error
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Expr, Name
from bayesspec.model.axes import brief_list
from bayesspec.model.instantiate import instantiate
from bayesspec.model.support import improper_form
from bayesspec.posterior.law import Law

POINTS = 201
MOST_ELEMENTS = 50
MOST_VALUES = 1000
BULK = [1e-4, 1 - 1e-4]
WIDEST = 10  # times the posterior's bulk, on each side


def curves(answers: Answers, maxima: Maxima, warn: Warn) -> dict[str, Any]:
    found = {}
    without: dict[str, list[str]] = {}
    for name in answers.job.spec.prior:
        quantity, variable = answers.model.parameters[name], answers.model.variables[name]
        names = element_names(name, quantity)
        if quantity.labels or variable.dist.family == "Fixed":
            continue
        if len(names) > MOST_ELEMENTS:
            warn("no_curves", f"{name} has curves for its first {MOST_ELEMENTS} elements only")
        for k, own in enumerate(names[:MOST_ELEMENTS]):
            found[own], failure = _curves(answers, maxima, name, k)
            if failure:
                without.setdefault(failure, []).append(own)
    for why, lacking in without.items():
        warn("no_curves", f"there is no likelihood curve for {brief_list(tuple(lacking))}: {why}")
    return found


def _curves(answers: Answers, maxima: Maxima, name: str, k: int) -> tuple[dict[str, Any], str]:
    expr = select(Name(name), np.array([k]), answers.fit.posterior.sizes)
    posterior, failure = Law(answers.fit.posterior, expr), ""
    log_at, peak = None, np.nan
    try:
        log_at, peak = likelihood_curve(maxima, maxima.likelihoods.element(Name(name), k))
    except SpecError as cause:
        failure = str(cause)
    x = _points(posterior, _prior_bulk(answers, expr), peak)
    if len(answers.job.spec.prior) > 1 and not posterior.discrete:
        # At an end of its range, a parameter leaves the others nothing sound to climb.
        x = x[~np.isin(x, np.ravel(posterior.ends)) | (x == peak)]
    columns = {"prior": _prior(answers, name, expr, k, x), "posterior": heights_of(posterior, x)}
    log = log_at(x) if log_at else None
    columns |= {"likelihood": None if log is None else np.exp(log), "log_likelihood": log}
    listed = {key: None if y is None else list(map(finite, y)) for key, y in columns.items()}
    return {"x": x.tolist(), **listed}, failure


def likelihood_curve(maxima: Maxima, expr: Expr) -> tuple[Callable[[Array], Array], float]:
    maximum = maxima.of(expr)
    likelihood, elsewhere = maximum.likelihood, maxima.log_elsewhere(maximum)
    peak = float(likelihood.at(expr, maximum.on_boundary[None])[0])
    if expr.names <= likelihood.discrete.keys():
        values, logs = likelihood.at(expr, maximum.everywhere.points), maximum.everywhere.logs
        return (
            lambda x: elsewhere + np.array([logs[values == v].max(initial=-np.inf) for v in x]),
            peak,
        )
    profile = Profile(maximum, expr, maxima.likelihoods.ends(expr, likelihood))
    if likelihood.seconds(POINTS * (maximum.d - 1) * len(profile.centres)) > SECONDS:
        raise error("limit", "profiling would take too long")
    return lambda x: elsewhere + profile.log_at(x), peak


def _prior_bulk(answers: Answers, expr: Expr) -> Array:
    with suppress(SpecError):
        if law := answers.prior_law(expr):
            return law.quantiles([0.005, 0.995])[0].ravel()
    return np.empty(0)


def _points(posterior: Law, prior_bulk: Array, peak: float) -> Array:
    """Even steps over all three curves, with more where the posterior is narrow among them."""
    if (table := posterior.table) is not None and len(table.values) <= MOST_VALUES:
        return table.values
    low, high = posterior.quantiles(BULK)[0].ravel().clip(-1e300, 1e300)
    width = (high - low) or 1.0
    marks = np.array([low, high, *prior_bulk, peak - width / 2, peak + width / 2])
    ends = np.array([np.nanmin(marks), np.nanmax(marks)]).clip(
        low - WIDEST * width, high + WIDEST * width
    )
    limits = np.ravel(posterior.ends) + np.array([posterior.discrete, 0])
    ends = np.where(np.abs(ends - limits) < 0.1 * np.ptp(ends), limits, ends.clip(*limits))
    x = np.linspace(ends[0], ends[1], POINTS)
    quartiles = posterior.quantiles([0.25, 0.75])[0].ravel()
    if 0 < np.ptp(quartiles) < np.ptp(ends) / 20:
        inner = (quartiles + 3 * np.ptp(quartiles) * np.array([-1, 1])).clip(low, high)
        x = np.append(
            x[(x < inner[0]) | (x > inner[1])], np.linspace(inner[0], inner[1], POINTS // 2)
        )
    if ends[0] < peak < ends[1] and np.abs(x - peak).min() > 1e-6 * width:
        x = np.append(x, peak)
    return np.unique(np.round(x) if posterior.discrete else x)


def heights_of(law: Law, x: Array) -> Array:
    if (table := law.table) is not None:
        at = np.minimum(np.searchsorted(table.values, x), len(table.values) - 1)
        return np.where(table.values[at] == x, table.probabilities[at, 0, 0], 0.0)
    return np.ravel(law.density()(x[:, None, None]))


def _prior(answers: Answers, name: str, expr: Expr, k: int, x: Array) -> Array | None:
    dist = answers.fit.joint.unknowns[name].dist
    if improper_form(dist) and not dist.names:
        own = dist.map(lambda arg: select(arg, np.array([k]), ()))
        return np.ravel(np.exp(instantiate(own, {}).logpdf(x)))
    with suppress(SpecError):
        if law := answers.prior_law(expr):
            return heights_of(law, x)
    return None
