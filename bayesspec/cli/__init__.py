"""The command line. A command only reads its arguments, calls the library and prints."""

import os
from importlib import import_module

import click

from bayesspec.version import __version__

# Each name is a module of this package that defines `command`. It is imported only when it is
# called, so the line that `--help` shows stands here.
COMMANDS = {
    "run": "Solve specs, and write their results.",
    "validate": "Check specs and their data without solving.",
    "explain": "Show a spec's model, and how it would be solved.",
    "report": "Solve specs, and write a page with pictures for each.",
    "simulate": "Draw data from a spec's model.",
    "init": "Write a commented starter spec.",
    "export": "Write a spec's model and data for Stan.",
    "serve": "Solve specs that are posted over HTTP.",
    "families": "List the distribution families.",
    "schema": "Print the JSON Schema of specs or of results.",
}
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group("bayesspec", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="bayesspec %(version)s")
def cli() -> None:
    """Bayesian models from YAML specs: exact where possible, with a stated error elsewhere."""


def main() -> None:
    # A threaded BLAS adds up in an order that depends on its thread count, and would compete with
    # the workers. It reads these when numpy is first imported.
    if not any(name in os.environ for name in _THREAD_SETTINGS):
        os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
    cli(prog_name="bayesspec")
