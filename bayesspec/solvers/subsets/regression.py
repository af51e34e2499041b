"""The data and the prior, reduced to what every subset of the predictors needs.

With centred predictors, a subset of size k that leaves the share r of the outcome's variation has
the weight prior(k) (1 + g)^(-k/2) s^(-df/2), where s = (1 + g r) / (1 + g). Given the subset, the
variance is InverseGamma(df/2, s/2) and the coefficients are normal about their least-squares
values, shrunk by g / (1 + g). Here the outcome and each predictor are scaled to length one.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array

COLLINEAR = 1e-10  # a predictor adds nothing if the others leave this share of its variation


def log_prior_by_size(count: int, inclusion: float | tuple[float, float]) -> Array:
    """Of one subset of each size, given a probability or the shapes of a Beta on it."""
    sizes = np.arange(count + 1)
    if not isinstance(inclusion, tuple):
        return special.xlogy(sizes, inclusion) + special.xlog1py(count - sizes, -inclusion)
    # Rising factorials, since differences of betaln lose everything at large shapes.
    inside, outside, either = (
        np.append(0, np.cumsum(np.log(shape + sizes[:-1])))
        for shape in (*inclusion, sum(inclusion))
    )
    return inside + outside[::-1] - either[-1]


@dataclass(frozen=True, eq=False)
class Regression:
    root: Array  # of the correlations; its columns are the predictors, then the outcome
    means: Array
    lengths: Array  # of the centred columns
    rows: float
    g: float
    log_prior: Array  # by size

    @classmethod
    def of(cls, columns: Array, weights: Array, g: float, log_prior: Array) -> Regression:
        """`columns` is (row, predictor and outcome)."""
        rows = float(weights.sum())
        shifted = columns - columns[0]  # so that a constant column is exactly zero
        shift = weights @ shifted / rows
        root = np.linalg.qr((shifted - shift) * np.sqrt(weights)[:, None], mode="r")
        lengths = np.hypot.reduce(root, axis=0, initial=0)
        root = root / np.where(lengths > 0, lengths, 1)
        return cls(root, columns[0] + shift, lengths, rows, g, log_prior)

    @property
    def count(self) -> int:
        return len(self.means) - 1

    @property
    def df(self) -> float:
        return self.rows - 1

    @property
    def shrinkage(self) -> float:
        return self.g / (1 + self.g)

    @cached_property
    def gram(self) -> Array:
        return self.root.T @ self.root

    @cached_property
    def units(self) -> Array:
        """From scaled coefficients to the predictors' own units."""
        return self.lengths[-1] / np.where(self.lengths > 0, self.lengths, 1)[:-1]

    @cached_property
    def null_space(self) -> Array:
        """(predictor, direction): the combinations of predictors that are constant."""
        values, vectors = np.linalg.eigh(self.gram[:-1, :-1])
        return vectors[:, values <= COLLINEAR]

    @cached_property
    def log_by_size(self) -> Array:
        """The prior and the penalty for size. Past the predictors' count it is -inf."""
        sizes = np.arange(self.count + 1)
        rank = np.count_nonzero(np.linalg.eigvalsh(self.gram[:-1, :-1]) > 1e-3 * COLLINEAR)
        log = np.where(sizes <= rank, self.log_prior - sizes / 2 * math.log1p(self.g), -np.inf)
        return np.append(log, np.full(self.count + 2, -np.inf))

    def squares(self, unexplained: Array) -> Array:
        return np.maximum(unexplained, 0) * self.shrinkage + 1 / (1 + self.g)

    def log_weight(self, sizes: Array, squares: Array) -> Array:
        return self.log_by_size[sizes] - self.df / 2 * np.log(squares)

    def rounding(self, location_squared: Array, spread: Array, squares: float) -> float:
        """Cross-products lose digits as the fit gets closer and the predictors more alike."""
        return float(1e-15 * (self.rows * (1 + location_squared.sum()) + spread.sum()) / squares)

    def log_evidence(self, log_total_weight: float) -> float:
        """With the densities 1 for the intercept and 1 / sd for the sd."""
        half = self.df / 2
        constant = math.lgamma(half) - half * math.log(math.pi) - math.log(4 * self.rows) / 2
        return constant - self.df * math.log(self.lengths[-1]) + log_total_weight
