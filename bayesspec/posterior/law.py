"""The law of an expression: everything that a summary needs, each with its error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
from scipy import special

from bayesspec.arrays import Array, clipped
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.ranges import value_range
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Call, Expr, Name
from bayesspec.families import Distribution, Fixed, Mixture
from bayesspec.posterior.approximation import Approximation
from bayesspec.posterior.blends import Blend
from bayesspec.posterior.chart import START, Chart, probit, start_points
from bayesspec.posterior.choice import piece
from bayesspec.posterior.cloud import Cloud, Scheme
from bayesspec.posterior.events import parts_of
from bayesspec.posterior.finite import Table, TooManyValues, network_table, table
from bayesspec.posterior.hierarchy import total_moments
from bayesspec.posterior.lookahead import with_lookahead
from bayesspec.posterior.moments import UNDEFINED, Moments, moments
from bayesspec.posterior.monotone import Mapped, Monotone, monotone
from bayesspec.posterior.pieces import Atoms, Piece
from bayesspec.posterior.ratios import NormalRatio
from bayesspec.posterior.refinement import Estimate, inherited_error, refine, tolerances
from bayesspec.posterior.sampling import rough_sample
from bayesspec.posterior.schemes import plain_schemes, poorly_served, schemes_for
from bayesspec.posterior.sources import Cells, Part, coordinate_of
from bayesspec.posterior.steps import Posterior

UNSEEN = 1e-18  # a branch this improbable changes no summary


class Law:
    """Arrays are (batch, element). Each thing is worked out when it is first asked for."""

    def __init__(self, posterior: Posterior, expr: Expr) -> None:
        self.posterior, self.expr = posterior, fold(expr, posterior.known)
        self.discrete = is_finite_valued(self.expr, posterior.discrete)
        self.met: Array = np.array(True)
        self._best: Approximation | None = None
        self._reached = 0.0
        self._quantiles: dict[float, Array] = {}
        self._charts: dict[Approximation, Chart] = {}

    @cached_property
    def parts(self) -> list[Part]:
        parts = parts_of(self.posterior, self.expr)
        parts = [part for part in parts if _mass(part).max() > UNSEEN]
        if self.discrete:
            return parts
        # Among continuous parts, a discrete draw is listed value by value, as atoms.
        return [
            replace(part, expr=Call("add", part.expr))
            if part.leaf and part.leaf.discrete
            else with_lookahead(part, self.posterior.accuracy)
            for part in parts
        ]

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
        if (dist := self.closed) is not None and not isinstance(dist, NormalRatio):
            known = dist.mean(), dist.variance()
        elif (total := total_moments(self.posterior, self.expr)) is not None:
            known = total
        else:
            found = moments(self.posterior, self.expr, self.parts)
            self.met = self.met & found.met
            return found
        mean, sd = (self.column(x + 0 * x) for x in (known[0], np.sqrt(known[1])))  # inf is NaN
        error = np.fmax(self._inherited * sd, 0) + np.fmax(1e-15 * np.abs(mean), 0)
        return Moments(mean, sd, error, np.array(True))

    def column(self, values: Array) -> Array:
        return (values + np.zeros(self.shape)).reshape(self.shape)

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
        """Whether it has no quantiles or density to give."""
        return self.moments.reason == UNDEFINED or self._overflows

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        if self.closed is not None:
            low, high = self.closed.support()
        else:
            low, high = map(np.asarray, value_range(self.expr, self.posterior.ranges))
            own = [found[2] for part in self.parts if (found := coordinate_of(part))]
            if len(own) == len(self.parts):
                low = reduce(np.minimum, [b.value(np.array(-np.inf)) for b in own])
                high = reduce(np.maximum, [b.value(np.array(np.inf)) for b in own])
        return self.column(low - self.discrete), self.column(high)

    def _schemes(self, part: Part) -> Iterator[Scheme]:
        if coordinate_of(part):
            return iter([Scheme()])
        if part.leaf is None and is_finite_valued(part.expr, part.discrete):
            return plain_schemes(part)
        if part.leaf is not None and part.leaf.discrete:
            return iter([Scheme(part.leaf), Scheme(part.leaf, random=True)])
        return schemes_for(part, [part.expr], is_event=False)

    @cached_property
    def _bulk(self) -> tuple[Array, Array]:
        """A centre and a scale: the moments, or where they mislead, a rough sample's quartiles."""
        mean, sd = self.moments.mean, self.moments.sd
        low, high = self.ends
        if np.all(sd < 2 * np.minimum(mean - low, high - mean)):
            return mean, sd
        lower, centre, upper = (self._rough[k * len(self._rough) // 6][0] for k in (1, 3, 5))
        usable = upper > lower
        return np.where(usable, centre, np.fmax(mean, centre)), np.where(
            usable, (upper - lower) / 2, np.fmax(sd, 1e-3)
        )

    def _points(self, scores: Array) -> Array:
        """Near the quantiles at these normal scores. Tails with no sd are taken as Cauchy's."""
        if np.isnan(self.moments.sd).all():
            scores = np.sinh(1.6 * scores) / 1.6
        return start_points(*self._bulk, *self.ends, scores)

    def quantiles(self, probabilities: Sequence[float]) -> tuple[Array, Array]:
        """Shaped (probability, batch, element), and their largest error."""
        values, error = self._found(probabilities)
        self._quantiles |= zip(probabilities, values, strict=True)
        return values, error

    def _found(self, probabilities: Sequence[float]) -> tuple[Array, Array]:
        p = np.array(probabilities)[:, None, None]
        if (found := self.table) is not None:
            reached = (np.cumsum(found.probabilities, axis=0)[:, None] < p - 1e-13).sum(axis=0)
            return found.values[np.minimum(reached, len(found.values) - 1)], np.zeros(
                found.error.shape
            )
        if (dist := self.closed) is not None:
            x = (dist.quantile(p, 1 - p) + np.zeros(self.shape)).reshape(len(p), *self.shape)
            spread = np.fmin(self.moments.sd, np.abs(x - x.sum(axis=0) / len(x)).max(axis=0))
            return x, 10 * self._inherited * spread + 1e-14 * np.abs(x).max(axis=0)

        if self._through is not None:
            function, inner = self._through
            values, error = inner.quantiles(
                probabilities if function.rising else (1 - p).ravel().tolist()
            )
            x, *beside = (function(clipped(values + k * error, *inner.ends)) for k in (0, -1, 1))
            error = np.fmax.reduce(np.abs(np.subtract(beside, x)) + 1e-14 * np.abs(x), axis=(0, 1))
            # Next to a pole, the argument's error may be all that there is of the gap.
            if not np.any(error > np.ptp(x, axis=0) / 100 + 1e-3 * np.abs(x).max(axis=0)):
                self.met = self.met & inner.met
                return x, error
            self._through = None
        if self._overflows:
            return np.full((len(p), *self.shape), np.nan), np.zeros(self.shape)
        return self._searched(p)

    def known_quantiles(self, probabilities: Sequence[float]) -> Array:
        """Without their error, and without another search if they have been found before."""
        if not all(p in self._quantiles for p in probabilities):
            self.quantiles(probabilities)
        return np.array([self._quantiles[p] for p in probabilities])

    @cached_property
    def _through(self) -> tuple[Monotone, Law] | None:
        function = None if self.discrete else monotone(self.expr, self.posterior.ranges)
        return None if function is None else (function, Law(self.posterior, function.inner))

    @cached_property
    def _overflows(self) -> bool:
        """Whether much of the mass lies past what a float can hold, as under a very vague prior."""
        if self._through is not None:
            return self._through[1]._overflows
        if self.closed is not None or not np.isnan(self.moments.sd).any():
            return False
        return bool(np.mean(~(np.abs(self._rough) < 1e140)) > 0.02)

    @cached_property
    def _rough(self) -> Array:
        part = max(self.parts, key=lambda part: (len(part.continuous), _mass(part).max()))
        return np.sort(rough_sample(part), axis=0)

    def _searched(self, p: Array) -> tuple[Array, Array]:
        centre, scale = self._bulk
        low, high = self.ends
        guess = self._points(probit(p))
        accuracy, stragglers = self.posterior.accuracy, self.posterior.accuracy.stragglers
        precision = 1e-11 if self._inherited <= 1e-13 else self._aim / 30
        latest: dict[tuple[Part, Scheme, int], Piece] = {}

        def compute(schemes: tuple[Scheme, ...], level: int) -> Estimate:
            nonlocal guess, latest
            latest = {
                (*own, level): piece(*own, level, accuracy, latest.get((*own, level - 1)))
                for own in zip(self.parts, schemes, strict=True)
            }
            pieces = list(latest.values())
            law = Approximation(pieces, self.shape)
            found = None if self.discrete else law.polished(p, guess, scale, precision, low, high)
            if found is None:
                self._charts[law] = self._chart(law)
                guess, error = law.bracketed(p, self._charts[law], precision, self.discrete)
            else:
                guess, error = found.quantiles, found.error()
            # With no sd to measure by, use the quantile's own distance from the centre.
            reach = np.maximum(np.abs(guess - centre), scale)
            unit = np.where(np.isnan(self.moments.sd), reach, self.moments.sd)
            return Estimate(guess, np.maximum(error, precision * scale * (error > 0)), unit, law)

        for part in self.parts if self.posterior.batch > 1 else ():
            if part.leaf is None and part.dimension > 1:
                stragglers.divide(poorly_served(part, next(self._schemes(part))))
        estimate = refine(self.posterior, self.parts, self._schemes, compute)
        self.met, self._best = self.met & estimate.met, estimate.detail
        is_sampled = any(isinstance(x, Blend) and x.cloud.replicated for x in self._best.pieces)
        ample = tolerances(self.posterior, self.parts, True)[0] if is_sampled else self._aim / 2
        if not self._charts and estimate.worst <= ample:
            self._best = estimate.detail.coarser()  # it is ample for the mode and the region
        self._reached = float(estimate.excess(1).min())
        error = np.maximum(estimate.error, self._inherited * estimate.unit)
        return estimate.value, (error + 1e-14 * np.abs(estimate.value)).max(axis=0)

    @property
    def resolution(self) -> float:
        """In sds: how finely it is worth placing anything on this law's approximation."""
        if self._through is not None:
            return self._through[1].resolution
        return max(self._aim, min(self._reached, 1e-2))

    @cached_property
    def _aim(self) -> float:
        return tolerances(self.posterior, self.parts, False)[0]

    def _chart(self, approximation: Approximation) -> Chart:
        """Each chart starts from the points that the one before it found it needed."""
        if self._through is not None:
            function, inner = self._through
            points = clipped(function(inner._points(START)), -1e300, 1e300)
            points = points[:: 1 if function.rising else -1]
        elif (rough := approximation.rough_quantiles(clipped(START, -5, 5))) is not None:
            points = clipped(rough, -1e300, 1e300)
        else:
            points = self._points(START)
        if self._charts and len(earlier := [*self._charts.values()][-1].x) < 60:
            points = earlier
        return approximation.chart(points, *self.ends, resolve=not self.discrete)

    @cached_property
    def approximation(self) -> Approximation:
        if (dist := self.closed) is not None:
            return Approximation([Blend(Cloud({}, np.ones((1, 1, 1))), dist)], self.shape)
        if self._through is not None:
            function, inner = self._through
            return Approximation(
                [Mapped(x, function) for x in inner.approximation.pieces], self.shape
            )
        if self._best is None:
            self.quantiles([0.025, 0.5, 0.975])
        assert self._best is not None
        return self._best

    @cached_property
    def chart(self) -> Chart:
        law, dist = self.approximation, self.closed
        if dist is None or isinstance(dist, Mixture):
            return self._charts.get(law) or self._chart(law)
        points = dist.quantile(special.ndtr(0.8 * START), special.ndtr(-0.8 * START))
        points = clipped(points + np.zeros(self.shape), -1e300, 1e300)
        return law.chart(points.reshape(len(START), *self.shape), *self.ends, resolve=False)

    @property
    def atoms(self) -> Atoms:
        return self.approximation.atoms

    def density(self) -> Callable[[Array], Array]:
        """Of the continuous part, for x shaped (probe, batch, element)."""
        approximation = self.approximation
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
