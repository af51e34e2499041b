"""The data of a `for_each`, a part at a time, each part holding whole groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bayesspec import api
from bayesspec.analysis.job import Job, prepare
from bayesspec.batch.entries import Entry
from bayesspec.batch.options import Options
from bayesspec.batch.spool import open_spool
from bayesspec.data import Table, read_chunks
from bayesspec.data.stacking import numbered_frame, table_from
from bayesspec.errors import SpecError
from bayesspec.model.mentions import data_names
from bayesspec.spec import Document, FileSource
from bayesspec.studies.grouping import CHUNK_ROWS
from bayesspec.studies.keys import keys_of

_PILE_ROWS = 2 * CHUNK_ROWS


class _Head(FileSource):
    """A file of which only the first rows are read."""

    @property
    def options(self) -> dict[str, Any]:
        return {**super().options, "rows": CHUNK_ROWS}


@dataclass
class Feed:
    lead: Job  # with enough of the rows to check the spec against
    read: Callable[[], Iterator[Table]] | None = None  # all the rows, if `lead` lacks some
    total: int | None = None  # these two are known once the parts have passed
    dropped: int = 0

    def __post_init__(self) -> None:
        self.keys = keys_of(self.lead.spec, self.lead.dataset)
        self.supply = self.lead.dataset.supplies[self.keys.source]
        if self.read is None:
            self.total, self.dropped = len(self.supply.table.rows), self.supply.dropped

    @property
    def is_in_order(self) -> bool:
        return self.read is None or not self.keys.names

    def parts(self) -> Iterator[Job]:
        if self.read is None:
            yield self.lead
            return
        tables = map(self._complete_rows, self.read())
        yield from map(self._job, tables if self.is_in_order else self._piles(tables))

    def _job(self, table: Table) -> Job:
        supply = replace(self.supply, table=table, partial=True, dropped=0)
        return Job(self.lead.spec, self.lead.dataset.with_supply(self.keys.source, supply))

    def _complete_rows(self, table: Table) -> Table:
        self.total = table.whole_length or len(table.rows)
        if not self.supply.drops_missing:
            return table
        supply = prepare(self.lead.spec, self._job(table).dataset).dataset.supplies[
            self.keys.source
        ]
        self.dropped += supply.dropped
        return supply.table

    def _piles(self, tables: Iterator[Table]) -> Iterator[Table]:
        """A group's rows may lie anywhere in the file, but its key sends them all to one pile."""
        with open_spool() as spool:
            for table in tables:
                keys = keys_of(self.lead.spec, self._job(table).dataset).texts()
                piles = keys.hash_rows() % (1 + (self.total or 0) // _PILE_ROWS)
                spool.deal(numbered_frame(table), piles)
            for frames in spool.piles() if self.total else ():
                yield table_from(frames, table)
            yield table.take([])  # so that there is a part even if every row was dropped


def open_feed(entry: Entry, options: Options, is_long: bool) -> Feed:
    document, data, values = entry.document, options.data, options.values
    assert document is not None
    # Priors from an earlier result are matched against all the rows at once.
    if is_long and not entry.upstream:
        job = api.open_spec(_with_heads(document, options), data, values)
        source = keys_of(job.spec, job.dataset).source
        if isinstance(file := job.spec.data[source], FileSource):
            if sum(isinstance(own, FileSource) for own in job.spec.data) > 1:
                job = api.open_spec(_with_heads(document, options, source), data, values)
            wanted = {*data_names(job.spec), *filter(None, [file.repeat])}
            read = partial(read_chunks, file.file, entry.path.parent, wanted, **file.options)
            job = _with_quoted_labels(job, source, read)
            job = replace(job, dataset=prepare(job.spec, job.dataset).dataset)
            return Feed(api.for_records(job), read)
    return Feed(api.load_job(document, data, values))


def _with_heads(document: Document, options: Options, only: int | None = None) -> Document:
    sources = [
        _Head.model_construct(**dict(own))
        if isinstance(own, FileSource) and only in (None, k)
        else own
        for k, own in enumerate(document.spec.data)
    ]
    if options.data and not any(isinstance(own, FileSource) for own in sources):
        sources.append(_Head(file=str(options.data)))
    return replace(document, spec=document.spec.model_copy(update={"data": sources}))


def _with_quoted_labels(
    job: api.Loaded, source: int, read: Callable[[], Iterator[Table]]
) -> api.Loaded:
    """`arm == "B"` is a mistake only if no row at all has B, so the lead gains one that does."""
    supply = job.dataset.supplies[source]
    try:
        job.model  # noqa: B018
    except SpecError:
        lenient = Job(job.spec, job.dataset.with_supply(source, replace(supply, partial=True)))
    else:
        return job
    unseen = {
        (own.column, own.levels[0])
        for own in lenient.model.inputs.values()
        if own.others_allowed and own.source == source and own.column and own.levels
    }
    frames = []
    for position, table in enumerate(chain([supply.table], read())):
        rows = set()
        for column, label in list(unseen):
            codes, levels = table.labels(column)
            if label in levels:
                unseen.remove((column, label))
                rows.add(int(np.argmax(codes == levels.index(label))))
        frames.append(numbered_frame(table.take(sorted(rows)) if position else table))
        if not unseen:
            break
    widened = replace(supply, table=table_from(frames, table))
    return replace(job, dataset=job.dataset.with_supply(source, widened))
