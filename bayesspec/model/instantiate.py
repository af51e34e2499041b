"""From a distribution of the IR and values for its names to one that computes."""

import numpy as np
from scipy import special

from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.families import (
    FAMILIES,
    Categorical,
    Censored,
    Distribution,
    Mixture,
    Truncated,
)
from bayesspec.model.ir import Dist


def instantiate(dist: Dist, values: Values) -> Distribution:
    args = {name: evaluate(arg, values) for name, arg in dist.args.items()}
    if not dist.parts and dist.values is None:
        family: Distribution = FAMILIES[dist.family](**args)
        return family
    parts = [instantiate(part, values) for part in dist.parts]
    match dist.family:
        case "Cases":
            return Mixture([1.0 * (args["selector"] == k) for k in range(len(parts))], parts)
        case "Mixture":
            return Mixture(list(args.values()), parts)
        case "Truncated":
            return Truncated(parts[0], args["lower"], args["upper"])
        case "Censored":
            return Censored(parts[0], args["right"], args["left"], args["until"])
    points = np.array(dist.values)
    if dist.family == "OnValues":
        rank = np.ndim(parts[0].logpdf(points[0]))
        log_density = parts[0].logpdf(points.reshape(-1, *(1,) * rank))
        args["p"] = special.softmax(np.moveaxis(log_density, 0, -1), axis=-1)
    return Categorical(args["p"], points)
