"""One coordinate's distribution, from weighted points."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayesspec.arrays import Array
from bayesspec.posterior.grid import REPLICATES, Marginal
from bayesspec.solvers.grid.accuracy import Yardstick
from bayesspec.solvers.grid.sobol.sample import Sample

STANDARD_ERRORS = 2.7  # Student's t on 7 degrees of freedom passes this 3% of the time

_QUANTILES = ndtr(np.linspace(-4.5, 4.5, 181))
_BINS = 600
_SORTED = 8192
_CHORD_ERROR = 3e-5  # of straight lines between the knots
_POOLED = 13  # neighbouring quantiles, whose variances steady each other


class SobolMarginal(Marginal):
    """The weighted cdf, less what the same points get wrong about the fitted normal."""

    def __init__(self, sample: Sample, coordinate: int, caution: float, is_log: bool) -> None:
        values = np.ascontiguousarray(sample.points[..., coordinate])
        shares, means, sds = np.array(
            [(share, x.mean[coordinate], x.sds[coordinate]) for share, x in sample.proposal.outline]
        ).T
        self._knots = knots = _knots(values, sample.weights, means, sds)

        cells = np.searchsorted(knots, values)
        replicates = _cumulative(cells, sample.weights, len(knots))
        if sample.is_controlled:
            exact = (shares * ndtr((knots[:, None] - means) / sds)).sum(axis=1)
            misses = _cumulative(cells, sample.control_weights, len(knots)) - exact
            # Sobol points can do well enough alone that the control would only add noise.
            replicates = min(replicates, replicates - misses, key=lambda r: r.std(axis=0).sum())
        cdf = replicates.mean(axis=0)
        rising = np.maximum.accumulate(cdf) + np.minimum.accumulate(cdf[::-1])[::-1]
        self._cdf = np.clip(rising / 2, 0, 1)
        self._cdf[[0, -1]] = 0, 1

        self._probes = np.interp(_QUANTILES, self._cdf, knots)
        variances = np.interp(self._probes, knots, replicates.var(axis=0, ddof=1) / REPLICATES)
        padded = np.pad(variances, _POOLED // 2, mode="edge")
        pooled = np.convolve(padded, np.full(_POOLED, 1 / _POOLED), mode="valid")
        self._errors = caution * (STANDARD_ERRORS * np.sqrt(pooled) + 0.05 / sample.size)
        self._errors += _CHORD_ERROR * np.minimum(_QUANTILES, 1 - _QUANTILES) ** 0.5

        self.yardstick = Yardstick(knots, self._cdf)
        self.edges = np.unique(np.concatenate([knots[::16], knots[-1:]]))
        finest = min(float(sds[shares > 0.02 * shares.max()].min()), self.yardstick.sd)
        self._bandwidth = finest * 0.45 * (4096 / max(sample.effective_size, 1)) ** (1 / 9)

        means_and_sds = np.einsum("krn,rn->kr", self.yardstick.moments(values), sample.weights)
        spread = means_and_sds.std(axis=1, ddof=1).max() / np.sqrt(REPLICATES)
        at_ends = self.yardstick.interval_error(self, is_log)
        self.error = float(np.maximum(caution * STANDARD_ERRORS * spread, at_ends))

    @property
    def tail_lengths(self) -> Array:
        """How much farther than the 2.5% point the 0.1% point lies, below and above."""
        far = np.interp([0.001, 0.999], self._cdf, self._knots)
        return (far - self.yardstick.median) / (self.yardstick.interval - self.yardstick.median)

    def cdf(self, u: Array) -> Array:
        return np.interp(u, self._knots, self._cdf)

    def sf(self, u: Array) -> Array:
        return 1 - self.cdf(u)

    def cdf_error(self, u: Array) -> Array:
        return np.interp(u, self._probes, self._errors)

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


def _cumulative(cells: Array, weights: Array, knots: int) -> Array:
    """(replicates, knots): the weight at or below each knot."""
    masses = [np.bincount(*row, knots + 1)[:-1] for row in zip(cells, weights, strict=True)]
    return np.cumsum(masses, axis=1)


def _knots(values: Array, weights: Array, means: Array, sds: Array) -> Array:
    """Close enough for straight lines between them, across all the points that have weight."""
    held = values[weights > 0]
    low, high = np.nextafter(held.min(), -np.inf), held.max()
    few = max(1, values.size // _SORTED) | 1
    values, weights = values.ravel()[::few], weights.ravel()[::few]
    order = np.argsort(values)
    quantiles = np.interp(_QUANTILES * weights.sum(), np.cumsum(weights[order]), values[order])
    around = means + sds * np.linspace(-5, 5, max(_BINS // len(means), 150))[:, None]
    even = np.linspace(quantiles[0], quantiles[-1], _BINS // 3)
    return np.unique(
        np.clip(np.concatenate([around.ravel(), quantiles, even, [low, high]]), low, high)
    )
