"""Writing to a person."""

import re
from collections.abc import Iterable

import click

from bayesspec.errors import Problem
from bayesspec.spec import render

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Labels and file names are users' text, and must not steer the terminal."""
    return _CONTROL.sub("?", text)


def show_problems(problems: Iterable[Problem]) -> None:
    """On standard error, each with its place, excerpt and hint."""
    for problem in problems:
        click.echo(printable(render(problem)), err=True)
