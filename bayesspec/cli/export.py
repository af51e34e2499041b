"""`bayesspec export`."""

import json
from pathlib import Path

import click

from bayesspec.cli.loading import load_solvers
lazy from bayesspec.cli.explain import reporting_mistakes
lazy from bayesspec.cli.terminal import printable
lazy from bayesspec.render.stan import to_stan


@click.command("export")
@click.argument("spec", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--to", type=click.Choice(["stan"]), default="stan", expose_value=False,
              help="The language to write.")  # fmt: skip
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="outputs",
              show_default=True, help="The folder to write in.")  # fmt: skip
def command(spec: Path, out: Path) -> None:
    """Write SPEC's model as NAME.stan, and its data as NAME.data.json."""
    load_solvers()
    with reporting_mistakes(spec) as (document, job):
        program = to_stan(job, document.name)
    files = {
        out / f"{spec.stem}.stan": program.code,
        out / f"{spec.stem}.data.json": json.dumps(program.data, allow_nan=False) + "\n",
    }
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="ascii")
            click.echo(printable(str(path)))
    except OSError as failure:
        raise click.FileError(str(failure.filename or out), failure.strerror) from None
