"""Small array tools. Each picks its formula entry by entry, so neighbours never matter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesspec.arrays import Array

# An array, or the scalar that numpy makes of a result without dimensions.
type Values = Any
type Formula = Callable[..., Values]

EPSILON = float(np.finfo(float).eps)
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


def either(mask: Values, cheap: Formula, costly: Formula, *inputs: Values) -> Values:
    """`cheap(*inputs)` where the mask holds. `costly` sees only the other entries."""
    if not anywhere(mask):
        return costly(*inputs)
    return patch(cheap(*inputs), np.logical_not(mask), costly, *inputs)


def patch(value: Values, mask: Values, formula: Formula, *inputs: Values) -> Values:
    """`value`, with `formula(*inputs)` computed for just the entries of `mask`."""
    if not (count := np.count_nonzero(mask)):
        return value
    shape = np.broadcast(value, mask, *inputs).shape
    at = slice(None) if count == np.size(mask) else _flat(mask, shape).nonzero()[0]
    patched = np.full(shape, value)
    patched.ravel()[at] = formula(*[_flat(entries, shape)[at] for entries in inputs])
    return patched


def _flat(entries: Values, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to` would cost more than the rest of `patch`, on tiny arrays."""
    entries = np.asarray(entries)
    return (entries if entries.shape == shape else np.full(shape, entries)).ravel()


def overwrite(function: np.ufunc, fresh: Values, *others: Values) -> Array:
    """Applies `function` in place to an array that nobody else holds.

    In the grid's loop a new array costs more, in page faults, than the arithmetic on it.
    """
    result = np.asarray(fresh)
    function(result, *others, out=result)
    return result


def nan_to_log_zero(fresh: Values) -> Array:
    """-inf in place of NaN, overwriting an array that nobody else holds."""
    return overwrite(np.fmax, fresh, -np.inf)


def times_log(factor: Values, logarithm: Values) -> Values:
    """The product, with 0 × log 0 = 0."""
    product = factor * logarithm
    at_zero = logarithm == -np.inf
    return np.where(at_zero & (factor == 0), 0.0, product) if anywhere(at_zero) else product


def log1p_exp_minus_size(t: Values) -> Array:
    """log(1 + exp(-|t|)). numpy's SIMD loops make this far faster than `np.logaddexp`."""
    return overwrite(np.log1p, overwrite(np.exp, overwrite(np.negative, np.abs(t))))


def log_sigmoid(fresh: Values) -> Array:
    """log p from logit p, overwriting it."""
    shared = log1p_exp_minus_size(fresh)
    return overwrite(np.subtract, overwrite(np.minimum, fresh, 0.0), shared)


def log_sigmoids(t: Values) -> tuple[Values, Values]:
    """log p and log(1 - p) from logit p."""
    shared = log1p_exp_minus_size(t)
    log_p, log_q = np.minimum(t, 0.0), overwrite(np.minimum, -t, 0.0)
    return overwrite(np.subtract, log_p, shared), overwrite(np.subtract, log_q, shared)


def log_complement(log_p: Values) -> Values:
    """log(1 - p) from log p."""
    return np.where(log_p > -LOG_2, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def log_of(p: Values, q: Values) -> Values:
    """log p, from whichever of p and q = 1 - p holds more digits."""
    return np.where(p < 0.5, np.log(p), np.log1p(-q))


def pick(table: Array, index: Values) -> Values:
    """`table[..., index]`, with `index` broadcast against the other axes."""
    rows = np.arange(0, table.size, table.shape[-1]).reshape(table.shape[:-1])
    return table.ravel()[rows + index]


def with_complement(p: Values, q: Values | None) -> tuple[Array, Array]:
    return floats(p), floats(1 - floats(p) if q is None else q)
