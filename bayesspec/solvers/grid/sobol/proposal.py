"""What the Sobol points are drawn from: a mixture of bent and stretched normals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array, log_sum
from bayesspec.posterior.sinc import serial_product
from bayesspec.solvers.grid.modes import triangular
from bayesspec.solvers.grid.sobol.spine import Spine

LIGHTEST_STRETCH = 6.0

_OUTLINED = 2048  # draws
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Normal:
    mean: Array
    factor: Array  # times its transpose, the covariance

    @cached_property
    def sds(self) -> Array:
        return np.sqrt((self.factor**2).sum(axis=1))

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.factor / self.sds[:, None])[1] + np.log(self.sds).sum())

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.factor / self.sds[:, None])

    def colour(self, z: Array) -> Array:
        return self.mean + serial_product(z, self.factor.T)

    def whiten(self, points: Array) -> Array:
        return serial_product((points - self.mean) / self.sds, self._inverse.T)

    def log_pdf(self, points: Array) -> Array:
        return _standard_log_pdf(self.whiten(points)) - self.log_volume


@dataclass(frozen=True, eq=False)
class Margins:
    """Johnson's SU on each axis: location + scale * stretch * sinh(z / stretch + skew)."""

    location: Array
    scale: Array
    stretch: Array
    skew: Array

    @classmethod
    def standardised(cls, stretch: Array, skew: Array) -> Margins:
        """With mean 0 and variance 1."""
        w = np.exp(stretch**-2.0)
        scale = 1 / (stretch * np.sqrt((w - 1) * (w * np.cosh(2 * skew) + 1) / 2))
        return cls(-scale * stretch * np.sqrt(w) * np.sinh(skew), scale, stretch, skew)

    def forward(self, z: Array) -> Array:
        unit = self.scale * self.stretch
        return self.location + unit * np.sinh(z / self.stretch + self.skew)

    def log_pdfs(self, y: Array) -> Array:
        """Of each axis by itself."""
        r = (y - self.location) / (self.scale * self.stretch)
        root = np.sqrt(1 + r * r)
        z = self.stretch * (np.copysign(np.log(np.abs(r) + root), r) - self.skew)
        return -z * z / 2 - np.log(root * self.scale) - _LOG_ROOT_TWO_PI


@dataclass(frozen=True, eq=False)
class Bend:
    """Each axis's mean and log sd, given the axes before it: it follows bananas and funnels."""

    means: Array  # (features, d)
    log_sds: Array  # (features, d)
    reach: float = np.inf  # past this, an axis bends the others no further

    @staticmethod
    def features(z: Array) -> Array:
        """A constant, then three for each axis, none of which grows faster than it does."""
        soft = np.clip(z, -5, 5)
        columns = np.stack([z, soft * (2 * z - soft), np.tanh(z)], axis=2).reshape(len(z), -1)
        return np.concatenate([np.ones((len(z), 1)), columns], axis=1)

    def forward(self, y: Array) -> Array:
        features, z = np.zeros((len(self.means), len(y))), np.empty(y.shape)
        features[0] = 1
        for k in range(y.shape[1]):
            used = np.flatnonzero((self.means[:, k] != 0) | (self.log_sds[:, k] != 0))
            mean = np.einsum("f,fn->n", self.means[used, k], features[used])
            log_sd = np.einsum("f,fn->n", self.log_sds[used, k], features[used])
            z[:, k] = mean + np.exp(np.clip(log_sd, -12, 12)) * y[:, k]
            held = z[:, k, None].clip(-self.reach, self.reach)
            features[1 + 3 * k : 4 + 3 * k] = self.features(held)[:, 1:].T
        return z

    def backward(self, z: Array) -> tuple[Array, Array]:
        """The straightened points, and the log of the Jacobian of `forward`."""
        features = self.features(z.clip(-self.reach, self.reach))
        log_sds = np.clip(serial_product(features, self.log_sds), -12, 12)
        return (z - serial_product(features, self.means)) * np.exp(-log_sds), log_sds.sum(axis=1)


@dataclass(frozen=True, eq=False)
class Component:
    share: float  # of the posterior's mass
    normal: Normal
    margins: Margins
    bend: Bend | None = None

    @classmethod
    def around(cls, share: float, normal: Normal, stretch: float = LIGHTEST_STRETCH) -> Component:
        ones = np.ones(len(normal.mean))
        return cls(share, normal, Margins(0 * ones, ones, stretch * ones, 0 * ones))

    def draw(self, z: Array) -> Array:
        y = self.margins.forward(z)
        return self.normal.colour(self.bend.forward(y) if self.bend else y)

    def log_pdf(self, points: Array) -> Array:
        z = self.normal.whiten(points)
        y, log_jacobian = self.bend.backward(z) if self.bend else (z, np.zeros(len(z)))
        logs = self.margins.log_pdfs(y).sum(axis=1) - log_jacobian - self.normal.log_volume
        return np.where(np.isnan(logs), -np.inf, logs)

    def guards(self) -> list[Component]:
        """Heavier-tailed twins that claim no mass and bound the weights.

        A bend may go on, as a funnel's does, or level off, as when a group sd nears zero.
        """
        scale = self.margins.scale * (1 + 0.5 / len(self.normal.mean) ** 0.5)
        margins = replace(
            self.margins, scale=scale, stretch=np.maximum(self.margins.stretch / 2, 1.3)
        )
        twin = replace(self, share=0.0, margins=margins)
        return [twin, replace(twin, bend=replace(self.bend, reach=2.0))] if self.bend else [twin]


@dataclass(frozen=True, eq=False)
class Proposal:
    components: list[Component]
    spine: Spine | None = None  # the components live in the coordinates that it straightens

    def placed(self, straight: Array) -> Array:
        return self.spine.forward(straight) if self.spine else straight

    def straightened(self, points: Array) -> tuple[Array, Array | float]:
        """With the log of the Jacobian of `placed`."""
        return self.spine.backward(points) if self.spine else (points, 0.0)

    @cached_property
    def portions(self) -> Array:
        """How many of each `portions.sum()` points go to each component: powers of two."""
        shares = np.array([component.share for component in self.components])
        wanted = np.maximum(shares / shares.max(), np.where(shares > 0, 1 / 16, 0.6 / len(shares)))
        portions = 2 ** np.round(np.log2(wanted))
        return (portions / portions.min()).astype(int)

    def log_parts(self, points: Array) -> Array:
        """(components, n): terms that add up to the density of the points."""
        logs = np.array([component.log_pdf(points) for component in self.components])
        return logs + np.log(self.portions / self.portions.sum())[:, None]

    def log_pdf(self, points: Array) -> Array:
        straight, log_jacobian = self.straightened(points)
        return log_sum(self.log_parts(straight)) - log_jacobian

    @property
    def fitted(self) -> list[Component]:
        return [component for component in self.components if component.share > 0]

    @cached_property
    def outline(self) -> list[tuple[float, Normal]]:
        """The shares of some plain normals that are near the density, with known marginals."""
        if not self.spine:
            return [(component.share, component.normal) for component in self.fitted]
        normal = self.fitted[0].normal
        z = np.random.default_rng(0).standard_normal((_OUTLINED, len(normal.mean)))
        points = self.placed(normal.colour(z))
        mean = points.mean(axis=0)
        return [(1.0, Normal(mean, triangular((points - mean).T / np.sqrt(_OUTLINED))))]

    def log_control(self, points: Array) -> Array:
        return log_sum(
            np.array([np.log(share) + own.log_pdf(points) for share, own in self.outline])
        )


def _standard_log_pdf(z: Array) -> Array:
    return -0.5 * np.einsum("nd,nd->n", z, z) - z.shape[1] * _LOG_ROOT_TWO_PI
