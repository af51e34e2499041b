"""Distributions on a list of values, which need not be whole."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution, Form, Violations
from bayesspec.families.domains import PROBABILITY, REAL, must_sum_to_one
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats, pick
from bayesspec.families.numerics.search import TIE


class Fixed(Family):
    summary = "A point mass."
    forms = (Form({"value": REAL}, 1),)
    discrete = True

    def __init__(self, value: ArrayLike) -> None:
        self.value = floats(value)

    def support(self) -> tuple[Array, Array]:
        return self.value, self.value

    def _logpdf(self, x: Values) -> Values:
        return x - self.value

    def _tail(self, x: Values, upper: bool) -> Values:
        return np.nan  # every real x is at or beyond an end of the support

    def _quantile(self, p: Values, q: Values) -> Values:
        return self.value + 0 * p

    def _mean(self) -> Values:
        return self.value

    def _variance(self) -> Values:
        return 0.0

    def _mode(self) -> Values:
        return self.value

    def log_between(self, lower: Array, upper: Array) -> Array:
        return np.where((lower <= self.value) & (self.value <= upper), 0.0, -np.inf)

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        return Fixed(np.where(lower <= upper, self.value, np.nan))


class Categorical(Family):
    """`p` has a trailing axis of levels. `values` ascend, and are 0, 1, 2... unless given."""

    summary = "One of several levels, each with its own probability."
    forms = (Form({"p": PROBABILITY}, 1),)
    vector_arguments = ("p",)
    discrete = True

    def __init__(self, p: ArrayLike, values: ArrayLike | None = None) -> None:
        self.p = floats(p)
        self.values = floats(np.arange(self.p.shape[-1]) if values is None else values)

    def invalid(self) -> Violations:
        return must_sum_to_one("p", self.p.sum(axis=-1))

    def support(self) -> tuple[Array, Array]:
        return floats(self.values[0]), floats(self.values[-1])

    def _level(self, x: Values) -> Values:
        """The last level that does not exceed x."""
        return np.maximum(np.searchsorted(self.values, x, side="right") - 1, 0)

    def _tails(self, upper: bool) -> Values:
        if not upper:
            return np.cumsum(self.p, axis=-1)
        beyond = np.zeros(self.p.shape)
        beyond[..., :-1] = np.cumsum(self.p[..., :0:-1], axis=-1)[..., ::-1]
        return beyond

    def _logpdf(self, x: Values) -> Values:
        level = self._level(x)
        return pick(np.log(self.p), level) + np.where(self.values[level] == x, 0.0, np.nan)

    def _tail(self, x: Values, upper: bool) -> Values:
        return np.minimum(pick(self._tails(upper), self._level(x)), 1.0) + 0 * x

    def _quantile(self, p: Values, q: Values) -> Values:
        p, q = p[..., None], q[..., None]
        below = self._tails(upper=False)
        short = np.where(p <= q, below < p * (1 - TIE), self._tails(upper=True) > q * (1 + TIE))
        level = np.count_nonzero(short | (below == 0), axis=-1)
        return self.values[np.minimum(level, len(self.values) - 1)]

    def _mean(self) -> Values:
        return (self.p * self.values).sum(axis=-1)

    def _variance(self) -> Values:
        return (self.p * (self.values - self._mean()[..., None]) ** 2).sum(axis=-1)

    def _mode(self) -> Values:
        highest = self.p >= self.p.max(axis=-1, keepdims=True) * (1 - TIE)
        return np.where(highest.sum(axis=-1) == 1, self.values[self.p.argmax(axis=-1)], np.nan)

    def _kept(self, lower: Values, upper: Values) -> Values:
        inside = (floats(lower)[..., None] <= self.values) & (
            self.values <= floats(upper)[..., None]
        )
        return self.p * inside

    def log_between(self, lower: Array, upper: Array) -> Array:
        return np.where(self.valid, np.log(self._kept(lower, upper).sum(axis=-1)), -np.inf)

    def restricted(self, lower: Array, upper: Array) -> Distribution:
        kept = self._kept(lower, upper)
        return Categorical(kept / kept.sum(axis=-1, keepdims=True), self.values)

    def describe(self) -> dict[str, Any] | None:
        """None for values of its own, which a call cannot state."""
        positions = np.array_equal(self.values, np.arange(len(self.values)))
        return super().describe() if positions else None
