"""Weighted totals over rows, for every value of a threshold, from one cumulative sum."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import COMPARISONS, Values, evaluate
from bayesspec.expressions.tree import Call, Constant, Expr, map_args, walk

FEWEST_ROWS, MOST_KINDS = 500, 32
Running = Callable[[Values], list[Array]]


def running_totals(weight: Expr, columns: Sequence[Array]) -> Running | None:
    """The sum of weight × each column, shaped (..., batch, 1), as a function of the unknowns.

    The weight may compare one column, the key, with unknowns, as `day <= change` does. In the
    key's order, the weight of each kind of row is then constant between those thresholds.
    Rows where a column is NaN are left out. None where it cannot be done, or saves little.
    """
    tests = {
        (key, other)
        for node in walk(weight)
        if isinstance(node, Call) and _is_test(node)
        for key, other in (node.args, node.args[::-1])
        if isinstance(key, Constant) and key.by_row
    }
    if len(keys := {key for key, _ in tests}) != 1:
        return None
    key, limits = keys.pop(), [other for _, other in tests]
    if any(
        key in node.args and not _is_test(node) for node in walk(weight) if isinstance(node, Call)
    ):
        return None
    others, rows = [own for own in _columns(weight) if own != key], key.value.shape[-1]
    arrays = [key.value, *columns, *(own.value for own in others)]
    if rows < FEWEST_ROWS or any(np.size(x) > rows or np.shape(x)[:-1] > (1,) for x in arrays):
        return None
    table = np.array([np.ravel(x) + np.zeros(rows) for x in arrays])
    table = table[:, ~np.isnan(table).any(axis=0)]
    table = table[:, np.argsort(table[0], kind="stable")]
    ordered, terms = table[0], table[1 : 1 + len(columns)]
    kinds, kind = np.unique(table[1 + len(columns) :], axis=1, return_inverse=True)
    if kinds.shape[1] > MOST_KINDS or not np.isfinite(terms).all():
        return None
    each = terms[..., None] * (kind.ravel()[:, None] == np.arange(kinds.shape[1]))
    sums = np.pad(np.cumsum(each, axis=1, dtype=np.longdouble), ((0, 0), (1, 0), (0, 0)))
    by_kind = dict(zip(others, kinds, strict=True))

    def totals(values: Values) -> list[Array]:
        at = [np.atleast_1d(evaluate(limit, values)) for limit in limits]
        cuts = [ordered.searchsorted(x) for x in at] + [
            ordered.searchsorted(x, "right") for x in at
        ]
        ends = np.sort(np.broadcast_arrays(0, *cuts, len(ordered)), axis=0)
        total = np.zeros(1)
        for start, stop in pairwise(ends):
            first = ordered[np.minimum(start, len(ordered) - 1)]
            own = evaluate(_given(weight, {**by_kind, key: first}), values)
            run = (sums[:, stop[..., 0]] - sums[:, start[..., 0]]).astype(float)
            total = total + np.array([(x * own).sum(axis=-1, keepdims=True) for x in run])
        return list(total)

    return totals


def _is_test(call: Call) -> bool:
    """Whether it compares something that differs by row with something that does not."""
    return call.op in COMPARISONS and not all(map(_columns, call.args))


def _columns(expr: Expr) -> list[Constant]:
    nodes = dict.fromkeys(walk(expr))
    return [node for node in nodes if isinstance(node, Constant) and node.by_row]


def _given(expr: Expr, cells: dict[Constant, Array]) -> Expr:
    if isinstance(expr, Constant):
        return Constant(cells[expr]) if expr.by_row else expr
    return map_args(expr, lambda arg: _given(arg, cells)) if isinstance(expr, Call) else expr
