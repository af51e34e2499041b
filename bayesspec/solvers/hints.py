"""Where the grid should look first: the priors' bulk, the data's own values, and known kinks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.kinks import switches
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Expr, add
from bayesspec.families import FAMILIES
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.support import improper_form, support
from bayesspec.solvers.conjugate.terms import NORMALS, as_normal
from bayesspec.solvers.coordinates import Coordinates

_SHARES = np.array([0.03, 0.3, 1])
_MOST_KINKS = 64  # in several dimensions, where only one that stands alone is of use


def root(expr: Expr, name: str) -> Expr | None:
    """The value of a parameter at which an expression that is linear in it is zero."""
    form = linear_form(expr, {name}) if name in expr.names else None
    if form is None or any(getattr(target, "op", "") == "dot" for _, target in form.terms):
        return None
    return -form.offset / add(*[coefficient for coefficient, _ in form.terms])


def _fixed_roots(expr: Expr, name: str) -> Array:
    """The roots that depend on no other parameter."""
    found = root(expr, name) if expr.names == {name} else None
    roots = np.empty(0) if found is None else np.ravel(evaluate(found, {}))
    return roots[np.isfinite(roots)]


def _all_roots(zeros: Sequence[Expr], name: str) -> Array:
    return np.concatenate([np.empty(0), *[_fixed_roots(zero, name) for zero in zeros]])


def arguments_of(factors: Sequence[Factor], role: str) -> Iterator[tuple[Factor, Expr, Expr, bool]]:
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


def residuals(factors: Sequence[Factor]) -> list[Expr]:
    """Expressions that are zero where a location meets its factor's value."""
    return [arg - value for _, value, arg, _ in arguments_of(factors, "location")]


def _suggested(names: Iterable[str], factors: Sequence[Factor]) -> dict[str, Array]:
    """Values that fit one observation, and for a scale, shares of the observations' spread."""
    zeros, scales = residuals(factors), list(arguments_of(factors, "scale"))
    seen = [evaluate(value, {}) for f, value, _, _ in scales if f.observed and not value.names]
    spreads = [x[~np.isnan(x)].std() * _SHARES for x in seen if np.isfinite(x).sum() > 1]
    found = {}
    for name in names:
        own = spreads if any(name in arg.names for _, _, arg, _ in scales) else []
        found[name] = np.unique(np.concatenate([_all_roots(zeros, name), *own]))
    return found


def breaks(factors: Sequence[Factor], *, walls: bool = False) -> list[Expr]:
    """Expressions at whose zeros the density has a corner or a jump."""
    zeros = [arg - value for _, value, arg, kinked in arguments_of(factors, "location") if kinked]
    zeros += [switch for factor in factors for x in factor.expressions() for switch in switches(x)]
    if walls:
        zeros += [end - f.value for f in factors for end in support(f.dist) if end.names]
    return zeros


def kinks(coordinates: Coordinates, factors: Sequence[Factor]) -> Array:
    """As in `Target`. Each element of a parameter is given the kinks of them all."""
    columns = np.arange(coordinates.dimension)
    found, zeros = [np.empty((0, len(columns)))], breaks(factors)
    for name, (first, whole) in coordinates.own().items() if zeros else ():
        roots = np.unique(_all_roots(zeros, name))
        if len(columns) > 1 and len(roots) > _MOST_KINKS:
            continue
        for column in columns[coordinates.axes[name].columns]:
            u = whole.element(column - first).coordinate(roots)
            found.append(np.where(columns == column, np.unique(u[np.isfinite(u)])[:, None], np.nan))
    return np.concatenate(found)


@lru_cache(maxsize=32)
def _scattered(count: int, drawn: int, dimension: int) -> tuple[Array, Array]:
    """Uniform scores, the first a half; and, after `drawn`, even shares in a random order."""
    rng, shares = np.random.default_rng(0), np.zeros((count, 1, dimension))
    scores = rng.random(shares.shape)
    scores[0] = 0.5
    even = np.linspace(0, 1, count - drawn)[:, None, None] + shares[drawn:]
    shares[drawn:] = rng.permuted(even, axis=0)
    return scores, shares


def starts(coordinates: Coordinates, factors: Sequence[Factor]) -> Array:
    """The priors' medians, then draws from them, then points that the data suggests."""
    drawn, most = (32, 2000) if coordinates.dimension == 1 else (48, 250)
    suggestions = _suggested(coordinates.axes, factors)
    # A narrow component of a mixture can have a mode at any one observation.
    count = drawn + min(max(drawn, *map(len, suggestions.values())), most)
    every_score, shares = _scattered(count, drawn, coordinates.dimension)
    points = np.zeros((count, 1, coordinates.dimension))
    for name, axis in coordinates.axes.items():
        values = coordinates.values(points)
        scores = every_score[..., axis.columns]
        u = spread = np.tan(np.pi * (scores - 0.5))
        dist = axis.variable.dist
        if not (axis.is_simplex or improper_form(dist)) and dist.names <= values.keys():
            u = coordinates.locate(name, instantiate(dist, values).quantile(scores), values)
        if not axis.is_simplex and len(hints := suggestions[name]):
            ranks = np.rint(shares[..., axis.columns] * (len(hints) - 1)).astype(int)
            hinted = coordinates.locate(name, hints[ranks], values)
            use = (np.arange(count) >= drawn)[:, None, None] & np.isfinite(hinted)
            u = np.where(use, hinted, u)
        points[..., axis.columns] = np.where(np.isfinite(u), u, spread)
    return points[:, 0]
