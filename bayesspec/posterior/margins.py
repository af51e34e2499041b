"""How near an event comes to holding, and how much of it may have slipped between the lines."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.tree import Call, Expr, walk
from bayesspec.posterior.cloud import Cloud
from bayesspec.posterior.roots import gather
from bayesspec.posterior.sources import Part

MOST_CLAUSES = 24


def margin(event: Expr) -> Expr | None:
    """An expression that is positive just where the event holds."""
    if not isinstance(event, Call):
        return None
    if event.op in (">", ">=", "<", "<="):
        return event.args[0] - event.args[1] if ">" in event.op else event.args[1] - event.args[0]
    margins = [m for arg in event.args if (m := margin(arg)) is not None]
    if event.op not in ("and", "or", "not") or len(margins) < len(event.args):
        return None
    return (
        -margins[0] if event.op == "not" else Call("min" if event.op == "and" else "max", *margins)
    )


def missed_mass(part: Part, cloud: Cloud, inside: Array, level: int) -> Array | float:
    """A bound on the probability of small regions that no line has crossed.

    `inside` holds a position in each piece of each line.
    """
    line, missed = cloud.line, np.zeros(())
    assert line is not None
    if part.dimension < 2 or cloud.replicated or line.discrete:
        return 0.0
    slanted = [k for k in part.kinks if line.name is None or k.names > {line.name}]
    if not slanted or (len(part.kinks) == 1 and line.straight(slanted[0]) is not None):
        return 0.0
    clauses = [(node, m) for node in walk(part.expr) if (m := margin(node)) is not None]
    for clause, signed in clauses[:MOST_CLAUSES]:
        truth = line.along(clause)(inside)
        for side, inward in ((1, signed), (0, -signed)):
            is_seen = (truth == side).reshape(-1, *truth.shape[-3:]).any(axis=0)
            if not is_seen.all():
                missed = missed + np.where(is_seen, 0, _near_miss(part, cloud, inward, level))
    return missed


def _near_miss(part: Part, cloud: Cloud, inward: Expr, level: int) -> Array:
    """The weight of the line that comes closest, if it is closer than it is to its neighbours."""
    line = cloud.line
    assert line is not None
    scan, values = line.scan_for(inward, level)
    scan, values = np.broadcast_arrays(scan, np.fmax(values, -np.inf))
    peak = values.argmax(axis=0)[None]
    below = line.cdf(gather(scan, peak))
    heights, weights = (
        x.reshape(-1, *x.shape[-3:])
        for x in np.broadcast_arrays(
            gather(values, peak), cloud.weight * 2 * np.minimum(below, 1 - below)
        )
    )
    order = np.argsort(-heights, axis=0)[: 3 ** (part.dimension - 1)]
    closest, furthest = gather(heights, order)[[0, -1]]
    return np.where(closest - furthest > np.abs(closest), gather(weights, order[:1])[0], 0)
