"""The array type that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def clipped(x: Array | float, low: Array | float, high: Array | float) -> Array:
    """`np.clip` without its overhead, which dominates on small arrays."""
    return np.asarray(np.minimum(np.maximum(x, low), high))
