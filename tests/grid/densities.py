"""Densities whose evidence and marginals are known in closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

from bayesspec.solvers.grid import Target


@dataclass
class Known:
    """A normalised density, and the exact distribution of some of its coordinates."""

    target: Target
    marginals: dict[int, Any]


def target(
    log_density: Callable,
    d: int = 1,
    *,
    logarithmic: bool | Sequence[bool] = False,
    spread: float = 3.0,
    kinks: Sequence[float] = (),
    cost: float = 200.0,
    proper: bool = True,
) -> Target:
    """`log_density` takes one array for each coordinate."""
    starts = spread * np.random.default_rng(1).standard_normal((60, d))
    starts[0] = 0

    def at(points):
        return np.nan_to_num(log_density(*points.T), nan=-np.inf, neginf=-np.inf, posinf=np.inf)

    names = tuple(f"x{j}" for j in range(d))
    flags = tuple(np.broadcast_to(logarithmic, d).tolist())
    return Target(names, at, starts, flags, np.array(kinks, dtype=float), cost, proper)


def log_normal(x, mean=0.0, sd=1.0):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd) - np.log(2 * np.pi) / 2


def independent(*laws, **hints) -> Known:
    def log_density(*x):
        return sum(law.logpdf(column) for law, column in zip(laws, x, strict=True))

    return Known(target(log_density, len(laws), **hints), dict(enumerate(laws)))


def elliptical(d, df=np.inf, correlation=0.7, mean=1.0, sd=1.0, **hints) -> Known:
    """A normal or Student t, with correlations that fall off as powers."""
    mean, sd = np.broadcast_to(mean, d), np.broadcast_to(sd, d)
    shape = correlation ** np.abs(np.subtract.outer(range(d), range(d)))
    normal = np.isinf(df)
    joint = (
        stats.multivariate_normal(cov=shape) if normal else stats.multivariate_t(None, shape, df)
    )

    def log_density(*x):
        return np.atleast_1d(joint.logpdf((np.stack(x, axis=1) - mean) / sd)) - np.log(sd).sum()

    laws = {
        j: stats.norm(mean[j], sd[j]) if normal else stats.t(df, mean[j], sd[j]) for j in range(d)
    }
    return Known(target(log_density, d, **hints), laws)


class NormalMixture:
    def __init__(self, weights, means, sds):
        self.weights, self.parts = np.asarray(weights), stats.norm(means, sds)

    def cdf(self, u):
        return (self.weights * self.parts.cdf(np.asarray(u)[..., None])).sum(axis=-1)

    def mean(self):
        return (self.weights * self.parts.mean()).sum()

    def std(self):
        squares = self.parts.var() + (self.parts.mean() - self.mean()) ** 2
        return np.sqrt((self.weights * squares).sum())


_GRID = np.linspace(-9, 9, 3001)
_GRID_WEIGHTS = stats.norm.pdf(_GRID) / stats.norm.pdf(_GRID).sum()


def mixture(weights, means, sds, **hints) -> Known:
    """Spherical normals; `means` is (components, d)."""
    means, sds = np.asarray(means, dtype=float), np.asarray(sds, dtype=float)

    def log_density(*x):
        logs = log_normal(np.stack(x, axis=1)[:, None], means, sds[:, None]).sum(axis=2)
        return logsumexp(logs + np.log(weights), axis=1)

    laws = {j: NormalMixture(weights, column, sds) for j, column in enumerate(means.T)}
    return Known(target(log_density, means.shape[1], **hints), laws)


def banana(d, bend=0.5, width=0.3) -> Known:
    def log_density(x, y, *rest):
        return log_normal(x) + log_normal(y, bend * x**2, width) + sum(map(log_normal, rest))

    curved = NormalMixture(_GRID_WEIGHTS, bend * _GRID**2, width)
    return Known(target(log_density, d), {0: stats.norm(), 1: curved})


def funnel(d, sd=1.0) -> Known:
    """The last coordinate is the log of the others' sd."""

    def log_density(*x):
        return log_normal(x[-1], 0, sd) + sum(log_normal(z, 0, np.exp(x[-1])) for z in x[:-1])

    laws = {
        0: NormalMixture(_GRID_WEIGHTS, 0 * _GRID, np.exp(sd * _GRID)),
        d - 1: stats.norm(0, sd),
    }
    return Known(target(log_density, d, logarithmic=[False] * (d - 1) + [True]), laws)


class LogGamma:
    """The log of a gamma variable, with a density that holds far into the left tail."""

    def __init__(self, shape):
        self.shape, law = shape, stats.loggamma(shape)
        self.cdf, self.mean, self.std = law.cdf, law.mean, law.std

    def logpdf(self, u):
        return self.shape * u - np.exp(u) - gammaln(self.shape)
