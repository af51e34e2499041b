"""A result's main answers, as a few lines of text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

MOST_ROWS, MOST_VALUES = 12, 6


def answer_lines(result: dict[str, Any]) -> Iterator[str]:
    summaries = {**(result.get("posterior") or {}), **(result.get("predictions") or {})}
    interval = f"{100 * (result.get('level') or 0):g}% interval"
    numeric = [_summary_row(name, own) for name, own in summaries.items() if "mean" in own]
    yield from _table(("", "mean", "sd", interval), numeric)
    labelled = [
        (f"{name} = {label}", _probability(chance))
        for name, own in summaries.items()
        if "mean" not in own
        for label, chance in _likeliest(own.get("probabilities") or {})
    ]
    yield from _table(("", "probability"), labelled)
    events = [
        (
            name,
            *map(_probability, (own.get("prior"), own.get("posterior"))),
            _number(own.get("bayes_factor")),
        )
        for name, own in (result.get("probabilities") or {}).items()
    ]
    yield from _table(("", "prior", "posterior", "Bayes factor"), events)
    decisions = [
        (name, own["best"] if isinstance(own["best"], str) else _number(own["best"]))
        for name, own in (result.get("decisions") or {}).items()
    ]
    yield from _table(("", "best action"), decisions)
    if counts := result.get("rows"):
        yield "records: " + ", ".join(
            f"{n:,} {status}" for status, n in counts.items() if n or status == "ok"
        )
    for name, records in (result.get("sensitivity") or {}).items():
        yield f"sensitivity {name}: {len(records):,} record{'s' * (len(records) != 1)}"


def _summary_row(name: str, summary: dict[str, Any]) -> tuple[str, ...]:
    """With enough digits to tell the interval's ends apart."""
    mean, sd, lower, upper = map(summary.get, ("mean", "sd", "lower", "upper"))
    digits = 4
    if lower and upper and 0 < (share := (upper - lower) / max(abs(lower), abs(upper))) < 1:
        digits = min(max(digits, 3 + math.floor(-math.log10(share))), 15)
    ends = f"{_number(lower, digits)} to {_number(upper, digits)}"
    return name, _number(mean, digits), _number(sd), ends


def _likeliest(chances: dict[str, float | None]) -> list[tuple[str, float | None]]:
    kept = set(sorted(chances, key=lambda label: -(chances[label] or 0))[:MOST_VALUES])
    return [(label, chance) for label, chance in chances.items() if label in kept]


def _number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _probability(value: float | None) -> str:
    """Only a certainty is shown as 1."""
    return ">0.9999" if value is not None and 0.9999 < value < 1 else _number(value)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    shown = [header, *rows[:MOST_ROWS]]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for name, *cells in shown:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
    if len(rows) > MOST_ROWS:
        yield f"and {len(rows) - MOST_ROWS:,} more"
