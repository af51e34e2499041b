"""How one spec fared, and who is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bayesspec.batch.entries import Entry
from bayesspec.errors import Problem


@dataclass(frozen=True)
class Answer:
    """A solved spec as the bytes of its files, which is how it leaves a worker."""

    status: str
    result: bytes
    sides: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    problems: Sequence[Problem] = ()
    seconds: float = 0.0


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    status: str
    problems: Sequence[Problem] = ()
    seconds: float = 0.0
    digests: Mapping[str, str] = field(default_factory=dict)  # of the files written
    skipped: bool = False


class Observer:
    """Hears of a run's progress. This one ignores it."""

    def waiting(self) -> None:
        """Another run holds the output folder."""

    def started(self, entries: Sequence[Entry]) -> None:
        """The run was not refused."""

    def records(self, entry: Entry, done: int, total: int | None) -> None:
        """So many rows of a `for_each` have been solved."""

    def finished(self, outcome: Outcome, result: bytes | None) -> None:
        """`result` is the JSON, unless the spec was skipped or it could not be written."""
