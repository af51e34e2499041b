"""Compile calls of functions."""

from dataclasses import replace

from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.expressions.evaluate import FUNCTIONS
from bayesspec.expressions.show import show
from bayesspec.expressions.structure import LOGIC
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name
from bayesspec.families import find_family
from bayesspec.model.axes import (
    Typed,
    align,
)
from bayesspec.model.context import Context
lazy from bayesspec.model.scope import Scope

REDUCTIONS = ("sum", "mean", "sd", "count", "argmax", "argmin")
KNOWN_FUNCTIONS = (*FUNCTIONS, *REDUCTIONS, "min", "max", "lag", "linear")
SPELT_OTHERWISE = {
    **dict.fromkeys(("sigmoid", "expit", "plogis"), "inv_logit(x)"),
    **dict.fromkeys(("phi", "pnorm"), "normal_cdf(x)"),
    **dict.fromkeys(("len", "length"), "count(x)"),
    "ln": "log(x)",
    "pow": "x ^ y",
    "var": "sd(x) ^ 2",
    "ifelse": "x if condition else y",
}


def function(scope: Scope, node: Call, context: Context) -> Typed:
    name, args = node.op.removesuffix("()"), node.args
    if name not in KNOWN_FUNCTIONS:
        raise _not_a_function(name)
    if name in ("min", "max") and len(args) > 1 and not node.keywords:
        exprs, axis = align([scope.number(arg, context) for arg in args])
        return Typed(Call(name, *exprs), axis)
    if node.keywords or len(args) != (2 if name == "lag" else 1):
        wanted = "a column and a number of rows" if name == "lag" else "one unnamed argument"
        raise error("spec", f"{name}() takes {wanted}", fragment=name)
    if name == "linear":
        return _linear(scope, args[0], context)
    if name == "lag":
        return _lag(scope, args[0], args[1], context)
    if name in FUNCTIONS:
        inner = scope.number(args[0], context)
        return Typed(Call(name, inner.expr), inner.axis)
    if name == "count" and isinstance(args[0], Call) and args[0].op in (*LOGIC, "in", "not in"):
        shown = show(args[0])
        message = f"count() counts every value, true or not; for the true ones write sum({shown})"
        raise error("spec", message, fragment="count")
    column = scope.column(args[0], scope.rows)
    if name == "count" and column and scope.columns.is_text(column):
        inner = scope.read(column, scope.rows, (), others=True)
    else:
        inner = scope.number(args[0], scope.rows)
    if inner.axis is None and not inner.expr.names:
        inner = replace(inner, expr=Call("vector", inner.expr))
    op = {"min": "least", "max": "greatest"}.get(name, name)
    reduced = Call(op, inner.expr, scope.columns.repeats(inner.axis))
    if not name.startswith("arg"):
        return Typed(reduced)
    if inner.axis is None or inner.axis.levels is None:
        raise error("spec", f"{name}() needs a parameter with elements, or a table")
    return Typed(reduced, labels=inner.axis.levels)


def _not_a_function(name: str) -> SpecError:
    if find_family(name):
        message = f"{name} is a distribution, where a value is needed"
        hint = "give it a name of its own in `prior`, and use that name here"
        return error("spec", message, hint=hint, fragment=name)
    meant = SPELT_OTHERWISE.get(name.lower())
    nearest = f"; write {meant}" if meant else did_you_mean(name, KNOWN_FUNCTIONS)
    known = None if nearest else f"the functions are {', '.join(KNOWN_FUNCTIONS)}"
    return error("spec", f"{name} is not a function{nearest}", hint=known, fragment=name)


def _lag(scope: Scope, node: Expr, steps: Expr, context: Context) -> Typed:
    if context.kind != "rows":
        hint = "define the lag as a column, and give that column's new values with `at`"
        raise error("spec", "lag() works on the rows of the data only", hint=hint)
    column, rows = scope.number(node, context), scope.constant(steps, "a lag")
    if column.axis is None or column.axis.levels is not None:
        raise error("spec", "lag() needs a data column", fragment="lag")
    if rows.size != 1 or not rows[0] >= 1 or rows[0] % 1:
        raise error("spec", "a lag must be a whole number of rows, at least 1", fragment="lag")
    if scope.columns.repeats(column.axis) != ONE:
        raise error("spec", "lag() has no meaning on rows with `repeat`", fragment="lag")
    source = column.axis.source
    if source is not None and scope.columns.dataset.supplies[source].dropped:
        message = "lag() would reach across the rows that `missing: drop` leaves out"
        hint = "put the lagged values in a column of the file"
        raise error("data", message, hint=hint, fragment="lag")
    return Typed(Call("lag", column.expr, Constant(min(rows[0], 1e15))), column.axis)


def _linear(scope: Scope, node: Expr, context: Context) -> Typed:
    if isinstance(node, Name):
        scope.named(node.name, context)
    if not isinstance(node, Name) or node.name not in scope.predictors:
        message = "linear() needs a parameter that has `predictors` in parameter_space"
        raise error("spec", message, fragment="linear")
    exprs, axis = align([scope.number(x, context) for x in scope.predictors[node.name]])
    if scope.variables[node.name].dist.family == "GPrior":
        exprs = [
            x - _fitted_mean(scope, p)
            for x, p in zip(exprs, scope.predictors[node.name], strict=True)
        ]
    return Typed(Call("dot", node, Call("design", *exprs)), axis)


def _fitted_mean(scope: Scope, predictor: Expr) -> Expr:
    """Over the rows whose outcome is there: zero times an empty cell is empty."""
    column = scope.number(predictor, scope.rows)
    for name in scope.columns.outcomes:
        outcome = scope.column(Name(name), scope.rows)
        if column.axis and (outcome is None or outcome.length == column.axis.length):
            seen = column.expr + Call("mul", scope.number(Name(name), scope.rows).expr, Constant(0))
            return Call("mean", seen, scope.columns.repeats(column.axis))
    return Call("mean", column.expr, scope.columns.repeats(column.axis))
