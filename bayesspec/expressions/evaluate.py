"""The value of a compiled expression.

Values are float arrays shaped (..., batch, element), where the last axis runs over a parameter's
elements or the data's rows. Truth is 1 or 0, and a label is its position.
"""

import operator
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.tree import Call, Constant, Expr, Name

type Values = Mapping[str, Array]


def _truth(test: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *args: np.asarray(test(*args), dtype=float)


def _chain(combine: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda *args: reduce(combine, args)


def _comparison(test: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """A comparison with an empty cell is itself empty."""

    def compare(left: Array, right: Array) -> Array:
        truth = np.asarray(test(left, right), dtype=float)
        empty = np.isnan(left) | np.isnan(right)
        return np.where(empty, np.nan, truth) if empty.any() else truth

    return compare


def _choose(test: Array, yes: Array, no: Array) -> Array:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _either(*args: Array) -> Array:
    """One true part settles it, even if another has no value."""
    return np.where(reduce(np.fmax, map(np.abs, args)) > 0, 1.0, sum(args))


def _both(*args: Array) -> Array:
    return np.where(reduce(np.fmin, map(np.abs, args)) == 0, 0.0, np.sign(sum(map(np.abs, args))))


def take(vector: Array, positions: Array) -> Array:
    """Elements by position, which may differ by batch record or node. NaN gives NaN."""
    vector = np.atleast_1d(vector)
    known = positions >= 0
    index = np.where(known, positions, 0).astype(np.intp)
    if vector.shape[-1] == 1:
        picked = vector + np.zeros(index.shape)
    elif index.size == 1 or index.size == index.shape[-1]:
        picked = np.take(vector, index.ravel(), axis=-1)
        picked = picked.reshape((1,) * (index.ndim - picked.ndim) + picked.shape)
    else:
        rank = max(vector.ndim, index.ndim)
        picked = np.take_along_axis(np.array(vector, ndmin=rank), np.array(index, ndmin=rank), -1)
    return picked if known.all() else np.where(known, picked, np.nan)


def _vector(*items: Array) -> Array:
    return np.concatenate(np.broadcast_arrays(*map(np.atleast_1d, items)), axis=-1)


def _dot(coefficients: Array, design: Array) -> Array:
    """Coefficients (..., batch, p) times a design (batch, p, row)."""
    if design.shape[0] == 1:
        flat = coefficients.reshape(-1, design.shape[1]) @ design[0]
        return np.asarray(flat.reshape(*coefficients.shape[:-1], -1))
    return np.asarray((coefficients[..., None, :] @ design)[..., 0, :])


def _lag(column: Array, steps: Array) -> Array:
    shifted = np.full(column.shape, np.nan)
    shift = int(steps.flat[0])
    shifted[..., shift:] = column[..., : max(column.shape[-1] - shift, 0)]
    return shifted


def _position(value: Array, *options: Array) -> Array:
    found = np.full(np.shape(value), np.nan)
    for position, option in enumerate(options):
        found = np.where(np.abs(value - option) <= 1e-14 * np.abs(option), position, found)
    return found


def _log_increment(power: Array, *logs: Array) -> Array:
    """log((1 + r)**power - r**power), where r is the sum of the exponentials of `logs`."""
    log = reduce(np.logaddexp, logs)
    # Past 40 the difference is its first-order term to every digit, and would go on to underflow.
    share = -np.expm1(-power * np.logaddexp(0, -np.minimum(log, 40)))
    return np.asarray(power * np.logaddexp(0, log) + np.log(share) - np.maximum(log - 40, 0))


def _whole(vector: Array) -> Array:
    return np.atleast_1d(vector)[..., None, :]


def _table_row(table: Array, *positions: Array) -> Array:
    known = np.asarray(sum(positions)) >= 0
    rows = table[tuple(np.fmax(position, 0).astype(np.intp) for position in positions)]
    return np.asarray(rows if known.all() else np.where(known[..., None], rows, np.nan))


# Reductions take a weight for each entry, and pass over empty cells.
def _sum(x: Array, weight: Array) -> Array:
    return np.asarray(np.nansum(x * weight, axis=-1, keepdims=True))


def _count(x: Array, weight: Array) -> Array:
    return _sum(~np.isnan(x), weight)


def _mean(x: Array, weight: Array) -> Array:
    return np.asarray(_sum(x, weight) / _count(x, weight))


def _sd(x: Array, weight: Array) -> Array:
    return np.asarray(np.sqrt(_sum((x - _mean(x, weight)) ** 2, weight) / (_count(x, weight) - 1)))


def _extreme(pick: np.ufunc) -> Callable[[Array, Array], Array]:
    return lambda x, weight: pick.reduce(np.where(weight > 0, x, np.nan), axis=-1, keepdims=True)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "logit": special.logit,
    "inv_logit": special.expit,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "normal_cdf": special.ndtr,
}
COMPARISONS: dict[str, Callable[..., Array]] = {
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
}
REDUCTIONS: dict[str, Callable[..., Array]] = {
    "sum": _sum,
    "count": _count,
    "mean": _mean,
    "sd": _sd,
    "least": _extreme(np.fmin),
    "greatest": _extreme(np.fmax),
    "argmax": _truth(lambda x, _: np.argmax(x, axis=-1, keepdims=True)),
    "argmin": _truth(lambda x, _: np.argmin(x, axis=-1, keepdims=True)),
}
# These give a distribution's vector argument, on an extra last axis.
VECTOR_ARGUMENTS: dict[str, Callable[..., Array]] = {
    "whole": _whole,
    "stack": lambda *items: np.stack(np.broadcast_arrays(*items), axis=-1),
    "table_row": _table_row,
}
OPERATIONS: dict[str, Callable[..., Array]] = {
    **FUNCTIONS,
    **COMPARISONS,
    **REDUCTIONS,
    **VECTOR_ARGUMENTS,
    "add": _chain(np.add),
    "mul": _chain(np.multiply),
    "min": _chain(np.minimum),
    "max": _chain(np.maximum),
    "neg": np.negative,
    "div": np.divide,
    "pow": np.power,
    "expm1": np.expm1,
    "log_increment": _log_increment,
    "and": _both,
    "or": _either,
    "not": lambda x: 1 - np.sign(np.abs(x)),
    "if": _choose,
    "take": take,
    "vector": _vector,
    "design": lambda *columns: np.stack(np.broadcast_arrays(*map(np.atleast_2d, columns)), axis=1),
    "dot": _dot,
    "lag": _lag,
    "position": _position,
    "column": lambda shares, position: shares[..., int(position)],
}


def evaluate(expr: Expr, values: Values) -> Array:
    if isinstance(expr, Call):
        return OPERATIONS[expr.op](*[evaluate(arg, values) for arg in expr.args])
    if isinstance(expr, Constant):
        return expr.value
    return values[expr.identity]


def fold(expr: Expr, known: Mapping[str, Expr]) -> Expr:
    """Put in what is known, and work out once whatever then has no unknown in it."""
    if isinstance(expr, Name):
        return known.get(expr.name, expr)
    if not isinstance(expr, Call):
        return expr
    args = [fold(arg, known) for arg in expr.args]
    constants = [arg for arg in args if isinstance(arg, Constant)]
    if len(constants) == len(args) and expr.op not in VECTOR_ARGUMENTS:
        by_row = expr.op not in REDUCTIONS and any(arg.by_row for arg in constants)
        return Constant(OPERATIONS[expr.op](*[arg.value for arg in constants]), by_row)
    if expr.op == "if" and isinstance(test := args[0], Constant) and test.value.size:
        if (np.abs(test.value) > 0).all():
            return args[1]
        if (test.value == 0).all():
            return args[2]
    is_same = not expr.keywords and all(map(operator.is_, args, expr.args, strict=True))
    return expr if is_same else Call(expr.op, *args)
