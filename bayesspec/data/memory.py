"""Tables from values that are already in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bayesspec.data.cells import Cells, NumberCells, TextCells, cell_text
from bayesspec.data.table import Part, Table
from bayesspec.errors import error
lazy from bayesspec.data.series import SeriesCells, tidy

_ORIGIN = "data"


def inline_table(mapping: Mapping[str, Any]) -> Table:
    """Values written in a spec. Their names are the spec's own, so `n` is not `N`."""
    return _table(mapping.items(), exact_names=True)


def frame_table(frame: Any) -> Table:
    """A polars or pandas frame, or a mapping of arrays."""
    if hasattr(frame, "collect"):
        frame = frame.collect()
    if hasattr(frame, "get_columns"):
        return _table((column.name, column) for column in frame.get_columns())
    if hasattr(frame, "items") and getattr(frame, "ndim", 2) == 2:
        return _table(frame.items())
    kind = type(frame).__name__
    raise error("data", f"data must be a data frame or a mapping of names to columns, not a {kind}")


def _table(items: Iterable[tuple[Any, Any]], exact_names: bool = False) -> Table:
    columns: dict[str, Cells] = {}
    scalars = set()
    for key, values in items:
        name = str(key)
        if name in columns:
            raise error("data", f"the data has two columns named {name}")
        if isinstance(values, np.ndarray) and values.ndim == 0:
            values = values[()]
        if isinstance(values, str) or not isinstance(values, Iterable):
            scalars.add(name)
            values = [values]
        columns[name] = _cells(name, values)
    longest = max((len(cells) for name, cells in columns.items() if name not in scalars), default=0)
    rows = np.arange(1, longest + 1)
    return Table(_ORIGIN, columns, rows, (Part(_ORIGIN),), (), frozenset(scalars), exact_names)


def _cells(name: str, values: Any) -> Cells:
    if getattr(values, "ndim", 1) != 1 or isinstance(values, Mapping | set):
        raise error("data", f"{name} must be a value or a flat list of values")
    if type(values).__module__.startswith("polars"):
        return SeriesCells(tidy(values))
    if hasattr(values, "isna"):  # pandas, whose own types have several spellings of empty
        is_numpy = isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"
        values = (
            values.to_numpy() if is_numpy else values.astype(object).where(values.notna(), None)
        )
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return NumberCells(values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        values = values.astype("datetime64[us]")  # finer units come out as bare integers
    return TextCells([x.strip() or None if type(x) is str else cell_text(x) for x in values])
