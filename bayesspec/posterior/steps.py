"""The one `Posterior`: a recipe that draws each unknown given those before it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.ranges import Range
from bayesspec.expressions.tree import Expr
from bayesspec.families import Distribution
from bayesspec.model.ir import Dist
from bayesspec.posterior.condensed import Condensed
from bayesspec.posterior.grid import Grid
from bayesspec.posterior.limits import Stragglers
from bayesspec.posterior.network import Network
from bayesspec.posterior.transforms import Bijection
lazy from bayesspec.posterior.averaged import ModelAverage


@dataclass(frozen=True, eq=False)
class Forward:
    """An unknown that no observation informs, so it keeps its own distribution."""

    dist: Dist


class Closed(ABC):
    """An unknown whose elements, given `parents`, are independent with a known distribution."""

    parents: frozenset[str]
    family: str | None = None  # of the conditional, where it is always one plain family
    discrete = False
    error = 0.0  # of the conditional itself, where it is numerical
    bulk = 1  # as for a `Draw`

    @abstractmethod
    def conditional(self, values: Values, elements: Array | None) -> Distribution: ...

    def kinds(self) -> tuple[Array, Array] | None:
        """The first of each kind of element with one distribution, and each element's kind."""
        return None

    def stated(self, field: str, elements: Array | None) -> Array | None:
        """A field of the summary that only the solver knows, such as `prior_weight`."""
        return None


@dataclass(frozen=True, eq=False)
class Meaningless(Closed):
    """A prediction whose arguments are invalid for some values of its parents."""

    failure: SpecError
    parents = frozenset[str]()

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        raise self.failure


@dataclass(frozen=True)
class Loading:
    """How a normal variable depends on one set of independent standard normals.

    The set is named by `space`, and by `members` where each group has a set of its own.
    """

    space: object
    members: Array | None  # (element,)
    weights: Array  # (..., element, normal)


type Normals = tuple[Array, list[Loading]]  # the mean, and the loadings


class Gaussian(ABC):
    """Unknowns that are jointly normal given `parents`."""

    parents: frozenset[str]
    shared_count: int  # of standard normals, given which the groups are independent

    @abstractmethod
    def normals(self, values: Values, name: str, elements: Array | None) -> Normals:
        """The first loading is on the shared normals."""


@dataclass(frozen=True, eq=False)
class OnGrid:
    """Unknowns that were integrated numerically, together."""

    grid: Grid
    names: tuple[str, ...]
    values: Callable[[Array], dict[str, Array]]  # from points (..., d) to arrays (..., element)
    # For an unknown with one coordinate of its own for each element: the first, and the map.
    coordinates: Mapping[str, tuple[int, Bijection]]
    rounding_edges: Sequence[tuple[int, int, float]]  # of those maps: column, side and edge
    # The same density times a function of the unknowns' values, integrated afresh.
    tilted: Callable[[Callable[[Values], Array]], Grid]
    log_density: Callable[[Array], Array]  # of points (n, d), not normalised
    # The same unknowns integrated afresh, so that this one has a coordinate of its own.
    led_by: Callable[[str], OnGrid | None]
    # The same density with some unknowns held within intervals; None where it has no mass.
    restricted: Callable[[Mapping[str, Range]], Grid | None]
    condensed: dict[tuple[Grid, int], Condensed] = field(default_factory=dict)
    placed: dict[tuple[int, int], tuple[Array, dict[str, Array]]] = field(default_factory=dict)
    spreads: dict[Grid, tuple[Array, Array]] = field(default_factory=dict)


class Averaged(ABC):
    """A regression's intercept, coefficients and sd, averaged over subsets of its predictors."""

    names: tuple[str, str, str]

    @abstractmethod
    def average(self, accuracy: Accuracy) -> ModelAverage: ...

    @abstractmethod
    def top_models(self, accuracy: Accuracy) -> list[dict[str, Any]]: ...

    @abstractmethod
    def account(self, accuracy: Accuracy) -> dict[str, Any]:
        """What it adds to the result's `solver`."""

    @abstractmethod
    def warnings(self) -> list[tuple[str, str]]: ...


type Step = Forward | Closed | Gaussian | OnGrid | Averaged


@dataclass(frozen=True, eq=False)
class Switched:
    """Unknowns whose recipe differs from one cell of some discrete unknowns to the next."""

    branches: list[tuple[dict[str, float], Mapping[str, Step]]]


@dataclass(frozen=True)
class Accuracy:
    tolerance: float | None = None  # as asked for; None leaves each method its default
    seed: int = 0
    nodes: int = 300_000  # the most in any one rule
    enough: float = 0.0  # once the first scheme is this good, try no other
    stragglers: Stragglers = field(default_factory=Stragglers, compare=False)


@dataclass(frozen=True, eq=False)
class Posterior:
    batch: int
    steps: Mapping[str, Step | Switched]  # every unknown that is not in the network
    network: Network | None
    sizes: Mapping[str, int]  # of the unknowns that have elements
    discrete: frozenset[str]
    ranges: Mapping[str, Range]
    known: Mapping[str, Expr]
    accuracy: Accuracy = Accuracy()
    network_error: float = 0.0  # of the network's probabilities, where they were integrated
    network_tolerance: float = 0.0
