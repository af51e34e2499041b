"""Reference posteriors by dense quadrature: a product of adaptive Gauss-Legendre panels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, reduce

import numpy as np
from numpy.polynomial import legendre
from scipy import optimize, special

ROUGH, FINE = 10, 13  # nodes in a panel: the difference between the two is the reference's error
_GOALS = {1: 1e-12, 2: 1e-7, 3: 2e-4}  # for the size of a panel's last coefficients


@cache
def _gauss(order):
    """Nodes, weights, and the matrix from masses at the nodes to Legendre coefficients."""
    nodes, weights = legendre.leggauss(order)
    return nodes, weights, legendre.legvander(nodes, order - 1) * (np.arange(order) + 0.5)


@dataclass
class Axis:
    """Panels of a coordinate u, of which the variable is a rising function."""

    value: Callable
    slope: Callable
    coordinate: Callable
    edges: np.ndarray

    def cut(self, points):
        u = self.coordinate(np.ravel(points))
        self.edges = np.union1d(self.edges, u[(u > self.edges[0]) & (u < self.edges[-1])])
        return self

    def rule(self, order):
        nodes, weights, _ = _gauss(order)
        half = np.diff(self.edges)[:, None] / 2
        u = self.edges[:-1, None] + half * (1 + nodes)
        return self.value(u).ravel(), (half * weights * self.slope(u)).ravel()


def real(centre, width, reach=12):
    return Axis(
        lambda u: centre + width * np.sinh(u),
        lambda u: width * np.cosh(u),
        lambda x: np.arcsinh((x - centre) / width),
        np.array([-reach, -5, -2, 0, 2, 5, reach], dtype=float),
    )


def above(lower, size, depth=36):
    return Axis(
        lambda u: lower + size * np.exp(u),
        lambda u: size * np.exp(u),
        lambda x: np.log(np.maximum(x - lower, 0) / size),
        np.array([-depth, -12, -5, -2, 0, 2, 5, 12, 24], dtype=float),
    )


def within(lower, upper):
    """For a density that is bounded at both ends."""
    return Axis(lambda u: u, np.ones_like, lambda x: x, np.linspace(lower, upper, 5))


def share():
    return Axis(
        special.expit,
        lambda u: special.expit(u) * special.expit(-u),
        lambda x: special.logit(np.clip(x, 0, 1)),
        np.array([-90, -30, -12, -5, -2, 0, 2, 5, 12, 30], dtype=float),
    )


@dataclass(frozen=True)
class Quantity:
    """A function of the variables that rises with one of them."""

    value: Callable
    inverse: Callable  # the same arguments, with the quantity in that variable's place
    axis: int = 0


class Law:
    """A distribution, from masses on lines of nodes. Its methods are named as scipy's are."""

    def __init__(self, axis, masses, values, root=lambda x: x):
        """`masses` and `values` are (lines, nodes); `root` finds a value on every line."""
        self._axis, self._edges, self._root = axis, axis.edges, root
        self._masses = masses.reshape(len(masses), len(axis.edges) - 1, -1)
        totals = self._masses.sum(axis=2)
        self._before = np.cumsum(totals, axis=1) - totals
        start = values.ravel()[masses.argmax()]
        self._mean = start + (masses * (values - start)).sum()
        self._sd = np.sqrt((masses * (values - self._mean) ** 2).sum())

    def mean(self):
        return self._mean

    def std(self):
        return self._sd

    def cdf(self, x):
        edges, lines = self._edges, np.arange(len(self._masses))
        u = np.clip(self._axis.coordinate(self._root(np.float64(x))), edges[0], edges[-1])
        panel = np.clip(np.searchsorted(edges, u) - 1, 0, len(edges) - 2)
        place = 2 * (u - edges[panel]) / np.diff(edges)[panel] - 1
        series = self._masses[lines, panel] @ _gauss(self._masses.shape[2])[2]
        inside = legendre.legval(place, legendre.legint(series.T, lbnd=-1), tensor=False)
        return float((self._before[lines, panel] + inside).sum())

    def ppf(self, p):
        return quantile(self, p)


def quantile(law, p):
    """Cantelli's inequality gives the bracket."""
    low, high = law.mean() + 1.01 * law.std() * np.array(
        [-((1 / p - 1) ** 0.5), (1 / p - 1) ** -0.5]
    )
    return optimize.brentq(lambda x: law.cdf(x) - p, low, high, xtol=1e-14 * law.std())


@dataclass(frozen=True)
class Reference:
    log_evidence: float | None
    laws: dict = field(default_factory=dict)


class Table:
    """A density's masses at the product of the axes' nodes."""

    def __init__(self, log_density, axes, order):
        self.axes, self.order = axes, order
        nodes, weights = zip(*[axis.rule(order) for axis in axes], strict=True)
        self.points = np.meshgrid(*nodes, indexing="ij", sparse=True)
        logs = np.fmax(log_density(*self.points), -np.inf)
        logs = logs + reduce(np.add.outer, map(np.log, weights))
        masses = np.exp(logs - logs.max())
        self.log_evidence = float(logs.max() + np.log(masses.sum()))
        self.masses = masses / masses.sum()

    def _lines(self, array, k):
        moved = np.moveaxis(np.broadcast_to(array, self.masses.shape), k, -1)
        return moved.reshape(-1, moved.shape[-1])

    def law(self, what):
        """Of a quantity, or of the variable with this number."""
        if isinstance(what, int):
            masses = self._lines(self.masses, what).sum(axis=0, keepdims=True)
            return Law(self.axes[what], masses, self.points[what].reshape(1, -1))
        k = what.axis
        masses = self._lines(self.masses, k)
        kept = masses.sum(axis=1) > 1e-22
        others = [self._lines(x, k)[kept, 0] for x in self.points]
        values = self._lines(what.value(*self.points), k)[kept]
        return Law(
            self.axes[k],
            masses[kept],
            np.where(masses[kept] > 0, values, 0),
            lambda x: what.inverse(*others[:k], x, *others[k + 1 :]),
        )

    def better_edges(self, k, goal):
        """Rough panels are halved, and empty ones at the ends are dropped."""
        edges, x = self.axes[k].edges, self.points[k].ravel()
        lines = self._lines(self.masses, k)
        margin = lines.sum(axis=0)
        squares = (x - margin @ x) ** 2
        # A far panel matters by its part in the variance as well as by its mass.
        emphasis = 1 + squares / max(margin @ squares, np.diff(x).min() ** 2)
        panels = (lines * emphasis).reshape(len(lines), -1, self.order)
        rough = np.abs(panels @ _gauss(self.order)[2][:, -2:]).sum(axis=(0, 2)) > goal
        held = np.flatnonzero(panels.sum(axis=(0, 2)) > min(goal * 1e-8, 1e-15))
        middles = (edges[:-1] + np.diff(edges) / 2)[rough]
        if len(self.axes) > 2:
            spare = int(rough.any())
            edges = edges[max(held[0] - spare, 0) : held[-1] + 2 + spare]
        return np.union1d(edges, middles), bool(rough.any())


def adapt(log_density, axes, goal=None):
    goal = goal or _GOALS[len(axes)]
    for _ in range(30):
        table = Table(log_density, axes, ROUGH)
        edges, rough = zip(*[table.better_edges(k, goal) for k in range(len(axes))], strict=True)
        if not any(rough) or table.masses.size > 1_500_000 or max(map(len, edges)) > 1000:
            break
        for axis, own in zip(axes, edges, strict=True):
            axis.edges = own
    return table


def integrate(log_density, axes, quantities):
    """A rough and a fine reference. `quantities` maps names to what `Table.law` takes."""
    return [
        Reference(table.log_evidence, {name: table.law(q) for name, q in quantities.items()})
        for table in (adapt(log_density, axes), Table(log_density, axes, FINE))
    ]
