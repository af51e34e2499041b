"""A law by one choice of rules, and its quantiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesspec.arrays import Array, clipped
from bayesspec.posterior.blends import Blend
from bayesspec.posterior.chart import NEIGHBOURS, Chart, invert, probit
from bayesspec.posterior.cloud import mean_of
from bayesspec.posterior.pieces import Atoms, Piece
from bayesspec.posterior.roots import gather, joined

FAR_UPPER = 1 - 1e-4  # quantiles above this are found from the upper tail
FEW = 1000  # evaluations, which cost less than another call


class Polished(NamedTuple):
    quantiles: Array
    error: Callable[[], Array]  # which takes a coarser rule


@dataclass(frozen=True, eq=False)
class Approximation:
    """The law by one choice of rules."""

    pieces: Sequence[Piece]
    shape: tuple[int, int]

    @cached_property
    def size(self) -> int:
        return sum(own.size for own in self.pieces)

    def measure(self, x: Array, upper: bool = False, density: bool = False) -> tuple[Array, Array]:
        tails, pdf = self.pieces[0].in_chunks(x, upper, density)
        tail = mean_of(tails)
        for own in self.pieces[1:]:
            tails, more = own.in_chunks(x, upper, density)
            tail, pdf = tail + mean_of(tails), pdf + more
        return tail, pdf

    def log_density(self, x: Array) -> Array:
        """`x` may have any leading axes."""
        flat = x.reshape(-1, *x.shape[-2:])
        pdfs = [np.concatenate([*map(own.density, own.chunks(flat))]) for own in self.pieces]
        return np.log(reduce(np.add, pdfs)).reshape(x.shape)

    def cdf(self, x: Array) -> Array:
        return self.measure(x)[0]

    @cached_property
    def centre(self) -> Array | None:
        """As for a piece."""
        centre = self.pieces[0].centre() if len(self.pieces) == 1 else None
        return None if centre is None else centre + np.zeros(self.shape)

    @cached_property
    def only_top(self) -> tuple[Array, Array] | None:
        """Three points round the peak, with their log densities, if it is sure to have no other."""
        x = self.pieces[0].around_peaks() if len(self.pieces) == 1 else None
        if x is None:
            return None
        logs = self.log_density(x := x + np.zeros(self.shape))
        peak = logs.argmax(axis=0)[None]
        is_climb = np.arange(1, len(x))[:, None, None] <= peak
        is_sound = np.where(is_climb, logs[1:] > logs[:-1], logs[1:] < logs[:-1])
        if not (is_sound.all() and is_climb[0].all()) or is_climb[-1].any():
            return None
        return gather(x, peak + NEIGHBOURS), gather(logs, peak + NEIGHBOURS)

    def rough_quantiles(self, scores: Array) -> Array | None:
        """As for a piece."""
        if len(self.pieces) > 1:
            return None
        return self.pieces[0].rough_quantiles(scores + np.zeros(self.shape))

    def coarser(self) -> Approximation:
        return Approximation(
            [own.coarse if isinstance(own, Blend) and own.coarse else own for own in self.pieces],
            self.shape,
        )

    def curves(self, x: Array) -> tuple[Array, Array]:
        """The cdf at x[0], and the log density at all of x."""
        if x.size * self.size < FEW:
            cdf, pdf = self.measure(x.reshape(-1, *self.shape), density=True)
            return cdf[: len(x[0])], np.log(pdf).reshape(x.shape)
        cdf, pdf = self.measure(x[0], density=True)
        return cdf, np.concatenate([np.log(pdf)[None], self.log_density(x[1:])])

    @cached_property
    def atoms(self) -> Atoms:
        merged: dict[bytes, tuple[Array, Array]] = {}
        for value, chance in (atom for own in self.pieces for atom in own.atoms()):
            value = value + np.zeros(self.shape)
            before = merged.get(value.tobytes(), (value, np.zeros(self.shape)))[1]
            merged[value.tobytes()] = value, before + chance
        return [atom for atom in merged.values() if np.any((atom[1] > 0) & np.isfinite(atom[0]))]

    @cached_property
    def continuous_mass(self) -> Array:
        return np.asarray(1 - sum((chance for _, chance in self.atoms), np.zeros(self.shape)))

    def atoms_up_to(self, x: Array) -> Array | float:
        return sum(chance * (value <= x) for value, chance in self.atoms)

    def continuous(self, x: Array, density: bool) -> tuple[Array, Array]:
        """The law without its atoms."""
        cdf, pdf = self.measure(x, density=density)
        if not self.atoms:
            return cdf, pdf
        for value, _ in self.atoms:  # at an atom, a mixture gives a probability, not a density
            if (x == value).any():
                pdf = self.measure(
                    np.where(x == value, np.nextafter(x, np.inf), x), density=density
                )[1]
        mass = np.maximum(self.continuous_mass, 1e-300)
        return clipped((cdf - self.atoms_up_to(x)) / mass, 0, 1), pdf / mass

    def chart(self, points: Array, low: Array, high: Array, resolve: bool = True) -> Chart:
        noise = max(own.noise for own in self.pieces)
        turns = 40 if self.size < 1000 else 7
        ripple = max(own.ripple for own in self.pieces)
        chart = Chart(self.continuous, points, low, high, noise, ripple, turns)
        if resolve and np.max(self.continuous_mass) > 1e-12:
            chart.resolve()
        return chart

    def error(self, x: Array, upper: bool = False) -> Array:
        return reduce(np.add, [own.error(x, upper) for own in self.pieces])

    def polished(
        self, p: Array, guess: Array, scale: Array, precision: float, low: Array, high: Array
    ) -> Polished | None:
        """Quantiles by Newton's method on normal scores, if it settles."""
        if self.atoms or p.max() > FAR_UPPER:
            return None
        done, zeros = np.zeros(guess.shape, dtype=bool), np.zeros(guess.shape)
        target, enough = probit(p) + zeros, precision * scale + zeros
        x = guess if (nearer := self.rough_quantiles(target)) is None else nearer
        is_bounded, earlier = np.isfinite((low, high)).any(), None
        for turn in range(8):
            cdf, pdf = self.measure(x, density=True)
            z = probit(cdf)
            gap, bell = target - z, np.exp(-0.5 * z * z)
            slope, distance = bell / (2.5066282746310002 * pdf), np.abs(gap)
            step = gap * slope
            if not np.isfinite(step).all() or (turn > 2 and distance.max() > 1):
                return None
            # The next step would be about this one times the change in the score.
            left = np.abs(step) * np.minimum(1, 10 * distance + self.slope_error)
            if earlier is not None:  # the slope goes on changing at the rate seen so far
                growth = np.log(slope / earlier[1]) * gap / (z - earlier[0])
                step *= np.where(np.abs(growth) < 5 * distance, special.exprel(growth), 1.0)
            moved, earlier = x + step, (z, slope)
            if is_bounded:
                end = np.where(step < 0, low, high)
                if (is_long := np.abs(share := step / (room := x - end)) > 0.3).any():
                    moved = np.where(is_long, end + room * np.exp(share), moved)
            previous, x = x, np.where(done, x, moved)
            done |= left <= enough + 1e-15 * np.abs(x)
            if done.all():
                break
        else:
            return None
        unsettled = np.minimum(left, enough)
        return Polished(
            x, lambda: self._shift(x, self.error(previous), pdf, bell / scale) + unsettled
        )

    def _shift(self, x: Array, off: Array, pdf: Array, usual: Array) -> Array:
        """How far a quantile moves when the cdf is `off`. A spike in the density is not trusted."""
        shift = np.asarray(off / pdf)
        if not np.any((pdf > 3 * usual) & (off > 1e-11)):
            return shift
        for _ in range(16):
            shift = np.maximum(shift, 1e-15 * np.abs(x) + 1e-300)
            below, here, above = np.split(self.cdf(joined(x - shift, x, x + shift)), 3)
            short = (np.minimum(above - here, here - below) < off / 2) & (off > 1e-11)
            short &= (below > 0) & (above < 1)
            if not short.any():
                break
            shift = np.where(short, np.maximum(8 * shift, 1e-3 * off / np.fmin(usual, pdf)), shift)
        return shift

    @cached_property
    def slope_error(self) -> float:
        """How far the density may be from the slope of the cdf, in relative terms."""
        return min(1.0, 1e5 * max(0 if own.has_true_slope else own.noise for own in self.pieces))

    def bracketed(
        self, p: Array, chart: Chart, precision: float, discrete: bool
    ) -> tuple[Array, Array]:
        """Quantiles and their errors, whatever the law's shape."""
        known = chart.cdf * self.continuous_mass + self.atoms_up_to(chart.x)
        x = joined(chart.low, chart.x, chart.high)
        known = np.maximum.accumulate(joined(np.zeros((1, 1, 1)), known, np.ones((1, 1, 1))))
        value, error = np.empty((2, len(p), *self.shape))
        precision /= 100  # it is now a share of a cell, which in a heavy tail is many scales wide
        for upper in (False, True):
            if not (chosen := (p.ravel() > FAR_UPPER) == upper).any():
                continue
            own = p[chosen]
            if upper:
                mirrored = self._mirrored()
                found = -invert(mirrored, 1 - own, -x[::-1], mirrored(-x[::-1]), [], precision)
            else:
                found = invert(self.cdf, own, x, known, self.atoms, precision)
            if discrete:
                found = np.round(found)
                found += self.cdf(found) < own - 1e-13
            off = self.error(found, upper)
            shift = off
            if np.any(off):
                pdf = self.measure(found, density=True)[1]
                usual = 1 / np.ptp(chart.x[1:-1], axis=0)
                shift = off / pdf if discrete or upper else self._shift(found, off, pdf, usual)
            # Where the density is nil, the chart's points still bound the quantile.
            below, above = ((known[:, None] < own + side * off).sum(axis=0) for side in (-1, 1))
            span = gather(x, np.minimum(above, len(x) - 1)) - gather(x, np.maximum(below - 1, 0))
            shift = np.fmin(shift, span)
            for at, _ in self.atoms:
                shift = np.where(found == at, 0, shift)
            value[chosen], error[chosen] = found, np.floor(shift) if discrete else shift
        return value, error

    def _mirrored(self) -> Callable[[Array], Array]:
        return lambda t: self.measure(-t, upper=True)[0]
