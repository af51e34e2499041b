"""Self-contained HTML: a result's page, an index of pages, and a notebook's display."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bayesspec.render.notation import model_lines
from bayesspec.render.sentences import caveat, sentences
from bayesspec.render.subject import Subject
from bayesspec.render.tables import answer_tables, further_tables
from bayesspec.render.wording import CLOSE, OPEN, legible, to_within
from bayesspec.version import __version__
lazy from bayesspec.render.figures.canvas import styled
lazy from bayesspec.render.figures.gallery import pictures


class Listing(NamedTuple):
    """A page's line in the index."""

    link: str
    name: str
    description: str | None
    status: str
    answer: str


@dataclass
class Page:
    html: str = ""
    figures: dict[str, bytes] = field(default_factory=dict)  # by the ends of their file names
    undrawn: list[str] = field(default_factory=list)  # a sentence for each picture that failed


def _marked_up(sentence: str) -> Markup:
    parts = re.split(f"[{OPEN}{CLOSE}]", sentence)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if k % 2 else escape(part)
        for k, part in enumerate(parts)
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayesspec.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    environment.filters |= {"sentence": _marked_up, "to_within": to_within}
    environment.globals["version"] = __version__
    return environment


def _answer(subject: Subject) -> dict[str, Any]:
    return {
        "result": subject.result,
        "caveat": caveat(subject),
        "sentences": sentences(subject),
        "tables": answer_tables(subject),
    }


def snippet(subject: Subject) -> str:
    """The answer and its main tables, with no style of its own."""
    return _templates().get_template("notebook.html").render(_answer(subject))


def page(subject: Subject, source: str | None = None, figures: str | None = None) -> Page:
    """`source` is the spec as typed, and `figures` a format in which to keep the pictures too."""
    made, drawn = Page(), []
    with styled():
        for picture in pictures(subject):
            try:
                figure = picture.draw()
                svg = figure.encoded("svg")
            except Exception as failure:  # the answer is worth having without one picture
                made.undrawn.append(f"The picture {picture.name} could not be drawn: {failure}")
                continue
            # As an image, an SVG can run no script and shares no ids with the page.
            drawn.append((picture, base64.b64encode(svg).decode()))
            if figures:
                name = f"{_file_name(picture.name, made.figures)}.{figures}"
                made.figures[name] = svg if figures == "svg" else figure.encoded(figures)
    made.html = _templates().get_template("page.html").render(
        _answer(subject),
        model=model_lines(subject),
        pictures=drawn,
        undrawn=made.undrawn,
        further=further_tables(subject),
        source=source and source.replace("\r\n", "\n"),
    )  # fmt: skip
    return made


def _file_name(name: str, taken: dict[str, bytes]) -> str:
    """Safe on any file system, and unlike the others even where case is ignored."""
    safe = re.sub(r"[^\w-]+", "_", name)[:40]
    stems = {own.rpartition(".")[0].casefold() for own in taken}
    while safe.casefold() in stems:
        safe += "_"
    return safe


def listing(subject: Subject, link: str) -> Listing:
    result = subject.result
    said = [legible(failure.message) for failure in result.errors[:1]]
    said = said or sentences(subject)[:3]
    if not result.errors and (warning := caveat(subject)):
        said.insert(0, warning)
    return Listing(link, result.name, result.description, result.status, " ".join(said))


def index(listings: Sequence[Listing]) -> str:
    return _templates().get_template("index.html").render(listings=listings)
