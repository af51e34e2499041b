"""Where a law is densest: its mode and its highest-density region."""

from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.families import Family
from bayesspec.posterior.law import Law
from bayesspec.posterior.regions import family_region, levelled
from bayesspec.posterior.transforms import between


class Shape:
    def __init__(self, law: Law) -> None:
        self.law = law

    @cached_property
    def _formula_mode(self) -> Array | None:
        peak = None if self.law.closed is None else self.law.closed.mode()
        return None if peak is None else self.law.column(peak)

    @cached_property
    def mode(self) -> Array:
        """The density's peak, or an atom that outweighs it all; NaN if the density is flat."""
        law = self.law
        if (found := law.table) is not None:
            is_top = found.log >= np.maximum.reduce(found.log) - 1e-12
            return found.values[is_top.argmax(axis=0)]
        if self._formula_mode is not None:
            return self._formula_mode
        approximation, chart = law.approximation, law.chart
        if law.discrete:
            near = np.round(chart.mode(1e-6)) + np.arange(-8, 9)[:, None, None]
            best = approximation.measure(near, density=True)[1].argmax(axis=0)
            return np.take_along_axis(near, best[None], 0)[0]
        peak = np.where(chart.is_flat(), np.nan, chart.mode(min(law.resolution, 1e-3)))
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
        mass = law.approximation.continuous_mass
        left = (level - (1 - mass)) / np.maximum(mass, 1e-300)
        if not np.any(left > 0):
            return np.empty((0, *law.shape))
        goal = 1e-9 if law.closed else law.resolution / 10
        if not law.atoms and law.chart.has_one_inner_peak(level):
            curves, x = law.approximation.curves, law.known_quantiles(central)
            if (
                ends := levelled(curves, between(*law.ends), x, self.mode, level, goal)
            ) is not None:
                return ends
        return np.where(left > 0, law.chart.region(np.maximum(left, 1e-9), goal), np.nan)
