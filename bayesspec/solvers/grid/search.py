"""The search for every local maximum that may hold mass."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from bayesspec.arrays import Array, distinct
from bayesspec.solvers.grid.climb import Climbers, climb, separations
from bayesspec.solvers.grid.survey import peaks_of, subdivided, surveyed
from bayesspec.solvers.grid.target import Density, impossible, spread_evenly

ROUNDS = 80
NEGLIGIBLE = 25.0  # log mass below the heaviest mode

_MOST_SEARCHES = 6
_VALLEY_STOPS = np.array([0.05, 0.25, 0.5, 0.75])
_MOST_SIGHTED = 160  # climbers at once, times the square of the dimension
_MOST_CROSSED = 160  # modes
_WORTH_CROSSING = 16.0  # log density below the highest mode


def search(density: Density, starts: Array, logs: Array, rng: np.random.Generator) -> Climbers:
    """Climb from the starts, then from variations on what they found, while that finds more."""
    d = density.dimension
    scales = _first_scales(density, starts)
    each = 8 * (d * (d + 3) // 2 + 8)  # evaluations in a typical climb
    # Up to 16 climbers if they are cheap, and at least two however costly.
    count = max(density.searchable(0.02, 0, 16 * each), density.affordable(2, 2 * each, 5 * each))
    count //= each
    # The highest starts tend to share a basin, so half are taken at random.
    ranked = np.argsort(-logs)
    queue = np.append(ranked[: count // 2], rng.permutation(ranked[count // 2 :]))

    def ascend(points: Array, heights: Array, known: Climbers | None) -> Climbers:
        bases = np.eye(d) * np.maximum(scales, 1e-6 * np.abs(points))[:, None]
        if known is not None:
            points, heights = np.concatenate([known.points, points]), np.append(known.logs, heights)
            bases = np.concatenate([known.bases, bases])
        return climb(density, points, heights, bases, rounds=ROUNDS, merge=True)

    found = ascend(starts[queue[:count]], logs[queue[:count]], None)
    if density.is_gentle and not _is_unsurprising(found, starts):
        density.is_gentle = False
        return search(density, starts, logs, rng)
    queue, known = queue[count:], 1
    for attempt in range(_MOST_SEARCHES):
        if attempt and density.evaluations > density.budget / 3:
            break
        modes = _count_massive(found)
        tested = queue[: density.affordable(0.01, 4, 400)]
        chosen = tested[_across_a_valley(density, found, starts[tested], logs[tested])][:count]
        if modes > known:
            chosen = np.union1d(chosen, queue[:count])
        points, heights = _variations(density, found, starts, rng, count)
        if not len(points) + len(chosen):
            break
        queue, known = queue[~np.isin(queue, chosen)], modes
        points, heights = np.concatenate([points, starts[chosen]]), np.append(heights, logs[chosen])
        found = ascend(points, heights, found)
        if _count_massive(found) <= known:
            break
    return _with_crosses(density, _with_peaks_in_sight(density, found, starts, count))


def _is_unsurprising(found: Climbers, starts: Array) -> bool:
    """One peak, well among the starts. A conflict of prior and data may be settled in many ways."""
    shares = (starts < found.points[0]).sum(axis=0) / len(starts)
    return len(found.logs) == 1 and bool(found.converged[0]) and np.abs(shares - 0.5).max() < 0.45


def _joined(
    density: Density, found: Climbers, points: Array, logs: Array, bases: Array
) -> Climbers:
    return climb(
        density,
        np.concatenate([found.points, points]),
        np.append(found.logs, logs),
        np.concatenate([found.bases, bases]),
        rounds=ROUNDS,
        merge=True,
    )


def _with_crosses(density: Density, found: Climbers) -> Climbers:
    """Give each mode one coordinate of another: k separate ambiguities make 2^k modes."""
    d, last = density.dimension, density.evaluations + density.budget // 4
    while (known := _count_massive(found)) > 1:
        modes = found[found.converged & (found.logs > found.logs.max() - NEGLIGIBLE)]
        sds = np.sqrt((modes.bases**2).sum(axis=2))
        crosses, parents = [], []
        for j in range(d):
            cells = np.round(modes.points[:, j] / (2 * np.median(sds[:, j])))
            values = modes.points[np.sort(np.unique(cells, return_index=True)[1])[:8], j]
            parent, chosen = np.nonzero(
                np.abs(values - modes.points[:, j, None]) > 2 * sds[:, j, None]
            )
            crosses.append(np.where(np.arange(d) == j, values[chosen, None], modes.points[parent]))
            parents.append(parent)
        points, bases = np.concatenate(crosses), modes.bases[np.concatenate(parents)]
        logs = density(points)
        new = np.flatnonzero(logs > found.logs.max() - _WORTH_CROSSING)
        new = new[_across_a_valley(density, found, points[new], logs[new])]
        new = new[np.argsort(-logs[new], kind="stable")][: 2 * _MOST_CROSSED]
        if not len(new):
            break
        if known > _MOST_CROSSED or density.evaluations > last:
            density.unsurveyed |= bool(logs[new[0]] > found.logs.max() - _WORTH_CROSSING / 2)
            break
        new = new[~np.tril(separations(points[new], points[new], bases[new]) < 1.5, -1).any(axis=1)]
        found = _joined(density, found, points[new], logs[new], bases[new])
        if _count_massive(found) <= known:
            break
    return found


def _with_peaks_in_sight(density: Density, found: Climbers, starts: Array, count: int) -> Climbers:
    """Climb from the peaks on each axis through the highest mode: no start need be near them."""
    d = density.dimension
    most = density.affordable(0.1, count, max(count, _MOST_SIGHTED // d**2))
    for _ in range(_MOST_SEARCHES):
        best = found[found.logs.argmax(axis=0, keepdims=True)]
        points, logs, widths = map(
            np.concatenate, zip(*_sighted(density, best, starts), strict=True)
        )
        order = np.argsort(-logs, kind="stable")
        for first in range(0, min(len(order), 4 * most), most):
            batch = order[first : first + most]
            batch = batch[separations(points[batch], found.points, found.bases).min(axis=0) > 2]
            if not len(batch):
                continue
            known = _count_massive(found), found.logs.max()
            bases = np.eye(d) * widths[batch, None]
            found = _joined(density, found, points[batch], logs[batch], bases)
            if _count_massive(found) <= known[0] and found.logs.max() < known[1] + 1:
                break
        if found.logs.max() < best.logs[0] + 1:
            break
    return found


def _sighted(density: Density, mode: Climbers, starts: Array) -> Iterator[tuple[Array, ...]]:
    """For each axis through the mode: its other peaks, their log densities and rough widths."""
    d, point = density.dimension, mode.points[0]
    size = density.searchable(0.003 / d, 12, 1200 // d)
    marks = [distinct(spread_evenly(np.sort(column), size)) for column in starts.T]
    lines = [subdivided(own, size // len(own)) for own in marks]
    lines = [distinct(np.concatenate([own, point[j, None]])) for j, own in enumerate(lines)]

    def points(axis: int, positions: Array) -> Array:
        return np.where(np.arange(d) == axis, positions[:, None], point)

    everywhere = np.concatenate([points(j, line) for j, line in enumerate(lines)])
    heights = density(everywhere)
    density.sighted = everywhere, heights
    for j, logs in enumerate(np.split(heights, np.cumsum([len(line) for line in lines])[:-1])):
        along = partial(lambda axis, u: density(points(axis, u)), j)
        line, logs = surveyed(density, along, lines[j], logs, lines[j])
        peaks = peaks_of(logs)
        peaks = peaks[np.abs(line[peaks] - point[j]) > np.abs(mode.bases[0, j]).max() / 2]
        widths = np.tile(np.abs(mode.bases[0]).max(axis=1), (len(peaks), 1))
        widths[:, j] = np.minimum(widths[:, j], line[peaks + 1] - line[peaks - 1])
        yield points(j, line[peaks]), logs[peaks], widths


def _across_a_valley(density: Density, found: Climbers, points: Array, logs: Array) -> Array:
    """Whether the density dips on the way from each point to its nearest mode (Ursem, 1999)."""
    nearest = found.points[separations(points, found.points, found.bases).argmin(axis=0)]
    between = density(points + _VALLEY_STOPS[:, None, None] * (nearest - points))
    highest_so_far = np.maximum.accumulate(np.vstack([logs, between[:-1]]), axis=0)
    return (between < highest_so_far - 0.01).any(axis=0)


def _count_massive(found: Climbers) -> int:
    return int((found.converged & (found.logs > found.logs.max() - NEGLIGIBLE)).sum())


def feasible_starts(density: Density, rng: np.random.Generator) -> tuple[Array, Array]:
    given = density.target.starts
    given = np.clip(given[np.isfinite(given).all(axis=1)], -density.range, density.range)
    if not len(given):
        given = np.zeros((1, density.dimension))
    starts = spread_evenly(given, density.affordable(0.05, 12 * density.dimension, 1000))
    if len(starts) < 8:
        jitter = rng.standard_normal((8, density.dimension)) * _first_scales(density, starts)
        starts = np.concatenate([starts, starts[0] + 2 * jitter])
    # Hints repeat themselves, and two climbers from one place find no more than one.
    starts = np.array(list(dict.fromkeys(map(tuple, starts.tolist()))))
    logs = density(starts)
    for _ in range(4):
        if logs.max() > -np.inf:
            return starts[logs > -np.inf], logs[logs > -np.inf]
        # Recombine the starts' coordinates, and throw them by every order of magnitude.
        shape = density.affordable(0.5, 100, 20_000), density.dimension
        mixed = np.take_along_axis(given, rng.integers(len(given), size=shape), axis=0)
        sizes = rng.uniform(-1, 1, (shape[0], 1)) + rng.uniform(-0.2, 0.2, shape)
        throws = np.where(density.logarithmic, 40**sizes, 1e12**sizes) * rng.standard_normal(shape)
        starts = np.concatenate([given, mixed + throws * (rng.random(shape) < 0.7)])
        logs = density(starts)
    raise impossible()


def _first_scales(density: Density, starts: Array) -> Array:
    ordered = np.sort(starts, axis=0)
    spread = ordered[3 * len(starts) // 4] - ordered[len(starts) // 4]
    spread = np.where(spread > 0, spread, np.where(starts[0] != 0, np.abs(starts[0]), 1))
    return np.where(density.logarithmic, np.minimum(spread, 1), spread / 3)


@lru_cache(maxsize=32)
def _symmetries(logarithmic: tuple[bool, ...]) -> tuple[Array, Array]:
    """Orders of the coordinates with two swapped, and signs with one, two or all flipped."""
    d = len(logarithmic)
    first, second = np.triu_indices(d, 1)
    swaps = np.tile(np.arange(d), (len(first), 1))
    swaps[range(len(first)), first], swaps[range(len(first)), second] = second, first
    flips = 1 - 2 * np.eye(d)
    every = [-np.ones(d), np.where(logarithmic, 1, -1)]
    return swaps, np.concatenate([flips, flips[first] * flips[second], every])


def _variations(
    density: Density, found: Climbers, starts: Array, rng: np.random.Generator, most: int
) -> tuple[Array, Array]:
    """Mirror images and relabellings of the modes that are too high for any known one."""
    d = density.dimension
    modes = found.points[np.argsort(-found.logs)[:4]]
    swaps, signs = _symmetries(density.target.logarithmic)
    tries = density.searchable(1e-3, 0, 200)
    mode, axis, start = (rng.random((3, tries)) * [[len(modes)], [d], [len(starts)]]).astype(int)
    moved = np.where(np.arange(d) == axis[:, None], starts[start], modes[mode])
    points = np.concatenate(
        [modes[:, swaps].reshape(-1, d), (modes[:, None] * signs).reshape(-1, d), moved]
    )
    logs = density(points)
    apart = separations(points, found.points, found.bases)
    # Even a Cauchy peak falls this fast.
    explained = (found.logs[:, None] - np.log1p(apart**2 / 2) + 0.5).max(axis=0)
    surprising = np.flatnonzero((logs > explained) & (logs > found.logs.max() - NEGLIGIBLE))
    chosen = surprising[np.argsort(-logs[surprising])[:most]]
    return points[chosen], logs[chosen]
