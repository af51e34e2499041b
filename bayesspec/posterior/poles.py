"""Functions that blow up at a bound which floats cannot come near, as 1 / (1 - p) does at 1."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.posterior.sources import Integrated, Part

type Function = Callable[[Values], tuple[Array, ...]]

SPACING = 3.0  # between the three points that set the trend, in the log of the gap


@dataclass(frozen=True)
class Pole:
    source: Integrated
    column: int
    sign: int
    edge: float  # the last coordinate, times the sign, at which the function is trusted

    def past(self, values: Values) -> Array:
        return self.sign * values[self.source.points_name][..., self.column, None] - self.edge

    def held_back(self, values: Values, steps: int) -> Values:
        points = values[self.source.points_name].copy()
        limit = self.edge - steps * SPACING
        points[..., self.column] = self.sign * np.minimum(
            self.sign * points[..., self.column], limit
        )
        return {**values, **self.source.at(points[..., None, :])}


def poles_of(function: Function, part: Part) -> list[Pole]:
    def is_finite(source: Integrated, column: int, coordinate: float) -> Array:
        point = source.centre_and_axes[0].copy()
        point[column] = coordinate
        return np.isfinite(np.broadcast_arrays(*function(part.typical({source: point}))))

    return [
        pole
        for pole in _rounded_bounds(part)
        if np.any(
            is_finite(pole.source, pole.column, pole.sign * pole.edge)
            > is_finite(pole.source, pole.column, pole.sign * (pole.edge + 30))
        )
    ]


def _rounded_bounds(part: Part) -> Iterator[Pole]:
    for source in part.sources:
        if isinstance(source, Integrated):
            for column, sign, edge in source.step.rounding_edges:
                if sign * source.centre_and_axes[0][column] < edge - 2 * SPACING:
                    yield Pole(source, column, sign, edge)


def continued(function: Function, poles: Sequence[Pole], values: Values) -> tuple[Array, ...]:
    """Past each pole's edge, as a constant plus a power or a log of the gap."""
    if not poles:
        return function(values)
    pole, *others = poles
    if not np.any((past := pole.past(values)) > 0):
        return continued(function, others, values)
    trend = [continued(function, others, pole.held_back(values, steps)) for steps in (2, 1, 0)]
    return tuple(_extrapolated(past / SPACING, *own) for own in zip(*trend, strict=True))


def _extrapolated(steps: Array, first: Array, second: Array, third: Array) -> Array:
    """Differences in geometric progression, as in Aitken's method."""
    rate = np.log((third - second) / (second - first))
    growth = np.exp(rate) * steps * special.exprel(steps * rate) / special.exprel(rate)
    return np.where((steps > 0) & (rate > -SPACING / 2), third + (third - second) * growth, third)
