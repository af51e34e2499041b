"""Trace an expression through a regression that is averaged over subsets of its predictors.

Given the subset and the sd, the coefficients are jointly normal, and exactly zero if left out.
Most questions need less than that, so the cheaper levels of `Detail` are tried first.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, take
from bayesspec.expressions.tree import ZERO, Call, Constant, Expr, Name
from bayesspec.families import Distribution, Normal
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.normals import Atom, NormalForms, Remembered
from bayesspec.posterior.refinement import SAMPLED
from bayesspec.posterior.sources import Draw, Part
from bayesspec.posterior.steps import Loading, Normals


class Detail(Enum):
    MARGINAL = auto()  # one unknown by itself
    COMBINATION = auto()  # one linear combination, such as a prediction
    JOINT = auto()


class NeedsDetail(Exception):
    """Trace the expression again at the next level."""


class Marginal(Distribution):
    """A law averaged over subsets, which knows its own errors."""

    error: float  # of its cdf, or of its moments in sds
    moment_error: float
    settled: bool | None  # a search's own verdict
    stated: dict[str, float]  # further fields of its summary

    @abstractmethod
    def quantile_error(self, p: Array) -> float: ...

    def meets(self, tolerance: float | None, error: Array) -> bool:
        if self.settled is not None:
            return self.settled
        if tolerance is None:
            return self.moment_error <= SAMPLED
        return not np.any(error > tolerance * np.sqrt(self.variance()))


class ModelAverage(ABC):
    """Arrays have a row for each of the subsets that stand for them all."""

    names: tuple[str, str, str]  # the intercept, the coefficients and the sd
    centre: Array  # the predictors' means
    rows: float
    outcome_mean: float
    included: Array  # (subset, predictor)
    error: float  # from leaving the other subsets out
    is_searched: bool
    is_sampled: bool  # whether any were left out

    @abstractmethod
    def marginal(self, name: str, element: int) -> Marginal: ...

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Of all three together, each shaped (count, 1, element)."""

    @abstractmethod
    def subset(self) -> Distribution: ...

    @abstractmethod
    def sd(self, subset: Array) -> Distribution: ...

    @abstractmethod
    def combination(self, weights: Array) -> tuple[Array, Array]:
        """The mean of weights · coefficients, and its loadings where the sd is 1."""

    @abstractmethod
    def mixed(self, means: Array, sds: Array) -> Marginal:
        """The law of what is normal given the subset, with these sds where the sd is 1."""


class Tracer:
    def __init__(
        self,
        average: ModelAverage,
        detail: Detail,
        declare: Callable[[Draw], None],
        forms: NormalForms,
    ) -> None:
        self.average, self.detail, self.declare, self.forms = average, detail, declare, forms
        self.intercept, self.coefficients, self.sd = average.names
        self.subset = f"{self.coefficients}'s subset"
        self.parents = frozenset((self.subset, self.sd))
        self.traced: dict[bytes, Expr] = {}
        self.is_used = False
        if detail is not Detail.MARGINAL:
            subset = average.subset()
            declare(replace(self._root(self.subset, subset, average.error), discrete=True))
            declare(Draw(self.sd, self.parents - {self.sd}, lambda v: average.sd(v[self.subset])))

    def _root(self, name: str, dist: Distribution, error: float) -> Draw:
        is_sampled = self.average.is_sampled
        return Draw(name, frozenset(), lambda _: dist, error=error, is_sampled=is_sampled)

    def variable(self, name: str, alias: str, elements: Array | None) -> Expr:
        if elements is not None and len(elements) > 1:
            raise TooWide
        element = 0 if elements is None else int(elements[0])
        if self.detail is Detail.MARGINAL:
            if self.is_used:
                raise NeedsDetail
            self.is_used, marginal = True, self.average.marginal(name, element)
            self.declare(self._root(alias, marginal, marginal.error))
        elif name == self.coefficients:
            return self._combination(1.0 * (np.arange(len(self.average.centre)) == element))
        elif name == self.intercept:
            self.forms.atoms[alias] = Atom(self.parents, self._intercept, self.intercept)
        return Name(alias)

    def linear(self, design: Array) -> Expr:
        """`linear(coefficients)` at rows shaped (1, predictor, row), centred as the fit was."""
        if design.shape[-1] > 1:
            raise TooWide
        if self.detail is Detail.MARGINAL:
            raise NeedsDetail
        return self._combination(design.ravel() - self.average.centre)

    def _intercept(self, values: Values) -> Normals:
        sd = values[self.sd][..., None] / np.sqrt(self.average.rows)
        return np.array(self.average.outcome_mean), [Loading(self.intercept, None, sd)]

    def _combination(self, weights: Array) -> Expr:
        if (key := weights.tobytes()) in self.traced:
            return self.traced[key]
        alias = f"{self.coefficients}#{len(self.traced)}"
        is_live = self.average.included @ (weights != 0)
        is_switched = self.detail is Detail.JOINT and not is_live.all()

        def normals(values: Values) -> Normals:
            means, loadings = self.average.combination(weights)
            subset, sd = values[self.subset].astype(np.intp), values[self.sd][..., None]
            own = [Loading(self, None, loadings[subset] * sd)]
            if is_switched:  # where it is zero it gets a stand-in, as rules need a proper density
                size = np.linalg.norm(loadings, axis=1).max() or 1.0
                own.append(Loading(alias, None, size * ~is_live[subset][..., None] * sd))
            return take(means, subset), own

        self.forms.atoms[alias] = Atom(self.parents, Remembered(self.parents, normals), self)
        traced: Expr = Name(alias)
        if is_switched:
            test = Call("take", Constant(1.0 * is_live), Name(self.subset))
            traced = Call("if", test, self.forms.reduce(traced), ZERO)
        return self.traced.setdefault(key, traced)

    def finished(self, part: Part) -> Part:
        """A lone combination has the subset and the sd integrated out."""
        if self.detail is not Detail.COMBINATION:
            return part
        others = [s for s in part.sources if self.parents.isdisjoint(s.names)]
        children = [s for s in others if not self.parents.isdisjoint(s.parents)]
        if len(children) != 1 or not self.parents.isdisjoint(part.expr.names):
            raise NeedsDetail
        if not isinstance(child := children[0], Draw) or child.parents != self.parents:
            raise NeedsDetail
        marginal = self.average.mixed(*self._at_unit_sd(child))
        alone = self._root(child.name, marginal, marginal.error)
        return replace(part, sources=tuple(alone if s is child else s for s in others))

    def _at_unit_sd(self, draw: Draw) -> tuple[Array, Array]:
        """Each subset's mean and sd, if the draw is normal and just scales with the sd."""
        subsets = np.arange(len(self.average.included), dtype=float).reshape(-1, 1, 1, 1)
        usual, found = self.average.sd(np.zeros(1)).quantile(np.array(0.5)), []
        for sd in (usual, usual / 2**20, usual * 2**20):
            normal = draw.make({self.subset: subsets, self.sd: sd})
            if not isinstance(normal, Normal):
                raise NeedsDetail
            both = np.broadcast_arrays(normal.mean(), np.sqrt(normal.variance()) / sd, subsets)
            if both[0].size > len(subsets):
                raise TooWide
            found.append(np.reshape(both[:2], (2, -1)))
        if not np.allclose(found[1:], found[0], rtol=1e-12, atol=0):
            raise NeedsDetail
        return found[0][0], found[0][1]
