"""Hand what has no closed form to the grid, with the blocks integrated out inside the density."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.ranges import Range
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.model.ir import Variable
from bayesspec.model.support import improper_form
from bayesspec.posterior.grid import Grid
from bayesspec.posterior.limits import too_large
from bayesspec.posterior.poles import SPACING
from bayesspec.posterior.steps import OnGrid
from bayesspec.solvers import hints
from bayesspec.solvers.blocks import Block, in_chunks
from bayesspec.solvers.coordinates import Coordinates
lazy from bayesspec.solvers.grid import Target, integrate

ROWS_AT_ONCE = 4096
LARGEST_LOG = 1e15
FAR_LOG = 1.0  # of a scale, from that of 1


@dataclass(frozen=True)
class Settings:
    name: str = "auto"
    tolerance: float | None = None
    max_evaluations: int | None = None
    seed: int = 0


def row_pieces(factor: Factor) -> list[Factor]:
    if factor.rows <= ROWS_AT_ONCE or not factor.observed or not rows_are_separate(factor):
        return [factor]
    starts = range(0, factor.rows, ROWS_AT_ONCE)
    return [some_rows(factor, slice(start, start + ROWS_AT_ONCE)) for start in starts]


@dataclass(frozen=True, eq=False)
class Density:
    """The log density of the grid's parameters. `factors` are those that no block has taken."""

    unknowns: Mapping[str, Variable]
    factors: Sequence[Factor]
    blocks: Sequence[Block] = ()
    arranged: Coordinates | None = None

    @cached_property
    def every_factor(self) -> list[Factor]:
        return [*self.factors, *[factor for block in self.blocks for factor in block.factors]]

    @cached_property
    def coordinates(self) -> Coordinates:
        return self.arranged or Coordinates(self.unknowns, self.factors)

    @cached_property
    def priors(self) -> dict[str, Factor]:
        return {f.name: f for f in self.factors if not f.observed and f.name in self.unknowns}

    @cached_property
    def terms(self) -> list[Factor]:
        others = [factor for factor in self.factors if self.priors.get(factor.name) is not factor]
        return [piece for factor in others for piece in row_pieces(factor)]

    def log_likelihood(self, values: Values, batch: int = 1) -> Array:
        total = np.zeros(())
        for term in self.terms:
            total = total + in_chunks(term.log_total, values, term.names, term.rows * batch)
        for block in self.blocks:
            total = total + in_chunks(
                block.log_evidence, values, block.parents, block.width * batch
            )
        return total

    def __call__(self, points: Array, tilt: Callable[[Values], Array] | None = None) -> Array:
        points = points[:, None, :]
        values = self.coordinates.values(points)
        total = self.coordinates.log_prior(points, values, self.priors)
        total = total + self._unrounded(points, self.log_likelihood(values))
        return np.fmax(total if tilt is None else total + tilt(values), -np.inf).ravel()

    @cached_property
    def _edges(self) -> list[tuple[int, int, float]]:
        return self.coordinates.rounding_edges()

    def _unrounded(self, points: Array, logs: Array) -> Array:
        """Where a parameter rounds to its bound, carry on what is a power of the gap."""
        for column, sign, edge in self._edges:
            past = sign * points[:, 0, column] - edge
            if len(far := np.flatnonzero(past > 0)):
                held = np.tile(points[far], (3, 1, 1))
                held[:, 0, column] = sign * (edge - SPACING * np.repeat([2, 1, 0], len(far)))
                own = self._unrounded(held, self.log_likelihood(self.coordinates.values(held)))
                first, second, third = np.split(own + np.zeros((len(held), 1, 1)), 3)
                # A term in the gap itself shrinks by a known factor, so it can be taken out.
                bend = first - 2 * second + third
                slope = (third - second + bend / math.expm1(SPACING)) / SPACING
                line = third + slope * past[far, None, None]
                logs = logs + np.zeros((len(points), 1, 1))
                logs[far] = np.where(np.abs(bend) < 1e-3, line, logs[far])
        return logs

    @cached_property
    def target(self) -> Target:
        coordinates = self.coordinates
        cost = 100 + sum(8 * term.rows for term in self.terms)
        cost += sum(block.width * (250 if block.numerical else 60) for block in self.blocks)
        logarithmic = coordinates.logarithmic()
        return Target(
            names=coordinates.names(),
            log_density=self,
            starts=hints.starts(coordinates, self.every_factor),
            logarithmic=logarithmic,
            kinks=hints.kinks(coordinates, self.every_factor),
            cost=cost,
            proper=not any(improper_form(factor.dist) for factor in self.every_factor),
            gentle=all(logarithmic) and self._is_of_variance_components(),
        )

    def _is_of_variance_components(self) -> bool:
        """Then the likelihood is made of ratios of their sums, which turn slowly in their logs."""
        are_plain = not any(prior.dist.names or prior.dist.parts for prior in self.priors.values())
        return are_plain and not self.terms and all(own.has_only_scales() for own in self.blocks)

    def _ordinary_point(self) -> Array:
        """The priors' centre, unless a vague one puts a scale there that the data rules out."""
        centre = self.target.starts[0]
        tamed = np.where(self.target.logarithmic & (np.abs(centre) > FAR_LOG), 0, centre)
        if not any(block.numerical for block in self.blocks) or np.array_equal(centre, tamed):
            return centre
        return (points := np.stack([centre, tamed]))[self(points).argmax()]

    def integrated(self, settings: Settings) -> OnGrid:
        def run(target: Target) -> Grid:
            try:
                return integrate(
                    target, settings.tolerance, settings.max_evaluations, settings.seed
                )
            except SpecError as failure:
                named = [v for v in self.unknowns.values() if improper_form(v.dist)]
                raise failure.at((named or [*self.unknowns.values()])[0].path) from None

        coordinates, target = self.coordinates, self.target
        ordinary = coordinates.values(self._ordinary_point()[None, None])
        for block in self.blocks:
            block.check_proper(ordinary)
        grid = run(target)
        if not abs(grid.log_evidence) < LARGEST_LOG:
            raise too_large(
                "the data is so far from the model that rounding hides the posterior's shape"
            ).at(next(iter(self.unknowns.values())).path)
        while self._blocks_refined(grid):
            grid = run(target)
        # The inner rules were checked where the mass is, and may be a little worse in the tails.
        for error in (max(b.error, grid.tolerance / 5) for b in self.blocks if b.numerical):
            grid.error, grid.evidence_error = max(grid.error, error), grid.evidence_error + error
            if error > grid.tolerance and grid.advice is None:
                grid.advice = (
                    "the groups' own integrals did not settle; try a smoother model for them"
                )
        return OnGrid(
            grid,
            tuple(self.unknowns),
            coordinates.values,
            coordinates.own(),
            self._edges,
            lambda tilt: run(replace(target, log_density=partial(self, tilt=tilt), gentle=False)),
            self,
            cache(lambda name: self._led_by(name, settings) if grid.method == "lattice" else None),
            lambda box: self._restricted(box, settings),
        )

    def _restricted(self, box: Mapping[str, Range], settings: Settings) -> Grid | None:
        if (within := self.coordinates.within(box)) is None:
            return None
        try:
            return replace(self, arranged=within).integrated(settings).grid
        except SpecError as failure:
            if failure.problems[0].code == "impossible_data":
                return None
            raise

    def _led_by(self, name: str, settings: Settings) -> OnGrid | None:
        if (turned := self.coordinates.led_by(name)) is None:
            return None
        return replace(self, arranged=turned).integrated(settings)

    def _blocks_refined(self, grid: Grid) -> bool:
        """The outer rule cannot see an inner rule's bias, so each checks itself at its nodes."""
        numerical = [block for block in self.blocks if block.numerical]
        if not numerical or (nodes := grid.nodes(0)) is None:
            return False
        count = int(np.clip(3e6 / max(block.width for block in numerical) / 10, 2, 24))
        chosen = np.searchsorted(np.cumsum(nodes.weights), (np.arange(count) + 0.5) / count)
        values = self.coordinates.values(nodes.points[chosen, None, :])
        weights = np.full(count, 1 / count)
        changed = [block.refined(values, weights, grid.tolerance) for block in numerical]
        points = nodes.points[nodes.weights >= min(grid.tolerance / 1000, nodes.weights.mean())]
        rim = self.coordinates.values(
            points[[*points.argmin(axis=0), *points.argmax(axis=0)], None]
        )
        return any(changed + [block.extended(rim) for block in numerical])
