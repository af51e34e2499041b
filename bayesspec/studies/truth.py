"""The parameters that a simulation takes to be true: fixed by hand, or drawn."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Constant
from bayesspec.model.axes import brief_list, positions_among
from bayesspec.model.bind import Joint, Records, bind
from bayesspec.model.compile import fixed_number
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import ranges_of
from bayesspec.posterior.draws import draw
from bayesspec.solvers.fit import fit


def parameter_of(key: str) -> str:
    return key.partition("[")[0]


def true_values(
    job: Job, fixed: Mapping[str, str], posterior: bool, rng: np.random.Generator
) -> dict[str, Array]:
    """Each shaped (1, element). The others are drawn given those that are fixed."""
    kept = {name: v for name, v in job.model.variables.items() if posterior or v.value is None}
    joint = bind(job.model.model_copy(update={"variables": kept}), job.dataset, Records())
    unknowns, ranges = dict(joint.unknowns), ranges_of(joint.unknowns)
    for name in dict.fromkeys(map(parameter_of, fixed)):
        own = {key: text for key, text in fixed.items() if parameter_of(key) == name}
        value = _checked(unknowns[name], _value(job, unknowns[name], own), ranges[name])
        dist = Dist(family="Fixed", args={"value": Constant(value)})
        unknowns[name] = unknowns[name].model_copy(update={"dist": dist, "discrete": False})
    joint = replace(joint, unknowns=unknowns)
    return _drawn(job, joint, rng)


def _drawn(job: Job, joint: Joint, rng: np.random.Generator) -> dict[str, Array]:
    try:
        drawn = draw(
            fit(joint, replace(job.settings, name="auto")).posterior, job.spec.prior, 1, rng
        )
    except SpecError as failure:
        if joint.observations or failure.problems[0].code != "improper_posterior":
            raise
        path = failure.problems[0].path
        message = "nothing can be drawn from an improper prior"
        raise error("spec", message, path, hint="fix it with --set, or use --posterior") from None
    return {name: drawn[name][0] for name in job.spec.prior}


def _value(job: Job, variable: Variable, texts: Mapping[str, str]) -> Array:
    name, elements = variable.name, variable.elements
    values = np.full(len(elements or "1"), np.nan)
    for key, text in sorted(texts.items(), key=lambda pair: pair[0] != name):
        if variable.labels:
            label = text if text in variable.labels else text.strip("\"'")
            numbers: list[float | None] = [positions_among((label,), variable.labels, name)[0]]
        else:
            node = parse(text)
            items = node.args if isinstance(node, Call) and node.op == "[list]" else [node]
            numbers = [fixed_number(job.spec, job.dataset, item) for item in items]
        label = key[len(name) + 1 : -1].strip("\"'")
        if key != name and not elements:
            raise error("spec", f"{name} has no elements, so {key} cannot be set", variable.path)
        chosen = (
            positions_among((label,), elements or (), name) if key != name else range(len(values))
        )
        if None in numbers or len(numbers) not in (1, len(chosen)):
            wanted = f"a number, or a list of {len(chosen)}" if len(chosen) > 1 else "a number"
            raise error("spec", f"{key} must be set to {wanted}, not {text}", variable.path)
        values[list(chosen)] = numbers
    if elements and (
        unset := tuple(x for x, v in zip(elements, values, strict=True) if np.isnan(v))
    ):
        message = f"{name} is set for some elements, but not for {brief_list(unset)}"
        raise error("spec", message, variable.path, hint=f"--set {name}=VALUE covers the rest")
    return values


def _checked(variable: Variable, values: Array, ends: tuple[float, float]) -> Array:
    listed = variable.dist.values
    if not ((values >= ends[0]) & (values <= ends[1]) & np.isfinite(values)).all():
        why = f"lie between {ends[0]:g} and {ends[1]:g}"
    elif listed is not None and not np.isin(values, listed).all():
        why = f"be one of {brief_list(tuple(f'{x:g}' for x in listed))}"
    elif variable.dist.family == "Dirichlet" and abs(values.sum() - 1) > 1e-9:
        why = "sum to 1"
    else:
        return values
    raise error("spec", f"{variable.name} must {why}", variable.path)
