"""Compile and fit `Elicit`'s statements, which may differ by element and by record."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import KeyPath, SpecError, error
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.families import FAMILIES, elicit
from bayesspec.model.axes import Typed, brief_list, numbers_of
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Elicitation, Model
lazy from bayesspec.model.calls import CallCompiler

type Statement = str | float  # lower, upper, mass or mean; or the probability of a quantile


def elicited_arguments(family: str, given: dict[str, Expr], calls: CallCompiler) -> dict[str, Expr]:
    """Numbers if they can be fitted now, and else names that binding gives values."""
    scope = calls.scope
    statements = dict(own for key, node in given.items() for own in _statements(key, node, calls))
    names = frozenset().union(*[own.names for own in statements.values()])
    if not names.isdisjoint(scope.unknowns):
        raise error("spec", "Elicit's statements cannot depend on a parameter")
    if scope.differs_by_record(names):
        stem = f"Elicit#{len(scope.elicitations)}"
        scope.elicitations[stem] = Elicitation(
            family=family, statements=statements, path=calls.path
        )
        return {name: Name(f"{stem}.{name}") for name in FAMILIES[family].forms[0].arguments}
    found = _fitted(
        family, {key: scope.evaluate(own) for key, own in statements.items()}, calls.path
    )
    shown = ", ".join(f"{key}={_shown(values)}" for key, values in found.items())
    calls.elicited.append(f"{family}({shown})")
    return {key: Constant(values.squeeze()) for key, values in found.items()}


def bound_arguments(model: Model, known: Mapping[str, Expr]) -> dict[str, Expr]:
    """The values of those names."""
    found: dict[str, Expr] = {}
    for stem, own in model.elicitations.items():
        statements = {key: evaluate(fold(x, known), {}) for key, x in own.statements.items()}
        arguments = _fitted(own.family, statements, own.path)
        found |= {f"{stem}.{name}": Constant(values) for name, values in arguments.items()}
    return found


def _statements(key: str, node: Expr, calls: CallCompiler) -> list[tuple[Statement, Expr]]:
    """Each number that one argument of `Elicit` holds. In a prior it may differ by element."""
    scope, labels = calls.scope, None
    if key in ("mass", "mean"):
        items = [scope.number(node, calls.context)]
    elif isinstance(node, Call) and node.op in ("[list]", "[table]"):
        items, labels = scope.entries(node, calls.context)
    else:
        items = [Typed(Constant(x)) for x in scope.constant(node, f"Elicit's {key}")]
        axis = scope.number(node, scope.rows).axis
        labels = axis.levels if axis and not axis.listed else None
    if calls.context.kind != "prior" and any(item.axis for item in items):
        raise error("spec", f"outside a prior, Elicit's {key} cannot differ by row or element")
    keys: Sequence[Statement] | None = ("lower", "upper") if key == "between" else (key,)
    if key == "quantiles":
        keys = numbers_of(labels or ())
    if not keys or len(keys) != len(items):
        needs = "two numbers, [lower, upper]" if keys else "a {probability: value} table"
        raise error("spec", f"Elicit's {key} must be {needs}", fragment=key)
    return [(k, calls.fit(x, f"Elicit's {key}")) for k, x in zip(keys, items, strict=True)]


def _shown(values: Array) -> str:
    numbers = tuple(f"{x:.12g}" for x in values.ravel().tolist())
    return numbers[0] if len(numbers) == 1 else f"[{brief_list(numbers)}]"


def _fitted(family: str, statements: Mapping[Statement, Array], path: KeyPath) -> dict[str, Array]:
    """The family's own arguments, in the statements' common shape."""
    columns = dict(zip(statements, np.broadcast_arrays(*statements.values()), strict=True))
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    names = FAMILIES[family].forms[0].arguments
    found, misfits = np.full((*shape, len(names)), np.nan), np.full(shape, None)
    for at in np.ndindex(shape):
        try:
            found[at] = _member(family, *[(key, float(own[at])) for key, own in columns.items()])
        except SpecError as failure:
            misfits[at] = failure.at(path).problems[0]
    refuse(np.isnan(found[..., 0]), lambda *at: np.atleast_2d(misfits)[at])
    return dict(zip(names, np.moveaxis(found, -1, 0), strict=True))


@lru_cache(4096)
def _member(family: str, *statements: tuple[Statement, float]) -> tuple[float, ...]:
    said = dict(statements)
    if np.isnan(list(said.values())).any():
        raise error("data", "one of Elicit's statements is empty")
    member = elicit(
        FAMILIES[family],
        between=(said["lower"], said["upper"]) if "lower" in said else None,
        mass=said.get("mass"),
        mean=said.get("mean"),
        quantiles={p: x for p, x in statements if not isinstance(p, str)},
    )
    return tuple(member.values())
