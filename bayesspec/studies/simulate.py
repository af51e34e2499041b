"""The spec as a generative model: one draw of the parameters, then rows of data given them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import element_names
from bayesspec.arrays import Array, without_nan
from bayesspec.data import Table, inline_table
from bayesspec.data.cells import Cells, NumberCells
from bayesspec.errors import error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Name
from bayesspec.model.bind import used_inputs
from bayesspec.model.dataset import Dataset, Supply, gather
from bayesspec.model.inputs import bind_inputs
from bayesspec.model.ir import Input, Model
from bayesspec.model.mentions import data_names
from bayesspec.spec import Report
from bayesspec.studies.generate import Generator
from bayesspec.studies.grouping import grouping, on_rows
from bayesspec.studies.truth import true_values

MOST_ROWS, MOST_GROUPS = 10_000_000, 5000
Column = tuple[int, str | None]  # its source and header


@dataclass(frozen=True)
class Simulated:
    frame: pl.DataFrame
    truth: dict[str, float | str]  # by element; empty under `for_each`


def simulate(
    job: Job,
    rows: int | None = None,
    seed: int = 0,
    fixed: Mapping[str, str] = frozendict(),
    posterior: bool = False,
) -> Simulated:
    """The data's rows lend their predictors, in order, starting again when they run out."""
    if not job.spec.sampling_model:
        raise error("spec", "there is no sampling_model to simulate from", ("prior",))
    if posterior and not job.dataset.fitted:
        raise error("data", "there is no data, and so no posterior to simulate from", ("prior",))
    rows = _levels_counted(job) or rows or max([len(_lent(s)) for s in _fitted(job.dataset)] + [1])
    if rows > MOST_ROWS:
        raise error("limit", f"up to {MOST_ROWS:,} rows can be simulated")
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        simulated = _by_group if job.spec.for_each else _simulated
        return simulated(job, rows, fixed, posterior, rng)


def _fitted(dataset: Dataset) -> tuple[Supply, ...]:
    return dataset.supplies[: dataset.fitted]


def _lent(supply: Supply) -> Array:
    """The position of each row, as often as it counts."""
    table, positions = supply.table, np.arange(len(supply.table.rows))
    if not supply.repeat or not (header := table.find(supply.repeat)):
        return positions
    counts = without_nan(table.numbers(header)).clip(0, MOST_ROWS + 1)
    if counts.sum() > MOST_ROWS:
        raise error("limit", f"the data's rows are repeated over {MOST_ROWS:,} times", supply.path)
    return np.repeat(positions, counts.astype(np.intp))


def _levels_counted(job: Job) -> int | None:
    """A Multinomial's data is one list of counts, so its levels set the number of rows."""
    for name, entry in job.spec.sampling_model.items():
        call = parse(entry) if isinstance(entry, str) else None
        if isinstance(call, Call) and call.op.replace("_", "").casefold() == "multinomial()":
            if (found := job.dataset.find(name)) and (
                length := job.dataset.supplies[found[0]].table.length(found[1])
            ):
                return length
            spec = job.spec.model_copy(
                update={"sampling_model": {}, "sample_space": {}, "report": Report()}
            )
            known = Job(spec, job.dataset).model.parameters
            for arg in call.args:
                if isinstance(arg, Call) and arg.op in ("[list]", "[table]"):
                    return len(arg.args) // (2 if arg.op == "[table]" else 1)
                if isinstance(arg, Name) and arg.name in known and known[arg.name].elements:
                    return len(known[arg.name].elements or ())
    return None


def _by_group(
    job: Job, rows: int, fixed: Mapping[str, str], posterior: bool, rng: np.random.Generator
) -> Simulated:
    """Each record has parameters of its own."""
    groups = grouping(job)
    supply = job.dataset.supplies[groups.source]
    group_of = np.repeat(np.arange(len(groups)), np.diff(groups.bounds))[np.argsort(groups.order)]
    lender = group_of[np.resize(_lent(supply), rows)]
    owner = lender if groups.keys.names else np.arange(rows)
    order = np.argsort(owner, kind="stable")
    _, starts, counts = np.unique(owner[order], return_index=True, return_counts=True)
    if len(counts) > MOST_GROUPS:
        raise error("limit", f"up to {MOST_GROUPS:,} records can be simulated", ("for_each",))
    frames = []
    for k, count in zip(lender[order[starts]], counts.tolist(), strict=True):
        alone = on_rows(job, groups.source, groups.rows(k, k + 1))
        frames.append(_simulated(alone, count, fixed, posterior, rng).frame)
    return Simulated(pl.concat(frames, how="vertical_relaxed")[np.argsort(order)], {})


def _simulated(
    job: Job, rows: int, fixed: Mapping[str, str], posterior: bool, rng: np.random.Generator
) -> Simulated:
    # A posterior's levels and centring are the data's. A prior's grow with the rows.
    is_longer = all(rows > len(supply.table.rows) for supply in _fitted(job.dataset))
    base = _with_outcomes(job, rows if is_longer and not posterior else None)
    model = base.model
    truth = true_values(job if posterior else base, fixed, posterior, rng)
    known = bind_inputs(model.inputs, used_inputs(model), base.dataset)
    data = truth | {key: constant.value for key, constant in known.items()}
    generator = Generator(model, known, rng)
    by_row = {key: model.inputs[key] for key, constant in known.items() if constant.by_row}
    values = dict(data)
    for censor in generator.censors:
        values |= (design := censor.design(data, rng))
        by_row |= dict.fromkeys(design, model.inputs[generator.targets[censor.variable.name]])
    for key, read in by_row.items():
        if read.column is None and read.levels and rows > len(read.levels):
            message = f"the posterior has parameters for {len(read.levels)} rows only"
            raise error("spec", message, ("parameter_space",))
        positions = _positions(base.dataset.supplies[read.source], read.length or 1, rows)
        is_trend = read.column is None and not read.levels
        values[key] = np.arange(1.0, rows + 1)[None] if is_trend else values[key][:, positions]
    generator.fill(values, frozenset(by_row), rows)
    written = set(generator.targets.values())
    donors: dict[Column, Array] = {}
    for censor in generator.censors:
        for key, own in censor.copy(values, data, by_row.keys()).items():
            column = model.inputs[key].source, model.inputs[key].column
            donors[column] = np.where(own < 0, donors.get(column, -1), own)
        written |= censor.write(values, by_row.keys())
    for censor in generator.censors:
        censor.verify(values)
    frame = _frame(base, rows, {model.inputs[key]: values[key][0] for key in written}, donors)
    return Simulated(frame, _named(model, truth))


def _positions(supply: Supply, length: int, rows: int) -> Array:
    lent = _lent(supply) if length == len(supply.table.rows) else np.arange(length)
    if not len(lent):
        raise error("data", "the data has no rows to take predictors from", supply.path)
    return np.resize(lent, rows)


def _with_outcomes(job: Job, rows: int | None) -> Job:
    """The job on so many rows, with a column for every outcome. None keeps the data's rows."""
    dataset = job.dataset
    supplies = list(_fitted(dataset)) or [Supply(inline_table({}))]
    longest = max(range(len(supplies)), key=lambda k: len(supplies[k].table.rows))
    count = rows or max(len(supplies[longest].table.rows), 1)
    for k, supply in enumerate(supplies):
        table = supply.table
        columns, scalars = dict(table.columns), set(table.scalars)
        for name in table.names if rows else ():
            if length := table.length(name):
                columns[name] = columns[name].take(_positions(supply, length, count))
        if rows and supply.repeat and (header := table.find(supply.repeat)):
            columns[header] = NumberCells(np.ones(count))
        for name in job.spec.sampling_model.keys() - job.spec.define.keys():
            source, header = dataset.find(name) or (longest, name)
            if source == k and (header not in columns or not table.length(header)):
                columns[header] = NumberCells(np.full(count, np.nan))
                scalars.discard(header)
        numbers = np.arange(1, count + 1) if rows or not len(table.rows) else table.rows
        table = replace(table, columns=columns, scalars=frozenset(scalars), rows=numbers)
        supplies[k] = replace(supply, table=table, partial=True)
    new_rows = {name: dataset.supplies[k] for name, k in dataset.new_rows.items()}
    grown = gather(supplies, new_rows)
    return Job(
        job.spec,
        replace(dataset, supplies=grown.supplies, fitted=grown.fitted, new_rows=grown.new_rows),
    )


def _frame(
    job: Job, rows: int, drawn: Mapping[Input, Array], donors: Mapping[Column, Array]
) -> pl.DataFrame:
    """`donors` are the rows that a column copies, where they are not the usual ones (-1)."""
    columns = {}
    outcomes = {(read.source, read.column): (read, cells) for read, cells in drawn.items()}
    reads = [read for read in job.model.inputs.values() if read.levels]
    labelled = {(read.source, read.column) for read in reads} | set(
        map(job.dataset.find, job.spec.for_each or ())
    )
    for k, supply in enumerate(_fitted(job.dataset)):
        table = supply.table
        wanted = set(map(table.find, {*data_names(job.spec), supply.repeat or ""}))
        for header in (name for name in table.names if name in wanted and table.length(name)):
            if (k, header) in outcomes:
                read, cells = outcomes[k, header]
                own = (
                    pl.Series(read.levels).gather(cells.astype(int))
                    if read.levels
                    else _numbers(cells)
                )
            elif header == table.find(supply.repeat or ""):
                own = _numbers(np.ones(rows))
            else:
                lent = _positions(supply, table.length(header) or 1, rows)
                own = _predictor(table, header, (k, header) in labelled)
                donor = donors.get((k, header), lent)
                own = own.gather(np.where(donor < 0, lent, donor))
            columns[header] = own
    return pl.DataFrame(columns)


def _predictor(table: Table, header: str, is_label: bool) -> pl.Series:
    cells: Cells = table.columns[header]
    return cells.series() if is_label or table.is_text(header) else _numbers(table.numbers(header))


def _numbers(values: Array) -> pl.Series:
    is_whole = np.all(np.isnan(values) | ((values % 1 == 0) & (np.abs(values) < 2**53)))
    return pl.Series(values, nan_to_null=True).cast(pl.Int64 if is_whole else pl.Float64)


def _named(model: Model, truth: Mapping[str, Array]) -> dict[str, float | str]:
    named: dict[str, float | str] = {}
    for name, values in truth.items():
        quantity = model.parameters[name]
        for own, x in zip(element_names(name, quantity), values.ravel().tolist(), strict=True):
            named[own] = quantity.labels[int(x)] if quantity.labels else x
    return named
