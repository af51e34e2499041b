"""Independence that the model's graph shows, with a node for each element of each unknown."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayesspec.analysis.rows import row_counts
from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import REDUCTIONS, fold
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.model.bind import Joint

Node = tuple[str, int]
Read = tuple[str, Array | None]  # the element that each entry uses; None if it may use any


def separated(joint: Joint, first: Expr, second: Expr, given: Sequence[Expr]) -> bool:
    """d-separation, in the moral graph of the ancestors (Lauritzen and others, 1990)."""
    sizes = {name: len(v.elements or "1") for name, v in joint.unknowns.items()}

    def nodes(*exprs: Expr) -> set[Node]:
        folded = [fold(expr, joint.known) for expr in exprs]
        return set().union(*_uses(folded, sizes, np.zeros(1, np.intp), whole=False))

    fixed = {(name, k) for name, size in sizes.items() if Name(name) in given for k in range(size)}
    families = [nodes(*given)]
    for factor in joint.observations:
        rows = np.flatnonzero(row_counts(factor))
        families += _uses(factor.expressions(), sizes, rows, factor.dist.is_vector)
    start, end = nodes(first), nodes(second)
    relevant = start.union(end, fixed, *families)
    for name, variable in reversed(joint.unknowns.items()):
        bounds = list(filter(None, [variable.lower, variable.upper]))
        own = np.array([k for k in range(sizes[name]) if bounds or (name, k) in relevant], np.intp)
        exprs = [Name(name), *bounds, *variable.dist.expressions()]
        found = _uses(exprs, sizes, own, variable.dist.family in ("Dirichlet", "GPrior"))
        families += found
        relevant.update(*found)
    reached = start - fixed
    while grown := set().union(*(own for own in families if own & reached)) - fixed - reached:
        reached |= grown
    return reached.isdisjoint(end)


def _uses(
    exprs: Iterable[Expr], sizes: Mapping[str, int], entries: Array, whole: bool
) -> list[set[Node]]:
    """The nodes that some rows or elements use: a set for each that differs."""
    reads = [read for expr in exprs for read in _reads(expr, sizes, whole)]
    shared = {(name, k) for name, at in reads if at is None for k in range(sizes[name])}
    picked = [(name, at[entries % len(at)].tolist()) for name, at in reads if at is not None]
    columns = [[(name, k) for k in at] for name, at in picked]
    each = set(zip(*columns, strict=True)) if columns else [()] * bool(len(entries))
    return [shared.union(own) for own in each]


def _reads(expr: Expr, sizes: Mapping[str, int], whole: bool) -> list[Read]:
    if not isinstance(expr, Call):
        return [(name, None if whole else np.arange(sizes[name])) for name in expr.names]
    if expr.op == "take" and isinstance(positions := expr.args[1], Constant) and not whole:
        at = without_nan(positions.value).astype(np.intp).ravel()
        inner = _reads(expr.args[0], sizes, whole)
        return [(name, own if own is None else own[at % len(own)]) for name, own in inner]
    whole |= expr.op in (*REDUCTIONS, "take", "dot", "whole", "vector", "lag")
    return [read for arg in expr.args for read in _reads(arg, sizes, whole)]
