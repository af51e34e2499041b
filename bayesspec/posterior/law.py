"""The law of an expression: everything that a summary needs, each with its error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.structure import is_finite_valued, value_range
from bayesspec.expressions.tree import Expr, Name
from bayesspec.families import Distribution, Fixed, Mixture
from bayesspec.posterior.chart import START, Chart, invert, locate, start_points
from bayesspec.posterior.cloud import Cloud, Scheme
from bayesspec.posterior.events import parts_of
from bayesspec.posterior.finite import Table, TooManyValues, network_table, table
from bayesspec.posterior.moments import UNDEFINED, Moments, moments
from bayesspec.posterior.pieces import Atoms, Blend, Piece, coordinate_of, piece
from bayesspec.posterior.roots import gather, joined
from bayesspec.posterior.schemes import (
    Estimate,
    inherited_error,
    plain_schemes,
    refine,
    schemes_for,
    tolerances,
)
from bayesspec.posterior.sources import Cells, Part
from bayesspec.posterior.steps import Posterior

FAR_UPPER = 1 - 1e-4  # quantiles above this are found from the upper tail
UNSEEN = 1e-18  # a branch this improbable changes no summary


@dataclass(frozen=True, eq=False)
class Approximation:
    """The law by one choice of rules."""

    pieces: Sequence[Piece]
    shape: tuple[int, int]

    def measure(self, x: Array, upper: bool = False, density: bool = False) -> tuple[Array, Array]:
        measured = [own.in_chunks(x, upper, density) for own in self.pieces]
        tail = sum(t[0] if len(t) == 1 else t.mean(axis=0) for t, _ in measured)
        return np.asarray(tail), np.asarray(sum(pdf for _, pdf in measured))

    def cdf(self, x: Array) -> Array:
        return self.measure(x)[0]

    @cached_property
    def atoms(self) -> Atoms:
        merged: dict[bytes, tuple[Array, Array]] = {}
        for value, chance in (atom for own in self.pieces for atom in own.atoms()):
            value = value + np.zeros(self.shape)
            before = merged.get(value.tobytes(), (value, np.zeros(self.shape)))[1]
            merged[value.tobytes()] = value, before + chance
        return [atom for atom in merged.values() if np.any(atom[1] > 0)]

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
        return np.clip((cdf - self.atoms_up_to(x)) / mass, 0, 1), pdf / mass


class Law:
    """Arrays are (batch, element). Each thing is worked out when it is first asked for."""

    def __init__(self, posterior: Posterior, expr: Expr) -> None:
        self.posterior, self.expr = posterior, fold(expr, posterior.known)
        self.discrete = is_finite_valued(self.expr, posterior.discrete)
        self.met: Array = np.array(True)
        self._charted: tuple[Approximation, Chart] | None = None

    @cached_property
    def parts(self) -> list[Part]:
        parts = parts_of(self.posterior, self.expr)
        return [part for part in parts if _mass(part).max() > UNSEEN]

    @property
    def shape(self) -> tuple[int, int]:
        return self.posterior.batch, self.parts[0].width

    @cached_property
    def closed(self) -> Distribution | None:
        """The law as one distribution, where it is a closed form or a short mixture of them."""
        components, weights = [], []
        for part in self.parts if len(self.parts) <= 16 else ():
            if any(source is not part.leaf and not _is_one_cell(source) for source in part.sources):
                return None
            if part.leaf is None and part.expr.names:
                return None
            components.append(_alone(part))
            weights.append(_mass(part)[:, None])
        if len(components) > 1:
            return Mixture(weights, components)
        return components[0] if components else None

    @property
    def is_in_network(self) -> bool:
        return isinstance(self.expr, Name) and self.expr.name not in self.posterior.steps

    @cached_property
    def moments(self) -> Moments:
        if (dist := self.closed) is None:
            found = moments(self.posterior, self.expr, self.parts)
            self.met = self.met & found.met
            return found
        mean, sd = (self._column(x) for x in (dist.mean(), np.sqrt(dist.variance())))
        mean, sd = (np.where(np.isfinite(x), x, np.nan) for x in (mean, sd))
        error = self._inherited * np.nan_to_num(sd) + 1e-15 * np.nan_to_num(np.abs(mean))
        return Moments(mean, sd, error, np.array(True))

    def _column(self, values: Array) -> Array:
        return np.asarray((values + np.zeros(self.shape)).reshape(self.shape))

    @cached_property
    def _inherited(self) -> float:
        return max(inherited_error(self.posterior, self.parts), 1e-13)

    @cached_property
    def table(self) -> Table | None:
        """None unless the law is discrete, with few enough values to list."""
        if not self.discrete:
            return None
        if isinstance(self.expr, Name) and (found := network_table(self.posterior, self.expr)):
            return found
        try:
            found = table(self.posterior, self.parts)
        except TooManyValues:
            return None
        self.met = self.met & found.met
        return found

    @property
    def undefined(self) -> bool:
        return self.moments.reason == UNDEFINED

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        if self.closed is not None:
            low, high = self.closed.support()
        else:
            low, high = map(np.asarray, value_range(self.expr, self.posterior.ranges))
            own = [found[2] for part in self.parts if (found := coordinate_of(part))]
            if len(own) == len(self.parts):
                low = np.min([b.value(np.array(-np.inf)) for b in own])
                high = np.max([b.value(np.array(np.inf)) for b in own])
        return self._column(low - self.discrete), self._column(high)

    def _schemes(self, part: Part) -> Iterator[Scheme]:
        if coordinate_of(part):
            return iter([Scheme()])
        if part.leaf is None and is_finite_valued(part.expr, part.discrete):
            return plain_schemes(part)
        if part.leaf is not None and part.leaf.discrete:
            return iter([Scheme(part.leaf), Scheme(part.leaf, random=True)])
        return schemes_for(part, [part.expr], is_event=False)

    def _chart(self, approximation: Approximation, points: Array | None = None) -> Chart:
        low, high = self.ends
        if points is None:
            centre, scale = self.moments.mean, self.moments.sd
            if not np.isfinite(scale).all():
                located = locate(lambda x: approximation.continuous(x, False)[0], low, high)
                centre, scale = np.where(np.isfinite(scale), (centre, scale), located)
            points = start_points(centre, scale, low, high)
        noise = max(own.noise for own in approximation.pieces)
        turns = 40 if sum(own.size for own in approximation.pieces) < 1000 else 7
        chart = Chart(approximation.continuous, points, low, high, noise, turns)
        if np.max(approximation.continuous_mass) > 1e-12 and not self.discrete:
            chart.resolve()
        return chart

    def quantiles(self, probabilities: Sequence[float]) -> tuple[Array, Array]:
        """Shaped (probability, batch, element), and their largest error."""
        p = np.array(probabilities)[:, None, None]
        if (found := self.table) is not None:
            reached = (np.cumsum(found.probabilities, axis=0)[:, None] < p - 1e-13).sum(axis=0)
            return found.values[np.minimum(reached, len(found.values) - 1)], np.zeros(
                found.error.shape
            )
        if (dist := self.closed) is not None:
            x = dist.quantile(p, 1 - p) + np.zeros(self.shape)
            x = x.reshape(len(p), *self.shape)
            spread = np.fmin(self.moments.sd, np.abs(x - x.mean(axis=0)).max(axis=0))
            return x, 10 * self._inherited * spread + 1e-14 * np.abs(x).max(axis=0)

        def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
            accuracy = self.posterior.accuracy
            pieces = [piece(*own, level, accuracy) for own in zip(self.parts, schemes, strict=True)]
            return self._quantiles(Approximation(pieces, self.shape), p)

        estimate = refine(self.posterior, self.parts, self._schemes, compute)
        self.met, self._charted = self.met & estimate.met, estimate.detail
        error = np.maximum(estimate.error, self._inherited * estimate.unit)
        return estimate.value, (error + 1e-14 * np.abs(estimate.value)).max(axis=0)

    @cached_property
    def _aim(self) -> float:
        return tolerances(self.posterior, self.parts, False)[0]

    def _quantiles(self, approximation: Approximation, p: Array) -> Estimate:
        chart = self._chart(approximation)
        known = chart.cdf * approximation.continuous_mass + approximation.atoms_up_to(chart.x)
        x = joined(chart.low, chart.x, chart.high)
        known = np.maximum.accumulate(joined(np.zeros((1, 1, 1)), known, np.ones((1, 1, 1))))
        precision = 1e-12 if self._inherited <= 1e-13 else self._aim / 1000
        atoms, value = approximation.atoms, np.empty((len(p), *self.shape))
        error = np.empty(value.shape)
        for upper in (False, True):
            if not (chosen := (p.ravel() > FAR_UPPER) == upper).any():
                continue

            def tail(t: Array, upper: bool = upper) -> Array:
                return approximation.measure(-t if upper else t, upper)[0]

            if upper:
                mirrored = -x[::-1]
                found = -invert(tail, 1 - p[chosen], mirrored, tail(mirrored), [], precision)
            else:
                found = invert(tail, p[chosen], x, known, atoms, precision)
            if self.discrete:
                found = np.round(found)
                found += approximation.cdf(found) < p[chosen] - 1e-13
            off = sum(own.error(found, upper) for own in approximation.pieces)
            shift = off / approximation.measure(found, density=True)[1] if np.any(off) else off
            # Where the density is nil, the chart's points still bound the quantile.
            short = [(known[:, None] < p[chosen] + side * off).sum(axis=0) for side in (-1, 1)]
            low, high = (
                gather(x, np.maximum(short[0] - 1, 0)),
                gather(x, np.minimum(short[1], len(x) - 1)),
            )
            shift = np.fmin(shift, high - low)
            for at, _ in atoms:
                shift = np.where(found == at, 0, shift)
            value[chosen], error[chosen] = found, np.floor(shift) if self.discrete else shift
        # With no sd to measure by, or one that the far tails dominate, use the quantile's own reach.
        median = np.take_along_axis(x, np.abs(known - 0.5).argmin(axis=0)[None], 0)
        inner = np.where((known > 0.1) & (known < 0.9), x, np.nan)
        reach = np.fmax(np.abs(value - median), np.fmax.reduce(inner) - np.fmin.reduce(inner))
        unit = np.where(np.isnan(self.moments.sd), reach, self.moments.sd)
        return Estimate(
            value, np.maximum(error, precision * unit * (error > 0)), unit, (approximation, chart)
        )

    @cached_property
    def charted(self) -> tuple[Approximation, Chart]:
        if (dist := self.closed) is None:
            if self._charted is None:
                self.quantiles([0.025, 0.5, 0.975])
            assert self._charted is not None
            return self._charted
        approximation = Approximation([Blend(Cloud({}, np.ones((1, 1, 1))), dist)], self.shape)
        if approximation.atoms:
            return approximation, self._chart(approximation)
        points = dist.quantile(special.ndtr(0.8 * START), special.ndtr(-0.8 * START))
        points = np.clip(points + np.zeros(self.shape), -1e300, 1e300)
        return approximation, self._chart(approximation, points.reshape(len(START), *self.shape))

    @property
    def atoms(self) -> Atoms:
        if (
            self.closed is not None
            and not isinstance(self.closed, Mixture)
            and not self.closed.discrete
        ):
            return []
        return self.charted[0].atoms

    def mode(self) -> Array:
        """The likeliest atom if there is one, else the density's peak; NaN if it is flat."""
        if (found := self.table) is not None:
            return np.asarray(
                found.values[(found.log >= found.log.max(axis=0) - 1e-12).argmax(axis=0)]
            )
        if self.closed is not None and (known := self.closed.mode()) is not None:
            return self._column(known)
        approximation, chart = self.charted
        if self.discrete:
            near = np.round(chart.mode(1e-6)) + np.arange(-8, 9)[:, None, None]
            best = approximation.measure(near, density=True)[1].argmax(axis=0)
            return np.take_along_axis(near, best[None], 0)[0]
        peak = np.where(chart.is_flat(), np.nan, chart.mode(min(self._aim, 1e-3)))
        if not approximation.atoms:
            return peak
        values, chances = (np.stack(column) for column in zip(*approximation.atoms, strict=True))
        likeliest = np.take_along_axis(values, chances.argmax(axis=0)[None], 0)[0]
        return np.where(chances.max(axis=0) > 0, likeliest, peak)

    def region(self, level: float) -> Array:
        """The ends of the continuous part's highest-density intervals, after the atoms' share."""
        approximation, chart = self.charted
        mass = approximation.continuous_mass
        left = (level - (1 - mass)) / np.maximum(mass, 1e-300)
        if not np.any(left > 0):
            return np.empty((0, *self.shape))
        exact = self.closed is not None or self._inherited <= 1e-13
        ends = chart.region(
            np.maximum(left, 1e-9), 1e-9 if exact and self.closed else self._aim / 10
        )
        return np.where(left > 0, ends, np.nan)

    def density(self) -> Callable[[Array], Array]:
        """Of the continuous part, for x shaped (probe, batch, element)."""
        approximation = self.charted[0]
        return lambda x: approximation.continuous(x, True)[1] * approximation.continuous_mass


def _mass(part: Part) -> Array:
    cells = [source for source in part.sources if isinstance(source, Cells)]
    return np.exp(cells[0].log_weights).sum(axis=0) if cells else np.ones(part.batch)


def _is_one_cell(source: object) -> bool:
    return isinstance(source, Cells) and len(source.log_weights) == 1


def _alone(part: Part) -> Distribution:
    values = {
        name: x[:, None]
        for s in part.sources
        if isinstance(s, Cells)
        for name, x in s.values.items()
    }
    return Fixed(evaluate(part.expr, values)) if part.leaf is None else part.leaf.make(values)
