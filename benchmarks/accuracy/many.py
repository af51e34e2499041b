"""Models with closed forms, in 2 to 25 dimensions, that the grid must solve without them."""

import numpy as np
from scipy import special, stats

from benchmarks.accuracy import parts, quadrature
from benchmarks.accuracy.parts import Model, count, pick, spread
from benchmarks.accuracy.quadrature import Reference

FORCED = {"name": "grid"}


def _dimension(rng):
    return pick(rng, [3, count(rng, 4, 8), count(rng, 4, 25), int(rng.integers(4, 26))])


def _linear(x):
    """The predictor's text, its columns, and the coefficients' names."""
    names = [f"b{k}" for k in range(x.shape[1])]
    text = " + ".join(f"{name} * x{k}" for k, name in enumerate(names))
    return text, {f"x{k}": column for k, column in enumerate(x.T)}, names


def _contrasts(names):
    """Each coefficient, then the derived b0 - b1, as weights."""
    rows = np.eye(len(names))
    return dict(zip([*names, "derived"], [*rows, rows[0] - rows[1]], strict=True))


def _regression(rng, d, extra_rows):
    """Correlated predictors, with the posterior under unit noise and a N(0, 2²) prior."""
    x = rng.normal(size=(d + extra_rows, d)) + rng.uniform(0, 3) * rng.normal(
        size=(d + extra_rows, 1)
    )
    y = x @ rng.normal(size=d) + rng.normal(size=len(x))
    covariance = np.linalg.inv(x.T @ x + np.eye(d) / 4)
    return x, y, covariance @ x.T @ y, covariance, np.eye(len(x)) + 4 * x @ x.T


def gaussian(rng, unit):
    x, y, mean, covariance, marginal = _regression(rng, _dimension(rng), count(rng, 1, 60))
    text, columns, names = _linear(x)
    laws = {
        name: stats.norm(unit * w @ mean, unit * np.sqrt(w @ covariance @ w))
        for name, w in _contrasts(names).items()
    }
    log_evidence = stats.multivariate_normal.logpdf(y, cov=marginal) - len(y) * np.log(unit)
    spec = parts.spec_of(
        dict.fromkeys(names, f"Normal(0, {2 * unit})"),
        {"y": f"Normal({text}, {unit})"},
        {"y": unit * y, **columns},
        solver=FORCED,
    )
    return Model(spec, "b0 - b1", [Reference(log_evidence, laws)])


def unknown_variance(rng, unit):
    """Normal-inverse-gamma: jointly heavy tails when the rows are few."""
    x, y, mean, covariance, marginal = _regression(rng, _dimension(rng) - 1, count(rng, 4, 60))
    text, columns, names = _linear(x)
    shape, scale = 3 + len(y) / 2, 2 + y @ np.linalg.solve(marginal, y) / 2
    laws = {
        name: stats.t(
            2 * shape, unit * w @ mean, unit * np.sqrt(w @ covariance @ w * scale / shape)
        )
        for name, w in _contrasts(names).items()
    }
    laws["v"] = stats.invgamma(shape, scale=scale * unit**2)
    log_evidence = stats.multivariate_t.logpdf(y, shape=marginal * 2 / 3, df=6)
    spec = parts.spec_of(
        {"v": f"InverseGamma(3, {2 * unit**2})"}
        | dict.fromkeys(names, "Normal(0, variance=4 * v)"),
        {"y": f"Normal({text}, variance=v)"},
        {"y": unit * y, **columns},
        solver=FORCED,
    )
    return Model(spec, "b0 - b1", [Reference(log_evidence - len(y) * np.log(unit), laws)])


def dirichlet(rng, _):
    cells, a = _dimension(rng) + 1, pick(rng, [1.0, 2.0])
    y = rng.multinomial(cells * count(rng, 3, 200), rng.dirichlet(np.full(cells, 3)))
    after, n = a + y, int(y.sum())
    laws = {f"p[{k + 1}]": stats.beta(own, after.sum() - own) for k, own in enumerate(after)}
    laws["derived"] = stats.beta(after[0], after[1])
    log_evidence = stats.dirichlet_multinomial.logpmf(y, np.full(cells, a), n)
    spec = parts.spec_of(
        {"p": f"Dirichlet({[a] * cells})"}, {"y": f"Multinomial({n}, p)"}, {"y": y}, solver=FORCED
    )
    return Model(spec, "p[1] / (p[1] + p[2])", [Reference(float(log_evidence), laws)])


class LogGammaSum:
    """A weighted sum of the logs of independent gamma variables, by Gil-Pelaez's inversion."""

    def __init__(self, weights, shapes):
        self._mean = weights @ special.digamma(shapes)
        self._sd = np.sqrt(weights**2 @ special.polygamma(1, shapes))
        self._halves = np.arange(600) + 0.5
        self._t = self._halves * 0.1 / self._sd
        logs = special.loggamma(shapes + 1j * self._t[:, None] * weights) - special.gammaln(shapes)
        self._transform = np.exp(logs.sum(axis=1))

    def mean(self):
        return self._mean

    def std(self):
        return self._sd

    def cdf(self, x):
        waves = (self._transform * np.exp(-1j * self._t * x)).imag
        return 0.5 - (waves / self._halves).sum() / np.pi

    def ppf(self, p):
        return quadrature.quantile(self, p)


def saturated(rng, unit):
    """Poisson or logistic regression with a coefficient for each row, and all but flat priors.

    The linear predictors are then independent logs of gammas, or differences of two.
    """
    d, vague = _dimension(rng), 1e6 * unit
    x = (np.eye(d) + rng.normal(size=(d, d)) * rng.uniform(0.1, 0.6) / np.sqrt(d)) / unit
    text, columns, names = _linear(x)
    y, rest = 2 + rng.poisson(spread(rng, 1, 50), (2, d))
    inverse = np.linalg.inv(x)
    if rng.random() < 0.5:
        sampling, shapes, masses = f"Poisson(exp({text}))", y, 1 / y
    else:
        sampling, shapes, masses = (
            f"Binomial(n, logit={text})",
            np.append(y, rest),
            1 / y + 1 / rest,
        )
        inverse, columns["n"] = np.hstack([inverse, -inverse]), y + rest
    laws = {name: LogGammaSum(w @ inverse, shapes) for name, w in _contrasts(names).items()}
    log_evidence = np.log(masses).sum() - np.linalg.slogdet(x)[1]
    log_evidence += d * stats.norm.logpdf(0, 0, vague)
    priors = dict.fromkeys(names, f"Normal(0, {vague})")
    spec = parts.spec_of(priors, {"y": sampling}, {"y": y, **columns})
    return Model(spec, "b0 - b1", [Reference(log_evidence, laws)])


RECIPES = {gaussian: 24, unknown_variance: 28, dirichlet: 24, saturated: 36}
