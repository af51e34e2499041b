"""`bayesspec init`."""

import json
from pathlib import Path

import click

from bayesspec.cli.terminal import printable
from bayesspec.schemas import spec_schema
from bayesspec.templates import summaries, template

# Hidden, and beside the spec, so that the link outlives this installation and travels with it.
SCHEMA = ".bayesspec.schema.json"
_LISTING = "\b\nTemplates:\n" + "\n".join(f"  {k:<12}{text}" for k, text in summaries().items())


@click.command("init", epilog=_LISTING)
@click.argument("name", type=click.Choice(list(summaries())), default="proportion",
                metavar="[TEMPLATE]")  # fmt: skip
@click.option("--out", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
              help="The file to write, or - to print.  [default: TEMPLATE.yaml]")  # fmt: skip
def command(name: str, out: Path | None) -> None:
    """Write a commented starter spec. No file is ever overwritten."""
    if out == Path("-"):
        click.echo(template(name), nl=False)
        return
    out = out or Path(f"{name}.yaml")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if not _created(out, f"# yaml-language-server: $schema=./{SCHEMA}\n{template(name)}"):
            raise click.ClickException(printable(f"{out} exists; choose another name with --out"))
        _created(out.parent / SCHEMA, json.dumps(spec_schema(), indent=2) + "\n")
    except OSError as failure:
        raise click.FileError(str(out), failure.strerror) from None
    click.echo(printable(f"Wrote {out}. Edit it, then: bayesspec run {out}"))


def _created(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        return False
    return True
