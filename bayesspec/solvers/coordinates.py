"""The parameters left for the grid, as unconstrained coordinates."""

from collections.abc import Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate, fold
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Call, Constant, Expr, Name, number
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Variable
from bayesspec.model.support import support, tighter
from bayesspec.posterior.transforms import Bijection, between


def dimension_of(variable: Variable) -> int:
    return len(variable.elements or ("",)) - (variable.dist.family == "Dirichlet")


@dataclass(frozen=True)
class Axis:
    variable: Variable
    columns: slice
    lower: Expr
    upper: Expr

    @cached_property
    def is_simplex(self) -> bool:
        return self.variable.dist.family == "Dirichlet"

    def bounds(self, side: int) -> tuple[Expr, ...]:
        end = (self.lower, self.upper)[side]
        return end.args if isinstance(end, Call) and end.op == ("max", "min")[side] else (end,)

    @cached_property
    def cut_ends(self) -> list[tuple[int, Expr]]:
        """The side and place of each end of the prior's support that a bound keeps it from."""
        ends = enumerate(support(self.variable.dist))
        return [(side, end) for side, end in ends if end != (self.lower, self.upper)[side]]

    @cached_property
    def fixed(self) -> Bijection | None:
        """Its map, if no parameter moves it."""
        if self.lower.names or self.upper.names:
            return None
        return between(evaluate(self.lower, {}), evaluate(self.upper, {}))

    def bijection(self, values: Values) -> Bijection:
        return self.fixed or Bijection(*(_end(end, values) for end in (self.lower, self.upper)))


def _end(end: Expr, values: Values) -> Array | None:
    is_open = isinstance(end, Constant) and np.isinf(end.value).any()
    return None if is_open else evaluate(end, values)


class Coordinates:
    def __init__(self, unknowns: Mapping[str, Variable], factors: Sequence[Factor]) -> None:
        self.axes: dict[str, Axis] = {}
        self.dimension = 0
        for name, variable in unknowns.items():
            columns = slice(self.dimension, self.dimension + dimension_of(variable))
            own, walls = support(variable.dist), _walls(name, self.axes.keys(), factors)
            lower = tighter("max", own[0], variable.lower, *walls[0])
            upper = tighter("min", own[1], variable.upper, *walls[1])
            self.axes[name] = Axis(variable, columns, lower, upper)
            self.dimension = columns.stop
        self.axes = chained(self.axes, next(iter(self.axes), "")) or self.axes

    def _with(self, axes: dict[str, Axis]) -> Coordinates:
        changed = copy(self)
        changed.axes = axes
        return changed

    def led_by(self, name: str) -> Coordinates | None:
        """The same region with a bounded parameter free, and those that bounded it bounded by it.

        Its marginal is then that of its own coordinate, which has no corner to integrate over.
        """
        axes = chained(self.axes, name)
        return None if axes is None else self._with(axes)

    def within(self, box: Mapping[str, Range]) -> Coordinates | None:
        """The part of the region inside some intervals; None if there is none."""
        axes = dict(self.axes)
        for name, (low, high) in box.items():
            lower = tighter("max", axes[name].lower, Constant(low))
            upper = tighter("min", axes[name].upper, Constant(high))
            if value_range(lower, {})[0] >= value_range(upper, {})[1]:
                return None
            axes[name] = replace(axes[name], lower=lower, upper=upper)
        return self._with(chained(axes, next(iter(axes))) or axes)

    def _by_column(self) -> list[tuple[str, Axis]]:
        return sorted(self.axes.items(), key=lambda item: item[1].columns.start)

    def names(self) -> tuple[str, ...]:
        return tuple(
            name if axis.variable.elements is None else f"{name}[{axis.variable.elements[k]}]"
            for name, axis in self._by_column()
            for k in range(dimension_of(axis.variable))
        )

    def logarithmic(self) -> tuple[bool, ...]:
        values = self.values(np.zeros(self.dimension))
        return tuple(
            (own := axis.bijection(values)).lower is not None or own.upper is not None
            for _, axis in self._by_column()
            for _ in range(dimension_of(axis.variable))
        )

    def own(self) -> dict[str, tuple[int, Bijection]]:
        """The parameters whose value needs no coordinate but their own."""
        return {
            name: (axis.columns.start, axis.fixed)
            for name, axis in self.axes.items()
            if axis.fixed and not axis.is_simplex
        }

    def rounding_edges(self) -> list[tuple[int, int, float]]:
        """Each column's `Bijection.rounding_edges`, after its number."""
        return [
            (first + k, sign, edge)
            for name, (first, whole) in self.own().items()
            for k in range(self.axes[name].columns.stop - first)
            for sign, edge in whole.element(k).rounding_edges()
            if np.isfinite(edge)
        ]

    def values(self, points: Array) -> dict[str, Array]:
        values: dict[str, Array] = {}
        for name, axis in self.axes.items():
            u = points[..., axis.columns]
            values[name] = (
                np.exp(_log_shares(u)) if axis.is_simplex else axis.bijection(values).value(u)
            )
        return values

    def log_prior(self, points: Array, values: Values, priors: Mapping[str, Factor]) -> Array:
        """The Jacobian and the given priors, from the coordinates, which do not round to an end."""
        total = np.zeros(())
        for name, axis in self.axes.items():
            u, x = points[..., axis.columns], values[name]
            if axis.is_simplex:
                log = _log_shares(u)
                x, gaps = x[..., None, :], [log[..., None, :]] * 2
                terms = log.sum(axis=-1, keepdims=True)
            else:
                bijection = axis.bijection(values)
                terms, gaps = bijection.log_slope(u), list(bijection.log_gaps(u))
                for side, end in axis.cut_ends:
                    gaps[side] = np.log(np.abs(x - evaluate(end, values)))
            if prior := priors.get(name):
                logs = prior.distribution(values).logpdf_near_ends(x, *gaps)
                terms = terms + prior.weigh(logs, values)
            total = total + (terms if terms.shape[-1] == 1 else terms.sum(axis=-1, keepdims=True))
        return total

    def locate(self, name: str, x: Array, values: Values) -> Array:
        axis = self.axes[name]
        if axis.is_simplex:
            return np.log(x[..., :-1]) - np.log(x[..., -1:])
        return axis.bijection(values).coordinate(x)


def _log_shares(u: Array) -> Array:
    return special.log_softmax(np.concatenate([u, np.zeros((*u.shape[:-1], 1))], -1), axis=-1)


def chained(axes: Mapping[str, Axis], root: str) -> dict[str, Axis] | None:
    """Parameters that bound one another, placed outwards from a root, so that none is shut out.

    None where there is no such bound, or one is more than a parameter's name.
    """
    bounds = {(name, side): axis.bounds(side) for name, axis in axes.items() for side in (0, 1)}
    named = [(name, side, x) for (name, side), own in bounds.items() for x in own if x.names]
    if not named or not all(isinstance(x, Name) for _, _, x in named):
        return None
    pairs = [(name, x.identity) if side else (x.identity, name) for name, side, x in named]
    ends = {key: [x for x in own if not x.names] for key, own in bounds.items()}
    for small, large in pairs * len(pairs):  # a fixed bound passes along the chain
        for key, source in (((large, 0), (small, 0)), ((small, 1), (large, 1))):
            passed = [x for x in ends[source] if number(x) is not None]
            ends[key] = [tighter(("max", "min")[key[1]], *ends[key], *passed)]
    placed: dict[str, Axis] = {}
    while len(placed) < len(axes):
        beside = [b for pair in pairs for a, b in (pair, pair[::-1]) if a in placed]
        name = next(own for own in (root, *beside, *axes) if own not in placed)
        below = [small for small, large in pairs if large == name and small in placed]
        above = [large for small, large in pairs if small == name and large in placed]
        if any(
            axes[other].variable.elements != axes[name].variable.elements is None
            for other in (*below, *above)
        ):
            return None
        lower = tighter("max", *ends[name, 0], *map(Name, below))
        upper = tighter("min", *ends[name, 1], *map(Name, above))
        placed[name] = replace(axes[name], lower=lower, upper=upper)
    return placed


def _walls(
    name: str, earlier: Set[str], factors: Sequence[Factor]
) -> tuple[list[Expr], list[Expr]]:
    """Bounds that observations put on a parameter through the ends of their support."""
    walls: tuple[list[Expr], list[Expr]] = ([], [])
    for factor in factors:
        if not factor.observed or name not in factor.dist.names or factor.weight.names:
            continue
        for side, end in enumerate(support(factor.dist)):
            form = linear_form(end, {name}) if end.names - earlier == {name} else None
            if form is None or form.slope.names or any(x != Name(name) for _, x in form.terms):
                continue
            slope, limits = evaluate(form.slope, {}), (factor.value - form.offset) / form.slope
            counted = (evaluate(factor.weight, {}) != 0) & (slope != 0)
            for own, op in enumerate(("greatest", "least")):
                if (chosen := counted & (((slope > 0) != side) == own)).any():
                    walls[own].append(fold(Call(op, limits, Constant(np.atleast_2d(chosen))), {}))
    return walls
