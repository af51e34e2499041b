"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn

_DELAY, _REFRESH = 1.0, 0.2  # seconds


class Bar:
    def __init__(self) -> None:
        self._specs, self._done = 0, 0
        self._rows: tuple[str, int, int | None] | None = None
        self._closed, self._drawing = threading.Event(), threading.Lock()
        self._progress: Progress | None = None

    def open(self, specs: int) -> None:
        self._specs = specs
        if sys.stderr.isatty():
            threading.Thread(target=self._draw, daemon=True).start()

    def advance(self) -> None:
        self._done, self._rows = self._done + 1, None

    def rows(self, name: str, done: int, total: int | None) -> None:
        self._rows = name, done, total

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._drawing:
            if self._progress:
                self._progress.stop()
                self._progress = None
            yield

    def close(self) -> None:
        self._closed.set()
        with self.hidden():
            pass

    def _draw(self) -> None:
        self._closed.wait(_DELAY)
        while not self._closed.wait(_REFRESH):
            with self._drawing:
                if self._closed.is_set():
                    return
                progress = self._progress = self._progress or _new_progress()
                whole = "specs", self._done, self._specs if self._specs > 1 else None
                name, done, total = self._rows or whole
                count = f"{done:,} of {total:,}" if total else f"{done:,}" * bool(done)
                progress.reset(progress.task_ids[0], description=f"{name} {count}", completed=done)
                progress.tasks[0].total = total
                progress.refresh()


def _new_progress() -> Progress:
    progress = Progress(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    progress.add_task("")
    progress.start()
    return progress
