"""A long `for_each`: this process reads and writes, and the workers solve its chunks."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np
import polars as pl

from bayesspec import api
from bayesspec.batch.entries import Entry
from bayesspec.batch.feed import Feed, open_feed
from bayesspec.batch.options import Options
from bayesspec.batch.spool import open_spool
from bayesspec.batch.tables import write_frames
from bayesspec.batch.workers import Workers
from bayesspec.result import Result
from bayesspec.studies.for_each import joined, solve_chunk
from bayesspec.studies.grouping import CHUNK_ROWS, needs_own_models, survey
from bayesspec.studies.tally import FIRST_ROW, Tally

Progress = Callable[[int, int | None], None]  # rows done, and in all


def stream_table(
    entry: Entry, options: Options, workers: Workers, out: BinaryIO | None, progress: Progress
) -> Result:
    assert entry.document is not None
    with np.errstate(all="ignore"):
        feed = open_feed(entry, options, entry.has_long_table)
        api.validate(feed.lead)
        tally = Tally(feed.lead)
        frames = _solved(feed, workers, tally, progress)
        if out is None:
            deque(frames, maxlen=0)
        else:
            columns_vary = needs_own_models(feed.lead)
            # Parquet needs each column's type first, and a chunk that failed does not show it.
            if columns_vary or not feed.is_in_order or options.table_format == "parquet":
                frames = _settled(frames)
            write_frames((frame.drop(FIRST_ROW) for frame in frames), out, options.table_format)
        tally.dropped = feed.dropped
        return Result.model_validate(api.assembled(entry.document, feed.lead, tally.fields()))


def _solved(
    feed: Feed, workers: Workers, tally: Tally, progress: Progress
) -> Iterator[pl.DataFrame]:
    surveyed, source, done = survey(feed.lead), feed.keys.source, 0
    chunks = (chunk for part in feed.parts() for chunk in surveyed.chunks(part))
    if feed.read and not surveyed.is_plain:
        workers.start_pool()
    solving = workers.map(solve_chunk, chunks, ordered=True, is_array_work=surveyed.is_plain)
    for chunk, future in solving:
        tally.add(chunk, frame := future.result())
        done += len(chunk.dataset.supplies[source].table.rows)
        progress(done, feed.total)
        yield frame


def _settled(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """In order of first appearance, and all with the same columns. The first one is empty."""
    with open_spool() as spool:
        shape: list[pl.DataFrame] = []
        for frame in frames:
            shape = [joined([*shape, frame.clear()])]
            spool.deal(frame, frame[FIRST_ROW] // CHUNK_ROWS)
        yield shape[0]
        for pile in spool.piles():
            yield joined([*shape, *pile]).sort(FIRST_ROW)
