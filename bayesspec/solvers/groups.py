"""Group effects with no closed form: a one-dimensional rule for each group.

The rule is the trapezoid rule about each group's own mode, on a sinh-stretched scale.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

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
from bayesspec.solvers.blocks import Block, Totals, positions_of, target_of
from bayesspec.solvers.elements import some_elements

FINEST = 6
MOST_TABULATED = 3_000_000
Curve = Callable[[Array], Array]


def climb(log_density: Curve, centre: Array, scale: Array) -> tuple[Array, Array]:
    """The mode and scale of each of many densities: Newton's method, kept within a bracket."""
    centre, scale = np.broadcast_arrays(centre, scale)
    low, high = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf)
    done, stencil = (
        np.zeros(centre.shape, dtype=bool),
        leading(np.array([-0.5, 0, 0.5]), centre.ndim),
    )
    for _ in range(40):
        left, here, right = log_density(centre + scale * stencil)
        slope, bend = right - left, 4 * (2 * here - left - right)
        concave = (bend > 0) & np.isfinite(bend)
        resize = np.where(
            concave, np.clip(bend**-0.5, 0.05, 4), np.where(np.isfinite(slope), 3, 0.2)
        )
        # A wide stencil can misread the slope, so only a narrow one moves the bracket.
        sure = (np.abs(slope) > bend) & (resize > 0.5)
        low, high = (
            np.where(sure & (slope > 0), centre, low),
            np.where(sure & (slope < 0), centre, high),
        )
        step = np.where(concave, np.clip(slope / bend, -50, 50), 3 * np.sign(np.nan_to_num(slope)))
        step = np.where(
            concave & (np.abs(step) < 0.5) | (resize > 0.05), step, np.clip(step, -1, 1)
        )
        target = centre + scale * step
        target = np.where((target < low) | (target > high), (low + high) / 2, target)
        centre = np.where(done | ~np.isfinite(target), centre, target)
        scale = np.where(done, scale, scale * resize)
        done |= ((np.abs(step) < 0.3 * resize) & (np.abs(np.log(resize)) < 0.3)) | ~(
            here > -np.inf
        ) & ~(slope == slope)
        if done.all():
            break
    return centre, scale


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
        self.level = 0
        self.method = "a sum for each group" if self.discrete else "a rule for each group"

    @property
    def width(self) -> int:  # type: ignore[override]
        return 6 * self.rows

    def steps(self) -> dict[str, Step]:
        return {self.name: self}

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

    @cached_property
    def _data_alone(self) -> list[tuple[Array, Array]]:
        return []

    def check_proper(self, values: Values) -> None:
        """Also finds where each group's data alone puts it: a second place to look for its mode."""
        if self.discrete:
            return
        prior, bijection, _ = self._setting(values)
        centre, scale = self._prior_start(prior, bijection, self._shape(values))
        found = climb(lambda u: self._log_likelihood(values, bijection.value(u)), centre, scale)
        self._data_alone[:] = [tuple(x.reshape(-1, self.size)[0] for x in found)]  # type: ignore[list-item]

    def _prior_start(
        self, prior: Distribution, bijection: Bijection, shape: tuple[int, ...]
    ) -> tuple[Array, Array]:
        low, centre, high = bijection.coordinate(
            prior.quantile(leading(np.array([0.16, 0.5, 0.84]), len(shape)))
        )
        usable = np.isfinite(high - low) & (high > low)
        return np.where(usable, centre, 0) + np.zeros(shape), np.where(usable, (high - low) / 2, 1)

    def _tabulated(
        self, values: Values, level: int, reach: int, other_start: bool = False
    ) -> tuple[Interpolated, Array]:
        prior, bijection, log_density = self._setting(values)
        centre, scale = self._prior_start(prior, bijection, self._shape(values))
        for own_centre, own_scale in self._data_alone:
            # Where both are normal this is the mode itself.
            share = np.nan_to_num(1 / (1 + (own_scale / scale) ** 2))
            starts = np.stack(
                np.broadcast_arrays(centre + share * (own_centre - centre), own_centre, centre)
            )
            heights = log_density(starts)
            best = (heights[1:].argmin(axis=0) + 1 if other_start else heights.argmax(axis=0))[None]
            centre, scale = (
                np.take_along_axis(starts, best, 0)[0],
                scale * np.sqrt(np.maximum(1 - share, 0)),
            )
            scale = np.where(scale > 0, scale, own_scale)
        centre, scale = climb(log_density, centre, scale)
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

    def log_evidence(self, values: Values) -> Array:
        log = (
            self._summed(values)[1]
            if self.discrete
            else self._tabulated(values, self.level, self.level)[1]
        )
        return np.asarray(np.fmax(log.sum(axis=-1, keepdims=True), -np.inf))

    def refined(self, values: Values, weights: Array, tolerance: float) -> bool:
        """Compare with a finer, wider rule, and with one from the other starting place."""
        if self.discrete:
            return False
        first = self.level
        while True:
            own = self._tabulated(values, self.level, self.level)[1]
            finer = self._tabulated(values, self.level + 2, self.level + 2)[1]
            other = self._tabulated(values, self.level + 2, self.level + 2, other_start=True)[1]
            gaps = np.nan_to_num(np.abs(own - finer) + np.fmax(other - finer, 0))
            self.error = 2 * float(weights @ gaps.reshape(len(weights), -1).sum(axis=1))
            if self.error <= tolerance / 4 or self.level >= FINEST:
                return self.level > first
            self.level += 1

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        assert elements is not None
        distinct = np.unique(elements)
        level = self.level + 2  # a cdf needs twice the nodes that an integral does
        if len(elements) > 1:
            entries = (
                np.prod(self._shape(values)[:-1]) * len(elements) * (24 + 8 * level) / 0.7**level
            )
            if entries > MOST_TABULATED or not np.array_equal(distinct, elements):
                raise TooWide(
                    entries / MOST_TABULATED * 1.5 if entries > MOST_TABULATED else np.inf
                )
        parts = some_elements(self.variable, self.prior, self.uses, distinct, self.sizes)
        block = GroupRule(*parts, {**self.sizes, self.name: len(distinct)})
        block._data_alone[:] = [
            (centre[distinct], scale[distinct]) for centre, scale in self._data_alone
        ]
        return (
            block._summed(values)[0]
            if self.discrete
            else block._tabulated(values, level, self.level)[0]
        )
