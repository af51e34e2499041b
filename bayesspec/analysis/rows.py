"""How often each term of an observation counts."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Dist


def is_vector(dist: Dist) -> bool:
    """Whether the whole column of data is one observation."""
    return dist.family in ("Multinomial", "Dirichlet")


def row_counts(factor: Factor) -> Array:
    counts = np.ravel(evaluate(factor.weight, {})) * np.ones(factor.rows)
    return np.asarray(counts[:1] if is_vector(factor.dist) else counts)
