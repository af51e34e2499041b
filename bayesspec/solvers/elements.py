"""Cut a parameter that has elements, with its factors, down to some of them."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import is_one_for_all, select
from bayesspec.expressions.tree import Call, Constant, Expr, Name, map_args
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.model.ir import Variable
from bayesspec.solvers.blocks import positions_of, target_of

FEWEST_MERGED = 20


def retargeted(factor: Factor, name: str, target: Expr) -> Factor:
    def change(expr: Expr) -> Expr:
        if name not in expr.names:
            return expr
        if isinstance(expr, Call) and not (expr.op == "take" and expr.args[0] == Name(name)):
            return map_args(expr, change)
        return target

    return factor.map(change)


def _selected(elements: Array, vectors: Collection[str], expr: Expr) -> Expr:
    return fold(select(expr, elements, vectors), {})


def kinds_of(
    prior: Factor, uses: Sequence[Factor], sizes: Mapping[str, int]
) -> tuple[Array, Array]:
    """The first element of each kind, ascending, and each element's kind.

    Elements are of a kind if they have one prior and the same rows, in any order.
    """
    name, size = prior.name, sizes[prior.name]
    alone = np.arange(size), np.arange(size)
    if size < FEWEST_MERGED or not is_one_for_all([prior.weight, *prior.dist.expressions()], sizes):
        return alone
    rng, signatures = np.random.default_rng(0), np.zeros((size, 2), np.uint64)
    for factor in uses:
        positions = positions_of(target_of(factor, name) or Name(name))
        if positions is None or not factor.observed or not rows_are_separate(factor):
            return alone
        constants = retargeted(factor, name, Name(name)).row_constants()
        columns = [own.value.reshape(-1, len(positions)) for own in constants]
        table = np.concatenate([np.zeros((1, len(positions))), *columns])
        rows = np.unique(np.nan_to_num(table, nan=np.inf), axis=1, return_inverse=True)[1].ravel()
        # Sums of random 128-bit words are equal only for the same words (Zobrist, 1970).
        words = rng.integers(2**64, size=(rows.max() + 1, 2), dtype=np.uint64)
        np.add.at(signatures, positions, words[rows])
    _, firsts, kinds = np.unique(signatures, axis=0, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[kinds.ravel()]


def some_elements(
    variable: Variable,
    prior: Factor,
    factors: Sequence[Factor],
    elements: Array,
    sizes: Mapping[str, int],
) -> tuple[Variable, Factor, list[Factor]]:
    """`elements` is ascending. Each factor must use one element in each row."""
    name, labels = variable.name, variable.elements or ()
    others = sizes.keys() - {name}

    chosen = partial(_selected, elements, others)
    kept = []
    for factor in factors:
        positions = positions_of(target_of(factor, name) or Name(name))
        if positions is None:
            kept.append(factor.map(chosen))
        elif len(rows := np.flatnonzero(np.isin(positions, elements))):
            renumbered = Constant(
                np.searchsorted(elements, positions[rows])[None], len(positions) > 1
            )
            if len(positions) > 1 and factor.observed:
                factor = some_rows(factor, rows)
            elif len(positions) > 1:
                factor = factor.map(partial(_selected, rows, sizes))
            kept.append(retargeted(factor, name, Call("take", Name(name), renumbered)))
    prior = prior.map(chosen)
    update = {"dist": prior.dist, "elements": tuple(labels[k] for k in elements)}
    return variable.model_copy(update=update), prior, kept
