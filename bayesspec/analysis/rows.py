"""How often each term of an observation counts."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.model.factors import Factor


def row_counts(factor: Factor) -> Array:
    counts = np.ravel(evaluate(factor.weight, {})) * np.ones(factor.rows)
    return np.asarray(counts[:1] if factor.dist.is_vector else counts)
