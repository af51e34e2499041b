"""A spec made ready to solve: its data read and its model compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bayesspec.data import Table
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.model.arguments import with_argument
from bayesspec.model.bind import Joint, Records, bind, used_inputs
from bayesspec.model.censoring import without_until
from bayesspec.model.compile import compile_model
from bayesspec.model.dataset import Dataset, Supply, gather, open_supply
from bayesspec.model.ir import Model
from bayesspec.model.mentions import data_names, mentioned, through_definitions
from bayesspec.solvers.numeric import Settings
from bayesspec.spec import FileSource, Source, Spec


@dataclass(frozen=True, eq=False)
class Job:
    spec: Spec
    dataset: Dataset
    swept: frozenset[str] = frozenset()
    undropped: Dataset | None = None  # for a model that uses other columns

    @cached_property
    def model(self) -> Model:
        return compile_model(self.spec, self.dataset, self.swept)

    @cached_property
    def settings(self) -> Settings:
        return Settings(**vars(self.spec.solver))

    def bound(self, records: Records | None = None) -> Joint:
        return bind(self.model, self.dataset, records or Records())


def open_data(spec: Spec, folder: Path, sources: Sequence[Source | Table] | None = None) -> Dataset:
    """`sources` stand in for the spec's own."""
    sources = spec.data if sources is None else sources
    asks_for_files = any(
        isinstance(x, FileSource) for x in (*sources, *[p.at for p in spec.report.predict.values()])
    )
    wanted = data_names(spec) if asks_for_files else set()
    supplies = [
        open_supply(source, folder, wanted, ("data", i)) for i, source in enumerate(sources)
    ]
    new_rows = {
        name: open_supply(
            asked.at,
            folder,
            wanted | mentioned(asked.distribution),
            ("report", "predict", name, "at"),
        )
        for name, asked in spec.report.predict.items()
        if asked.at is not None
    }
    return gather(supplies, new_rows)


def prepare(spec: Spec, dataset: Dataset) -> Job:
    """Rows that `missing: drop` removes go before any level is counted."""
    job = Job(spec, dataset)
    for source, supply in enumerate(dataset.supplies):
        if supply.drops_missing:
            dataset = dataset.with_supply(source, _complete_rows(job, source, supply))
    return job if dataset is job.dataset else Job(spec, dataset)


def _complete_rows(job: Job, source: int, supply: Supply) -> Supply:
    variables = {
        name: variable.model_copy(update={"dist": without_until(variable.dist)})
        for name, variable in job.model.variables.items()
    }
    model = job.model.model_copy(update={"variables": variables})
    reads = [model.inputs[key] for key in used_inputs(model)]
    reads = [read for read in reads if read.source == source and read.column is not None]
    labels = {read.column for read in reads if read.levels is not None and read.column}
    keys = job.spec.for_each or list(filter(None, [job.spec.report.updates]))
    labels |= set(filter(None, map(supply.table.find, keys)))
    columns = labels | {read.column or "" for read in reads}
    columns |= set(filter(None, map(supply.table.find, through_definitions(job.spec, keys))))
    table, dropped = supply.table.without_missing(columns, labels)
    if dropped and supply.repeat and (header := supply.table.find(supply.repeat)):
        dropped = int(np.nansum(supply.table.numbers(header)) - np.nansum(table.numbers(header)))
    return replace(supply, table=table, dropped=dropped)


def with_values(spec: Spec, values: Mapping[str, str]) -> Spec:
    """The spec with other text for scalars of `define` or `data`, or for arguments of priors."""
    if not values:
        return spec
    define, prior, data = dict(spec.define), dict(spec.prior), list(spec.data)
    for name, text in values.items():
        holder = next(
            (i for i, source in enumerate(data) if isinstance(source, dict) and name in source),
            None,
        )
        parameter, _, argument = name.partition(".")
        if name in define:
            define[name] = text
        elif holder is not None and isinstance(inline := data[holder], dict):
            data[holder] = {**inline, name: text}
        elif argument and parameter in prior:
            try:
                prior[parameter] = with_argument(prior[parameter], argument, text)
            except SpecError as failure:
                raise error("spec", f"cannot change {name}: {failure}") from None
        else:
            known = [
                *define,
                *[key for source in data if isinstance(source, dict) for key in source],
            ]
            hint = f"name one of its prior's arguments, as in {name}.a" if name in prior else None
            message = f"{name} is not in define or inline data, nor a prior's argument"
            message += did_you_mean(name, known)
            raise error("spec", message, hint=hint, fragment=name)
    return spec.model_copy(update={"define": define, "prior": prior, "data": data})
