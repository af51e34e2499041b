"""Beta and gamma quantiles, each verified against its tail.

`scipy.special.betaincinv` can be silently wrong: (1000, 69521, 0.975) gives 0.0031 for 0.015.
The logit of a beta and the log of a gamma have log-concave densities, so on those scales
Newton's method on the log tail converges from anywhere.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from bayesspec.families.numerics.elementwise import (
    EPSILON,
    Values,
    anywhere,
    log_sigmoids,
    patch,
)
from bayesspec.families.numerics.incomplete import (
    LARGE_GAMMA_SHAPE,
    log_beta_tail,
    log_gamma_tail,
)
from bayesspec.families.numerics.saddle import log_beta, log_beta_kernel, log_poisson_term
from bayesspec.families.numerics.search import solve_quantile

# At t, given the shapes: the log cdf, the log density, and four derivatives of the log density.
type Curves = Callable[..., tuple[Values, ...]]

_NEAR = 6e-3  # a miss in the log cdf that the series can make up: it leaves the sixth power
_MOST_STEPS = 12


def _series(step: Values, *derivatives: Values) -> tuple[Values, Values]:
    """Taylor's series of the quantile function, from its first term, and whether it has settled."""
    first, second, third, fourth = derivatives
    square = step * step
    u, v, w, z = first * step, second * square, third * square * step, fourth * square * square
    from_v = v * (u * (7 / 24 - 23 / 60 * u) + 7 / 120 * v - 1 / 6)
    from_u = u * (u * (1 / 3 + u * (u / 5 - 1 / 4)) - 1 / 2)
    factor = 1 + from_u + from_v + w * (11 / 120 * u - 1 / 24) - z / 120
    size = np.sqrt(np.abs(v)) + np.abs(step)
    return step * factor, (np.abs(u) < _NEAR) & (np.abs(v) * size * size * size < _NEAR**5)


def _invert(curves: Curves, p: Values, start: Values, *shapes: Values) -> Values:
    """The t at which the cdf is p, for flat arrays with 0 < p <= 0.5."""
    answer = np.empty_like(start)
    t, target, waiting = start, np.log(p), np.arange(start.size)
    for _ in range(_MOST_STEPS):
        log_cdf, log_density, *derivatives = curves(t, *shapes)
        miss, reach, slope = target - log_cdf, np.exp(log_cdf - log_density), derivatives[0]
        if anywhere(is_near := np.abs(miss) < _NEAR):
            step, is_settled = _series(reach * np.expm1(miss), *derivatives)
            answer[waiting] = t + step
            if not len(left := np.flatnonzero(~(is_near & is_settled))):
                return answer
            t, target, waiting, miss, reach, slope, *rest = (
                x[left] for x in (t, target, waiting, miss, reach, slope, *shapes)
            )
            shapes = tuple(rest)
        halley = 0.5 * miss * (reach * slope - 1)
        t = t + miss * reach / (1 + np.where(np.abs(halley) < 0.5, halley, 0.0))

    def log_cdf_at(t: Values) -> Values:
        return curves(t, *shapes)[0]

    # With p <= 0.5 the search never asks for the upper tail.
    answer[waiting] = solve_quantile(log_cdf_at, log_cdf_at, p[waiting], None, (-np.inf, np.inf))
    return answer


def _logit_beta_curves(t: Values, a: Values, b: Values, log_norm: Values) -> tuple[Values, ...]:
    x, y = special.expit(t), special.expit(-t)
    point = (a, b, x, y, *log_sigmoids(t))
    bend = -(a + b) * x * y
    derivatives = a * y - b * x, bend, bend * (y - x), bend * (1 - 6 * x * y)
    return log_beta_tail(*point), log_beta_kernel(*point, log_norm), *derivatives


def _skewed_beta_start(a: Values, b: Values, p: Values, log_norm: Values) -> Values:
    x = special.betaincinv(a, b, np.maximum(p, 1e-20))
    power_law = (np.log(p) + np.log(a) + log_norm) / a
    far_end = -(np.log1p(-p) + np.log(b) + log_norm) / b
    inside = (x > 1e-300) & (p >= 1e-20)
    return np.where(x > 1 - 4 * EPSILON, far_end, np.where(inside, special.logit(x), power_law))


def _logit_beta_start(a: Values, b: Values, z: Values) -> Values:
    """The quantile at a normal score, by Abramowitz and Stegun 26.5.22."""
    r, s = 0.5 / (a - 0.5), 0.5 / (b - 0.5)
    h, spread = 2 / (r + s), (z * z - 3) / 6
    w = z * np.sqrt(h + spread) / h + (s - r) * (spread + 5 / 6 - 2 / (3 * h))
    return np.log(a) - np.log(b) + 2 * w


def _lower_logit_beta_quantile(
    a: Values, b: Values, p: Values, start: Values, log_norm: Values
) -> Values:
    start = patch(start, np.minimum(a, b) < 1, _skewed_beta_start, a, b, p, log_norm)
    return _invert(_logit_beta_curves, p, start, a, b, log_norm)


def logit_beta_quantile(a: Values, b: Values, p: Values, q: Values) -> Values:
    """The logit of Beta(a, b)'s quantile, which keeps the digits of both x and 1 - x."""
    lower, tail = p <= q, np.minimum(p, q)
    sign = np.where(lower, 1.0, -1.0)
    start = sign * _logit_beta_start(a, b, sign * special.ndtri(tail))
    solvable = (tail > 0) & ((np.minimum(a, b) > 0) & (a + b < np.inf))
    shapes, ends = (
        (np.where(lower, a, b), np.where(lower, b, a)),
        np.where(tail == 0, -np.inf, np.nan),
    )
    return sign * patch(
        ends, solvable, _lower_logit_beta_quantile, *shapes, tail, start, log_beta(a, b)
    )


def _log_gamma_curves(t: Values, a: Values, *, upper: bool) -> tuple[Values, ...]:
    """Of log(x / a), negated for the upper tail."""
    sign = -1 if upper else 1
    x = a * np.exp(sign * t)
    derivatives = sign * (a - x), -x, -sign * x, -x
    return log_gamma_tail(a, x, upper), log_poisson_term(a, x) + np.log(a), *derivatives


def _large_gamma_quantile(a: Values, tail: Values, *, upper: bool) -> Values:
    sign = -1 if upper else 1
    wilson_hilferty = 3 * np.log1p(sign * special.ndtri(tail) / (3 * np.sqrt(a)) - 1 / (9 * a))
    # Beyond this shape the approximation is exact to rounding.
    t = patch(
        sign * wilson_hilferty,
        a < 1e14,
        partial(_invert, partial(_log_gamma_curves, upper=upper)),
        *(tail, sign * wilson_hilferty, a),
    )
    return a * np.exp(sign * t)


def gamma_quantile(a: Values, p: Values, q: Values) -> Values:
    """The quantile of Gamma(a, 1)."""
    a, p, q = np.broadcast_arrays(a, p, q)
    x = np.empty(a.shape)
    large = (a > LARGE_GAMMA_SHAPE) & (a < np.inf) & (p > 0) & (q > 0)
    lower = p <= q
    x[lower & ~large] = special.gammaincinv(a[lower & ~large], p[lower & ~large])
    x[~lower & ~large] = special.gammainccinv(a[~lower & ~large], q[~lower & ~large])
    x = patch(x, large & lower, partial(_large_gamma_quantile, upper=False), a, p)
    return patch(x, large & ~lower, partial(_large_gamma_quantile, upper=True), a, q)
