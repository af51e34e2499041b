"""A run from start to end."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bayesspec import api
from bayesspec.batch.entries import Entry, find_entries
from bayesspec.batch.folder import Folder, open_folder, side_files
from bayesspec.batch.manifest import MANIFEST, GrowingDigest, Manifest
from bayesspec.batch.options import Options, Refused
from bayesspec.batch.outcome import Answer, Observer, Outcome
from bayesspec.batch.pool import WorkerDied
from bayesspec.batch.stages import place_of, plan_stages
from bayesspec.batch.tasks import Task, failed, result_bytes, solve_tasks, with_its_data
from bayesspec.batch.workers import Workers, open_workers
from bayesspec.errors import Problem
lazy from bayesspec.batch.streaming import stream_table

MANY_SPECS = 24  # so many plainly need a pool
_SPECS_PER_TASK = 16
_DIED = Problem(
    "limit",
    "each worker that took this spec died, perhaps for lack of memory",
    hint="try fewer --jobs, or a machine with more memory",
)


def run(paths: Sequence[Path], options: Options, observer: Observer | None = None) -> list[Outcome]:
    """Solve the specs under `paths`. Raises `Refused` if the run as a whole cannot be done."""
    observer = observer or Observer()
    entries = find_entries(paths, options.data)
    stages = plan_stages(entries, options)
    with ExitStack() as exits:
        workers = exits.enter_context(open_workers(options))
        folder = manifest = None
        if options.out:
            folder = exits.enter_context(open_folder(options.out, observer.waiting))
            manifest = Manifest(folder, entries, options)
        current = _Run(entries, options, observer, workers, folder, manifest, {})
        try:
            for stage in stages:
                current.solve_stage(stage)
        except BaseException:
            with suppress(Refused):
                current.save_manifest()
            raise
        current.save_manifest()
    return [current.outcomes[entry] for entry in entries]


@dataclass
class _Run:
    entries: Sequence[Entry]
    options: Options
    observer: Observer
    workers: Workers
    folder: Folder | None
    manifest: Manifest | None
    outcomes: dict[Entry, Outcome]

    def solve_stage(self, stage: Sequence[Entry]) -> None:
        last = {entry: self.manifest and self.manifest.unchanged(entry) for entry in stage}
        due = [entry for entry in stage if entry.document and not last[entry]]
        streamed = dict.fromkeys(entry for entry in due if entry.has_long_table)
        whole = [entry for entry in due if entry not in streamed]
        if len(whole) >= MANY_SPECS:
            self.workers.start_pool()
        if not self.outcomes:
            self.observer.started(self.entries)
        for entry, outcome in last.items():
            if outcome:
                self._finish(outcome, None)
            elif entry.document is None:
                self._write(entry, failed(entry, entry.problems, self.options))
        for entry, answer in self._answers(whole):
            if answer is None:
                streamed[entry] = None
            else:
                self._write(entry, answer)
        for entry in streamed:
            self._stream(entry)

    def _answers(
        self, entries: Sequence[Entry], most: int = _SPECS_PER_TASK
    ) -> Iterator[tuple[Entry, Answer | None]]:
        size = min(max(len(entries) // (8 * self.workers.jobs), 1), most)
        groups = (
            [self._task(entry) for entry in entries[start : start + size]]
            for start in range(0, len(entries), size)
        )
        suspects: list[Entry] = []
        for tasks, future in self.workers.map(solve_tasks, groups):
            own = [task.entry for task in tasks]
            try:
                yield from zip(own, future.result(), strict=True)
            except KeyboardInterrupt, GeneratorExit, Refused:
                raise
            except BaseException as failure:
                if size > 1:
                    suspects += own
                else:
                    yield own[0], self._failed(own[0], failure)
        if suspects:  # one at a time, so that only the spec that kills its worker fails
            yield from self._answers(suspects, 1)

    def _task(self, entry: Entry) -> Task:
        task = Task(entry, self.options)
        return with_its_data(task) if self.workers.is_remote else task

    def _failed(self, entry: Entry, failure: BaseException) -> Answer:
        assert entry.document is not None
        if isinstance(failure, WorkerDied):
            return failed(entry, [entry.document.locate(_DIED)], self.options)
        cause = failure if isinstance(failure, Exception) else RuntimeError(failure)
        return failed(entry, api.problems_of(cause, entry.document), self.options)

    def _stream(self, entry: Entry) -> None:
        before, name = time.perf_counter(), entry.side_file("rows", self.options.table_format)
        sides: dict[str, GrowingDigest] = {}

        def progress(done: int, total: int | None) -> None:
            self.observer.records(entry, done, total)
            for side in sides.values():
                side.so_far()

        with ExitStack() as drafts:
            try:
                if rows := drafts.enter_context(self.folder.draft()) if self.folder else None:
                    sides[name] = GrowingDigest(rows)
                result = stream_table(entry, self.options, self.workers, rows, progress)
            except OSError as failure:
                self._cannot_write(entry, failure)
            except KeyboardInterrupt, Refused:
                raise
            except BaseException as failure:
                self._write(entry, self._failed(entry, failure))
            else:
                content = result_bytes(result, list(sides), self.options)
                answer = Answer(result.status, content, seconds=time.perf_counter() - before)
                self._write(entry, answer, sides)

    def _write(
        self, entry: Entry, answer: Answer, drafted: Mapping[str, GrowingDigest] = frozendict()
    ) -> None:
        outcome = Outcome(entry, answer.status, answer.problems, answer.seconds)
        if self.folder is not None:
            try:
                outcome = replace(
                    outcome, digests=self._publish(self.folder, entry, answer, drafted)
                )
            except OSError as failure:
                self._cannot_write(entry, failure)
                return
        self._finish(outcome, answer.result)

    def _publish(
        self, folder: Folder, entry: Entry, answer: Answer, drafted: Mapping[str, GrowingDigest]
    ) -> dict[str, str]:
        contents, target = (
            {entry.result.name: answer.result, **answer.sides},
            folder.root / entry.result,
        )
        stale = [
            name
            for name in side_files(target)
            if place_of(target.with_name(name)) not in self._inputs
        ]
        digests = {name: hashlib.sha256(own).hexdigest() for name, own in contents.items()}
        digests |= {name: side.so_far() for name, side in drafted.items()}
        with ExitStack() as exits:
            drafts = {name: exits.enter_context(folder.draft()) for name in contents}
            for name, content in contents.items():
                drafts[name].write(content)
            drafts |= {name: side.written for name, side in drafted.items()}
            folder.publish(entry.result, drafts.pop(entry.result.name), drafts, stale)
        return digests

    @cached_property
    def _inputs(self) -> set[str]:
        return {place_of(path) for entry in self.entries for path in entry.data_files}

    def _cannot_write(self, entry: Entry, failure: OSError) -> None:
        target = os.path.join(self.options.out or "", entry.result)
        message = f"cannot write {target} and its tables: {failure.strerror or failure}"
        problem = Problem("limit", message, hint="any earlier result stands", file=str(entry.path))
        self._finish(Outcome(entry, "error", [problem]), None)

    def _finish(self, outcome: Outcome, result: bytes | None) -> None:
        self.outcomes[outcome.entry] = outcome
        if self.manifest:
            self.manifest.add(outcome)
            if self.manifest.is_due:
                with suppress(Refused):
                    self.save_manifest()
        self.observer.finished(outcome, result)

    def save_manifest(self) -> None:
        try:
            if self.manifest:
                self.manifest.save()
        except OSError as failure:
            raise Refused(f"cannot write {MANIFEST}: {failure.strerror}") from None
