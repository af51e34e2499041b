"""Where tasks run: in this process while the work is small, else on a pool or a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from itertools import chain, islice

from bayesspec.batch.options import Options
from bayesspec.batch.pool import ProcessPool
lazy from bayesspec.batch.cluster import connect

PATIENCE = 0.75  # seconds of work in this process before a pool is worth its start
_TASKS_PER_WORKER = 3  # in flight, which bounds the memory of a stream


class Workers:
    def __init__(self, jobs: int, exits: ExitStack, cluster: Executor | None = None) -> None:
        self.jobs, self.is_remote = jobs, cluster is not None
        self._exits, self._executor, self._patience = exits, cluster, PATIENCE

    def start_pool(self) -> None:
        if self._executor is None and self.jobs > 1:
            self._executor = ProcessPool(self.jobs)
            self._exits.callback(self._executor.shutdown, cancel_futures=True)

    def map[T, R](
        self,
        work: Callable[[T], R],
        tasks: Iterable[T],
        ordered: bool = False,
        is_array_work: bool = False,
    ) -> Iterator[tuple[T, Future[R]]]:
        """Each task with its finished future. Tasks are drawn only as there is room for them.

        Array work lets go of the interpreter's lock, so threads serve until a task proves slow.
        """
        tasks = iter(tasks)
        opening = list(islice(tasks, 2))
        is_serial = self._executor is None and (self.jobs == 1 or len(opening) == 1)
        running: dict[Future[R], T] = {}

        def next_done() -> tuple[T, Future[R]]:
            wait(list(running)[:1] if ordered else running, return_when=FIRST_COMPLETED)
            future = next(future for future in running if future.done())
            return running.pop(future), future

        for task in chain(opening, tasks):
            if is_serial:
                yield task, _settled(Future(), work, task)
                continue
            if self._executor is None and len(running) > self.jobs * is_array_work:
                self._patience = PATIENCE if is_array_work else self._patience
                if self._done_in_time(next(iter(running))):
                    yield next_done()
            running[self._submit(work, task)] = task
            if len(running) >= self.jobs * _TASKS_PER_WORKER:
                yield next_done()
        while running:
            yield next_done()

    def _submit[T, R](self, work: Callable[[T], R], task: T) -> Future[R]:
        if self._executor is not None:
            return self._executor.submit(work, task)
        # In a thread, so that a pool can start on the other tasks if this one proves slow.
        future: Future[R] = Future()
        threading.Thread(target=_settled, args=(future, work, task), daemon=True).start()
        return future

    def _done_in_time[R](self, future: Future[R]) -> bool:
        before = time.monotonic()
        is_done = bool(wait([future], self._patience).done)
        self._patience -= time.monotonic() - before
        if not is_done:
            self.start_pool()
        return is_done


def _settled[R, T](future: Future[R], work: Callable[[T], R], task: T) -> Future[R]:
    try:
        future.set_result(work(task))
    except KeyboardInterrupt:
        raise
    except BaseException as failure:  # a panic in polars is not an Exception
        future.set_exception(failure)
    return future


@contextmanager
def open_workers(options: Options) -> Iterator[Workers]:
    with ExitStack() as exits:
        if options.scheduler is None:
            yield Workers(options.jobs or _cores(), exits)
            return

        executor, threads = exits.enter_context(connect(options.scheduler))
        yield Workers(options.jobs or max(threads, _cores()), exits, executor)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
