"""A parameter that was integrated by itself, as a distribution like any other."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.families import Distribution
from bayesspec.posterior.chart import invert
from bayesspec.posterior.grid import Grid, Marginal
from bayesspec.posterior.sources import Draw, Integrated, Part
from bayesspec.posterior.transforms import Bijection


class Tabulated(Distribution):
    def __init__(self, grid: Grid, marginal: Marginal, bijection: Bijection) -> None:
        self.grid, self.marginal, self.bijection = grid, marginal, bijection

    def given(self, values: Values) -> Distribution:
        """It has no parents."""
        return self

    def support(self) -> tuple[Array, Array]:
        return self.bijection.value(np.array(-np.inf)), self.bijection.value(np.array(np.inf))

    def cdf(self, x: Array) -> Array:
        return self.marginal.cdf(self.bijection.coordinate(x))

    def sf(self, x: Array) -> Array:
        return self.marginal.sf(self.bijection.coordinate(x))

    def logpdf(self, x: Array) -> Array:
        u = self.bijection.coordinate(x)
        log = np.log(self.marginal.pdf(u)) - self.bijection.log_slope(u)
        return np.where(np.isfinite(u), np.fmax(log, -np.inf), -np.inf)

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        p, q = np.broadcast_arrays(p, 1 - p if q is None else q)
        u, edges, lower = np.empty(p.shape), self.marginal.edges, p <= q
        for chosen, tail, sign in ((lower, p, 1), (~lower, q, -1)):

            def beyond(t: Array, sign: int = sign) -> Array:
                return self.marginal.cdf(t) if sign > 0 else self.marginal.sf(-t)

            if chosen.any():
                points = sign * edges[::sign]
                known = np.maximum.accumulate(beyond(points))
                target = np.maximum(tail[chosen], known[known > 0][0])[:, None]
                u[chosen] = (
                    sign * invert(beyond, target, points[:, None], known[:, None], [], 1e-11)[:, 0]
                )
        return self.bijection.value(u)

    @cached_property
    def _moments(self) -> Array:
        centre = self.quantile(np.array(0.5))

        def sizes(points: Array) -> Array:
            return np.abs(self.bijection.value(points) - centre) ** np.array([1, 2])

        grid, exists = self.grid.widened(sizes)
        nodes = grid.nodes(1) or grid.nodes(0)
        assert nodes is not None
        x = self.bijection.value(nodes.points[:, 0])
        mean = nodes.weights @ x
        return np.where(exists, [mean, nodes.weights @ (x - mean) ** 2], np.nan)

    def mean(self) -> Array:
        return self._moments[0]

    def variance(self) -> Array:
        return self._moments[1]


def with_tabulated(part: Part) -> Part:
    """Among several sources, a lone grid parameter gets the rules that closed forms do."""
    sources = list(part.sources)
    for position, source in enumerate(sources if len(part.continuous) > 1 else ()):
        if (
            not isinstance(source, Integrated)
            or source.grid.dimension > 1
            or part.descendants(source)
        ):
            continue
        (name,), marginal = source.names, source.grid.marginal(0, 0)
        if marginal is not None and name in source.step.coordinates and _is_one_hump(marginal):
            dist = Tabulated(source.grid, marginal, source.step.coordinates[name][1].element(0))
            sources[position] = Draw(name, frozenset(), dist.given, error=source.grid.error)
    return replace(part, sources=tuple(sources)) if sources != list(part.sources) else part


def _is_one_hump(marginal: Marginal) -> bool:
    """A valley makes the quantile function jump, which rules in probability cannot follow."""
    density = marginal.pdf(marginal.edges)
    banks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return not np.any((density < banks / 3) & (banks > 1e-9 * density.max()))
