"""The sensitivity tables of a spec, and a digest of each."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job, prepare
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, Warn, did_you_mean, error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.parse import PLAIN_NUMBER
from bayesspec.model.bind import Records
from bayesspec.model.ir import Dist, Model
from bayesspec.model.mentions import used_names
from bayesspec.spec import Power, Range, Scenario, Sensitivity, Spec
from bayesspec.studies.auto import auto_table
from bayesspec.studies.sweeps import Sweep
from bayesspec.studies.table import STATUSES, Table, tabulate, tracked
from bayesspec.studies.tipping import tipping_table

INCOMPARABLE = "evidence_not_comparable"
Inputs = dict[str, Sequence[Any]]


def _tables(job: Job) -> Mapping[str, Sensitivity | None]:
    return {"auto": None} if isinstance(job.spec.sensitivity, str) else job.spec.sensitivity


def _paths(job: Job, name: str, asked: Sensitivity | None) -> list[str]:
    others = [
        _scenario_model(job, scenario, ("sensitivity", name, "scenarios", label))
        for label, scenario in ((asked and asked.scenarios) or {}).items()
    ]
    if asked is not None and asked.track:
        return tracked(job.model, asked.track, ("sensitivity", name, "track"), *others)
    return tracked(job.model, job.spec.report.track, ("report", "track"), *others)


def check_tables(job: Job) -> None:
    """Every mistake that can be found before anything is solved."""
    tracked(job.model, job.spec.report.track or ["log_evidence"], ("report", "track"))
    for name, asked in _tables(job).items():
        _paths(job, name, asked)
        if asked is None:
            continue
        try:
            Sweep(job, [asked.tipping.vary] if asked.tipping else list(asked.vary or ()))
        except SpecError as failure:
            raise failure.at(
                ("sensitivity", name, "tipping" if asked.tipping else "vary")
            ) from None
        if asked.tipping:
            tracked(job.model, [asked.tipping.path], ("sensitivity", name, "tipping", "path"))


def sensitivity_fields(job: Job, warn: Warn) -> dict[str, Any]:
    tables, digests = {}, {}
    for name, asked in _tables(job).items():
        paths = _paths(job, name, asked)
        if asked is None:
            inputs, table = auto_table(job, paths)
        elif asked.tipping:
            inputs, table = tipping_table(job, asked.tipping, paths)
        elif asked.vary:
            inputs, table = _varied(job, asked.vary, paths, warn)
        elif asked.power:
            inputs, table = _powers(job, asked.power, paths, warn)
        else:
            inputs, table = _scenarios(job, asked.scenarios or {}, paths, warn)
        crossed = inputs.pop("#crossed", None)
        tables[name], digests[name] = table.records(inputs), _digest(table)
        for record, flag in zip(tables[name], crossed or (), strict=False):
            record["crossed"] = flag
        warn_of_failures(f"sensitivity.{name}", table, warn)
    return {"sensitivity": tables, "sensitivity_digest": digests} if tables else {}


def warn_of_failures(name: str, table: Table, warn: Warn) -> None:
    if table.messages:
        first = table.messages[min(table.messages)]
        warn(
            "failed_records",
            f"{len(table.messages)} of {table.size} records of {name} could not be solved: {first}",
        )
    if count := int((table.status == STATUSES.index("inaccurate")).sum()):
        warn(
            "inaccurate_records", f"{count} of {table.size} records of {name} missed the tolerance"
        )


def _digest(table: Table) -> dict[str, Any]:
    ranges, changes = {}, {}
    for path, column in table.columns.items():
        known = column[column.astype(bool) if column.dtype == object else np.isfinite(column)]
        if path.startswith("decisions.") and path.endswith(".best"):
            changes[path[len("decisions.") : -len(".best")]] = len(set(known.tolist())) > 1
        if column.dtype != object and len(known):
            ranges[path] = [float(known.min()), float(known.max())]
    return {"ranges": ranges, "decision_changes": changes}


def _points(axis: list[str] | Range) -> Array:
    if isinstance(axis, Range):
        even = (np.geomspace if axis.log else np.linspace)(axis.start, axis.stop, axis.steps)
        even[np.abs(even) < (not axis.log) * 1e-14 * np.abs(even).max()] = 0
        return np.array([float(f"{x:.12g}") for x in even.tolist()])
    return np.array(axis, dtype=float if all(map(PLAIN_NUMBER.fullmatch, axis)) else object)


def _shown(column: Array) -> list[Any]:
    if column.dtype == object:
        return [float(text) if PLAIN_NUMBER.fullmatch(text) else text for text in column]
    is_whole = (column % 1 == 0).all() and np.abs(column).max() < 1e15
    return list((column.astype(np.int64) if is_whole else column).tolist())


def _varied(
    job: Job, axes: Mapping[str, list[str] | Range], paths: list[str], warn: Warn
) -> tuple[Inputs, Table]:
    grids = np.meshgrid(*map(_points, axes.values()), indexing="ij")
    values = {name: grid.ravel() for name, grid in zip(axes, grids, strict=True)}
    sweep = Sweep(job, list(axes))
    if sweep.changes_data() and "log_evidence" in paths:
        warn(
            INCOMPARABLE, f"varying {', '.join(axes)} changes the data, so evidences do not compare"
        )
    return {name: _shown(column) for name, column in values.items()}, sweep.table(values, paths)


def _powers(job: Job, asked: Power, paths: list[str], warn: Warn) -> tuple[Inputs, Table]:
    pairs = np.array(list(itertools.product(asked.prior, asked.likelihood)))
    if set(asked.prior) != {1}:
        unknowns = job.bound().unknowns
        for name, variable in unknowns.items():
            leaves = {leaf.family for leaf in variable.dist.leaves()}
            if (
                name in job.spec.prior
                and not variable.dist.names
                and _is_level(variable.dist, leaves)
            ):
                kind = "fixed" if leaves == {"Fixed"} else "flat"
                warn(
                    "power_has_no_effect", f"the prior of {name} is {kind}, so no power changes it"
                )
    if set(asked.likelihood) != {1} and "log_evidence" in paths:
        warn(
            INCOMPARABLE,
            "evidences under different likelihood powers cannot be compared",
        )
    records = Records(len(pairs), prior_power=pairs[:, 0], likelihood_power=pairs[:, 1])
    inputs: Inputs = {"prior_power": pairs[:, 0].tolist(), "likelihood_power": pairs[:, 1].tolist()}
    return inputs, tabulate(job, records, paths)


def _is_level(dist: Dist, families: set[str]) -> bool:
    args = [evaluate(arg, {}) for leaf in dist.leaves() for arg in leaf.args.values()]
    if families <= {"Beta", "Dirichlet"}:
        return all((arg == 1).all() for arg in args)
    if families == {"Categorical"}:
        return all(np.ptp(arg) < 1e-15 for arg in args)
    return families <= {"Flat", "Uniform", "DiscreteUniform", "Fixed"} and dist.family != "Mixture"


def _in_scenario(job: Job, scenario: Scenario) -> Job:
    sections = ("prior", "sampling_model", "define")
    update = {key: getattr(job.spec, key) | getattr(scenario, key) for key in sections}
    return prepare(job.spec.model_copy(update=update), job.undropped or job.dataset)


def _refuse_idle_entries(base: Spec, changed: Job) -> None:
    """A misspelt name replaces nothing, and the unchanged answer would pass for a robust one."""
    known, used = [*base.prior, *base.define], used_names(changed.spec).union(base.sampling_model)
    summarised = {*changed.model.parameters, *changed.model.predictions}
    for section in ("prior", "define"):
        for name in sorted(getattr(changed.spec, section).keys() - {*known, *used}):
            nearest = did_you_mean(name, getattr(base, section))
            if name not in summarised or (nearest and section == "prior"):
                message = f"{name} replaces nothing, and nothing uses it{nearest}"
                raise error("spec", message, (section, name))


def _scenario_model(job: Job, scenario: Scenario, path: tuple[str, ...]) -> Model:
    """A mistake in what a scenario says is the spec's, and is placed where it was typed."""
    try:
        own = _in_scenario(job, scenario)
        _refuse_idle_entries(job.spec, own)
        return own.model
    except SpecError as failure:
        moved = [
            replace(
                p,
                path=(*path, *p.path)
                if p.path[1:2] and p.path[1] in getattr(scenario, str(p.path[0]), ())
                else path,
            )
            for p in failure.problems
        ]
        raise SpecError(*moved) from None


def _scenarios(
    job: Job, scenarios: Mapping[str, Scenario], paths: list[str], warn: Warn
) -> tuple[Inputs, Table]:
    table, seen = Table(len(scenarios)), set()
    for k, scenario in enumerate(scenarios.values()):
        own = _in_scenario(job, scenario)
        table.place(np.array([k]), tabulate(own, Records(), paths))
        if k not in table.messages:
            seen.add(
                tuple(
                    (f.name, evaluate(f.value, {}).tobytes(), evaluate(f.weight, {}).tobytes())
                    for f in own.bound().observations
                )
            )
    if len(seen) > 1 and "log_evidence" in paths:
        warn(INCOMPARABLE, "the scenarios observe different data, so evidences do not compare")
    return {"scenario": list(scenarios)}, table
