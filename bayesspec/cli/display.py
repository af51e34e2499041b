"""What a run shows: answers on standard output; errors and progress on standard error."""

import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import click

from bayesspec.batch.entries import Entry
from bayesspec.batch.outcome import Observer, Outcome
from bayesspec.cli.answers import answer_lines
from bayesspec.cli.progress import Bar
from bayesspec.cli.terminal import printable, show_problems

MOST_ANSWERED, MOST_WARNINGS = 10, 5  # a longer run shows only what went wrong


class Display(Observer):
    """Specs are shown in their own order, whichever finishes first."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.clock = folder, time.monotonic()
        self.entries: Sequence[Entry] = ()
        self.held: dict[Entry, tuple[Outcome, bytes | None]] = {}
        self.shown = 0
        self.bar = Bar()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.bar.close()

    def waiting(self) -> None:
        click.echo(printable(f"Waiting for another run that is writing in {self.folder}"), err=True)

    def started(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.bar.open(len(entries))

    def records(self, entry: Entry, done: int, total: int | None) -> None:
        self.bar.rows(printable(entry.name), done, total)

    def finished(self, outcome: Outcome, result: bytes | None) -> None:
        self.bar.advance()
        self.held[outcome.entry] = outcome, None if self.folder else result
        while self.shown < len(self.entries) and self.entries[self.shown] in self.held:
            outcome, line = self.held.pop(self.entries[self.shown])
            self.shown += 1
            if line or outcome.status != "ok" or len(self.entries) <= MOST_ANSWERED:
                with self.bar.hidden():
                    self._show(outcome, line)

    def _show(self, outcome: Outcome, line: bytes | None) -> None:
        show_problems(outcome.problems)
        if line:
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
        elif self.folder and not outcome.problems:
            with suppress(FileNotFoundError):
                self._answers(outcome, self.folder / outcome.entry.result)

    def _answers(self, outcome: Outcome, path: Path) -> None:
        result = json.loads(path.read_bytes())
        solver = result.get("solver") or {}
        how = [outcome.status, solver.get("name"), "unchanged" if outcome.skipped else None]
        heading = f"{result['name']} ({', '.join(filter(None, how))}) -> {path}"
        click.secho(printable(heading), bold=True)
        lines = list(answer_lines(result)) if len(self.entries) <= MOST_ANSWERED else []
        warnings = [f"warning: {own['message']}" for own in result["warnings"]]
        lines += warnings[:MOST_WARNINGS]
        if len(warnings) > MOST_WARNINGS:
            lines.append(f"and {len(warnings) - MOST_WARNINGS} more warnings")
        click.echo(printable("".join(f"  {line}\n" for line in lines)))

    def conclude(self, outcomes: Sequence[Outcome]) -> None:
        if self.folder is None or len(outcomes) == 1:
            return
        counts = Counter(outcome.status for outcome in outcomes)
        statuses = ", ".join(
            f"{counts[s]:,} {s}" for s in ("ok", "inaccurate", "error") if counts[s]
        )
        skipped = sum(outcome.skipped for outcome in outcomes)
        unchanged = f" ({skipped:,} unchanged)" if skipped else ""
        seconds = time.monotonic() - self.clock
        line = f"{len(outcomes):,} specs in {seconds:.1f} s: {statuses}{unchanged} -> {self.folder}"
        click.echo(printable(line))
