"""The model as lines of a page: a name, a relation, what it stands for, and its space."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from bayesspec.render.subject import Subject
from bayesspec.render.wording import clipped, counted, listed

MOST_LINES = 40  # of one variable's cases


class Line(NamedTuple):
    name: str
    relation: str
    text: str
    remark: str = ""


def model_lines(subject: Subject) -> dict[str, list[Line]]:
    """By heading. A `for_each` result has no echo of its model, so the spec's own words serve."""
    model, spec = subject.result.model, subject.spec
    sections = {}
    for heading, key, spaces in (
        ("Prior", "prior", model and model.parameter_space),
        ("Sampling model", "sampling_model", model and model.sample_space),
    ):
        entries = getattr(model, key, None) or (spec and spec.model_dump(include={key})[key])
        sections[heading] = [
            line
            for name, entry in (entries or {}).items()
            for line in _variable(name, entry, _remark(subject, name, (spaces or {}).get(name, {})))
        ]
    if spec:
        sections["Where"] = [Line(name, "=", _value(x)) for name, x in spec.define.items()]
        sections["Data"] = [line for source in spec.data for line in _data(source)]
    return {heading: lines for heading, lines in sections.items() if lines}


def _variable(name: str, entry: Any, remark: str) -> list[Line]:
    cases = list(_cases(entry, ()))
    lines = [
        Line(f"{name} | {', '.join(given)}" if given else name, "~", text, remark * (k == 0))
        for k, (given, text) in enumerate(cases[:MOST_LINES])
    ]
    left = len(cases) - len(lines)
    return lines + [Line("", "", f"and {counted(left, 'more case')}")] * (left > 0)


def _cases(
    entry: Any, given: tuple[str, ...], pending: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    if pending:
        for label, own in entry.items():
            yield from _cases(own, (*given, f"{pending[0]} = {label}"), pending[1:])
    elif isinstance(entry, dict) and isinstance(entry.get("cases"), dict):
        yield from _cases(entry["cases"], given, tuple(entry["given"]))
    else:
        yield given, _value(entry)


def _value(entry: Any) -> str:
    if isinstance(entry, dict):
        return "{" + _first([f"{key}: {value}" for key, value in entry.items()]) + "}"
    if isinstance(entry, list | tuple):
        return f"[{_first(['empty' if item is None else str(item) for item in entry])}]"
    return clipped(entry, 600)


def _first(items: list[str]) -> str:
    return ", ".join(items[:20]) + f", … ({len(items):,} in all)" * (len(items) > 20)


def _data(source: Any) -> list[Line]:
    if isinstance(source, dict):
        return [Line(name, "=", _value(x)) for name, x in source.items() if x is not None]
    path = PurePath(source.file)  # a page is sent on, and need not tell where its author works
    return [Line("", "", path.name if path.is_absolute() else source.file, "a file")]


def _remark(subject: Subject, name: str, space: dict[str, Any]) -> str:
    parts = []
    if "values" in space:
        parts.append("one of " + listed([f"{x:g}" if isinstance(x, float) else str(x)
                                         for x in space["values"]]))  # fmt: skip
    elif "type" in space:
        lower, upper = (
            f"{x:.10g}" if isinstance(x := space.get(key), float) else x
            for key in ("lower", "upper")
        )
        if lower is not None and upper is not None:
            parts.append(f"{space['type']} in [{lower}, {upper}]")
        else:
            ends = f" ≥ {lower}" * (lower is not None) + f" ≤ {upper}" * (upper is not None)
            parts.append(space["type"] + ends)
    if "per" in space:
        parts.append(f"one for each {' or '.join(space['per'])}")
    if "predictors" in space:
        parts.append(f"coefficients of {listed(space['predictors'], 12)}")
    if counts := (subject.result.data or {}).get(name):
        missing = f", {counts.missing:,} missing" * bool(counts.missing)
        parts.append(counted(counts.observed, "observation") + missing)
    return "; ".join(parts)
