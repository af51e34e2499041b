"""The array type that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

LARGEST = float(np.finfo(float).max)


def clipped(x: Array | float, low: Array | float, high: Array | float) -> Array:
    """`np.clip` without its overhead, which dominates on small arrays."""
    return np.asarray(np.minimum(np.maximum(x, low), high))


def without_nan(x: Array | float) -> Array:
    """`np.nan_to_num`, likewise."""
    return clipped(np.where(np.isnan(x), 0.0, x), -LARGEST, LARGEST)
