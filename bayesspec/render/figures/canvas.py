"""What all pictures share: their style, their panels, and how they are saved."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from bayesspec.render.wording import clipped, number

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, RED, PINK, SKY = COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
)  # fmt: skip
GREY, INK = "#8a8a8a", "#222222"
WIDTH = 7.2  # inches
MOST_PANELS = 12
MOST_LABELS = 40

_STYLE: Any = {
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text, in whatever script
    "svg.hashsalt": "bayesspec",  # the same bytes each time
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-5, 7),
    "legend.frameon": False,
    "lines.linewidth": 1.6,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        # In SVG it is the reader's fonts that draw the text.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Plot(Figure):
    """A matplotlib figure that a notebook shows without pyplot."""

    def encoded(self, kind: str, dpi: int = 200) -> bytes:
        stream = io.BytesIO()
        unstamped = {"Date": None, "Creator": None} if kind == "svg" else {"Software": None}
        with styled():
            self.savefig(stream, format=kind, dpi=dpi, metadata=unstamped)
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=110)


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    draw: Callable[[], Plot]


def panels(count: int, height: float = 0, most_across: int = 3) -> tuple[Plot, list[Axes]]:
    across = min(2 if count == 4 else count, most_across)
    down = math.ceil(count / across)
    height = height or (3.3, 2.7, 2.2)[across - 1]
    figure = Plot(figsize=(WIDTH, down * height + 0.3), layout="constrained")
    axes = [figure.add_subplot(down, across, k + 1) for k in range(count)]
    for own in axes:
        own.locator_params(nbins=(8, 5, 4)[across - 1])
    return figure, axes


def rows_height(count: int) -> float:
    return 0.9 + 0.26 * count if count <= MOST_LABELS else 3.4


def label(text: object, axes: Axes) -> str:
    """Short enough for its panel."""
    grid = axes.get_gridspec()
    return clipped(text, 84 // (grid.ncols if grid else 1))


def label_rows(axes: Axes, labels: Sequence[object]) -> None:
    """Rows at 0, 1, 2 and so on, from the top down."""
    grid = axes.get_gridspec()
    width = 20 if grid and grid.ncols > 1 else 36
    axes.set_yticks(range(len(labels)), [clipped(text, width) for text in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def label_columns(axes: Axes, labels: Sequence[object]) -> None:
    """Columns at 0, 1, 2 and so on, with as many labels as fit."""
    grid = axes.get_gridspec()
    across = grid.ncols if grid else 1
    at = range(0, len(labels), math.ceil(len(labels) * across / 24))
    shown = [clipped(labels[k], 16) for k in at]
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    fits = len(shown) * (max(map(len, shown)) + 1) <= 66 / across
    axes.set_xticks(at, shown, **({} if fits else slant))


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def log_scale(axis: Axis) -> None:
    """Matplotlib's own labels for one are formulas, which are turned off."""
    getattr(axis.axes, "set_xscale" if axis is axis.axes.xaxis else "set_yscale")("log")
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Plot) -> None:
    """One for all the panels, below them."""
    entries = {
        text: handle
        for axes in figure.axes
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        length = sum(len(text) + 8 for text in entries)
        across = math.ceil(len(entries) / math.ceil(length / 105))
        figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=across)


def key(text: object) -> str:
    """Users' text for a legend, which would drop one that starts with an underscore."""
    return " " + clipped(text, 36)


def first_of(shown: int, total: int, noun: str) -> str:
    return f" These are the first {shown} of {total:,} {noun}." if shown < total else ""
