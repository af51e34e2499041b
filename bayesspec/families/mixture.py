"""A weighted choice among distributions."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array, log_sum
from bayesspec.families.base import Distribution, Violations
from bayesspec.families.domains import must_sum_to_one
from bayesspec.families.family import IntegerFamily
from bayesspec.families.finite import Categorical, Fixed
from bayesspec.families.intervals import log_probability
from bayesspec.families.numerics.elementwise import (
    Values,
    anywhere,
    floats,
    nan_to_log_zero,
    with_complement,
)
from bayesspec.families.numerics.search import solve_quantile
from bayesspec.families.truncated import Truncated, log_distances

_NEGLIGIBLE = 1e-12  # the tail of a count whose values are not listed as atoms
_MOST_ATOMS = 10_000


class Mixture(Distribution):
    """A component has no say where its weight is zero, even if its arguments are invalid."""

    def __init__(self, weights: Sequence[ArrayLike], components: Sequence[Distribution]) -> None:
        self.weights = [floats(weight) for weight in weights]
        self.components = list(components)
        self.discrete = all(component.discrete for component in components)

    def _pairs(self) -> list[tuple[Array, Distribution]]:
        return list(zip(self.weights, self.components, strict=True))

    def _invalid_weights(self) -> Violations:
        negative = np.asarray(reduce(np.minimum, self.weights) < 0), "weights must not be negative"
        return [negative, *must_sum_to_one("weights", reduce(np.add, self.weights))]

    def invalid(self) -> Violations:
        return self._invalid_weights() + [
            (broken & (weight > 0), message)
            for weight, component in self._pairs()
            for broken, message in component.invalid()
        ]

    @cached_property
    def _valid(self) -> Values:
        return ~reduce(np.logical_or, (broken for broken, _ in self._invalid_weights()))

    def _each(self, value: Callable[[Distribution], Values], unused: float) -> list[Values]:
        return [np.where(weight > 0, value(part), unused) for weight, part in self._pairs()]

    def _average(self, value: Callable[[Distribution], Values]) -> Array:
        terms = map(np.multiply, self.weights, self._each(value, 0.0), strict=True)
        return np.where(self._valid, reduce(np.add, terms), np.nan)

    def _log_average(self, value: Callable[[Distribution], Values]) -> Array:
        logs = zip(self.weights, self._each(value, -np.inf), strict=True)
        terms = np.broadcast_arrays(*[np.log(w) + log for w, log in logs])
        return np.where(self._valid, log_sum(np.array(terms)), np.nan)

    def _extremes(self, pair: Callable[[Distribution], Sequence[Values]]) -> tuple[Array, Array]:
        """The least of the components' first values, and the greatest of their last."""
        pairs = {id(part): pair(part) for part in self.components}
        return (
            floats(reduce(np.minimum, self._each(lambda part: pairs[id(part)][0], np.inf))),
            floats(reduce(np.maximum, self._each(lambda part: pairs[id(part)][-1], -np.inf))),
        )

    def support(self) -> tuple[Array, Array]:
        return self._extremes(lambda part: part.support())

    def is_atom(self, x: Array) -> Array:
        # Whatever the weights, so that likelihoods stay comparable as a weight reaches zero.
        return np.asarray(reduce(np.logical_or, (part.is_atom(x) for part in self.components)))

    def _log_density(self, x: Array, density: Callable[[Distribution], Values]) -> Array:
        atom = np.False_ if self.discrete else self.is_atom(x)
        if not anywhere(atom):
            return nan_to_log_zero(self._log_average(density))

        def counted(part: Distribution) -> Values:
            if part.discrete:
                return density(part)
            return np.where(atom & ~part.is_atom(x), -np.inf, density(part))

        return nan_to_log_zero(self._log_average(counted))

    def logpdf(self, x: Array) -> Array:
        return self._log_density(x, lambda part: part.logpdf(x))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        def density(part: Distribution) -> Array:
            return part.logpdf_near_ends(x, *log_distances(part, self, x, log_above, log_below))

        return self._log_density(x, density)

    def cdf(self, x: Array) -> Array:
        return floats(np.minimum(self._average(lambda part: part.cdf(x)), 1.0))

    def sf(self, x: Array) -> Array:
        return floats(np.minimum(self._average(lambda part: part.sf(x)), 1.0))

    def logcdf(self, x: Array) -> Array:
        return self._log_average(lambda part: part.logcdf(x))

    def logsf(self, x: Array) -> Array:
        return self._log_average(lambda part: part.logsf(x))

    def log_between(self, lower: Array, upper: Array) -> Array:
        return nan_to_log_zero(self._log_average(lambda part: log_probability(part, lower, upper)))

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        p, q = with_complement(p, q)
        own = {id(part): part.quantile(p, q) for part in self.components}
        return solve_quantile(
            *(self.logcdf, self.logsf, p, q, self._extremes(lambda part: [own[id(part)]])),
            logpdf=None if self.discrete or self.atoms() else self.logpdf,
            start=self._average(lambda part: own[id(part)]),
            integer=all(isinstance(part, IntegerFamily) for part in self.components),
        )

    def mean(self) -> Array:
        return self._average(lambda part: part.mean())

    def variance(self) -> Array:
        mean = self.mean()
        return self._average(lambda part: part.variance() + (part.mean() - mean) ** 2)

    def atoms(self) -> list[tuple[Array, Array]]:
        if self.discrete:
            return []
        merged: dict[bytes, tuple[Array, Array]] = {}
        for weight, part in self._pairs():
            for value, chance in _point_masses(part):
                key = (value + 0.0).tobytes()
                earlier = merged[key][1] if key in merged else 0.0
                merged[key] = value, floats(earlier + np.where(weight > 0, weight * chance, 0.0))
        return [(value, chance) for value, chance in merged.values() if chance.any()]

    def tail_orders(self) -> tuple[Array, Array]:
        def heaviest(side: int) -> Array:
            end = self.support()[side]
            orders = self._each(
                lambda part: np.where(
                    part.support()[side] == end, part.tail_orders()[side], np.inf
                ),
                np.inf,
            )
            return floats(reduce(np.minimum, orders))

        return heaviest(0), heaviest(1)

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        parts = [Truncated(part, lower, upper) for part in self.components]
        logs = [np.log(w) + part.log_mass() for w, part in zip(self.weights, parts, strict=True)]
        total = log_sum(np.array(np.broadcast_arrays(*logs)))
        return Mixture([np.exp(log - total) for log in logs], parts)

    def describe(self) -> dict[str, Any] | None:
        components = [part.describe() for part in self.components]
        if any(described is None for described in components):
            return None
        return {"family": "Mixture", "weights": self.weights, "components": components}


def _point_masses(law: Distribution) -> list[tuple[Array, Array]]:
    if not law.discrete:
        return law.atoms()
    return [(value, floats(np.exp(law.logpdf(value)))) for value in _values(law)]


def _values(law: Distribution) -> list[Array]:
    """The values of a discrete distribution, without repeats."""
    if isinstance(law, Fixed):
        return [law.value]
    if isinstance(law, Categorical):
        return [floats(value) for value in law.values]
    if isinstance(law, Truncated):
        return _values(law.base)
    if isinstance(law, Mixture):
        return list({v.tobytes(): v for part in law.components for v in _values(part)}.values())
    tail, rest = floats(_NEGLIGIBLE), floats(1 - _NEGLIGIBLE)
    first = np.fmin.reduce(law.quantile(tail, rest), axis=None)
    last = np.fmax.reduce(law.quantile(rest, tail), axis=None)
    if np.isnan(first):
        return []
    return [floats(k) for k in np.arange(first, min(last + 1, first + _MOST_ATOMS))]
