"""The arguments that several commands share."""

from pathlib import Path

import click


def _assignments(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise click.BadParameter(f"{text!r} is not NAME=VALUE, as in n=20")
        if values.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values")
    return values


spec_paths = click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
set_values = click.option(
    "--set",
    "values",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_assignments,
    help="Replace a scalar of define or data, or a prior's argument (theta.a). May be repeated.",
)
data_file = click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A data file to use in place of the spec's own.",
)
