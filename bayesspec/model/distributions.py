"""Compile a distribution in any of its three forms: a call, a table or cases."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesspec.data.notation import plain_numbers
from bayesspec.errors import KeyPath, SpecError, did_you_mean, error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.ranges import value_range
from bayesspec.expressions.tree import ZERO, Call, Constant, Expr, Name, number
from bayesspec.model.axes import label_of, number_of, numbers_of
from bayesspec.model.calls import CallCompiler, Compiled
from bayesspec.model.ir import Dist, Levels, Variable
from bayesspec.model.scope import Scope
from bayesspec.model.simplexes import picked_dirichlet
from bayesspec.model.support import ranges_of, support
from bayesspec.spec import Cases

TABLE_SLACK = 1e-6  # a table that is this close to 1, as rounded thirds are, is rescaled


def compile_distribution(entry: Any, calls: CallCompiler) -> Compiled:
    try:
        if isinstance(entry, str):
            return calls.call(parse(entry), outermost=calls.guard is None)
        if isinstance(entry, Cases):
            given, cases = entry.given, entry.cases
            table = _probability_table(given, cases, calls)
            return table or _cases(given, cases, calls, (*calls.path, "cases"))
        if calls.guard is None and (table := _probability_table([], entry, calls)):
            return table
        shares = [calls.argument(parse(text), "a probability") for text in entry.values()]
        plain = [x for share in shares if (x := number(share)) is not None]
        if len(plain) == len(shares):
            _check_total(plain)
            shares = [Constant(x / sum(plain)) for x in plain]
        return calls.table(shares, tuple(entry))
    except SpecError as failure:
        raise failure.at(calls.path) from None


def _check_total(shares: list[float]) -> None:
    if min(shares, default=0) < 0:
        raise error("spec", f"a probability cannot be negative, but one is {min(shares):g}")
    if abs(sum(shares) - 1) > TABLE_SLACK:
        hint = "a fraction such as 1/3 is exact" if abs(sum(shares) - 1) < 0.02 else None
        raise error("spec", f"the probabilities sum to {sum(shares):.10g}, not 1", hint=hint)


def _selector(name: str, keys: Levels, calls: CallCompiler) -> Expr:
    """The position of the given value among the cases' keys."""
    scope, context = calls.scope, calls.context
    if scope.column(Name(name), context) is None and name not in context.per:
        _check_cases_cover(name, keys, calls)
    selector = scope.label(Name(name), keys, f"`cases` of {name}", context)
    return calls.fit(selector, f"given: {name}")


def _check_cases_cover(name: str, keys: Levels, calls: CallCompiler) -> None:
    given = calls.scope.resolve(Name(name), calls.context)
    variable = calls.scope.variables.get(name)
    if variable is not None and not variable.discrete:
        hint = f'define a label, as in `side: \'"high" if {name} > 0 else "low"\'`, and give that'
        raise error("spec", f"cases cannot be given {name}, which is continuous", hint=hint)
    if given.labels is None:
        covered = {number_of(key) for key in keys}
        for value in _possible_values(variable, calls.scope, len(keys) + 1) if variable else ():
            if value not in covered:
                raise error("spec", f"there is no case for {name} = {label_of(value)}")
        return
    for key in keys:
        if key not in given.labels:
            message = f"{name} has no value {key}{did_you_mean(key, given.labels)}"
            raise error("spec", message, (*calls.path, "cases", key))
    if absent := [label for label in given.labels if label not in keys]:
        raise error("spec", f"there is no case for {name} = {absent[0]}")


def _possible_values(variable: Variable, scope: Scope, most: int) -> list[float]:
    """The first few values of a numeric variable."""
    leaves = [variable.dist] if variable.dist.values else list(variable.dist.leaves())
    if all(leaf.values or leaf.family == "Fixed" for leaf in leaves):
        fixed = [number(leaf.args["value"]) for leaf in leaves if leaf.family == "Fixed"]
        return [x for leaf in leaves for x in leaf.values or ()] + [
            x for x in fixed if x is not None
        ]
    ranges = ranges_of(scope.variables)
    low, high = (
        value_range(end, ranges)[side]
        if end.names & set(ranges)
        else float(pick(scope.evaluate(end)))
        for side, (end, pick) in enumerate(
            zip(support(variable.dist), (np.min, np.max), strict=True)
        )
    )
    return [low + k for k in range(most) if low + k <= high]


def _cases(
    given: list[str], cases: Mapping[str, Any], calls: CallCompiler, stem: KeyPath
) -> Compiled:
    selector = _selector(given[0], tuple(cases), calls)
    path, guard = calls.path, calls.guard
    parts = []
    for position, (key, entry) in enumerate(cases.items()):
        here = Call("==", selector, Constant(position))
        calls.guard = here if guard is None else Call("and", guard, here)
        calls.path = (*stem, key)
        parts.append(
            _cases(given[1:], entry, calls, calls.path)
            if given[1:]
            else compile_distribution(entry, calls)
        )
    calls.path, calls.guard = path, guard
    if len({part.elements and part.elements.levels for part in parts}) > 1:
        raise error("spec", "every case must have the same levels, in the same order")
    if parts[0].elements and calls.context.kind == "prior":
        if any(part.dist.family != "Dirichlet" for part in parts):
            raise error("unsupported", "the cases of a prior cannot hold a Multinomial")
        return Compiled(
            picked_dirichlet(selector, [x.dist for x in parts]), None, parts[0].elements
        )
    labels = tuple(dict.fromkeys(label for part in parts for label in part.labels or ()))
    if labels and not all(part.labels for part in parts):
        raise error("spec", "some cases give labels and others give numbers")
    dists = tuple(_over(part.dist, part.labels or (), labels) for part in parts)
    dist = Dist(family="Cases", args={"selector": selector}, parts=dists)
    return Compiled(dist, labels or None, parts[0].elements)


def _over(dist: Dist, own: Levels, labels: Levels) -> Dist:
    """A distribution over some labels, as one over all of them."""
    if own == labels:
        return dist
    if dist.family == "Cases":
        parts = tuple(_over(part, own, labels) for part in dist.parts)
        return dist.model_copy(update={"parts": parts})
    order = [own.index(label) if label in own else -1 for label in labels]
    shares = [ZERO if k < 0 else Call("column", dist.args["p"], Constant(k)) for k in order]
    values = tuple(map(float, range(len(labels))))
    return Dist(family="Categorical", args={"p": Call("stack", *shares)}, values=values)


def _probability_table(given: list[str], cases: Any, calls: CallCompiler) -> Compiled | None:
    """Cases that all end in tables of plain numbers, laid out alike, as one array."""
    layer: list[Any] = [cases]
    keys: list[Levels] = []
    for _ in range(len(given) + 1):
        first = layer[0]
        if set(map(type, layer)) != {dict} or set(map(len, layer)) != {len(first)}:
            return None
        keys.append(tuple(first))
        layer = [node.get(key, "") for node in layer for key in first]
    labels = keys.pop()
    if set(map(type, layer)) != {str} or not (numbers := plain_numbers(layer)):
        return None
    table = np.array(numbers).reshape(*map(len, keys), len(labels))
    totals = np.add.reduce(table, axis=-1, keepdims=True)
    are_whole = all(abs(total - 1) <= TABLE_SLACK for total in totals.ravel().tolist())
    if not are_whole or min(numbers) < 0 or numbers_of(labels):
        return None  # case by case, the mistake is found with its place
    selectors = [_selector(name, own, calls) for name, own in zip(given, keys, strict=True)]
    shares = Call("table_row", Constant(table / totals), *selectors)
    values = tuple(map(float, range(len(labels))))
    return Compiled(Dist(family="Categorical", args={"p": shares}, values=values), labels)
