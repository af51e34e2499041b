"""Where a distribution lives, as expressions in its arguments."""

import math
from collections.abc import Mapping, Set
from functools import cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.tree import (
    INFINITY,
    MINUS_INFINITY,
    ONE,
    ZERO,
    Call,
    Constant,
    Expr,
    number,
)
from bayesspec.families import FAMILIES
from bayesspec.model.ir import Dist, Variable

Bounds = tuple[Expr, Expr]


def tighter(op: str, *bounds: Expr | None) -> Expr:
    """The `max` or `min` of some bounds, leaving out those that cannot matter."""
    idle = MINUS_INFINITY if op == "max" else INFINITY
    active = list(dict.fromkeys(bound for bound in bounds if bound is not None and bound != idle))
    return fold(Call(op, *active), {}) if len(active) > 1 else active[0] if active else idle


def support(dist: Dist) -> Bounds:
    args = dist.args
    if dist.values is not None:
        return Constant(dist.values[0]), Constant(dist.values[-1])
    match dist.family:
        case "Uniform" | "DiscreteUniform":
            return args["lower"], args["upper"]
        case "Binomial" | "BetaBinomial" | "Multinomial":
            return ZERO, args["n"]
        case "Bernoulli" | "Dirichlet":
            return ZERO, ONE
        case "NegativeBinomial":
            return ZERO, INFINITY
        case "Hypergeometric":
            return ZERO, tighter("min", args["successes"], args["draws"])
        case "Geometric":
            return args["start"], INFINITY
        case "Pareto":
            return args["minimum"], INFINITY
        case "Fixed":
            return args["value"], args["value"]
        case "Censored" | "GPrior" | "Tilt":
            return MINUS_INFINITY, INFINITY
        case "Truncated":
            lower, upper = support(dist.parts[0])
            return tighter("max", lower, args["lower"]), tighter("min", upper, args["upper"])
        case "Mixture" | "Cases":
            lowers, uppers = zip(*map(support, dist.parts), strict=True)
            return (
                MINUS_INFINITY if MINUS_INFINITY in lowers else tighter("min", *lowers),
                INFINITY if INFINITY in uppers else tighter("max", *uppers),
            )
    return _fixed_support(dist.family, tuple(args))


@cache
def _fixed_support(family: str, arguments: tuple[str, ...]) -> Bounds:
    lower, upper = FAMILIES[family](**dict.fromkeys(arguments, np.ones(()))).support()
    return Constant(lower), Constant(upper)


def ranges_of(variables: Mapping[str, Variable]) -> dict[str, Range]:
    """The widest range of each variable, whatever its parents are."""
    ranges: dict[str, Range] = {}
    for name, variable in variables.items():
        if (values := variable.dist.values) is not None:
            ranges[name] = min(values), max(values)
            continue
        lower, upper = support(variable.dist)
        ranges[name] = value_range(lower, ranges)[0], value_range(upper, ranges)[1]
    return ranges


def listed_values(dist: Dist) -> Array | None:
    """Every value, where the distribution names them all."""
    if dist.values is not None:
        return np.array(dist.values)
    if dist.family == "Fixed" and not dist.names:
        return np.unique(evaluate(dist.args["value"], {}))
    listed = [own for part in dist.parts if (own := listed_values(part)) is not None]
    return np.unique(np.concatenate(listed)) if listed and len(listed) == len(dist.parts) else None


def is_discrete(dist: Dist) -> bool:
    if dist.values is not None or dist.family == "Multinomial":
        return True
    if dist.parts or dist.family == "GPrior":
        return dist.family != "GPrior" and all(map(is_discrete, dist.parts))
    return dist.family == "Fixed" or FAMILIES[dist.family].discrete is True


def has_moving_atom(dist: Dist, unknowns: Set[str]) -> bool:
    """Then a datum is weighed as a mass for some of their values, and as a density for others."""
    if dist.family == "Cases" and dist.args["selector"].names.isdisjoint(unknowns):
        return any(has_moving_atom(part, unknowns) for part in dist.parts)
    moves = (leaf.family == "Fixed" and leaf.names & unknowns for leaf in dist.leaves())
    return any(moves) and not is_discrete(dist)


def is_count(dist: Dist) -> bool:
    """Whether every value is a whole number."""
    if dist.values is not None:
        return all(value % 1 == 0 for value in dist.values)
    if dist.family == "Fixed":
        return (value := number(dist.args["value"])) is not None and value % 1 == 0
    return all(map(is_count, dist.parts)) if dist.parts else is_discrete(dist)


def improper_form(dist: Dist) -> tuple[str, Range] | None:
    """The family and range of a prior that has infinite mass."""
    if dist.family in ("Cases", "Mixture"):
        return next(filter(None, map(improper_form, dist.parts)), None)
    base = dist
    while base.family == "Truncated":
        base = base.parts[0]
    if base.family not in ("Flat", "LogFlat"):
        return None
    lower, upper = support(dist)
    low, high = number(lower), number(upper)
    unbounded = low == -math.inf or high == math.inf or (base.family, low) == ("LogFlat", 0)
    span = (math.nan if low is None else low, math.nan if high is None else high)
    return (base.family, span) if unbounded else None
