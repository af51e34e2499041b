"""Scrambled Sobol points from a proposal, with their weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import qmc

from bayesspec.arrays import Array, log_sum, without_nan
from bayesspec.posterior.grid import REPLICATES, Nodes
from bayesspec.solvers.grid.sobol.proposal import Proposal
from bayesspec.solvers.grid.target import Density

_BITS = 30
_CHUNK = 8192


class NormalStream:
    """Independent scramblings of one Sobol sequence, as standard normal points."""

    def __init__(self, dimension: int, rng: np.random.Generator, replicates: int) -> None:
        self._engines = [qmc.Sobol(dimension, bits=_BITS, seed=rng) for _ in range(replicates)]

    def take(self, count: int) -> Array:
        """The next (replicates, count, d)."""
        uniform = np.array([engine.random(count) for engine in self._engines])
        return np.asarray(ndtri(uniform + 2.0 ** -(_BITS + 1)))


@dataclass(frozen=True, eq=False)
class Sample:
    proposal: Proposal
    points: Array  # (replicates, n, d)
    log_ratios: Array  # (replicates, n): of the density to the proposal
    log_controls: Array  # the same for the control

    @property
    def size(self) -> int:
        return self.log_ratios.size

    @cached_property
    def log_evidences(self) -> Array:
        return log_sum(self.log_ratios.T) - np.log(self.log_ratios.shape[1])

    @cached_property
    def log_evidence(self) -> float:
        return float(log_sum(self.log_evidences) - np.log(len(self.log_evidences)))

    @cached_property
    def weights(self) -> Array:
        """Each replicate's add up to 1."""
        return _normalised(self.log_ratios)

    @cached_property
    def control_weights(self) -> Array:
        return _normalised(self.log_controls)

    @cached_property
    def effective_size(self) -> float:
        ratios = np.exp(self.log_ratios - self.log_ratios.max())
        return float(without_nan(ratios.sum() ** 2 / (ratios**2).sum()))

    @cached_property
    def efficiency(self) -> float:
        """The effective share of the points that are possible at all."""
        return self.effective_size / max(int((self.log_ratios > -np.inf).sum()), 1)

    @cached_property
    def is_controlled(self) -> bool:
        """Whether the control is close enough to the density to reduce the variance."""
        return bool(
            ((self.weights - self.control_weights) ** 2).sum() < 0.5 * (self.weights**2).sum()
        )

    @cached_property
    def nodes(self) -> Nodes:
        # Functions may be undefined where the density is zero, so a weightless point moves.
        heaviest = self.points.reshape(self.size, -1)[self.weights.argmax()]
        points = self.points
        if not self.weights.all():
            points = np.where(self.weights[..., None] > 0, points, heaviest)
        return Nodes(points.reshape(self.size, -1), self.weights.ravel() / REPLICATES, True)

    def first(self, count: int) -> Sample:
        """The first points of each replicate, which are a Sobol rule themselves."""
        parts = (self.points, self.log_ratios, self.log_controls)
        return Sample(self.proposal, *(part[:, :count] for part in parts))


class Sampler:
    """Draws a sample that doubles on demand."""

    def __init__(
        self, density: Density, proposal: Proposal, rng: np.random.Generator, replicates: int
    ) -> None:
        self._density, self._proposal, self._replicates = density, proposal, replicates
        self._streams = [
            NormalStream(density.dimension, rng, replicates) for _ in proposal.components
        ]

    def start(self, size: int) -> Sample:
        """About `size` points, in two halves so that the first is a coarser rule."""
        rounds = size / (2 * self._replicates * self._proposal.portions.sum())
        return self.doubled(self._draw(2 ** max(round(np.log2(rounds)), 0)))

    def doubled(self, sample: Sample) -> Sample:
        more = self._draw(sample.points.shape[1] // int(self._proposal.portions.sum()))
        return Sample(
            self._proposal,
            np.concatenate([sample.points, more.points], axis=1),
            np.concatenate([sample.log_ratios, more.log_ratios], axis=1),
            np.concatenate([sample.log_controls, more.log_controls], axis=1),
        )

    def _draw(self, rounds: int) -> Sample:
        proposal, d = self._proposal, self._density.dimension
        parts = zip(proposal.components, self._streams, proposal.portions, strict=True)
        points = np.concatenate(
            [
                in_chunks(c.draw, stream.take(int(rounds * portion))).reshape(
                    self._replicates, -1, d
                )
                for c, stream, portion in parts
            ],
            axis=1,
        )
        if proposal.spine:
            points = in_chunks(proposal.placed, points).reshape(points.shape)
        log_proposal = in_chunks(proposal.log_pdf, points)
        logs = np.stack([self._density(points).ravel(), in_chunks(proposal.log_control, points)])
        ratios = np.where(log_proposal > -np.inf, logs - log_proposal, -np.inf)
        return Sample(proposal, points, *ratios.reshape(2, self._replicates, -1))


def in_chunks(function: Callable[[Array], Array], points: Array) -> Array:
    """A function of points, over all leading axes flattened, in pieces that fit the cache."""
    flat = points.reshape(-1, points.shape[-1])
    return np.concatenate([function(flat[i : i + _CHUNK]) for i in range(0, len(flat), _CHUNK)])


def _normalised(logs: Array) -> Array:
    weights = np.exp(logs - log_sum(logs.T)[:, None])
    return np.nan_to_num(weights, nan=1 / logs.shape[1])
