"""Terms: how one family's use of a parameter adds to a kernel. A new pair is one row here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesspec.expressions.structure import linear_form, power_of
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, map_args
from bayesspec.model.factors import Factor
from bayesspec.solvers.conjugate.kernels import (
    BetaKernel,
    GammaKernel,
    Kernel,
    NormalKernel,
    ParetoKernel,
)

Args = dict[str, Expr]
Statistics = Callable[[Expr, Args], tuple[Expr, Expr]]


@dataclass(frozen=True)
class Term:
    kernel: Kernel
    statistics: tuple[Expr, Expr]  # for each row, before weighting
    name: str


def _log(x: Expr) -> Expr:
    return Call("log", x)


# Successes and failures, where the argument `p` is the parameter or one minus it.
TRIALS: dict[str, Statistics] = {
    "Bernoulli": lambda y, _: (y, 1 - y),
    "Binomial": lambda y, args: (y, args["n"] - y),
    "Geometric": lambda y, args: (ONE, y - args["start"]),
    "NegativeBinomial": lambda y, args: (args["successes"], y),
}
# The density is r^events exp(-r × exposure), where r is the argument to some power.
RATES: dict[str, tuple[str, float, Statistics]] = {
    "Poisson": ("rate", 1, lambda y, _: (y, ONE)),
    "Exponential": ("rate", 1, lambda y, _: (ONE, y)),
    "Gamma": ("rate", 1, lambda y, args: (args["shape"], y)),
    "InverseGamma": ("scale", 1, lambda y, args: (args["shape"], 1 / y)),
    "Pareto": ("shape", 1, lambda y, args: (ONE, _log(y / args["minimum"]))),
    "Normal": ("sd", -2, lambda y, args: (Constant(0.5), (y - args["mean"]) ** 2 / 2)),
    "HalfNormal": ("scale", -2, lambda y, _: (Constant(0.5), y**2 / 2)),
    "Laplace": ("scale", -1, lambda y, args: (ONE, Call("abs", y - args["location"]))),
}
# Families that are normal after a change of variable: the change, the mean and the sd.
NORMALS = {
    "Normal": (None, "mean", "sd"),
    "LogNormal": ("log", "log_mean", "log_sd"),
    "LogitNormal": ("logit", "logit_mean", "logit_sd"),
}


def as_normal(factor: Factor) -> tuple[Expr, Expr, Expr] | None:
    """The value, mean and sd of a factor on its normal scale."""
    if factor.dist.family not in NORMALS:
        return None
    change, mean, sd = NORMALS[factor.dist.family]
    value = factor.value if change is None else Call(change, factor.value)
    return value, factor.dist.args[mean], factor.dist.args[sd]


def at_one(expr: Expr, name: str) -> Expr:
    if is_target(expr, name):
        return ONE
    return (
        map_args(expr, lambda arg: at_one(arg, name))
        if name in expr.names and isinstance(expr, Call)
        else expr
    )


def is_target(expr: Expr, name: str) -> bool:
    return (expr.args[0] if isinstance(expr, Call) and expr.op == "take" else expr) == Name(name)


def match(factor: Factor, name: str) -> Term | None:
    """The factor must use the parameter through one target only."""
    if name in factor.value.names:
        return None
    return next(_matches(factor, name), None)


def _matches(factor: Factor, name: str) -> Iterator[Term]:
    dist, y = factor.dist, factor.value
    seen: Expr = ONE
    if dist.family == "Censored" and dist.parts[0].family == "Exponential":
        flags = dist.args
        until = flags["until"]
        has_no_intervals = isinstance(until, Constant) and np.isnan(until.value).all()
        if flags["left"] != ZERO or not has_no_intervals or flags["right"].names:
            return
        dist, seen = dist.parts[0], 1 - flags["right"]
    family, args, label = dist.family, dist.args, dist.family.lower()
    if normal := as_normal(factor):
        family, (y, mean, sd) = "Normal", normal
        args = {"mean": mean, "sd": sd}
    used = [key for key, arg in args.items() if name in arg.names]
    if len(used) != 1 or dist.parts:
        return
    key, arg = used[0], args[used[0]]
    if family in TRIALS and key == "p":
        successes, failures = TRIALS[family](y, args)
        if is_target(arg, name):
            yield Term(BetaKernel(), (successes, failures), label)
        if isinstance(arg, Call) and arg.op == "add" and arg.args[0] == ONE and len(arg.args) == 2:
            rest = arg.args[1]
            if isinstance(rest, Call) and rest.op == "neg" and is_target(rest.args[0], name):
                yield Term(BetaKernel(), (failures, successes), label)
    power = power_of(arg, name, lambda expr: is_target(expr, name))
    if family in RATES and key == RATES[family][0] and power:
        _, exponent, statistics = RATES[family]
        events, exposure = statistics(y, args)
        multiple = at_one(arg, name) if exponent == 1 else at_one(arg, name) ** exponent
        yield Term(GammaKernel(power * exponent), (events * seen, exposure * multiple), label)
    if (family, key) == ("Normal", "mean") and (form := linear_form(arg, {name})):
        slope = form.slope / args["sd"]
        yield Term(NormalKernel(), (slope**2, slope * (y - form.offset) / args["sd"]), label)
    if (family, key, power) == ("Uniform", "upper", 1) and args["lower"] == ZERO:
        yield Term(ParetoKernel(), (ONE, y / at_one(arg, name)), label)
