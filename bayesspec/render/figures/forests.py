"""Many quantities side by side: the elements of a parameter, or the records of `for_each`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
from matplotlib.axes import Axes

from bayesspec.arrays import Array
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import BLUE, GREY, MOST_LABELS, Picture, Plot
from bayesspec.render.figures.densities import paired_bars
from bayesspec.render.subject import Subject, Unknown, chances

MOST_POINTS = 1000


def pictures(subject: Subject) -> Iterator[Picture]:
    for own in (*subject.parameters, *subject.predictions):
        if not own.elements:
            continue
        shown = canvas.first_of(MOST_LABELS, len(own.elements), "elements")
        if own.after[0].inclusion is not None:
            own, shown = _likeliest_predictors(own), shown.replace("first", "likeliest")
            caption = "The probability that each predictor is in the model." + shown
            yield Picture(f"inclusion-{own.name}", "Inclusion", caption, partial(_inclusion, own))
        if own.is_labelled or own.is_binary:
            caption, draw = "The probability of each value." + shown, partial(_shares, own)
        else:
            caption = f"{own.centre.capitalize()}s, with equal-tailed {subject.level} intervals."
            caption += thinning(len(own.after)) if own.after[0].inclusion is None else shown
            draw = partial(_elements, own)
        yield Picture(f"forest-{own.name}", f"Each element of {own.name}", caption, draw)


def _likeliest_predictors(own: Unknown) -> Unknown:
    ranked = sorted(range(len(own.after)), key=lambda k: -(own.after[k].inclusion or 0))
    kept, names = sorted(ranked[:MOST_LABELS]), own.elements or []
    after, before = ([summaries[k] for k in kept] for summaries in (own.after, own.before))
    return replace(own, elements=[names[k] for k in kept], after=after, before=before)


def thinning(count: int) -> str:
    drawn = f" {MOST_POINTS:,} evenly spaced ranks are drawn." * (count > MOST_POINTS)
    return f" The {count:,} are in ascending order.{drawn}" * (count > MOST_LABELS)


def forest(axes: Axes, labels: Sequence[object], title: str, *columns: Array) -> None:
    """`columns` are the centres and perhaps the two ends. Too many to label go by rank."""
    centre, *ends = columns
    if len(centre) <= MOST_LABELS:
        at = np.arange(len(centre))
        if ends:
            axes.hlines(at, ends[0], ends[1], color=BLUE)
        axes.plot(centre, at, "o", color=BLUE, markersize=5)
        canvas.label_rows(axes, labels)
        axes.set_xlabel(canvas.label(title, axes))
        axes.grid(axis="x", color="0.92")
        axes.set_axisbelow(True)
        return
    order = np.argsort(centre)[: np.isfinite(centre).sum()]
    ranks = np.linspace(0, len(order) - 1, min(len(order), MOST_POINTS)).round().astype(int)
    if ends:
        lower, upper = (end[order[ranks]] for end in ends)
        axes.vlines(ranks + 1, lower, upper, color=BLUE, alpha=0.3, linewidth=0.7)
    axes.plot(ranks + 1, centre[order[ranks]], ".", color=BLUE, markersize=2.5)
    axes.set(xlabel="Rank", title=canvas.label(title, axes))


def _elements(unknown: Unknown) -> Plot:
    figure, (axes,) = canvas.panels(1, canvas.rows_height(len(unknown.after)))
    fields = attrgetter(unknown.centre, "lower", "upper")
    columns = np.array(list(map(fields, unknown.after)), dtype=float)
    forest(axes, unknown.elements or (), unknown.name, *columns.T)
    return figure


def _inclusion(unknown: Unknown) -> Plot:
    labels = unknown.elements or []
    figure, (axes,) = canvas.panels(1, canvas.rows_height(len(labels)))
    series = [
        (name, colour, {x: own.inclusion or 0 for x, own in zip(labels, summaries, strict=False)})
        for name, colour, summaries in (
            ("Prior", GREY, unknown.before),
            ("Posterior", BLUE, unknown.after),
        )
        if summaries[0].inclusion is not None
    ]
    paired_bars(axes, labels, series)
    axes.set(xlabel="Inclusion probability", xlim=(0, 1))
    canvas.legend(figure)
    return figure


def _shares(unknown: Unknown) -> Plot:
    names, tables = unknown.names[:MOST_LABELS], list(map(chances, unknown.after[:MOST_LABELS]))
    figure, (axes,) = canvas.panels(1, canvas.rows_height(len(names)))
    values = list(dict.fromkeys(value for table in tables for value in table))
    left = np.zeros(len(names))
    for value, colour in zip(["1"] if unknown.is_binary else values, canvas.COLOURS, strict=False):
        share = np.array([table.get(value, 0) for table in tables])
        axes.barh(range(len(names)), share, 0.7, left, color=colour, label=canvas.key(value))
        left = left + share
    if len(values) > len(canvas.COLOURS):
        axes.barh(range(len(names)), 1 - left, 0.7, left, color=GREY, label="Any other")
    canvas.label_rows(axes, names)
    axes.set(xlabel="Probability" + " of 1" * unknown.is_binary, xlim=(0, 1))
    if not unknown.is_binary:
        canvas.legend(figure)
    return figure
