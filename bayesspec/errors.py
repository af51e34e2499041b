"""Mistakes as data: what is wrong, where, and what to try."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

Code = Literal[
    "yaml", "spec", "data", "impossible_data", "improper_posterior", "unsupported", "limit",
    "internal",
]  # fmt: skip
type KeyPath = tuple[str | int, ...]
type Warn = Callable[[str, str], None]  # takes a code and a message


@dataclass(frozen=True)
class Problem:
    """One mistake. Code that knows only the spec's keys gives `path`; the rest is filled in."""

    code: Code
    message: str
    path: KeyPath = ()
    hint: str | None = None
    fragment: str | None = None  # the text to underline, within the value at `path`
    file: str | None = None
    line: int | None = None
    column: int | None = None
    excerpt: str | None = None


class SpecError(Exception):
    """A spec, or its data, cannot be solved."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(problem.message for problem in self.problems)

    def at(self, path: KeyPath) -> SpecError:
        """The same error, with `path` on each problem that has none."""
        self.problems = tuple(p if p.path else replace(p, path=path) for p in self.problems)
        return self


class RecordError(SpecError):
    """Some records of a batch cannot be solved; the others can."""

    def __init__(self, records: Iterable[int], explain: Callable[[int], Problem]) -> None:
        self.by_record: Mapping[int, Problem] = {int(r): explain(int(r)) for r in records}
        super().__init__(next(iter(self.by_record.values())))


def error(
    code: Code,
    message: str,
    path: KeyPath = (),
    *,
    hint: str | None = None,
    fragment: str | None = None,
) -> SpecError:
    return SpecError(Problem(code, message, path, hint, fragment))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest known word, or nothing when none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]}?" if nearest else ""
