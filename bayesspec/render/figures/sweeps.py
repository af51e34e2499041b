"""Tables of records: sensitivity, `updates` and `for_each`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesspec.arrays import Array, without_nan
from bayesspec.model import bind
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import BLUE, COLOURS, INK, ORANGE, Picture, Plot
from bayesspec.render.figures.forests import MOST_POINTS, forest, thinning
from bayesspec.render.frames import frame
from bayesspec.render.subject import Subject, headline_paths
from bayesspec.render.wording import number
from bayesspec.studies.table import tabulate

MOST_PATHS = 4
MOST_ON_A_SIDE = 120  # of a contour plot


@dataclass(frozen=True)
class Records:
    subject: Subject
    table: pl.DataFrame

    @cached_property
    def inputs(self) -> list[str]:
        """Those that vary."""
        columns = [c for c in self.table.columns if c.startswith("input.")]
        return [c for c in columns if self.table[c].n_unique() > 1] or columns[:1]

    @cached_property
    def tracked(self) -> list[str]:
        columns = (self.table[path] for path in headline_paths(self.table.columns))
        return [own.name for own in columns if own.dtype.is_numeric() and own.count()]

    @property
    def paths(self) -> list[str]:
        return self.tracked[:MOST_PATHS]

    def columns(self, path: str) -> list[Array]:
        """The path's values, with the ends of its interval if it is a centre that has them."""
        stem, _, field = path.rpartition(".")
        ends = [f"{stem}.lower", f"{stem}.upper"]
        has_ends = field in ("mean", "median") and set(ends) <= set(self.table.columns)
        return [self.table[c].cast(pl.Float64).to_numpy() for c in [path, *ends * has_ends]]

    def caption(self, text: str, intervals: str = "") -> str:
        if intervals and any(len(self.columns(path)) > 1 for path in self.paths):
            text += f" {intervals} are {self.subject.level} intervals."
        if failed := (self.table["status"] == "error").sum():
            text += f" Records that could not be solved ({failed:,}) are left out."
        return text + canvas.first_of(len(self.paths), len(self.tracked), "quantities")

    def panels(self, height: float = 0) -> tuple[Plot, list[tuple[Axes, str]]]:
        figure, axes = canvas.panels(len(self.paths), height, most_across=2)
        return figure, list(zip(axes, self.paths, strict=True))

    def title(self, axes: Axes, path: str) -> None:
        axes.set_title(canvas.label(self.subject.path_title(path), axes))


def pictures(subject: Subject) -> Iterator[Picture]:
    result = subject.result
    if subject.rows is not None and (own := Records(subject, subject.rows)).paths:
        caption = own.caption("Each record is solved on its own.", "Lines")
        keys = [c for c in own.table.columns if c.startswith("input.")]
        by_row = subject.spec is not None and subject.spec.for_each == ["row"]
        draw = partial(_side_by_side, own, [] if by_row else keys)
        yield Picture("rows", "Each record", caption + thinning(own.table.height), draw)
    if result.updates and (own := Records(subject, frame(result.updates))).paths:
        caption = own.caption("The answer on all the data up to each step.", "Bands")
        yield Picture("updates", "As the data comes in", caption, partial(_lines, own, True))
    for name, records in (result.sensitivity or {}).items():
        if records and "crossed" not in records[0]:
            yield from _sensitivity(name, Records(subject, frame(records)))


def _sensitivity(name: str, own: Records) -> Iterator[Picture]:
    if not own.paths:
        return
    is_numeric = [own.table[c].dtype.is_numeric() for c in own.inputs]
    sizes = [own.table[c].n_unique() for c in own.inputs]
    if own.subject.spec and own.subject.spec.sensitivity == "auto":
        text = "Each number in the priors, lowered and raised in turn. Bars start at the answer."
        caption, draw = own.caption(text), partial(_tornado, own)
    elif not any(is_numeric) or own.table.height == 1:
        caption = own.caption("The answer under each alternative.", "Lines")
        draw = partial(_side_by_side, own, own.inputs)
    elif len(sizes) == 1:
        caption = own.caption("The answer as one input changes.", "Bands")
        draw = partial(_lines, own, False)
    elif len(sizes) == 2 and all(is_numeric) and min(sizes) >= 3:
        text = f"Contours of the answer, interpolated on a grid of {sizes[0]:,} by {sizes[1]:,}."
        caption, draw = own.caption(text), partial(_contours, own)
    elif len(sizes) == 2 and min(sizes) <= len(COLOURS):
        caption, draw = own.caption("The answer as two inputs change."), partial(_families, own)
    else:
        text = "Against each input: the median and the range of the answer over the other inputs."
        caption, draw = own.caption(text), partial(_envelopes, own)
    yield Picture(f"sensitivity-{name}", f"Sensitivity: {name}", caption, draw)


def _side_by_side(own: Records, keys: list[str]) -> Plot:
    figure, panels = own.panels(canvas.rows_height(own.table.height))
    head = own.table.head(canvas.MOST_LABELS)
    labels = [f"row {k + 1}" for k in range(head.height)]
    if keys:
        labels = [", ".join(map(str, row)) for row in head.select(keys).iter_rows()]
    for axes, path in panels:
        forest(axes, labels, own.subject.path_title(path), *own.columns(path))
    return figure


def _is_geometric(values: Array) -> bool:
    x = np.unique(values)
    if len(x) < 3 or x[0] <= 0 or x[-1] < 50 * x[0]:
        return False
    return bool(np.median(x) - x[0] < 0.2 * (x[-1] - x[0]))


def _positions(axes: Axes, column: pl.Series, in_order: bool = False) -> Array:
    """Where each record goes along the x axis, which is labelled to match."""
    axes.set_xlabel(canvas.label(column.name.removeprefix("input."), axes))
    if column.dtype.is_numeric() and (not in_order or column.is_sorted()):
        x = column.cast(pl.Float64).to_numpy()
        if _is_geometric(x):
            canvas.log_scale(axes.xaxis)
        elif column.dtype.is_integer():
            canvas.whole_ticks(axes.xaxis)
        return x
    labels = column.unique(maintain_order=True).to_list()
    canvas.label_columns(axes, labels)
    return column.replace_strict(labels, range(len(labels)), return_dtype=pl.Int64).to_numpy()


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _line(axes: Axes, x: Array, columns: list[Array], colour: str = BLUE, name: str = "") -> None:
    at = np.argsort(x, kind="stable")[_spread(len(x), MOST_POINTS)]
    centre, *ends = (column[at] for column in columns)
    if ends:
        axes.fill_between(x[at], ends[0], ends[1], color=colour, alpha=0.18, linewidth=0)
    axes.plot(x[at], centre, "o-" if len(x) <= 30 else "-", color=colour, ms=3.5, label=name)


def _lines(own: Records, in_order: bool) -> Plot:
    figure, panels = own.panels()
    for axes, path in panels:
        _line(axes, _positions(axes, own.table[own.inputs[0]], in_order), own.columns(path))
        own.title(axes, path)
    return figure


def _families(own: Records) -> Plot:
    few, many = sorted(
        own.inputs, key=lambda c: (own.table[c].n_unique(), own.table[c].dtype.is_numeric())
    )
    figure, panels = own.panels()
    for axes, path in panels:
        x, y = _positions(axes, own.table[many]), own.columns(path)[0]
        for value, colour in zip(own.table[few].unique(maintain_order=True), COLOURS, strict=False):
            chosen = (own.table[few] == value).to_numpy()
            _line(axes, x[chosen], [y[chosen]], colour, canvas.key(f"{few[6:]} = {value}"))
        own.title(axes, path)
    canvas.legend(figure)
    return figure


def _envelopes(own: Records) -> Plot:
    pairs = [(path, name) for path in own.paths for name in own.inputs][: canvas.MOST_PANELS]
    figure, panels = canvas.panels(len(pairs), most_across=min(len(own.inputs), 3))
    for axes, (path, name) in zip(panels, pairs, strict=True):
        pair = own.table.select(x=own.table[name], y=own.table[path].cast(pl.Float64))
        grouped = pair.group_by("x", maintain_order=True).agg(
            centre=pl.col("y").median(), low=pl.col("y").min(), high=pl.col("y").max()
        )
        x = _positions(axes, grouped["x"].alias(name))
        _line(axes, x, [grouped[c].to_numpy() for c in ("centre", "low", "high")])
        own.title(axes, path)
    return figure


def _contours(own: Records) -> Plot:
    (x, across), (y, up) = (
        np.unique(own.table[c].cast(pl.Float64).to_numpy(), return_inverse=True) for c in own.inputs
    )
    columns, rows = _spread(len(x), MOST_ON_A_SIDE), _spread(len(y), MOST_ON_A_SIDE)
    figure, panels = own.panels(3.3 if len(own.paths) > 1 else 4.4)
    for axes, path in panels:
        z = np.full((len(y), len(x)), np.nan)
        z[up, across] = own.columns(path)[0]
        _positions(axes, own.table[own.inputs[0]])
        axes.set_ylabel(canvas.label(own.inputs[1].removeprefix("input."), axes))
        if _is_geometric(y):
            canvas.log_scale(axes.yaxis)
        own.title(axes, path)
        low, high = np.nanmin(z), np.nanmax(z)
        if high - low <= 1e-9 * max(abs(low), abs(high)):
            axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
            axes.text(0.5, 0.5, f"{number(low)} throughout", ha="center", transform=axes.transAxes)
            continue
        levels = np.array(MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(low, high))
        grid = x[columns], y[rows], z[np.ix_(rows, columns)]
        # The darkest blues are left out, so that the labels can be read on every band.
        axes.contourf(*grid, levels, cmap="Blues", vmax=levels[0] + 1.7 * np.ptp(levels))
        inner = levels[(levels > low) & (levels < high)]
        lines = axes.contour(*grid, inner, colors=INK, linewidths=0.6, linestyles="solid")
        axes.clabel(lines, fmt=lambda level: number(round(level, 12) or level, 8), fontsize=8)
    return figure


def _tornado(own: Records) -> Plot:
    answers, table = own.subject.answers, own.table
    assert answers is not None
    baselines = tabulate(answers.job, bind.Records(), own.paths).columns
    values = table["input.value"].to_numpy().reshape(-1, 2)
    order_by_value = np.argsort(values, axis=1)
    labels = [
        f"{name} ({number(low)}, {number(high)})"
        for name, (low, high) in zip(table["input.changed"][::2], np.sort(values), strict=True)
    ]
    count = min(len(labels), 15)
    figure, panels = canvas.panels(len(own.paths), canvas.rows_height(count), most_across=1)
    for axes, path in zip(panels, own.paths, strict=True):
        base = float(baselines[path][0])
        shifts = np.take_along_axis(own.columns(path)[0].reshape(-1, 2), order_by_value, 1) - base
        order = np.argsort(-np.abs(without_nan(shifts)).max(axis=1), kind="stable")[:count]
        for side, (name, colour) in enumerate((("Lower value", ORANGE), ("Higher value", BLUE))):
            at = np.arange(count) + 0.36 * side - 0.18
            axes.barh(at, shifts[order, side], 0.36, base, color=colour, label=name)
        axes.axvline(base, color=INK, linewidth=0.8)
        axes.use_sticky_edges = False
        axes.locator_params(axis="x", nbins=6)
        canvas.label_rows(axes, [labels[k] for k in order])
        axes.set_xlabel(canvas.label(own.subject.path_title(path), axes))
    canvas.legend(figure)
    return figure
