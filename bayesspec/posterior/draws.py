"""Independent joint draws from a posterior of one record, each unknown given those before it."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.random import Generator
from scipy import special
lazy from scipy.optimize.elementwise import find_root

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.families import (
    Beta,
    Binomial,
    Censored,
    Dirichlet,
    Distribution,
    Gamma,
    Mixture,
    Multinomial,
    Poisson,
)
from bayesspec.model.instantiate import instantiate
from bayesspec.model.support import improper_form
from bayesspec.posterior.grid import Marginal
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.network import Network
from bayesspec.posterior.steps import (
    Averaged,
    Closed,
    Forward,
    Gaussian,
    OnGrid,
    Posterior,
    Step,
    Switched,
)

NUMBERS_AT_ONCE = 200_000
SLICE_WIDTH = 6.0  # in sds
MOST_SHRINKS = 40
LARGEST_COUNT = 1e15


def draw(
    posterior: Posterior, names: Iterable[str], count: int, rng: Generator
) -> dict[str, Array]:
    """The named unknowns, each shaped (count, 1, element)."""
    names = sorted(names)
    step = max(1, NUMBERS_AT_ONCE // max(posterior.sizes.values(), default=1))
    chunks = []
    for start in range(0, count, step):
        size = min(step, count - start)
        finite = _from_network(posterior.network, size, rng) if posterior.network else {}
        walk = _Walk(posterior, posterior.steps, finite, size, rng)
        chunks.append({name: walk.value(name) for name in names})
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}


def sample(dist: Distribution, shape: tuple[int, ...], rng: Generator) -> Array:
    """NaN where the arguments are invalid. A vector family adds its axis of levels to `shape`."""
    if isinstance(dist, Censored):
        return sample(dist.base, shape, rng)
    if isinstance(dist, Mixture):
        scores, drawn = rng.random(shape), np.full(shape, np.nan)
        for weight, component in zip(dist.weights, dist.components, strict=True):
            chosen = (scores >= 0) & (scores < weight)
            if chosen.any():
                drawn = np.where(chosen, sample(component, shape, rng), drawn)
            scores = scores - weight
        return drawn
    if isinstance(dist, Dirichlet):
        a = np.broadcast_to(dist.concentration, (*shape, dist.concentration.shape[-1]))
        # Gamma(a) is Gamma(a + 1) U^(1/a), whose log cannot underflow.
        log = np.log(rng.gamma(a + 1)) - rng.standard_exponential(a.shape) / a
        return special.softmax(log, axis=-1)
    if isinstance(dist, Multinomial):
        p = dist.p / dist.p.sum(axis=-1, keepdims=True)
        return np.asarray(rng.multinomial(dist.n.astype(np.int64), p, shape), dtype=float)
    if (direct := _by_numpy(dist, shape, rng)) is not None:
        return np.asarray(direct, dtype=float)
    scores = np.maximum(rng.random(shape), 2.0**-54)
    return dist.quantile(scores, 1 - scores) + np.zeros(shape)


def _by_numpy(dist: Distribution, shape: tuple[int, ...], rng: Generator) -> Array | None:
    """For the common families whose quantiles need a search."""
    if not isinstance(dist, Beta | Gamma | Binomial | Poisson) or not np.all(dist.valid):
        return None
    if isinstance(dist, Beta):
        return rng.beta(dist.a, dist.b, shape)
    if isinstance(dist, Gamma):
        return rng.gamma(dist.shape, 1 / dist.rate, shape)
    if isinstance(dist, Poisson):
        return rng.poisson(dist.rate, shape) if np.max(dist.rate) < LARGEST_COUNT else None
    if isinstance(dist, Binomial) and np.max(dist.n) < LARGEST_COUNT:
        chance = np.clip(dist.mean() / np.maximum(dist.n, 1), 0, 1)
        return rng.binomial(np.asarray(dist.n, dtype=np.int64), chance, shape)
    return None


def _pick(weights: Array, count: int, rng: Generator) -> Array:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def _from_network(network: Network, count: int, rng: Generator) -> dict[str, Array]:
    """In the reverse of the order of elimination, so that what each is given is already drawn."""
    positions: dict[str, Array] = {}
    for name, conditional in reversed(network.conditionals.items()):
        shape = [network.sizes[own] for own in conditional.names]
        table = np.broadcast_to(conditional.log[..., 0], shape).reshape(shape[0], -1)
        given = [positions[own] for own in conditional.names[1:]]
        cells = np.ravel_multi_index(given, shape[1:]) if given else np.zeros(count, np.intp)
        seen, cell = np.unique(cells, return_inverse=True)
        # Each cell's cdf is lifted by its number, so that one search serves them all.
        cdf = np.cumsum(np.exp(table[:, seen].T), axis=1)
        lifted = cdf / cdf[:, -1:] + np.arange(len(seen))[:, None]
        found = np.searchsorted(lifted.ravel(), cell + rng.random(count), side="right")
        positions[name] = np.minimum(found - cell * shape[0], shape[0] - 1)
    return {name: network.domains[name][at][:, None, None] for name, at in positions.items()}


class _Walk:
    """One set of draws, made as they are asked for."""

    def __init__(
        self,
        posterior: Posterior,
        steps: Mapping[str, Step | Switched],
        values: dict[str, Array],
        count: int,
        rng: Generator,
    ) -> None:
        self.posterior, self.steps, self.sizes = posterior, steps, posterior.sizes
        self.values, self.count, self.rng = values, count, rng
        self.normals: dict[object, Array] = {}

    def value(self, name: str) -> Array:
        if name not in self.values:
            step = self.steps[name]
            if isinstance(step, Switched):
                self._switched(step)
            elif isinstance(step, OnGrid):
                self.values |= step.values(_from_grid(step, self.count, self.rng)[:, None, :])
            elif isinstance(step, Averaged):
                self.values |= step.average(self.posterior.accuracy).draws(self.count, self.rng)
            else:
                shape = (self.count, 1, self.sizes.get(name, 1))
                self.values[name] = np.broadcast_to(self._drawn(name, step, shape), shape)
        return self.values[name]

    def _given(self, parents: Iterable[str]) -> dict[str, Array]:
        return {parent: self.value(parent) for parent in sorted(parents)}

    def _drawn(self, name: str, step: Forward | Closed | Gaussian, shape: tuple[int, ...]) -> Array:
        elements = np.arange(self.sizes[name]) if name in self.sizes else None
        if isinstance(step, Forward):
            if improper_form(step.dist) or step.dist.family == "GPrior":
                raise error("improper_posterior", f"{name} has an improper prior")
            given = self._given(step.dist.names)
            if step.dist.family == "Fixed":
                return evaluate(step.dist.args["value"], given)
            dist = instantiate(step.dist, given)
        elif isinstance(step, Gaussian):
            return self._normal(name, step, elements)
        else:
            return self._closed(step, self._given(step.parents), elements, shape)
        return self._elements(dist, shape)

    def _elements(self, dist: Distribution, shape: tuple[int, ...]) -> Array:
        if isinstance(dist, Dirichlet | Multinomial):
            return sample(dist, (shape[0], 1, 1), self.rng)[..., 0, :]
        return sample(dist, shape, self.rng)

    def _closed(
        self,
        step: Closed,
        given: Mapping[str, Array],
        elements: Array | None,
        shape: tuple[int, ...],
    ) -> Array:
        """A numerical conditional takes only so many draws, or elements, at once."""
        try:
            return self._elements(step.conditional(given, elements), shape)
        except TooWide as wide:
            if shape[0] > 1 and given:
                size = wide.piece(shape[0])
                pieces = [
                    self._closed(
                        step,
                        {n: x[k : k + size] for n, x in given.items()},
                        elements,
                        (min(size, shape[0] - k), *shape[1:]),
                    )
                    for k in range(0, shape[0], size)
                ]
                return np.concatenate(pieces)
            if elements is None or len(elements) == 1:
                raise
            halves = np.array_split(elements, 2)
            return np.concatenate(
                [self._closed(step, given, x, (*shape[:-1], len(x))) for x in halves], -1
            )

    def _normal(self, name: str, step: Gaussian, elements: Array | None) -> Array:
        total, loadings = step.normals(self._given(step.parents), name, elements)
        for loading in loadings:
            if loading.space not in self.normals:
                sets = 1 if loading.members is None else len(loading.members)
                shape = (self.count, 1, sets, loading.weights.shape[-1])
                self.normals[loading.space] = self.rng.standard_normal(shape)
            total = total + np.einsum(
                "...i,...i->...", loading.weights, self.normals[loading.space]
            )
        return total

    def _switched(self, step: Switched) -> None:
        """A helper unknown that only some branches have is NaN in the others."""
        names = [name for name, own in self.steps.items() if own is step]
        drawn = {name: np.full((self.count, 1, self.sizes.get(name, 1)), np.nan) for name in names}
        for cell, steps in step.branches:
            inside = np.all([self.values[name].ravel() == x for name, x in cell.items()], axis=0)
            if inside.any():
                given = {name: self.values[name][inside] for name in cell}
                walk = _Walk(self.posterior, steps, given, int(inside.sum()), self.rng)
                for name in filter(steps.__contains__, names):
                    drawn[name][inside] = walk.value(name)
        self.values |= drawn


def _from_grid(step: OnGrid, count: int, rng: Generator) -> Array:
    """Points shaped (count, d).

    In several dimensions each draw starts at a node, picked by its weight, and takes some steps
    of a slice sampler (Neal, 2003). The steps leave the posterior as it is, and make the draws
    continuous; the nodes have already shared the mass between modes and tails.
    """
    dimension = step.grid.dimension
    if dimension == 1 and (marginal := step.grid.marginal(0, 0)):
        return _by_inversion(marginal, rng.random(count))[:, None]
    nodes = step.grid.nodes(0)
    assert nodes is not None
    offsets = nodes.points - nodes.weights @ nodes.points
    axes = np.linalg.qr(offsets * np.sqrt(nodes.weights)[:, None], mode="r")
    points = nodes.points[_pick(nodes.weights, count, rng)]
    logs = step.log_density(points)
    for _ in range(4 if nodes.replicated else 4 * dimension):
        direction = rng.standard_normal(points.shape)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        _slice_step(step, points, logs, SLICE_WIDTH * direction @ axes, rng)
    return np.asarray(points)


def _slice_step(step: OnGrid, points: Array, logs: Array, lines: Array, rng: Generator) -> None:
    """Move each point along its line, in place."""
    floor = logs - rng.standard_exponential(len(logs))
    low = -rng.random(len(logs))
    high, rows = low + 1, np.arange(len(logs))
    for _ in range(MOST_SHRINKS):
        t = rng.uniform(low, high)
        tried = points[rows] + t[:, None] * lines[rows]
        heights = step.log_density(tried)
        inside = (heights > floor[rows]) & (heights < np.inf)
        points[rows[inside]], logs[rows[inside]] = tried[inside], heights[inside]
        low, high = np.where(t < 0, t, low)[~inside], np.where(t < 0, high, t)[~inside]
        if not len(rows := rows[~inside]):
            return


def _by_inversion(marginal: Marginal, scores: Array) -> Array:
    cdf = np.maximum.accumulate(marginal.cdf(marginal.edges))
    panel = np.clip(np.searchsorted(cdf, scores), 1, len(cdf) - 1)
    low, high = marginal.edges[panel - 1], marginal.edges[panel]
    found = find_root(
        lambda u, p: marginal.cdf(u) - p, (low, high), args=(scores,), tolerances={"fatol": 1e-13}
    )
    return np.where(np.isnan(found.x), np.where(scores < 0.5, low, high), found.x)
