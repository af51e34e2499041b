"""Quadrature rules for one variable. Each puts its nodes on a new leading axis."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Protocol

import numpy as np
from scipy import special
lazy from scipy.stats import qmc

from bayesspec.arrays import Array
from bayesspec.families import Beta, Categorical, Distribution, Fixed, Gamma
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.limits import TooFine
from bayesspec.posterior.roots import joined
from bayesspec.posterior.transforms import between

DEEPEST = 1e-140  # the tail probability that a long rule reaches
BESIDE_CUT = 1e-13  # as a share of the piece
NEGLIGIBLE = 1e-17
LEAST_SHAPE = 2.0  # for a rule by density


@dataclass(frozen=True)
class Rule:
    values: Array
    weights: Array
    depth: Array | float = 0.0  # log tail probability, as a share of the furthest that is usable


class OwnNodes(ABC):
    """A distribution that was tabulated, and so has a rule already."""

    @abstractmethod
    def rule(self, level: int, rank: int) -> Rule: ...


def leading(values: Array, rank: int) -> Array:
    return values.reshape(-1, *(1,) * rank)


@cache
def _tanh_sinh(level: int, long: bool) -> tuple[Array, Array, Array]:
    """u, 1 - u and weights on (0, 1), after Takahasi and Mori (1974)."""
    step = 0.2 * 0.7 ** min(level, 2) * 0.5 ** max(level - 2, 0)
    count = int((5.33 if long else 3.15) / step)
    t = step * np.arange(-count, count + 1)
    u, v = special.expit(np.pi * np.sinh(t)), special.expit(-np.pi * np.sinh(t))
    weights = u * v * np.cosh(t)
    return u, v, weights / weights.sum()


def scores(level: int, long: bool, rank: int) -> tuple[Array, Array, Array]:
    u, v, weights = _tanh_sinh(level, long)
    return leading(u, rank), leading(v, rank), leading(weights, rank)


class Tails(Protocol):
    @property
    def cdf(self) -> Callable[[Array], Array]: ...

    @property
    def sf(self) -> Callable[[Array], Array]: ...


def tails_at(dist: Tails, cuts: Array) -> tuple[Array, Array]:
    """The cdf and sf at ascending cuts, with those at both infinities added."""
    zero, one = np.zeros((1,) * cuts.ndim), np.ones((1,) * cuts.ndim)
    below = dist.cdf(cuts)
    above = 1 - below
    if (far := above < 1e-3).any():  # only here does the subtraction lose digits
        above = np.where(far, dist.sf(np.where(far, cuts, np.inf)), above)
    return joined(zero, below, one), joined(one, above, zero)


def masses(below: Array, above: Array) -> Array:
    """Between successive cuts, each from its nearer tail."""
    mass = np.where(below[:-1] < 0.5, below[1:] - below[:-1], above[:-1] - above[1:])
    return np.maximum(mass, 0)


def continuous_rule(dist: Distribution, cuts: Array, level: int, long: bool) -> Rule:
    """Tanh-sinh in probability on each piece between cuts, so the scale does not matter."""
    rank = cuts.ndim - 1
    if isinstance(dist, OwnNodes) and not len(cuts):
        return dist.rule(level, rank)
    if not long and not len(cuts) and (rule := _by_density(dist, level, rank)) is not None:
        return rule
    p, q, weights = scores(level, long, rank)
    near_cut: Array | float = 0.0
    if len(cuts):
        below, above = tails_at(dist, cuts)
        mass = masses(below, above)
        # A cut may be a pole, so the nodes stop short of it.
        p, q = (
            np.maximum(x[:, None], BESIDE_CUT * (end > 0))
            for x, end in ((p, below[:-1]), (q, above[1:]))
        )
        p, q = np.where(q < p, 1 - q, p), np.where(p < q, 1 - p, q)
        at_cut = np.log(np.minimum(np.where(below[:-1] > 0, p, 1), np.where(above[1:] > 0, q, 1)))
        near_cut = (at_cut / np.log(BESIDE_CUT)).reshape(-1, *at_cut.shape[2:])
        pieces = (
            below[:-1] + mass * p,
            above[1:] + mass * q,
            mass * weights[:, None],
        )
        p, q, weights = (piece.reshape(-1, *piece.shape[2:]) for piece in pieces)
        p, q = np.where(weights > 0, p, 0.5), np.where(weights > 0, q, 0.5)
    values = dist.quantile(p, q)
    if not long:
        return Rule(values, weights)
    # Floats run out near a finite end: stop short of it, and measure depth to there.
    low, high = dist.support()
    low = np.where(np.isfinite(low), low + np.maximum(1e-14 * np.abs(low), 1e-300), low)
    high = np.where(np.isfinite(high), high - np.maximum(1e-14 * np.abs(high), 1e-300), high)
    reach = np.where(p < q, dist.cdf(low), dist.sf(high))
    depth = np.log(np.minimum(p, q)) / np.log(np.clip(reach, DEEPEST, 0.4))
    return Rule(np.clip(values, low, high), weights, np.maximum(depth, near_cut))


def _by_density(dist: Distribution, level: int, rank: int) -> Rule | None:
    """The trapezoid rule in a beta's logit or a gamma's log, since their quantiles are costly."""
    if not isinstance(dist, Beta | Gamma):
        return None
    a, b = dist.tail_orders()
    if not np.all((least := np.minimum(a, b)) >= LEAST_SHAPE):
        return None
    step = 0.5 * 0.7 ** min(level, 2) * 0.5 ** max(level - 2, 0)
    t = leading(step * np.arange(-int(7.5 / step), int(7.5 / step) + 1), rank) / 2
    # The steps widen at the ends, until they reach where the density has fallen by e^-30.
    widening = (0.5 + 24 / np.sqrt(least)) / (np.sinh(3.75) - 3.75)
    offsets = np.sqrt(1 / a + 1 / b) * (2 * t + widening * (np.sinh(t) - t))
    bijection = between(*dist.support())
    u = bijection.coordinate(dist.mean()) + offsets
    values = bijection.value(u)
    log = dist.logpdf_near_ends(values, *bijection.log_gaps(u)) + bijection.log_slope(u)
    weights = np.exp(log) * (2 + widening * (np.cosh(t) - 1))
    return Rule(values, weights / weights.sum(axis=0))


def listed_values(
    dist: Distribution, relevant: Array, most: float, tail: float = NEGLIGIBLE
) -> Array:
    """The values of a discrete distribution that matter at the `relevant` nodes."""
    rank = relevant.ndim
    if isinstance(dist, Categorical):
        return leading(np.asarray(dist.values, dtype=float), rank)
    if isinstance(dist, Fixed):
        return dist.value + np.zeros((1,) * (rank + 1))
    low, high = dist.support()
    if not np.all(high - low <= 64):
        low, high = dist.quantile(np.array(tail)), dist.quantile(np.ones(()), np.array(tail))
    count = np.max(np.where(relevant, high - low, 0)) + 1
    if not 0 < count <= most:
        raise TooFine
    return low + leading(np.arange(count), rank)


def panel_rule(edges: Array, cuts: Array, level: int) -> tuple[Array, Array]:
    """Gauss-Legendre positions and widths between every two of the edges and cuts."""
    ends = np.sort(joined(edges, np.clip(cuts, edges[0], edges[-1])), axis=0)
    points, weights = _gauss_legendre(6 + 2 * level)
    half = np.diff(ends, axis=0) / 2
    positions = ends[:-1] + half * (1 + leading(points, ends.ndim))
    widths = half * leading(weights, ends.ndim)
    return positions.reshape(-1, *ends.shape[1:]), widths.reshape(-1, *ends.shape[1:])


@cache
def _gauss_legendre(count: int) -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(count)


@lru_cache(maxsize=2)
def sobol_scores(dimension: int, each: int, seed: int, shuffled: bool) -> Array:
    """REPLICATES scrambles of `each` points; `shuffled` to pair them with other Sobol points."""
    rng = np.random.default_rng([seed, dimension])
    scores = np.empty((dimension, REPLICATES, each))
    for k in range(REPLICATES):
        block = qmc.Sobol(dimension, rng=rng).random_base2((each - 1).bit_length())[:each]
        np.add((rng.permutation(block) if shuffled else block).T, 2.0**-31, out=scores[:, k])
    return scores.reshape(dimension, -1)
