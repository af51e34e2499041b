"""Posterior predictive checks: how the data's statistics compare with those of replicates."""

from typing import Any

import numpy as np

from bayesspec.analysis.leave_one_out import leave_one_out
from bayesspec.analysis.rows import row_counts
from bayesspec.analysis.summaries import finite
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, Warn, error
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.families import Censored
from bayesspec.families.intervals import just_below
from bayesspec.model.censoring import censorings
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Model
from bayesspec.posterior.draws import draw, sample
from bayesspec.posterior.steps import Closed
from bayesspec.solvers.fit import Fit

FEWEST, MOST = 100, 20_000  # replicates
NUMBERS, NUMBERS_AT_ONCE = 4_000_000, 1_000_000
MOST_ROWS = 2_000_000
STATISTICS = ("mean", "sd", "min", "max")


def check(model: Model, fit: Fit, warn: Warn) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    rng = np.random.default_rng(fit.settings.seed)
    for factor in fit.joint.observations:
        try:
            if model.variables[factor.name].labels:
                raise error("unsupported", "labels have no mean, sd, least or greatest")
            fields[factor.name] = _statistics(fit, factor, rng)
        except SpecError as failure:
            warn("no_check", f"{factor.name} is not checked: {failure}")
        if any(censorings(factor.dist)):
            warn(
                "censored", f"to check {factor.name}, its censored values are drawn from the model"
            )
    try:
        value, doubt = leave_one_out(fit)
    except SpecError as failure:
        warn("no_check", f"there is no elpd_loo: {failure}")
        return fields | {"elpd_loo": None}
    return fields | {"elpd_loo": finite(value), "elpd_loo_error": finite(doubt)}


def _statistics(fit: Fit, factor: Factor, rng: np.random.Generator) -> dict[str, Any]:
    repeats = np.round(row_counts(factor))
    if not 0 < repeats.sum() <= MOST_ROWS:
        raise error(
            "limit", f"it has over {MOST_ROWS:,} rows" if repeats.any() else "it has no data"
        )
    rows = np.repeat(np.arange(factor.rows), repeats.astype(np.intp))
    picked: Array | slice = slice(None)
    width = len(rows)
    if rows_are_separate(factor) and not factor.dist.is_vector:
        factor = some_rows(factor, rows)
    elif repeats.max() > 1:
        raise error("unsupported", "its rows are repeated, and depend on one another")
    elif not factor.dist.is_vector:
        picked, width = rows, factor.rows
    steps = fit.posterior.steps.values()
    is_tabulated = any(
        isinstance(own, Closed) and own.family is None and own.parents for own in steps
    )
    count = int(np.clip(NUMBERS // (width * (50 if is_tabulated else 1)), FEWEST, MOST))
    step = max(1, NUMBERS_AT_ONCE // width)
    seen: list[Array] = []
    replicated: list[Array] = []
    for start in range(0, count, step):
        size = min(step, count - start)
        pair = data_and_replicate(
            factor, draw(fit.posterior, factor.names, size, rng), (size, 1, width), rng
        )
        for found, values in zip((seen, replicated), pair, strict=True):
            found.append(statistic_of(values.reshape(len(values), -1)[:, picked]) + np.zeros(size))
    observed, replicates = np.hstack(seen), np.hstack(replicated)
    chances = (replicates >= observed - 1e-12 * np.abs(observed)).mean(axis=1)
    return {
        name: {
            "observed": finite(np.median(own)),
            "p_value": None if np.isnan(own).any() else float(p),
            "error": 3 * float(np.sqrt((p * (1 - p) + 1 / count) / count)),
        }
        for name, own, p in zip(STATISTICS, observed, chances, strict=True)
    }


def data_and_replicate(
    factor: Factor, values: Values, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Array, Array]:
    data = evaluate(factor.value, {})
    whole = data.reshape(1, -1) if factor.dist.is_vector else data + np.zeros((1, shape[-1]))
    for guard, own in censorings(factor.dist):
        censored = instantiate(own, values)
        assert isinstance(censored, Censored)
        completed = _completed(censored, data, shape, rng)
        whole = np.where(evaluate(guard, values) == 1, completed, whole)
    return whole, _replicate(factor.dist, values, shape, rng)


def _replicate(
    dist: Dist, values: Values, shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    if dist.family != "Cases" or not dist.is_vector:
        return sample(instantiate(dist, values), shape, rng)
    case = evaluate(dist.args["selector"], values)[..., None]  # a list adds an axis of levels
    drawn = [_replicate(part, values, shape, rng) for part in dist.parts]
    return np.select([case == k for k in range(len(drawn))], drawn)


def _completed(dist: Censored, x: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """The data with each censored value imputed (Gelman et al., 2005)."""
    is_interval = dist.until > x
    lower = np.where(dist.left == 1, -np.inf, x)
    upper = np.where(is_interval, dist.until, np.where(dist.left == 1, x, np.inf))
    base, before, scores = dist.base, just_below(dist.base, lower), rng.random(shape)
    below, above = base.cdf(before), base.sf(upper)
    mass = np.where(below < 0.5, base.cdf(upper) - below, base.sf(before) - above)
    drawn = base.quantile(below + scores * mass, above + (1 - scores) * mass)
    is_censored = is_interval | (dist.left + dist.right > 0)
    return np.where(is_censored & (mass > 0), np.clip(drawn, lower, upper), x)


def statistic_of(values: Array) -> Array:
    mean = values.mean(axis=1)
    sd = np.sqrt(((values - mean[:, None]) ** 2).sum(axis=1) / (values.shape[1] - 1))
    return np.stack([mean, sd, values.min(axis=1), values.max(axis=1)])
