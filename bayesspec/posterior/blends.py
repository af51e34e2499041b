"""A draw's own distribution, averaged over its parents."""

import math

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families import Distribution, Normal
from bayesspec.families.symmetric import Symmetric
from bayesspec.posterior.cloud import Cloud, mean_of
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.pieces import Atoms, Piece, atoms_at

MOST_STEPS = 24


class Blend(Piece):
    def __init__(self, cloud: Cloud, dist: Distribution) -> None:
        self.cloud, self.dist, self.size = cloud, dist, cloud.weight[..., 0, 0, 0].size

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        tail = self.cloud.total(self.dist.sf(x) if upper else self.dist.cdf(x))
        return tail, self.density(x) if density else np.zeros(())

    def density(self, x: Array) -> Array:
        logs = self.dist.logpdf(np.round(x) if self.dist.discrete else x)
        return mean_of(self.cloud.total(np.exp(logs)))

    def atoms(self) -> Atoms:
        return [atom for x, p in self.dist.atoms() for atom in atoms_at(self.cloud, x, p)]

    def centre(self) -> Array | None:
        """Bells that differ only in width add up to another with the same peak."""
        if not isinstance(self.dist, Symmetric):
            return None
        places = np.atleast_2d(self.dist.location)
        places = places.reshape(-1, *places.shape[-2:])
        return None if np.count_nonzero(places != places[0]) else places[0]


class NormalBlend(Blend):
    """Its arrays have the nodes last, where a sum over them is a dot product."""

    def __init__(self, cloud: Cloud, dist: Normal) -> None:
        super().__init__(cloud, dist)
        count = REPLICATES if cloud.replicated else 1
        shape = np.broadcast(cloud.weight, dist.location, dist.sd).shape
        table = np.empty((3, *shape))
        table[0], table[1], table[2] = dist.location, math.sqrt(0.5) / dist.sd, cloud.weight * count
        by_replicate = table.reshape(3, count, -1, *shape[-3:]).transpose(0, 1, 3, 4, 5, 2)
        self._means, self._rates, self._weights = np.ascontiguousarray(by_replicate)
        self._heights = self._weights * self._rates / (count * math.sqrt(math.pi))

    def measure(self, x: Array, upper: bool, density: bool) -> tuple[Array, Array]:
        gaps = self._gaps(x)
        tail = np.vecdot(special.erfc(-gaps if upper else gaps), self._weights) / 2
        return tail, self._density(gaps) if density else np.zeros(())

    def density(self, x: Array) -> Array:
        return self._density(self._gaps(x))

    def around_peaks(self) -> Array | None:
        """Every peak lies among the means, and none is narrower than the narrowest bell."""
        low, high = self._means.min(axis=(0, -1)), self._means.max(axis=(0, -1))
        finest = 0.4 / self._rates.max(axis=(0, -1))  # just over half an sd
        if not (steps := ((high - low) / finest).max()) < MOST_STEPS:
            return None
        count = math.ceil(steps) + 1
        step = np.maximum((high - low) / count, finest / 4)
        return np.asarray(low + step * np.arange(-1, count + 2)[:, None, None])

    def _gaps(self, x: Array) -> Array:
        gaps = self._means - x[..., None]
        gaps *= self._rates
        return gaps

    def _density(self, gaps: Array) -> Array:
        np.negative(np.square(gaps, out=gaps), out=gaps)
        return np.asarray(np.vecdot(np.exp(gaps, out=gaps), self._heights).sum(axis=0))


def blend(cloud: Cloud, dist: Distribution) -> Blend:
    if isinstance(dist, Normal) and dist.valid.all() and np.isfinite(cloud.weight).all():
        return NormalBlend(cloud, dist)
    return Blend(cloud, dist)
