"""Newton's method from many points at once, on finite differences that find their own scale."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayesspec.arrays import Array, clipped
from bayesspec.solvers.grid.target import EPSILON, Density

_STEP = 0.05  # of the differences, in sds
_MULTIPLES = np.array([1, 0.3, 3, 0.03, 30, 0.6, 1.6, 0.1, 10, 3e-3, 1e3, 1e-4])
_MOST_GROWTH = 30.0
_REACHES = 2.0 ** np.arange(-24, 25)


@dataclass(eq=False)
class Climbers:
    """Each climber moves within the span of its basis, which comes to whiten the density."""

    points: Array  # (m, d)
    logs: Array  # (m,)
    bases: Array  # (m, d, k)
    converged: Array  # (m,)

    def __getitem__(self, rows: Array) -> Climbers:
        return Climbers(self.points[rows], self.logs[rows], self.bases[rows], self.converged[rows])


def climb(
    density: Density,
    points: Array,
    logs: Array,
    bases: Array,
    *,
    rounds: int,
    within: float = 0.05,
    merge: bool = False,
) -> Climbers:
    """Climb to `within` sds of a maximum. With `merge`, drop climbers that meet a higher one."""
    state = Climbers(points.copy(), logs.copy(), bases.copy(), np.zeros(len(logs), dtype=bool))
    kept = np.ones(len(logs), dtype=bool)
    stalls = np.where(logs > -np.inf, 0, rounds)
    multiples = _MULTIPLES[: density.affordable(2e-4, 5, len(_MULTIPLES))]
    for _ in range(rounds):
        rows = np.flatnonzero(kept & ~state.converged & (stalls < 8))
        if not len(rows):
            break
        before = state.logs[rows]
        _advance(density, state, rows, multiples, within)
        stalls[rows] = np.where(state.logs[rows] - before > within**2 / 100, 0, stalls[rows] + 1)
        if merge and kept.sum() > 1:
            kept[kept] = ~_overtaken(state[kept])
    return state[kept]


def reaches(density: Density, points: Array, logs: Array, bases: Array) -> Array:
    """(m, 2, k): how many of each basis vector, either way, the density stays nearly as high."""
    multiples = _REACHES[:: 1 if density.affordable(1, 0, 1000) == 1000 else 2]
    directions = np.stack([bases, -bases], axis=1).transpose(0, 1, 3, 2)
    probes = points[:, None, None] + multiples[:, None, None, None, None] * directions
    near = logs[:, None, None] - density(probes) < 2
    near &= (np.abs(probes) <= density.range).all(axis=-1)
    return multiples[np.maximum(near.cumprod(axis=0).sum(axis=0) - 1, 0)]


def is_unresolved(points: Array, widths: Array) -> Array:
    """For each row, whether a width is lost in the rounding of its coordinate."""
    return (widths < 1e-13 * np.abs(points) + 1e-95).any(axis=1)


def separations(points: Array, centres: Array, bases: Array) -> Array:
    """(centres, points): distances in each centre's own sds."""
    scales = np.maximum(np.abs(bases).max(axis=2, keepdims=True), 1e-300)
    offsets = (points[None] - centres[:, None]).transpose(0, 2, 1) / scales
    axes, lengths, _ = np.linalg.svd(bases / scales)
    z = axes.transpose(0, 2, 1) @ offsets / np.maximum(lengths, 1e-15)[..., None]
    return np.sqrt((z**2).sum(axis=1))


def _overtaken(state: Climbers) -> Array:
    rank = (-state.logs).argsort(kind="stable").argsort()
    apart = separations(state.points, state.points, state.bases)
    # Further off, one is on a peak's own slope if it is as high as the curvature says.
    drops = state.logs[:, None] - state.logs
    on_slope = (apart < 1.5) | ((apart < 3) & (np.abs(2 * drops / apart**2 - 1) < 0.3))
    close = (np.maximum(apart, apart.T) < 1) | (on_slope & state.converged[:, None])
    return (close & (rank[:, None] < rank)).any(axis=0)


@cache
def _stencil(k: int) -> tuple[Array, Array, Array]:
    first, second = np.triu_indices(k, 1)
    axes = np.eye(k)
    return np.concatenate([axes, -axes, axes[first] + axes[second]]), first, second


def _advance(
    density: Density, state: Climbers, rows: Array, multiples: Array, within: float
) -> None:
    points, logs, bases = state.points[rows], state.logs[rows], state.bases[rows]
    k = bases.shape[2]
    offsets, first, second = _stencil(k)
    noise = 100 * EPSILON * np.abs(logs)[:, None]
    step = np.maximum(min(_STEP, np.sqrt(within) / 4), 10 * np.sqrt(noise))
    around = points[:, None] + step[..., None] * (offsets @ bases.transpose(0, 2, 1))
    change = density(around) - logs[:, None]
    up, down = change[:, :k], change[:, k : 2 * k]

    # An axis that meets a wall or a steep bend was too long: shorten it, and leave it out.
    bend = -(up + down)
    blocked = ~(np.abs(bend) < 1e3 * step**2 + 0.1 * np.minimum(np.abs(up), np.abs(down)))
    gradient = np.where(blocked, 0, (up - down) / (2 * step))
    curvature = np.zeros((len(rows), k, k))
    cross = up[:, first] + up[:, second] - change[:, 2 * k :]
    usable = np.isfinite(cross) & ~blocked[:, first] & ~blocked[:, second]
    curvature[:, second, first] = np.where(usable, cross, 0) / step**2
    shrink = np.where(np.isfinite(bend), clipped(np.abs(bend) / step**2, 1, 1e8), 100)
    curvature[:, range(k), range(k)] = np.where(blocked, shrink, bend / step**2)

    values, vectors = np.linalg.eigh(clipped(curvature, -1e200, 1e200))
    scales = 1 / np.sqrt(np.maximum(np.abs(values), _MOST_GROWTH**-2))
    whitening = vectors * scales[:, None]
    bases = bases @ whitening
    move = (gradient[:, None] @ whitening)[:, 0]
    length = np.sqrt((move**2).sum(axis=1))
    is_round = ((values > 0.4) & (values < 2.5)).all(axis=1) & ~blocked.any(axis=1)
    arrived = is_round & (length < np.maximum(within, np.sqrt(noise[:, 0])))

    tried = multiples[:1] if (length < 0.3).all() and is_round.all() else multiples
    ahead = points[:, None] + tried[:, None] * (bases @ move[..., None]).transpose(0, 2, 1)
    reached, in_range = np.full(ahead.shape[:2], -np.inf), (np.abs(ahead) <= density.range).all(2)
    reached[in_range] = density(ahead[in_range])
    candidates = np.concatenate([points[:, None], ahead, around], axis=1)
    heights = np.concatenate([logs[:, None], reached, logs[:, None] + change], axis=1)
    heights[(np.abs(candidates) > density.range).any(axis=2)] = -np.inf
    best = np.arange(len(rows)), heights.argmax(axis=1)
    state.points[rows], state.logs[rows] = candidates[best], np.maximum(heights[best], logs)
    sound = (np.abs(bases) < 1e120).all(axis=(1, 2))
    state.bases[rows[sound]] = bases[sound]
    state.converged[rows] = arrived
