"""Which unknowns Stan samples, and within what bounds."""

import numpy as np

from bayesspec.errors import error
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import is_discrete, support, tighter
from bayesspec.render.stan.known import Known, choose, origin_of


def refuse_if_discrete(variable: Variable) -> None:
    if variable.dist.family == "GPrior":
        cause = "has a GPrior, whose choice of predictors is discrete"
    elif variable.discrete:
        cause = "is discrete"
    elif any(map(is_discrete, variable.dist.leaves())):
        cause = "has a point mass in its prior"
    else:
        return
    raise error(
        "unsupported",
        f"{variable.name} {cause}, and Stan samples only continuous parameters",
        variable.path,
        hint="give it a continuous prior, hold it at one value with Fixed, or sum over it with a "
        "Mixture in sampling_model",
    )


def own_support(dist: Dist) -> tuple[Expr, Expr]:
    """Under cases, each element has the bounds of its own case."""
    if dist.family != "Cases":
        return support(dist)
    lower, upper = (
        ends[0] if len(set(ends)) == 1 else choose(dist.args["selector"], list(ends))
        for ends in zip(*map(own_support, dist.parts), strict=True)
    )
    return lower, upper


def bounds(variable: Variable, observations: list[Factor]) -> tuple[Expr, Expr]:
    """Data bounds a parameter that ends its support. A sampler needs that declared, not a wall."""
    lower, upper = own_support(variable.dist)
    lowers, uppers = [lower, variable.lower], [upper, variable.upper]
    for factor in observations:
        if isinstance(value := factor.value, Constant) and variable.elements is None:
            first, last = support(factor.dist)
            if first == Name(variable.name):
                uppers.append(Known(np.min(value.value), Call("least", origin_of(value))))
            if last == Name(variable.name):
                lowers.append(Known(np.max(value.value), Call("greatest", origin_of(value))))
    return tighter("max", *lowers), tighter("min", *uppers)
