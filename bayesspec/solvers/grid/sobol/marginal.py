"""One coordinate's distribution, from weighted points."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayesspec.arrays import Array
from bayesspec.posterior.grid import REPLICATES, Marginal
from bayesspec.solvers.grid.accuracy import Yardstick
from bayesspec.solvers.grid.sobol.sample import Sample

STANDARD_ERRORS = 3.0  # Student's t on 7 degrees of freedom passes this 2% of the time

_QUANTILES = ndtr(np.linspace(-4.5, 4.5, 181))
_BINS = 600
_POOLED = 13  # neighbouring quantiles, whose variances steady each other


class SobolMarginal(Marginal):
    """The cdf is the control's, plus the weights' excess over the control's own."""

    def __init__(self, sample: Sample, coordinate: int, caution: float) -> None:
        values = sample.points[..., coordinate].ravel()
        order = np.argsort(values)
        order = order[sample.weights.ravel()[order] + sample.control_weights.ravel()[order] > 0]
        values, weights = values[order], sample.weights.ravel()[order] / REPLICATES
        fitted = sample.proposal.fitted
        means = np.array([c.normal.mean[coordinate] for c in fitted])
        sds = np.array([c.normal.sds[coordinate] for c in fitted])
        shares = np.array([c.share for c in fitted])

        excess = weights
        if sample.is_controlled:
            excess = weights - sample.control_weights.ravel()[order] / REPLICATES
        probes = np.unique(np.interp(_QUANTILES, np.cumsum(weights) - weights / 2, values))
        held = values[weights > 0]
        around = (means + sds * np.linspace(-5, 5, _BINS // len(means))[:, None]).ravel()
        knots = np.concatenate([around, probes, np.linspace(probes[0], probes[-1], _BINS // 3)])
        self._knots = np.unique(np.clip(np.append(knots, held[[0, -1]]), held[0], held[-1]))
        cdf = np.interp(self._knots, values, np.cumsum(excess) - excess / 2)
        if sample.is_controlled:
            cdf += (shares * ndtr((self._knots[:, None] - means) / sds)).sum(axis=1)
        cdf[[0, -1]] = 0, 1
        rising = np.maximum.accumulate(cdf) + np.minimum.accumulate(cdf[::-1])[::-1]
        self._cdf = np.clip(rising / 2, 0, 1)
        self._cdf[[0, -1]] = 0, 1

        cells = np.searchsorted(probes, values) * REPLICATES + order // sample.points.shape[1]
        sums = np.bincount(cells, excess, (len(probes) + 1) * REPLICATES).reshape(-1, REPLICATES)
        variances = (np.cumsum(sums[:-1], axis=0) * REPLICATES).var(axis=1, ddof=1) / REPLICATES
        padded = np.pad(variances, _POOLED // 2, mode="edge")
        pooled = np.convolve(padded, np.full(_POOLED, 1 / _POOLED), mode="valid")
        self._probes = probes
        self._errors = caution * (STANDARD_ERRORS * np.sqrt(pooled) + 0.05 / sample.size)

        self.yardstick = Yardstick(self._knots, self._cdf)
        self.edges = np.unique(np.concatenate([self._knots[::12], probes[::6], self._knots[-1:]]))
        finest = min(float(sds[shares > 0.02 * shares.max()].min()), self.yardstick.sd)
        self._bandwidth = finest * 0.45 * (4096 / sample.effective_size) ** (1 / 9)

    def cdf(self, u: Array) -> Array:
        return np.asarray(np.interp(u, self._knots, self._cdf))

    def sf(self, u: Array) -> Array:
        return 1 - self.cdf(u)

    def cdf_error(self, u: Array) -> Array:
        return np.asarray(np.interp(u, self._probes, self._errors))

    def pdf(self, u: Array) -> Array:
        """The local log-quadratic estimate (Loader, 1996), which is exact for any normal."""
        centres, masses, spreads = self._bins
        inside = (u >= self._knots[0]) & (u <= self._knots[-1])
        at = np.where(inside, u, self.yardstick.median)
        low, high = self.yardstick.interval
        # Points thin out in the tails, where a fixed window would see them one by one.
        width = np.hypot(self._bandwidth, 0.5 * np.maximum(np.maximum(low - at, at - high), 0))
        z = (centres - at[..., None]) / width[..., None]
        near = masses * np.exp(-z * z / 2)
        total = np.maximum(near.sum(axis=-1), 1e-300)
        mean = (near * z).sum(axis=-1) / total
        squares = (near * (z * z + spreads / width[..., None] ** 2)).sum(axis=-1) / total
        variance = np.maximum(squares - mean**2, 0.05)
        heights = total * np.exp(-(mean**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        return np.where(inside, heights / width, 0.0)

    @cached_property
    def _bins(self) -> tuple[Array, Array, Array]:
        knots, cdf = self._knots, self._cdf
        return (knots[1:] + knots[:-1]) / 2, np.diff(cdf), np.diff(knots) ** 2 / 12
