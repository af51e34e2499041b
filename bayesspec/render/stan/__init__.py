"""A model as a Stan program and its data: the way on for one that outgrows our solvers."""

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.errors import error
from bayesspec.render.stan.program import StanProgram, Writer

__all__ = ["StanProgram", "to_stan"]


def to_stan(job: Job, name: str) -> StanProgram:
    """Raises `unsupported` unless every parameter is continuous or Fixed."""
    if job.spec.for_each:
        hint = "remove for_each to export one group's model, or pool the groups with `per`"
        message = "for_each is many separate models, and a Stan program is one"
        raise error("unsupported", message, ("for_each",), hint=hint)
    with np.errstate(all="ignore"):
        return Writer(job.model, job.bound()).program(f"{name}, exported by bayesspec")
