"""A piecewise Chebyshev interpolant of the log density, split until it is accurate.

The log is interpolated because that keeps relative accuracy all the way down the tails.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bayesspec.arrays import Array, clipped
from bayesspec.posterior.sinc import serial_product
from bayesspec.solvers.grid.panels.axis import DEPTH, Axis
from bayesspec.solvers.grid.target import EPSILON

POINTS = 17
FRACTIONS = (1 - np.cos(np.linspace(0, np.pi, POINTS))) / 2  # Lobatto points on [0, 1]

_TO_COEFFICIENTS = np.linalg.inv(chebvander(2 * FRACTIONS - 1, POINTS - 1)).T
_SHARES = np.gradient(FRACTIONS) / np.gradient(FRACTIONS).sum()
_DEGREES, _FEW = np.arange(float(POINTS)), 250
_MOST_ROUNDS = 60
_TAIL_ROUNDS = 6
_TAIL_GOAL = 1e-5
_LOUDEST_NOISE = 2e-5
_WIDEST_RANGE = 4 * DEPTH


@dataclass(frozen=True, eq=False)
class Panels:
    """Arrays with a row for each panel, in ascending order."""

    lows: Array
    highs: Array
    logs: Array  # (panels, POINTS)
    coefficients: Array  # (panels, POINTS)
    errors: Array  # of the log density, so relative errors of the mass
    settled: Array  # splitting would not help: the error is noise, or the panel a few ulps wide

    @cached_property
    def positions(self) -> Array:
        return self.lows[:, None] + (self.highs - self.lows)[:, None] * FRACTIONS

    def locate(self, v: Array) -> Array:
        return self.lows[1:].searchsorted(v, side="right")

    def interpolate(self, panel: Array, v: Array) -> Array:
        """`panel` broadcasts with `v`."""
        low, high = self.lows[panel], self.highs[panel]
        twice_x = (v - low) * (4 / (high - low)) - 2
        if twice_x.size < _FEW:  # Clenshaw's recurrence would be all overhead
            angles = np.arccos(clipped(twice_x / 2, -1, 1))[..., None] * _DEGREES
            return np.asarray(np.vecdot(self.coefficients[panel], np.cos(angles)))
        coefficients = self.coefficients.T[:, panel]
        current, previous = coefficients[-1], 0.0
        for coefficient in coefficients[-2:0:-1]:
            current, previous = twice_x * current - previous + coefficient, current
        return twice_x / 2 * current - previous + coefficients[0]

    def rough_masses(self, emphasis: Array | float = 0.0) -> Array:
        heights = np.exp(np.minimum(self.logs + log_cosh(self.positions) + emphasis, 600))
        return (heights * _SHARES).sum(axis=1) * (self.highs - self.lows)

    def shaken(self) -> Panels:
        """Panels as wrong as these might be, in a way that moves means, sds and tails."""
        masses = self.rough_masses()
        signs = np.where(np.cumsum(masses) - masses > 0.6 * masses.sum(), 1, -1)
        coefficients = self.coefficients.copy()
        coefficients[:, 0] += signs * self.errors
        return replace(self, coefficients=coefficients)


def log_cosh(v: Array) -> Array:
    return np.log(np.cosh(v))


def evaluate(axis: Axis, lows: Array, highs: Array) -> Panels:
    widths = highs - lows
    v = lows[:, None] + widths[:, None] * FRACTIONS
    # The ends step inwards, to stay on their own side of a jump.
    blur = axis.blur(v[:, [0, -1]])
    v[:, [0, -1]] += np.minimum(blur, widths[:, None] / 200) * [1, -1]
    logs = axis.logs(axis.to_u(v))

    top = logs.max(axis=1)
    smooth = logs.min(axis=1) > top - _WIDEST_RANGE
    # Across a wall or a cliff, a constant stands in until the panel is too thin to matter.
    level = np.fmax(top + np.log((np.exp(logs - top[:, None]) * _SHARES).sum(axis=1)), -1e300)
    coefficients = serial_product(np.where(smooth[:, None], logs, 0), _TO_COEFFICIENTS)
    errors = np.where(smooth, np.abs(coefficients[:, -3:]).sum(axis=1), 1)
    crude = errors >= 1
    coefficients[crude] = 0
    coefficients[crude, 0] = level[crude]
    noise = 8 * EPSILON * (abs(axis.top) + np.abs(top))
    noise += np.where(crude, 0, np.ptp(logs, axis=1) * blur.min(axis=1) / (8 * widths))
    settled = (errors <= noise) | (widths <= 8 * blur.max(axis=1))
    return Panels(lows, highs, logs, coefficients, np.minimum(errors, 1), settled)


def refine(
    axis: Axis, panels: Panels, goal: float, emphasis: Callable[[Array], Array], tails: bool
) -> Panels:
    """Split panels until none adds more than `goal` to the error of the mass.

    `emphasis` is the log of a weight at each v. With `tails`, small masses get relative accuracy.
    """
    parts = axis.density.affordable(2e-5, 2, 4)
    scanned = axis.scanned()
    for attempt in range(_MOST_ROUNDS):
        panels = _checked(axis, panels, *scanned)
        masses = panels.rough_masses()
        shares = panels.rough_masses(emphasis(panels.positions)) / masses.sum()
        # A light panel is far out, so it counts for more in a variance.
        excess = panels.errors * np.maximum(shares, shares ** (2 / 3)) / goal
        if tails and attempt < _TAIL_ROUNDS * 4 // parts:
            beyond = np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1])
            steep = np.ptp(panels.logs, axis=1) > 10  # then its own far end is a tail
            relative = panels.errors * np.where(steep, 1, masses / beyond)
            excess = np.fmax(excess, 1.5 * ((relative > _TAIL_GOAL) & (masses > 1e-305)))
        wanted = np.flatnonzero((excess > 1) & ~panels.settled)
        room = axis.density.remaining // (parts * POINTS)
        if len(wanted) > room:
            wanted = wanted[np.argsort(-excess[wanted])[: (room + 1) // 2]]
        if not len(wanted):
            return panels
        panels = _split(axis, panels, wanted, parts)
    return panels


def _checked(axis: Axis, panels: Panels, v: Array, logs: Array) -> Panels:
    """Raise the error of panels whose points all missed something that the scan saw."""
    panel = panels.locate(v)
    margin = 4 * axis.blur(v)
    inside = (v > panels.lows[panel] + margin) & (v < panels.highs[panel] - margin)
    inside &= logs > -DEPTH
    panel = panel[inside]
    misfit = np.minimum(np.abs(panels.interpolate(panel, v[inside]) - logs[inside]), 1)
    missed = misfit > 30 * panels.errors[panel] + 1e-5 + 100 * EPSILON * abs(axis.top)
    if not missed.any():
        return panels
    errors, settled = panels.errors.copy(), panels.settled.copy()
    np.maximum.at(errors, panel[missed], misfit[missed])
    settled[panel[missed]] = False
    return replace(panels, errors=errors, settled=settled)


def _split(axis: Axis, panels: Panels, chosen: Array, parts: int) -> Panels:
    cuts = np.linspace(panels.lows[chosen], panels.highs[chosen], parts + 1, axis=1)
    children = evaluate(axis, cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
    # A kink stays in one child and smooth error shrinks, but noise passes undimmed to them all.
    errors, before = children.errors.reshape(-1, parts), panels.errors[chosen]
    typical = np.sort(errors, axis=1)[:, (parts - 1) // 2]
    noisy = (typical > before / 2.5) & (errors.max(axis=1) < _LOUDEST_NOISE)
    noisy = np.repeat(noisy, parts)
    children = replace(
        children,
        errors=np.where(noisy, children.errors / 2, children.errors),  # noise partly averages out
        settled=children.settled | noisy,
    )
    kept = np.ones(len(panels.lows), dtype=bool)
    kept[chosen] = False
    order = np.argsort(np.append(panels.lows[kept], children.lows))
    return Panels(
        *(
            np.concatenate([getattr(panels, f.name)[kept], getattr(children, f.name)])[order]
            for f in fields(Panels)
        )
    )
