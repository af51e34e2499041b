"""What enumeration and search both find out about the subsets."""

from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array

TOP = 10  # subsets in the result
CAUTION = 3.0  # standard errors in a stated error


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted subsets that stand for all of them. Where there are few, they are all of them."""

    included: Array  # (subset, predictor)
    weights: Array  # sum to 1
    noise: Array  # each weight's sd, as a share of it; zero if it is exact
    groups: Array  # weights in different groups err independently

    def error(self, values: Array, weights: Array) -> Array:
        """Of the weighted mean of `values`, which are (..., subset)."""
        terms = (values - (values @ weights)[..., None]) * (weights * self.noise)
        sums = [np.bincount(self.groups, row) for row in terms.reshape(-1, len(weights))]
        return np.reshape(CAUTION * np.linalg.norm(sums, axis=-1), values.shape[:-1])


@dataclass(frozen=True)
class Averages:
    """Over the subsets, in scaled units. An array has an entry for each predictor."""

    inclusion: Array
    exclusion: Array  # summed by itself, to keep its digits when it is tiny
    location: Array  # the mean given the subset
    location_squared: Array
    spread: Array  # the variance given the subset, times df - 2
    squares: Array  # the mean of s, and of its root


@dataclass(frozen=True, eq=False)
class Survey:
    method: str
    log_total: float
    averages: Averages
    sample: Sample
    top: list[tuple[Array, float]]  # the likeliest subsets, and their probabilities
    inclusion_error: Array
    moment_error: Array  # of each coefficient's mean and sd, in sds
    rounding: float
    settled: bool | None = None  # whether a search met its tolerance

    @property
    def is_searched(self) -> bool:
        return self.settled is not None


class Largest:
    """The items with the largest keys so far, in bounded memory."""

    def __init__(self, most: int) -> None:
        self.most, self.threshold = most, -np.inf  # the largest key that was turned away
        self.keys, self.items = np.empty(0), np.empty(0, np.int64)

    def offer(self, keys: Array, items: Array) -> None:
        chosen = np.flatnonzero(keys > self.threshold)
        keys, items = np.append(self.keys, keys[chosen]), np.append(self.items, items[chosen])
        if len(keys) > self.most:
            order = np.argpartition(-keys, self.most)
            self.threshold = float(keys[order[self.most]])
            keys, items = keys[order[: self.most]], items[order[: self.most]]
        self.keys, self.items = keys, items


class PrioritySample(Largest):
    """Priority sampling (Duffield, Lund and Thorup, 2007), which keeps heavy items as they are."""

    def __init__(self, most: int, rng: np.random.Generator) -> None:
        super().__init__(most)
        self.rng = rng

    def offer(self, keys: Array, items: Array) -> None:
        """`keys` are log weights."""
        super().offer(keys + self.rng.standard_exponential(len(keys)), items)

    def weights(self, log_weights: Array) -> tuple[Array, Array]:
        """The kept items' shares and the noise in each, given their own log weights."""
        raised = np.maximum(log_weights, self.threshold)
        weights = np.exp(raised - raised.max())
        return weights / weights.sum(), np.sqrt(-np.expm1(log_weights - raised))
