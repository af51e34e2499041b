"""Showing a problem: its place, the line as typed, and carets under the mistake."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from bayesspec.errors import Problem

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # as YAML counts them
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_SHOWN = 100


@dataclass(frozen=True)
class SpecText:
    """A spec as typed. Lines and columns count from 0 here, as YAML's marks do."""

    text: str
    file: str

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    def line(self, index: int) -> str:
        return self.lines[index] if index < len(self.lines) else ""

    def position(self, offset: int) -> tuple[int, int]:
        before = _LINE_BREAK.split(self.text[:offset])
        return len(before) - 1, len(before[-1])

    def point(self, problem: Problem, line: int, column: int, width: int = 1) -> Problem:
        """The problem, placed at `width` characters of one line."""
        excerpt = _excerpt(self.line(line), line + 1, column, width)
        return replace(problem, file=self.file, line=line + 1, column=column + 1, excerpt=excerpt)


def _excerpt(line: str, number: int, column: int, width: int) -> str | None:
    if not line.strip():
        return None
    if len(line) > _MAX_SHOWN and column > _MAX_SHOWN // 2:
        dropped = column - _MAX_SHOWN // 2
        line, column = "…" + line[dropped + 1 :], column - dropped
    if len(line) > _MAX_SHOWN:
        line = line[:_MAX_SHOWN] + "…"
    carets = "^" * max(1, min(width, len(line) - column))
    shown = _CONTROL.sub(" ", line).rstrip()
    return f"  {number} | {shown}\n  {' ' * len(str(number))} | {' ' * column}{carets}"


def render(problem: Problem) -> str:
    """The problem as a terminal shows it: place and message, excerpt, hint."""
    parts = (problem.file, problem.line, problem.column)
    place = ":".join(str(part) for part in parts if part is not None)
    place = place or ".".join(map(str, problem.path))
    lines = [f"{place}: {problem.message}" if place else problem.message]
    if problem.excerpt:
        lines.append(problem.excerpt)
    if problem.hint:
        lines.append(f"  {problem.hint}")
    return "\n".join(lines)
