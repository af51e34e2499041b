"""The plain form of a spec: mappings, lists and text. Python values are brought to it here."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from os import PathLike
from typing import Any

from bayesspec.errors import KeyPath, error
from bayesspec.spec import limits

type Tree = str | list[Tree] | dict[str, Tree]
_PLAIN = frozenset({float, int, str})  # nearly all of a large spec, so they are taken in passing


class Null(str):
    """An unquoted `null`, `~` or nothing: a label keeps the text, elsewhere it means absent."""

    __slots__ = ()


def tree_from_python(root: object) -> Tree:
    nodes = 0

    def convert(value: Any, path: KeyPath) -> Tree:
        nonlocal nodes
        nodes += 1
        if nodes > limits.MAX_NODES:
            raise error("limit", limits.TOO_MANY_NODES, path[:2], hint="pass long columns as data=")
        if len(path) > limits.MAX_DEPTH:
            raise error("limit", limits.TOO_DEEP, path[:2])
        if type(value) is dict or isinstance(value := _without_numpy(value), Mapping):
            entries: dict[str, Tree] = {}
            for key, item in value.items():
                name = key if type(key) is str else str(_text(_without_numpy(key), path))
                if name in entries:
                    raise error("spec", f"the key {name} is repeated", (*path, name))
                if type(item) in _PLAIN and item == item:
                    entries[name], nodes = str(item), nodes + 1
                else:
                    entries[name] = convert(item, (*path, name))
            return entries
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | set | frozenset):
            items = list(islice(value, limits.MAX_NODES - nodes + 1))
            if len(items) <= limits.MAX_NODES - nodes and _PLAIN.issuperset(map(type, items)):
                texts: list[Tree] = list(map(str, items))
                if "nan" not in texts:
                    nodes += len(texts)
                    return texts
            return [convert(item, (*path, k)) for k, item in enumerate(items)]
        return _text(value, path)

    return convert(root, ())


def _without_numpy(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _text(value: object, path: KeyPath) -> str:
    if value is None:
        return Null("null")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and math.isnan(value):
        return Null("nan")
    if isinstance(value, str | int | float | Decimal | Fraction | PathLike):
        return str(value)
    raise error("spec", f"a spec cannot hold a value of type {type(value).__name__}", path)
