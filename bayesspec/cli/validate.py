"""`bayesspec validate`."""

from collections.abc import Sequence
from pathlib import Path

import click
lazy import numpy as np

from bayesspec.cli.loading import load_solvers
from bayesspec.cli.options import data_file, set_values, spec_paths
lazy from bayesspec import api
lazy from bayesspec.batch.entries import Entry, find_entries
lazy from bayesspec.batch.options import Refused
lazy from bayesspec.cli.terminal import printable, show_problems
lazy from bayesspec.errors import Problem


@click.command("validate")
@spec_paths
@set_values
@data_file
def command(paths: tuple[Path, ...], values: dict[str, str], data: Path | None) -> None:
    """Check specs and their data, and that a solver can take each, without solving.

    The exit status is 1 if any spec has a mistake.
    """
    load_solvers()
    try:
        entries = find_entries(paths, data)
    except Refused as refusal:
        raise click.UsageError(printable(str(refusal))) from None
    wrong = 0
    for entry in entries:
        if problems := _problems(entry, values, data):
            wrong += 1
            show_problems(problems)
        else:
            click.echo(printable(f"{entry.path}: ok"))
    if len(entries) > 1:
        click.echo(f"{len(entries):,} specs: {len(entries) - wrong:,} ok, {wrong:,} with mistakes")
    raise SystemExit(int(wrong > 0))


def _problems(entry: Entry, values: dict[str, str], data: Path | None) -> Sequence[Problem]:
    if entry.document is None:
        return entry.problems
    try:
        with np.errstate(all="ignore"):
            api.validate(api.load_job(entry.document, data, values))
    except Exception as failure:
        return api.problems_of(failure, entry.document)
    return []
