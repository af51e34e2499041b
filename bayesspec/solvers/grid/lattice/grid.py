"""The grid for two to five dimensions."""

from copy import copy
from functools import cached_property, partial

import numpy as np

from bayesspec.arrays import Array, log_sum, without_nan
from bayesspec.posterior.grid import REPLICATES, Grid, Lines, Marginal, Nodes
from bayesspec.posterior.rules import sobol_scores
from bayesspec.solvers.grid.accuracy import advise
from bayesspec.solvers.grid.lattice.frame import Territories
from bayesspec.solvers.grid.lattice.ladder import SHRINK, Ladder
from bayesspec.solvers.grid.lattice.patch import Emphasis
from bayesspec.solvers.grid.lattice.rule import Comparison, Rule
from bayesspec.solvers.grid.lattice.scatter import scattered
from bayesspec.solvers.grid.modes import Mode
from bayesspec.solvers.grid.profiles import Profiles
from bayesspec.solvers.grid.tails import Probes, Sizes
from bayesspec.solvers.grid.target import Density, impossible, rounding, spread_evenly

_ONLY_NOISE = 1e-7  # a roughness at which nothing but rounding can be left
_TRIAL_SIZE = 1500  # nodes in two dimensions, from which frames can be told apart
_FEW_TIMES, _MOST_EMPHASIS = 1.5, 700.0  # logs of a function over its mean
_PLAINLY_CONVERGING = 0.02  # the share of a mean that comes from the rim
_TOO_FAR = (
    "the tails reach farther than the lattice could follow; use less vague priors, "
    "or raise solver.max_evaluations"
)
_SAMPLE = 200  # nodes from the rim, and as many from the bulk, on which sizes are first tried
_PLAIN_BULK = 30  # enough for one patch in two dimensions; its rim may still hide a funnel's tip


def integrate_lattice(
    density: Density, modes: list[Mode], profiles: Profiles, tolerance: float
) -> Grid:
    ladder = Ladder(density, Territories(modes), tolerance)
    pilot = ladder.pilot()
    if not pilot.size:
        raise impossible()
    if not pilot.closed:
        profiles.refuse_if_improper(suspect=True)
    return LatticeGrid(ladder, profiles, _refine(ladder, pilot))


def _refine(ladder: Ladder, pilot: Rule) -> list[Rule]:
    """Finer and finer rules, up to the first that meets the tolerance."""
    rules, may_reframe = [pilot], True
    while finer := ladder.finer(rules[-1], evenly=len(rules) == 1, anyway=len(rules) == 1):
        comparison = finer.comparison = Comparison(finer, rules[-1])
        rules.append(finer)
        if comparison.average_error <= ladder.tolerance and comparison.error <= ladder.tolerance:
            break
        if not finer.closed or finer.roughness.max() < _ONLY_NOISE:
            break
        may_try = may_reframe and finer.size > _TRIAL_SIZE * 8 ** (finer.dimension - 2)
        if may_try and _is_slow(ladder, finer, comparison):
            may_reframe = False
            trial = rules[-2] if finer.dimension > 2 else finer
            if (reframed := ladder.reframed(trial)) is not trial:
                rules = [reframed]
    return rules if len(rules) > 1 else [pilot, pilot]


def _is_slow(ladder: Ladder, rule: Rule, comparison: Comparison) -> bool:
    """A corner holds back the cdfs far longer than it does the averages."""
    error = comparison.error if any(ladder.kinks(rule)) else comparison.average_error
    return error > 10 * ladder.tolerance


class LatticeGrid(Grid):
    method = "lattice"

    def __init__(self, ladder: Ladder, profiles: Profiles, rules: list[Rule]) -> None:
        self._ladder, self._profiles, self._rules = ladder, profiles, rules
        self._base = len(rules) - 1
        self._exhausted = False
        self._scattered: dict[tuple[int, int], Nodes] = {}
        comparison = self._comparison(self._base)
        self.dimension = ladder.density.dimension
        self.tolerance = ladder.tolerance
        self.log_evidence = rules[-1].log_evidence
        self.evidence_error = comparison.evidence_error + rounding(self.log_evidence)
        self.error = comparison.error
        self.advice = advise(ladder.density, self.error, self.tolerance, self._cause())
        # Smooth averages converge twice as fast as cdfs, so an earlier rule may serve them.
        self._node_base = self._base
        while self._node_base > 1 and all(
            self._comparison(i).average_error < self.tolerance / 3
            for i in (self._node_base, self._node_base - 1)
        ):
            self._node_base -= 1

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self._ladder.density.evaluations

    def nodes(self, level: int) -> Nodes | None:
        rule = self._rule(self._node_base + level)
        return rule.nodes if rule else None

    def marginal(self, coordinate: int, level: int) -> Marginal | None:
        rule = self._rule(self._base + level)
        if rule and self._base + level > 0:
            _ = self._comparison(self._base + level).error
        return rule.marginal(coordinate) if rule else None

    def lines(self, axis: int, level: int) -> Lines | None:
        rule = self._rule(self._base + level)
        return rule.lines(axis) if rule else None

    def scattered(self, level: int, seed: int) -> Nodes | None:
        if (level, seed) not in self._scattered:
            each = 2 ** (10 + level)
            count = REPLICATES * each
            spare = self._ladder.density.remaining - count
            if level > 2 and spare < 0:
                return None
            scores = sobol_scores(self.dimension, each, seed, False)
            # Weights vary as the density does within a cell, so more points get smaller cells.
            rule = self._finest_within(min(count, spare // 8))
            self._scattered[level, seed] = scattered(rule, scores, self._ladder.log_share)
        return self._scattered[level, seed]

    def _finest_within(self, size: int) -> Rule:
        """The finest rule of at most about this size, or else the one that met the tolerance."""
        number = self._base
        while self._rules[number].size / SHRINK**self.dimension <= size and self._rule(number + 1):
            number += 1
        return self._rules[number]

    def axes(self) -> Array:
        heaviest = max(self._rules[self._base].patches, key=lambda p: log_sum(p.log_masses))
        return heaviest.lattice.frame.factor.T

    @cached_property
    def _probes(self) -> tuple[Probes, Array, Array]:
        points, log_weights, on_rim = _sample(self._rules[self._node_base])
        return self._profiles.probes(points), log_weights, on_rim

    def widened(self, sizes: Sizes) -> tuple[Grid, Array]:
        probes, log_weights, on_rim = self._probes
        log_sizes, diverges = self._profiles.examine(sizes, probes)
        log_means, lost = _coverage(log_sizes, log_weights, on_rim)
        exists = ~diverges & (log_means < np.inf)
        if (lost[exists] < self.tolerance / 10).all():
            return self, exists
        if (lost[exists] > _PLAINLY_CONVERGING).any():
            exists &= ~self._profiles.diverging(sizes)
        wanted = exists & (lost >= self.tolerance / 10)
        if not wanted.any():
            return self, exists

        old = self._ladder
        emphasis = partial(_emphasis, sizes, wanted, log_means[wanted], old.emphasis)
        ladder = Ladder(old.density, old.territories, self.tolerance, emphasis)
        rules = [ladder.extended(self._rules[self._node_base - 1], 3)]
        if rules[0].closed:
            rules += [ladder.extended(r, 5) for r in self._rules[self._node_base : self._base + 1]]
        elif (pilot := ladder.pilot()).closed:
            rules = _refine(ladder, pilot)
        if rules[-1].closed:
            wider = LatticeGrid(ladder, self._profiles, rules)
            wider.shortfall = 3 * _share_near_overflow(rules[-1])
        else:
            wider = copy(self)
            exists &= lost < _PLAINLY_CONVERGING
            wider.shortfall = 3 * float(lost[exists].max(initial=0))
        return wider, exists

    def _rule(self, number: int) -> Rule | None:
        while number >= len(self._rules) and not self._exhausted:
            if finer := self._ladder.finer(self._rules[-1], evenly=True):
                self._rules.append(finer)
            else:
                self._exhausted = True
        return self._rules[number] if 0 <= number < len(self._rules) else None

    def _comparison(self, number: int) -> Comparison:
        rule = self._rules[number]
        if rule.comparison is None:
            rule.comparison = Comparison(rule, self._rules[number - 1])
        return rule.comparison

    def _cause(self) -> str:
        rule = self._rules[self._base]
        if not rule.closed:
            return _TOO_FAR
        roughest = self._ladder.density.target.names[int(rule.roughness.max(axis=0).argmax())]
        return (
            f"the density has a corner, a wall or a narrow neck, chiefly along {roughest}; "
            "reparameterise, raise solver.max_evaluations or loosen solver.tolerance"
        )


def _sample(rule: Rule) -> tuple[Array, Array, Array]:
    """A few nodes that stand for them all: their points, log weights and place on the rim."""
    log_weights = rule.log_masses - rule.log_evidence
    rim, bulk = np.flatnonzero(rule.on_rim), np.flatnonzero(~rule.on_rim)
    extremes = np.append(rule.points.argmin(axis=0), rule.points.argmax(axis=0))
    outer = spread_evenly(rim, _SAMPLE)
    # Systematic sampling by the root of the weight reaches both the peak and the slopes.
    roots = np.exp(log_weights[bulk] / 2)
    step = roots.sum() / (
        _PLAIN_BULK if rule.dimension == 2 and len(rule.patches) == 1 else _SAMPLE
    )
    counts = np.diff(np.floor(np.cumsum(roots) / step), prepend=0)
    inner = bulk[counts > 0]
    chosen = np.concatenate([extremes, outer, inner])
    stands_for = np.concatenate(
        [
            np.ones(len(extremes)),
            np.full(len(outer), len(rim) / max(len(outer), 1)),
            np.maximum(step / roots[counts > 0], 1),
        ]
    )
    return rule.points[chosen], log_weights[chosen] + np.log(stands_for), rule.on_rim[chosen]


def _coverage(log_sizes: Array, log_weights: Array, on_rim: Array) -> tuple[Array, Array]:
    """The log of each function's mean, and the share of that which comes from the rim."""
    terms = log_sizes + log_weights[:, None]
    log_means = np.where((terms == np.inf).any(axis=0), np.inf, log_sum(terms))
    return log_means, without_nan(np.exp(terms[on_rim] - log_means).sum(axis=0))


def _share_near_overflow(rule: Rule) -> float:
    """Of a mean. A tail that still counts halfway to overflow counts about as much past it."""
    terms = [(p.log_masses + p.emphasis)[p.emphasis > _MOST_EMPHASIS / 2] for p in rule.patches]
    return float(np.exp(np.concatenate(terms) + _FEW_TIMES - rule.log_evidence).sum())


def _emphasis(
    sizes: Sizes, wanted: Array, log_means: Array, earlier: Emphasis | None, points: Array
) -> Array:
    """Only a function's excess over a few times its mean calls for more nodes."""
    relative = np.log(sizes(points)[:, wanted]) - log_means - _FEW_TIMES
    least = earlier(points) if earlier else 0
    return np.clip(np.nan_to_num(relative, nan=0).max(axis=1), least, _MOST_EMPHASIS)
