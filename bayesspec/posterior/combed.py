"""Close nodes along a lattice's lines, for a group's effect in the neck of a funnel.

Where the groups' sd is small, an effect's cdf is nearly a step in their mean. Staggering the lines
keeps their errors at that step from adding up.
"""

import numpy as np

from bayesspec.posterior.grid import Lines, Nodes

_GOLDEN = 0.6180339887498949
_SLIGHT = 1e-10
_HEAVY_LINE = 3e-3


def combed(lines: Lines, teeth: float) -> Nodes:
    """With `teeth` nodes to each step of the lattice on heavy lines, and fewer on light ones."""
    line, weight = np.arange(len(lines.weights))[:, None], lines.weights[:, None]
    own = np.maximum(teeth * np.sqrt(np.minimum(weight / _HEAVY_LINE, 1)), 1)
    t = (np.arange(int(lines.edges[-1] * teeth)) + (line * _GOLDEN + 0.5) % 1) / own
    weights = lines.pdf(line, t) / own
    # Between a line's own nodes its density ripples, so those nodes say where it has mass.
    kept = np.minimum(*(lines.pdf(line, at(t)) for at in (np.floor, np.ceil))) * weight > _SLIGHT
    weights = np.where(kept, weights, 0)
    weights *= weight / np.maximum(weights.sum(axis=1, keepdims=True), _SLIGHT)
    points = lines.point(np.broadcast_to(line, t.shape)[kept], t[kept])
    return Nodes(points, weights[kept] / weights[kept].sum())
