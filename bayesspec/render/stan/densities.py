"""A distribution's log density, with every constant, as an expression in Stan's functions."""

import math
from collections.abc import Callable

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import (
    INFINITY,
    MINUS_INFINITY,
    ONE,
    ZERO,
    Call,
    Constant,
    Expr,
    Name,
    add,
    number,
)
from bayesspec.families import Distribution
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist
from bayesspec.model.support import improper_form, is_count, is_discrete, support
from bayesspec.render.stan.families import in_stan, values_of, whole
from bayesspec.render.stan.known import Known, choose, shares_of

_LOG_2 = Constant(math.log(2))


def _if(test: Expr, yes: Expr, no: Expr) -> Expr:
    return Call("if", test, yes, no)


def _log_sum(weights: list[Expr], logs: list[Expr]) -> Expr:
    terms = [Call("log", weight) + log for weight, log in zip(weights, logs, strict=True)]
    return Call("log_sum_exp", *terms)


def _is_atom(dist: Dist, x: Expr) -> Expr:
    """Whether the distribution has a point mass at x."""
    if dist.family == "Fixed":
        return Call("==", x, dist.args["value"])
    if dist.values:
        return Call("or", *[Call("==", x, value) for value in values_of(dist)])
    if dist.family == "Mixture":
        return Call("or", *[_is_atom(part, x) for part in dist.parts])
    if not any(map(is_discrete, dist.leaves())):
        return ZERO
    lower, upper = support(dist)
    own = _is_atom(dist.parts[0], x) if dist.parts else Call("==", x, Call("floor", x))
    return Call("and", own, Call(">=", x, lower), Call("<=", x, upper))


def log_density(dist: Dist, x: Expr) -> Expr:
    """For an x that lies in the support: elsewhere Stan's functions may throw."""
    args = dist.args
    match dist.family:
        case "Cases":
            return choose(args["selector"], [log_density(p, x) for p in dist.parts])
        case "Mixture":
            return _mixture(dist, x)
        case "Truncated":
            return log_density(dist.parts[0], x) - _log_divisor(dist)
        case "Censored":
            return _censored(dist, x)
        case "Flat":
            return ZERO
        case "LogFlat":
            return -Call("log", x)
        case "Fixed":
            return _if(_is_atom(dist, x), ZERO, MINUS_INFINITY)
        case "LogitNormal":
            slope = Call("log", x) + Call("log1p", -x)
            return in_stan(dist).call("lpdf", Call("logit", x)) - slope
        case "Categorical":
            position = Call("position", x, *values_of(dist))
            return in_stan(dist).call("lpmf", Call("index", position))
        case "Multinomial":
            assert isinstance(x, Call)
            return in_stan(dist).call("lpmf", Call("whole", whole(x.args[0])))
    family = in_stan(dist, keep_logit=True)
    if is_discrete(dist):
        return family.call("lpmf", whole(x - args.get("start", ZERO)))
    return family.call("lpdf", x) + (_LOG_2 if dist.family.startswith("Half") else ZERO)


def anywhere(dist: Dist, x: Expr) -> Expr:
    """The log density at any x. A test that the data always passes folds away."""
    if dist.family == "Cases":
        return choose(dist.args["selector"], [anywhere(p, x) for p in dist.parts])
    density = log_density(dist, x)
    if dist.family in ("Mixture", "Censored", "Fixed", "Multinomial", "Dirichlet"):
        return density
    if is_discrete(dist):
        return _if(_is_atom(dist, x), density, MINUS_INFINITY)
    for op, end in zip((">=", "<="), support(dist), strict=True):
        if end not in (MINUS_INFINITY, INFINITY):
            density = _if(Call(op, x, end), density, MINUS_INFINITY)
    return density


def _mixture(dist: Dist, x: Expr) -> Expr:
    """At a point mass, continuous components add nothing."""
    logs = [anywhere(part, x) for part in dist.parts]
    if any(map(is_discrete, dist.leaves())):
        for k, part in enumerate(dist.parts):
            if not is_discrete(part):
                is_silent = Call("and", _is_atom(dist, x), Call("not", _is_atom(part, x)))
                logs[k] = _if(is_silent, MINUS_INFINITY, logs[k])
    return _log_sum(list(dist.args.values()), logs)


def _censored(dist: Dist, x: Expr) -> Expr:
    base, until = dist.parts[0], dist.args["until"]
    density = anywhere(base, x)
    if isinstance(until, Constant):  # an empty cell is no interval
        is_interval = Known(1.0 * (abs(until.value - evaluate(x, {})) > 0), Name("interval"))
        if is_interval.value.any():
            density = _if(is_interval, _log_between(base, x, until), density)
    else:
        density = _log_between(base, x, until)
    density = _if(dist.args["left"], _log_between(base, MINUS_INFINITY, x), density)
    return _if(dist.args["right"], _log_between(base, x, INFINITY), density)


def _log_divisor(dist: Dist) -> Expr:
    base = dist.parts[0]
    if not improper_form(base):
        return _log_between(base, dist.args["lower"], dist.args["upper"])
    lower, upper = support(dist)
    if improper_form(dist):
        mass: Expr = ONE
    elif next(base.leaves()).family == "LogFlat":
        mass = Call("log", upper) - Call("log", lower)
    else:
        mass = upper - lower
    # A flat prior within other bounds was already divided by its mass there.
    inner = _log_divisor(base) if base.parts else ZERO
    return Call("log", mass) - inner


def _log_between(dist: Dist, lower: Expr, upper: Expr) -> Expr:
    """log P(lower <= X <= upper)."""
    if number(lower) == -math.inf:
        return _log_tail(dist, upper, "<=")
    if number(upper) == math.inf:
        return _log_tail(dist, lower, ">=")
    ends = _log_tail(dist, upper, "<="), _log_tail(dist, lower, "<")
    return Call("log_diff_exp", *ends)


def _log_tail(dist: Dist, x: Expr, op: str) -> Expr:
    """log P(X op x), where `op` is <, <= or >=."""
    args, weights = dist.args, list(dist.args.values())
    match dist.family:
        case "Fixed":
            return _if(Call(op, args["value"], x), ZERO, MINUS_INFINITY)
        case "Mixture":
            return _log_sum(weights, [_log_tail(part, x, op) for part in dist.parts])
        case "Categorical":
            shares = shares_of(args["p"], len(values := values_of(dist)))
            counted = zip(shares, values, strict=True)
            return Call("log", add(*[share * Call(op, value, x) for share, value in counted]))
    # Stan's cdf is P(X <= x), and its complement is P(X > x).
    if is_count(dist):
        x = Call("floor", x) if op == "<=" else -Call("floor", -x) - 1
    lower, upper = support(dist)
    above = op == ">="
    if dist.family == "Truncated":
        ends = (x + 1 if is_count(dist) else x, upper) if above else (lower, x)
        tail = _log_between(dist.parts[0], *ends) - _log_divisor(dist)
    else:
        tail = _known_tail(dist, x, above) or _family_tail(dist, x, above)
    before, after = (ZERO, MINUS_INFINITY) if above else (MINUS_INFINITY, ZERO)
    if not (x.names and lower == MINUS_INFINITY):
        tail = _if(Call("<" if is_discrete(dist) else "<=", x, lower), before, tail)
    return tail if x.names and upper == INFINITY else _if(Call(">=", x, upper), after, tail)


def _known_tail(dist: Dist, x: Expr, above: bool) -> Expr | None:
    """With no unknown in it, a tail is worked out here, which is exact far out too."""
    if dist.names or x.names:
        return None
    family: Distribution = instantiate(dist, {})
    tail: Callable[[Array], Array] = family.logsf if above else family.logcdf
    value = tail(evaluate(x, {}))
    return Constant(value) if value.size == 1 else Known(value, Name("log_tail"))


def _family_tail(dist: Dist, x: Expr, above: bool) -> Expr:
    family = in_stan(dist)
    if is_discrete(dist):
        x = whole(x - dist.args.get("start", ZERO))
    elif dist.family == "LogitNormal":
        x = Call("logit", x)
    is_half = dist.family.startswith("Half")
    if not (above or is_half):
        return family.call("lcdf", x)
    if family.name in ("normal", "lognormal"):
        # Stan's normal_lccdf is log(0) beyond 8.25 sds, while its normal_lcdf stays exact.
        mean, sd = family.args
        x = x if family.name == "normal" else Call("log", x)
        tail: Expr = Call("normal_lcdf", -x, -mean, sd)
    else:
        tail = family.call("lccdf", x)
    if not is_half:
        return tail
    return tail + _LOG_2 if above else Call("log1m_exp", tail + _LOG_2)
