"""`sensitivity: auto`: each number in the priors, nudged each way in turn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.expressions.tree import Expr
from bayesspec.model.arguments import Argument, arguments
from bayesspec.model.compile import fixed_number
from bayesspec.studies.sweeps import Sweep
from bayesspec.studies.table import Table

LOCATIONS = ("location", "log_mean", "logit_mean")
SCALES = {"sd": 1, "scale": 1, "log_sd": 1, "logit_sd": 1, "variance": 0.5, "precision": -0.5}


def _nudged(argument: Argument, job: Job) -> list[float]:
    def value_of(expr: Expr) -> float | None:
        return fixed_number(job.spec, job.dataset, expr)

    if (value := value_of(argument.value)) is None or argument.call == "Fixed":
        return []
    key, siblings = argument.name.rpartition(".")[2], argument.siblings or {}
    if key in LOCATIONS or (argument.call, key) == ("Normal", "mean"):
        name = next(name for name in SCALES if name in siblings)
        scale = value_of(siblings[name])
        step = scale ** SCALES[name] if scale else max(abs(value), 1)
        return [value - step, value + step]
    return [value / 2, value * 2] if value else []


def auto_table(job: Job, paths: list[str]) -> tuple[dict[str, Sequence[Any]], Table]:
    changes = [
        (f"{name}.{argument.name}", values)
        for name, entry in job.spec.prior.items()
        for argument in arguments(entry)
        if (values := _nudged(argument, job))
    ]
    table = Table(2 * len(changes))
    for k, (name, values) in enumerate(changes):
        table.place(
            np.array([2 * k, 2 * k + 1]), Sweep(job, [name]).table({name: np.array(values)}, paths)
        )
    names = [name for name, values in changes for _ in values]
    return {"changed": names, "value": [x for _, values in changes for x in values]}, table
