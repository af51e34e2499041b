"""`bayesspec schema`."""

import json

import click

from bayesspec.schemas import result_schema, spec_schema

_SCHEMAS = {"spec": spec_schema, "result": result_schema}


@click.command("schema")
@click.argument("kind", type=click.Choice(list(_SCHEMAS)), default="spec")
def command(kind: str) -> None:
    """Print the JSON Schema of specs (the default) or of results."""
    click.echo(json.dumps(_SCHEMAS[kind](), indent=2))
