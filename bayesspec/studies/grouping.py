"""Which rows make up each record of a `for_each`, and how many records to solve at once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.expressions.parse import parse
from bayesspec.model.bind import Records
from bayesspec.model.checks import Checker
from bayesspec.model.columns import Columns
from bayesspec.model.dataset import Dataset
from bayesspec.model.inputs import Groups, Reader
from bayesspec.model.ir import Input, Variable
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import predictor_levels
from bayesspec.solvers.fit import route
from bayesspec.solvers.problem import Plan
from bayesspec.studies.diagnostics import covers, record_paths
from bayesspec.studies.keys import PATH, Keys, keys_of
from bayesspec.studies.table import MOST_RECORDS, tracked

CHUNK_ROWS = 4 * MOST_RECORDS
_RECORDS_TRIED = 20
_SHARES = 32  # costly records are cut into about this many chunks, within these sizes:
_NUMERICAL, _COMBINED, _PLAIN = (4, 256), (512, 8192), (MOST_RECORDS, MOST_RECORDS)


@dataclass(frozen=True)
class Grouping:
    keys: Keys
    order: Array  # the rows, group by group
    bounds: Array  # where each group starts in `order`, and where the last ends

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def source(self) -> int:
        return self.keys.source

    @property
    def firsts(self) -> Array:
        return self.order[self.bounds[:-1]]

    def rows(self, start: int, stop: int) -> Array:
        return self.order[self.bounds[start] : self.bounds[min(stop, len(self))]]


def grouping(job: Job) -> Grouping:
    """Groups come in order of first appearance."""
    keys = keys_of(job.spec, job.dataset)
    rows = len(job.dataset.supplies[keys.source].table.rows)
    if not keys.names:
        return Grouping(keys, np.arange(rows), np.arange(rows + 1))
    group = np.zeros(rows, np.int64)
    for codes, levels in keys.labels.values():
        _, first, group = np.unique(
            group * (len(levels) + 1) + codes + 1, return_index=True, return_inverse=True
        )
    group = np.argsort(np.argsort(first))[group]
    bounds = np.concatenate([[0], np.cumsum(np.bincount(group))])
    return Grouping(keys, np.argsort(group, kind="stable"), bounds)


def on_rows(job: Job, source: int, rows: Array) -> Job:
    return Job(job.spec, job.dataset.with_supply(source, job.dataset.supplies[source].rows(rows)))


def with_predictor_labels(job: Job) -> Dataset:
    """So that a coefficient such as `beta[region=west]` means one thing in every record."""
    columns = Columns(job.dataset, list(job.spec.sampling_model))
    scope, labels = Scope(columns, job.spec.define, frozenset(), for_each=True), {}
    for text in (x for own in job.spec.parameter_space.values() for x in own.predictors or ()):
        with suppress(SpecError):  # compiling says what is wrong, and where
            if levels := predictor_levels(node := parse(text), scope):
                labels[node.identity] = levels
    return replace(job.dataset, predictor_labels=labels)


def needs_own_models(job: Job) -> bool:
    """Whether a parameter's elements or values are found in the data, and so differ by group."""
    return job.model.uses_rows or any(
        space.per or job.model.variables[name].elements != tuple(space.predictors or ())
        for name, space in job.spec.parameter_space.items()
        if space.per or space.predictors
    )


@dataclass(frozen=True)
class Survey:
    """What the first records show of all the rest."""

    groups: Grouping
    sizes: tuple[int, int]  # the fewest and most records in a chunk

    @property
    def is_one_chunk(self) -> bool:
        return len(self.groups) <= self.sizes[0]

    @property
    def is_plain(self) -> bool:
        """Whether formulas on whole columns answer everything."""
        return self.sizes == _PLAIN

    def chunks(self, job: Job) -> Iterator[Job]:
        """Whole groups, at least one chunk of them, cut by the data and the model alone."""
        groups = grouping(job)
        supply = job.dataset.supplies[groups.source]
        if not groups.keys.names and supply.table.kinds is None and len(groups) > self.sizes[0]:
            supply = replace(supply, table=replace(supply.table, kinds=supply.table.echo_kinds()))
            job = Job(job.spec, job.dataset.with_supply(groups.source, supply))
        size = int(np.clip(len(groups) // _SHARES, *self.sizes))
        by_rows = np.flatnonzero(np.diff(groups.bounds[:-1] // CHUNK_ROWS)) + 1
        starts = sorted({0, *range(0, len(groups), size), *by_rows.tolist()})
        for start, stop in pairwise([*starts, len(groups)]):
            yield on_rows(job, groups.source, groups.rows(start, stop))


def survey(job: Job) -> Survey:
    """Raises the mistakes that are the spec's, and no one record's."""
    groups = grouping(job)
    check_sources(job, groups.source)
    tracked(job.model, job.spec.report.track, ("report", "track"))
    planned = _first_plan(job, groups)
    is_one_by_one = needs_own_models(job) or any(map(covers, record_paths(job)))
    if planned is None or is_one_by_one or _is_numerical(planned):
        return Survey(groups, _NUMERICAL)
    is_integrated = any(own.left for own in planned.components) or _combines_parameters(
        job, planned
    )
    return Survey(groups, _COMBINED if is_integrated else _PLAIN)


def check_sources(job: Job, source: int) -> None:
    """Only one source is split into records, and sources are never joined."""
    reads = [read for read in job.model.inputs.values() if read.length is not None]
    rows = len(job.dataset.supplies[source].table.rows)
    for read in reads:
        if read.source == source and read.length != rows:
            message = f"{read.name} has {read.length} values, but for_each has {rows} rows"
            raise error("data", message, PATH)
    if reads and all(read.source != source for read in reads):
        message = f"for_each splits a source that the model does not use; {reads[0].name} is in"
        raise error("data", f"{message} another, and sources are never joined", PATH)
    for variable in job.model.variables.values():
        split = {read.source == source: read.name for read in row_reads(job, variable)}
        if len(split) > 1:
            message = f"for_each splits {split[True]}, but {split[False]} is in another source"
            raise error("data", message, variable.path, hint="put both columns in one")


def row_reads(job: Job, variable: Variable) -> list[Input]:
    """The columns of the data that a variable uses row by row."""
    keys = Checker(job.model, {}, Reader(job.dataset)).row_inputs(variable)
    reads = (job.model.inputs[key] for key in keys)
    return [read for read in reads if read.source < job.dataset.fitted and read.within is None]


def _first_plan(job: Job, groups: Grouping) -> Plan | None:
    refusals = []
    for k in range(min(len(groups), _RECORDS_TRIED)):
        rows = groups.rows(k, k + 1)
        try:
            if needs_own_models(job):
                return route(on_rows(job, groups.source, rows).bound(), job.settings)
            return route(job.bound(Records(groups=Groups(groups.source, rows[None]))), job.settings)
        except SpecError as failure:
            refusals.append(failure)
    unsupported = [own for own in refusals if own.problems[0].code == "unsupported"]
    if unsupported and not needs_own_models(job):  # then every record has this one plan
        raise unsupported[0]
    return None


def _is_numerical(planned: Plan) -> bool:
    return any(
        (own.left and not own.is_one_number) or any(b.numerical for b in own.blocks)
        for own in planned.components
    )


def _combines_parameters(job: Job, planned: Plan) -> bool:
    """Such questions take an integral for each record, where the others take a formula."""
    model, continuous = job.model, job.model.variables.keys() - planned.finite.keys()
    continuous -= {name for name, own in model.variables.items() if own.role == "observed"}
    asked = [*model.parameters.values(), *(event.event for event in model.events.values())]
    if any(len(quantity.expr.names & continuous) > 1 for quantity in asked):
        return True
    return bool(continuous and (model.predictions or model.choices or planned.finite))
