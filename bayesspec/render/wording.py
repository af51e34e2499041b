"""Numbers to the digits that mean something, and users' text made fit to show."""

import math
import re
from collections.abc import Sequence

from bayesspec.result import Summary

# What XML, and so SVG, cannot hold, and what would reorder the text around it.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")
OPEN, CLOSE = "\x01", "\x02"  # round a name in a sentence; `legible` keeps them out of the name
NONE = "—"


def legible(text: object) -> str:
    return _UNSHOWABLE.sub("\ufffd", str(text))


def clipped(text: object, width: int) -> str:
    """On one line. The middle goes, since long labels often differ only at one end."""
    line = " ".join(legible(text).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"


def named(text: object) -> str:
    return f"{OPEN}{clipped(text, 200)}{CLOSE}"


def plain(sentence: str) -> str:
    return sentence.replace(OPEN, "").replace(CLOSE, "")


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number(value: float | None, digits: int = 3) -> str:
    """To significant digits, but never cutting into a whole part of ordinary size."""
    if value is None or not math.isfinite(value):
        return NONE
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return _signed(f"{value:,.0f}")
    return _signed(f"{value + 0.0:.{digits}g}")


def to_within(value: float | None, step: float) -> str:
    """Rounded to the decimal place of `step`."""
    if value is None or not 0 < step < math.inf:
        return number(value, 6)
    place = math.floor(math.log10(step))
    if value and (place < -7 or abs(value) >= 1e9):
        digits = math.floor(math.log10(abs(value))) - place + 1
        return _signed(f"{value:.{min(digits, 16)}g}") if digits > 0 else "0"
    return _signed(f"{round(value, -place) + 0.0:,.{min(max(-place, 0), 7)}f}")


def estimate(summary: Summary, value: float | None) -> str:
    """To about two digits of the spread, and no further than the numerical error allows."""
    if value is None or (summary.probabilities and value % 1 == 0):
        return number(value, 9)
    low, high = summary.lower or 0, summary.upper or 0
    error = summary.error or 0
    step = max(((high - low) / 4 or summary.sd or 0) / 10, error)
    if 10 * error < abs(value) < 5 * step and low * high >= 0:
        return number(value, 2)  # it is known to be off zero, so it must not round to it
    return to_within(value, step)


def probability(p: float | None, error: float | None = None) -> str:
    """Keeps the digits of the nearer tail, so that a doubt never rounds to a certainty."""
    if p is None or p in (0, 1):
        return number(p)
    if error and error > min(p, 1 - p, 1e-3) and error > 1e-9:
        return f"{to_within(p, error)} ± {number(error, 1)}"
    if p < 0.01:
        return number(p, 2)
    return f"{p:.{min(max(3, 1 - math.floor(math.log10(abs(1 - p)))), 16)}f}"


def percent(p: float, error: float | None = None) -> str:
    error = error or 0
    if error > 0.005:
        return f"{100 * p:.0f}% (give or take {100 * error:.1f} points)"
    if min(p, 1 - p) < 0.001 and error < 0.001:
        return "under 0.1%" if p < 0.5 else "over 99.9%"
    return f"{100 * p:.1f}%".replace(".0%", "%")


def _signed(text: str) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "−")
