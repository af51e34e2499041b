"""Small array tools. Each picks its formula entry by entry, so neighbours never matter."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from bayesspec.arrays import Array

# An array, or the scalar that numpy makes of a result without dimensions.
Values: TypeAlias = Any

EPSILON = float(np.finfo(float).eps)
LARGEST = float(np.finfo(float).max)
TINY = 1e-290  # near enough to underflow that digits are in doubt
LOG_2 = float(np.log(2))
LOG_ROOT_2PI = float(np.log(2 * np.pi) / 2)


def floats(value: Values) -> Array:
    return np.asarray(value, dtype=float)


def anywhere(mask: Values) -> bool:
    """`np.any` without its overhead, which dominates on tiny arrays."""
    return bool(np.count_nonzero(mask))


def choose(mask: Values, if_true: Callable[[], Values], if_false: Callable[[], Values]) -> Values:
    """`np.where` that skips a branch which no entry takes. Both must have the full shape."""
    taken = np.count_nonzero(mask)
    if taken == 0:
        return if_false()
    if taken == np.size(mask):
        return if_true()
    return np.where(mask, if_true(), if_false())


def patch(value: Values, mask: Values, formula: Callable[..., Values], *inputs: Values) -> Values:
    """`value`, with `formula(*inputs)` computed for just the entries of `mask`."""
    if not anywhere(mask):
        return value
    value, mask, *spread = np.broadcast_arrays(value, mask, *inputs)
    patched = value.copy()
    patched[mask] = formula(*(entries[mask] for entries in spread))
    return patched


def nan_to_log_zero(fresh: Values) -> Array:
    """-inf in place of NaN, overwriting an array that nobody else holds."""
    result = np.asarray(fresh)
    np.fmax(result, -np.inf, out=result)
    return result


def times_log(factor: Values, logarithm: Values) -> Values:
    """The product, with 0 × log 0 = 0."""
    product = factor * logarithm
    at_zero = logarithm == -np.inf
    return np.where(at_zero & (factor == 0), 0.0, product) if anywhere(at_zero) else product


def log_sigmoid(t: Values) -> Values:
    """Several times faster than `scipy.special.log_expit`, since numpy's loops are SIMD."""
    return np.minimum(t, 0.0) - np.log1p(np.exp(-np.abs(t)))


def log_sigmoids(t: Values) -> tuple[Values, Values]:
    """log p and log(1 - p) from logit p."""
    shared = np.log1p(np.exp(-np.abs(t)))
    return np.minimum(t, 0.0) - shared, np.minimum(-t, 0.0) - shared


def log_complement(log_p: Values) -> Values:
    """log(1 - p) from log p."""
    return np.where(log_p > -LOG_2, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def log_of(p: Values, q: Values) -> Values:
    """log p, from whichever of p and q = 1 - p holds more digits."""
    return np.where(p < 0.5, np.log(p), np.log1p(-q))


def log_sum(terms: list[Values]) -> Values:
    """The log of the sum of the exponentials."""
    top = terms[0]
    for term in terms[1:]:
        top = np.maximum(top, term)
    shift = np.where(np.isfinite(top), top, 0.0)
    return shift + np.log(sum(np.exp(term - shift) for term in terms))


def pick(table: Array, index: Values) -> Values:
    """`table[..., index]`, with `index` broadcast against the other axes."""
    rows = np.arange(0, table.size, table.shape[-1]).reshape(table.shape[:-1])
    return table.ravel()[rows + index]


def with_complement(p: Values, q: Values | None) -> tuple[Array, Array]:
    return floats(p), floats(1 - floats(p) if q is None else q)
