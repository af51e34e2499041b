"""One source taken exactly: where expressions cross zero along it, and the mass between."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.structure import switches
from bayesspec.expressions.tree import Call, Expr, walk
from bayesspec.families import Distribution
from bayesspec.posterior.grid import Lines
from bayesspec.posterior.roots import crossings, joined, turning_points
from bayesspec.posterior.rules import leading, masses

SCAN = np.array([0.8, 1.6, 2.4, 3.3, 4.5, 6, 8.2])
LONG_SCAN = np.array([*SCAN, 12, 18, 26, 37])
Curve = Callable[[Array], Array]


@dataclass(frozen=True)
class Line:
    """Positions t run along a new leading axis."""

    scan: Array
    place: Callable[[Array], Values]
    cdf: Curve
    sf: Curve
    pdf: Curve
    discrete: bool = False

    @property
    def spacing(self) -> Array:
        """The scale of t, from the middle of the scan."""
        centre = len(self.scan) // 2
        return np.asarray(self.scan[centre] - self.scan[centre - 1])

    def along(self, expr: Expr) -> Curve:
        return lambda t: evaluate(expr, self.place(t)) + np.zeros(t.shape)

    def scan_for(self, expr: Expr, level: int) -> tuple[Array, Array]:
        """Positions between which the expression is monotone, and its values at them."""
        scan, curve = self.scan, self.along(expr)
        if oscillates(expr):
            shares = leading(np.linspace(0, 1, int(12 * 2.0**level), endpoint=False), scan.ndim)
            fine = np.swapaxes(scan[:-1] + shares * np.diff(scan, axis=0), 0, 1)
            scan = joined(fine.reshape(-1, *scan.shape[1:]), scan[-1:])
        if len(kinks := self.zeros(switches(expr), level)):
            kinks = np.clip(kinks, scan[0], scan[-1])
            beside = 1e-13 * np.abs(kinks) + 1e-11 * self.spacing
            scan = np.sort(joined(scan, kinks - beside, kinks, kinks + beside), axis=0)
        values = curve(scan)
        if len(turns := turning_points(curve, scan, values)):
            scan = np.sort(joined(scan, turns), axis=0)
            values = curve(scan)
        return scan, values

    def zeros(self, exprs: Iterable[Expr], level: int) -> Array:
        found = [crossings(self.along(x), *self.scan_for(x, level)) for x in exprs]
        return ascending(found, self.scan.ndim - 1)

    def pieces(self, cuts: Array) -> tuple[Array, Array]:
        """A position within each piece between the cuts, and the piece's probability."""
        if self.discrete:
            cuts = np.sort(joined(np.round(cuts) - 0.5, np.round(cuts) + 0.5), axis=0)
        first, last = self.scan[:1], self.scan[-1:]
        ends = joined(first, np.clip(cuts, first, last), last)
        # Near the bulk, but well clear of the cuts, where rounding decides the expression.
        low, high = ends[:-1], ends[1:]
        clear = np.maximum(self.spacing, 1e-3 * np.minimum(np.abs(low), np.abs(high)))
        clear = np.minimum(np.maximum(clear, self.discrete), high / 2 - low / 2)
        inside = np.clip(self.scan[len(self.scan) // 2], low + clear, high - clear)
        zero, one = np.zeros((1,) * cuts.ndim), np.ones((1,) * cuts.ndim)
        mass = (
            masses(joined(zero, self.cdf(cuts), one), joined(one, self.sf(cuts), zero))
            if len(cuts)
            else one
        )
        return (np.round(inside) if self.discrete else inside), mass


def oscillates(expr: Expr) -> bool:
    return any(isinstance(n, Call) and n.op in ("sin", "cos", "floor") for n in walk(expr))


def ascending(cuts: Sequence[Array], rank: int) -> Array:
    """Sets of cuts as one, without rows of padding alone."""
    if not (cuts := [cut for cut in cuts if len(cut)]):
        return np.empty((0, *(1,) * rank))
    ordered = np.sort(joined(*cuts), axis=0)
    return np.asarray(ordered[np.isfinite(ordered).reshape(len(ordered), -1).any(axis=1)])


def closed_line(
    dist: Distribution, place: Callable[[Array], Values], rank: int, long: bool
) -> Line:
    half = LONG_SCAN if long else SCAN
    z = leading(np.concatenate([-half[::-1], [0], half]), rank)
    scan = np.clip(dist.quantile(special.ndtr(z), special.ndtr(-z)), -1e300, 1e300)
    if dist.discrete:
        scan = joined(scan[:1] - 1, scan, scan[-1:] + 1)
    return Line(
        scan, place, dist.cdf, dist.sf, lambda t: np.exp(dist.logpdf(t)), bool(dist.discrete)
    )


def grid_line(lines: Lines, number: Array, place: Callable[[Array], Values]) -> Line:
    """`number` holds the lines' numbers on an axis of their own, and `place` takes points."""
    return Line(
        leading(lines.edges, number.ndim),
        lambda t: place(lines.point(number, t)),
        lambda t: lines.cdf(number, t),
        lambda t: lines.sf(number, t),
        lambda t: lines.pdf(number, t),
    )
