"""Worker processes that can die one at a time.

`ProcessPoolExecutor` fails every task when one worker dies, and waits for ever if that worker was
halfway through sending a result. Here each worker has its own pipe, so a death costs one task.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

ATTEMPTS = 3


class WorkerDied(Exception):
    """Every worker that took the task died."""


class ProcessPool(Executor):
    def __init__(self, size: int) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for _ in range(size):
            self._idle.put(self._hire())
        self._threads = ThreadPoolExecutor(size)

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._threads.submit(self._call, (fn, args, kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` also ends the tasks that are running. Workers write no output."""
        self._threads.shutdown(not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.process.join()
            worker.pipe.close()

    def _hire(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise WorkerDied
            self._workers.append(_Worker())
            return self._workers[-1]

    def _call(self, call: tuple[Any, ...]) -> Any:
        worker = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    worker.pipe.send(call)
                    succeeded, value = worker.pipe.recv()
                except EOFError, OSError:
                    worker = self._hire()
                    continue
                if succeeded:
                    return value
                raise value
            raise WorkerDied
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self) -> None:
        # A fork saves importing everything again, but is safe only while there are no threads.
        alone = threading.active_count() == 1 and "polars" not in sys.modules
        context: Any = multiprocessing.get_context(
            "fork" if alone and sys.platform == "linux" else "spawn"
        )
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()


def keep_freed_memory() -> None:
    """glibc returns freed arrays to the system, only to fault them in again for the next chunk.

    It stops doing so for blocks smaller than one that it has seen freed: see mallopt(3).
    """
    bytes(30_000_000)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    keep_freed_memory()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        while True:
            work, args, kwargs = pipe.recv()
            try:
                reply = True, work(*args, **kwargs)
            except Exception as failure:
                reply = False, failure
            pipe.send(reply)
    except EOFError, OSError:
        return


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
