"""Where a law is densest: its mode and its highest-density region."""

from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families import Family, Mixture
from bayesspec.posterior.chart import Chart, probit
from bayesspec.posterior.law import Law
from bayesspec.posterior.regions import family_region, levelled, summit
from bayesspec.posterior.transforms import between


class Shape:
    def __init__(self, law: Law) -> None:
        self.law = law

    @cached_property
    def _formula_mode(self) -> Array | None:
        peak = None if self.law.closed is None else self.law.closed.mode()
        return None if peak is None else self.law.column(peak)

    @cached_property
    def _chart(self) -> Chart:
        """A mixture's narrow component could fall between the points, so each gets one."""
        law, chart = self.law, self.law.chart
        if isinstance(law.closed, Mixture) and not law.discrete:
            smooth = [own for own in law.closed.components if not own.discrete]
            if len(smooth) > 1:
                medians = np.array([law.column(own.quantile(np.array(0.5))) for own in smooth])
                chart.add(np.where(np.isfinite(medians), medians, chart.x[:1]))
                chart.resolve()
        return chart

    @cached_property
    def mode(self) -> Array:
        """The density's peak, or an atom that outweighs it all; NaN if the density is flat."""
        law = self.law
        if (found := law.table) is not None:
            is_top = found.log >= np.maximum.reduce(found.log) - 1e-12
            return found.values[is_top.argmax(axis=0)]
        if self._formula_mode is not None:
            return self._formula_mode
        approximation = law.approximation
        if approximation.centre is not None:
            return approximation.centre
        if law.discrete:
            near = np.round(self._chart.mode(1e-6)) + np.arange(-8, 9)[:, None, None]
            best = approximation.measure(near, density=True)[1].argmax(axis=0)
            return np.take_along_axis(near, best[None], 0)[0]
        tolerance = min(law.resolution, 1e-3)
        if not (top := approximation.only_top) and not (approximation.atoms or self._chart.ripple):
            top = self._chart.round_top()
        if top and (peak := summit(approximation.log_density, *top, tolerance)) is not None:
            return peak
        peak = np.where(self._chart.is_flat(), np.nan, self._chart.mode(tolerance))
        if not approximation.atoms:
            return peak
        values, chances = (np.stack(column) for column in zip(*approximation.atoms, strict=True))
        likeliest = np.take_along_axis(values, chances.argmax(axis=0)[None], 0)[0]
        return np.where(chances.max(axis=0) >= approximation.continuous_mass, likeliest, peak)

    def region(self, level: float) -> Array:
        """The ends of the continuous part's highest-density intervals, after the atoms' share."""
        law, central = self.law, [(1 - level) / 2, 0.5, 1 - (1 - level) / 2]
        if isinstance(law.closed, Family) and (mode := self._formula_mode) is not None:
            ends = family_region(law.closed, mode, law.known_quantiles(central), level)
            if ends is not None:
                return ends
        if law.approximation.centre is not None:
            return law.known_quantiles(central)[::2]
        mass = law.approximation.continuous_mass
        left = (level - (1 - mass)) / np.maximum(mass, 1e-300)
        if not np.any(left > 0):
            return np.empty((0, *law.shape))
        is_peaked = law.approximation.only_top or (not law.atoms and self._chart.has_one_peak())
        if is_peaked and (ends := self._interval(law.known_quantiles(central), level)) is not None:
            return ends
        return np.where(left > 0, self._chart.region(np.maximum(left, 1e-9), self._goal), np.nan)

    @property
    def _goal(self) -> float:
        return 1e-9 if self.law.closed else self.law.resolution / 10

    def _interval(self, central: Array, level: float) -> Array | None:
        law, (low, high), (_, median, upper) = self.law, self.law.ends, central
        if (self.mode == low).all():
            p, scale = np.full((1, 1, 1), level), (upper - median) / 2
            guess = median + 2 * scale * probit(p) / probit((1 + p) / 2)
            found = law.approximation.polished(p, guess, scale, 10 * self._goal, low, high)
            return None if found is None else np.array([low, found.quantiles[0]])
        if not (law.approximation.only_top or self._chart.fades(level)):
            return None
        curves = law.approximation.curves
        return levelled(curves, between(low, high), central, self.mode, level, self._goal)
