"""Where an expression stands in a spec, and the signals that compiling it may raise."""

from dataclasses import dataclass, field
from typing import Literal

from bayesspec.arrays import Array
from bayesspec.model.axes import (
    Axis,
    Typed,
)


@dataclass(frozen=True, eq=False)
class Context:
    """Where an expression stands, which decides what a data column means in it."""

    kind: Literal["rows", "prior", "report"]
    elements: Axis | None = None  # of the parameter whose prior this is
    per: tuple[str, ...] = ()
    new_rows: int | None = None
    defined: dict[str, Typed] = field(default_factory=dict)


class AlreadyReported(Exception):
    """The expression uses a name whose own definition has a mistake."""


class NeedsNumber(Exception):
    """A swept name is used where the model's shape depends on its value."""


class UnlikeBounds(Exception):
    """The data implies other bounds for the records in this mask than for the rest."""

    def __init__(self, mask: Array) -> None:
        super().__init__(mask)
        self.mask = mask
