"""Solve a batch of records, as many at once as the model allows, with a status for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import Path, default_paths, resolve
from bayesspec.arrays import Array, without_nan
from bayesspec.errors import KeyPath, RecordError, SpecError
from bayesspec.model.bind import Records
from bayesspec.model.context import UnlikeBounds
from bayesspec.model.ir import Model
from bayesspec.posterior.limits import Apart, Stragglers, TooWide, Unlike
from bayesspec.solvers.fit import fit
from bayesspec.studies import diagnostics

STATUSES = ("ok", "inaccurate", "error")
MOST_PILOTS, FAR_TAIL = 6, 1e-5
MOST_RECORDS, MOST_CELLS = 32_768, 1_000_000  # solved together


@dataclass
class Table:
    """Columns of equal length. A null is NaN among numbers, and None among labels."""

    size: int
    columns: dict[str, Array] = field(default_factory=dict)
    messages: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.status = np.zeros(self.size, dtype=np.uint8)  # positions in STATUSES

    def fill(self, records: Array, columns: dict[str, Array]) -> None:
        for name, values in columns.items():
            column = self.columns.setdefault(name, np.full(self.size, np.nan))
            if values.dtype != column.dtype and object in (values.dtype, column.dtype):
                self.columns[name], values = _cells(column), _cells(values)
            self.columns[name][records] = values

    def fail(self, records: Sequence[int] | Array, message: str) -> None:
        self.status[records] = STATUSES.index("error")
        self.messages |= dict.fromkeys(map(int, records), message)

    def place(self, records: Array, other: Table) -> None:
        self.fill(records, other.columns)
        self.status[records] = other.status
        self.messages |= {int(records[k]): message for k, message in other.messages.items()}

    def records(self, inputs: dict[str, Sequence[Any]]) -> list[dict[str, Any]]:
        columns: dict[str, Sequence[Any]] = {f"input.{name}": x for name, x in inputs.items()}
        columns["status"] = [STATUSES[code] for code in self.status.tolist()]
        columns |= {name: _cells(values).tolist() for name, values in self.columns.items()}
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        for position, message in self.messages.items():
            records[position]["message"] = message
        return records


def _cells(values: Array) -> Array:
    cells = values.astype(object, copy=False)
    if values.dtype != object:
        cells[~np.isfinite(values)] = None
    return cells


def tracked(model: Model, track: list[str] | None, where: KeyPath, *others: Model) -> list[str]:
    """The paths of a table's columns. The model, or one of the others, must have each."""
    for position, text in enumerate(track or ()):
        try:
            if not any(_present([text], other) for other in others):
                _resolved(text, model)
        except SpecError as failure:
            raise failure.at((*where, position)) from None
    return track or list(dict.fromkeys(x for own in (model, *others) for x in default_paths(own)))


def _resolved(text: str, model: Model) -> Path:
    return (diagnostics.resolve if diagnostics.covers(text) else resolve)(text, model)


def _present(texts: Sequence[str], model: Model) -> list[Path]:
    """A scenario or a group may lack what a path names; its column is null there."""
    paths = []
    for text in texts:
        try:
            paths.append(_resolved(text, model))
        except SpecError:
            continue
    return paths


def tabulate(job: Job, records: Records, texts: Sequence[str], step: int = 0) -> Table:
    """`step` records are tried at once; by default, as many as the rows leave room for."""
    table = Table(records.size, {text: np.full(records.size, np.nan) for text in texts})
    try:
        paths = _present(texts, job.model)
    except SpecError as failure:
        table.fail(range(records.size), str(failure))
        return table
    rows = [read.length or 1 for read in job.model.inputs.values()]
    longest = records.groups.positions.shape[1] if records.groups else max(rows, default=1)
    step = step or int(np.clip(MOST_CELLS // max(longest, 1), 1, MOST_RECORDS))
    is_one_by_one = any(map(diagnostics.covers, texts))
    _Filler(job, records, paths, table).fill(np.arange(records.size), 1 if is_one_by_one else step)
    return table


@dataclass(frozen=True)
class _Filler:
    job: Job
    records: Records
    paths: list[Path]
    table: Table

    def fill(self, pending: Array, step: int) -> None:
        while len(pending):
            chosen, rest = pending[:step], pending[step:]
            try:
                self._solve(chosen)
            except TooWide as wide:
                if len(chosen) == 1:
                    raise
                step, rest = wide.piece(len(chosen)), pending
            except Apart as apart:
                self.fill(chosen[apart.records], 1)
                self.fill(np.delete(chosen, apart.records), step)
            except (Unlike, UnlikeBounds) as unlike:
                self.fill(chosen[unlike.mask], step)
                self.fill(chosen[~unlike.mask], step)
            except RecordError as failure:
                for position, problem in failure.by_record.items():
                    self.table.fail([chosen[position]], problem.message)
                self.fill(np.delete(chosen, list(failure.by_record)), step)
            except SpecError as failure:
                self._blame(chosen, str(failure))
            pending = rest

    def _blame(self, chosen: Array, message: str) -> None:
        """What stops a batch may be the fault of a few records, or of solving them together."""
        if len(chosen) == 1:
            self.table.fail(chosen, message)
            return
        pilots = np.unique(np.linspace(0, len(chosen) - 1, MOST_PILOTS).astype(np.intp))
        self.fill(chosen[pilots], 1)
        rest = np.delete(chosen, pilots)
        if all(self.table.messages.get(k) == message for k in chosen[pilots].tolist()):
            self.table.fail(rest, message)
        else:
            self.fill(rest, len(rest) // MOST_PILOTS + 1)

    def _solve(self, chosen: Array) -> None:
        job = self.job
        fitted = fit(job.bound(records := self.records.some(chosen)), job.settings)
        stragglers = Stragglers(0 if fitted.solved.is_shortcut else len(chosen))
        answers = Answers(job, replace(fitted, stragglers=stragglers))
        columns = answers.columns([x for x in self.paths if not diagnostics.covers(x.text)])
        # Resamples and replicates need whole rows.
        if records.likelihood_power is None or (records.likelihood_power == 1).all():
            columns |= diagnostics.columns(answers, self.paths)
        self.table.fill(chosen, columns)
        self.table.status[chosen] = ~answers.accurate()
        if fitted.solved.is_shortcut:
            self._verify(chosen, columns)
        else:
            self.fill(chosen[stragglers.records], len(chosen))

    def _verify(self, chosen: Array, columns: dict[str, Array]) -> None:
        """Solve the most extreme records afresh. If any differs, so is every other one."""
        numbers = {path: x for path, x in columns.items() if x.dtype != object}
        ends = [pick(without_nan(x)) for x in numbers.values() for pick in (np.argmin, np.argmax)]
        pilots = np.array(list(dict.fromkeys([0, len(chosen) - 1, *ends]))[:MOST_PILOTS])
        self.fill(chosen[pilots], 1)
        spreads = [x[pilots] for path, x in numbers.items() if path.endswith((".sd", ".upper"))]
        again = self.table.status[chosen] != 0
        for path, x in numbers.items():
            fresh = self.table.columns[path][chosen[pilots]]
            scale = (
                np.fmin.reduce(np.abs(spreads))
                if spreads and path.endswith((".mean", ".lower"))
                else 1e-2
            )
            slack = 1e-5 * (np.abs(fresh) + without_nan(scale) + np.nanstd(without_nan(x)))
            again |= np.any(
                (np.isnan(fresh) != np.isnan(x[pilots])) | (np.abs(fresh - x[pilots]) > slack)
            )
            if path.startswith("probabilities.") and not path.endswith(".error"):
                # The shared rule is right in absolute terms only, so not in a far tail.
                size = np.exp(x) if path.endswith("log_bayes_factor") else x
                again |= (size < FAR_TAIL) | (size > 1 / FAR_TAIL)
        again[pilots] = False
        self.fill(chosen[again], 1)
