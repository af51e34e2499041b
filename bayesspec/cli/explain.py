"""`bayesspec explain`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
lazy import numpy as np

from bayesspec.cli.loading import load_solvers
lazy from bayesspec.analysis.job import Job
lazy from bayesspec.api import load_job, problems_of
lazy from bayesspec.cli.terminal import printable, show_problems
lazy from bayesspec.errors import SpecError
lazy from bayesspec.render.explanation import explanation
lazy from bayesspec.spec import Document, load_spec


@contextmanager
def reporting_mistakes(path: Path) -> Iterator[tuple[Document, Job]]:
    """A spec and its data. A mistake, here or in the block, is shown in place and exits with 1."""
    try:
        document = load_spec(path)
    except SpecError as failure:
        show_problems(failure.problems)
        raise SystemExit(1) from None
    try:
        with np.errstate(all="ignore"):
            yield document, load_job(document)
    except BrokenPipeError:
        raise
    except Exception as failure:
        show_problems(problems_of(failure, document))
        raise SystemExit(1) from None


@click.command("explain")
@click.argument("spec", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(spec: Path) -> None:
    """Show SPEC's model as it is understood, and how it would be solved. Nothing is solved."""
    load_solvers()
    with reporting_mistakes(spec) as (document, job):
        for line in explanation(job, document.name):
            click.echo(printable(line))
