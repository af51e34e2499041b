"""The tables of a page, as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bayesspec.render.frames import check_records, decision_records, value_records
from bayesspec.render.subject import Subject, Unknown
from bayesspec.render.wording import NONE, estimate, number, probability, to_within

MOST_ROWS, MOST_COLUMNS = 100, 16


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    words: int = 1  # how many columns, from the left, hold words and not numbers
    note: str = ""


def _table(
    title: str,
    header: list[str],
    rows: Iterator[list[str]],
    total: int,
    words: int = 1,
    note: str = "",
) -> Table:
    """Columns with nothing in them are left out."""
    shown = list(islice(rows, MOST_ROWS))
    kept = [k for k in range(len(header)) if k < words or any(row[k] != NONE for row in shown)]
    if total > len(shown) or len(kept) > MOST_COLUMNS:
        note += (
            f" This shows {len(shown):,} of {total:,} rows and {min(len(kept), MOST_COLUMNS)} of "
            f"{len(kept):,} columns; bayesspec run writes them all."
        )
    kept = kept[:MOST_COLUMNS]
    cells = [[row[k] for k in kept] for row in shown]
    return Table(title, [header[k] for k in kept], cells, words, note.strip())


def answer_tables(subject: Subject) -> list[Table]:
    title = "Posterior" if subject.has_data else "Prior"
    found = [
        *_unknowns(subject, title, subject.parameters),
        _events(subject),
        *_unknowns(subject, "Predictions", subject.predictions),
        _decisions(subject),
    ]
    if (rows := subject.rows) is not None:
        for name, own in (("Records", rows), ("Failures", rows.filter(rows["status"] == "error"))):
            found.append(_records(subject, name, own.head(MOST_ROWS).to_dicts(), own.height))
    return [table for table in found if table.rows]


def further_tables(subject: Subject) -> list[Table]:
    result, checks = subject.result, check_records(subject)
    elpd = result.check and result.check.elpd_loo
    found = [
        _frequentist(subject),
        _table(
            "Posterior predictive checks",
            ["Variable", "Statistic", "Observed", "p-value"],
            ([c["name"], c["statistic"], number(c["observed"], 4), probability(c["p_value"])]
             for c in checks),
            len(checks),
            words=2,
            note="A p-value is the chance that a replicate is at least as large."
            + (f" Leave-one-out elpd: {to_within(elpd, 0.01)}." if elpd else ""),
        ),
        *[
            _table(
                f"Likeliest subsets of {name}",
                ["Predictors", "Probability"],
                ([", ".join(s.predictors) or "(none)", probability(s.probability)] for s in own),
                len(own),
            )
            for name, own in (result.top_models or {}).items()
        ],
        *[_records(subject, f"Joint: {k}", own) for k, own in (result.joint or {}).items()],
        _records(subject, "Updates", result.updates or []),
        *[
            _records(subject, f"Sensitivity: {name}", own)
            for name, own in (result.sensitivity or {}).items()
        ],
    ]  # fmt: skip
    return [table for table in found if table.rows]


def _unknowns(subject: Subject, title: str, unknowns: list[Unknown]) -> Iterator[Table]:
    numeric = [own for own in unknowns if not own.is_labelled]
    long = [own for own in numeric if len(own.after) > 12]
    yield _summaries(subject, title, [own for own in numeric if len(own.after) <= 12])
    for own in long:
        yield _summaries(subject, f"{title}: {own.name}", [own])
    for own in unknowns:
        if own.is_labelled:
            yield _values(subject, f"{title}: {own.name}", own)


def _summaries(subject: Subject, title: str, unknowns: list[Unknown]) -> Table:
    asked = [q.p for q in unknowns[0].after[0].quantiles or ()] if unknowns else []
    header = ["", "Mean", "SD", "Median", f"{subject.level} interval"]
    header += [f"{100 * p:.10g}% point" for p in asked]
    header += ["Inclusion", "Prior mean", "Prior SD", "Closed form", "Numerical error"]
    rows = (
        [
            name,
            *[estimate(after, x) for x in (after.mean, after.sd, after.median)],
            NONE if after.lower is None
            else f"{estimate(after, after.lower)} to {estimate(after, after.upper)}",
            *([estimate(after, q.value) for q in after.quantiles or ()] or [NONE] * len(asked)),
            probability(after.inclusion, after.inclusion_error),
            *[estimate(before, x) if subject.has_data else NONE for x in (before.mean, before.sd)],
            _closed_form(after.distribution),
            _error(after.error, after.sd),
        ]
        for own in unknowns
        for name, after, before in zip(own.names, own.after, own.before, strict=True)
    )  # fmt: skip
    lacking = any(summary.sd is None for own in unknowns for summary in own.after)
    note = "Intervals are equal-tailed." + " A dash is a number that does not exist." * lacking
    return _table(title, header, rows, sum(len(own.after) for own in unknowns), note=note)


def _error(error: float | None, scale: float | None) -> str:
    """Nothing where it is only rounding."""
    return number(error, 1) if error and error > 1e-9 * (scale or 1) else NONE


def _closed_form(described: dict[str, Any] | None) -> str:
    arguments = {key: x for key, x in (described or {}).items() if key != "family"}
    if not described or not all(isinstance(x, int | float) for x in arguments.values()):
        return NONE
    written = ", ".join(f"{key}={x:.5g}" for key, x in arguments.items())
    return f"{described['family']}({written})"


def _values(subject: Subject, title: str, unknown: Unknown) -> Table:
    records, keys = value_records(unknown), ["level", "value"][not unknown.elements :]
    if len(records) > MOST_ROWS and not unknown.elements:
        records.sort(key=lambda record: -record["posterior"])
    rows = (
        [
            *[record[key] for key in keys],
            probability(record["prior"]),
            probability(record["posterior"], unknown.after[0].error) if subject.has_data else NONE,
            number(record["bayes_factor"]) if subject.has_data else NONE,
        ]
        for record in records
    )
    header = [*map(str.capitalize, keys), "Prior", "Posterior", "Bayes factor against the rest"]
    return _table(title, header, rows, len(records), words=len(keys))


def _events(subject: Subject) -> Table:
    events = subject.result.probabilities or {}

    def factor(value: float | None, log: float | None) -> str:
        return number(value) if value or log is None else f"exp({number(log, 4)})"

    rows = (
        [
            name,
            subject.event_text(name.partition("[")[0]) or "",
            probability(own.prior) if subject.has_data else NONE,
            probability(own.posterior, own.error),
            factor(own.bayes_factor, own.log_bayes_factor) if subject.has_data else NONE,
            _error(own.error, 1),
        ]
        for name, own in events.items()
    )
    after = "Posterior" if subject.has_data else "Probability"
    header = ["", "Event", "Prior", after, "Bayes factor", "Numerical error"]
    return _table("Probabilities", header, rows, len(events), words=2)


def _decisions(subject: Subject) -> Table:
    records = decision_records(subject)
    rows = (
        [
            record["name"],
            _cell(record["action"]) + " (best)" * record["best"],
            number(record["expected_loss"], 4),
            number(record["value_of_information"]) if record["best"] else "",
        ]
        for record in records
    )
    header = ["", "Action", "Expected loss", "Value of perfect information"]
    return _table("Decisions", header, rows, len(records), words=2)


def _frequentist(subject: Subject) -> Table:
    found = subject.result.frequentist or {}
    rows = (
        [
            name,
            _cell(own.mle),
            number(own.se),
            *[
                " to ".join(number(end, 4) for end in ends) if ends else NONE
                for ends in (own.wald, own.profile, own.bootstrap)
            ],
            probability(own.p_value),
            own.method or NONE,
        ]
        for name, own in found.items()
    )
    header = ["", "MLE", "SE", "Wald", "Profile likelihood", "Bootstrap", "p-value", "Test"]
    note = f"These are {subject.level} confidence intervals, and use no prior."
    return _table("Frequentist estimates", header, rows, len(found), note=note)


def _cell(value: object, column: str = "") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return NONE if value is None else str(value)
    if column.startswith("input."):
        return f"{value:.8g}"
    is_chance = column.rpartition(".")[2] in ("prior", "posterior") or ".probabilities[" in column
    return probability(value) if is_chance else number(value, 4)


def _records(
    subject: Subject, title: str, records: Sequence[dict[str, Any]], total: int | None = None
) -> Table:
    shown = records[:MOST_ROWS]
    columns = list(dict.fromkeys(key for record in shown for key in record))
    if all(record.get("status") == "ok" for record in shown):
        columns = [column for column in columns if column != "status"]
    inputs = [column for column in columns if column.startswith("input.")]
    header = [c[6:] if c in inputs else subject.path_title(c) for c in columns]
    rows = ([_cell(record.get(column), column) for column in columns] for record in shown)
    return _table(title, header, rows, total or len(records), words=len(inputs))
