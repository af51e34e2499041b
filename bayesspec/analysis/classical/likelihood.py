"""The likelihood as a function of the parameters, cut into parts that share none.

A prior lends only its range. Group effects, whose prior depends on other parameters, belong to
the model rather than to the prior, and are integrated out.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Call, Constant, Expr, map_args, walk
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.spaces import truncated
from bayesspec.model.support import support
from bayesspec.posterior.draws import draw
from bayesspec.solvers.blocks import Block
from bayesspec.solvers.fit import Fit
from bayesspec.solvers.grid import Target
from bayesspec.solvers.grid.target import Density as Surface
from bayesspec.solvers.numeric import Density
from bayesspec.solvers.plan import plan
from bayesspec.solvers.problem import Problem

MOST_ELEMENTS = 200
STARTS = 8  # taken from the posterior, which knows the scale of things


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A point is the continuous parameters' coordinates, then the discrete ones' values."""

    continuous: Mapping[str, Variable]
    discrete: Mapping[str, Array]  # the values of each
    factors: Sequence[Factor]
    blocks: Sequence[Block]
    typical: Mapping[str, Array]  # posterior draws

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset((*self.continuous, *self.discrete))

    @cached_property
    def density(self) -> Density:
        return Density(self.continuous, self.factors, self.blocks)

    @property
    def dimension(self) -> int:
        return self.density.coordinates.dimension

    @cached_property
    def logarithmic(self) -> Array:
        return np.array(self.density.coordinates.logarithmic(), dtype=bool)

    @cached_property
    def cost(self) -> float:
        """Rough nanoseconds for each point. A censored row needs tails as well as a density."""
        rows = sum(f.rows * (400 if f.dist.family == "Censored" else 20) for f in self.factors)
        return self.density.target.cost + 200 + rows if self.dimension else 0.0

    @cached_property
    def to_coordinates(self) -> Array:
        """Shares are measured against the largest, so that one of zero ends an axis of its own."""
        matrix = np.eye(self.dimension)
        for name, axis in self.density.coordinates.axes.items():
            if axis.is_simplex:
                shares = self.typical[name].mean(axis=(0, 1))
                logs = np.delete(np.eye(len(shares)), shares.argmax(), axis=0)
                matrix[axis.columns, axis.columns] = logs[:, :-1] - logs[:, -1:]
        return matrix

    def values(self, points: Array) -> dict[str, Array]:
        d = self.dimension
        coordinates, points = points[:, :d] @ self.to_coordinates, points[:, None, :]
        chosen = {name: points[..., d + k, None] for k, name in enumerate(self.discrete)}
        return self.density.coordinates.values(coordinates[:, None]) | chosen

    def at(self, expr: Expr, points: Array) -> Array:
        return np.ravel(evaluate(expr, self.values(points))) + np.zeros(len(points))

    def log(self, points: Array) -> Array:
        total = np.ravel(self.density.log_likelihood(self.values(points))) + np.zeros(len(points))
        return np.where(total < np.inf, total, -np.inf)

    def surface(self, log: Callable[[Array], Array], width: int) -> Surface:
        """For climbing. Columns past the coordinates are carried along, and never moved."""
        flags = (*self.logarithmic.tolist(), *[False] * (width - self.dimension))
        return Surface(Target(("",) * width, log, np.empty(0), flags, np.empty(0), self.cost, True))

    def seconds(self, climbs: float) -> float:
        """A rough cost, from the model's size alone so that every machine decides alike."""
        d = self.dimension
        return climbs * 5 * (d * (d + 3) / 2 + 4) * self.cost * 1e-9

    def joined(self, other: Likelihood) -> Likelihood:
        return Likelihood(
            {**self.continuous, **other.continuous},
            {**self.discrete, **other.discrete},
            [*self.factors, *other.factors],
            [*self.blocks, *other.blocks],
            self.typical,
        )


class Likelihoods:
    """Raises SpecError where the model is out of reach."""

    def __init__(self, fit: Fit) -> None:
        self.fit, joint = fit, fit.joint
        fixed = {
            name: v.dist.args["value"] * Constant(np.ones(len(v.elements or "1")))
            for name, v in joint.unknowns.items()
            if v.dist.family == "Fixed"
        }
        self.known: dict[str, Expr] = dict(joint.known)
        for name, value in fixed.items():
            self.known[name] = fold(value, self.known)
        problem = Problem(joint.unknowns, joint.observations).given(
            {n: self.known[n] for n in fixed}
        )
        self.effects = {name for name, v in problem.unknowns.items() if self._is_effect(v)}
        used = {name for factor in problem.factors for name in factor.names}
        for name, variable in reversed(list(problem.unknowns.items())):
            used |= variable.dist.names if name in used and name in self.effects else set()
        free = {n: v for n, v in problem.unknowns.items() if n in used - self.effects}
        if sum(len(variable.elements or "1") for variable in free.values()) > MOST_ELEMENTS:
            raise error("limit", f"the likelihood has over {MOST_ELEMENTS} parameters")
        self.domains = {name: self._domain(v) for name, v in free.items() if v.discrete}
        unknowns = {
            name: self._flat(variable, free.keys()) if name in free else variable
            for name, variable in problem.unknowns.items()
            if name in used
        }
        planned = plan(Problem(unknowns, problem.factors, {}, dict.fromkeys(free, ""), True))
        self.constant = sum(float(factor.log_total({}).sum()) for factor in planned.tables)
        typical = draw(fit.posterior, free, STARTS, np.random.default_rng(fit.settings.seed))
        for name, dist in planned.forward.items():  # elements that share nothing come apart
            if isinstance(whole := dist.args.get("value"), Call):
                self.known[name] = whole
                typical |= {
                    x.identity: typical[name][..., k, None] for k, x in enumerate(whole.args)
                }
        self.parts = []
        for part in planned.components:
            if stuck := self.effects & part.left.keys():
                raise error("unsupported", f"the effects {min(stuck)} cannot be integrated out")
            self.parts.append(
                Likelihood(
                    {name: v for name, v in part.left.items() if name not in self.domains},
                    {name: self.domains[name] for name in part.left if name in self.domains},
                    [factor for factor in part.loose if factor.observed],
                    part.blocks,
                    typical,
                )
            )
        if planned.finite:
            raise error("unsupported", f"{min(planned.finite)} is unobserved and discrete")

    def _is_effect(self, variable: Variable) -> bool:
        is_grouped = variable.name in self.fit.posterior.sizes and not any(
            isinstance(node, Call) and node.op == "dot" and variable.name in node.args[0].names
            for factor in self.fit.joint.observations
            for node in _nodes(factor)
        )
        has_parents = bool(variable.dist.names) and variable.dist.family != "Dirichlet"
        return variable.role == "predicted" or (is_grouped and has_parents)

    def _domain(self, variable: Variable) -> Array:
        network, (low, high) = self.fit.posterior.network, self.range(variable.name)
        if variable.dist.values is not None and variable.elements is None:
            return np.array(variable.dist.values)
        if network is None or variable.name not in network.domains:
            raise error("unsupported", f"{variable.name} has discrete elements")
        seen = network.domains[variable.name]
        if (seen % 1).any():
            return seen
        # The likelihood may peak where the prior has next to no mass.
        reach = max(10 * (seen[-1] - seen[0]), 1000)
        low, high = max(low, seen[0] - reach), min(high, seen[-1] + reach)
        return np.arange(math.ceil(low), high + 1) if high - low < 2e6 else seen

    def range(self, name: str) -> Range:
        return self.fit.posterior.ranges[name]

    def _flat(self, variable: Variable, free: Collection[str]) -> Variable:
        if variable.dist.family == "Dirichlet":
            ones = Call("whole", Constant(np.ones(len(variable.elements or ()))))
            dist = Dist(family="Dirichlet", args={"concentration": ones})
        else:
            ends = zip(support(variable.dist), self.range(variable.name), strict=True)
            dist = truncated(Dist(family="Flat"), *[Constant(x) if e.names else e for e, x in ends])
        bounds = {"lower": variable.lower, "upper": variable.upper}
        for bound in filter(None, bounds.values()):
            if variable.discrete or not bound.names <= set(free) - self.domains.keys():
                raise error("unsupported", f"{variable.name} has a bound that is not continuous")
        return variable.model_copy(update={"dist": dist, "discrete": False})

    def element(self, expr: Expr, position: int) -> Expr:
        """One element of a quantity, in the parts' own names."""
        expr = fold(expr, self.known)
        sizes = self.fit.posterior.sizes
        return _picked(fold(select(expr, np.array([position]), sizes), {}))

    def ends(self, expr: Expr, part: Likelihood) -> Range:
        own = {
            name: (
                value_range(axis.lower, self.fit.posterior.ranges)[0],
                value_range(axis.upper, self.fit.posterior.ranges)[1],
            )
            for name, axis in part.density.coordinates.axes.items()
        }
        return value_range(expr, {**self.fit.posterior.ranges, **own})


def _nodes(factor: Factor) -> list[Expr]:
    return [node for expr in factor.expressions() for node in walk(expr)]


def _picked(expr: Expr) -> Expr:
    """A fixed element of a list is that item, which needs none of the others."""
    match expr:
        case Call(op="take", args=(Call(op="vector", args=items), Constant(value=at))) if (
            at.size == 1
        ):
            return _picked(items[int(at.flat[0])])
    return map_args(expr, _picked) if isinstance(expr, Call) else expr
