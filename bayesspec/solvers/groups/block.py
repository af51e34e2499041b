"""The block that integrates out each group's effect.

Groups near enough to normal take the trapezoid rule about their own mode, on a sinh-stretched
scale. Where that rule disagrees with adaptive pieces, the pieces take over.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.families import Categorical, Distribution
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Variable
from bayesspec.model.support import support
from bayesspec.posterior.interpolated import Interpolated, stretch
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.network import log_sum
from bayesspec.posterior.rules import leading, listed_values
from bayesspec.posterior.steps import Closed, Step
from bayesspec.posterior.transforms import Bijection, between
from bayesspec.solvers.blocks import Block, Totals, in_chunks, positions_of, target_of
from bayesspec.solvers.elements import some_elements
from bayesspec.solvers.groups import marks, peaks, pieces
from bayesspec.solvers.groups.peaks import Curve

MOST_TABULATED = 3_000_000
_ADAPTIVE = 3  # the first level that uses pieces
_FINEST = _ADAPTIVE + 3
_FEW_GROUPS = 60
_SLOW_QUANTILES = ("Beta", "Gamma")


def _goal(level: int) -> float:
    return float(1e-3 * 0.03 ** max(level - _ADAPTIVE, 0))


class GroupRule(Block, Closed):
    numerical = one_at_a_time = True

    def __init__(
        self, variable: Variable, prior: Factor, uses: Sequence[Factor], sizes: Mapping[str, int]
    ) -> None:
        self.variable, self.prior, self.uses, self.sizes = variable, prior, uses, sizes
        self.name, self.size = variable.name, len(variable.elements or ())
        self.factors, self.discrete = [prior, *uses], variable.discrete
        self.parents = frozenset().union(*[factor.names for factor in self.factors]) - {self.name}
        targets = [target_of(factor, self.name) for factor in uses]
        self.totals = [Totals(positions_of(t), self.size) for t in targets if t is not None]
        self.rows = max([self.size, *[factor.rows for factor in uses]])
        self.corners = [*marks.marks_of(marks.corners, self.factors, self.name, self.size)]
        # One parent is integrated a hundred times more finely than several are.
        self._is_fine = len(self.parents) < 2
        self._first_adaptive = _ADAPTIVE + 2 * self._is_fine
        self.level = self._first_adaptive if self.corners else 0
        self.method = "a sum for each group" if self.discrete else "a rule for each group"
        self._data_alone = np.empty((2, 0, self.size))  # the likelihood's modes, and their scales

    @property
    def width(self) -> int:  # type: ignore[override]
        return 6 * self.rows if self.level < _ADAPTIVE else 48 * max(self.rows, 10)

    def steps(self) -> dict[str, Step]:
        return {self.name: self}

    def log_evidence(self, values: Values) -> Array:
        log = self._summed(values)[1] if self.discrete else self._log_totals(values, self.level)
        return np.asarray(np.fmax(log.sum(axis=-1, keepdims=True), -np.inf))

    def check_proper(self, values: Values) -> None:
        """Also finds where each group's data alone puts it, and picks a first rule."""
        if self.discrete:
            return
        prior, bijection, log_density = self._setting(values)

        def own(u: Array) -> Array:
            return np.asarray(np.fmax(self._log_likelihood(values, bijection.value(u)), -np.inf))

        shape = self._shape(values)
        bulk = self._bulk(prior, bijection, shape)
        centres = marks.marks_of(marks.centres, self.uses, self.name, self.size)
        places = np.concatenate([np.empty((0, *shape)), *[c.at(values, shape) for c in centres]])
        found = peaks.scan(own, *bulk, bijection.coordinate(places))
        self._data_alone = np.array([x.reshape(len(x), -1, self.size)[:, 0] for x in found])
        # Few groups leave the parent so free that a few nodes cannot stand for them all.
        curves = (own, lambda u: log_density(u) - own(u))
        is_doubtful = self._is_fine and self.size <= _FEW_GROUPS
        if len(found[0]) > 1 or (
            is_doubtful and not all(peaks.is_concave(c, *bulk) for c in curves)
        ):
            self.level = max(self.level, self._first_adaptive)
        if self.level < _ADAPTIVE:
            # A rough rule would look like noise to the grid, which would spend its budget on it.
            best, most = self._log_totals(values, _FINEST), 1e-9 if self._is_fine else 1e-6
            close = (
                level
                for level in range(self.level, _ADAPTIVE)
                if not (np.abs(self._log_totals(values, level) - best) > most).any()
            )
            self.level = next(close, self._first_adaptive)

    def refined(self, values: Values, weights: Array, tolerance: float) -> bool:
        if self.discrete:
            return False
        first, best = self.level, self._log_totals(values, _FINEST + 1)
        while True:
            gaps = np.nan_to_num(self._log_totals(values, self.level) - best, posinf=1, neginf=-1)
            gaps = gaps.reshape(-1, self.size) + np.zeros((len(weights), 1))
            self.error = 2 * float(weights @ np.abs(gaps).sum(axis=1))
            # A bias that varies between nodes moves the summaries, whose own errors cannot see it.
            tilt = np.ptp(gaps.sum(axis=1)) * (20 if tolerance > 1e-5 else 400)
            if max(self.error, tilt) <= tolerance / 4 or self.level >= _FINEST:
                return self.level > first
            self.level += 1

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        assert elements is not None
        distinct = np.unique(elements)
        level = self.level + 2  # a cdf needs twice the nodes that an integral does
        if len(elements) > 1:
            nodes = (24 + 8 * level) / 0.7**level if self.level < _ADAPTIVE else 1000
            entries = np.prod(self._shape(values)[:-1]) * len(elements) * nodes
            if entries > MOST_TABULATED:
                raise TooWide(entries / MOST_TABULATED * 1.5)
            if not np.array_equal(distinct, elements):
                raise TooWide
        parts = some_elements(self.variable, self.prior, self.uses, distinct, self.sizes)
        block = GroupRule(*parts, {**self.sizes, self.name: len(distinct)})
        if self.discrete:
            return block._summed(values)[0]
        block._data_alone = self._data_alone[..., distinct]
        if self.level < _ADAPTIVE:
            tabulated = block._tabulated(values, level, self.level)[0]
            if self.size > _FEW_GROUPS or not np.isnan(tabulated.variance()).any():
                return tabulated
        goal = _goal(max(self.level, self._first_adaptive) + 1)
        return pieces.Piecewise(block._pieces(values, goal), block._setting(values)[1])

    def _log_likelihood(self, values: Values, x: Array) -> Array:
        at = {**values, self.name: x}
        return np.asarray(
            sum(t(f.log_terms(at)) for f, t in zip(self.uses, self.totals, strict=True))
        )

    def _shape(self, values: Values) -> tuple[int, ...]:
        return (
            *np.broadcast_shapes((1,), *[values[name].shape[:-1] for name in self.parents]),
            self.size,
        )

    def _setting(self, values: Values) -> tuple[Distribution, Bijection, Curve]:
        prior = instantiate(self.prior.dist, values)
        bijection = between(*[evaluate(end, values) for end in support(self.prior.dist)])

        def log_density(u: Array) -> Array:
            x = bijection.value(u)
            log = self.prior.weigh(prior.logpdf_near_ends(x, *bijection.log_gaps(u)), values)
            log = log + bijection.log_slope(u) + self._log_likelihood(values, x)
            return np.where(log < np.inf, log, -np.inf)

        return prior, bijection, log_density

    def _own_peaks(self, shape: tuple[int, ...]) -> Array:
        """`_data_alone`, as (2, peaks, *shape)."""
        own = self._data_alone.reshape(2, -1, *(1,) * (len(shape) - 1), self.size)
        return np.broadcast_to(own, (*own.shape[:2], *shape))

    def _log_totals(self, values: Values, level: int) -> Array:
        def adaptive(some: Values) -> Array:
            return self._pieces(some, _goal(level)).log_total

        if level < _ADAPTIVE:
            totals = self._tabulated(values, level, level)[1]
        else:
            totals = in_chunks(adaptive, values, self.parents, 10 * self.rows)
        prior, bijection, _ = self._setting(values)
        centre, scale = self._bulk(prior, bijection, self._shape(values))
        if (is_point := scale <= peaks.least_scale(centre)).any():
            return np.where(is_point, self._log_likelihood(values, bijection.value(centre)), totals)
        return totals

    def _bulk(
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

    def _pieces(self, values: Values, goal: float) -> pieces.Pieces:
        """Knots lie at the modes nearest to the prior and to the data, and at corners."""
        prior, bijection, log_density = self._setting(values)
        shape = self._shape(values)
        bulk = np.array(self._bulk(prior, bijection, shape))[:, None]
        modes, scales = peaks.climb(log_density, *np.hstack([bulk, self._own_peaks(shape)]))
        for later in range(1, len(modes)):
            for k in range(later):
                is_same = np.abs(modes[later] - modes[k]) < np.minimum(scales[later], scales[k])
                modes[later] = np.where(is_same, modes[k], modes[later])
        corners = [bijection.coordinate(c.at(values, shape)) for c in self.corners]
        knots = np.concatenate([modes, *corners])
        scales = np.concatenate([scales, np.full((len(knots) - len(modes), *shape), np.inf)])
        knots = np.where(np.isfinite(knots), knots, modes[0])
        return pieces.integrate(log_density, knots, scales, goal)

    def _tabulated(self, values: Values, level: int, reach: int) -> tuple[Interpolated, Array]:
        prior, bijection, log_density = self._setting(values)
        centre, scale = self._bulk(prior, bijection, self._shape(values))
        for own_centre, own_scale in zip(*self._own_peaks(centre.shape), strict=True):
            # Where both are normal this is the mode itself.
            share = np.nan_to_num(1 / (1 + (own_scale / scale) ** 2))
            starts = np.stack([centre + share * (own_centre - centre), own_centre, centre])
            centre = np.take_along_axis(starts, log_density(starts).argmax(axis=0)[None], 0)[0]
            scale = scale * np.sqrt(np.maximum(1 - share, 0))
            scale = np.where(scale > 0, scale, own_scale)
        centre, scale = peaks.climb(log_density, centre, scale)
        step = 0.62 * 0.7**level
        count = int((7 + 2.5 * reach) / step)
        offsets, log_slopes = stretch(leading(step * np.arange(-count, count + 1), centre.ndim))
        log = log_density(centre + scale * offsets) + log_slopes
        total = log_sum(log, 0)
        shape = Interpolated(np.exp(log - total), step, centre, scale, bijection)
        return shape, total + np.log(step * scale)

    def _summed(self, values: Values) -> tuple[Distribution, Array]:
        prior, shape = instantiate(self.prior.dist, values), self._shape(values)
        x = listed_values(prior, np.ones(shape, dtype=bool), 10_000)
        x = np.unique(x).reshape(-1, *(1,) * len(shape))
        log = prior.logpdf(x) + self._log_likelihood(values, x + np.zeros(self.size))
        total = log_sum(log, 0)
        return Categorical(np.moveaxis(np.exp(log - total), 0, -1), x.ravel()), total
