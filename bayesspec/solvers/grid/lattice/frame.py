"""The map from a lattice's positions t to points, and the sharing of space between modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.posterior.sinc import serial_product
from bayesspec.solvers.grid.modes import Mode, distance

_STRETCH = 6.0
_WEAK_SHEAR = 0.25
_NEIGHBOURING = 7.0  # sds, within which one lattice serves two modes
_SHARING_DEGREES = 12
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Frame:
    """x = centre + factor @ (stretch * sinh(t / stretch)), which shortens long tails."""

    centre: Array
    factor: Array  # triangular, with the coordinates in some order
    stretch: Array

    @classmethod
    def around(cls, centre: Array, factor: Array) -> Frame:
        # A weak correlation is not worth following: far out, its shear does harm.
        strong = np.abs(factor) >= _WEAK_SHEAR * np.diag(factor)[:, None]
        return cls(centre, factor * strong, np.full(len(centre), _STRETCH))

    def points(self, t: Array) -> Array:
        z = self.stretch * np.sinh(t / self.stretch)
        flat = serial_product(z.reshape(-1, z.shape[-1]), self.factor.T)
        return self.centre + flat.reshape(z.shape)

    def positions(self, points: Array) -> Array:
        return self.stretch * np.arcsinh(self.whiten(points) / self.stretch)

    @cached_property
    def inverse(self) -> Array:
        diagonal = np.diag(self.factor)
        return np.linalg.inv(self.factor / diagonal[:, None]) / diagonal

    def whiten(self, points: Array) -> Array:
        return serial_product(points - self.centre, self.inverse.T)

    def log_jacobian(self, t: Array) -> Array:
        stretching = np.log(np.cosh(t / self.stretch)).sum(axis=1)
        return stretching + np.log(np.diag(self.factor)).sum()


class Territories:
    """A smooth partition of unity, with a part for each group of neighbouring modes."""

    def __init__(self, modes: list[Mode]) -> None:
        self.groups: list[list[Mode]] = []
        for mode in modes:
            for group in self.groups:
                if _are_neighbours(group[0], mode):
                    group.append(mode)
                    break
            else:
                self.groups.append([mode])
        self.frames = [Frame.around(group[0].point, group[0].factor) for group in self.groups]
        self.modes = modes
        self._heights = np.array([[group[0].log_density] for group in self.groups])
        self._centres = np.array([frame.centre for frame in self.frames])[..., None]
        self._inverses = np.array([frame.inverse for frame in self.frames])

    def log_share(self, part: int, points: Array) -> Array | float:
        """By the responsibilities of Student t bumps, whose borders stay soft at any distance."""
        if len(self.groups) == 1:
            return 0.0
        power = (_SHARING_DEGREES + points.shape[1]) / 2
        claims = np.concatenate(
            [
                self._heights - power * np.log1p(self._squares(points[i : i + _CHUNK]))
                for i in range(0, len(points), _CHUNK)
            ],
            axis=1,
        )
        return np.fmax(claims[part] - log_sum(claims), -np.inf)

    def _squares(self, points: Array) -> Array:
        z = self._inverses @ (points.T - self._centres)
        return np.einsum("gdn,gdn->gn", z, z) / _SHARING_DEGREES


def _are_neighbours(heavier: Mode, lighter: Mode) -> bool:
    return max(distance(heavier, lighter.point), distance(lighter, heavier.point)) < _NEIGHBOURING
