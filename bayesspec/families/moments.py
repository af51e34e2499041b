"""The mass, mean and variance of a distribution on an interval, from its density alone.

The interval is split at a centre near the bulk, and each side is integrated over the distance
from it. Distances keep their digits however narrow the interval is, or however far in a tail.
"""

import numpy as np

from bayesspec.families.base import Distribution
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, anywhere, floats, nan_to_log_zero
from bayesspec.families.numerics.rules import (
    add_in_order,
    blocks,
    gauss_legendre,
    log_distance_rule,
    sum_rule,
)

_MOST_HALVINGS = 6
_AGREEMENT = 1e-8  # between two levels, the finer of which has about twice the digits


def interval_moments(
    law: Distribution, lower: Values, upper: Values, centre: Values | None = None
) -> tuple[Values, Values]:
    """The mean and variance given lower <= X <= upper, NaN where they do not exist."""
    centre = _centre(law, lower, upper) if centre is None else centre
    left, right = law.tail_orders()
    order = np.minimum(
        np.where(lower == -np.inf, left, np.inf), np.where(upper == np.inf, right, np.inf)
    )
    _, unit, (mass, first, second) = _power_sums(law, lower, upper, centre, order)
    shift = first / mass
    return (
        np.where(order > 1, centre + unit * shift, np.nan),
        np.where(order > 2, unit**2 * np.maximum(second / mass - shift**2, 0.0), np.nan),
    )


def log_interval_mass(law: Distribution, lower: Values, upper: Values) -> Values:
    """log P(lower <= X <= upper), for an interval within the support."""
    log_factor, _, sums = _power_sums(law, lower, upper, _centre(law, lower, upper), order=1.0)
    return nan_to_log_zero(log_factor + np.log(sums[0]))


def log_level_mass(law: Distribution, lower: Values, upper: Values, of_log: bool) -> Values:
    """The same, cheaply, where a continuous density is nearly constant. NaN elsewhere.

    `of_log` takes the density of log |X|, which is nearly constant under a very vague shape.
    """
    centre = _centre(law, lower, upper)  # a corner, if there is one, is here
    height = law.logpdf(centre)
    nodes, weights = gauss_legendre(6)
    mass, variation = 0.0, 0.0
    for end in (lower, upper):
        width = np.log(end / centre) if of_log else end - centre
        for index in blocks(np.arange(len(nodes)), height.shape):
            step = width * nodes[index]
            log = law.logpdf(centre * np.exp(step)) + step if of_log else law.logpdf(centre + step)
            mass = add_in_order(mass, np.abs(width) * weights[index] * np.exp(log - height))
            variation = np.maximum(variation, np.abs(log - height).max(axis=0))
    unit = np.abs(centre) if of_log else 1
    return np.where(variation < 0.05, height + np.log(mass * unit), np.nan)


def _centre(law: Distribution, lower: Values, upper: Values) -> Values:
    centre = law.mean()
    if law.discrete:
        return np.clip(np.round(centre), np.ceil(lower), np.floor(upper))
    if anywhere(~np.isfinite(centre)):
        centre = np.where(np.isfinite(centre), centre, law.quantile(floats(0.5)))
    least, greatest = law.support()  # where the density may be infinite
    inside = np.clip(centre, np.nextafter(least, np.inf), np.nextafter(greatest, -np.inf))
    return np.clip(inside, lower, upper)


def _power_sums(
    law: Distribution, lower: Values, upper: Values, centre: Values, order: Values
) -> tuple[Values, Values, Values]:
    """A log factor, a unit, and E[((X - centre) / unit) ** k; interval] / factor for k = 0, 1, 2.

    Powers from `order` up are not waited for.
    """
    if law.discrete:
        return _sum_powers(law, np.ceil(lower), np.floor(upper), centre)
    height = law.logpdf(centre)
    log_tail = np.minimum(law.logcdf(centre), law.logsf(centre))
    log_unit = np.minimum(log_tail - height, np.log(upper - lower))

    def level_sums(level: int) -> Values:
        return sum(
            _integrate_side(law, centre, end, sign, level, log_unit, height)
            for sign, end in ((-1, lower), (1, upper))
            if anywhere(end != centre)
        ) + np.zeros((3, *np.shape(log_unit)))

    sums, unsettled = level_sums(0), np.isfinite(log_unit)
    for level in range(1, _MOST_HALVINGS + 1):
        finer = np.where(unsettled, sums / 2 + level_sums(level), sums)
        change, sums = np.abs(finer - sums) / _AGREEMENT, finer
        unsettled = (
            (change[0] > sums[0])
            | ((order > 1) & (change[1] > sums[0] + np.abs(sums[1])))
            | ((order > 2) & (change[2] > sums[2]))
        )
        if not anywhere(unsettled):
            break
    return height + log_unit, np.exp(log_unit), sums


def _integrate_side(
    law: Distribution,
    centre: Values,
    end: Values,
    sign: int,
    level: int,
    log_unit: Values,
    height: Values,
) -> Values:
    near_end, far_end = law.support()[::-sign]
    log_width = np.log(np.abs(end - centre))
    log_gap = np.log(np.where(near_end == end, 0.0, np.abs(near_end - end)))
    log_behind = np.log(np.abs(centre - far_end))
    rule = log_distance_rule(level, np.minimum(log_unit, log_width), log_width, np.shape(log_unit))
    # Where x would overflow, a heavy tail is continued as the power law that it has become.
    log_horizon = np.where(np.isinf(end), np.minimum(log_unit + 600, 700), np.inf)
    decay = 1 + law.tail_orders()[sign > 0]
    sums: list[Values] = [0.0, 0.0, 0.0]
    for log_distance, log_left, log_weight in rule:
        log_seen = np.minimum(log_distance, log_horizon)
        x = np.where(
            log_distance <= log_left,
            centre + sign * np.exp(log_seen),
            end - sign * np.exp(log_left),
        )
        logs = np.logaddexp(log_behind, log_seen), np.logaddexp(log_gap, log_left)
        log_density = law.logpdf_near_ends(x, *logs[::sign])
        log_density -= np.where(log_distance > log_seen, decay * (log_distance - log_seen), 0.0)
        log_term = log_density - height + log_weight - log_unit
        for power in range(3):
            term = np.exp(nan_to_log_zero(log_term + power * (log_distance - log_unit)))
            sums[power] = add_in_order(sums[power], sign**power * term)
    return np.array(sums)


def _reach(law: Family, centre: Values, sign: int, height: Values) -> Values:
    """A distance past which a law with one peak adds nothing to a variance, or infinity."""
    reach = np.full(np.shape(height), np.inf)
    for distance in 2.0 ** np.arange(4, 11):
        log, before = (law.logpdf(centre + sign * x) for x in (distance, distance / 2))
        is_spent = (log + 3 * np.log(distance) < height - 45) & (log <= before - 10)
        reach = np.where(is_spent, np.minimum(reach, distance), reach)
        if np.all(reach < np.inf):
            break
    return reach


def _sum_powers(
    law: Distribution, first: Values, last: Values, centre: Values
) -> tuple[Values, Values, Values]:
    height = np.maximum(law.logpdf(centre), np.maximum(law.logpdf(first), law.logpdf(last)))
    shape = np.shape(height)
    sums: list[Values] = [np.zeros(shape)] * 3
    for sign, skipped, count in ((-1, 1, centre - first), (1, 0, last - centre + 1)):
        if isinstance(law, Family):
            count = np.minimum(count, _reach(law, centre, sign, height))
        for offset, weight in sum_rule(count, shape):
            distance = sign * (offset + skipped)
            term = np.where(weight != 0, weight * np.exp(law.logpdf(centre + distance) - height), 0)
            for power in range(3):
                sums[power] = add_in_order(sums[power], term * distance**power)
    return height, 1.0, np.array(sums)
