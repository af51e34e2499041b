"""Maps from the whole line onto an interval."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesspec.arrays import Array

NEAREST = 1e-9  # to an end, as a share of it
ENDLESS = np.array(np.inf)


@dataclass(frozen=True)
class Bijection:
    """Rising from `lower` to `upper`; None is an open end. Else it undoes a log or logit."""

    lower: Array | None
    upper: Array | None

    def value(self, u: Array) -> Array:
        lower, upper = self.lower, self.upper
        if lower is None:
            return u if upper is None else np.asarray(upper - np.exp(-u))
        if upper is None:
            return lower + np.exp(u)
        # Measured from the nearer end, so that an end at zero keeps its precision.
        gap = (upper - lower) * special.expit(-np.abs(u))
        return np.where(u < 0, lower + gap, upper - gap)

    def log_gaps(self, u: Array) -> tuple[Array, Array]:
        """log(value - lower) and log(upper - value), with no rounding to an end."""
        if self.lower is None or self.upper is None:
            return (ENDLESS if self.lower is None else u), (ENDLESS if self.upper is None else -u)
        log_width = np.log(self.upper - self.lower)
        return log_width + special.log_expit(u), log_width + special.log_expit(-u)

    def log_slope(self, u: Array) -> Array:
        if self.upper is None:
            return np.zeros(np.shape(u)) if self.lower is None else u
        if self.lower is None:
            return -u
        above, below = self.log_gaps(u)
        return above + below - np.log(self.upper - self.lower)

    def coordinate(self, x: Array) -> Array:
        """Infinite at and beyond the ends."""
        if self.lower is None and self.upper is None:
            return x
        above = 0.0 if self.lower is None else np.log(np.maximum(x - self.lower, 0))
        if self.upper is None:
            return np.asarray(above)
        return np.asarray(above - np.log(np.maximum(self.upper - x, 0)))

    def rounding_edges(self) -> Iterator[tuple[int, float]]:
        """For each end that is not zero: its side, and how far that way gaps keep seven digits."""
        for sign, end in ((-1, self.lower), (1, self.upper)):
            if end:
                yield sign, sign * float(self.coordinate(end - sign * NEAREST * abs(end)))

    def element(self, position: Array | int) -> Bijection:
        lower, upper = (
            None if end is None else end.take(position, mode="wrap")
            for end in (self.lower, self.upper)
        )
        return Bijection(lower, upper)


def between(lower: Array, upper: Array) -> Bijection:
    return Bijection(*(end if np.isfinite(end).all() else None for end in (lower, upper)))
