"""What a model implies without saying so. Each finding is a warning."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bayesspec.errors import SpecError
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, number
from bayesspec.model.ir import Variable, Written
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import truncated
from bayesspec.model.support import is_discrete, ranges_of, support


class _Need(NamedTuple):
    """What one mention of a parameter asks of it."""

    role: str
    is_positive: bool
    is_share: bool
    always: bool  # and not only in some case
    element: float | None = None  # its position, where only one is mentioned


def infer_bounds(scope: Scope, calls: list[Written]) -> list[tuple[str, str]]:
    """A parameter that is used as an sd, a rate or a probability can take only such values."""
    variables, notes = scope.variables, []
    free = {name for name, own in variables.items() if own.role == "parameter" and not own.discrete}
    for name, needs in _needs(calls, free, scope).items():
        each = _by_element(needs, variables[name])
        positives = [_binding([need for need in own if need.is_positive], own) for own in each]
        shares = [_binding([need for need in own if need.is_share], own) for own in each]
        positive, share = (next(filter(None, roles), None) for roles in (positives, shares))
        low, high = _range(variables[name], scope) if positive else (0, 1)
        lower = _bound(positives, 0, -np.inf) if not low >= 0 else None
        upper = _bound(shares, 1, np.inf) if share and not high <= 1 else None
        if lower or upper:
            dist = truncated(variables[name].dist, lower, upper)
            variables[name] = variables[name].model_copy(update={"dist": dist})
        if low < 0 or (share and high > 1):
            role, span = (share, "[0, 1]") if upper else (positive, "positive values")
            subject = name if all(positives) else f"an element of {name}"
            message = f"{subject} is {role}, so its prior is truncated to {span}"
            notes.append(("inferred_bound", message))
    return notes


def _by_element(needs: list[_Need], variable: Variable) -> list[list[_Need]]:
    """One list serves every element, unless some are mentioned by themselves."""
    count = len(variable.elements or "1") if any(n.element is not None for n in needs) else 1
    return [[need for need in needs if need.element in (None, k)] for k in range(count)]


def _bound(roles: list[str | None], end: float, otherwise: float) -> Expr:
    return Constant(end if all(roles) else np.array([end if own else otherwise for own in roles]))


def _needs(calls: list[Written], free: set[str], scope: Scope) -> dict[str, list[_Need]]:
    found = defaultdict(list)
    for written in calls:
        if written.path[0] == "report":  # a question changes no answer
            continue
        for name in written.guard.names & free if written.guard else ():
            found[name].append(_Need("", False, False, False))
        for key, arg in written.args.items():
            for name, slope, always, element in _mentions(arg, free, written.guard is None):
                negative, large, half = written.form.arguments[key].holds(np.array([-1, 2, 0.5]))
                is_direct, role = slope == ONE, f"{written.family}'s {key}"
                is_scaled = written.path[0] == "sampling_model" and _is_scale(slope, scope)
                positive = half and not negative and (is_direct or is_scaled)
                share = positive and is_direct and not large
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


def _is_scale(slope: Expr | None, scope: Scope) -> bool:
    """Whether it is sometimes positive, and never negative.

    Data that differs by record is taken to be positive.
    """
    if slope is None or not slope.names.isdisjoint(scope.unknowns):
        return False
    with suppress(SpecError):  # binding says what is wrong with a cell
        if not scope.differs_by_record(slope.names):
            values = scope.evaluate(slope)
            return bool((values > 0).any() and not (values < 0).any())
    return value_range(slope, dict.fromkeys(slope.names, (np.finfo(float).tiny, np.inf)))[0] >= 0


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
