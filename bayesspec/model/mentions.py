"""The names that a spec's text mentions, before anything is known about them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from bayesspec.errors import SpecError
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Expr, walk
from bayesspec.spec import Cases, Spec

ACROSS_ROWS = ("lag()", "sum()", "mean()", "sd()", "count()")


def _texts(entry: Any) -> list[str]:
    """Its texts, less the plain numbers that make up most of a probability table."""
    items, texts = [entry], []
    for item in items:  # the list grows as it is read
        if (kind := type(item)) is str:
            texts.append(item)
        elif kind is dict:
            items += item.values()
        elif kind is list or kind is tuple:
            items += item
        elif kind is Cases:
            items += item.given, item.cases
    return [text for text in texts if text.strip("0123456789.")]


def in_own_row(expr: Expr) -> frozenset[str]:
    """Less the names in lags, in reductions, and in what says how a row is censored."""
    if not isinstance(expr, Call) or not expr.names:
        return expr.names
    if expr.op in ACROSS_ROWS or (expr.op in ("min()", "max()") and len(expr.args) == 1):
        return frozenset()
    censors = expr.op.replace("_", "").casefold() == "censored()"
    return frozenset().union(*map(in_own_row, expr.args[:1] if censors else expr.args))


def mentioned(entry: Any, *, own_row: bool = False) -> set[str]:
    """Text that cannot be parsed mentions nothing: compiling it reports the mistake."""
    names: set[str] = set()
    for text in _texts(entry):
        with suppress(SpecError):
            names |= in_own_row(parse(text)) if own_row else parse(text).names
    return names


def through_definitions(spec: Spec, names: Iterable[str]) -> set[str]:
    """These names, and all that they are built from."""
    pending, reached = list(names), set()
    while pending:
        reached.add(name := pending.pop())
        space = spec.parameter_space.get(name)
        pending += mentioned([spec.define.get(name), space and space.predictors]) - reached
    return reached


def lag_lengths(spec: Spec) -> set[str]:
    """The names that say how far back the lags reach."""
    predictors = [space.predictors for space in spec.parameter_space.values()]
    texts = _texts([spec.sampling_model, spec.define, predictors])
    nodes = (node for text in texts if "lag" in text for node in walk(parse(text)))
    lags = (node for node in nodes if isinstance(node, Call) and node.op == "lag()")
    return {name for lag in lags for name in lag.args[-1].names}


def data_names(spec: Spec) -> set[str]:
    """Every name that the data might have to supply."""
    return used_names(spec) - {*spec.prior, *spec.define}


def used_names(spec: Spec) -> set[str]:
    """Every name that the model, or one of its scenarios, is built from."""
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
    return names
