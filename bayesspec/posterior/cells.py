"""The network's variables as sources for an expression."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from bayesspec.expressions.evaluate import Values
from bayesspec.families import Categorical, Distribution
from bayesspec.posterior.network import Network
from bayesspec.posterior.sources import Cells, Draw, Source

MAX_CELLS = 6_000_000


def finite_sources(
    network: Network | None, cell: Mapping[str, float], free: tuple[str, ...]
) -> list[Source] | None:
    """Of the `free` variables, with those of `cell` held. None if that cell cannot happen."""
    names = (*cell, *free)
    if network is None or not names:
        return []
    if not cell and math.prod(network.sizes[name] for name in names) > MAX_CELLS:
        return list(_chain_rule(network))
    log = network.joint(names)
    for name, value in cell.items():
        log = log[np.searchsorted(network.domains[name], value)]
    flat = log.reshape(-1, network.batch)
    possible = np.flatnonzero(flat.max(axis=1) > -np.inf)
    if not len(possible):
        return None
    where = dict(zip(free, np.unravel_index(possible, log.shape[:-1] or 1), strict=False))
    values = {name: network.domains[name][at] for name, at in where.items()}
    values |= {name: np.full(len(possible), value) for name, value in cell.items()}
    depths = [network.depths[name][at] for name, at in where.items() if name in network.depths]
    depth = np.max(depths, axis=0) if depths else np.zeros(1)
    return [Cells(names, values, flat[possible], depth)]


def _chain_rule(network: Network) -> Iterator[Draw]:
    """The network variable by variable, for expressions of too many of them to list."""
    for name, conditional in reversed(network.conditionals.items()):

        def make(values: Values, name: str = name) -> Distribution:
            own, domains = network.conditionals[name], network.domains
            at = [np.searchsorted(domains[given], values[given]) for given in own.names[1:]]
            record = np.arange(own.log.shape[-1])[:, None]
            return Categorical(np.exp(np.moveaxis(own.log, 0, -1)[(*at, record)]), domains[name])

        yield Draw(name, frozenset(conditional.names[1:]), make, discrete=True)
