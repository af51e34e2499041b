"""The block that sums out each group's discrete effect, over a range that grows as it must."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.expressions.evaluate import Values
from bayesspec.families import Categorical, Distribution, Fixed, Mixture
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Variable
from bayesspec.posterior.limits import TooWide, too_large
from bayesspec.posterior.rules import NEGLIGIBLE, leading, listed_values
from bayesspec.solvers.blocks import CHUNK, in_chunks
from bayesspec.solvers.grid.target import spread_evenly
from bayesspec.solvers.groups import distant
from bayesspec.solvers.groups.block import MOST_TABULATED, GroupBlock
from bayesspec.solvers.groups.effects import Effects

MOST_VALUES = 10_000
_FIRST_VALUES = 32
_PROBED, _PROBED_NODES = 50_000, 4  # terms in one search for distant peaks, and at how many nodes
_SLIGHT = -30.0  # the log of an end value's share, past which the rest is left out


class GroupSum(GroupBlock):
    method = "a sum for each group"
    discrete = True

    def __init__(
        self, variable: Variable, prior: Factor, uses: Sequence[Factor], sizes: Mapping[str, int]
    ) -> None:
        super().__init__(variable, prior, uses, sizes)
        self._path = variable.path
        self._atoms = self._counted = np.empty(0)

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._distinct.rows * max(len(self._atoms) + len(self._counted), 2) // 2

    def log_evidence(self, values: Values) -> Array:
        if not len(self._atoms) + len(self._counted):
            self.check_proper(values)
        log = log_sum(self._terms(self._distinct, values, self._listed), 0)
        return np.fmax((log * self._counts).sum(axis=-1, keepdims=True), -np.inf)

    def check_proper(self, values: Values) -> None:
        """Also picks a first range. Under shared parameters, these values may be far from right."""
        rank, atoms, ends = len(self._distinct.shape(values)), [self._atoms], []
        for own in _components(instantiate(self._distinct.prior.dist, values)):
            if isinstance(own, Categorical | Fixed):
                atoms.append(listed_values(own, np.ones((1,) * rank), MOST_VALUES).ravel())
            elif self.parents:
                low, high = own.support()
                ends += [low.min(), min(low.min() + _FIRST_VALUES, high.max())]
            else:
                tail = np.array(NEGLIGIBLE)
                ends += [own.quantile(tail).min(), own.quantile(1 - tail, tail).max()]
        self._atoms = np.unique(np.concatenate(atoms))
        if ends:
            self._count(*ends)
            self._grow(values, 0.0 if self.parents else _SLIGHT)

    def refined(self, values: Values, weights: Array, tolerance: float) -> bool:
        return self.extended(values)

    def extended(self, values: Values) -> bool:
        before = len(self._counted)
        if before:
            self._grow(values, _SLIGHT)
            if len(far := self._distant_peaks(values)):
                self._count(*far)
                self._grow(values, _SLIGHT)
        return len(self._counted) > before

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        assert elements is not None
        x = self._listed
        entries = np.prod(self._distinct.shape(values)[:-1]) * len(x) * len(elements)
        if len(elements) > 1 and entries > 4 * MOST_TABULATED:
            raise TooWide(entries / MOST_TABULATED / 2)
        log = self._terms(self._some(elements), values, x)
        return Categorical(np.moveaxis(np.exp(log - log_sum(log, 0)), 0, -1), x)

    @property
    def _listed(self) -> Array:
        return np.union1d(self._atoms, self._counted)

    def _terms(self, own: Effects, values: Values, x: Array) -> Array:
        prior = instantiate(own.prior.dist, values).logpdf(leading(x, len(own.shape(values))))
        return np.asarray(own.prior.weigh(prior, values) + self._likelihoods(own, values, x))

    def _likelihoods(self, own: Effects, values: Values, x: Array) -> Array:
        return own.log_likelihood(values, leading(x, len(own.shape(values))) + np.zeros(own.size))

    def _count(self, *ends: float) -> None:
        """The range only ever grows, since answers already given rest on it."""
        every = np.append(self._counted, ends)
        if not np.ptp(every) < MOST_VALUES:
            message = f"each element of {self.name} can be summed over up to {MOST_VALUES:,} values"
            raise too_large(message).at(self._path)
        self._counted = np.arange(every.min(), every.max() + 1)

    def _grow(self, values: Values, slight: float) -> None:
        """Until the log of each end's share is `slight`, unless that end is the support's."""
        least, most = self._support(values)
        is_possible = cache(partial(self._is_possible, values))
        while True:
            first, last = self._counted[[0, -1]]
            shares = in_chunks(self._end_shares, values, self.parents, self.width).reshape(-1, 2)
            is_open = ~(shares <= slight).all(axis=0) & (first > least, last < most)
            if not is_open.any() or (np.isnan(shares).any() and not is_possible()):
                return
            down, up = is_open * (len(self._counted) // 2 + 8)
            self._count(max(first - down, least), min(last + up, most))

    def _support(self, values: Values) -> tuple[float, float]:
        components = _components(instantiate(self._distinct.prior.dist, values))
        supports = [c.support() for c in components if not isinstance(c, Categorical | Fixed)]
        return min(x.min() for x, _ in supports), max(x.max() for _, x in supports)

    def _distant_peaks(self, values: Values) -> Array:
        """Values outside the range at which a group's terms rise again, and may come to matter."""
        own, (first, last) = self._distinct, self._counted[[0, -1]]
        if self.parents:  # a few nodes stand for the rest
            values = {name: spread_evenly(values[name], _PROBED_NODES) for name in self.parents}
        shape = own.shape(values)
        count = int(np.clip(_PROBED // (own.rows * np.prod(shape[:-1])), 100, MOST_VALUES))
        outer = np.clip(distant.probes(first, last, count), *self._support(values))
        if not len(np.setdiff1d(outer, self._counted)):
            return np.empty(0)

        def scanned(log: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
            def logs_at(x: Array) -> Array:
                chunks = np.array_split(x, 1 + len(x) * own.rows // CHUNK)
                logs = [np.broadcast_to(log(some), (len(some), *shape)) for some in chunks]
                return np.fmax(np.concatenate(logs).reshape(len(x), -1), -np.inf)

            x, logs, is_peak = distant.peaks_among(logs_at, np.union1d(outer, self._listed))
            return x, np.where(is_peak, logs - logs.max(axis=0), -np.inf), ~np.isin(x, self._listed)

        x, heights, is_new = scanned(partial(self._terms, own, values))
        # What is far away counts for more in a variance.
        leverage = 2 * np.log(np.maximum(np.abs(x - first) / len(self._counted), 1))
        found = x[is_new & (heights.max(axis=1) + leverage > _SLIGHT)]
        if not own.prior.dist.names:
            return found
        # The shared parameters may have a second mode, where the prior reaches the data's own.
        x, heights, is_new = scanned(partial(self._likelihoods, own, values))
        is_rival = (heights > _SLIGHT) & ((heights > -np.inf).sum(axis=0) > 1)
        return np.append(found, x[is_new & is_rival.any(axis=1) & (x - first < MOST_VALUES / 2)])

    def _end_shares(self, values: Values) -> Array:
        """The most that each end holds of any group's sum, in logs. NaN if a sum is nil."""
        log = self._terms(self._distinct, values, x := self._listed)
        shares = log[np.searchsorted(x, self._counted[[0, -1]])] - log_sum(log, 0)
        return np.moveaxis(shares.max(axis=-1), 0, -1)

    def _is_possible(self, values: Values) -> bool:
        """Whether the data leaves every group some value, however far out."""
        x = np.union1d(self._listed, np.round(np.geomspace(1, 1e15, 3000)))
        chunks = np.array_split(x, 1 + len(x) * self._distinct.rows // MOST_TABULATED)
        tops = [self._terms(self._distinct, values, own).max(axis=0) for own in chunks]
        return bool((np.max(tops, axis=0) > -np.inf).all())


def _components(dist: Distribution) -> Iterator[Distribution]:
    if isinstance(dist, Mixture):
        for own in dist.components:
            yield from _components(own)
    else:
        yield dist
