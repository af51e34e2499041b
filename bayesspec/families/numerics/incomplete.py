"""Tails of the beta and gamma distributions, with logarithms that outlast underflow."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from bayesspec.families.numerics.elementwise import (
    TINY,
    Values,
    anywhere,
    either,
    log_complement,
    log_of,
    patch,
)
from bayesspec.families.numerics.saddle import (
    binomial_excess,
    log_beta,
    log_beta_kernel,
    log_poisson_term,
)

# The fractions below are used at least this many sds out, where this depth reaches rounding.
_FAR = 4.0
_DEPTH = 32
_REMOTE, _SHALLOW = 15.0, 8  # likewise
# Beyond this shape scipy's gamma series stops before it has converged, from 4.5 sds out.
LARGE_GAMMA_SHAPE = 1e4
# scipy's beta tails pass through subnormal numbers, and lose digits, from about 1e-250.
_DOUBTFUL_BETA = 1e-200
_LOG_UNDERFLOW = -760.0


def _continued_fraction(
    first: Values, terms: Callable[[int], tuple[Values, Values]], depth: int = _DEPTH
) -> Values:
    """first + a1 / (b1 + a2 / (b2 + ...)), where `terms(n)` is (an, bn)."""
    rest = 0.0
    for n in range(depth, 0, -1):
        numerator, denominator = terms(n)
        rest = numerator / (denominator + rest)
    return first + rest


def beta_tail(a: Values, b: Values, x: Values, y: Values) -> Values:
    """P(Beta(a, b) <= x), given also y = 1 - x. Swap both pairs for the upper tail."""
    value = _library_beta_tail(a, b, x, y)
    return patch(value, (value < _DOUBTFUL_BETA) & (x > 0), _far_beta_tail, a, b, x, y, value)


def log_beta_tail(
    a: Values, b: Values, x: Values, y: Values, log_x: Values, log_y: Values
) -> Values:
    """The log of `beta_tail`, given also logs of x and y, which may themselves have underflowed."""
    tail = _library_beta_tail(a, b, x, y)
    value, far = np.log(tail), (tail < _DOUBTFUL_BETA) | (x < TINY)
    value = patch(value, far, _log_far_beta_tail, a, b, x, y, log_x, log_y, value)
    return patch(value, (y < TINY) & (a * y < 1e-17), _log_nearly_whole_beta, a, b, log_y)


def _library_beta_tail(a: Values, b: Values, x: Values, y: Values) -> Values:
    rounded = (y < 0.5) & (1 - x != y)
    if anywhere(rounded):
        swapped = (np.where(rounded, *pair) for pair in ((b, a), (a, b), (y, x)))
        value = np.abs(rounded - special.betainc(*swapped))
        value = patch(value, rounded & (value < 0.002), _small_beta_tail, a, b, x, y)
    else:
        value = special.betainc(a, b, x)
    return patch(value, np.isnan(value) & (a + b > 1e100), _lopsided_beta_tail, a, b, x, y)


def _small_beta_tail(a: Values, b: Values, x: Values, y: Values) -> Values:
    """`betaincc` is six times slower than `betainc`, so it is kept for where x's rounding tells.

    Elsewhere the slope of the log density makes up for that, to 1e-13.
    """
    return either(
        (a < 2e4) & (b >= 0.5),
        lambda a, b, x, y: special.betainc(a, b, x) * (1 + ((1 - x) - y) * (a / x - b / y)),
        lambda a, b, _, y: special.betaincc(b, a, y),
        *(a, b, x, y),
    )


def _lopsided_beta_tail(a: Values, b: Values, x: Values, y: Values) -> Values:
    """The gamma limit, for where one shape dwarfs the other so much that scipy overflows."""
    return np.where(a < b, gamma_tail(a, b * x, upper=False), gamma_tail(b, a * y, upper=True))


def _far_beta_tail(a: Values, b: Values, x: Values, y: Values, direct: Values) -> Values:
    kernel = log_beta_kernel(a, b, x, y, log_of(x, y), log_of(y, x), log_beta(a, b))
    # The tail is less than the kernel over the smaller shape, so most of these underflow.
    bound = kernel - np.log(np.minimum(np.minimum(a, b), 1))
    log = np.log(direct)
    return np.exp(patch(log, ~(bound < _LOG_UNDERFLOW), _from_kernel, a, b, x, y, kernel, log))


def _log_nearly_whole_beta(a: Values, b: Values, log_y: Values) -> Values:
    return log_complement(np.minimum(b * log_y - np.log(b) - log_beta(a, b), 0.0))


def _log_far_beta_tail(
    a: Values, b: Values, x: Values, y: Values, log_x: Values, log_y: Values, direct: Values
) -> Values:
    return _from_kernel(
        a, b, x, y, log_beta_kernel(a, b, x, y, log_x, log_y, log_beta(a, b)), direct
    )


def _from_kernel(
    a: Values, b: Values, x: Values, y: Values, log_kernel: Values, direct: Values
) -> Values:
    excess = binomial_excess(a, b, x, y)
    is_remote = excess > _REMOTE * np.sqrt(a * y)
    shallow = partial(_beta_fraction, depth=_SHALLOW)
    value = log_kernel - np.log(either(is_remote, shallow, _beta_fraction, a, b, x, y, excess))
    # A vanishing b makes the tail tiny even near x = 1, where the fraction is no use.
    return np.where((excess >= _FAR) | ((excess >= 0) & (x <= 0.5)), value, direct)


def _beta_fraction(
    a: Values, b: Values, x: Values, y: Values, excess: Values, depth: int = _DEPTH
) -> Values:
    """BFRAC of DiDonato and Morris (1992), ACM algorithm 708."""

    def terms(n: int) -> tuple[Values, Values]:
        span = a + (2 * n - 1)
        shared = n * ((b - n) * x / span)
        numerator = (a + (n - 1)) / span * shared * ((a + b + (n - 1)) * x)
        return numerator, n + shared + (a + n) / (span + 2) * (excess + 1 + n * (1 + y))

    return _continued_fraction(a / (a + 1) * (excess + 1), terms, depth)


def gamma_tail(a: Values, x: Values, upper: bool) -> Values:
    """P(Gamma(a, 1) <= x), or its complement."""
    value = special.gammaincc(a, x) if upper else special.gammainc(a, x)
    large = a > LARGE_GAMMA_SHAPE
    if not anywhere(large):
        return np.minimum(value, 1.0)
    far = large & (np.abs(x - a) > _FAR * np.sqrt(a)) & (x < np.inf)
    value = patch(value, far, lambda a, x: np.exp(_log_far_gamma_tail(a, x, upper)), a, x)
    return np.minimum(value, 1.0)


def log_gamma_tail(a: Values, x: Values, upper: bool) -> Values:
    value = gamma_tail(a, x, upper)
    far = (value < TINY) & (x < np.inf) & ((x > _FAR) | (not upper))
    return patch(np.log(value), far, lambda a, x: _log_far_gamma_tail(a, x, upper), a, x)


def _log_far_gamma_tail(a: Values, x: Values, upper: bool) -> Values:
    """Legendre's fraction above the mean, and its counterpart with positive terms below."""
    above = x > a
    gap = np.abs(x - a)
    fraction = _continued_fraction(
        gap + above, lambda n: (n * np.where(above, a - n, x), gap + np.where(above, 2 * n + 1, n))
    )
    outer = log_poisson_term(a, x) + np.log(a) - np.log(fraction)
    return np.where(above == upper, outer, log_complement(outer))
