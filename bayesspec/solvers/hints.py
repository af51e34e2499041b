"""Where the grid should look first: the priors' bulk, the data's own values, and known kinks."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import linear_form, switches
from bayesspec.expressions.tree import Expr, add
from bayesspec.families import FAMILIES
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.support import improper_form
from bayesspec.solvers.conjugate.terms import NORMALS, as_normal
from bayesspec.solvers.coordinates import Coordinates


def _root(expr: Expr, name: str) -> Array:
    """The values of a parameter at which an expression that is linear in it alone is zero."""
    form = linear_form(expr, {name}) if expr.names == {name} else None
    if form is None or any(getattr(target, "op", "") == "dot" for _, target in form.terms):
        return np.empty(0)
    roots = np.ravel(-evaluate(form.offset, {}) / evaluate(add(*[c for c, _ in form.terms]), {}))
    return np.asarray(roots[np.isfinite(roots)])


def _arguments(factors: Sequence[Factor], role: str) -> Iterator[tuple[Factor, Expr, Expr, bool]]:
    """Each location or scale, with its factor's value on that scale and whether it has a corner."""
    for factor in factors:
        for leaf in factor.dist.leaves():
            family = FAMILIES.get(leaf.family)
            normal = (
                as_normal(Factor(factor.name, factor.value, leaf))
                if leaf.family in NORMALS
                else None
            )
            if normal:
                yield factor, normal[0], normal[1 if role == "location" else 2], False
            elif family and (key := getattr(family, f"{role}_argument")) in leaf.args:
                yield factor, factor.value, leaf.args[key], family.kinked


def suggested(name: str, factors: Sequence[Factor]) -> Array:
    found = [_root(arg - value, name) for _, value, arg, _ in _arguments(factors, "location")]
    if any(name in arg.names for _, _, arg, _ in _arguments(factors, "scale")):
        seen = [
            evaluate(value, {}) for f, value, _, _ in _arguments(factors, "scale") if f.observed
        ]
        found += [np.nanstd(x) * np.array([0.03, 0.3, 1]) for x in seen if np.isfinite(x).sum() > 1]
    return np.concatenate([np.empty(0), *found])


def kinks(coordinates: Coordinates, factors: Sequence[Factor]) -> Array:
    if coordinates.dimension > 1:
        return np.empty(0)
    ((name, axis),) = coordinates.axes.items()
    zeros = [arg - value for _, value, arg, kinked in _arguments(factors, "location") if kinked]
    zeros += [switch for factor in factors for x in factor.expressions() for switch in switches(x)]
    if axis.is_simplex or not zeros:
        return np.empty(0)
    u = coordinates.locate(name, np.concatenate([_root(zero, name) for zero in zeros]), {})
    return np.unique(u[np.isfinite(u)])


def starts(coordinates: Coordinates, factors: Sequence[Factor]) -> Array:
    """The priors' medians, then draws from them, then points that the data suggests."""
    count, rng = 64 if coordinates.dimension == 1 else 96, np.random.default_rng(0)
    points = np.zeros((count, 1, coordinates.dimension))
    for name, axis in coordinates.axes.items():
        values = coordinates.values(points)
        shape = points[..., axis.columns].shape
        scores = rng.random(shape)
        scores[0] = 0.5
        spread = np.tan(np.pi * (scores - 0.5))
        u = spread
        dist = axis.variable.dist
        if not (axis.is_simplex or improper_form(dist)) and dist.names <= values.keys():
            u = coordinates.locate(name, instantiate(dist, values).quantile(scores), values)
        if not axis.is_simplex and len(hints := suggested(name, factors)):
            picks = rng.choice(hints, shape)
            hinted = coordinates.locate(name, picks, values)
            use = (np.arange(count) >= count // 2)[:, None, None] & np.isfinite(hinted)
            u = np.where(use, hinted, u)
        points[..., axis.columns] = np.where(np.isfinite(u), u, spread)
    return points[:, 0]
