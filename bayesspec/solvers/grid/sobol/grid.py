"""The grid for four to 25 dimensions."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.posterior.grid import REPLICATES, Grid, Marginal, Nodes
from bayesspec.solvers.grid.accuracy import advise
from bayesspec.solvers.grid.modes import Mode
from bayesspec.solvers.grid.profiles import Profiles
from bayesspec.solvers.grid.sobol.adapt import adapt, refitted
from bayesspec.solvers.grid.sobol.marginal import STANDARD_ERRORS, SobolMarginal
from bayesspec.solvers.grid.sobol.sample import NormalStream, Sample, Sampler, in_chunks
from bayesspec.solvers.grid.tails import Sizes
from bayesspec.solvers.grid.target import Density, rounding

_FIRST_SIZE = 4096
_FAIR_TRIAL = 16_000  # points, before giving up

_MOST_NUMBERS = 17_000_000  # points times dimensions
_TRUSTED_EFFICIENCY, _LEAST_EFFICIENCY = 0.7, 0.25
_CHEAP_POINTS = 65_536
_PROBES = 16
_LONG_TAIL = 1.8  # in `tail_lengths`: a normal has 1.58, an exponential 2.07


class SobolGrid(Grid):
    method = "sobol"

    def __init__(
        self,
        density: Density,
        modes: list[Mode],
        profiles: Profiles,
        tolerance: float,
        rng: np.random.Generator,
    ) -> None:
        """Draws a first sample; `refine` must follow."""
        self.dimension, self.tolerance = density.dimension, tolerance
        self._density, self._profiles, self._rng = density, profiles, rng
        self._may_refit = True
        self._sampler = Sampler(density, adapt(density, modes, rng), rng, REPLICATES)
        self._rough_seed = int(rng.integers(2**62))
        self._marginals: dict[tuple[int, int], SobolMarginal] = {}
        self._last_errors = np.full(self.dimension, np.inf)  # each times the root of its size
        self._rough: dict[int, Nodes] = {}
        size = min(_FIRST_SIZE, max(int(density.remaining / 1.5), 256))
        self._samples = {0: self._sampler.start(size)}

    def refine(self, patience: float = np.inf) -> None:
        """Double the points until the tolerance is met, or looks to need more than `patience`."""
        sample = self._samples[0]
        while (error := self._error(sample, self.tolerance)) > self.tolerance:
            shortfall = error / self.tolerance
            hopeless = (
                sample.efficiency < _LEAST_EFFICIENCY or sample.size * shortfall**2 > patience
            )
            if (hopeless and sample.size > _FAIR_TRIAL) or not self._can_double(sample):
                break
            if self._may_refit and sample.size > _FAIR_TRIAL and _needs_refit(sample, shortfall):
                sample = self._refitted(sample)
                continue
            # The error falls no faster than the points rise, and in many dimensions far slower.
            goal = sample.size * (
                min(shortfall**1.5, 8) if self.dimension > 8 else min(shortfall, 4)
            )
            self._marginals.clear()
            while sample.size < goal and self._can_double(sample):
                sample = self._sampler.doubled(sample)
        self.error = self._error(sample)
        self._samples = {-1: sample.first(sample.points.shape[1] // 2), 0: sample}
        self.log_evidence = sample.log_evidence
        self.evidence_error = _evidence_error(sample) + rounding(self.log_evidence)
        self.advice = advise(self._density, self.error, self.tolerance, _cause(sample))

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self._density.evaluations

    def nodes(self, level: int) -> Nodes | None:
        sample = self._sample(level)
        return sample.nodes if sample else None

    def scattered(self, level: int, seed: int) -> Nodes | None:
        """From the first few thousand points: what is drawn given them varies less than they do."""
        level -= max(int(np.log2(self._samples[0].size / _FIRST_SIZE)) - 1, 0)
        while level < (lowest := min(self._samples)):
            whole = self._samples[lowest]
            self._samples[lowest - 1] = whole.first(whole.points.shape[1] // 2)
        return self.nodes(level)

    def marginal(self, coordinate: int, level: int) -> Marginal | None:
        sample = self._sample(level)
        return self._marginal(sample, coordinate) if sample else None

    def rough_nodes(self, level: int) -> Nodes | None:
        sample = self._sample(level)
        if sample is None or not sample.is_controlled or not sample.weights.all():
            return self.nodes(level)
        if level not in self._rough:
            self._rough[level] = self._controlled(sample)
        return self._rough[level]

    def widened(self, sizes: Sizes) -> tuple[Grid, Array]:
        """Random points cannot be widened, but where a tail is long its profile is followed."""
        sample = self._samples[0]
        probes = self._profiles.probes(sample.nodes.points[:_PROBES])
        log_sizes, diverges = self._profiles.examine(sizes, probes)
        exists = ~diverges & (log_sizes < np.inf).all(axis=0)
        lengths = np.ravel([self._marginal(sample, j).tail_lengths for j in range(self.dimension)])
        is_long = (lengths > _LONG_TAIL) | (sample.efficiency < _LEAST_EFFICIENCY)
        if exists.any() and is_long.any():
            exists &= ~self._profiles.diverging(sizes, np.argsort(-lengths)[: is_long.sum()])
        return self, exists

    def _refitted(self, sample: Sample) -> Sample:
        """A large sample shows tails that the pilots missed. Keeps the better of the two."""
        self._may_refit = False
        proposal = refitted(self._density, sample, flexible=True)
        sampler = Sampler(self._density, proposal, self._rng, REPLICATES)
        rival = sampler.start(sample.size)
        self._marginals.clear()
        if rival.efficiency < 0.8 * sample.efficiency:
            return sample
        self._sampler = sampler
        return rival

    def _sample(self, level: int) -> Sample | None:
        while level > (top := max(self._samples)) and self._can_double(self._samples[top]):
            self._samples[top + 1] = self._sampler.doubled(self._samples[top])
        return self._samples.get(level)

    def _can_double(self, sample: Sample) -> bool:
        return sample.size <= self._density.remaining and 2 * sample.points.size <= _MOST_NUMBERS

    def _marginal(self, sample: Sample, coordinate: int) -> SobolMarginal:
        key = sample.size, coordinate
        if key not in self._marginals:
            is_log = bool(self._density.logarithmic[coordinate])
            self._marginals[key] = SobolMarginal(sample, coordinate, _caution(sample), is_log)
        return self._marginals[key]

    def _error(self, sample: Sample, enough: float = np.inf) -> float:
        """It stops early once past `enough`, having tried the worst coordinates first."""
        errors = [_evidence_error(sample)]
        for tried, coordinate in enumerate(np.argsort(-self._last_errors, kind="stable")):
            if tried >= 3 and max(errors) > enough:
                break
            marginal = self._marginal(sample, int(coordinate))
            errors.append(marginal.error)
            self._last_errors[coordinate] = marginal.error * np.sqrt(sample.size)
        if sample.efficiency < _LEAST_EFFICIENCY:
            # Replicates agree just as well when they all miss the same region.
            errors.append(
                max(0.5 * (1 - sample.efficiency / _LEAST_EFFICIENCY), 2 * self.tolerance)
            )
        return float(np.nan_to_num(np.max(errors), nan=1.0))

    def _controlled(self, sample: Sample) -> Nodes:
        """The weights' excess over the control, plus many unevaluated points of the control."""
        d, rng = self.dimension, np.random.default_rng(self._rough_seed)
        total = min(max(_CHEAP_POINTS, 8 * sample.size), _MOST_NUMBERS // (2 * d))
        if total < 2 * sample.size:
            return sample.nodes
        points, weights = [sample.points], [sample.weights - sample.control_weights]
        for share, normal in sample.proposal.outline:
            count = 2 ** max(round(np.log2(share * total / REPLICATES)), 4)
            z = NormalStream(d, rng, REPLICATES).take(count)
            points.append(in_chunks(normal.colour, z).reshape(z.shape))
            weights.append(np.full((REPLICATES, count), share / count))
        return Nodes(
            np.concatenate(points, axis=1).reshape(-1, d),
            np.concatenate(weights, axis=1).ravel() / REPLICATES,
            replicated=True,
        )


def _needs_refit(sample: Sample, shortfall: float) -> bool:
    """Whether there is far to go, and a few points carry great weights."""
    ratios = np.exp(sample.log_ratios - sample.log_evidence)
    return bool(shortfall > 1.5 and ratios.max() ** 2 > 0.03 * (ratios**2).sum())


def _caution(sample: Sample) -> float:
    """Uneven weights make the replicates' spread an underestimate."""
    return float(np.clip(np.sqrt(_TRUSTED_EFFICIENCY / max(sample.efficiency, 1e-9)), 1, 5))


def _evidence_error(sample: Sample) -> float:
    spread = np.exp(sample.log_evidences - sample.log_evidence).std(ddof=1)
    # Rare large weights skew the estimate, and there are no neighbours to pool it with.
    return float(1.25 * _caution(sample) * STANDARD_ERRORS * spread / np.sqrt(REPLICATES))


def _cause(sample: Sample) -> str:
    if sample.efficiency < _LEAST_EFFICIENCY:
        return (
            f"the posterior is too far from normal ({sample.efficiency:.0%} of the points are "
            "effective); use a non-centred form or less vague priors, or a sampler"
        )
    return "the budget ran out; raise solver.max_evaluations or loosen solver.tolerance"
