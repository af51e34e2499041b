"""The random things that one expression depends on, in an order they can be drawn in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.kinks import denominator, switches
from bayesspec.expressions.ranges import Range
from bayesspec.expressions.tree import Call, Constant, Expr, Name, walk
from bayesspec.families import Distribution
from bayesspec.model.ir import Dist
from bayesspec.model.support import support
from bayesspec.posterior.condensed import Condensed, first_order
from bayesspec.posterior.grid import Grid, Nodes
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.steps import OnGrid
from bayesspec.posterior.transforms import Bijection

MOST_PLACED = 16
MOST_FOR_AXES = 16_384  # Sobol points that are enough to give a centre and a spread


@dataclass(frozen=True, eq=False)
class Draw:
    """One variable, with a distribution given its parents."""

    name: str
    parents: frozenset[str]
    make: Callable[[Values], Distribution]
    discrete: bool = False
    dist: Dist | None = None  # where `make` is just this, instantiated
    arguments: tuple[Expr, ...] = ()  # expressions inside `make`, which may have kinks
    error: float = 0.0
    is_normal: bool = False  # known to be, without making it
    bulk: int = 1  # what its cdf costs, relative to a family's
    is_sampled: bool = False  # so its error shrinks only as the root of a small probability

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True, eq=False)
class Gate:
    """The chance of the mixture component that a later draw is taken from."""

    parents: frozenset[str]
    weight: Callable[[Values], Array]
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Cells:
    """Every combination of some of the network's variables."""

    names: tuple[str, ...]
    values: Mapping[str, Array]  # each (cell,)
    log_weights: Array  # (cell, batch)
    depth: Array  # (cell,)
    parents: frozenset[str] = frozenset()

    def thinned(self, count: int) -> Cells:
        """Runs of light neighbours, each given to its median cell. For a batch of one."""
        weights = np.exp(self.log_weights[:, 0])
        reached = np.append(0, np.cumsum(weights))
        # Even in the logit of the cumulative mass, so that runs are short in both tails.
        marks = np.searchsorted(reached, reached[-1] * special.expit(np.linspace(-25, 25, count)))
        edges = np.unique(np.concatenate([[0, len(weights)], marks, marks - 1]))
        middles = np.searchsorted(reached, (reached[edges[:-1]] + reached[edges[1:]]) / 2) - 1
        kept = np.clip(middles, edges[:-1], edges[1:] - 1)
        values = {name: x[kept] for name, x in self.values.items()}
        log_weights = np.log(np.add.reduceat(weights, edges[:-1]))[:, None]
        return replace(self, values=values, log_weights=log_weights, depth=self.depth[kept])


@dataclass(frozen=True, eq=False)
class Integrated:
    step: OnGrid
    grid: Grid
    parents: frozenset[str] = frozenset()

    @property
    def names(self) -> tuple[str, ...]:
        return self.step.names

    @property
    def points_name(self) -> str:
        """Under which the points themselves stand among the values."""
        return f"#{self.names[0]}'s grid"

    def nodes(self, level: int, rough: bool = False) -> Nodes:
        nodes = self.grid.rough_nodes(level) if rough else self.grid.nodes(level)
        if nodes is None:
            raise TooFine
        return nodes

    def scattered(self, level: int, seed: int) -> Nodes:
        if (nodes := self.grid.scattered(level, seed)) is None:
            raise TooFine
        return nodes

    def condensed(self, level: int, groups: int) -> Nodes:
        order = first_order(groups, self.grid.tolerance)
        if (key := (self.grid, order)) not in self.step.condensed:
            self.step.condensed[key] = Condensed(self.nodes(0), *self.centre_and_axes, order)
        return self.step.condensed[key].nodes(level)

    def at(self, points: Array) -> dict[str, Array]:
        """The values at points shaped (..., probe, batch, 1, d)."""
        if points.shape[-2] > 1:
            raise TooWide
        return self.step.values(points[..., 0, :]) | {self.points_name: points[..., 0, :]}

    def placed(self, points: Array, rank: int = 3) -> dict[str, Array]:
        """`at` points (..., d), with `rank` more axes. The same points give the same arrays again,
        so that what was worked out from them can be reused."""
        recent, key = self.step.placed, (id(points), rank)
        shape = (*points.shape[:-1], *(1,) * rank, -1)
        recent[key] = recent.pop(key) if key in recent else (points, self.at(points.reshape(shape)))
        if len(recent) > MOST_PLACED:
            del recent[next(iter(recent))]
        return recent[key][1]

    def innermost(self, points: Array) -> int:
        """Which of some points is nearest to the mean."""
        centre, axes = self.centre_and_axes
        return int((np.abs(points - centre) @ (1 / axes.diagonal())).argmin())

    def across(self, axis: int) -> Array:
        """The mean point, between two that lie a standard deviation off along one of its lines."""
        centre, axes = self.centre_and_axes
        own = axes if (directions := self.grid.axes()) is None else directions
        step = own[axis] / np.linalg.norm(np.linalg.solve(axes.T, own[axis]))
        return np.stack([centre - step, centre, centre + step])

    @property
    def centre_and_axes(self) -> tuple[Array, Array]:
        """The mean point, and a square root of the covariance."""
        if self.grid not in self.step.spreads:
            self.step.spreads[self.grid] = self._centre_and_axes()
        return self.step.spreads[self.grid]

    def _centre_and_axes(self) -> tuple[Array, Array]:
        nodes = self.nodes(0)
        kept = slice(MOST_FOR_AXES if nodes.replicated else None)
        points, weights = nodes.points[kept], nodes.weights[kept] / nodes.weights[kept].sum()
        centre = weights @ points
        covariance = ((points - centre).T * weights) @ (points - centre)
        jitter = 1e-12 * np.diag(covariance) + (1e-15 * centre) ** 2 + 1e-300
        return centre, np.linalg.cholesky(covariance + np.diag(jitter)).T


type Source = Draw | Gate | Cells | Integrated


@dataclass(frozen=True, eq=False)
class Part:
    """An expression and its sources, in one branch of the posterior."""

    expr: Expr
    sources: tuple[Source, ...]
    batch: int
    width: int  # how many elements the expression has
    groups: int = 1  # how many its parameter has in all
    ranges: Mapping[str, Range] = frozendict()

    @cached_property
    def leaf(self) -> Draw | None:
        """The draw that the expression simply is."""
        last = self.sources[-1] if self.sources else None
        return last if isinstance(last, Draw) and self.expr == Name(last.name) else None

    @property
    def dimension(self) -> int:
        return sum(s.grid.dimension if isinstance(s, Integrated) else 1 for s in self.continuous)

    @property
    def bulk(self) -> float:
        """What the expression costs at a node, relative to a short one."""
        return max(1.0, self.expr.size / 100, *[s.bulk for s in self.sources if type(s) is Draw])

    @cached_property
    def discrete(self) -> frozenset[str]:
        return frozenset(n for s in self.sources if s not in self.continuous for n in s.names)

    @cached_property
    def grids(self) -> list[Grid]:
        return [source.grid for source in self.sources if isinstance(source, Integrated)]

    @cached_property
    def continuous(self) -> list[Draw | Integrated]:
        return [
            source
            for source in self.sources
            if isinstance(source, Integrated) or (isinstance(source, Draw) and not source.discrete)
        ]

    @cached_property
    def kinks(self) -> list[Expr]:
        """Expressions at whose zeros the expression, or a draw's distribution, is not smooth."""
        arguments = [x for s in self.sources if isinstance(s, Draw) for x in s.arguments]
        found = (kink for x in (*arguments, self.expr) for kink in switches(x, self.ranges))
        return list(dict.fromkeys(found))

    @cached_property
    def is_rough(self) -> bool:
        """Whether more than one smooth comparison or ratio bends the integrand, or it is costly."""
        is_comparison = getattr(self.expr, "op", None) in ("<", "<=", ">", ">=")
        is_simple = is_comparison or self.kinks == [denominator(self.expr)]
        if len(self.kinks) > is_simple or any(
            getattr(n, "op", "") == "sd" for n in walk(self.expr)
        ):
            return True
        for source in self.sources:
            if isinstance(source, Integrated):
                bounded = (
                    self.expr.names.intersection(source.names) - source.step.coordinates.keys()
                )
                if bounded:
                    return True
            elif isinstance(source, Draw) and (
                source.bulk > 1 or (self.moving_ends(source) and self.dimension > 2)
            ):
                return True
        # No line runs through a discrete child, so each of its values makes a jump.
        counts = [s for s in self.sources if isinstance(s, Draw) and s.discrete]
        names = self.expr.names
        return any(s.name in names and (s.parents & names) - self.discrete for s in counts)

    def moving_ends(self, draw: Draw) -> list[Expr]:
        """The ends of a continuous draw's support that depend on other continuous sources."""
        ends = () if draw.dist is None or draw.discrete else support(draw.dist)
        return [end for end in ends if end.names - self.discrete]

    def descendants(self, source: Source) -> list[Source]:
        reached, found = set(source.names), []
        for later in self.sources[self.sources.index(source) + 1 :]:
            if not reached.isdisjoint(later.parents):
                found.append(later)
                reached.update(later.names)
        return found

    def typical(self, moved: Mapping[Source, Array | float] = frozendict()) -> dict[str, Array]:
        """Values at a central point. `moved` gives draws another score, and grids other points."""
        values: dict[str, Array] = {}
        for source in self.sources:
            if isinstance(source, Draw):
                score = np.asarray(moved.get(source, 0.55))
                values[source.name] = np.atleast_1d(source.make(values).quantile(score))
            elif isinstance(source, Integrated):
                points = np.asarray(moved.get(source, source.centre_and_axes[0]))
                values |= source.placed(points)
            elif isinstance(source, Cells):
                likeliest = source.log_weights.argmax(axis=0)
                values |= {name: x[likeliest, None] for name, x in source.values.items()}
        return values


def coordinate_of(part: Part) -> tuple[Integrated, list[int], Bijection] | None:
    """The grid, its columns and their map, if each element is one of its coordinates."""
    expr, source, elements = part.expr, part.sources[-1] if part.sources else None, [0]
    if not isinstance(source, Integrated) or not all(
        isinstance(s, Cells) for s in part.sources[:-1]
    ):
        return None
    match expr:
        case Call(op="take", args=(whole, Constant() as position)):
            expr, elements = whole, position.value.ravel().astype(int).tolist()
    if not isinstance(expr, Name) or expr.name not in source.step.coordinates:
        return None
    if part.width != len(elements):
        raise TooWide
    first, bijection = source.step.coordinates[expr.name]
    return source, [first + k for k in elements], bijection.element(np.array(elements))
