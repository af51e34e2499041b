"""One random draw from a distribution, as an expression in Stan's functions."""

import numpy as np

from bayesspec.expressions.tree import ZERO, Call, Constant, Expr, add
from bayesspec.model.ir import Dist
from bayesspec.model.support import is_discrete, support
from bayesspec.render.stan.families import in_stan
from bayesspec.render.stan.known import choose


def draw(dist: Dist) -> Expr:
    args = dist.args
    match dist.family:
        case "Fixed":
            return args["value"]
        case "Cases":
            return choose(args["selector"], [draw(part) for part in dist.parts])
        case "Mixture":
            return _from_mixture(list(args.values()), dist.parts)
        case "Truncated":
            return _within_bounds(dist)
    drawn = in_stan(dist).call("rng")
    if dist.values:
        return Call("take", Constant(np.array(dist.values)), drawn - 1)
    if dist.family == "LogitNormal":
        return Call("inv_logit", drawn)
    if dist.family.startswith("Half"):
        return Call("abs", drawn)
    return drawn + args.get("start", ZERO) if is_discrete(dist) else drawn


def _from_mixture(weights: list[Expr], parts: tuple[Dist, ...]) -> Expr:
    """The first component with its weight, or else one of the rest."""
    if len(parts) == 1:
        return draw(parts[0])
    is_first = Call("bernoulli_rng", weights[0] / add(*weights))
    return Call("if", is_first, draw(parts[0]), _from_mixture(weights[1:], parts[1:]))


def _within_bounds(dist: Dist) -> Expr:
    lower, upper = support(dist)
    if dist.parts[0].family == "Flat":
        return Call("uniform_rng", lower, upper)
    if dist.parts[0].family == "LogFlat":
        return Call("exp", Call("uniform_rng", Call("log", lower), Call("log", upper)))
    return Call("redraw", draw(dist.parts[0]), lower, upper)
