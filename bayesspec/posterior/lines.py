"""One source taken exactly: where expressions cross zero along it, and the mass between."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array, clipped
from bayesspec.expressions.bumps import degree, oscillates, saturated
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.kinks import branches, switches
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Expr
from bayesspec.families import Distribution
from bayesspec.posterior.grid import Lines
from bayesspec.posterior.limits import TooFine
from bayesspec.posterior.roots import crossings, joined, turning_points
from bayesspec.posterior.rules import leading, masses, tails_at

SCAN = np.array([0.8, 1.6, 2.4, 3.3, 4.5, 6, 8.2])
LONG_SCAN = np.array([*SCAN, 12, 18, 26, 37])
MOST_SATURATED = 6
MOST_SCANNED = 3_000_000
Curve = Callable[[Array], Array]


@dataclass(frozen=True)
class Line:
    """Positions t run along a new leading axis."""

    scanner: Callable[[], Array]  # ascending positions that span the mass
    rank: int  # of the nodes that the line runs through
    place: Callable[[Array], Values]
    cdf: Curve
    sf: Curve
    pdf: Curve
    discrete: bool = False
    name: str | None = None  # of the variable that t is, where nothing else moves with it

    @cached_property
    def scan(self) -> Array:
        return self.scanner()

    def straight(self, expr: Expr) -> tuple[Array, Array] | None:
        """The expression's value at t = 0 and its slope, if it is linear along the line."""
        if self.name is None or (form := _linear_form(expr, self.name)) is None:
            return None
        values = self.place(np.zeros((1,) * (self.rank + 1)))
        return evaluate(form[0], values), evaluate(form[1], values)

    def roots(self, expr: Expr, level: int) -> Array:
        if (straight := self.straight(expr)) is None:
            return crossings(self.along(expr), *self.scan_for(expr, level))
        root = -straight[0] / straight[1] + np.zeros((1,) * (self.rank + 1))
        return np.where(np.isfinite(root), root, np.inf)

    @property
    def spacing(self) -> Array:
        """The scale of t, from the middle of the scan."""
        centre = len(self.scan) // 2
        return self.scan[centre] - self.scan[centre - 1]

    def along(self, expr: Expr) -> Curve:
        return lambda t: evaluate(expr, self.place(t)) + np.zeros(t.shape)

    def scan_for(self, expr: Expr, level: int) -> tuple[Array, Array]:
        """Positions between which the expression is monotone, and its values at them."""
        scan, curve = self.scan, self.along(expr)
        if (steps := self._steps(expr, level)) > 1:
            shares = leading(np.linspace(0, 1, steps, endpoint=False), scan.ndim)
            if len(shares) * len(scan) * curve(scan[:1]).size > MOST_SCANNED:
                raise TooFine
            fine = np.swapaxes(scan[:-1] + shares * np.diff(scan, axis=0), 0, 1)
            scan = joined(fine.reshape(-1, *scan.shape[1:]), scan[-1:])
        if len(kinks := self.zeros(switches(expr), level)):
            if len(kinks) * kinks.size > MOST_SCANNED:
                raise TooFine
            kinks = clipped(kinks, scan[0], scan[-1])
            beside = 1e-13 * np.abs(kinks) + 1e-11 * self.spacing
            scan = np.sort(joined(scan, kinks - beside, kinks, kinks + beside), axis=0)
        inner = saturated(expr)[:MOST_SATURATED] if self._degree(expr) > 1 else []
        for branch in [*inner, *(smooth if len(smooth := branches(expr)) > 1 else ())]:
            if branch.names and self.straight(branch) is None:
                own = self.along(branch)
                scan = np.sort(joined(scan, turning_points(own, self.scan, own(self.scan))), axis=0)
        if len(middles := self.zeros(inner, level)):
            scan = np.sort(joined(scan, clipped(middles, scan[0], scan[-1])), axis=0)
        values = curve(scan)
        if len(turns := turning_points(curve, scan, values)):
            scan = np.sort(joined(scan, turns), axis=0)
            values = curve(scan)
        return scan, values

    def _degree(self, expr: Expr) -> float:
        """Zero on a grid's lines, whose scan is close for the posterior's own scale."""
        return degree(expr, self.name) if self.name else 0

    def _steps(self, expr: Expr, level: int) -> int:
        """Into how many to divide each step of the scan, so that it holds at most one turn."""
        if oscillates(expr):
            return int(12 * 2.0**level)
        if self._degree(expr) < 3:
            return 1
        return min(64, 256 // math.prod(self.along(expr)(self.scan[:1]).shape[:-2]))

    def zeros(self, exprs: Iterable[Expr], level: int) -> Array:
        return ascending([self.roots(expr, level) for expr in exprs], self.rank)

    def pieces(self, cuts: Array) -> tuple[Array, Array]:
        """A position within each piece between the cuts, and the piece's probability."""
        if self.discrete:
            cuts = np.sort(joined(np.round(cuts) - 0.5, np.round(cuts) + 0.5), axis=0)
        if "scan" in vars(self):
            first, last, centre, scale = (
                self.scan[:1],
                self.scan[-1:],
                self.scan[len(self.scan) // 2],
                self.spacing,
            )
        else:  # every cut is a straight line's root, so any position on the right side will do
            first, last, centre, scale = (
                np.full((1,) * cuts.ndim, x) for x in (-1e300, 1e300, 0, 1)
            )
        ends = joined(first, clipped(cuts, first, last), last)
        # Near the bulk, but well clear of the cuts, where rounding decides the expression.
        low, high = ends[:-1], ends[1:]
        clear = np.maximum(scale, 1e-3 * np.minimum(np.abs(low), np.abs(high)))
        clear = np.minimum(np.maximum(clear, self.discrete), high / 2 - low / 2)
        inside = clipped(centre, low + clear, high - clear)
        return (np.round(inside) if self.discrete else inside), self.masses(cuts)

    def masses(self, cuts: Array) -> Array:
        return masses(*tails_at(self, cuts)) if len(cuts) else np.ones((1,) * cuts.ndim)


def _linear_form(expr: Expr, name: str) -> tuple[Expr, Expr] | None:
    form = linear_form(expr, {name})
    return None if form is None else (form.offset, form.slope)


def ascending(cuts: Sequence[Array], rank: int) -> Array:
    """Sets of cuts as one, without rows of padding alone."""
    if not (cuts := [cut for cut in cuts if len(cut)]):
        return np.empty((0, *(1,) * rank))
    ordered = np.sort(joined(*cuts), axis=0)
    return ordered[np.isfinite(ordered).reshape(len(ordered), -1).any(axis=1)]


def closed_line(
    dist: Distribution, place: Callable[[Array], Values], rank: int, long: bool, name: str | None
) -> Line:
    def scanner() -> Array:
        half = LONG_SCAN if long else SCAN
        z = leading(np.concatenate([-half[::-1], [0], half]), rank)
        scan = clipped(dist.quantile(special.ndtr(z), special.ndtr(-z)), -1e300, 1e300)
        return joined(scan[:1] - 1, scan, scan[-1:] + 1) if dist.discrete else np.asarray(scan)

    def pdf(t: Array) -> Array:
        return np.exp(dist.logpdf(t))

    return Line(scanner, rank, place, dist.cdf, dist.sf, pdf, bool(dist.discrete), name)


def grid_line(lines: Lines, number: Array, place: Callable[[Array], Values]) -> Line:
    """`number` holds the lines' numbers on an axis of their own, and `place` takes points."""
    return Line(
        lambda: leading(lines.edges, number.ndim),
        number.ndim,
        lambda t: place(lines.point(number, t)),
        lambda t: lines.cdf(number, t),
        lambda t: lines.sf(number, t),
        lambda t: lines.pdf(number, t),
    )
