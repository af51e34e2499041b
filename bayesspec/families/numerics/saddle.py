"""Poisson and binomial terms for real counts of any size.

The textbook formulas subtract numbers of size n log n. Where that would cost digits these use
the saddle-point form of Loader (2000), "Fast and accurate computation of binomial probabilities".
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesspec.arrays import LARGEST
from bayesspec.families.numerics.elementwise import (
    EPSILON,
    LOG_ROOT_2PI,
    Values,
    anywhere,
    choose,
    either,
    floats,
    overwrite,
    patch,
    times_log,
)

PLAIN_LIMIT = 2000.0  # terms up to this size cancel to within 1e-12
_HUGE_COUNT = 1e5  # beyond this, so does eps × sqrt(count) begin to matter
_HIGH_BITS = np.int64(-(1 << 27))


def refine(plain: Values, needed: Values, careful: Callable[[], Values]) -> Values:
    """`careful()` where it is needed, unless it overflowed, which only happens far from a peak."""
    if not anywhere(needed):
        return plain
    better = careful()
    usable = needed & np.isfinite(better)
    return better if usable.all() else np.where(usable, better, plain)


def log_peak(n: Values) -> Values:
    """n log n - n - log n!, the log probability that Poisson(n) gives to n."""
    return either(n > 15, _stirling_peak, _plain_peak, n)


def _stirling_peak(n: Values) -> Values:
    s = 1 / (n * n)
    series = 1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))
    return -series / n - 0.5 * np.log(n) - LOG_ROOT_2PI


def _plain_peak(n: Values) -> Values:
    return special.xlogy(n, n) - n - special.gammaln(n + 1)


def log_choose(k: Values, j: Values) -> Values:
    """log (k + j)! / (k! j!)."""
    return either(k + j > 100, _choose_by_peaks, _choose_by_factorials, k, j)


def _choose_by_peaks(k: Values, j: Values) -> Values:
    entropy = k * np.log1p(np.fmin(j / k, LARGEST)) + j * np.log1p(np.fmin(k / j, LARGEST))
    return log_peak(k) + log_peak(j) - log_peak(k + j) + entropy


def _choose_by_factorials(k: Values, j: Values) -> Values:
    return special.gammaln(k + j + 1) - special.gammaln(k + 1) - special.gammaln(j + 1)


def log_beta(a: Values, b: Values) -> Values:
    """Unlike `scipy.special.betaln`, right to rounding when one shape dwarfs the other."""
    return np.log(a + b) - np.log(a) - np.log(b) - log_choose(a, b)


def log_gamma_ratio(a: Values, s: Values) -> Values:
    """log Γ(a + s) / (Γ(a) a ** s), which tends to 0 as a grows."""
    return (a + s - 1) * np.log1p(s / a) - s + log_peak(a) - log_peak(a + s)


def minus_product(total: Values, u: Values, v: Values) -> Values:
    """total - u v without rounding the product, by Dekker's splitting."""
    u_high = (floats(u).view(np.int64) & _HIGH_BITS).view(float)
    v_high = (floats(v).view(np.int64) & _HIGH_BITS).view(float)
    return (total - u_high * v_high) - (u_high * (v - v_high) + (u - u_high) * v)


def deviance(count: Values, mean: Values, excess: Values) -> Values:
    """count log(count / mean) - excess, where excess is count - mean."""
    value = overwrite(np.log1p, overwrite(np.maximum, excess / mean, EPSILON - 1))
    value *= count
    value -= excess
    huge = count > _HUGE_COUNT
    if not anywhere(huge):
        return value
    return patch(value, huge & (np.abs(excess) < 0.02 * mean), _deviance_series, count, excess)


def _deviance_series(count: Values, excess: Values) -> Values:
    v = 0.5 * excess / (count - 0.5 * excess)
    s = v * v
    return v * (excess + count * s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * 2 / 9))))


def log_poisson_peaked(count: Values, mean: Values, excess: Values) -> Values:
    return log_peak(count) - deviance(count, mean, excess)


def log_poisson_term(count: Values, mean: Values) -> Values:
    """log mean ** count exp(-mean) / count!."""
    log_factorial = special.gammaln(count + 1)
    plain = times_log(count, np.log(mean))
    plain -= mean
    plain -= log_factorial
    large = log_factorial > PLAIN_LIMIT
    return refine(plain, large, lambda: log_poisson_peaked(count, mean, count - mean))


def binomial_excess(k: Values, j: Values, p: Values, q: Values) -> Values:
    """k - (k + j) p, from the smaller of p and q = 1 - p."""

    def shortfall(count: Values, chance: Values) -> Values:
        n = k + j
        lost = np.minimum(k, j) - (n - np.maximum(k, j))
        return minus_product(count, n, chance) - lost * chance

    def exact() -> Values:
        return choose(p <= q, lambda: shortfall(k, p), lambda: -shortfall(j, q))

    return choose(np.minimum(k, j) > _HUGE_COUNT, exact, lambda: k * q - j * p)


def log_binomial_peaked(k: Values, j: Values, p: Values, q: Values) -> Values:
    n = k + j
    excess = binomial_excess(k, j, p, q)
    peak = log_peak(k) + log_peak(j) - log_peak(n)
    return peak - deviance(k, n * p, excess) - deviance(j, n * q, -excess)


def log_binomial_term(
    k: Values, j: Values, log_p: Values, log_q: Values, chances: Callable[[], tuple[Values, Values]]
) -> Values:
    """The log chance of k successes and j failures. `chances` gives p and q, if they are needed."""
    coefficient = log_choose(k, j)
    plain = times_log(k, log_p) + times_log(j, log_q)
    plain += coefficient
    return refine(plain, coefficient > PLAIN_LIMIT, lambda: log_binomial_peaked(k, j, *chances()))


def log_beta_kernel(
    a: Values, b: Values, x: Values, y: Values, log_x: Values, log_y: Values, log_norm: Values
) -> Values:
    """log x ** a y ** b / B(a, b), the density of logit x. `log_norm` is log B(a, b)."""
    return refine(
        a * log_x + b * log_y - log_norm,
        log_norm < -PLAIN_LIMIT,
        lambda: log_binomial_peaked(a, b, x, y) + np.log(a / (a + b) * b),
    )
