"""Mixtures with a component for each of thousands of subsets, made quick by a table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array, without_nan
from bayesspec.families import Distribution, Fixed, Mixture, solve_quantile
from bayesspec.families.numerics.elementwise import with_complement
from bayesspec.posterior.averaged import Marginal
from bayesspec.posterior.interpolated import BEND, Interpolated, stretch
from bayesspec.posterior.transforms import Bijection
from bayesspec.solvers.subsets.survey import Survey

CHUNK = 40_000
FAR_TAIL = 1e-8  # beyond this the table has too few digits, and the components are summed
FINEST_TABLE = 20_000
INTERPOLATION = 2e-10  # the error of a cdf between the table's knots
PROBES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
LINE = Bijection(None, None)


class Blended(Marginal):
    """`parts` has an entry for each subset. Through `bijection`, each is close to a Student t."""

    def __init__(
        self,
        parts: Distribution,
        shape: tuple[float, Array, Array],  # that t's df, location and scale
        survey: Survey,
        weights: Array,
        bijection: Bijection = LINE,
    ) -> None:
        self.parts, (self.df, self.locations, self.scales) = parts, shape
        self.sample, self.bijection = survey.sample, bijection
        self.weights = weights / weights.sum()
        means, variances = np.broadcast_arrays(parts.mean(), parts.variance())
        mean = float(self.weights @ means)
        squares = variances + (means - mean) ** 2
        self.moments = mean, float(self.weights @ squares)
        sd = np.sqrt(self.moments[1])
        errors = self.sample.error(np.stack([means / sd, squares / sd**2 / 2]), self.weights)
        self.moment_error = float(without_nan(errors).max())
        self.settled, self.stated = survey.settled, {}

    def _summed(self, each: Callable[[Array], Array], x: Array) -> Array:
        flat, step = np.reshape(x, (-1, 1)), max(1, CHUNK // len(self.weights))
        sums = [each(flat[i : i + step]) @ self.weights for i in range(0, len(flat), step)]
        return np.concatenate([np.empty(0), *sums]).reshape(np.shape(x))

    def _density(self, x: Array) -> Array:
        return self._summed(lambda x: np.exp(self.parts.logpdf(x)), x)

    @cached_property
    def _table(self) -> tuple[Interpolated | None, float]:
        """And the error of its cdf. Halving the step of a sinc rule at least squares that."""
        centre = np.array(self.weights @ self.locations)
        scale = np.array(np.exp(self.weights @ np.log(self.scales)))
        tails = special.stdtrit(self.df, 1e-13)
        reach = (np.abs(self.locations - centre) - tails * self.scales)[self.weights > 1e-16].max()
        step = 0.7
        half = int(BEND * np.arcsinh(reach / scale / BEND) / step) + 1
        goal = 2e-3 if self.sample.noise.any() else 3e-6

        def heights(t: Array) -> Array:
            offsets, log_slope = stretch(t)
            u = centre + scale * offsets
            slope = scale * np.exp(log_slope + self.bijection.log_slope(u))
            return np.asarray(without_nan(self._density(self.bijection.value(u)) * slope))

        values = heights(step * np.arange(-half, half + 1))
        coarse = Interpolated(values, step, centre, scale, self.bijection)
        while 4 * half < FINEST_TABLE:
            between = step * (np.arange(-half, half) + 0.5)
            values = np.insert(values, np.arange(1, len(values)), heights(between))
            step, half = step / 2, half * 2
            fine = Interpolated(values, step, centre, scale, self.bijection)
            x = self.bijection.value(centre + scale * stretch(between - step / 2)[0])
            change = np.abs(fine.cdf(x) - coarse.cdf(x)).max()
            if (error := max(change**2, abs(values.sum() * step - 1))) < goal**2:
                return fine, float(error) + INTERPOLATION
            coarse = fine
        return None, 1e-14

    def _tail(self, x: Array, upper: bool) -> Array:
        x, table = np.asarray(x, dtype=float), self._table[0]
        tail = np.array(
            np.zeros(x.shape) if table is None else (table.sf if upper else table.cdf)(x)
        )
        far = (tail < FAR_TAIL + 100 * self._table[1]) & np.isfinite(x)
        tail[far] = self._summed(self.parts.sf if upper else self.parts.cdf, x[far])
        return np.where(np.isinf(x), 1.0 * ((x > 0) != upper), tail)

    def cdf(self, x: Array) -> Array:
        return self._tail(x, False)

    def sf(self, x: Array) -> Array:
        return self._tail(x, True)

    def logpdf(self, x: Array) -> Array:
        x, (table, error) = np.asarray(x, dtype=float), self._table
        if table is None:
            return np.log(self._density(x))
        log, below = np.array(table.logpdf(x)), table.cdf(x)
        far = np.minimum(below, 1 - below) < FAR_TAIL + 100 * error
        log[far] = np.log(self._density(x[far]))
        return log

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        (p, q), (table, error) = np.broadcast_arrays(*with_complement(p, q)), self._table
        x = np.array(np.zeros(p.shape) if table is None else table.quantile(p))
        far = (np.minimum(p, q) < FAR_TAIL + 100 * error) | (table is None)
        if far.any():
            x[far] = solve_quantile(
                *(self.logcdf, self.logsf, p[far], q[far], self.support()),
                logpdf=self.logpdf,
                start=x[far],
            )
        return x

    def support(self) -> tuple[Array, Array]:
        return self.bijection.value(np.array(-np.inf)), self.bijection.value(np.array(np.inf))

    def mean(self) -> Array:
        return np.array(self.moments[0])

    def variance(self) -> Array:
        return np.array(self.moments[1])

    def tail_orders(self) -> tuple[Array, Array]:
        return self.parts.tail_orders()

    def cdf_error(self, x: Array) -> Array:
        if not self.sample.noise.any():
            return np.full(x.shape, self._table[1])
        t = (self.bijection.coordinate(x)[:, None] - self.locations) / self.scales
        z = np.sign(t) * np.sqrt(self.df * np.log1p(t * t / self.df))  # Wallace (1959)
        return self.sample.error(special.ndtr(z), self.weights) + self._table[1]

    @cached_property
    def error(self) -> float:  # type: ignore[override]
        """A quantile moves, in sds, a few times as far as the cdf."""
        return max(self.moment_error, 4 * float(self.cdf_error(self.quantile(PROBES)).max()))

    def quantile_error(self, p: Array) -> float:
        return _quantile_error(self, self.cdf_error, p)


class Spiked(Mixture, Marginal):
    """A point mass and a `Blended`. `doubt` is the error of their shares."""

    def __init__(self, at: float, shares: tuple[float, float], rest: Blended, doubt: float) -> None:
        super().__init__(shares, [Fixed(at), rest])
        self.at, self.shares, self.rest, self.doubt = at, shares, rest, doubt
        self.moment_error = rest.moment_error + doubt / np.sqrt(max(min(shares), doubt, 1e-300))
        self.error = max(4 * doubt, shares[1] * rest.error)
        self.settled, self.stated = rest.settled, {}

    @cached_property
    def _sides(self) -> tuple[Array, Array]:
        return self.rest.cdf(np.array(self.at)), self.rest.sf(np.array(self.at))

    def quantile(self, p: Array, q: Array | None = None) -> Array:
        p, q = (np.asarray(x) / self.shares[1] for x in with_complement(p, q))
        below, above = p <= self._sides[0], q < self._sides[1]
        own_p = np.where(below, p, np.where(above, 1 - q, 0.5))
        own_q = np.where(below, 1 - p, np.where(above, q, 0.5))
        return np.where(below | above, self.rest.quantile(own_p, own_q), self.at)

    def _cdf_error(self, x: Array) -> Array:
        """Just below x, and at it."""
        exposed = np.abs(self.rest.cdf(x) - np.stack([x > self.at, x >= self.at]))
        return self.shares[1] * self.rest.cdf_error(x) + self.doubt * exposed

    def quantile_error(self, p: Array) -> float:
        return _quantile_error(self, self._cdf_error, p)


def _quantile_error(law: Distribution, cdf_error: Callable[[Array], Array], p: Array) -> float:
    x = law.quantile(p)
    down, up = np.broadcast_to(np.minimum(cdf_error(x), 0.99 * np.minimum(p, 1 - p)), (2, len(p)))
    return float(np.abs(law.quantile(np.stack([p - down, p + up])) - x).max())
