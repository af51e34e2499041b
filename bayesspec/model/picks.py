"""Find a computed position that names no case or element, for some values of the unknowns.

Those values would otherwise be dropped, and the rest renormalised.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayesspec.errors import KeyPath, Problem
from bayesspec.expressions.evaluate import REDUCTIONS, Values, evaluate, fold
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, map_args
from bayesspec.model.axes import label_of
from bayesspec.model.domains import DRAWS, NUDGE, draws_under_prior
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Dist, Model, Variable

type Pick = tuple[Call, Expr]  # a position, and the test of whether it is used


def check_picks(model: Model, unknowns: Mapping[str, Variable], known: Mapping[str, Expr]) -> None:
    found = [
        (path, map_args(pick, lambda arg: fold(arg, known)), fold(used, known))
        for path, (pick, used) in _every_pick(model)
        if not pick.names.isdisjoint(unknowns)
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


def _every_pick(model: Model) -> Iterator[tuple[KeyPath, Pick]]:
    for variable in model.variables.values():
        yield from ((variable.path, own) for own in _in_dist(variable.dist, ONE))
    for name, quantity in (model.parameters | model.predictions).items():
        yield from ((("define", name), own) for own in _in_expr(quantity.expr, ONE))
    for name, event in model.events.items():
        picks = _in_expr(event.event.expr, event.given or ONE)
        yield from ((("report", "probabilities", name), own) for own in picks)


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
            first = expr.args[0]
            test = first if k == 1 and expr.op != "or" else Call("not", first)
            if k == 1 or expr.op == "if":
                yield from _in_expr(arg, Call("and", used, test))
        elif not k and expr.op in (*REDUCTIONS, "take", "whole", "lag"):  # on another axis
            yield from _in_expr(arg, Call("greatest", used + Constant(np.zeros(1)), ONE))
        else:
            yield from _in_expr(arg, used)
