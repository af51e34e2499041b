"""Compile `==`, `!=` and `in`, between labels or numbers."""

from bayesspec.errors import error
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Call, Constant, Expr, Label, Name, walk
from bayesspec.model.axes import (
    Typed,
    align,
    positions_among,
)
from bayesspec.model.columns import Column
from bayesspec.model.context import Context
from bayesspec.model.ties import compared
lazy from bayesspec.model.scope import Scope


def membership(scope: Scope, node: Call, context: Context) -> Typed:
    item, collection = node.args
    if isinstance(collection, Name) and collection.name in scope.definitions:
        collection = scope.definition(collection.name)
    if not isinstance(collection, Call) or collection.op != "[list]" or not collection.args:
        raise error("spec", "`in` needs a list, as in x in [1, 2]")
    exprs, axis = align([equality(scope, "==", item, x, context) for x in collection.args])
    found = Call("or", *exprs)
    return Typed(found if node.op == "in" else Call("not", found), axis)


def equality(scope: Scope, op: str, left: Expr, right: Expr, context: Context) -> Typed:
    if isinstance(left, Label) or scope.column(right, context):
        left, right = right, left
    sides = _label_sides(scope, left, right, context)
    if sides is None:
        sides = [scope.number(side, context) for side in (left, right)]
        _refuse_continuous_equality(scope, sides[0].expr - sides[1].expr)
    exprs, axis = align(sides)
    return Typed(compared(op, exprs[0], exprs[1], scope), axis)


def _label_sides(scope: Scope, left: Expr, right: Expr, context: Context) -> list[Typed] | None:
    """Both sides as positions among the same labels, if they are labels."""
    column, other = scope.column(left, context), scope.column(right, context)
    if column and isinstance(right, Label):
        _check_label_occurs(scope, column, right.text)
        return [scope.read(column, context, (right.text,), True), Typed(Constant(0))]
    if column and other:
        if not (scope.columns.is_text(column) or scope.columns.is_text(other)):
            return None
        both = (*scope.columns.labels(column)[1], *scope.columns.labels(other)[1])
        return [scope.read(c, context, tuple(dict.fromkeys(both))) for c in (column, other)]
    known = [scope.resolve(side, context) for side in (left, right)[bool(column) :]]
    if not isinstance(right, Label):
        levels = tuple(dict.fromkeys(x for side in known for x in side.labels or ()))
    else:
        levels = known[0].labels or ()
    if not levels:
        return None
    owner = left.name if isinstance(left, Name) else "the expression"
    return [scope.label(side, levels, owner, context) for side in (left, right)]


def _check_label_occurs(scope: Scope, column: Column, label: str) -> None:
    dataset = scope.columns.dataset
    fitted = scope.columns.find(column.name)
    if fitted and fitted.length and not dataset.supplies[fitted.source].partial:
        declared = scope.variables.get(column.name)
        levels = (declared and declared.labels) or scope.columns.labels(fitted)[1]
        positions_among((label,), levels, column.name)


def _refuse_continuous_equality(scope: Scope, difference: Expr) -> None:
    continuous = {
        name
        for name in difference.names & set(scope.unknowns)
        if (variable := scope.variables.get(name)) is not None
        and not variable.discrete
        and variable.dist.family != "GPrior"  # a coefficient that is left out is exactly zero
        and not any(leaf.family == "Fixed" for leaf in variable.dist.leaves())
    }
    can_tie = {"min", "max", "least", "greatest", "if"}
    if is_finite_valued(difference, difference.names - continuous) or any(
        isinstance(node, Call) and node.op in can_tie for node in walk(difference)
    ):
        return
    name = min(continuous)
    raise error(
        "spec",
        f"{name} is continuous, so it equals any one value with probability zero; ask about "
        "an interval, or give that value its own case with Fixed(...)",
        fragment=name,
    )
