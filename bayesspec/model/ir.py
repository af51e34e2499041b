"""The model as the solvers see it. It names its data but holds none."""

from collections.abc import Callable, Iterator
from functools import cached_property
from operator import is_
from typing import Literal

from pydantic import BaseModel, ConfigDict

from bayesspec.errors import KeyPath
from bayesspec.expressions.tree import Expr
from bayesspec.families.base import Form

Levels = tuple[str, ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, extra="forbid")


class Dist(Frozen):
    """A family with its own arguments, or a combinator of `parts`.

    Beside the public combinators there are `Cases` (the part at position `selector`) and
    `OnValues` (the part's density, normalised over `values`).
    """

    family: str
    args: dict[str, Expr] = {}
    parts: tuple[Dist, ...] = ()
    values: tuple[float, ...] | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*[expr.names for expr in self.expressions()])

    @property
    def is_vector(self) -> bool:
        """Whether a whole column of data is one observation."""
        return next(self.leaves()).family in ("Multinomial", "Dirichlet")

    def expressions(self) -> Iterator[Expr]:
        yield from self.args.values()
        for part in self.parts:
            yield from part.expressions()

    def leaves(self) -> Iterator[Dist]:
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.leaves()

    def map(self, change: Callable[[Expr], Expr]) -> Dist:
        args = {name: change(arg) for name, arg in self.args.items()}
        parts = tuple(part.map(change) for part in self.parts)
        if all(map(is_, (*args.values(), *parts), (*self.args.values(), *self.parts), strict=True)):
            return self
        return Dist(family=self.family, args=args, parts=parts, values=self.values)


class Written(Frozen):
    """A call's arguments as the user gave them, to be checked once the data is known."""

    family: str
    form: Form
    args: dict[str, Expr]
    path: KeyPath
    guard: Expr | None = None  # true where the case that holds the call applies


class Elicitation(Frozen):
    """Statements that differ by record, so they are fitted once the data is known."""

    family: str
    statements: dict[str | float, Expr]
    path: KeyPath


class Input(Frozen):
    """A column, or a single datum, as the model reads it."""

    source: int
    column: str | None  # None is the built-in `row`
    name: str
    length: int | None
    levels: Levels | None = None  # labels become positions among these
    others_allowed: bool = False  # a label not among `levels` is -1, not a mistake
    within: str | None = None  # one value for each level of this input, or ("") for each record


class Variable(Frozen):
    name: str
    role: Literal["parameter", "observed", "predicted", "latent"]
    dist: Dist
    path: KeyPath
    discrete: bool
    labels: Levels | None = None  # its values, where they are labels
    elements: Levels | None = None
    value: Expr | None = None  # the data of an observed variable
    repeat: Expr | None = None
    # For a parameter, the bounds that name other parameters. For an outcome, its sample space.
    lower: Expr | None = None
    upper: Expr | None = None
    positive: Expr | None = None  # by element, whether a record's own data truncates it at zero
    whole_numbers: bool = False
    allowed: tuple[float, ...] | None = None


class Quantity(Frozen):
    """Something to summarise or to ask the probability of."""

    expr: Expr
    labels: Levels | None = None
    elements: Levels | None = None


class Event(Frozen):
    event: Quantity
    given: Expr | None = None
    after: tuple[Quantity, ...] = ()
    exceeds: float | None = None


class Choice(Frozen):
    """A decision: a loss for each named action, or one loss in an action that is a number."""

    losses: dict[str, Expr] = {}
    action: str | None = None
    between: tuple[Expr, Expr] | None = None
    loss: Expr | None = None


class Independence(Frozen):
    of: tuple[Quantity, Quantity]
    given: tuple[Quantity, ...]


class Model(Frozen):
    variables: dict[str, Variable]  # parents first
    inputs: dict[str, Input]
    written: tuple[Written, ...]
    parameters: dict[str, Quantity]  # with the definitions built from them
    predictions: dict[str, Quantity]
    events: dict[str, Event]
    choices: dict[str, Choice]
    joints: dict[str, dict[str, Quantity]]
    independences: dict[str, Independence]
    elicited: dict[str, str]  # by variable, the members that were fitted as it was compiled
    elicitations: dict[str, Elicitation]  # the others; an argument is named KEY.ARGUMENT
    notes: tuple[tuple[str, str], ...]  # warnings, as code and message
    intermediates: frozenset[str] = frozenset()  # the definitions that something else uses
    uses_rows: bool = False  # so it holds for these rows only, as with an integer's bounds
