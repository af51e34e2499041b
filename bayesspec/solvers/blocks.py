"""A block is some unknowns that can be integrated out, given values for the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.errors import Problem
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.model.factors import Factor
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Variable
from bayesspec.posterior.steps import Step

CHUNK = 65_536  # array entries that stay in the processor's cache

_broadcast = lru_cache(maxsize=256)(np.broadcast_shapes)


@dataclass(frozen=True)
class Refusal:
    reason: str


class Declined(Exception):
    """A closed form turned out not to apply to this data, so plan again without it."""

    def __init__(self, name: str, reason: str) -> None:
        self.name, self.reason = name, reason


class Block(ABC):
    method: str
    factors: Sequence[Factor]  # all that mention its unknowns, priors included
    parents: frozenset[str]
    width: int  # array entries for each point at which it is evaluated
    numerical = False
    error = 0.0  # of a numerical block's log integral
    one_at_a_time = False  # it takes neither a batch nor the cells of a partition together

    @abstractmethod
    def log_evidence(self, values: Values) -> Array:
        """The log integral of its factors, shaped (..., batch, 1)."""

    @abstractmethod
    def steps(self) -> dict[str, Step]: ...

    def check_proper(self, values: Values) -> None:  # noqa: B027
        """Raise if the integral is infinite at these, ordinary, values."""

    def has_only_scales(self) -> bool:
        """Whether its parents enter only as the sds of normals, each as some power of itself."""
        return False

    def leaves_residual(self, factor: Factor) -> bool:
        """Whether it is plain that no values of any parameters fit these observations exactly."""
        return False

    def refined(self, values: Values, weights: Array, tolerance: float) -> bool:
        """Whether a numerical block found itself too coarse at these nodes, and changed."""
        return False

    def extended(self, values: Values) -> bool:
        """Whether a block found its range too short at these outermost nodes, and changed."""
        return False


def refuse_improper(bad: Array, variable: Variable, why: str) -> None:
    """`bad` is (..., batch, element)."""
    bad = np.atleast_2d(bad)
    bad = np.asarray(bad.reshape(-1, *bad.shape[-2:]).any(axis=0))

    def explain(_: int, element: int) -> Problem:
        many = variable.elements and bad.shape[-1] == len(variable.elements)
        name = (
            f"{variable.name}[{variable.elements[element]}]"
            if many and variable.elements
            else variable.name
        )
        message = f"the posterior of {name} is improper: {why}"
        return Problem(
            "improper_posterior", message, variable.path, f"give {variable.name} a proper prior"
        )

    refuse(bad, explain)


def common_lead(arrays: Iterable[Array]) -> tuple[int, ...]:
    """What all but their last two axes broadcast to."""
    return _broadcast(*{array.shape[:-2] for array in arrays})


def in_chunks(
    compute: Callable[[Values], Array], values: Values, names: Collection[str], width: int
) -> Array:
    """`compute` over the leading axes of the named values, a cache-sized piece at a time."""
    used = {name: values[name] for name in names}
    lead = common_lead(used.values())
    count, step = math.prod(lead), max(1, CHUNK // width)
    if count <= step:
        return compute(used)
    flat = {
        name: np.broadcast_to(x, (*lead, *np.atleast_2d(x).shape[-2:])).reshape(
            count, *np.atleast_2d(x).shape[-2:]
        )
        for name, x in used.items()
    }
    pieces = []
    for start in range(0, count, step):
        piece = compute({name: x[start : start + step] for name, x in flat.items()})
        pieces.append(np.broadcast_to(piece, (min(step, count - start), *piece.shape[-2:])))
    whole = np.concatenate(pieces)
    return whole.reshape(*lead, *whole.shape[1:])


def target_of(factor: Factor, name: str) -> Expr | None:
    """The one way in which a factor uses an unknown: whole, or one element in each row."""
    found: set[Expr] = set()
    pending = list(factor.expressions())
    for expr in pending:  # the list grows as it is read
        if name not in expr.names:
            continue
        if isinstance(expr, Call) and not (expr.op == "take" and expr.args[0] == Name(name)):
            mixes = expr.op in ("take", "dot", "whole", "sum", "mean", "sd", "least", "greatest")
            if mixes or expr.op.startswith("arg"):
                return None
            pending += expr.args
        elif isinstance(expr, Call) and not isinstance(expr.args[1], Constant):
            return None
        else:
            found.add(expr)
    first = found.pop()
    return first if all(same_rows(positions_of(first), positions_of(x)) for x in found) else None


def positions_of(target: Expr) -> Array | None:
    if not isinstance(target, Call):
        return None
    positions = target.args[1]
    assert isinstance(positions, Constant)
    return np.asarray(without_nan(np.atleast_2d(positions.value)[0]), dtype=np.intp)


def same_rows(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)


class Totals:
    """Adds up the rows of each element. With no positions, row k is element k, or all are one."""

    def __init__(self, positions: Array | None, size: int | None) -> None:
        self.positions, self.size = positions, size

    @cached_property
    def runs(self) -> tuple[Array | slice, Array, Array]:
        assert self.positions is not None
        order = np.argsort(self.positions, kind="stable")
        present, starts = np.unique(self.positions[order], return_index=True)
        return (slice(None) if (np.diff(order) == 1).all() else order), present, starts

    def __call__(self, rows: Array, combine: np.ufunc = np.add) -> Array:
        rows = np.atleast_1d(rows)
        if self.size is None:
            if rows.shape[-1] == 1:
                return rows
            return combine.reduce(rows, -1, keepdims=True, initial=0)
        if self.positions is None:
            return rows
        order, present, starts = self.runs
        if len(self.positions) > 1:
            rows = np.broadcast_to(rows, (*rows.shape[:-1], len(self.positions)))[..., order]
        sums = rows if len(starts) == rows.shape[-1] else combine.reduceat(rows, starts, axis=-1)
        if len(present) == self.size:
            return sums
        totals = np.zeros((*rows.shape[:-1], self.size))
        totals[..., present] = sums
        return totals


def size_of(variable: Variable) -> int | None:
    return None if variable.elements is None else len(variable.elements)


def sizes_of(unknowns: Mapping[str, Variable]) -> dict[str, int]:
    return {name: len(v.elements) for name, v in unknowns.items() if v.elements is not None}
