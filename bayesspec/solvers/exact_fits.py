"""Refuse normal data that the model fits exactly, where the sd's posterior collapses to zero.

The grid cannot see that: rounding leaves a residual, and with it a false peak at a tiny sd.
"""

from collections.abc import Iterator

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Expr
from bayesspec.solvers.conjugate.terms import as_normal
from bayesspec.solvers.numeric import Density

LOG_SHARES = np.log([1e-6, 1e-9, 1e-12])  # of the sd to the data, down to near its rounding
FAR = np.array([-40.0, -30.0, 40.0, 30.0])  # coordinates at which an sd is a power of its parameter


def refuse_exact_fit(density: Density) -> None:
    if any(block.numerical for block in density.blocks):  # a probe would mislead their rules
        return
    observed = [(block, own) for block in density.blocks for own in block.factors if own.observed]
    for factor in (own for block, own in observed if not block.leaves_residual(own)):
        if (normal := as_normal(factor)) is None or normal[0].names:
            continue
        value, _, sd = normal
        for name in sorted(sd.names) if sd.names <= density.unknowns.keys() else ():
            for points in _descents(density, name, sd, np.abs(evaluate(value, {}))):
                first, second = np.diff(density(points))
                is_power = abs(second - first) < 0.01 + first / 1000
                if is_power and first > -1e-5:  # it does not fade as the sd falls
                    message = (
                        f"the posterior of {name} is improper: the model fits {factor.name} "
                        "exactly, so its sd collapses to zero"
                    )
                    hint = f"fix {name}, or give it a prior that keeps the sd away from zero"
                    raise error(
                        "improper_posterior", message, density.unknowns[name].path, hint=hint
                    )


def _descents(density: Density, name: str, sd: Expr, sizes: Array) -> Iterator[Array]:
    """For each way in which the parameter can take the sd to zero, points at LOG_SHARES."""
    coordinates, start = density.coordinates, density.target.starts[0]
    columns = coordinates.axes[name].columns
    for column in range(columns.start, columns.stop):
        is_moved = np.arange(len(start)) == column
        sds = evaluate(sd, coordinates.values(np.where(is_moved, FAR[:, None, None], start)))
        logs = np.log(np.fmin.reduce(sds / sizes, axis=-1, initial=np.inf)).reshape(2, 2)
        for (outer, inner), (far, near) in zip(logs, FAR.reshape(2, 2), strict=True):
            if -np.inf < outer < inner - 1:
                places = near + (LOG_SHARES - inner) * (far - near) / (outer - inner)
                yield np.where(is_moved, places[:, None], start)
