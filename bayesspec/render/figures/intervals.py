"""Credible intervals beside confidence intervals, under the bootstrap distribution."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np
from matplotlib.axes import Axes

from bayesspec.analysis.classical.bootstrap import Bootstrap
from bayesspec.analysis.classical.exact import tally
from bayesspec.analysis.classical.maxima import Maxima
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import BLUE, ORANGE, WIDTH, Picture, Plot
from bayesspec.render.subject import Subject, Unknown

MOST_SHOWN = 4


def pictures(subject: Subject) -> Iterator[Picture]:
    found = subject.result.frequentist or {}
    known = [
        (own, k)
        for own in (subject.parameters if found else ())
        for k, name in enumerate(own.names)
        if name in found and any((found[name].wald, found[name].profile, found[name].bootstrap))
    ]
    if shown := known[:MOST_SHOWN]:
        caption = (
            f"Intervals at {subject.level}. Dots are the posterior median and the maximum "
            "likelihood estimate. Above them is that estimate's bootstrap distribution, where "
            f"there is one.{canvas.first_of(len(shown), len(known), 'parameters')}"
        )
        draw = partial(_draw, subject, shown)
        yield Picture("intervals", "Credible and confidence intervals", caption, draw)


def _draw(subject: Subject, shown: list[tuple[Unknown, int]]) -> Plot:
    assert subject.answers is not None
    maxima, across = Maxima(subject.answers.fit), min(len(shown), 2)
    down = -(-len(shown) // across)
    figure = Plot(figsize=(WIDTH, 3.6 * down), layout="constrained")
    grid = figure.add_gridspec(2 * down, across)
    resampled = cache(partial(Bootstrap, seed=subject.answers.job.settings.seed))
    for position, (unknown, k) in enumerate(shown):
        row, column = divmod(position, across)
        axes = figure.add_subplot(grid[2 * row + 1, column])
        name = unknown.names[k]
        _intervals(axes, subject, unknown, k)
        if not (subject.result.frequentist or {})[name].bootstrap:
            continue
        with suppress(SpecError):
            expr = maxima.likelihoods.element(
                subject.answers.model.parameters[unknown.name].expr, k
            )
            maximum = maxima.of(expr)
            exact = tally(maximum.likelihood, expr)
            if exact and exact.family == "binomial":
                even = (np.arange(20_000) + 0.5) / 20_000
                estimates = exact.law(exact.count / exact.size).quantile(even) / exact.size
            else:
                estimates = maximum.likelihood.at(expr, resampled(maximum).points)
            _histogram(figure.add_subplot(grid[2 * row, column], sharex=axes), estimates, axes)
    return figure


def _intervals(axes: Axes, subject: Subject, unknown: Unknown, k: int) -> None:
    after, own = unknown.after[k], (subject.result.frequentist or {})[unknown.names[k]]
    rows = [
        ("Credible", BLUE, after.median, [(after.lower, after.upper)]),
        ("Highest density", BLUE, after.median, after.hdi),
        ("Wald", ORANGE, own.mle, own.wald and [own.wald]),
        ("Profile likelihood", ORANGE, own.mle, own.profile and [own.profile]),
        ("Bootstrap", ORANGE, own.mle, own.bootstrap and [own.bootstrap]),
    ]
    rows = [row for row in rows if row[3]]
    marks = np.array([x for *_, pairs in rows for pair in pairs or () for x in pair], dtype=float)
    margin = 0.2 * (np.nanmax(marks) - np.nanmin(marks)) or 1
    left, right = np.nanmin(marks) - margin, np.nanmax(marks) + margin
    for at, (_, colour, centre, pairs) in enumerate(rows):
        for low, high in pairs or ():  # an open end runs off the panel
            axes.hlines(at, left if low is None else low, right if high is None else high, colour,
                        linewidth=2)  # fmt: skip
        axes.plot(np.float64(centre), at, "o", color=colour, markersize=5)
    canvas.label_rows(axes, [row[0] for row in rows])
    axes.set(xlabel=canvas.label(unknown.names[k], axes), xlim=(left, right))
    axes.locator_params(axis="x", nbins=6)


def _histogram(axes: Axes, estimates: Array, below: Axes) -> None:
    values, counts = np.unique(estimates.round(9), return_counts=True)
    if len(values) <= 60:
        axes.vlines(values, 0, counts / len(estimates), color=ORANGE, linewidth=4)
    else:
        counts, edges = np.histogram(estimates, 40, below.get_xlim())
        axes.stairs(counts / len(estimates), edges, fill=True, color=ORANGE, alpha=0.7)
    axes.set(ylabel="Share of resamples", ylim=(0, None))
    axes.tick_params(labelbottom=False)
