"""A spec's names: each has one owner, and none depends on itself."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from bayesspec.errors import KeyPath, Problem, did_you_mean, error
from bayesspec.model.dataset import Dataset
from bayesspec.model.mentions import mentioned
from bayesspec.spec import Spec


def name_problems(spec: Spec, dataset: Dataset) -> list[Problem]:
    problems = []
    sections: dict[KeyPath, Any] = {
        ("prior",): spec.prior,
        ("sampling_model",): spec.sampling_model,
        ("define",): spec.define,
        ("report", "predict"): spec.report.predict,
    }
    supplied = {name for s in dataset.supplies[: dataset.fitted] for name in s.table.names}
    owners: dict[str, KeyPath] = {}
    for section, entries in sections.items():
        for name in entries:
            owner, cause = owners.setdefault(name, section), None
            if not name.isidentifier():
                cause = "is not a name: use letters, digits and underscores"
            elif owner != section and (owner, section) != (("sampling_model",), ("define",)):
                cause = f"is in both {owner[-1]} and {section[-1]}"
            elif name in supplied and section != ("sampling_model",):
                cause = f"is in {section[-1]}, so it cannot also be given as data"
            if cause:
                problems.append(Problem("spec", f"{name} {cause}", (*section, name)))
    for key, spaces, owner_key, variables in (
        ("parameter_space", spec.parameter_space, "prior", spec.prior),
        ("sample_space", spec.sample_space, "sampling_model", spec.sampling_model),
    ):
        for name in spaces.keys() - variables.keys():
            message = f"{name} is not in {owner_key}{did_you_mean(name, variables)}"
            problems.append(Problem("spec", message, (key, name)))
    return problems


def parents_first(spec: Spec, observed: list[str]) -> tuple[list[str], list[str]]:
    """The order in which to compile the unknowns and definitions, and then the outcomes."""
    needs = {name: mentioned(entry) for name, entry in spec.define.items()}
    for name, entry in spec.prior.items():
        space = spec.parameter_space.get(name)
        needs[name] = mentioned([entry, space and [space.lower, space.upper]]) - set(observed)
    for name, entry in spec.sampling_model.items():
        if name not in observed:
            needs[name] = mentioned(entry)
    needs |= {name: mentioned(p.distribution) for name, p in spec.report.predict.items()}
    entries = spec.define | {name: spec.sampling_model[name] for name in observed}
    in_rows = {name: mentioned(entry, own_row=True) for name, entry in entries.items()}
    return _sorted(spec, needs), [name for name in _sorted(spec, in_rows) if name in observed]


def _sorted(spec: Spec, needs: dict[str, set[str]]) -> list[str]:
    graph = {name: sorted(needed & needs.keys()) for name, needed in needs.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as failure:
        cycle = failure.args[1][::-1]
        first = cycle[0]
        section = next(
            (key for key in ("define", "prior", "sampling_model") if first in getattr(spec, key)),
            "report",
        )
        hint = "state a bound between two parameters on one of them only"
        raise error(
            "spec",
            f"{first} depends on itself: {' needs '.join(cycle)}",
            (section, first),
            hint=hint if first in spec.parameter_space else None,
        ) from None
