"""The law of an expression, from where it crosses each value along a line."""

from functools import cached_property

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.kinks import branches, is_smooth
from bayesspec.expressions.tree import Call, Expr, Name
from bayesspec.families import Distribution
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.cloud import Cloud
from bayesspec.posterior.limits import TooFine
from bayesspec.posterior.lines import Line
from bayesspec.posterior.pieces import Atoms, Piece
from bayesspec.posterior.roots import crossings
from bayesspec.posterior.sources import Draw, Part

LEVEL = Name("#level")


class Pushforward(Piece):
    """The mass along the line where the expression is below x, averaged over the other sources."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.expr = builder, builder.part.expr
        self.cloud = builder.build()
        self.size = 8 * self.cloud.weight[..., 0, 0, 0].size
        self.noise = max([1e-10, *[grid.tolerance / 100 for grid in builder.part.grids]])
        is_on_lattice = any(grid.dimension > 1 for grid in builder.part.grids)
        self.ripple = 0.1 if builder.scheme.random else 4e-3 * is_on_lattice
        line, part = builder.scheme.line, builder.part
        # The outer integrand bends, at a place that moves with x, where the line has an end. It
        # jumps where the expression has a branch that the line does not move.
        self.bypassed = len(_varying_branches(part)) > 1
        is_pair = part.dimension == 2 and not part.grids and not builder.scheme.random
        if self.bypassed and not is_pair:
            raise TooFine
        self.moving = self.bypassed
        if is_pair and not self.bypassed and isinstance(line, Draw):
            abrupt = _has_abrupt_end(line.make(self.cloud.values))
            builder.accuracy.stragglers.divide(abrupt)
            self.moving = bool(abrupt.any())
        if self.moving:
            builder.jumps = [*part.kinks, *branches(self.expr - LEVEL)]
        if line is part.leaf and isinstance(line, Draw) and not builder.scheme.random:
            self.moving = True
            builder.jumps = [*part.kinks, *[end - LEVEL for end in part.moving_ends(line)]]

    @cached_property
    def scanned(self) -> tuple[Array, Array]:
        assert self.cloud.line is not None
        return self.cloud.line.scan_for(self.expr, self.builder.level)

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        if density and self.bypassed:
            assert self.cloud.line is not None
            step = 1e-5 * np.median(self.cloud.line.spacing) + 1e-10 * np.abs(x)
            tail, later = (self.measure(at, upper, False)[0] for at in (x, x + step))
            return tail, np.abs(later - tail)[0] / step
        cloud = self.builder.build({LEVEL.name: x}) if self.moving else self.cloud
        line = cloud.line
        assert line is not None
        if (straight := line.straight(self.expr)) is not None:
            return _straight(cloud, line, *straight, x, upper, density)
        curve = line.along(self.expr)
        scan, values = line.scan_for(self.expr, self.builder.level) if self.moving else self.scanned
        roots = crossings(curve, scan, values, x)
        # The expression is below x on every other piece.
        first = (values[:1] <= x) ^ upper
        counted = first ^ (np.arange(len(roots) + 1).reshape(-1, *(1,) * cloud.rank) % 2 == 1)
        tail = cloud.total((line.masses(roots) * counted).sum(axis=0))
        if not density or not len(roots):
            return tail, np.zeros(x.shape)
        real = np.isfinite(roots)
        t = np.where(real, roots, scan[len(scan) // 2])
        step = 1e-5 * np.minimum(np.abs(t[:, None] - line.scan[[0, -1]]).min(axis=1), line.spacing)
        step = np.maximum(step, 1e-11 * np.abs(t) + 1e-310)
        slope = np.abs(curve(t + step) - curve(t - step)) / ((t + step) - (t - step))
        pdf = np.where(real & (slope > 0), line.pdf(t) / slope, 0).sum(axis=0)
        return tail, cloud.total(pdf).mean(axis=0)

    def atoms(self) -> Atoms:
        """Stretches of the line on which the expression is flat, as max(x, 0) is."""
        part = self.builder.part
        if (is_smooth(self.expr) and not part.discrete) or part.batch * part.width > 1:
            return []
        values = self.scanned[1]
        flat = values[1:][(values[1:] == values[:-1]) & (np.diff(self.scanned[0], axis=0) > 0)]
        found, counts = np.unique(flat, return_counts=True)
        x = found[np.argsort(-counts, kind="stable")[:60]].reshape(-1, 1, 1)
        if not len(x):
            return []
        gaps = np.abs(values - x[0])
        below = x - 1e-12 * (np.abs(x) + (np.median(gaps[gaps > 0]) if np.any(gaps > 0) else 1))
        at, before = (self.in_chunks(own, False, False)[0] for own in (x, below))
        jump = (at - before).mean(axis=0)
        is_real = jump > 1e-9
        # A value that is flat only because it is some node's is not there in another rule.
        if self.coarse is not None and not self.cloud.replicated:
            at, before = (self.coarse.in_chunks(own, False, False)[0][0] for own in (x, below))
            is_real &= (at - before > jump / 10) | (jump < 1e-4)
        return list(zip(x[is_real.ravel()], jump[is_real.ravel()], strict=True))


def _varying_branches(part: Part) -> set[frozenset[Expr]]:
    """The sets of continuous variables that the expression's branches depend on."""
    continuous = part.expr.names - part.discrete

    def variables(expr: Expr) -> set[Expr]:
        if isinstance(expr, Call) and expr.op != "take":
            return set().union(*map(variables, expr.args))
        return {expr} if expr.names & continuous else set()

    return {frozenset(variables(branch)) for branch in branches(part.expr)} - {frozenset()}


def _has_abrupt_end(dist: Distribution) -> Array:
    """Whether an end of the support is so near the bulk that the density does not fade first."""
    (low, high), (first, second) = (
        dist.support(),
        dist.quantile(np.array([0.1, 0.9]).reshape(2, *(1,) * np.ndim(dist.mean()))),
    )
    near = (second - first) / 4
    return dist.cdf(low + near) + dist.sf(high - near) > 1e-7


def _straight(
    cloud: Cloud, line: Line, offset: Array, slope: Array, x: Array, upper: bool, density: bool
) -> tuple[Array, Array]:
    t, wants_lower = (x - offset) / slope, (slope > 0) != upper
    if wants_lower.all() or not wants_lower.any():
        tail = line.cdf(t) if wants_lower.all() else line.sf(t)
    else:
        tail = np.where(wants_lower, line.cdf(t), line.sf(t))
    if not slope.all():
        tail = np.where(slope == 0, (offset <= x) != upper, tail)
    if not density:
        return cloud.total(tail), np.zeros(())
    return cloud.total(tail), cloud.total(
        np.where(slope == 0, 0, line.pdf(t) / np.abs(slope))
    ).mean(axis=0)
