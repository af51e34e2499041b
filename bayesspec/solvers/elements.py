"""Cut a parameter that has elements, with its factors, down to some of them."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Call, Constant, Expr, Name, map_args
from bayesspec.model.factors import Factor, some_rows
from bayesspec.model.ir import Variable
from bayesspec.solvers.blocks import positions_of, target_of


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
