"""Parameters with elements, restated as a parameter for each element."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Call, Constant, Expr, Name, map_args, walk
from bayesspec.model.factors import Factor, chosen_case, rows_are_separate, some_rows
from bayesspec.model.ir import Dist, Variable
from bayesspec.solvers.blocks import positions_of, sizes_of
from bayesspec.solvers.problem import Problem


def unrolled(problem: Problem, names: Collection[str]) -> Problem:
    """Each whole parameter stays, as the fixed list of its elements."""
    sizes = sizes_of(problem.unknowns)
    labels = {name: problem.unknowns[name].elements or () for name in names}
    scalars = {name: [Name(f"{name}[{x}]") for x in own] for name, own in labels.items()}
    unknowns: dict[str, Variable] = {}
    powers = {name: power for name, power in problem.powers.items() if name not in names}
    for name, variable in problem.unknowns.items():
        for k, scalar in enumerate(scalars.get(name, ())):
            dist = chosen_case(variable.dist.map(partial(_element, k, sizes, scalars)))
            own = {"name": scalar.name, "elements": None, "dist": dist}
            unknowns[scalar.name] = variable.model_copy(update=own)
            powers |= {scalar.name: problem.powers[name]} if name in problem.powers else {}
        if name in names:
            whole = Dist(family="Fixed", args={"value": Call("vector", *scalars[name])})
            variable = variable.model_copy(update={"dist": whole})
        unknowns[name] = variable
    factors = [piece for factor in problem.factors for piece in _by_element(factor, scalars)]
    return replace(problem, unknowns=unknowns, factors=factors, powers=powers)


def _element(k: int, vectors: Collection[str], scalars: dict[str, list[Name]], expr: Expr) -> Expr:
    return _named(scalars, fold(select(expr, np.array([k]), vectors), {}))


def _named(scalars: dict[str, list[Name]], expr: Expr) -> Expr:
    """Where an index picks the one element throughout, that element's own name."""
    if not isinstance(expr, Call) or expr.names.isdisjoint(scalars):
        return expr
    if _is_pick(expr, scalars) and (at := positions_of(expr)) is not None and np.ptp(at) == 0:
        return scalars[expr.args[0].identity][int(at[0])]
    return map_args(expr, partial(_named, scalars))


def _is_pick(expr: Expr, names: Collection[str]) -> bool:
    match expr:
        case Call(op="take", args=(Name(name=name), Constant())):
            return name in names
    return False


def _by_element(factor: Factor, scalars: dict[str, list[Name]]) -> Iterator[Factor]:
    picks = [x for expr in factor.expressions() for x in walk(expr) if _is_pick(x, scalars)]
    rows: list[Array] = [at for x in picks if (at := positions_of(x)) is not None and len(at) > 1]
    if not rows or not rows_are_separate(factor):
        yield factor.map(partial(_named, scalars))
        return
    keys = np.unique(np.array(rows), axis=1, return_inverse=True)[1].ravel()
    order = np.argsort(keys, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield some_rows(factor, own).map(partial(_named, scalars))
