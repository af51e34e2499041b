"""Time bayesspec beside its peers, and print a table. docs/performance.md has the method."""

import os

# Before numpy loads, for this process and its children: idle BLAS threads count as CPU time.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import compileall
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

import click
from speed import exact, samplers, scaling
from speed.measure import HERE, Bench, Failed, Row

JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(exact.conjugate, scaling.start, samplers.edit, samplers.cauchy, samplers.logistic),
        *(samplers.eight_schools, samplers.radon, exact.experiments, samplers.surface),
        *(scaling.sweeps, exact.subsets, exact.network, exact.network_rows, exact.rows),
        *(scaling.groups, scaling.specs, scaling.grid_memory),
    )
}
HEADER = ("job", "bayesspec", "peer", "ratio", "goal", "met", "our error", "peer's error")
PAGE = HERE.parent / "docs/performance.md"
BETWEEN_MARKERS = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |\n" for line in lines
    )


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return (
        f"Measured on {os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"with {platform.system()} and Python {platform.python_version()}."
    )


@click.command(help=__doc__)
@click.argument("jobs", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--quick", is_flag=True, help="Small inputs and few repeats, to check the jobs run.")
@click.option("--write", is_flag=True, help="Put the table into docs/performance.md.")
def main(jobs: tuple[str, ...], quick: bool, write: bool) -> None:
    if write and (quick or jobs):
        raise click.UsageError("--write needs every job, at full size")
    compileall.compile_dir(PAGE.parent.parent / "bayesspec", quiet=1)  # as pip did for the peers
    rows, failed = [], False
    for name in jobs or JOBS:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            try:
                for row in JOBS[name](Bench(Path(folder), quick)):
                    click.echo(" | ".join(filter(None, astuple(row))), err=True)
                    rows.append(row)
            except (Failed, subprocess.TimeoutExpired) as failure:
                click.echo(f"{name}: {failure}", err=True)
                rows.append(Row(name, "failed", met="no"))
                failed = True
        click.echo(f"{name} took {time.perf_counter() - began:.0f} s", err=True)
    table = f"{markdown(HEADER, map(astuple, rows))}\n{hardware()}\n"
    click.echo(table)
    if write:
        PAGE.write_text(BETWEEN_MARKERS.sub(lambda _: table, PAGE.read_text()))
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
