"""One grid parameter for a whole batch of records at once.

Each record gets the trapezoid rule on a sinh-stretched scale. A record whose rule shows ripple,
mass at its edges, or a peak that it missed is handed back to be solved afresh.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Constant, walk
from bayesspec.families import Distribution
from bayesspec.model.instantiate import instantiate
from bayesspec.posterior.interpolated import BEND, Interpolated, stretch
from bayesspec.posterior.limits import Apart, TooWide
from bayesspec.posterior.roots import gather, joined
from bayesspec.posterior.rules import leading
from bayesspec.posterior.steps import Closed
from bayesspec.solvers.blocks import CHUNK
from bayesspec.solvers.hints import arguments_of
from bayesspec.solvers.numeric import Density
lazy from bayesspec.solvers.groups.peaks import climb

ERROR = 1e-7
RULES = ((0.24, 9.0), (0.12, 15.0), (0.06, 20.0), (0.03, 20.0))  # step, and reach
MOST_RECORDS, MOST_SHARED_NODES, MOST_PROBES = 4096, 1000, 32


@dataclass(frozen=True, eq=False)
class Together(Closed):
    dist: Interpolated
    log_evidence: Array
    parents = frozenset[str]()
    error = ERROR

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        return self.dist


def together(density: Density, batch: int) -> Together:
    """Raises `Apart` with the records that it cannot vouch for."""
    if batch > MOST_RECORDS:
        raise TooWide(batch / MOST_RECORDS)
    rule = _Rule(density, batch)
    best: tuple[Array, Together] | None = None
    for centre, scale, step, reach in rule.placements():
        doubtful, solved = rule.tried(centre, scale, step, reach)
        if best is None or doubtful.sum() < best[0].sum():
            best = doubtful, solved
        if doubtful.sum() <= batch // 200:
            break
    assert best is not None
    if best[0].any():
        raise Apart(np.flatnonzero(best[0]))
    return best[1]


class _Rule:
    def __init__(self, density: Density, batch: int) -> None:
        self.density, self.batch = density, batch
        ((self.name, self.axis),) = density.coordinates.axes.items()
        self.bijection = self.axis.bijection({})
        probes = self._probes()
        self.probes = joined(*probes)
        self.at_probes = np.concatenate([self.log_density(own) for own in probes])
        for block in density.blocks:
            block.check_proper({self.name: self.bijection.value(self.probes[:1])})

    def log_density(self, u: Array) -> Array:
        """At positions (node, record or 1, 1). Shared positions share the likelihood's work."""
        density, step = self.density, max(1, 4 * CHUNK // self.batch)
        pieces = []
        for start in range(0, len(u), step):
            points = u[start : start + step]
            values = {self.name: self.bijection.value(points)}
            log = density.coordinates.log_prior(points, values, density.priors)
            likelihood = density.log_likelihood(
                values, self.batch if self._differs or u.shape[1] > 1 else 1
            )
            pieces.append(log + likelihood + np.zeros((self.batch, 1)))
        log = np.concatenate(pieces)
        return np.where(log < np.inf, log, -np.inf)

    @cached_property
    def _differs(self) -> bool:
        """Whether the likelihood differs from record to record."""
        factors = [f for f in self.density.every_factor if f is not self.density.priors[self.name]]
        return any(
            isinstance(node, Constant) and node.value.ndim > 1 and len(node.value) > 1
            for factor in factors
            for expr in factor.expressions()
            for node in walk(expr)
        )

    def _probes(self) -> list[Array]:
        """Where a peak may be: in the prior's bulk, or at a value that some row points to."""
        prior = instantiate(self.axis.variable.dist, {})
        found = [prior.quantile(leading(np.array([0.5, 0.02, 0.16, 0.84, 0.98]), 2))]
        for _, value, location, _ in arguments_of(self.density.terms, "location"):
            form = linear_form(location - value, {self.name})
            if form is not None and (location - value).names == {self.name}:
                slope = evaluate(form.slope, {})
                roots = np.sort(np.atleast_2d(-evaluate(form.offset, {}) / slope), axis=1)
                chosen = np.linspace(0, roots.shape[1] - 1, min(roots.shape[1], MOST_PROBES))
                found.append(roots.T[chosen.round().astype(np.intp), :, None])
        return [np.nan_to_num(self.bijection.coordinate(x), posinf=0, neginf=0) for x in found]

    def placements(self) -> Iterator[tuple[Array, Array, float, float]]:
        start = gather(
            self.probes + np.zeros((self.batch, 1)), self.at_probes.argmax(axis=0)[None]
        )[0]
        guess = np.where(
            self.probes[3] > self.probes[2], (self.probes[3] - self.probes[2]) / 4, 0.5
        )
        centre, scale = climb(self.log_density, start, guess)
        if not self._differs:
            middle, width = (centre.max() + centre.min()) / 2, np.ptp(centre) / 2 + scale.max()
            step = RULES[0][0] * scale.min() / width
            reach = BEND * np.arcsinh((np.ptp(centre) + 60 * scale.max()) / width / BEND)
            if 2 * reach / step < min(
                MOST_SHARED_NODES, 10 * sum(t.rows for t in self.density.terms)
            ):
                yield np.full((1, 1), middle), np.full((1, 1), width), step, reach
        yield from ((centre, scale, step, reach) for step, reach in RULES)

    def tried(
        self, centre: Array, scale: Array, step: float, reach: float
    ) -> tuple[Array, Together]:
        count = int(reach / step)
        offsets, log_slopes = stretch(leading(step * np.arange(-count, count + 1), 2))
        u = centre + scale * offsets
        log = self.log_density(u)
        total = log_sum(log + log_slopes, 0)
        weights = np.exp(log + log_slopes - total)
        centre, scale = centre + np.zeros(total.shape), scale + np.zeros(total.shape)
        dist = Interpolated(weights, step, centre, scale, self.bijection)
        # What the nodes cannot resolve shows as content near their highest frequency.
        waves = np.exp(1j * np.pi * np.outer([0.9, 1], np.arange(len(u))))
        ripple = np.abs(waves @ weights[..., 0]).max(axis=0)
        x = self.bijection.value(u[[0, -1]])
        edges = weights[[0, -1]] * (1 + (x - dist.mean()) ** 2 / dist.variance()) / step
        cell = np.clip((u[:, None] < self.probes).sum(axis=0), 1, len(u) - 1)
        beside = np.maximum(
            gather(log, cell + np.zeros(log.shape[1:], np.intp)),
            gather(log, cell - 1 + np.zeros(log.shape[1:], np.intp)),
        )
        missed = (self.at_probes > beside + 0.5) & (self.at_probes > log.max(axis=0) - 30)
        sound = (
            (ripple < ERROR / 3)
            & (edges.max(axis=0)[:, 0] < ERROR / 100)
            & ~missed.any(axis=0)[:, 0]
        )
        return ~sound, Together(dist, (total + np.log(step * scale)).ravel())
