"""What the three methods mean by an error "in sds", and what they say when it is too large."""

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.posterior.grid import Marginal
from bayesspec.solvers.grid.target import Density

_PROBABILITIES = np.array([0.025, 0.16, 0.5, 0.84, 0.975])


class Yardstick:
    """A marginal's centre and spread, from quantiles, which exist when moments do not."""

    def __init__(self, positions: Array, cdf: Array) -> None:
        quantiles = np.interp(_PROBABILITIES, cdf, positions)
        self.interval = quantiles[[0, -1]]
        self.median = float(quantiles[2])
        self.sd = float(max((quantiles[-1] - quantiles[0]) / 3.92, 1e-300))

    def interval_error(self, marginal: Marginal, is_log: bool = False) -> float:
        """The larger error of the 2.5% and 97.5% quantiles."""
        errors = marginal.cdf_error(self.interval)
        if is_log:
            # A log's long tail is a short stretch of the parameter, such as an sd next to zero.
            longer = np.abs(self.interval - self.median).argmax()
            errors[longer] /= min(special.exprel(np.ptp(self.interval)), 4)
        # Where the density vanishes, the next mass is still no farther than a few sds.
        slopes = np.maximum(marginal.pdf(self.interval) * self.sd, 1e-3)
        return float(np.max(errors / np.minimum(slopes, 1)))

    def moments(self, values: Array) -> Array:
        """(2, n) terms whose means move as the mean and sd do, tamed to survive heavy tails."""
        z = 4 * np.arcsinh((values - self.median) / (4 * self.sd))
        return np.stack([z, z * z / 2])


def advise(density: Density, error: float, tolerance: float, cause: str) -> str | None:
    if error <= tolerance:
        return None
    return (
        f"the estimated error is {error:.1g} after {density.evaluations:,} evaluations, against a "
        f"tolerance of {tolerance:g}: {cause}"
    )
