"""Where the mass is when no maximum describes it, as in a funnel whose neck rises without end."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.target import Density

_WALKERS_PER_DIMENSION = 12
_FEWEST_STEPS, _MOST_STEPS = 20, 300


def wander(density: Density, starts: Array, logs: Array, rng: np.random.Generator) -> Array | None:
    """Rough draws, by differential evolution (ter Braak, 2006), with their log densities last.

    They only place a rule, so they need not have converged. None if they cost too much.
    """
    d = density.dimension
    count = _WALKERS_PER_DIMENSION * d + 32
    most = max(density.remaining // 4, 2 * _FEWEST_STEPS * count)
    steps = min(density.affordable(0.5, 0, most) // count, 30 * d, _MOST_STEPS)
    if steps < _FEWEST_STEPS or len(starts) < 2:
        return None
    chosen = np.resize(np.argsort(-logs), count)
    points, logs = starts[chosen], logs[chosen]
    draws = []
    for step in range(steps):
        differences = points[rng.permutation(count)] - points[rng.permutation(count)]
        moving = rng.random((count, d)) < rng.uniform(1 / d, 1.5, (count, 1))
        sizes = np.exp(rng.uniform(-3, 0.7, (count, 1))) / np.sqrt(d) * 2
        proposed = points + sizes * moving * differences
        heights = density(proposed)
        accepted = heights - logs > np.log(rng.random(count))
        points[accepted], logs[accepted] = proposed[accepted], heights[accepted]
        if step < steps // 2:
            # Stragglers far below the rest would take too long to arrive by themselves.
            lost = np.flatnonzero(logs < np.median(logs) - 30 * d - 30)
            leaders = rng.choice(np.flatnonzero(logs >= np.median(logs)), len(lost))
            points[lost], logs[lost] = points[leaders], logs[leaders]
        elif step % 5 == 0:
            draws.append(np.column_stack([points, logs]))
    return np.concatenate(draws)
