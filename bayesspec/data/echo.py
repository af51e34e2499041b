"""Which columns can be written back as numbers with nothing lost: 12 can, 007 cannot."""

from enum import IntEnum

import polars as pl

from bayesspec.data.notation import TWO_READINGS, Notation
from bayesspec.data.series import as_text

_WHOLE = r"^-?(0|[1-9][0-9]{0,14})$"
_REAL = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?([eE][-+][0-9]{1,2})?$"


class Kind(IntEnum):
    """Ordered so that the largest among a column's parts suits them all."""

    WHOLE = 0
    REAL = 1
    TEXT = 2


def kind_of(series: pl.Series, notations: set[Notation]) -> Kind:
    if series.dtype.is_numeric():
        return Kind.WHOLE if series.dtype.is_integer() else Kind.REAL
    text = as_text(series)
    if text.str.contains(_WHOLE).all():
        return Kind.WHOLE
    if notations != {Notation()}:
        doubtful = text.filter(text.str.contains(TWO_READINGS)).str.slice(-4, 1).unique()
        roles = {n.comma if mark == "," else n.point for n in notations for mark in doubtful}
        if roles - {"decimal"}:
            return Kind.TEXT
        text = text.str.replace(",", ".", literal=True)
    return Kind.REAL if text.str.contains(_REAL).all() else Kind.TEXT


def as_kind(series: pl.Series, kind: Kind) -> pl.Series:
    if kind == Kind.TEXT:
        return as_text(series)
    if kind == Kind.WHOLE:
        return series if series.dtype.is_integer() else series.cast(pl.Int64)
    if series.dtype == pl.String:
        series = series.str.replace(",", ".", literal=True)
    return series.cast(pl.Float64)
