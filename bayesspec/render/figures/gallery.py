"""Every picture that a result has, in the order of a page."""

from collections.abc import Iterator
from functools import partial

from bayesspec.errors import did_you_mean
from bayesspec.render.figures import checks, densities, forests, intervals, sampling, sweeps
from bayesspec.render.figures.canvas import Picture, Plot, styled
from bayesspec.render.subject import Subject


def pictures(subject: Subject) -> Iterator[Picture]:
    """Nothing is drawn until a picture's `draw` is called."""
    for kind in (densities, forests, sweeps, checks, intervals, sampling):
        yield from kind.pictures(subject)


def plot(subject: Subject, name: str | None) -> Plot:
    """A picture by its name, or one quantity's by its own."""
    known = {picture.name: picture.draw for picture in pictures(subject)}
    if not known:
        raise ValueError(f"{subject.result.name} has nothing to draw")
    for own in (*subject.parameters, *subject.predictions):
        alone = partial(densities.distributions, subject, [own])
        known.setdefault(own.name, known[f"forest-{own.name}"] if own.elements else alone)
    if name is not None and name not in known:
        nearest = did_you_mean(name, known) or f"; there is {', '.join(known)}"
        raise ValueError(f"there is no picture {name}{nearest}")
    with styled():
        return known[name or next(iter(known))]()
