"""Time a call, a process or a peer, and hold the outcome as a row of the table."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import bayesspec

HERE = Path(__file__).resolve().parent.parent
PEERS = HERE / ".peers"
BAYESSPEC = (sys.executable, "-m", "bayesspec")
MISSING = 77  # a peer's exit status when it is not installed
LONGEST = 300  # seconds, for any one process


class Failed(Exception):
    """A job gave no answer."""


@dataclass(frozen=True)
class Measured:
    value: float
    answer: Any = None


@dataclass(frozen=True)
class Row:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    goal: str = ""
    met: str = ""
    our_error: str = ""
    peer_error: str = ""


@dataclass(frozen=True)
class Bench:
    """One job's scratch folder, and how hard to work in it."""

    folder: Path
    quick: bool

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def write(self, name: str, content: Any) -> Path:
        """As JSON, which is also YAML."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content))
        return path

    def warm(self, spec: Mapping[str, Any] | Path, data: Any = None) -> Measured:
        """The median CPU time of a whole `solve`, after a first call."""
        result, times = solved(spec, data), []
        while len(times) < self.size(21, 3) and sum(times) < self.size(3, 1):
            start = time.process_time()
            solved(spec, data)
            times.append(time.process_time() - start)
        return Measured(statistics.median(times), result)

    def process(self, *command: str | Path, repeats: int = 1) -> Measured:
        """The median wall time of a whole process, and what it printed."""
        times = []
        for _ in range(self.size(repeats, 1)):
            start = time.perf_counter()
            done = subprocess.run(
                command, cwd=self.folder, capture_output=True, text=True, timeout=LONGEST
            )
            times.append(time.perf_counter() - start)
            if done.returncode == MISSING:
                raise FileNotFoundError(command[1])
            if done.returncode:
                raise Failed((done.stderr or done.stdout).strip()[-300:])
        return Measured(statistics.median(times), done.stdout)

    def run(self, path: Path, repeats: int = 1) -> Measured:
        """`bayesspec run`, which writes into out/."""
        return self.process(*BAYESSPEC, "run", path, "--out", "out", "--force", repeats=repeats)

    def watched(self, path: Path) -> tuple[Measured, float]:
        """`run`, and the peak resident megabytes of it and its workers together."""
        command, start, peak = (*BAYESSPEC, "run", path, "--out", "out"), time.perf_counter(), 0.0
        log = self.folder / "log"
        with (
            log.open("w") as sink,
            subprocess.Popen(command, cwd=self.folder, stdout=sink, stderr=sink) as child,
        ):
            while child.poll() is None:
                peak = max(peak, _resident(child.pid))
                time.sleep(0.02)
                if time.perf_counter() - start > LONGEST:
                    child.terminate()
        if child.returncode:
            raise Failed(log.read_text().strip()[-300:] or f"exit status {child.returncode}")
        return Measured(time.perf_counter() - start), peak

    def peer(self, script: str, task: Mapping[str, Any], whole: int = 0) -> Measured | str:
        """A script of peers/, or why it has no figure.

        It states its own warm CPU time, unless `whole` asks for that many timed processes.
        """
        program = shutil.which("Rscript") if script.endswith(".R") else PEERS / "python/bin/python"
        repeats = 0 if whole else self.size(task.get("repeats", 3), 1)
        path = self.write("task.json", {**task, "repeats": repeats})
        arguments = task.get("arguments", [path])
        try:
            done = self.process(
                program or "Rscript", HERE / "peers" / script, *arguments, repeats=whole or 1
            )
        except FileNotFoundError:
            return "skipped"
        except (Failed, subprocess.TimeoutExpired) as failure:
            print(f"{script}: {failure}", file=sys.stderr)
            return "failed"
        found = json.loads(done.answer.splitlines()[-1])
        return Measured(done.value if whole else found["seconds"], found["answer"])


def solved(spec: Mapping[str, Any] | Path, data: Any = None) -> Any:
    result = bayesspec.solve(spec, data)
    if result.status != "ok":
        notes = result.errors or result.warnings
        raise Failed(f"{result.status}: {notes[-1].message if notes else ''}")
    return result


def _resident(pid: int) -> float:
    megabytes = 0.0
    with suppress(OSError):  # it may have just ended
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            megabytes += sum(_resident(int(child)) for child in listing.read_text().split())
    return megabytes


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def gap(found: Any, truth: Any, unit: Any = 1.0) -> float:
    return float(np.max(np.abs(np.asarray(found, dtype=float) - truth) / unit))


def versus(
    job: str,
    ours: Measured,
    peers: Sequence[tuple[str, Measured | str, float]],
    error: Callable[[Any], float],
) -> Iterator[Row]:
    """A row for each peer, with how many times faster than it bayesspec should be."""
    for name, peer, goal in peers:
        row = Row(job, duration(ours.value), goal=f"≥ {goal:g}× faster")
        row = replace(row, our_error=f"{error(ours.answer):.0e}")
        if isinstance(peer, str):
            yield replace(row, peer=f"{name}: {peer}")
            continue
        ratio = peer.value / ours.value
        yield replace(
            row,
            peer=f"{name} {duration(peer.value)}",
            ratio=f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.2g}×",
            met="yes" if ratio >= goal else "no",
            peer_error=f"{error(peer.answer):.0e}",
        )


def at_most(job: str, value: float, limit: float, unit: str, error: float | None = None) -> Row:
    met, shown = "yes" if value <= limit else "no", "" if error is None else f"{error:.0e}"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return Row(job, f"{number}{unit}", goal=f"≤ {limit:,g}{unit}", met=met, our_error=shown)
