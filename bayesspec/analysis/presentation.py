"""A summary as the result holds it: plain numbers, for each element of the first record."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesspec.analysis.summaries import CENTRAL, STATED, Summary, finite
from bayesspec.arrays import Array
from bayesspec.model.axes import label_of
from bayesspec.posterior.finite import Table

Fields = dict[str, Any]
ALL_LISTED, MOST_LISTED = 2000, 10_000  # values of a discrete summary
SLIGHT = 1e-6  # an atom this small is not named in a region
LARGEST_LOG = 709.0


def presented(summary: Summary, quantiles: list[float], brief: bool = False) -> list[Fields]:
    """A `brief` summary has no mode, region or closed form."""
    law = summary.law
    if summary.labels is not None and (table := law.table) is not None:
        modes, errors = summary.shape.mode[0].tolist(), table.error[0].tolist()
        return [
            {"mode": summary.label(mode), "error": error, **_by_value(summary, table, k)}
            for k, (mode, error) in enumerate(zip(modes, errors, strict=True))
        ]
    found = _numbers(summary, quantiles, brief)
    if law.table is not None:
        for k, own in enumerate(found):
            own |= _by_value(summary, law.table, k)
    elif law.discrete:
        _add_central_values(summary, found)
    if not brief and not law.undefined:
        _add_shape(summary, found)
    return found


def _numbers(summary: Summary, quantiles: list[float], brief: bool) -> list[Fields]:
    law, asked = summary.law, [f"quantiles[{p!r}]" for p in quantiles]
    names = [*CENTRAL, "error"]
    summary.work_out([*names, *asked])
    if not brief:
        optional = [] if law.discrete else [x for x in STATED if summary.stated(x) is not None]
        summary.work_out(["mode", *optional])
        names += ["mode", *[x for x in optional if not np.isnan(summary.fields[x]).all()]]
    width = law.shape[1]
    table = np.empty((width, len(names) + len(asked)))
    for k, name in enumerate((*names, *asked)):
        table[:, k] = summary.fields[name][0]
    rows = _listed(table)
    found: list[Fields] = [dict(zip(names, row, strict=False)) for row in rows]
    for own, row in zip(found, rows, strict=True) if asked else ():
        values = zip(quantiles, row[len(names) :], strict=True)
        own["quantiles"] = [{"p": p, "value": x} for p, x in values]
    return found


def _listed(table: Array) -> list[list[Any]]:
    """With None for what is not finite."""
    rows: list[list[Any]] = table.tolist()
    return rows if np.isfinite(table).all() else [[*map(finite, row)] for row in rows]


def _by_value(summary: Summary, table: Table, element: int) -> Fields:
    chances = table.probabilities[:, 0, element]
    shown: Array | slice = slice(None)
    if len(chances) > ALL_LISTED:
        least = (
            np.partition(chances, -MOST_LISTED)[-MOST_LISTED] if len(chances) > MOST_LISTED else 0
        )
        shown = np.flatnonzero(chances > max(least, 1e-16))
    keys = [summary.label(value) for value in table.values[shown].tolist()]
    listed = dict(zip(keys, chances[shown].tolist(), strict=True))
    fields: Fields = {"probabilities": dict.fromkeys(summary.labels or (), 0.0) | listed}
    if (every := summary.log_bayes_factors) is not None:
        logs = every[shown, 0, element].tolist()
        factors = [math.exp(log) if log < LARGEST_LOG else None for log in logs]
        fields["bayes_factors"] = dict(zip(keys, factors, strict=True))
        fields["log_bayes_factors"] = dict(zip(keys, map(finite, logs), strict=True))
    return fields


def _add_central_values(summary: Summary, found: list[Fields]) -> None:
    """For a count whose tails are too long to list."""
    if not np.max(summary.fields["upper"] - summary.fields["lower"]) < ALL_LISTED / 2:
        return
    first, last = summary.law.quantiles([1e-6, 0.999])[0]
    values = first + np.arange(min(np.max(last - first) + 1, ALL_LISTED))[:, None, None]
    chances = summary.law.density()(values)
    for k, own in enumerate(found):
        keys = map(label_of, values[:, 0, k].tolist())
        own["probabilities"] = dict(zip(keys, chances[:, 0, k].tolist(), strict=True))


def _add_shape(summary: Summary, found: list[Fields]) -> None:
    law, level, described = summary.law, summary.level, summary.described()
    region = None if law.discrete else summary.shape.region(level)[:, 0].T
    ends = [] if region is None else region.tolist()
    is_one = region is not None and region.shape[1] == 2 and np.isfinite(region).all()
    for k, own in enumerate(found):
        if is_one and not law.atoms:
            own["hdi"] = [ends[k]]
        elif ends:
            atoms = sorted((float(x[0, k]), float(p[0, k])) for x, p in law.atoms if p[0, k] > 0)
            own["hdi"] = _intervals(ends[k], atoms, level)
            if atoms:
                own["atoms"] = [{"value": x, "probability": min(p, 1.0)} for x, p in atoms]
        elif law.table is not None:
            own["hdi"] = _likeliest_runs(law.table, k, level)
        if described:
            own["distribution"] = _plain(described, k)


def _plain(described: Any, element: int) -> Any:
    if isinstance(described, Mapping):
        return {key: _plain(value, element) for key, value in described.items()}
    if isinstance(described, list):
        return [_plain(value, element) for value in described]
    if isinstance(described, str) or described is None:
        return described
    row = np.atleast_1d(described).reshape(
        -1, np.shape(described)[-1] if np.ndim(described) else 1
    )[0]
    return finite(row[element % len(row)])


def _intervals(
    ends: list[float], atoms: list[tuple[float, float]], level: float
) -> list[list[float | None]]:
    """Atoms come first, since their density is infinite."""
    known = [end for end in ends if not math.isnan(end)]
    intervals = list(zip(known[::2], known[1::2], strict=False))
    total = 0.0
    for value, chance in sorted(atoms, key=lambda atom: -atom[1]):
        if total < level and chance > SLIGHT and not any(a <= value <= b for a, b in intervals):
            intervals.append((value, value))
        total += chance
    return [[finite(a), finite(b)] for a, b in sorted(intervals)]


def _likeliest_runs(table: Table, element: int, level: float) -> list[list[float | None]]:
    chances = table.probabilities[:, 0, element]
    order = np.argsort(-np.round(chances, 15), kind="stable")
    chosen = np.sort(order[: np.searchsorted(np.cumsum(chances[order]), level - 1e-13) + 1])
    runs = np.split(table.values[chosen], np.flatnonzero(np.diff(chosen) > 1) + 1)
    return [[float(run[0]), float(run[-1])] for run in runs]
