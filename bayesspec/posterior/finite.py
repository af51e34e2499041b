"""The probability of each value of an expression that takes separate values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Name
from bayesspec.posterior.blends import Blend
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import Cloud, Scheme, spread
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.refinement import Estimate, inherited_error, refine
from bayesspec.posterior.rules import listed_values
from bayesspec.posterior.schemes import plain_schemes
from bayesspec.posterior.sources import Part
from bayesspec.posterior.steps import Posterior

MOST_LISTED = 3000


class TooManyValues(Exception):
    """A count ranges too widely to tabulate."""


@dataclass(frozen=True)
class Table:
    values: Array  # (value,), ascending
    log: Array  # (value, batch, element)
    error: Array  # (batch, element)
    met: Array

    @cached_property
    def probabilities(self) -> Array:
        return np.exp(self.log)

    def log_odds(self, values: Array | None = None) -> Array:
        """Of each value against all the rest, with no loss near certainty. NaN if not listed."""
        rest = np.log1p(-self.probabilities)
        if np.count_nonzero(sure := self.log > -1e-3):
            rest = np.where(sure, log_sum(np.where(sure, -np.inf, self.log), 0), rest)
        odds = np.asarray(self.log - rest)
        if values is None or values.tobytes() == self.values.tobytes():
            return odds
        at = np.minimum(np.searchsorted(self.values, values), len(self.values) - 1)
        return np.where((self.values[at] == values)[:, None, None], odds[at], np.nan)


def network_table(posterior: Posterior, name: Name) -> Table | None:
    network = posterior.network
    if network is None or name.name not in network.domains:
        return None
    log = np.minimum(network.joint((name.name,))[:, :, None], 0)
    error = np.full(log.shape[1:], max(posterior.network_error, 1e-14))
    return Table(network.domains[name.name], log, error, np.array(True))


def table(posterior: Posterior, parts: Sequence[Part]) -> Table:
    shape = (posterior.batch, parts[0].width)

    @cache
    def tally(part: Part, scheme: Scheme, level: int) -> tuple[Array, Array, bool]:
        leaf = part.leaf if part.leaf and part.leaf.discrete else None
        left_out = [leaf] if leaf else []
        cloud = Builder(part, scheme, level, posterior.accuracy, part.kinks, left_out).build()
        if leaf is None:
            values, chances = _counted(cloud, evaluate(part.expr, cloud.values), shape)
        else:
            values, chances = _blended(Blend(cloud, leaf.make(cloud.values)), shape)
        return values, chances, not cloud.exact and not cloud.replicated

    def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
        tallies = [tally(part, scheme, level) for part, scheme in zip(parts, schemes, strict=True)]
        values = np.unique(np.concatenate([own for own, _, _ in tallies]))
        total, error = np.zeros((2, len(values), *shape))
        for part, scheme, (own, chances, varies) in zip(parts, schemes, tallies, strict=True):
            fine = _onto(values, own, chances)
            total += fine.mean(axis=0)
            error += (
                2 * np.abs(fine - _onto(values, *tally(part, scheme, level - 1)[:2]))[0]
                if varies
                else spread(fine)
            )
        # One entry, so that the probabilities all come from one rule and sum to 1.
        return Estimate(
            np.zeros((1, 1, 1)),
            error.max().reshape(1, 1, 1),
            1.0,
            (values, total, error.max(axis=0)),
        )

    estimate = refine(posterior, parts, plain_schemes, compute)
    values, total, error = estimate.detail
    error = np.maximum(error, max(inherited_error(posterior, parts) / 2, 1e-13))
    return Table(values, np.log(np.clip(total, 0, 1)), error, estimate.met)


def _onto(values: Array, own: Array, chances: Array) -> Array:
    placed = np.zeros((len(chances), len(values), *chances.shape[2:]))
    _, into, source = np.intersect1d(values, own, assume_unique=True, return_indices=True)
    placed[:, into] = chances[:, source]
    return placed


def _counted(cloud: Cloud, values: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    values, weights = np.broadcast_arrays(values, cloud.weight * np.ones(shape))
    replicates, columns = REPLICATES if cloud.replicated else 1, shape[0] * shape[1]
    values, weights = (array.reshape(replicates, -1, columns) for array in (values, weights))
    real = (weights != 0) & ~np.isnan(values)
    if (values[real] % 1).any():  # 0.1 + 0.2 and 0.3 are one value
        mantissa, exponent = np.frexp(values)
        keys = np.ldexp(np.round(mantissa, 13), exponent)
    else:
        keys = values
    _, first, code = np.unique(keys[real], return_index=True, return_inverse=True)
    if columns > 1 and len(first) * columns > 5e6:
        raise TooWide(len(first) * columns / 2e6)
    replicate, _, column = np.nonzero(real)
    slots = (replicate * len(first) + code) * columns + column
    chances = np.bincount(slots, weights[real], replicates * len(first) * columns)
    distinct = values[real][first]
    if (distinct % 1).any() and len(distinct) <= MOST_LISTED:
        distinct = np.array([float(f"{x:.15g}") for x in distinct])
    return distinct, replicates * chances.reshape(replicates, len(first), *shape)


def _blended(blend: Blend, shape: tuple[int, int]) -> tuple[Array, Array]:
    cloud, dist = blend.cloud, blend.dist
    relevant = cloud.weight > 1e-14
    try:
        listed = listed_values(dist, relevant, MOST_LISTED, 1e-14)
    except TooFine:
        raise TooManyValues from None
    if listed.size == len(listed):
        values = listed.ravel()
    else:
        ends = np.broadcast_arrays(listed[0], relevant)
        starts = np.unique(ends[0][ends[1]])
        if len(starts) and starts[-1] - starts[0] > MOST_LISTED:
            raise TooManyValues
        values = np.unique(starts[:, None] + np.arange(len(listed)))
    if shape[0] * shape[1] > 1 and len(values) * shape[0] * shape[1] > 5e6:
        raise TooWide(len(values) * shape[0] * shape[1] / 2e6)
    step = max(1, 200_000 // (blend.size * shape[0] * shape[1]))
    chunks = (
        values[i : i + step, None, None] + np.zeros(shape) for i in range(0, len(values), step)
    )
    return values, np.concatenate([cloud.total(np.exp(dist.logpdf(x))) for x in chunks], axis=1)
