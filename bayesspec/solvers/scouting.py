"""How far out an unbounded count may have a peak, under any of the hypotheses above it."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import improper_form

SCOUTS = 512


def farthest_bulk(
    dist: Dist, unknowns: Mapping[str, Variable], domains: Mapping[str, Array]
) -> float:
    """The greatest upper quantile of any component, however unlikely the component is.

    Each scout takes some value of every finite ancestor, and the median of some component of every
    other. A lone peak that depends on those others is left for the moving cut to find.
    """
    rng = np.random.default_rng(0)

    def quantiles(whole: Dist, p: float) -> Array:
        """(component, scout, batch, element), and NaN where a prior has none."""
        found = [
            np.array(np.nan)
            if leaf.family in ("Dirichlet", "GPrior") or improper_form(leaf)
            else instantiate(leaf, {x: scouted(x) for x in sorted(leaf.names)}).quantile(
                np.array(p)
            )
            for leaf in _components(whole)
        ]
        return np.array(np.broadcast_arrays(np.zeros((1, 1, 1)), *found)[1:])

    @cache
    def scouted(name: str) -> Array:
        if name in domains:
            options = domains[name][:, None, None, None]
        else:
            width = len(unknowns[name].elements or "1")
            options = quantiles(unknowns[name].dist, 0.5) + np.zeros(width)
        if len(options) == 1:
            return np.asarray(options[0])
        picks = rng.permutation(np.linspace(0, len(options) - 1, SCOUTS).round().astype(np.intp))
        return np.asarray(options[picks, np.arange(SCOUTS) % options.shape[1]])

    ends = quantiles(dist, 0.999)
    if dist.names and ends.shape[:2] == (1, 1):
        return -np.inf
    return float(np.max(ends, initial=-np.inf, where=np.isfinite(ends)))


def _components(dist: Dist) -> list[Dist]:
    if dist.family in ("Cases", "Mixture"):
        return [own for part in dist.parts for own in _components(part)]
    if dist.family == "Truncated":
        return [
            Dist(family="Truncated", args=dist.args, parts=(x,)) for x in _components(dist.parts[0])
        ]
    return [dist]
