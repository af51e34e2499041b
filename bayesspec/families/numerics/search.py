"""Quantiles of any distribution, by a search that never loses its bracket."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families.numerics.elementwise import (
    EPSILON,
    Values,
    anywhere,
    choose,
    floats,
    with_complement,
)

type Curve = Callable[[Array], Values]

# A step of a cdf that should equal p, as a fair coin's does at 0.5, may round to just under it.
TIE = 1e-13
_MAGNITUDE = np.int64(2**63 - 1)
_MOST_STEPS = 256  # 64 halvings separate any two floats; the rest is room for Newton


def solve_quantile(
    logcdf: Curve,
    logsf: Curve,
    p: Values,
    q: Values | None,
    bracket: tuple[Values, Values],
    *,
    logpdf: Curve | None = None,
    start: Values | None = None,
    integer: bool = False,
) -> Array:
    """The least x in `bracket`, whose ends may be infinite, at which the cdf reaches p.

    It halves the count of floats between the ends, so scale does not matter and a jump is found
    exactly. `logpdf` adds Newton steps and is for continuous laws only. With `integer` it
    strides outwards from `start` instead. An entry's answer never depends on the others.
    """
    p, q = with_complement(p, q)
    from_below = p <= q
    target = np.log(np.minimum(p, q))

    def overshoot(x: Array) -> Values:
        return choose(from_below, lambda: logcdf(x) - target, lambda: target - logsf(x))

    def newton_step(x: Array, miss: Values) -> Values:
        assert logpdf is not None
        return -miss * np.exp(target + np.where(from_below, miss, -miss) - logpdf(x))

    lower, upper = floats(bracket[0]), floats(bracket[1])
    first = _midpoint(lower, upper)
    if start is not None:
        first = np.where(np.isfinite(start), np.clip(start, lower, upper), first)
    solvable = np.isfinite(target) & (lower <= upper)
    if integer:
        found = _stride(overshoot, lower, upper, np.floor(first), solvable)
    else:
        found = _narrow(overshoot, newton_step if logpdf else None, lower, upper, first, solvable)
    return np.where(p == 0, lower, np.where(q == 0, upper, np.where(solvable, found, np.nan)))


def _rank(x: Values) -> Values:
    """Each float's place in the order of all floats."""
    bits = floats(x).view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def _midpoint(lower: Values, upper: Values) -> Values:
    low, high = _rank(lower), _rank(upper)
    middle = (low >> 1) + (high >> 1) + (low & high & 1)
    return np.copysign(np.asarray(np.abs(middle)).view(float), middle)


def _narrow(
    overshoot: Curve,
    newton_step: Callable[[Array, Values], Values] | None,
    lower: Values,
    upper: Values,
    x: Values,
    active: Values,
) -> Values:
    short = np.nextafter(lower, -np.inf)  # the cdf is under p here, and reaches it at `upper`
    answer, last_step, was_close = floats(np.nan), floats(np.inf), np.False_
    slack = TIE if newton_step is None else 0.0
    for _ in range(_MOST_STEPS):
        miss = overshoot(x)
        reached = miss >= -slack
        short, upper = np.where(reached, short, x), np.where(reached, x, upper)
        following = _midpoint(short, upper)
        done, best = following <= short, upper
        if newton_step is not None:
            step = newton_step(x, miss)
            size, error = np.abs(step), np.abs(miss)
            close = error < 1e-9
            stalled = (size <= EPSILON * np.abs(x)) & (error < 1e-3)
            settled = np.isfinite(step) & ((error < TIE) | (close & was_close) | stalled)
            proposal = x + step
            best = np.where(settled, np.clip(proposal, np.maximum(short, lower), upper), best)
            # Beside an end, the next float may change the tail by far more than the tolerance.
            proposal = np.where(
                proposal == x, np.nextafter(x, np.where(reached, short, upper)), proposal
            )
            trusted = (proposal > short) & (proposal < upper) & (size < 0.7 * last_step)
            following = np.where(trusted, proposal, following)
            done, last_step, was_close = done | settled, np.where(trusted, size, np.inf), close
        answer = np.where(active & done, np.where(np.isnan(miss), np.nan, best), answer)
        active = active & ~done & ~np.isnan(miss)
        if not anywhere(active):
            break
        x = np.where(active, following, x)
    return answer


def _stride(overshoot: Curve, lower: Values, upper: Values, x: Values, active: Values) -> Values:
    short = lower - 1
    stride = np.maximum(1.0, np.abs(x) * EPSILON)
    for attempt in range(_MOST_STEPS):
        miss = overshoot(x)
        reached = miss >= -TIE
        short = np.where(active & ~reached, x, short)
        upper = np.where(active & reached, x, np.where(np.isnan(miss), np.nan, upper))
        middle = np.floor(short / 2 + upper / 2)
        if attempt > 40:  # the start was useless, so search by scale
            middle = np.maximum(np.floor(_midpoint(short, upper)), np.nextafter(short, np.inf))
            middle = np.ceil(middle)
        active = (
            active & (middle > short) & (upper > np.maximum(short + 1, np.nextafter(short, upper)))
        )
        if not anywhere(active):
            break
        near = np.where(reached, np.maximum(x - stride, middle), np.minimum(x + stride, middle))
        x = np.where(active, middle if attempt > 40 else near, x)
        stride = stride * 3
    return upper
