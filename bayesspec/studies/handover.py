"""What a result says about its parameters so that a later spec can take them as priors.

Summaries are marginal, and a table holds only numbers. So an entry of `model.parameter_space`
may add `dependence_group`, shared by parameters that are not independent after the data, and
`form`, the closed form with each number replaced by the path of the column that holds it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import MOST_ELEMENTS, element_names
from bayesspec.errors import SpecError
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Name
from bayesspec.model.axes import label_of
from bayesspec.model.bind import Records
from bayesspec.model.inputs import Groups
from bayesspec.posterior.law import Law
from bayesspec.posterior.steps import Closed, Forward
from bayesspec.solvers.fit import Fit, fit, route, solver_name
from bayesspec.studies.diagnostics import record_paths
from bayesspec.studies.grouping import check_sources
from bayesspec.studies.keys import keys_of

Notes = dict[str, dict[str, Any]]  # by parameter
# These follow from the `mean` and `sd` that every table has.
FROM_MOMENTS = ("Beta", "Gamma", "Normal", "Dirichlet")
RECORDS_TRIED = 20
MOST_VALUE_COLUMNS = 200


def map_numbers(form: Any, change: Callable[[str, Any], Any], path: str = "distribution") -> Any:
    """A described distribution with each argument changed, given its dotted path."""
    if isinstance(form, dict):
        return {
            key: own if key == "family" else map_numbers(own, change, f"{path}.{key}")
            for key, own in form.items()
        }
    if isinstance(form, list):
        return [map_numbers(own, change, f"{path}.{k}") for k, own in enumerate(form)]
    return change(path, form)


def leaves(form: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    map_numbers(form, found.__setitem__)
    return found


def notes_on(fitted: Fit, in_table: bool = False) -> Notes:
    notes: Notes = {name: {"dependence_group": k} for name, k in _groups(fitted).items()}
    for name, variable in fitted.joint.unknowns.items():
        is_tabled = in_table or len(variable.elements or ()) > MOST_ELEMENTS
        if variable.role == "parameter" and (is_tabled or variable.dist.family == "Dirichlet"):
            with suppress(SpecError):
                if form := _form(fitted, name):
                    notes.setdefault(name, {})["form"] = form
    return notes


def _links(fitted: Fit) -> Iterator[frozenset[str]]:
    planned = fitted.solved.plan
    yield from (table.names for table in planned.tables)
    yield from (frozenset((*c.problem.unknowns, *c.switches)) for c in planned.components)
    for name, dist in planned.forward.items():
        # Elements that were solved one by one are gathered again, and stay unrelated.
        if (
            planned.unknowns[name].role == "parameter"
            and dist.names <= fitted.joint.unknowns.keys()
        ):
            yield dist.names | {name}


def _groups(fitted: Fit) -> dict[str, int]:
    group: dict[str, set[str]] = {}
    for names in _links(fitted):
        largest = max((group.get(name, set()) for name in names), key=len, default=set())
        for name in names - largest:
            joining = group.get(name, {name})
            largest |= joining
            group |= dict.fromkeys(joining, largest)
    parameters = {n: v for n, v in fitted.joint.unknowns.items() if v.role == "parameter"}
    numbers: dict[int, int] = {}
    found = {}
    for name, variable in parameters.items():
        own = group.get(name, {name})
        step = fitted.solved.steps.get(name)
        is_coupled = variable.elements and (len(own) > 1 or not isinstance(step, Closed | Forward))
        if is_coupled or len(own & parameters.keys()) > 1:
            found[name] = numbers.setdefault(id(group.setdefault(name, own)), len(numbers) + 1)
    return found


def _form(fitted: Fit, name: str) -> dict[str, Any] | None:
    posterior, variable = fitted.posterior, fitted.joint.unknowns[name]
    if variable.labels:
        return {"family": "Table", "values": list(variable.labels)}
    if posterior.network and name in posterior.network.domains:
        values = posterior.network.domains[name]
        is_whole = len(values) <= MOST_VALUE_COLUMNS and np.isfinite(posterior.ranges[name]).all()
        return (
            {"family": "Table", "values": list(map(label_of, values.tolist()))}
            if is_whole
            else None
        )
    closed = Law(posterior, select(Name(name), np.zeros(1, np.intp), posterior.sizes)).closed
    if not (described := closed and closed.describe()):
        return None
    if variable.dist.family == "Dirichlet":
        return {"family": "Dirichlet"}
    if described["family"] in FROM_MOMENTS:
        return {"family": described["family"]}
    form: dict[str, Any] = map_numbers(
        described, lambda path, x: None if np.isinf(x).all() else path
    )
    return form


def notes_on_records(job: Job) -> Notes:
    """From the first record that has data. A reader checks each record against its interval."""
    with suppress(SpecError):
        check_sources(job, source := keys_of(job.spec, job.dataset).source)
        for row in range(min(len(job.dataset.supplies[source].table.rows), RECORDS_TRIED)):
            with suppress(SpecError):
                joint = job.bound(Records(groups=Groups(source, np.array([[row]]))))
                if not all(observed for observed, _ in joint.counts.values()):
                    continue
                if solver_name(route(joint, job.settings)) == "grid":
                    break
                return notes_on(fit(joint, job.settings), in_table=True)
    return {}


def with_needed_columns(job: Job, notes: Notes) -> list[str] | None:
    """The default columns of `for_each`, if they must be extended to hold each closed form."""
    extra = []
    for name, note in notes.items():
        form, quantity = note.get("form", {}), job.model.parameters[name]
        if form.get("family") == "Table":
            fields = [] if quantity.labels else [f"probabilities[{x}]" for x in form["values"]]
        else:
            fields = list(filter(None, leaves(form).values()))
        extra += [f"posterior.{own}.{x}" for own in element_names(name, quantity) for x in fields]
    is_default = not job.spec.report.track and not any(
        space.per for space in job.spec.parameter_space.values()
    )
    return [*record_paths(job), *extra] if extra and is_default else None
