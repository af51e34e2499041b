"""Places on each group's axis that its rows single out, as functions of the other parameters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import Expr, walk
from bayesspec.model.factors import Factor
from bayesspec.solvers import hints
from bayesspec.solvers.blocks import positions_of, target_of

_MOST_MARKS = 64  # in a group; more than this are each too slight to matter much


@dataclass(frozen=True, eq=False)
class Marks:
    root: Expr  # for each row
    rows: Array | None  # (marks, groups); -1 pads a short group. None: row k is group k

    def at(self, values: Values, shape: tuple[int, ...]) -> Array:
        """(marks, *shape), with NaN for none."""
        roots = np.atleast_1d(evaluate(self.root, values))
        if self.rows is None:
            return np.broadcast_to(roots, (1, *shape))
        roots = np.broadcast_to(roots, (*shape[:-1], roots.shape[-1]))
        chosen = np.where(self.rows < 0, np.nan, roots[..., self.rows % roots.shape[-1]])
        return np.moveaxis(chosen, -2, 0)


def corners(factor: Factor) -> list[Expr]:
    return hints.breaks([factor], walls=factor.observed)


def centres(factor: Factor) -> list[Expr]:
    return hints.residuals([factor])


def predictor(factor: Factor, name: str) -> LinearForm | None:
    """The sum through which a factor sees the effect, as in `a + b[row]`, if there is just one."""
    forms: dict[Expr, LinearForm] = {}
    inner: set[Expr] = set()
    for node in (node for expr in factor.dist.expressions() for node in walk(expr)):
        if name in node.names and node not in inner and (form := linear_form(node, {name})):
            forms[node] = form
            inner.update(walk(node))
    return forms.popitem()[1] if len(forms) == 1 else None


def marks_of(
    zeros: Callable[[Factor], list[Expr]], factors: Sequence[Factor], name: str, size: int
) -> Iterator[Marks]:
    for factor in factors:
        if (target := target_of(factor, name)) is None:
            continue
        roots = [hints.root(zero, name) for zero in zeros(factor)]
        positions = positions_of(target)
        rows = None if positions is None else _by_group(positions, size)
        if rows is None or len(rows) <= _MOST_MARKS:
            yield from (Marks(root, rows) for root in roots if root is not None)


def _by_group(positions: Array, size: int) -> Array:
    order = np.argsort(positions, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(positions[order], positions[order])
    rows = np.full((min(ranks.max(), _MOST_MARKS) + 1, size), -1)
    rows[np.minimum(ranks, _MOST_MARKS), positions[order]] = order
    return rows
