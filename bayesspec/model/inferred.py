"""What a model implies without saying so. Each finding is a warning."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.ranges import Range
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, number
from bayesspec.model.context import UnlikeBounds
from bayesspec.model.ir import Variable, Written
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import truncated
from bayesspec.model.support import is_discrete, ranges_of, support


class _Need(NamedTuple):
    """What one mention of a parameter asks of it."""

    role: str
    positive: Expr  # whether it must be, which may differ by record
    is_share: bool
    always: bool  # and not only in some case
    element: float | None = None  # its position, where only one is mentioned


def infer_bounds(scope: Scope, calls: list[Written]) -> list[tuple[str, str]]:
    """A parameter that is used as an sd, a rate or a probability can take only such values."""
    variables, notes = scope.variables, []
    free = {name for name, own in variables.items() if own.role == "parameter" and not own.discrete}
    for name, needs in _needs(calls, free, scope).items():
        each = _by_element(needs, variables[name])
        positives = [_binding([need for need in own if need.positive != ZERO], own) for own in each]
        shares = [_binding([need for need in own if need.is_share], own) for own in each]
        positive, share = (next(filter(None, roles), None) for roles in (positives, shares))
        low, high = _range(variables[name], scope) if positive else (0, 1)
        lower = _bound(positives, 0, -np.inf) if not low >= 0 else None
        upper = _bound(shares, 1, np.inf) if share and not high <= 1 else None
        tests = [_is_positive(own) for own in each]
        by_record = Call("vector", *tests) if lower and any(x.names for x in tests) else None
        if lower or upper:
            dist = truncated(variables[name].dist, None if by_record else lower, upper)
            update = {"dist": dist, "positive": by_record}
            variables[name] = variables[name].model_copy(update=update)
        if low < 0 or (share and high > 1):
            role, span = (share, "[0, 1]") if upper else (positive, "positive values")
            subject = name if all(positives) else f"an element of {name}"
            message = f"{subject} is {role}, so its prior is truncated to {span}"
            message += " in each record where the other factor is positive" if by_record else ""
            notes.append(("inferred_bound", message))
    return notes


def with_record_bound(variable: Variable, known: Mapping[str, Expr]) -> Variable:
    """With the bound that these records' own data implies."""
    if variable.positive is None:
        return variable
    tests = np.atleast_2d(evaluate(fold(variable.positive, known), {})) == 1
    if (differs := (tests != tests[0]).any(axis=1)).any():
        raise UnlikeBounds(differs)
    dist = truncated(variable.dist, _bound(tests[0].tolist(), 0, -np.inf), None)
    return variable.model_copy(update={"dist": dist}) if tests.any() else variable


def _by_element(needs: list[_Need], variable: Variable) -> list[list[_Need]]:
    """One list serves every element, unless some are mentioned by themselves."""
    count = len(variable.elements or "1") if any(n.element is not None for n in needs) else 1
    return [[need for need in needs if need.element in (None, k)] for k in range(count)]


def _bound(roles: Sequence[object], end: float, otherwise: float) -> Expr:
    return Constant(end if all(roles) else np.array([end if own else otherwise for own in roles]))


def _needs(calls: list[Written], free: set[str], scope: Scope) -> dict[str, list[_Need]]:
    found = defaultdict(list)
    for written in calls:
        if written.path[0] == "report":  # a question changes no answer
            continue
        for name in written.guard.names & free if written.guard else ():
            found[name].append(_Need("", ZERO, False, False))
        for key, arg in written.args.items():
            for name, slope, always, element in _mentions(arg, free, written.guard is None):
                negative, large, half = written.form.arguments[key].holds(np.array([-1, 2, 0.5]))
                is_direct, role = slope == ONE, f"{written.family}'s {key}"
                positive: Expr = ZERO
                if half and not negative and (is_direct or written.path[0] == "sampling_model"):
                    positive = ONE if is_direct else _is_scale(slope, scope)
                share = positive == ONE and is_direct and not large
                role = role if is_direct else f"a factor of {role}"
                found[name].append(_Need(role, positive, share, always, element))
    return found


def _mentions(
    arg: Expr, free: set[str], always: bool
) -> Iterator[tuple[str, Expr | None, bool, float | None]]:
    """Each parameter, with its coefficient where the whole argument is a multiple of it."""
    if isinstance(arg, Call) and arg.op == "if":
        yield from ((name, None, always, None) for name in arg.args[0].names & free)
        for option in arg.args[1:]:
            yield from _mentions(option, free, False)
        return
    for name in sorted(arg.names & free):
        match linear_form(arg, {name}):
            case LinearForm(offset, ((slope, Name()),)) if offset == ZERO:
                yield name, slope, always, None
            case LinearForm(offset, ((slope, Call(op="take", args=(_, place))),)) if offset == ZERO:
                yield name, slope, always, number(place)
            case _:
                yield name, None, always, None


def _is_scale(slope: Expr | None, scope: Scope) -> Expr:
    """The test that it is sometimes positive, and never negative."""
    if slope is None or not slope.names.isdisjoint(scope.unknowns):
        return ZERO
    least, greatest = (Call(op, slope, Constant(np.ones(1))) for op in ("least", "greatest"))
    test = Call("and", Call(">", greatest, ZERO), Call(">=", least, ZERO))
    with suppress(SpecError):  # binding says what is wrong with a cell
        if not scope.differs_by_record(slope.names):
            return ONE if (scope.evaluate(test) == 1).all() else ZERO
    return test


def _is_positive(needs: list[_Need]) -> Expr:
    """The test that `_binding` makes, for a record to make on its own data."""
    tests = [need.positive for need in needs if need.always]
    if ONE in tests or not needs:
        return ONE if needs else ZERO
    return fold(Call("or", Call("and", *[need.positive for need in needs]), *tests), {})


def _binding(some: list[_Need], every: list[_Need]) -> str | None:
    """What only some cases need is binding if no other mention would allow more."""
    if some and (len(some) == len(every) or any(need.always for need in some)):
        return some[0].role
    return None


def _range(variable: Variable, scope: Scope) -> Range:
    """NaN at an end that differs by record."""
    ends = []
    for side, end in enumerate(support(variable.dist)):
        if not end.names.isdisjoint(scope.unknowns):
            ends.append(ranges_of(scope.variables)[variable.name][side])
        elif not end.names <= scope.columns.inputs.keys() or scope.differs_by_record(end.names):
            ends.append(np.nan)
        else:
            ends.append(float((np.min, np.max)[side](scope.evaluate(end))))
    return ends[0], ends[1]


def counts_against_densities(scope: Scope) -> list[tuple[str, str]]:
    """A probability outweighs any density, so such hypotheses are settled whatever the fit."""
    notes = []
    for name, variable in scope.variables.items():
        dist = variable.dist
        if variable.value is None or dist.family != "Cases":
            continue
        kinds = {is_discrete(leaf) for leaf in dist.leaves() if leaf.family != "Fixed"}
        if len(kinds) == 2 and not dist.args["selector"].names.isdisjoint(scope.unknowns):
            message = (
                f"{name} is a count in some cases and continuous in others, so a whole number "
                "rules out the continuous ones; if it was rounded, use Censored with `until`"
            )
            notes.append(("count_against_density", message))
    return notes
