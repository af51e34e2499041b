"""Probabilities of closed intervals, right in relative terms."""

from functools import partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families.base import Distribution
from bayesspec.families.moments import log_interval_mass, log_level_mass
from bayesspec.families.numerics.elementwise import (
    Values,
    anywhere,
    floats,
    log_complement,
    nan_to_log_zero,
)

_SLIVER = 1e-3  # the share of a tail under which subtraction loses too many digits


def just_below(law: Distribution, x: Values) -> Values:
    """A point whose cdf is P(X < x)."""
    atom = law.discrete or law.is_atom(x)
    return np.where(atom, np.nextafter(x, -np.inf), x) if anywhere(atom) else x


def log_probability(law: Distribution, lower: Values, upper: Values) -> Array:
    """log P(lower <= X <= upper). It is +inf for an improper density with infinite mass there."""
    lower, upper = floats(lower), floats(upper)
    own = law.log_between(lower, upper)
    if own is not None:
        return own
    before = just_below(law, lower)
    if upper.ndim == 0 and upper == np.inf:
        return nan_to_log_zero(law.logsf(before))
    if lower.ndim == 0 and lower == -np.inf:
        return nan_to_log_zero(law.logcdf(upper))

    up_to, onwards = law.logcdf(upper), law.logsf(before)
    tail = np.minimum(up_to, onwards)
    excluded = np.where(up_to <= onwards, law.logcdf(before), law.logsf(upper)) - tail
    value = tail + log_complement(excluded)
    least, greatest = law.support()
    lower, upper = np.maximum(lower, least), np.minimum(upper, greatest)
    sliver = (excluded > -_SLIVER) & (lower <= upper if law.discrete else lower < upper)
    if anywhere(sliver):
        value = np.where(sliver, _log_direct_mass(law, lower, upper, sliver), value)
    return nan_to_log_zero(value)


def _log_direct_mass(law: Distribution, lower: Values, upper: Values, wanted: Values) -> Values:
    lower, upper = np.where(wanted, lower, np.nan), np.where(wanted, upper, np.nan)
    if law.discrete:
        return log_interval_mass(law, lower, upper)
    value = log_level_mass(law, lower, upper, of_log=False)
    for slower in (partial(log_level_mass, of_log=True), log_interval_mass):
        if anywhere(wanted & np.isnan(value)):
            value = np.where(np.isnan(value), slower(law, lower, upper), value)
    return value
