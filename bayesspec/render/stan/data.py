"""The data block, and the JSON that fills it."""

import math
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import FUNCTIONS, REDUCTIONS
from bayesspec.expressions.show import show
from bayesspec.expressions.tree import Call, Expr, Name
from bayesspec.render.stan.names import Names, comment

_LARGEST_INT = 2**31 - 1


class DataBlock:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.lines: list[str] = []
        self.values: dict[str, Any] = {}
        self.types: dict[str, str] = {}  # without sizes, as a function's arguments are declared
        self._declared: dict[tuple[object, ...], str] = {}
        self._sizes: dict[int, str] = {}

    def size(self, length: int, wanted: str = "N") -> str:
        if length not in self._sizes:
            self._sizes[length] = self._add(wanted, "int<lower=1>", "int", length, "")
        return self._sizes[length]

    def declare(self, values: Array, origin: Expr, kind: str) -> str:
        """`kind` is real, int, or index: an int that counts from 1."""
        key = (origin, kind, values.shape, values.tobytes())
        if key not in self._declared:
            sizes = ", ".join(map(self.size, values.shape))
            if kind == "real":
                bare = ("real", "vector", "matrix")[values.ndim]
                declared, cells = f"{bare}[{sizes}]" if sizes else bare, _reals(values)
            else:
                bare, declared = (f"array[{n}] int" if sizes else "int" for n in ("", sizes))
                cells = _integers(values + (kind == "index"), origin)
            note = "" if isinstance(origin, Name) else show(origin)
            self._declared[key] = self._add(_stem(origin), declared, bare, cells, note)
        return self._declared[key]

    def _add(self, wanted: str, declared: str, bare: str, value: Any, note: str) -> str:
        name = self.names.new(wanted)
        note = note or (wanted if name != wanted and wanted != "N" else "")
        self.lines.append(f"{declared} {name};" + (f"  {comment(note)}" if note else ""))
        self.values[name], self.types[name] = value, bare
        return name


def _stem(origin: Expr) -> str:
    if not isinstance(origin, Call):
        return origin.name if isinstance(origin, Name) else "values"
    if origin.op == "design":
        return "X"
    if origin.op in (*FUNCTIONS, *REDUCTIONS, "lag"):
        return f"{origin.op}_{_stem(origin.args[0])}"
    return "_".join(["from", *sorted(origin.names)[:2]])


def _reals(values: Array) -> Any:
    """Strict JSON has no word for an empty cell or an infinity, so Stan reads these as text."""
    if np.isfinite(values).all():
        return values.tolist()
    cells = values.astype(object)
    for test, text in ((np.isnan, "NaN"), (np.isposinf, "Inf"), (np.isneginf, "-Inf")):
        cells[test(values)] = text
    return cells.tolist()


def _integers(values: Array, origin: Expr) -> Any:
    """A cell that is no whole number is one that the program tests for and passes over."""
    values = np.nan_to_num(values, nan=1, posinf=1, neginf=1)
    if (largest := float(np.abs(values).max())) > _LARGEST_INT:
        message = f"{show(origin)} reaches {math.floor(largest):,}, but Stan's counts end at 2^31"
        raise error("unsupported", message, ("data",))
    return np.floor(values).astype(np.int64).tolist()
