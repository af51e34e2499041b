"""From a path of keys to a place in the text. Only a spec with a mistake pays for this."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from bayesspec.errors import Problem
from bayesspec.spec.excerpts import SpecText
from bayesspec.spec.reader import MERGE_KEY, Loader

# Steps that the short forms leave out: one source for a list, a bare distribution to predict.
_IMPLIED_STEPS = (0, "distribution")
_AS_WRITTEN: dict[str | int, str] = {"start": "from", "stop": "to"}


def place(problem: Problem, source: SpecText) -> Problem:
    """The problem at its path's nearest written ancestor, narrowed to its fragment."""
    key, value = None, _nodes(source.text)
    for step in problem.path:
        if child := _child(value, step) or _child(value, _AS_WRITTEN.get(step)):
            key, value = child
        elif step not in _IMPLIED_STEPS:
            break
    if value is None:
        return source.point(problem, 0, 0)

    names_key = key is not None and problem.fragment == key.value
    if problem.fragment and not (names_key and not isinstance(value, yaml.ScalarNode)):
        edges = r"(?<![\w.]){}(?!\w)", "{}"  # a whole word first, so that `a` is not found in Beta
        for edge in edges[:1] if names_key else edges:
            pattern = re.compile(edge.format(re.escape(problem.fragment)))
            for line, start, stop in _spans(value, source):
                if found := pattern.search(source.line(line), start, stop):
                    return source.point(problem, line, found.start(), len(found[0]))
    in_one_line = value.start_mark.line == value.end_mark.line and value.value != ""
    shown = value if key is None or (in_one_line and not names_key) else key
    line, start, stop = next(_spans(shown, source))
    return source.point(problem, line, start, stop - start)


@lru_cache(maxsize=1)
def _nodes(text: str) -> Any:
    # Composing is safe here: the reader has already refused deep nesting.
    return next(yaml.compose_all(text, Loader), None)


def _child(node: Any, step: str | int | None) -> tuple[Any, Any] | None:
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
        return (None, node.value[step]) if 0 <= step < len(node.value) else None
    if not isinstance(node, yaml.MappingNode) or not isinstance(step, str):
        return None
    parents: list[Any] = []
    for key, value in node.value:
        if key.value == step:
            return key, value
        if key.value == MERGE_KEY:
            parents += value.value if isinstance(value, yaml.SequenceNode) else [value]
    return next(filter(None, (_child(parent, step) for parent in parents)), None)


def _spans(node: Any, source: SpecText) -> Iterator[tuple[int, int, int]]:
    """The line, first column and end column of each line that a node covers."""
    start, end = node.start_mark, node.end_mark
    for line in range(start.line, end.line + 1):
        first = start.column if line == start.line else 0
        yield line, first, end.column if line == end.line else len(source.line(line))
