"""`sensitivity: auto`: each number in the priors, nudged each way in turn."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job, with_values
from bayesspec.errors import SpecError
from bayesspec.expressions.show import show
from bayesspec.expressions.tree import Expr
from bayesspec.model.arguments import Argument, arguments
from bayesspec.model.bind import Records, bind
from bayesspec.model.compile import fixed_number
from bayesspec.studies.sweeps import Sweep
from bayesspec.studies.table import Table, tabulate

MOST_HALVINGS = 10
SCALE = "prior_scale_"
LOCATIONS = ("location", "log_mean", "logit_mean")
SCALES = {"sd": 1, "scale": 1, "log_sd": 1, "logit_sd": 1, "variance": 0.5, "precision": -0.5}


def _nudged(name: str, argument: Argument, job: Job) -> list[float]:
    value = fixed_number(job.spec, job.dataset, argument.value)
    if value is None or argument.call == "Fixed":
        return []
    key, siblings = argument.name.rpartition(".")[2].partition("[")[0], argument.siblings or {}
    if key in LOCATIONS or (argument.call, key) == ("Normal", "mean"):
        spread = next(own for own in SCALES if own in siblings)
        scale = _typical(siblings[spread], job)
        step = scale ** SCALES[spread] if scale else max(abs(value), 1)
        targets = [value - step, value + step]
    else:
        targets = [value / 2, value * 2] if value else []
    moved = [x for end in targets for x in islice(_valid(job, name, _shortened(value, end)), 1)]
    return moved if len(moved) == 2 else []


def _typical(scale: Expr, job: Job) -> float | None:
    """A scale's value, or its posterior median where it depends on parameters."""
    if (value := fixed_number(job.spec, job.dataset, scale)) is not None:
        return value
    spec = job.spec.model_copy(update={"define": job.spec.define | {SCALE: show(scale)}})
    path = f"posterior.{SCALE}.median"
    median = tabulate(Job(spec, job.dataset), Records(), [path]).columns[path][0]
    return float(f"{median:.3g}") if median > 0 else None


def _shortened(start: float, target: float) -> Iterator[float]:
    """The target, then values ever nearer: 0.7 of a whole cannot double, nor 5 trials halve."""
    yield target
    for halvings in range(MOST_HALVINGS + 1):
        move = (target - start) / 2**halvings
        yield float(f"{start + move:.12g}")
        if start % 1 == 0:
            yield start + math.copysign(math.ceil(abs(move)), move)


def _valid(job: Job, name: str, values: Iterable[float]) -> Iterator[float]:
    """Those that leave a prior, whatever the data then makes of it."""
    for value in dict.fromkeys(values):
        own = Job(with_values(job.spec, {name: repr(value)}), job.dataset)
        with suppress(SpecError):
            priors = {
                key: v
                for key, v in own.model.variables.items()
                if v.role in ("parameter", "latent")
            }
            bind(own.model.model_copy(update={"variables": priors}), own.dataset, Records())
            yield value


def auto_table(job: Job, paths: list[str]) -> tuple[dict[str, Sequence[Any]], Table]:
    changes = [
        (f"{name}.{argument.name}", values)
        for name, entry in job.spec.prior.items()
        for argument in arguments(entry)
        if (values := _nudged(f"{name}.{argument.name}", argument, job))
    ]
    table = Table(2 * len(changes))
    for k, (name, values) in enumerate(changes):
        table.place(
            np.array([2 * k, 2 * k + 1]), Sweep(job, [name]).table({name: np.array(values)}, paths)
        )
    names = [name for name, values in changes for _ in values]
    return {"changed": names, "value": [x for _, values in changes for x in values]}, table
