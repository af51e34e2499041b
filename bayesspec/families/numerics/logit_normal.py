"""The mean and variance of inv_logit(T), for a normal T with a mean of at most zero."""

import numpy as np
from scipy import special

from bayesspec.arrays import Array

_SCORES = np.arange(-9, 11.5, 0.5)
_DENSITY = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_TERMS = 26


def _alternating_weights(n: int) -> Array:
    """To sum an alternating series of moments: Cohen, Rodriguez Villegas and Zagier (2000)."""
    k = np.arange(n + 1)
    chebyshev = n / (n + k) * special.comb(n + k, 2 * k) * 4.0**k
    later = np.cumsum(chebyshev[::-1])[::-1]
    return np.asarray((-1.0) ** k[:-1] * later[1:] / later[0])


_WEIGHTS = _alternating_weights(_TERMS)


def logit_normal_moments(mean: Array, sd: Array) -> Array:
    mean, sd = np.broadcast_arrays(mean, sd)
    found = np.empty((2, *mean.shape))
    for chosen, rule in ((sd <= 1, _narrow), (~(sd <= 1), _wide)):
        found[:, chosen] = rule(mean[chosen][:, None], sd[chosen][:, None])
    return found


def _narrow(mean: Array, sd: Array) -> tuple[Array, Array]:
    """The trapezoid rule, on differences from the median so that a tiny sd keeps its digits."""
    median, shift = special.expit(mean), sd * _SCORES
    gaps = median * special.expit(-mean - shift) * np.expm1(shift)
    offset = gaps @ _DENSITY
    return median[:, 0] + offset, (gaps - offset[:, None]) ** 2 @ _DENSITY


def _wide(mean: Array, sd: Array) -> tuple[Array, Array]:
    """On each side of zero, inv_logit and its square are series in exp(-|T|)."""
    below, above = _tilted_halves(mean, sd), _tilted_halves(-mean, sd)
    first = (below[:, 1:-1] + above[:, :-2]) @ _WEIGHTS
    second = (below[:, 2:] + above[:, :-2]) @ (_WEIGHTS * np.arange(1, _TERMS + 1))
    return first, second - first**2


def _tilted_halves(mean: Array, sd: Array) -> Array:
    """E[exp(kT); T < 0], for k from 0."""
    k = np.arange(_TERMS + 2)
    score = mean / sd + np.where(k > 0, k * sd, 0)
    far = special.erfcx(np.abs(score) / np.sqrt(2)) * np.exp(-((mean / sd) ** 2) / 2) / 2
    return np.where(score >= 0, far, np.exp(k * (mean + score * sd) / 2) - far)
