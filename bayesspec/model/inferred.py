"""What a model implies without saying so. Each finding is a warning."""

import numpy as np

from bayesspec.expressions.tree import ZERO, Call, Constant, Expr, Name
from bayesspec.model.axes import label_of
from bayesspec.model.ir import Variable, Written
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import truncated
from bayesspec.model.support import is_discrete, ranges_of, support


def infer_bounds(scope: Scope, calls: list[Written]) -> list[tuple[str, str]]:
    """A parameter that is used as an sd or a probability can take only such values."""
    variables, notes = scope.variables, []
    uses = [
        (target.name, written, key)
        for written in calls
        if written.guard is None and written.path[0] != "report"  # a question changes no answer
        for key, arg in written.args.items()
        if isinstance(target := _whole_of(arg), Name)
        and target.name in variables
        and variables[target.name].role == "parameter"
        and not variables[target.name].discrete
    ]
    ranges = ranges_of(variables) if uses else {}
    for name, written, key in uses:
        negative, large, share = written.form.arguments[key].holds(np.array([-1.0, 2.0, 0.5]))
        variable, (low, high) = variables[name], ranges[name]
        lower = ZERO if share and not negative and low < 0 else None
        upper = Constant(1) if share and not large and high > 1 else None
        if (lower or upper) and not _bounded_by_data(variable, scope):
            dist = truncated(variable.dist, lower, upper)
            variables[name] = variable.model_copy(update={"dist": dist})
            ranges[name] = (max(low, 0.0), 1.0 if upper else high)
            span = f"[0, {label_of(ranges[name][1])}]" if upper else "positive values"
            message = f"{name} is {written.family}'s {key}, so its prior is truncated to {span}"
            notes.append(("inferred_bound", message))
    return notes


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


def _whole_of(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.op == "take" else expr


def _bounded_by_data(variable: Variable, scope: Scope) -> bool:
    """Its range is not known until the data is, so nothing is inferred."""
    return any(not end.names.issubset(scope.unknowns) for end in support(variable.dist))
