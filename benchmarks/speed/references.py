"""Answers by brute force, which share no code with bayesspec or its peers' methods."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from speed.models import Network

Array = Any
Moments = tuple[Array, Array]  # each parameter's mean and sd


def moments(log: Array, means: Array, variances: Array = 0.0) -> Moments:
    """`means` is (parameter, node)."""
    weights = special.softmax(log)
    mean = means @ weights
    return mean, np.sqrt(((means - mean[:, None]) ** 2 + variances) @ weights)


def cauchy(data: Mapping[str, Any]) -> Moments:
    y = np.array(data["y"])

    def log(m: float, s: float) -> float:
        return float(-np.log1p(((y - m) / s) ** 2).sum() - (len(y) - 1) * np.log(s))

    peak = optimize.minimize(lambda x: -log(*x) / len(y), [1, 2], bounds=[(-9, 9), (0.1, 9)]).x
    offsets = np.arange(-9, 9.1, 0.75) * np.sqrt(2 / len(y))
    m, s = map(np.ravel, np.meshgrid(peak[0] + peak[1] * offsets, peak[1] * np.exp(offsets)))
    return moments(np.vectorize(log)(m, s) - m**2 / 200 - s**2 / 50, np.array([m, s]))


def logistic(data: Mapping[str, Any]) -> Moments:
    """A product Gauss-Hermite rule about the mode."""
    y = np.array(data["y"])
    x = np.column_stack([np.ones(len(y)), *[data[f"x{k}"] for k in range(4)]])

    def log(beta: Array) -> Array:
        return special.log_expit((beta @ x.T) * (2 * y - 1)).sum(-1) - (beta**2).sum(-1) / 12.5

    mode = optimize.minimize(lambda beta: -log(beta), np.zeros(5)).x
    p = special.expit(x @ mode)
    root = np.linalg.cholesky(np.linalg.inv(x.T * p * (1 - p) @ x + np.eye(5) / 6.25))
    nodes, weights = special.roots_hermitenorm(7)
    at = np.array(list(itertools.product(range(7), repeat=5)))
    beta = mode + nodes[at] @ root.T
    logs = np.concatenate([log(piece) for piece in np.array_split(beta, 100)])
    return moments(logs + (np.log(weights) + nodes**2 / 2)[at].sum(axis=1), beta.T)


def eight_schools(data: Mapping[str, Any]) -> Moments:
    """mu and tau, with mu and the schools integrated out."""
    y, se, tau = np.array(data["y"]), np.array(data["se"]), np.exp(np.linspace(-25, 12, 2000))
    weights = 1 / (se**2 + tau[:, None] ** 2)
    precision, pull = weights.sum(axis=1) + 1 / 25, weights @ y
    log = np.log(weights).sum(axis=1) - np.log(precision) - weights @ y**2 + pull**2 / precision
    log = log / 2 + np.log(tau) - np.log1p(tau**2 / 25)
    return moments(log, np.array([pull / precision, tau]), np.array([1 / precision, 0 * tau]))


def varying_intercepts(data: Mapping[str, Any]) -> Moments:
    """mu, slope, tau and sigma, by dense linear algebra on a grid of the two sds."""
    y, county = np.array(data["y"]), np.array(data["county"])
    x = np.column_stack([np.ones(len(y)), data["x"], np.eye(county.max() + 1)[county]])
    gram, side, logs, means, variances = x.T @ x, x.T @ y, [], [], []
    for tau, sigma in itertools.product(np.geomspace(0.05, 1.2, 50), np.geomspace(0.58, 0.95, 30)):
        prior = np.append([0.01, 0.01], np.full(len(gram) - 2, tau**-2))
        covariance = np.linalg.inv(gram / sigma**2 + np.diag(prior))
        mean = covariance @ side / sigma**2
        twice = np.linalg.slogdet(covariance)[1] + np.log(prior).sum() - tau**2 - sigma**2
        twice -= (y @ y - side @ mean) / sigma**2
        logs.append(twice / 2 + np.log(tau) - (len(y) - 1) * np.log(sigma))
        means.append([*mean[:2], tau, sigma])
        variances.append([*covariance.diagonal()[:2], 0, 0])
    return moments(np.array(logs), np.transpose(means), np.transpose(variances))


def logit_normal(centre: float, spread: float, n: int = 20, y: int = 3) -> tuple[float, float]:
    logit = np.linspace(-25, 15, 2001)
    log = y * logit + n * special.log_expit(-logit) - ((logit - centre) / spread) ** 2 / 2
    mean, sd = moments(log, special.expit(logit)[None])
    return mean.item(), sd.item()


def beta(a: Array, b: Array) -> Array:
    """The mean, sd and 95% interval."""
    law = stats.beta(1.0 * a, 1.0 * b)
    return np.array([law.mean(), law.std(), law.ppf(0.025), law.ppf(0.975)])


def experiment(na: int, nb: int, ya: int, yb: int) -> list[float]:
    """Pr(B > A) and the expected loss of each arm, as finite sums."""
    a, b, c, d = ya + 1, na - ya + 1, yb + 1, nb - yb + 1

    def above(a: int, c: int) -> float:
        k = np.arange(c)
        log = special.betaln(a + k, b + d) - special.betaln(1 + k, d) - special.betaln(a, b)
        return float(np.exp(log - np.log(d + k)).sum())

    first, second = a / (a + b), c / (c + d)
    loss = second * above(a, c + 1) - first * above(a + 1, c)
    return [above(a, c), loss, loss - second + first]


def inclusion(data: Mapping[str, Any]) -> Array:
    """A separate least-squares fit for every subset."""
    gram, g = np.corrcoef(list(data.values())), len(data["y"])
    count = len(gram) - 1
    included = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    sizes, explained = included.sum(axis=1), np.zeros(2**count)
    for size in range(1, count + 1):
        for rows in np.array_split(np.flatnonzero(sizes == size), 16):
            own = 1 + np.nonzero(included[rows])[1].reshape(-1, size)
            fitted = np.linalg.solve(gram[own[:, :, None], own[:, None]], gram[0, own, None])
            explained[rows] = (fitted[..., 0] * gram[0, own]).sum(axis=1)
    log = -sizes / 2 * np.log1p(g) - (g - 1) / 2 * np.log1p(-g / (1 + g) * explained)
    return special.softmax(log) @ included


def marginals(network: Network, evidence: Mapping[int, int]) -> Array:
    """Each hidden node's probabilities, end to end, by one contraction for each."""
    operands = []
    for k, table in enumerate(network.tables):
        seen = np.eye(table.shape[-1])[evidence[k]] if k in evidence else 1
        operands += [table * seen, [*network.parents[k], k]]
    found = [np.einsum(*operands, [k], optimize=("greedy", 10**7)) for k in network.hidden]
    return np.concatenate([own / own.sum() for own in found])
