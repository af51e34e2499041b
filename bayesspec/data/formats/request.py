"""What a reader is asked for, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

lazy import polars as pl

from bayesspec.data.names import loose
from bayesspec.data.notation import Notation, stated_notation
from bayesspec.errors import Problem, SpecError

type Piece = tuple[pl.DataFrame, Notation]


@dataclass(frozen=True)
class Request:
    path: Path
    name: str  # as the spec spells it
    wanted: frozenset[str]
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    @cached_property
    def loosely_wanted(self) -> frozenset[str]:
        return frozenset(map(loose, self.wanted)) - {""}

    def wants(self, header: str) -> bool:
        return loose(header) in self.loosely_wanted

    @property
    def typed_notation(self) -> Notation:
        """For files with typed numbers, whose point is a decimal one whatever the locale."""
        return Notation(comma=stated_notation(self.decimal).comma) if self.decimal else Notation()

    def error(self, predicate: str, hint: str | None = None, line: int | None = None) -> SpecError:
        """An error whose message starts with the file's name."""
        message = f"{self.name} {predicate}"
        return SpecError(Problem("data", message, hint=hint, file=str(self.path), line=line))
