"""The values that arguments may take."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families.base import Domain, Violations

SUM_TOLERANCE = 1e-8

REAL = Domain("a finite number", np.isfinite)
LOG_ODDS = Domain("a number", lambda v: ~np.isnan(v))
POSITIVE = Domain("positive", lambda v: (v > 0) & (v < np.inf))
NON_NEGATIVE = Domain("zero or more", lambda v: (v >= 0) & (v < np.inf))
PROBABILITY = Domain("between 0 and 1", lambda v: (v >= 0) & (v <= 1))
POSITIVE_PROBABILITY = Domain("above 0 and at most 1", lambda v: (v > 0) & (v <= 1))
OPEN_UNIT = Domain("strictly between 0 and 1", lambda v: (v > 0) & (v < 1))
INTEGER = Domain("a whole number", lambda v: np.isfinite(v) & (v == np.floor(v)))
COUNT = Domain("a whole number, zero or more", lambda v: INTEGER.holds(v) & (v >= 0))
ZERO_OR_ONE = Domain("0 or 1", lambda v: (v == 0) | (v == 1))


def must_sum_to_one(name: str, total: Array) -> Violations:
    return [(~(np.abs(total - 1) <= SUM_TOLERANCE), f"{name} must sum to 1")]
