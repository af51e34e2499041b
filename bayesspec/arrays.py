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


def distinct(values: Array) -> Array:
    """`np.unique` of a flat array with no NaN, likewise."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def log_sum(logs: Array, axis: int | tuple[int, ...] = 0) -> Array:
    """`scipy.special.logsumexp`, likewise."""
    if logs.size <= 512:
        return np.asarray(np.logaddexp.reduce(logs, axis))
    peak = np.max(logs, axis=axis, keepdims=True)
    peak[~np.isfinite(peak)] = 0
    return np.asarray(np.log(np.exp(logs - peak).sum(axis=axis)) + np.squeeze(peak, axis))
