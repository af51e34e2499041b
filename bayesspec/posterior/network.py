"""A distribution over finite variables, by bucket elimination in log space (Dechter, 1999)."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, reduce
from heapq import heappop, heappush
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.posterior.limits import TooWide, too_large

MAX_ENTRIES = 60_000_000
_WHOLE = slice(None)
SMALL_ENTRIES = 20_000
BATCH_ENTRIES = 4_000_000


class Potential(NamedTuple):
    names: tuple[str, ...]
    log: Array  # an axis for each name, then the batch


def elimination_order(
    scopes: Collection[Collection[str]], sizes: Mapping[str, int], last: Collection[str], batch: int
) -> tuple[list[str], int]:
    """A greedy order, and its tables' total size. Counting fill-in pays only for large tables."""
    order, total = _greedy_order(scopes, sizes, last, by_fill=False)
    if total * batch > SMALL_ENTRIES:
        order, total = min(
            (order, total), _greedy_order(scopes, sizes, last, by_fill=True), key=itemgetter(1)
        )
    if total > MAX_ENTRIES:
        raise too_large(
            f"summing over this network needs tables of over {MAX_ENTRIES:,} entries: "
            "its variables are too densely connected, or have too many values"
        )
    return order, total


def _greedy_order(
    scopes: Collection[Collection[str]],
    sizes: Mapping[str, int],
    last: Collection[str],
    by_fill: bool,
) -> tuple[list[str], int]:
    """Least weighted fill-in first, if that is counted, and then the smallest table."""
    neighbours: dict[str, set[str]] = {name: set() for name in sizes}
    for scope in scopes:
        for name in scope:
            neighbours[name].update(scope)
    for name, others in neighbours.items():
        others.discard(name)

    def cost(name: str) -> tuple[int, int]:
        others, fill = neighbours[name], 0
        for a in others if by_fill else ():
            fill += sizes[a] * sum(sizes[b] for b in others - neighbours[a] if a < b)
        return fill, math.prod(map(sizes.__getitem__, others), start=sizes[name])

    places = {name: place for place, name in enumerate(sizes)}
    costs = {name: cost(name) for name in sizes if name not in last}
    queue = sorted((own, places[name], name) for name, own in costs.items())
    order, total = [], math.prod(sizes[name] for name in last)
    while costs and total <= MAX_ENTRIES:
        own, _, name = heappop(queue)
        if costs.get(name) != own:  # it has been queued again since
            continue
        total += costs.pop(name)[1]
        order.append(name)
        others = neighbours.pop(name)
        for other in others:
            neighbours[other] |= others
            neighbours[other] -= {name, other}
        for other in others & costs.keys():
            costs[other] = cost(other)
            heappush(queue, (costs[other], places[other], other))
    return [*order, *last], total


class Network:
    def __init__(
        self,
        domains: Mapping[str, Array],
        potentials: Sequence[Potential],
        batch: int,
    ) -> None:
        self.domains, self.potentials, self.batch = domains, potentials, batch
        self.depths: dict[str, Array] = {}  # how far into a cut-off tail each value lies
        self.sizes = {name: len(values) for name, values in domains.items()}
        self.conditionals, self.log_evidence = self._eliminate(())
        self._joints: dict[tuple[str, ...], Array] = {}

    def _eliminate(self, last: Sequence[str]) -> tuple[dict[str, Potential], Array]:
        """Each variable's distribution given those eliminated after it, and the total mass."""
        order, total = elimination_order(
            [p.names for p in self.potentials], self.sizes, last, self.batch
        )
        if self.batch > 1 and total * self.batch > BATCH_ENTRIES:
            raise TooWide(total * self.batch / BATCH_ENTRIES)
        rank = {name: i for i, name in enumerate(order)}
        buckets: dict[str, list[Potential]] = {name: [] for name in order}
        log_mass = np.zeros(self.batch)
        for potential in self.potentials:
            if potential.names:
                buckets[min(potential.names, key=rank.__getitem__)].append(potential)
            else:
                log_mass = log_mass + potential.log
        conditionals = {}
        for name in order:
            scope = {name}.union(*[potential.names for potential in buckets[name]])
            names = tuple(sorted(scope, key=rank.__getitem__))
            terms = [self._spread(potential, names) for potential in buckets[name]]
            log = reduce(np.add, terms) if terms else np.zeros((self.sizes[name], 1))
            message = log_sum(log, 0)
            conditionals[name] = Potential(names, np.fmax(log - message, -np.inf))
            if names[1:]:
                buckets[names[1]].append(Potential(names[1:], message))
            else:
                log_mass = log_mass + message
        return conditionals, log_mass

    def _spread(self, potential: Potential, names: tuple[str, ...]) -> Array:
        own = potential.names
        if own == names:
            return potential.log
        axes = [own.index(name) for name in names if name in own]
        index = [_WHOLE if name in own else None for name in names]
        return potential.log.transpose(*axes, len(own))[tuple(index)]

    def _margin(self, potential: Potential, names: Sequence[str]) -> Potential:
        if len(names) == len(potential.names):
            return potential
        summed = [i for i, name in enumerate(potential.names) if name not in names]
        kept = [name for name in potential.names if name in names]
        return Potential(tuple(kept), log_sum(potential.log, tuple(summed)))

    def _belief(self, own: Potential, beliefs: Mapping[str, Potential]) -> Potential:
        """Every clique has its names in the order of elimination, so the axes line up."""
        if len(own.names) == 1:
            return own
        return Potential(
            own.names, own.log + self._margin(beliefs[own.names[1]], own.names[1:]).log
        )

    @cached_property
    def beliefs(self) -> dict[str, Potential]:
        beliefs: dict[str, Potential] = {}
        for name, conditional in reversed(self.conditionals.items()):
            beliefs[name] = self._belief(conditional, beliefs)
        return beliefs

    def joint(self, names: tuple[str, ...]) -> Array:
        """Log probabilities, with an axis for each name and then the batch."""
        if names not in self._joints:
            cliques = map(self.beliefs.__getitem__, names)
            if len(names) == 1:  # a variable leads its own clique
                whole = self.beliefs[names[0]].log
                log = log_sum(whole.reshape(len(whole), -1, whole.shape[-1]), 1)
            elif clique := next((c for c in cliques if set(names) <= set(c.names)), None):
                log = self._spread(self._margin(clique, names), names)
            else:
                conditionals = self._eliminate(names)[0]
                log = np.asarray(sum(self._spread(conditionals[name], names) for name in names))
            shape = (*[self.sizes[name] for name in names], self.batch)
            self._joints[names] = log if log.shape == shape else np.broadcast_to(log, shape)
        return self._joints[names]
