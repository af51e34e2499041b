"""The moments of a normal prior whose mean and sd have priors of their own."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist
from bayesspec.model.support import improper_form
from bayesspec.posterior.steps import Forward, Posterior


def total_moments(posterior: Posterior, expr: Expr) -> tuple[Array, Array] | None:
    """The mean and variance, by the law of total variance; not finite where they do not exist.

    None unless every argument on the way up is a number, or an unknown with no elements.
    """
    if isinstance(expr, Call) and expr.op == "take" and isinstance(expr.args[1], Constant):
        expr = expr.args[0]
    dist = _own_distribution(posterior, expr)
    return _normal(posterior, dist) if dist and dist.family == "Normal" else None


def _own_distribution(posterior: Posterior, expr: Expr) -> Dist | None:
    step = posterior.steps.get(expr.name) if isinstance(expr, Name) else None
    return step.dist if isinstance(step, Forward) and not improper_form(step.dist) else None


def _normal(posterior: Posterior, dist: Dist) -> tuple[Array, Array] | None:
    sd = dist.args["sd"]
    if isinstance(sd, Name) and not posterior.ranges.get(sd.name, (-1, 0))[0] >= 0:
        return None
    if not (centre := _argument(posterior, dist.args["mean"])):
        return None
    if not (spread := _argument(posterior, sd)):
        return None
    return centre[0] + 0 * spread[0], centre[1] + spread[1] + spread[0] ** 2


def _argument(posterior: Posterior, expr: Expr) -> tuple[Array, Array] | None:
    if isinstance(expr, Constant):
        return (expr.value, np.zeros(())) if expr.value.shape[-1:] in ((), (1,)) else None
    dist = _own_distribution(posterior, expr)
    if dist is None or expr.identity in posterior.sizes or expr.identity in posterior.discrete:
        return None
    if dist.names or dist.parts:
        return _normal(posterior, dist) if dist.family == "Normal" else None
    own = instantiate(dist, {})
    return own.mean(), own.variance()
