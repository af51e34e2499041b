"""The density to integrate, and the count of what has been spent on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error

EPSILON = float(np.finfo(float).eps)
LOG_RANGE = 700.0  # of a logarithmic coordinate
PLAIN_RANGE = 1e100  # of any other

_DEFAULT_SECONDS = 15
_FEWEST_EVALUATIONS = {1: 1_000, 2: 2_500, 3: 12_000}
_MOST_EVALUATIONS = {1: 300_000, 2: 2_000_000}


@dataclass(frozen=True)
class Target:
    """An unnormalised density on R^d, and hints about it."""

    names: tuple[str, ...]  # one for each coordinate, for messages
    log_density: Callable[[Array], Array]  # (n, d) -> (n,); may be -inf, never NaN
    starts: Array  # (m, d) places to look for mass; the first is the prior's centre
    logarithmic: tuple[bool, ...]  # which coordinates are a log or logit of their parameter
    kinks: Array  # (k, d): a coordinate at which there may be a corner or jump; NaN for the others
    cost: float  # rough nanoseconds for each point
    proper: bool  # every prior is proper
    gentle: bool = False  # a peak may be narrow, but its slopes run on for about a unit each way

    def kinks_on(self, coordinate: int) -> Array:
        own = self.kinks.reshape(-1, len(self.names))[:, coordinate]
        return own[~np.isnan(own)]


class Density:
    """A target's log density at points on the last axis of any array, with a budget."""

    def __init__(self, target: Target, max_evaluations: int | None = None) -> None:
        self.target = target
        self.dimension = len(target.names)
        self.logarithmic = np.array(target.logarithmic, dtype=bool)
        self.range = np.where(self.logarithmic, LOG_RANGE, PLAIN_RANGE)
        self.evaluations = 0
        # Points on lines through the highest mode, and their log densities.
        self.sighted = np.empty((0, self.dimension)), np.empty(0)
        self.is_gentle = target.gentle  # until the search meets a surprise
        self.unsurveyed = False  # it has more peaks than could be followed
        self.budget = max_evaluations or self.affordable(
            _DEFAULT_SECONDS,
            _FEWEST_EVALUATIONS.get(self.dimension, 16_000),
            _MOST_EVALUATIONS.get(self.dimension, 6_000_000),
        )

    def __call__(self, points: Array) -> Array:
        flat = points.reshape(-1, self.dimension)
        if not len(flat):
            return np.empty(points.shape[:-1])
        self.evaluations += len(flat)
        is_ordinary = np.abs(flat).max() <= LOG_RANGE
        if is_ordinary or np.isfinite(flat).all():
            values = self.target.log_density(flat)
        else:
            values = self.target.log_density(np.nan_to_num(flat, posinf=0, neginf=0))
            values = np.where(np.isfinite(flat).all(axis=1), values, -np.inf)
        # A pole that is hit exactly has no mass of its own.
        values = np.where(values < np.inf, values, -np.inf)
        if self.dimension > 1 and not is_ordinary:
            self._continue_past_range(flat, values)
        return values.reshape(points.shape[:-1])

    def _continue_past_range(self, points: Array, values: Array) -> None:
        """Where a parameter has underflowed, carry the tail of its log on in a straight line."""
        excess = np.where(self.logarithmic, points - np.clip(points, -LOG_RANGE, LOG_RANGE), 0)
        lost = (values == -np.inf) & excess.any(axis=1) & np.isfinite(points).all(axis=1)
        if lost.any():
            excess, edge = excess[lost], (points - excess)[lost]
            lengths = np.abs(excess).max(axis=1, keepdims=True)
            anchors = np.stack([edge, edge - 50 * excess / lengths])
            outer, inner = self(
                np.where(self.logarithmic, anchors.clip(-LOG_RANGE, LOG_RANGE), anchors)
            )
            line = outer + (outer - inner) / 50 * lengths[:, 0]
            values[lost] = np.where(outer < inner, line, -np.inf)

    @property
    def remaining(self) -> int:
        return max(0, self.budget - self.evaluations)

    def searchable(self, seconds: float, least: int, most: int) -> int:
        """As `affordable`, of points that look for peaks: a gentle density needs fewer."""
        return max(least, self.affordable(seconds, least, most) // (3 if self.is_gentle else 1))

    def affordable(self, seconds: float, least: int, most: int) -> int:
        """How many points can be evaluated in about this time."""
        return int(min(max(seconds * 1e9 / max(self.target.cost, 1), least), most))


def impossible() -> SpecError:
    return error(
        "impossible_data",
        "no value of the parameters gives the data a positive probability",
        hint="check the data against the sampling model's support and the priors' bounds",
    )


def rounding(log_density: float) -> float:
    """The least error that a log density of this size can have."""
    return 4 * EPSILON * max(abs(log_density), 1)


def spread_evenly(values: Array, count: int) -> Array:
    """At most `count` of the rows, evenly spaced, with the first and last."""
    if len(values) <= count:
        return values
    return values[np.rint(np.arange(count) * ((len(values) - 1) / max(count - 1, 1))).astype(int)]
