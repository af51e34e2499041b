"""`bayesspec families`."""

from itertools import groupby
from textwrap import fill

import click

from bayesspec.data.names import loose
from bayesspec.errors import did_you_mean
from bayesspec.families.documentation import Entry, reference


@click.command("families")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the distribution families, or describe the one called NAME."""
    entries = reference()
    if name is None:
        for group, members in groupby(entries, lambda entry: entry.group):
            click.secho(group, bold=True)
            click.echo("\n".join(map(_described, members)) + "\n")
        return
    entry = next((entry for entry in entries if loose(entry.name) == loose(name)), None)
    if entry is None:
        nearest = did_you_mean(name, [entry.name for entry in entries])
        raise click.UsageError(f"there is no family {name}{nearest}")
    click.echo(_described(entry))
    for argument, rule in entry.arguments.items():
        click.echo(f"      {argument}: {rule}")


def _described(entry: Entry) -> str:
    summary = fill(entry.summary, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join([*(f"  {call}" for call in entry.calls), summary])
