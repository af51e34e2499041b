"""A model and its plan in words. Nothing is solved."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bayesspec.analysis.echo import echo
from bayesspec.analysis.job import Job
from bayesspec.expressions.tree import Constant
from bayesspec.model.axes import brief_list, label_of
from bayesspec.model.bind import Joint
from bayesspec.model.support import ranges_of
from bayesspec.render.notation import model_lines
from bayesspec.render.subject import Subject
from bayesspec.render.wording import counted
from bayesspec.result import Result
from bayesspec.solvers.coordinates import dimension_of
from bayesspec.solvers.fit import route, solver_name
from bayesspec.solvers.partition import Domains
from bayesspec.solvers.plan import plan
from bayesspec.solvers.problem import Component, Plan
from bayesspec.studies.grouping import grouping

MOST_CELLS = 64  # that are planned one by one


def explanation(job: Job, name: str) -> Iterator[str]:
    """Lines of text. A model that no solver takes is described before its refusal is raised."""
    yield name + (f": {job.spec.description.strip()}" if job.spec.description else "")
    if job.spec.for_each:
        groups = grouping(job)
        yield f"\nEach of {counted(len(groups), 'record')} is solved alone. The first:"
        first = job.dataset.supplies[groups.source].rows(groups.rows(0, 1))
        job = replace(job, dataset=job.dataset.with_supply(groups.source, first))
    joint = job.bound()
    yield from _model(job, joint)
    planned = route(joint, job.settings)
    yield f"\nPlan: {solver_name(planned)}"
    yield from _indented(_steps(planned))


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _model(job: Job, joint: Joint) -> Iterator[str]:
    counts = {
        name: {"observed": round(observed), "missing": round(missing)}
        for name, (observed, missing) in joint.counts.items()
    }
    fields = {"model": echo(job.spec, job.model, joint), "data": counts}
    unsolved = Result.model_validate({"name": "", "status": "ok", **fields})
    for heading, lines in model_lines(Subject(unsolved, {}, spec=job.spec)).items():
        yield f"\n{heading}"
        for line in lines:
            statement = " ".join(filter(None, (line.name, line.relation, line.text)))
            yield f"  {statement:<44}  {line.remark}".rstrip()
    if job.model.notes:
        yield "\nNotes"
        yield from _indented(message for _, message in job.model.notes)


def _steps(planned: Plan) -> Iterator[str]:
    if planned.finite:
        how = "enumeration" if len(planned.finite) == 1 else "variable elimination"
        yield f"{brief_list(tuple(planned.finite))}: discrete, so summed over exactly, by {how}"
    for component in planned.components:
        if component.by_cell:
            yield from _cells(component, planned)
        else:
            yield from _integrals(component)
    for name, dist in planned.forward.items():
        if planned.unknowns[name].role == "predicted":
            yield f"{name}: predicted from the posterior"
        elif dist.family == "Fixed":
            yield f"{name}: fixed"
        else:
            yield f"{name}: no data informs it, so it keeps its prior, given its parents"


def _integrals(component: Component) -> Iterator[str]:
    for block in component.blocks:
        how = "integrated out numerically" if block.numerical else "in closed form"
        parents = tuple(sorted(block.parents - block.steps().keys()))
        given = f", given {brief_list(parents)}" if parents else ""
        yield f"{brief_list(tuple(block.steps()))}: {how} ({block.method}){given}"
    if component.left:
        dimension = sum(map(dimension_of, component.left.values()))
        rule = {1: "Chebyshev panels", 2: "a lattice", 3: "a lattice"}.get(
            dimension, "Sobol points"
        )
        names = brief_list(tuple(component.left))
        yield f"{names}: on a grid in {counted(dimension, 'dimension')} ({rule})"
        yield from _indented(f"not conjugate: {reason}" for reason in component.reasons)
        if not component.switches:
            yield "  not a partition: what is left is continuous"


def _cells(component: Component, planned: Plan) -> Iterator[str]:
    """Cells that are planned alike are shown together."""
    names = component.switches
    factors = [*planned.tables, *component.problem.factors]
    domains = Domains(planned.finite, ranges_of(planned.unknowns), factors).values()
    alike: dict[tuple[str, ...], list[str]] = {}
    for cell in itertools.islice(itertools.product(*[domains[n] for n in names]), MOST_CELLS):
        known = dict(zip(names, map(Constant, cell), strict=True))
        steps = tuple(_steps(plan(component.problem.given(known))))
        shown = [
            f"{name} = {labels[int(x)] if (labels := planned.finite[name].labels) else label_of(x)}"
            for name, x in zip(names, map(float, cell), strict=True)
        ]
        alike.setdefault(steps, []).append(" and ".join(shown))
    for steps, cells in alike.items():
        more = f", and {counted(len(cells) - 3, 'more cell')}" if len(cells) > 3 else ""
        yield f"where {', '.join(cells[:3])}{more}:"
        yield from _indented(steps)
    if (left := math.prod(len(domains[name]) for name in names) - MOST_CELLS) > 0:
        yield f"and {counted(left, 'more cell')}, each planned when it is solved"
