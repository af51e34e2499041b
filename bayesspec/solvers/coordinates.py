"""The parameters left for the grid, as unconstrained coordinates."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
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

    @property
    def is_simplex(self) -> bool:
        return self.variable.dist.family == "Dirichlet"

    def bounds(self, side: int) -> tuple[Expr, ...]:
        end = (self.lower, self.upper)[side]
        return end.args if isinstance(end, Call) and end.op == ("max", "min")[side] else (end,)

    def bijection(self, values: Values) -> Bijection:
        ends = evaluate(self.lower, values), evaluate(self.upper, values)
        open_ended = [
            isinstance(end, Constant) and np.isinf(end.value).any()
            for end in (self.lower, self.upper)
        ]
        return Bijection(
            *[None if is_open else end for end, is_open in zip(ends, open_ended, strict=True)]
        )


class Coordinates:
    def __init__(self, unknowns: Mapping[str, Variable], factors: Sequence[Factor]) -> None:
        self.axes: dict[str, Axis] = {}
        self.dimension = 0
        for name, variable in unknowns.items():
            columns = slice(self.dimension, self.dimension + dimension_of(variable))
            own, walls = support(variable.dist), _walls(name, factors)
            lower = tighter("max", own[0], variable.lower, *walls[0])
            upper = tighter("min", own[1], variable.upper, *walls[1])
            self.axes[name] = Axis(variable, columns, lower, upper)
            self.dimension = columns.stop

    def led_by(self, name: str) -> "Coordinates | None":
        """The same region with a bounded parameter free, and those that bounded it bounded by it.

        Its marginal is then that of its own coordinate, which has no corner to integrate over.
        """
        axes, ranges = dict(self.axes), dict[str, Range]()
        for key, axis in axes.items():
            ranges[key] = value_range(axis.lower, ranges)[0], value_range(axis.upper, ranges)[1]
        child: Axis | None = None
        order, turned_side = [], 0
        while True:
            axis = self.axes[name]
            links = [(side, x) for side in (0, 1) for x in axis.bounds(side) if x.names]
            if (
                len(links) > 1
                or axis.variable.elements
                or any(not isinstance(x, Name) for _, x in links)
            ):
                return None
            ends = [Constant(end) for end in ranges[name]]
            lower, upper = (
                [end, Name(child.variable.name) if child and turned_side != side else None]
                for side, end in enumerate(ends)
            )
            axes[name] = child = replace(
                axis, lower=tighter("max", *lower), upper=tighter("min", *upper)
            )
            order.append(name)
            if not links:
                break
            turned_side, name = links[0][0], links[0][1].identity
        turned = copy(self)
        turned.axes = {key: axes[key] for key in dict.fromkeys([*order, *axes])}
        return turned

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
            name: (axis.columns.start, between(evaluate(axis.lower, {}), evaluate(axis.upper, {})))
            for name, axis in self.axes.items()
            if not (axis.is_simplex or axis.lower.names or axis.upper.names)
        }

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
                for side, own in enumerate(support(axis.variable.dist)):
                    if own != (axis.lower, axis.upper)[side]:
                        gaps[side] = np.log(np.abs(x - evaluate(own, values)))
            if prior := priors.get(name):
                terms = terms + prior.weigh(
                    instantiate(prior.dist, values).logpdf_near_ends(x, *gaps), values
                )
            total = total + terms.sum(axis=-1, keepdims=True)
        return total

    def locate(self, name: str, x: Array, values: Values) -> Array:
        axis = self.axes[name]
        if axis.is_simplex:
            return np.asarray(np.log(x[..., :-1]) - np.log(x[..., -1:]))
        return axis.bijection(values).coordinate(x)


def _log_shares(u: Array) -> Array:
    return np.asarray(
        special.log_softmax(np.concatenate([u, np.zeros((*u.shape[:-1], 1))], -1), axis=-1)
    )


def _walls(name: str, factors: Sequence[Factor]) -> tuple[list[Expr], list[Expr]]:
    """Bounds that observations put on a parameter through the ends of their support."""
    walls: tuple[list[Expr], list[Expr]] = ([], [])
    for factor in factors:
        if not factor.observed or name not in factor.dist.names or factor.weight.names:
            continue
        for side, end in enumerate(support(factor.dist)):
            form = linear_form(end, {name}) if end.names == {name} else None
            if form is None or any(target != Name(name) for _, target in form.terms):
                continue
            slope = evaluate(form.slope, {})
            limits = evaluate(factor.value - form.offset, {}) / slope
            is_upper = (slope > 0) != side
            counted = (evaluate(factor.weight, {}) != 0) & (slope != 0) & np.isfinite(limits)
            for own, chosen, extreme in ((0, ~is_upper, np.max), (1, is_upper, np.min)):
                if np.any(counted & chosen):
                    idle = np.inf if own else -np.inf
                    values = np.atleast_2d(np.where(counted & chosen, limits, idle))
                    walls[own].append(Constant(extreme(values, axis=1, keepdims=True)))
    return walls
