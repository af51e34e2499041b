"""Find a computed position that names no case or element, for some values of the unknowns.

Those values would otherwise be dropped, and the rest renormalised.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import KeyPath, Problem
from bayesspec.expressions.evaluate import REDUCTIONS, Values, evaluate, fold
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, map_args
from bayesspec.model.axes import label_of
from bayesspec.model.domains import DRAWS, NUDGE, draws_under_prior
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Dist, Model, Variable
from bayesspec.model.questions import ACTION

type Pick = tuple[Call, Expr]  # a position, and the test of whether it is used


def check_picks(
    model: Model,
    unknowns: Mapping[str, Variable],
    known: Mapping[str, Expr],
    counted: Mapping[str, Array],
) -> None:
    """`counted` marks each outcome's rows that have a term in the likelihood."""
    found = [
        (path, map_args(pick, lambda arg: fold(arg, known)), fold(used, known))
        for path, (pick, used) in _every_pick(model, counted)
        if not pick.names.isdisjoint(unknowns) and ACTION not in pick.names | used.names
    ]
    if not found:
        return
    names = frozenset().union(*[pick.names | used.names for _, pick, used in found])
    draws = draws_under_prior(names, unknowns, DRAWS)
    # A continuous draw may have been rounded onto the end of its range.
    nudged = [
        {name: x * (1 if unknowns[name].discrete else factor) for name, x in draws.items()}
        for factor in (1 - NUDGE, 1 + NUDGE)
    ]
    for path, pick, used in found:
        _check(pick, used, nudged, path)


def _check(pick: Call, used: Expr, draws: Sequence[Values], path: KeyPath) -> None:
    numbers = evaluate(pick.args[0], draws[0])
    bad = np.isfinite(numbers)
    for own in draws:
        bad = bad & np.isnan(evaluate(pick, own)) & (evaluate(used, own) == 1)
    if bad.any():
        names, number = ", ".join(sorted(pick.names)), np.broadcast_to(numbers, bad.shape)[bad][0]
        message = f"some values of {names} give {label_of(number)}, which has no case or element"
        refuse(bad.any(axis=0), lambda *_: Problem("spec", message, path))


def _every_pick(model: Model, counted: Mapping[str, Array]) -> Iterator[tuple[KeyPath, Pick]]:
    for name, variable in model.variables.items():
        rows = counted.get(name)
        used = ONE if rows is None or rows.all() else Constant(rows, by_row=True)
        yield from ((variable.path, own) for own in _in_dist(variable.dist, used))
        for bound in filter(None, [variable.lower, variable.upper]):
            yield from ((("parameter_space", name), own) for own in _in_expr(bound, ONE))
    for name, quantity in (model.parameters | model.predictions).items():
        if name not in model.intermediates:  # those are checked where they are used
            yield from ((("define", name), own) for own in _in_expr(quantity.expr, ONE))
    for kind, name, exprs, given in _questions(model):
        picks = (own for expr in filter(None, exprs) for own in _in_expr(expr, given or ONE))
        yield from ((("report", kind, name), own) for own in picks)


def _questions(model: Model) -> Iterator[tuple[str, str, Sequence[Expr | None], Expr | None]]:
    for name, event in model.events.items():
        yield "probabilities", name, [event.event.expr], event.given
        yield "probabilities", name, [event.given, *[own.expr for own in event.after]], None
    for name, choice in model.choices.items():
        yield "decisions", name, [choice.loss, *choice.losses.values()], None
    for name, joint in model.joints.items():
        yield "joint", name, [own.expr for own in joint.values()], None
    for name, asked in model.independences.items():
        yield "independence", name, [own.expr for own in (*asked.of, *asked.given)], None


def _in_dist(dist: Dist, used: Expr) -> Iterator[Pick]:
    for name, arg in dist.args.items():
        # Compiling has checked the cases of a plain variable.
        if name != "selector" or not isinstance(getattr(arg, "args", [arg])[0], Name):
            yield from _in_expr(arg, used)
    for k, part in enumerate(dist.parts):
        chosen = Call("==", dist.args["selector"], Constant(k)) if dist.family == "Cases" else ONE
        yield from _in_dist(part, Call("and", used, chosen))


def _in_expr(expr: Expr, used: Expr) -> Iterator[Pick]:
    if not isinstance(expr, Call) or (expr.depth == 1 and expr.op != "position"):
        return
    if expr.op == "position":
        yield expr, used
    for k, arg in enumerate(expr.args):
        if k and expr.op in ("if", "and", "or"):
            before = expr.args[0] if expr.op == "if" else Call(expr.op, *expr.args[:k])
            is_otherwise = expr.op == "or" or (expr.op, k) == ("if", 2)
            test = Call("not", before) if is_otherwise else before
            yield from _in_expr(arg, Call("and", used, test))
        elif not k and expr.op in (*REDUCTIONS, "take", "whole", "lag"):  # on another axis
            yield from _in_expr(arg, Call("greatest", used + Constant(np.zeros(1)), ONE))
        else:
            yield from _in_expr(arg, used)
