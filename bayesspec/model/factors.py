"""A factor is one variable's density, as a function of the unknowns."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, distinct, without_nan
from bayesspec.expressions.evaluate import REDUCTIONS, Values, evaluate, fold
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, map_args, number, swap, walk
from bayesspec.families import Distribution
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist

MAX_PIECES = 16
LEAST_MERGED = 32  # rows
TILT = Dist(family="Tilt")  # the factor's value is itself the log density


@dataclass(frozen=True, eq=False)
class Factor:
    """The sum, over rows or elements, of weight × log density(value)."""

    name: str
    value: Expr
    dist: Dist
    weight: Expr = ONE  # zero leaves a row out; it may depend on discrete unknowns
    observed: bool = False

    @cached_property
    def names(self) -> frozenset[str]:
        return self.value.names | self.dist.names | self.weight.names

    @cached_property
    def rows(self) -> int:
        if self.observed and self.dist.is_vector:
            return 1
        return max((c.value.shape[-1] for c in self.row_constants()), default=1)

    def expressions(self) -> Iterator[Expr]:
        yield from (self.value, self.weight, *self.dist.expressions())

    def row_constants(self) -> list[Constant]:
        nodes = (node for expr in self.expressions() for node in walk(expr))
        return [node for node in nodes if isinstance(node, Constant) and node.by_row]

    def map(self, change: Callable[[Expr], Expr]) -> Factor:
        parts = change(self.value), self.dist.map(change), change(self.weight)
        return Factor(self.name, *parts, self.observed)

    def given(self, known: Mapping[str, Expr]) -> Factor:
        if self.names.isdisjoint(known):
            return self
        folded = self.map(lambda expr: fold(expr, known))
        return replace(folded, dist=chosen_case(folded.dist))

    def weigh(self, terms: Array, values: Values) -> Array:
        if self.weight == ONE:
            return terms
        weight = evaluate(self.weight, values)
        return np.asarray(
            terms * weight if weight.all() else np.where(weight != 0, terms * weight, 0)
        )

    def distribution(self, values: Values) -> Distribution:
        return instantiate(self.dist, values) if self.dist.names else self._fixed

    @cached_property
    def _fixed(self) -> Distribution:
        return instantiate(self.dist, {})

    def _log_densities(self, values: Values) -> Array:
        value = evaluate(self.value, values)
        is_tilt = self.dist.family == TILT.family
        return value if is_tilt else self.distribution(values).logpdf(value)

    def log_terms(self, values: Values) -> Array:
        return np.atleast_1d(self.weigh(self._log_densities(values), values))

    def log_total(self, values: Values) -> Array:
        density = np.atleast_1d(self._log_densities(values))
        if isinstance(self.weight, Constant) and self.weight.value.shape[-1:] == density.shape[-1:]:
            total = np.einsum("...i,...i->...", density, self.weight.value)[..., None]
            if not np.isnan(total).any():  # as where a row of no weight has no density
                return np.asarray(total)
        return np.asarray(self.weigh(density, values).sum(axis=-1, keepdims=True))


def chosen_case(dist: Dist) -> Dist:
    while dist.family == "Cases" and (position := number(dist.args["selector"])) is not None:
        if not position >= 0:
            break
        dist = dist.parts[int(position)]
    return dist


def pieces(factor: Factor, continuous: Set[str]) -> list[Factor]:
    """Split an observation wherever data or discrete unknowns choose its form.

    Each piece counts only where it is chosen, so `Poisson(a if early else b)` becomes one
    factor in `a` and one in `b`.
    """
    done: list[Factor] = []
    pending = [factor]
    while pending:
        piece = pending.pop(0)
        if isinstance(piece.weight, Constant) and not piece.weight.value.any():
            continue
        options = None if piece.names.isdisjoint(continuous) else _options(piece, continuous)
        if options is None or (piece.dist.family != "Cases" and len(done + pending) > MAX_PIECES):
            done.append(piece)
            continue
        for test, dist in options:
            weight = fold(Call("if", Call("==", piece.weight, ZERO), ZERO, piece.weight * test), {})
            pending.append(replace(piece, dist=dist, weight=weight))
    return done


def _options(factor: Factor, continuous: Set[str]) -> list[tuple[Expr, Dist]] | None:
    dist = factor.dist
    if dist.family == "Cases" and dist.args["selector"].names.isdisjoint(continuous):
        selector = dist.args["selector"]
        return [(Call("==", selector, Constant(k)), part) for k, part in enumerate(dist.parts)]
    for arg in dist.expressions():
        if (choice := _first_choice(arg, continuous)) is not None:
            test = Call("!=", choice.args[0], ZERO)
            return [
                (test, dist.map(lambda expr: swap(expr, choice, choice.args[1]))),
                (Call("not", test), dist.map(lambda expr: swap(expr, choice, choice.args[2]))),
            ]
    return None


def _first_choice(expr: Expr, continuous: Set[str]) -> Call | None:
    if not isinstance(expr, Call) or expr.names.isdisjoint(continuous):
        return None
    if expr.op == "if" and expr.args[0].names.isdisjoint(continuous):
        return expr
    if expr.op in (*REDUCTIONS, "take", "lag", "whole", "vector"):
        return None
    return next(filter(None, (_first_choice(arg, continuous) for arg in expr.args)), None)


def rows_are_separate(factor: Factor) -> bool:
    """Whether each row's term uses that row's data alone."""
    return not any(
        isinstance(node, Call)
        and node.op in (*REDUCTIONS, "lag", "whole")
        and any(isinstance(leaf, Constant) and leaf.by_row for leaf in walk(node))
        for expr in factor.expressions()
        for node in walk(expr)
    )


def some_rows(factor: Factor, rows: Array | slice) -> Factor:
    def keep(expr: Expr) -> Expr:
        if isinstance(expr, Constant):
            return Constant(expr.value[..., rows], True) if expr.by_row else expr
        return map_args(expr, keep) if isinstance(expr, Call) else expr

    return factor.map(keep)


def merged(factor: Factor) -> Factor:
    """The same factor, with identical rows as one and rows of no weight left out."""
    if factor.rows < 2 or not factor.observed or not rows_are_separate(factor):
        return factor
    weight = factor.weight
    if not isinstance(weight, Constant):
        return factor
    if factor.rows < LEAST_MERGED and weight == ONE:
        return factor
    counts = weight.value * np.ones((1, factor.rows))
    if not (used := counts.any(axis=0)).all():
        factor, counts = some_rows(factor, np.flatnonzero(used)), counts[:, used]
    data = replace(factor, weight=ONE)
    arrays = [constant.value.reshape(-1, factor.rows) for constant in data.row_constants()]
    if factor.rows < LEAST_MERGED or not arrays or sum(map(len, arrays)) > 64:
        return factor
    columns = np.concatenate(arrays)
    if not _worth_merging(columns):
        return factor
    order = np.lexsort(columns)
    ordered = np.nan_to_num(columns[:, order], nan=np.inf)
    starts = np.flatnonzero(np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)))
    total = np.add.reduceat(counts[:, order], starts, axis=1)
    return replace(some_rows(data, order[starts]), weight=Constant(total, True))


def _worth_merging(columns: Array) -> bool:
    sample = columns[:, :: max(1, columns.shape[1] // 4000)]
    keys = np.sqrt(np.arange(2, len(sample) + 2)) @ without_nan(sample)
    return len(distinct(keys)) < 0.9 * len(keys)
