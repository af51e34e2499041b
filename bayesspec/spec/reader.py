"""YAML text to a plain tree.

The tree is built from the parser's events with a stack of its own, because libyaml's composer
recurses in C and deep nesting would crash the interpreter before any limit could be checked.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.reader import Reader

from bayesspec.errors import Code, Problem, SpecError, did_you_mean
from bayesspec.spec import limits
from bayesspec.spec.excerpts import SpecText
from bayesspec.spec.syntax import split_expression, syntax_problem
from bayesspec.spec.tree import Null, Tree

Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
MERGE_KEY = "<<"
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STANDARD_TAGS = frozenset(
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")
)


@dataclass(slots=True)
class _Collection:
    """A mapping or list that is still open. A mapping's items alternate key and value."""

    start: Any
    nodes_before: int = 0
    height: int = 1
    items: list[Any] = field(default_factory=list)
    events: list[Any] = field(default_factory=list)


def read_yaml(source: SpecText) -> tuple[Tree, list[Problem]]:
    """The tree, and the mistakes that leave it whole enough to check further."""
    if unprintable := Reader.NON_PRINTABLE.search(source.text):
        message = f"YAML does not allow the character U+{ord(unprintable[0]):04X}"
        problem = Problem("yaml", message)
        raise SpecError(source.point(problem, *source.position(unprintable.start())))
    builder = _Builder(source)
    try:
        tree = builder.build()
    except yaml.MarkedYAMLError as failure:
        builder.explain_stop()
        raise SpecError(*builder.splits or [syntax_problem(source, failure)]) from None
    if builder.splits:
        raise SpecError(*builder.splits)
    return tree, builder.repeats


class _Builder:
    def __init__(self, source: SpecText) -> None:
        self.source = source
        self.open = [_Collection(start=None)]  # the outermost holds the documents
        self.anchors: dict[str, tuple[Tree, int, int]] = {}  # value, nodes, height
        self.splits: list[Problem] = []
        self.repeats: list[Problem] = []

    def build(self) -> Tree:
        nodes, current = 0, self.open[-1]
        for event in iter(Loader(self.source.text).get_event, None):
            kind, value = type(event), None
            if kind is yaml.ScalarEvent:
                nodes += 1
                value = event.value
                if event.tag or event.anchor:
                    self._check_properties(event)
                if not event.style:
                    if value in _NULLS:
                        value = Null(value)
                    elif "(" in value and value.count("(") > value.count(")"):
                        self._note_split(event)
                if event.anchor:
                    self.anchors[event.anchor] = (value, 1, 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if event.tag or event.anchor:
                    self._check_properties(event)
                self.open.append(current := _Collection(event, nodes))
                if len(self.open) > limits.MAX_DEPTH:
                    raise self._refuse("limit", limits.TOO_DEEP, event)
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                nodes += 1
                closed = self.open.pop()
                current, event = self.open[-1], closed.start
                current.height = max(current.height, closed.height + 1)
                value = self._mapping(closed) if kind is yaml.MappingEndEvent else closed.items
                if event.anchor:
                    self.anchors[event.anchor] = (value, nodes - closed.nodes_before, closed.height)
            elif kind is yaml.AliasEvent:
                value, size = self._follow(event)
                nodes += size
            else:
                continue
            if nodes > limits.MAX_NODES:
                raise self._refuse("limit", limits.TOO_MANY_NODES, event, limits.USE_A_FILE)
            current.items.append(value)
            current.events.append(event)
        return self._only_document()

    def explain_stop(self) -> None:
        """The parser gave up: blame an unquoted expression if a bracket cut the last one short."""
        for collection in self.open[-2:]:
            last = collection.events[-1] if collection.events else None
            if self.splits or not isinstance(last, yaml.ScalarEvent) or last.style:
                continue
            end: Any = last.end_mark
            if last.value and self.source.line(end.line)[end.column : end.column + 1] == "[":
                self._note_split(last)

    def _only_document(self) -> Tree:
        stream = self.open[0]
        for value, event in zip(stream.items[1:], stream.events[1:], strict=True):
            if not isinstance(value, Null):
                hint = "keep one spec in each file"
                raise self._refuse("yaml", "a second document starts here", event, hint)
        tree: Tree = stream.items[0] if stream.items else Null("")
        return tree

    def _is_open(self, anchor: str | None) -> bool:
        return bool(anchor) and any(each.start.anchor == anchor for each in self.open[1:])

    def _follow(self, alias: Any) -> tuple[Tree, int]:
        name = alias.anchor
        if self._is_open(name):
            raise self._refuse("yaml", f"the alias *{name} is inside its own anchor", alias)
        if name not in self.anchors:
            message = f"no anchor &{name} comes before this alias{did_you_mean(name, self.anchors)}"
            raise self._refuse("yaml", message, alias)
        value, size, height = self.anchors[name]
        if len(self.open) + height > limits.MAX_DEPTH:
            raise self._refuse("limit", limits.TOO_DEEP, alias)
        self.open[-1].height = max(self.open[-1].height, height + 1)
        return value, size

    def _mapping(self, closed: _Collection) -> dict[str, Tree]:
        entries: dict[str, Tree] = {}
        inherited: dict[str, Tree] = {}
        for index in range(0, len(closed.items), 2):
            key, value, event = closed.items[index], closed.items[index + 1], closed.events[index]
            if not isinstance(key, str):
                raise self._refuse("yaml", "a key must be text, not a list or mapping", event)
            if type(value) is Null and not value and not self.splits:
                self._check_colon(event, closed)
            if key == MERGE_KEY and not getattr(event, "style", None):
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise self._refuse("yaml", "<< merges mappings, as in <<: *name", event)
                    inherited |= {k: v for k, v in parent.items() if k not in inherited}
            elif key not in entries:
                entries[str(key)] = value
            elif len(self.repeats) < limits.MAX_PROBLEMS:
                first = closed.events[2 * closed.items[::2].index(key)].start_mark.line + 1
                message = f"the key {key} is repeated; it first appears on line {first}"
                self.repeats += self._refuse("yaml", message, event).problems
        return inherited | entries if inherited else entries

    def _check_colon(self, key: Any, mapping: _Collection) -> None:
        """`{n: 1,000}` and `{n:20}` are valid YAML, but never what was meant."""
        after = self.source.line(key.end_mark.line)[key.end_mark.column :]
        if mapping.start.flow_style and not after.lstrip().startswith(":"):
            hint = "write key: value with a space, and put quotes round a value that holds a comma"
            raise self._refuse("yaml", "YAML reads this as a key with no value", key, hint)

    def _check_properties(self, event: Any) -> None:
        if event.anchor in self.anchors or self._is_open(event.anchor):
            raise self._refuse("yaml", f"the anchor &{event.anchor} is repeated", event)
        if event.tag and event.tag not in _STANDARD_TAGS:
            hint = "put quotes round text that starts with !; negation is written: not"
            raise self._refuse("yaml", f"the YAML tag {event.tag} has no meaning here", event, hint)

    def _note_split(self, scalar: Any) -> None:
        holder = self.open[-1].start
        if holder and holder.flow_style and len(self.splits) < limits.MAX_PROBLEMS:
            mark = scalar.start_mark
            if problem := split_expression(self.source, mark.line, mark.column):
                self.splits.append(problem)

    def _refuse(self, code: Code, message: str, event: Any, hint: str | None = None) -> SpecError:
        start, end = event.start_mark, event.end_mark
        width = end.column - start.column if end.line == start.line else 1
        problem = Problem(code, message, hint=hint)
        return SpecError(self.source.point(problem, start.line, start.column, width))
