"""An outcome's rows up to each level, at a cost that does not grow with the rows before."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesspec.analysis.rows import row_counts
from bayesspec.arrays import Array
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, map_args, walk
from bayesspec.model.factors import Factor, rows_are_separate
from bayesspec.model.ir import Dist
from bayesspec.posterior.limits import TooWide
from bayesspec.studies.table import MOST_CELLS

STRIDE = 256  # levels between one condensing of the past and the next
Change = Callable[[Constant, bool], Expr]  # of a column, and whether the term is quadratic in it


class History:
    """`codes` give each row's level. A past that is `condensed` has only the same likelihood."""

    def __init__(self, factor: Factor, codes: Array, condensed: bool) -> None:
        self.factor, self.weights = replace(factor, weight=ONE), row_counts(factor)
        self.codes, self.is_cut = codes, condensed and rows_are_separate(factor)
        if not self.is_cut:
            return
        found: list[tuple[Array, bool]] = []

        def note(column: Constant, is_smooth: bool) -> Expr:
            found.extend((own, is_smooth) for own in column.value.reshape(-1, len(codes)))
            return column

        _with_columns(self.factor, note)
        order = np.argsort(codes, kind="stable")
        order = order[self.weights[order] > 0]
        self.columns = np.array([column[order] for column, _ in found]).reshape(len(found), -1)
        self.smooth = np.array([is_smooth for _, is_smooth in found])
        self.codes, self.weights = codes[order], self.weights[order]
        self.past = 0, self.columns[:, :0], self.weights[:0]  # for so many rows

    def up_to(self, levels: Array) -> Factor:
        """With a record for each level."""
        factor, codes, weights = self.factor, self.codes, self.weights
        if self.is_cut:
            start, stop = np.searchsorted(
                codes, [levels.min() // STRIDE * STRIDE, levels.max() + 1]
            ).tolist()
            columns, counts = self._before(start)
            factor = self._factor(np.hstack([columns, self.columns[:, start:stop]]))
            codes = np.append(np.zeros(len(counts)), codes[start:stop])
            weights = np.append(counts, weights[start:stop])
        if len(levels) > 1 and len(levels) * len(codes) > MOST_CELLS:
            raise TooWide(len(levels) * len(codes) / MOST_CELLS)
        return replace(factor, weight=Constant(weights * (codes <= levels[:, None]), True))

    def _before(self, stop: int) -> tuple[Array, Array]:
        start, columns, counts = self.past
        if start > stop:
            start, columns, counts = 0, columns[:, :0], counts[:0]
        if start < stop:
            columns = np.hstack([columns, self.columns[:, start:stop]])
            counts = np.append(counts, self.weights[start:stop])
            columns, counts = _condensed(columns, counts, self.smooth)
        self.past = stop, columns, counts
        return columns, counts

    def _factor(self, columns: Array) -> Factor:
        pending = iter(columns)

        def replaced(column: Constant, _: bool) -> Expr:
            shape = column.value.shape[:-1]
            own = np.array([next(pending) for _ in np.ndindex(shape)])
            return Constant(own.reshape(*shape, columns.shape[1]), True)

        return _with_columns(self.factor, replaced)


def _condensed(columns: Array, weights: Array, smooth: Array) -> tuple[Array, Array]:
    """Rows alike in the other columns become a few, which keep the smooth ones' two moments."""
    keys = np.nan_to_num(columns[~smooth], nan=np.inf)
    order = np.lexsort(keys) if len(keys) else np.arange(len(weights))
    columns, weights, keys = columns[:, order], weights[order], keys[:, order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    if not (count := int(smooth.sum())):
        return columns[:, starts], np.add.reduceat(weights, starts)
    sizes, kept = np.diff(starts, append=len(weights)), np.ones(len(weights), bool)
    for start, size in zip(starts[sizes > 4 * count], sizes[sizes > 4 * count], strict=True):
        own, few = slice(start, start + size), slice(start, start + 2 * count)
        points, total = columns[smooth, own], weights[own].sum()
        mean = points @ weights[own, None] / total
        scaled = (points - mean) * np.sqrt(weights[own] * count / total)
        spread = np.asarray(np.linalg.qr(scaled.T, mode="r")).T
        columns[smooth, few] = np.hstack([mean + spread, mean - spread])
        kept[own], kept[few], weights[few] = False, True, total / (2 * count)
    return columns[:, kept], weights[kept]


def _with_columns(factor: Factor, change: Change) -> Factor:
    """A normal's log density is quadratic in its value, and in the columns of a linear mean."""

    def visit(expr: Expr, is_linear: bool = False) -> Expr:
        if isinstance(expr, Constant) and expr.by_row:
            return change(expr, is_linear)
        if not isinstance(expr, Call) or not is_linear:
            return map_args(expr, visit) if isinstance(expr, Call) else expr
        places = {"add": range(len(expr.args)), "neg": [0], "div": [0], "dot": [1]}.get(expr.op, [])
        if expr.op == "mul":
            places = [k for k, arg in enumerate(expr.args) if _has_measures(arg)][:1]
        return Call(expr.op, *(visit(arg, k in places) for k, arg in enumerate(expr.args)))

    dist = factor.dist
    if dist.family != "Normal":
        return factor.map(visit)
    args = {name: visit(arg, name == "mean") for name, arg in dist.args.items()}
    return replace(factor, value=visit(factor.value, True), dist=Dist(family="Normal", args=args))


def _has_measures(expr: Expr) -> bool:
    """Whether it uses a column, and picks no element by one."""
    nodes = list(walk(expr))
    picks = any(isinstance(node, Call) and node.op == "take" for node in nodes)
    return not picks and any(isinstance(node, Constant) and node.by_row for node in nodes)
