"""Apply `parameter_space`: a parameter's elements, and what restricts its values."""

import math
from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import did_you_mean, error
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import (
    INFINITY,
    MINUS_INFINITY,
    Call,
    Constant,
    Expr,
    Name,
    number,
)
from bayesspec.model.axes import Axis, label_of, positions_among
from bayesspec.model.calls import CallCompiler, Compiled
from bayesspec.model.context import NeedsNumber
from bayesspec.model.ir import Dist, Levels
from bayesspec.model.scope import Scope
from bayesspec.model.support import improper_form, is_discrete, listed_values, support
from bayesspec.spec import Space

MAX_VALUES = 5_000_000


def elements_of(name: str, space: Space, scope: Scope) -> Axis | None:
    if space.per:
        earlier = scope.columns.dataset.earlier.get(tuple(space.per), ())
        levels = tuple(dict.fromkeys([*earlier, *levels_of(space.per, scope)]))
    elif space.predictors:
        levels = _declare_predictors(name, space.predictors, scope)
    else:
        return None
    if not levels:
        why = f"{' and '.join(space.per or space.predictors or ())} must hold a label"
        why += "" if space.per else " other than the first, which is the baseline"
        for supply in scope.columns.dataset.supplies:
            if not len(supply.table.rows) and (supply.table.paths or supply.dropped):
                left = "once `missing: drop` has left some out" * bool(supply.dropped)
                why = f"{supply.table.origin} has no rows {left or 'below its header'}"
        raise error("data", f"{name} has no elements: {why}")
    return Axis(name, len(levels), levels)


def column_labels(name: str, scope: Scope) -> tuple[Array, Levels]:
    """Codes and levels of a data column, or of a definition built from data."""
    if column := scope.column(Name(name), scope.rows):
        return scope.columns.labels(column)
    if name not in scope.definitions:
        nearest = did_you_mean(name, scope.columns.dataset.names())
        raise error("spec", f"the data has no column {name}{nearest}", fragment=name)
    typed = scope.resolve(Name(name), scope.rows)
    if typed.expr.names & set(scope.unknowns):
        raise error("spec", f"{name} depends on a parameter, so it is not a column")
    cells = scope.evaluate(typed.expr).ravel()
    found = {value: i for i, value in enumerate(dict.fromkeys(cells[~np.isnan(cells)].tolist()))}
    levels = tuple(typed.labels[int(x)] if typed.labels else label_of(x) for x in found)
    return np.array([found.get(cell, -1) for cell in cells.tolist()]), levels


def levels_of(columns: list[str], scope: Scope) -> Levels:
    """The union of the columns' levels, in the order met when reading row by row."""
    coded = [column_labels(column, scope) for column in columns]
    if len(coded) == 1:
        return coded[0][1]
    sightings = [
        (int(row), order, levels[code])
        for order, (codes, levels) in enumerate(coded)
        for code, row in zip(*np.unique(codes, return_index=True), strict=True)
        if code >= 0
    ]
    return tuple(dict.fromkeys(label for *_, label in sorted(sightings)))


def _declare_predictors(name: str, texts: list[str], scope: Scope) -> Levels:
    predictors: dict[str, Expr] = {}
    if len(set(texts)) < len(texts):
        raise error("spec", f"{name} lists a predictor twice")
    for text in texts:
        node = parse(text)
        if (levels := predictor_levels(node, scope)) is None:
            if scope.number(node, scope.rows).expr.names & set(scope.unknowns):
                raise error("spec", f"the predictor {text} depends on a parameter", fragment=text)
            predictors[text] = node
            continue
        scope.predictor_levels[node.identity] = levels
        for position, level in enumerate(levels[1:], start=1):
            predictors[f"{text}={level}"] = Call("[level]", node, Constant(position))
    scope.predictors[name] = list(predictors.values())
    return tuple(predictors)


def predictor_levels(node: Expr, scope: Scope) -> Levels | None:
    """The labels of a text predictor. Numbers with a stray word among them are not one."""
    if not isinstance(node, Name):
        return None
    if column := scope.column(node, scope.rows):
        if column.header is None or not scope.columns.is_text(column):
            return None
        numbers, complaints = scope.columns.table(column).bad_numbers(column.header)
        if len(complaints) < np.count_nonzero(~np.isnan(numbers)):
            return None
    elif scope.resolve(node, scope.rows).labels is None:
        return None
    shared = scope.columns.dataset.predictor_labels.get(node.name, ())
    own = dict.fromkeys([*shared[:1], *column_labels(node.name, scope)[1]])  # the baseline stays
    return tuple(dict.fromkeys([*(label for label in shared if label in own), *own]))


def bounds_of(space: Space, calls: CallCompiler) -> list[Expr | None]:
    return [
        None if text is None or text.replace(".", "").lower() in endless else
        calls.argument(parse(text), "a bound")
        for text, endless in ((space.lower, ["-inf"]), (space.upper, ["inf", "+inf"]))
    ]  # fmt: skip


def truncated(dist: Dist, lower: Expr | None, upper: Expr | None) -> Dist:
    """The prior within some bounds, case by case. A bound that cuts nothing is left out."""
    if lower is None and upper is None:
        return dist
    if dist.family == "Cases":
        parts = tuple(truncated(part, lower, upper) for part in dist.parts)
        return Dist(family="Cases", args=dist.args, parts=parts)
    own_lower, own_upper = support(dist)
    if lower is None or _at_most(lower, own_lower):
        lower = MINUS_INFINITY
    if upper is None or _at_most(own_upper, upper):
        upper = INFINITY
    if lower is MINUS_INFINITY and upper is INFINITY:
        return dist
    if dist.family in ("Dirichlet", "GPrior"):
        raise error("unsupported", f"a {dist.family} cannot be restricted by bounds")
    return Dist(family="Truncated", args={"lower": lower, "upper": upper}, parts=(dist,))


def _at_most(left: Expr, right: Expr) -> bool:
    low, high = number(fold(left, {})), number(fold(right, {}))
    return low is not None and high is not None and low <= high


def on_values(compiled: Compiled, texts: list[str], scope: Scope) -> Compiled:
    """The prior, normalised over a finite list."""
    dist, labels = compiled.dist, compiled.labels
    if labels is None and dist.family == "Flat" and not _are_numbers(texts, scope):
        labels = tuple(texts)
    if labels is not None:
        points = [float(k) for k in positions_among(tuple(texts), labels, "the prior")]
    else:
        points = [float(scope.constant(parse(text), "each value")[0]) for text in texts]
    if len(set(points)) < len(points):
        raise error("spec", "`values` lists a value twice")
    if dist.values is not None and set(dist.values) == set(points):
        return compiled
    return replace(compiled, dist=_normalised(dist, tuple(sorted(points))), labels=labels)


def _normalised(dist: Dist, points: tuple[float, ...]) -> Dist:
    return Dist(family="OnValues", parts=(_without_densities(dist, points),), values=points)


def _without_densities(dist: Dist, points: tuple[float, ...]) -> Dist:
    """A density beside point masses goes onto the points first, or it would lose theirs."""
    if len(set(map(is_discrete, dist.leaves()))) == 1:
        return dist
    parts = tuple(
        _without_densities(part, points)
        if any(map(is_discrete, part.leaves()))
        else _normalised(part, points)
        for part in dist.parts
    )
    return Dist(family=dist.family, args=dist.args, parts=parts)


def _are_numbers(texts: list[str], scope: Scope) -> bool:
    return all(text[:1] in "0123456789+-." or text in scope.definitions for text in texts)


def on_integers(dist: Dist, scope: Scope) -> Dist:
    if dist.family == "Cases" and is_discrete(dist):
        return dist.model_copy(update={"parts": tuple(on_integers(x, scope) for x in dist.parts)})
    fractions = any((own % 1).any() for own in map(listed_values, dist.leaves()) if own is not None)
    if (is_discrete(dist) and not fractions) or improper_form(dist):
        return dist
    lower, upper = support(dist)
    if (lower.names | upper.names) & scope.swept:
        raise NeedsNumber
    ends = [
        math.nan if e.names & set(scope.unknowns) else scope.evaluate(e) for e in (lower, upper)
    ]
    low, high = np.ceil(np.min(ends[0])), np.floor(np.max(ends[1]))
    if not math.isfinite(high - low):
        hint = "give it fixed `lower` and `upper`, or a prior on counts such as NegativeBinomial"
        raise error("unsupported", "a continuous prior on integers needs both bounds", hint=hint)
    if not 0 <= high - low < MAX_VALUES:
        raise error("limit", f"an integer range must hold from 1 to {MAX_VALUES:,} values")
    return _normalised(dist, tuple(np.arange(low, high + 1).tolist()))
