"""The densities of some groups' effects, and their integrals at each level of care.

Groups near enough to normal take the trapezoid rule about their own mode, on a sinh-stretched
scale. From the level `ADAPTIVE`, adaptive pieces take over.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bayesspec.arrays import LARGEST, Array, without_nan
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.structure import LinearForm
from bayesspec.expressions.tree import INFINITY, MINUS_INFINITY
from bayesspec.families import Distribution
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Variable
from bayesspec.model.support import support
from bayesspec.posterior.interpolated import Interpolated, stretch
from bayesspec.posterior.rules import leading
from bayesspec.posterior.transforms import Bijection, between
from bayesspec.solvers.blocks import CHUNK, Totals, in_chunks, positions_of, target_of
from bayesspec.solvers.elements import some_elements
from bayesspec.solvers.groups import marks, peaks, pieces
from bayesspec.solvers.groups.peaks import Curve

ADAPTIVE = 3
_SLOW_QUANTILES = ("Beta", "Gamma")


def goal_at(level: int) -> float:
    return float(1e-3 * 0.03 ** max(level - ADAPTIVE, 0))


class Effects:
    def __init__(
        self,
        variable: Variable,
        prior: Factor,
        uses: Sequence[Factor],
        sizes: Mapping[str, int],
        elements: Array | None = None,
    ) -> None:
        """`elements`, ascending, picks some of the groups."""
        if elements is not None:
            variable, prior, uses = some_elements(variable, prior, uses, elements, sizes)
        self.prior, self.uses, factors = prior, uses, [prior, *uses]
        self.name, self.size = variable.name, len(variable.elements or ())
        self.parents = frozenset().union(*[factor.names for factor in factors]) - {self.name}
        targets = [target_of(factor, self.name) for factor in uses]
        self.totals = [Totals(positions_of(t), self.size) for t in targets if t is not None]
        self.rows = max([self.size, *[factor.rows for factor in uses]])
        self.corners = [*marks.marks_of(marks.corners, factors, self.name, self.size)]
        self.data_alone = np.empty((2, 0, self.size))  # the likelihood's modes, and their scales
        self.surveyed_at: Values = {}

    def survey(self, values: Values) -> None:
        """Find where each group's data alone puts it."""
        (prior, bijection, _), shape = self.setting(values), self.shape(values)
        centres = marks.marks_of(marks.centres, self.uses, self.name, self.size)
        places = np.concatenate([np.empty((0, *shape)), *[c.at(values, shape) for c in centres]])
        bulk, own = self.bulk(prior, bijection, shape), self._likelihood(values, bijection)
        found = peaks.scan(own, *bulk, bijection.coordinate(places))
        self.data_alone = np.array([x.reshape(len(x), -1, self.size)[:, 0] for x in found])
        self.surveyed_at = values

    def are_concave(self, values: Values) -> bool:
        """Whether the log likelihoods and the log priors both are."""
        prior, bijection, log_density = self.setting(values)
        bulk, own = (
            self.bulk(prior, bijection, self.shape(values)),
            self._likelihood(values, bijection),
        )
        return all(peaks.is_concave(c, *bulk) for c in (own, lambda u: log_density(u) - own(u)))

    def _likelihood(self, values: Values, bijection: Bijection) -> Curve:
        return lambda u: np.fmax(self.log_likelihood(values, bijection.value(u)), -np.inf)

    def log_likelihood(self, values: Values, x: Array) -> Array:
        at = {**values, self.name: x}
        return np.asarray(
            sum(t(f.log_terms(at)) for f, t in zip(self.uses, self.totals, strict=True))
        )

    def shape(self, values: Values) -> tuple[int, ...]:
        return (
            *np.broadcast_shapes((1,), *[values[name].shape[:-1] for name in self.parents]),
            self.size,
        )

    def setting(self, values: Values) -> tuple[Distribution, Bijection, Curve]:
        prior = instantiate(self.prior.dist, values)
        bijection = between(*[evaluate(end, values) for end in support(self.prior.dist)])

        def log_density(u: Array) -> Array:
            x = bijection.value(u)
            log = self.prior.weigh(prior.logpdf_near_ends(x, *bijection.log_gaps(u)), values)
            log = log + bijection.log_slope(u) + self.log_likelihood(values, x)
            return np.where(log < np.inf, log, -np.inf)

        return prior, bijection, log_density

    @cached_property
    def _predictor(self) -> LinearForm | None:
        """Where it lets other parameters move the likelihood's peaks along the whole line."""
        is_free = support(self.prior.dist) == (MINUS_INFINITY, INFINITY) and len(self.uses) == 1
        form = marks.predictor(self.uses[0], self.name) if is_free else None
        return form if form and (form.offset.names or form.slope.names) else None

    def _own_peaks(self, values: Values, shape: tuple[int, ...]) -> Array:
        """`data_alone` as (2, peaks, *shape), moved by least squares to keep the predictor."""
        own = self.data_alone.reshape(2, -1, *(1,) * (len(shape) - 1), self.size)
        if (form := self._predictor) and own.size:
            (old_offset, old_slope), (offset, slope) = (
                (evaluate(form.offset, at), evaluate(form.slope, at))
                for at in (self.surveyed_at, values)
            )
            shift, ratio, squares = (
                self.totals[0](np.where(np.isnan(terms := slope * x), 0, terms))
                for x in (old_offset - offset, old_slope, slope)
            )
            moved = np.broadcast_arrays(shift + ratio * own[0], np.abs(ratio) * own[1]) / squares
            own = np.where(np.isfinite(moved).all(axis=0) & (ratio != 0), moved, own)
        return np.broadcast_to(own, (*own.shape[:2], *shape))

    def log_totals(self, values: Values, level: int) -> Array:
        def adaptive(some: Values) -> Array:
            return self.in_pieces(some, goal_at(level)).log_total

        if level < ADAPTIVE:
            totals = self.tabulated(values, level, level)[1]
        else:
            totals = in_chunks(adaptive, values, self.parents, 10 * self.rows)
        prior, bijection, _ = self.setting(values)
        centre, scale = self.bulk(prior, bijection, self.shape(values))
        if (is_point := scale <= peaks.least_scale(centre)).any():
            return np.where(is_point, self.log_likelihood(values, bijection.value(centre)), totals)
        return totals

    def bulk(
        self, prior: Distribution, bijection: Bijection, shape: tuple[int, ...]
    ) -> tuple[Array, Array]:
        """The prior's centre and scale."""
        if self.prior.dist.family in _SLOW_QUANTILES:
            centre = bijection.coordinate(prior.mean())
            scale = np.sqrt(prior.variance()) * np.exp(-bijection.log_slope(centre))
        else:
            shares = leading(np.array([0.16, 0.5, 0.84]), len(shape))
            low, centre, high = bijection.coordinate(prior.quantile(shares))
            scale = (high - low) / 2
        usable, zero = np.isfinite(centre + scale), np.zeros(shape)
        centre = np.where(usable, centre, 0) + zero
        return centre, np.maximum(np.where(usable, scale, 1), peaks.least_scale(centre))

    def in_pieces(self, values: Values, goal: float) -> pieces.Pieces:
        """Knots lie at the modes nearest to the prior and to the data, and at corners."""
        prior, bijection, log_density = self.setting(values)
        shape = self.shape(values)
        bulk = np.array(self.bulk(prior, bijection, shape))[:, None]
        modes, scales = peaks.climb(log_density, *np.hstack([bulk, self._own_peaks(values, shape)]))
        for later in range(1, len(modes)):
            for k in range(later):
                is_same = np.abs(modes[later] - modes[k]) < np.minimum(scales[later], scales[k])
                modes[later] = np.where(is_same, modes[k], modes[later])
        corners = [bijection.coordinate(c.at(values, shape)) for c in self.corners]
        knots = np.concatenate([modes, *corners])
        scales = np.concatenate([scales, np.full((len(knots) - len(modes), *shape), np.inf)])
        knots = np.where(np.isfinite(knots), knots, modes[0])
        return pieces.integrate(log_density, knots, scales, goal)

    def tabulated(self, values: Values, level: int, reach: int) -> tuple[Interpolated, Array]:
        prior, bijection, log_density = self.setting(values)
        centre, scale = self.bulk(prior, bijection, self.shape(values))
        for own_centre, own_scale in zip(*self._own_peaks(values, centre.shape), strict=True):
            # Where both are normal this is the mode itself.
            share = without_nan(1 / (1 + (own_scale / scale) ** 2))
            starts = np.stack([centre + share * (own_centre - centre), own_centre, centre])
            centre = np.take_along_axis(starts, log_density(starts).argmax(axis=0)[None], 0)[0]
            scale = scale * np.sqrt(np.maximum(1 - share, 0))
            scale = np.where(scale > 0, scale, own_scale)
        centre, scale = peaks.climb(log_density, centre, scale)
        step = 0.62 * 0.7**level
        count = int((7 + 2.5 * reach) / step)
        offsets, log_slopes = stretch(leading(step * np.arange(-count, count + 1), centre.ndim))
        # A few steps at a time, which stay in the processor's cache.
        few = np.array_split(offsets, min(len(offsets), 1 + offsets.size * centre.size // CHUNK))
        logs = np.concatenate([log_density(centre + scale * own) for own in few])
        logs += log_slopes
        top = np.fmax(logs.max(axis=0), -LARGEST)
        heights = np.exp(logs - top)
        log_total = top + np.log(heights.sum(axis=0) * step * scale)
        return Interpolated(heights, step, centre, scale, bijection, knots=2), log_total
