"""The values of one input at which an answer crosses a threshold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesspec.analysis.job import Job
from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.posterior.roots import solve
from bayesspec.spec import Tipping
from bayesspec.studies.sweeps import Sweep
from bayesspec.studies.table import Table

SCAN = 49
MOST_COUNTS = 2000
EDGE_HALVINGS = 24

type Excess = Callable[[Array], Array]  # of the path over the threshold, and NaN if it has no value


def tipping_table(
    job: Job, asked: Tipping, paths: list[str]
) -> tuple[dict[str, Sequence[Any]], Table]:
    sweep, (low, high) = Sweep(job, [asked.vary]), asked.between
    paths = list(dict.fromkeys([*paths, asked.path]))

    def excess(values: Array) -> Array:
        column = sweep.table({asked.vary: values}, [asked.path]).columns[asked.path]
        if column.dtype == object:
            message = f"{asked.path} is a label, so it crosses no number"
            hint = "follow a probability, or a definition such as the difference of two losses"
            raise error("spec", message, ("sensitivity",), hint=hint)
        return column - asked.crosses

    x = np.linspace(low, high, SCAN)
    if low > 0 and high > 20 * low:
        x = np.unique([*x[::2], *np.geomspace(low, high, SCAN // 2 + 1)])
    # A count has no answer between whole numbers, so some such points must be tried.
    x = np.union1d(x, (np.floor(x[::8]) + 0.5).clip(low, high))
    y, counts = excess(x), _counts(low, high)
    if is_count := len(counts) and np.isnan(y[x % 1 != 0]).all():
        x, y = counts, excess(counts)
    x, y = _with_edges(x, y, excess, bool(is_count))
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if not is_count:
        x, y = _with_turns(x, y, excess)
    cells = np.flatnonzero((y[:-1] > 0) != (y[1:] > 0))
    if not len(cells):
        table = (
            sweep.table({asked.vary: np.array([low])}, paths)
            if not len(x)
            else Table(1, {p: np.full(1, np.nan) for p in paths})
        )
        return {asked.vary: [None], "#crossed": [False]}, table
    ends = x[cells], x[cells + 1], y[cells], y[cells + 1]
    roots = _first_counts(excess, *ends[:3]) if is_count else solve(excess, *ends, 1e-9)
    return {asked.vary: roots.tolist(), "#crossed": [True] * len(roots)}, sweep.table(
        {asked.vary: roots}, paths
    )


def _counts(low: float, high: float) -> Array:
    """The whole numbers in a range, or an even choice of them."""
    first, last = np.ceil(low), np.floor(high)
    return np.unique(np.linspace(first, last, int(min(last - first + 1, MOST_COUNTS))).round())


def _with_edges(x: Array, y: Array, excess: Excess, is_count: bool) -> tuple[Array, Array]:
    """Close in on wherever the answers stop, as at a shape of 0: a crossing may lie beside it."""
    for _ in range(EDGE_HALVINGS):
        at = np.flatnonzero(np.diff(np.isnan(y)) & (np.diff(x) > is_count))
        if not len(at):
            break
        fresh = (x[at] + x[at + 1]) / 2
        fresh = np.floor(fresh) if is_count else fresh
        x, y = np.insert(x, at + 1, fresh), np.insert(y, at + 1, excess(fresh))
    return x, y


def _with_turns(x: Array, y: Array, excess: Excess) -> tuple[Array, Array]:
    """Look closer wherever the path turns back short of the threshold: it may touch it unseen."""
    for _ in range(6):
        size, rise = np.abs(y), np.abs(np.diff(y))
        turns = (
            (size[1:-1] < size[:-2])
            & (size[1:-1] <= size[2:])
            & (y[:-2] * y[2:] > 0)
            & (y[1:-1] * y[2:] > 0)
        )
        near = np.flatnonzero(turns & (size[1:-1] < rise[:-1] + rise[1:]))
        if not len(near):
            break
        fresh = np.concatenate([np.linspace(x[k], x[k + 2], 10)[1:-1] for k in near])
        order = np.argsort(np.concatenate([x, fresh]))
        x, y = np.concatenate([x, fresh])[order], np.concatenate([y, excess(fresh)])[order]
    return x, y


def _first_counts(excess: Excess, low: Array, high: Array, at_low: Array) -> Array:
    while (high - low > 1).any():
        half = np.floor((low + high) / 2)
        same = (excess(half) > 0) == (at_low > 0)
        low, high = np.where(same, half, low), np.where(same, high, half)
    return high
