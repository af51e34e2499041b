"""The names that a spec's text mentions, before anything is known about them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bayesspec.errors import SpecError
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Expr
from bayesspec.spec import Cases, Spec


def _texts(entry: Any) -> Iterator[str]:
    """Its texts, less the plain numbers that make up most of a probability table."""
    pending = [entry]
    while pending:
        kind = type(item := pending.pop())
        if kind is str:
            if item.strip("0123456789."):
                yield item
        elif kind is dict:
            pending.extend(item.values())
        elif kind is list or kind is tuple:
            pending.extend(item)
        elif kind is Cases:
            pending += [item.given, item.cases]


def _outside_lags(expr: Expr) -> frozenset[str]:
    if not isinstance(expr, Call) or not expr.names:
        return expr.names
    return frozenset().union(*map(_outside_lags, expr.args if expr.op != "lag()" else ()))


def mentioned(entry: Any, *, in_lags: bool = True) -> set[str]:
    """Text that cannot be parsed mentions nothing: compiling it reports the mistake."""
    names: set[str] = set()
    for text in _texts(entry):
        with suppress(SpecError):
            names |= parse(text).names if in_lags else _outside_lags(parse(text))
    return names


def data_names(spec: Spec) -> set[str]:
    """Every name that the data might have to supply."""
    spaces = [*spec.parameter_space.values(), *spec.sample_space.values()]
    tables = spec.sensitivity.values() if isinstance(spec.sensitivity, dict) else ()
    scenarios = [view for table in tables for view in (table.scenarios or {}).values()]
    names = mentioned(
        [
            [spec.define, spec.prior, spec.sampling_model],
            [[view.define, view.prior, view.sampling_model] for view in scenarios],
            [[space.lower, space.upper, space.predictors] for space in spaces],
        ]
    )
    names.update(spec.sampling_model, spec.for_each or (), filter(None, [spec.report.updates]))
    names.update(column for space in spaces for column in space.per or ())
    return names - {*spec.prior, *spec.define}
