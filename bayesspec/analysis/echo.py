"""The model as it was understood, for the result."""

import math
from typing import Any

from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.model.bind import Joint
from bayesspec.model.ir import Model, Variable
from bayesspec.model.support import is_count, ranges_of, support
from bayesspec.spec import Cases, Space, Spec

MOST_SHOWN = 1000


def _written(entry: Any) -> Any:
    if isinstance(entry, Cases):
        return entry.model_dump()
    return " ".join(entry.split()) if isinstance(entry, str) else entry


def _space(
    variable: Variable, given: Space | None, joint: Joint, ranges: dict[str, Range]
) -> dict[str, Any]:
    space: dict[str, Any] = {}
    dist = joint.unknowns[variable.name].dist if variable.name in joint.unknowns else variable.dist
    values = variable.labels or variable.allowed or dist.values
    if values and len(values) <= MOST_SHOWN:
        space["values"] = list(values)
    else:
        whole = variable.whole_numbers or (variable.discrete and is_count(dist))
        space["type"] = (given and given.type) or ("integer" if whole else "real")
        declared = variable.lower, variable.upper
        for side, (key, end) in enumerate(zip(("lower", "upper"), support(dist), strict=True)):
            if declared[side] is not None and variable.role != "observed":
                space[key] = getattr(given, key)
            elif math.isfinite(
                limit := value_range(fold(declared[side] or end, joint.known), ranges)[side]
            ):
                space[key] = limit
    if given and (given.per or given.predictors):
        space |= {"per": given.per} if given.per else {"predictors": given.predictors}
    if variable.elements and len(variable.elements) <= MOST_SHOWN:
        space["elements"] = list(variable.elements)
    return space


def echo(spec: Spec, model: Model, joint: Joint) -> dict[str, Any]:
    ranges = ranges_of(joint.unknowns)

    def spaces(names: dict[str, Any], given: dict[str, Space]) -> dict[str, Any]:
        return {
            name: _space(model.variables[name], given.get(name), joint, ranges) for name in names
        }

    prior = {name: _written(entry) for name, entry in spec.prior.items()}
    for name, fitted in model.elicited.items():
        if name in prior and isinstance(prior[name], str):
            prior[name] += f" = {fitted}"
    return {
        "sample_space": spaces(spec.sampling_model, spec.sample_space),
        "parameter_space": spaces(spec.prior, spec.parameter_space),
        "prior": prior,
        "sampling_model": {name: _written(entry) for name, entry in spec.sampling_model.items()},
    }
