"""A result's tables as polars frames, each named by its path in the result."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from bayesspec.render.subject import BEFORE, Subject, Unknown, chances
from bayesspec.result import Summary

Record = dict[str, Any]
NUMBERS = ("mean", "sd", "median", "lower", "upper", "error")


def frame(records: Sequence[Record] | pl.DataFrame) -> pl.DataFrame:
    """Every record decides a column's type, since the first may all be null."""
    if isinstance(records, pl.DataFrame):
        return records
    made = pl.DataFrame(records, infer_schema_length=None, strict=False)
    return made.with_columns(pl.col(pl.Null).cast(pl.Float64))


def frames(subject: Subject) -> dict[str, Callable[[], pl.DataFrame]]:
    """Each is built only when it is called."""
    return {name: partial(lambda make: frame(make()), make) for name, make in _tables(subject)}


def _tables(subject: Subject) -> Iterator[tuple[str, Callable[[], Any]]]:
    result = subject.result
    for section, unknowns in zip(BEFORE, (subject.parameters, subject.predictions), strict=True):
        if unknowns:
            yield section, partial(_summaries, unknowns, "after")
            yield BEFORE[section], partial(_summaries, unknowns, "before")
        for own in unknowns:
            if own.elements:
                yield f"{section}.{own.name}", partial(_levels, own)
            elif own.after[0].probabilities:
                yield f"{section}.{own.name}", partial(value_records, own)
    if events := result.probabilities:
        yield "probabilities", lambda: [{"name": k, **dict(v)} for k, v in events.items()]
    if result.decisions:
        yield "decisions", partial(decision_records, subject)
    if result.frequentist:
        yield "frequentist", partial(_frequentist, subject)
    if result.check and result.check.model_extra:
        yield "check", partial(check_records, subject)
    if result.updates:
        yield "updates", partial(list, result.updates)
    for section in ("sensitivity", "joint"):
        for name, records in (getattr(result, section) or {}).items():
            yield f"{section}.{name}", partial(list, records)
    for name, subsets in (result.top_models or {}).items():
        yield f"top_models.{name}", partial(lambda own: list(map(dict, own)), subsets)
    for name, curves in (result.curves or {}).items():
        yield f"curves.{name}", partial(pl.DataFrame, curves.model_dump(exclude_none=True))
    for name in ("rows", "draws", "curves", "joint"):
        if name in subject.side_tables and all(own.name != name for own in subject.parameters):
            yield name, partial(subject.side_tables.get, name)


def _numbers(summary: Summary) -> Record:
    record = {name: getattr(summary, name) for name in NUMBERS}
    record["mode"] = None if isinstance(summary.mode, str | None) else float(summary.mode)
    record |= {f"quantiles[{own.p!r}]": own.value for own in summary.quantiles or ()}
    return record | ({} if summary.inclusion is None else {"inclusion": summary.inclusion})


def _summaries(unknowns: list[Unknown], when: str) -> list[Record]:
    return [
        {"name": name, **_numbers(summary)}
        for own in unknowns
        for name, summary in zip(own.names, getattr(own, when), strict=True)
    ]


def _levels(unknown: Unknown) -> list[Record]:
    if unknown.is_labelled:
        return value_records(unknown)
    pairs = zip(unknown.elements or (), unknown.after, strict=True)
    return [{"level": level, **_numbers(summary)} for level, summary in pairs]


def value_records(unknown: Unknown) -> list[Record]:
    return [
        {
            **({"level": unknown.elements[k]} if unknown.elements else {}),
            "value": value if unknown.is_labelled else float(value),
            "prior": (before.probabilities or {}).get(value),
            "posterior": chance,
            "bayes_factor": (after.bayes_factors or {}).get(value),
        }
        for k, (before, after) in enumerate(zip(unknown.before, unknown.after, strict=True))
        for value, chance in chances(after).items()
    ]


def decision_records(subject: Subject) -> list[Record]:
    records = []
    for name, decision in (subject.result.decisions or {}).items():
        loss, best = decision.expected_loss, decision.best
        losses: dict[Any, float | None] = {**loss} if isinstance(loss, dict) else {best: loss}
        records += [
            {
                "name": name,
                "action": action,
                "expected_loss": own,
                "best": best is not None and (type(best)(action) == best),
                "value_of_information": decision.value_of_information,
            }
            for action, own in losses.items()
        ]
    return records


def _frequentist(subject: Subject) -> list[Record]:
    return [
        {
            "name": name,
            "mle": own.mle,
            "se": own.se,
            **{
                f"{kind}_{end}": (getattr(own, kind) or (None, None))[side]
                for kind in ("wald", "profile", "bootstrap")
                for side, end in enumerate(("lower", "upper"))
            },
            "p_value": own.p_value,
        }
        for name, own in (subject.result.frequentist or {}).items()
    ]


def check_records(subject: Subject) -> list[Record]:
    checks = (subject.result.check and subject.result.check.model_extra) or {}
    return [
        {"name": name, "statistic": statistic, **dict(own)}
        for name, check in checks.items()
        for statistic, own in check
        if own
    ]
