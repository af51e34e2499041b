"""`bayesspec run`."""

import os
import signal
from pathlib import Path
from typing import get_args

import click

from bayesspec.batch.options import Options, Refused, TableFormat
from bayesspec.cli.loading import load_solvers
from bayesspec.cli.options import data_file, set_values, spec_paths
lazy from bayesspec.batch.runner import run
lazy from bayesspec.cli.display import Display
lazy from bayesspec.cli.terminal import printable
lazy from bayesspec.extras import MissingExtra


@click.command("run")
@spec_paths
@click.option(
    "--out",
    metavar="DIR|-",
    default="outputs",
    show_default=True,
    type=click.Path(file_okay=False, allow_dash=True),
    help="The folder for results. With -, print one JSON line for each spec and write nothing.",
)
@set_values
@data_file
@click.option(
    "--table-format",
    type=click.Choice(get_args(TableFormat)),
    default="jsonl",
    show_default=True,
    help="The format of the tables written beside a result.",
)
@click.option("--jobs", metavar="N", type=click.IntRange(1, 1024), help="Default: every core.")
@click.option("--force", is_flag=True, help="Solve specs even if nothing has changed.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def command(
    paths: tuple[Path, ...],
    out: str,
    values: dict[str, str],
    data: Path | None,
    table_format: TableFormat,
    jobs: int | None,
    force: bool,
    scheduler: str | None,
) -> None:
    """Solve specs, and write their results. A folder stands for its .yaml and .yml files.

    The exit status is 0 when every spec and for_each record is ok, 1 when one is not, and 2 for a
    wrong call.
    """
    load_solvers()
    folder = None if out == "-" else Path(out)
    options = Options(folder, values, data, table_format, force, jobs, scheduler)
    try:
        with Display(folder) as display:
            outcomes = run(paths, options, display)
    except (Refused, MissingExtra) as refusal:
        click.echo(f"Error: {printable(str(refusal))}", err=True)
        raise SystemExit(1 if display.entries else 2) from None
    except KeyboardInterrupt:
        click.echo("\nInterrupted. Every output is whole; run again to finish the rest.", err=True)
        os._exit(128 + signal.SIGINT)  # without waiting for a thread that is still solving
    display.conclude(outcomes)
    raise SystemExit(int(any(outcome.status != "ok" for outcome in outcomes)))
