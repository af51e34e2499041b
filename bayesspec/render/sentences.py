"""The answer in plain sentences. Users' names are marked with `wording.named`."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bayesspec.render.subject import Subject, Unknown, chances, headline_paths
from bayesspec.render.titles import in_sentence
from bayesspec.render.wording import (
    counted,
    estimate,
    legible,
    listed,
    named,
    number,
    percent,
    plain,
    probability,
    to_within,
)
from bayesspec.result import Summary

MOST = 6  # sentences of one kind; the tables hold the rest


def sentences(subject: Subject) -> list[str]:
    selection_first = sorted(subject.parameters, key=lambda own: own.after[0].inclusion is None)
    kinds = [
        ("decision", _decisions(subject)),
        ("parameter", (_unknown(subject, own) for own in selection_first)),
        ("probability statement", _events(subject)),
        ("prediction", (_unknown(subject, own) for own in subject.predictions)),
        ("independence question", _independence(subject)),
        ("frequentist estimate", _frequentist(subject)),
        ("check", _checks(subject)),
        ("sensitivity table", _sensitivity(subject)),
        ("column", _records(subject)),
    ]
    said = []
    for noun, found in kinds:
        own = list(found)
        if len(own) > MOST:
            own[MOST - 1 :] = [f"The tables hold {counted(len(own) - MOST + 1, 'more ' + noun)}."]
        said += own
    return said


def as_text(subject: Subject) -> str:
    result = subject.result
    notes = [f"Error: {own.message}" for own in result.errors]
    notes += [f"Warning: {own.message}" for own in result.warnings]
    lines = [caveat(subject), *map(plain, sentences(subject)), *map(legible, notes)]
    return "\n".join(filter(None, lines))


def caveat(subject: Subject) -> str | None:
    """What must be read before any number."""
    result = subject.result
    if result.errors:
        return "This spec could not be solved, so there is no answer."
    if result.rows and result.status != "ok":
        rows, total = result.rows, result.rows.ok + result.rows.inaccurate + result.rows.error
        faults = [f"{rows.error:,} could not be solved"] * bool(rows.error)
        faults += [f"{rows.inaccurate:,} missed the requested accuracy"] * bool(rows.inaccurate)
        return f"Of {counted(total, 'record')}, {listed(faults)}."
    if result.status == "inaccurate":
        return "The solver did not reach the requested accuracy. Treat these numbers as rough."
    if not subject.has_data:
        return "There is no data, so everything here describes the prior."
    return None


def _unknown(subject: Subject, unknown: Unknown) -> str:
    name, after, before = named(unknown.names[0]), unknown.after[0], unknown.before[0]
    if len(unknown.after) > 1 or after.inclusion is not None:
        return _elements(subject, unknown)
    if unknown.is_binary:
        was = before.probabilities and percent(chances(before).get("1", 0), before.error)
        now = percent(chances(after).get("1", 0), after.error)
        return f"The probability that {name} is 1 is {now}{_against(subject, was)}."
    if unknown.is_labelled or 0 < len(chances(after)) <= 3:
        return _likeliest(subject, unknown)
    if after.lower is None or after.upper is None:
        return f"{name} has no summary; the warnings say why."
    if after.lower == after.upper and not after.sd:
        return f"{name} is {number(after.lower, 6)}."
    lumpy = after.probabilities or after.atoms
    verb = "is predicted to be" if unknown.section == "predictions" else "is"
    centre = unknown.centre
    said = (
        f"{name} {verb} about {estimate(after, getattr(after, centre))} (the {centre}), and lies "
        f"{_between(after)} with probability {'at least ' * bool(lumpy)}{subject.level}."
    )
    for atom in (after.atoms or [])[:2]:
        said += f" It is exactly {number(atom.value, 6)} with probability "
        said += f"{percent(atom.probability)}."
    if subject.has_data and unknown.section == "posterior" and before.lower is not None:
        said += f" The prior put it {_between(before)}."
    return said


def _between(summary: Summary) -> str:
    return f"between {estimate(summary, summary.lower)} and {estimate(summary, summary.upper)}"


def _against(subject: Subject, before: object) -> str:
    return f", against {before} before the data" if before and subject.has_data else ""


def _likeliest(subject: Subject, unknown: Unknown) -> str:
    after, name = unknown.after[0], named(unknown.names[0])
    now, before = chances(after), chances(unknown.before[0])
    first, *others = sorted(now, key=lambda value: -now[value])
    tied = [value for value in others if now[first] - now[value] <= max(after.error or 0, 1e-9)]
    chance = percent(now[first], after.error)
    if tied:
        values = listed([named(value) for value in (first, *tied)])
        return f"The likeliest values of {name} are {values}, each with probability {chance}."
    said = (
        f"{name} is most likely {named(first)}, with probability {chance}"
        f"{_against(subject, first in before and percent(before[first]))}."
    )
    if len(others) > 1:
        said += f" Next is {named(others[0])}, with {percent(now[others[0]], after.error)}."
    return said


def _elements(subject: Subject, unknown: Unknown) -> str:
    labels = unknown.elements or []
    labels = unknown.names if labels[0].isdigit() else labels  # "for 1" would say nothing
    name, own = named(unknown.name), dict(zip(labels, unknown.after, strict=True))
    if unknown.after[0].inclusion is not None:
        ranked = sorted(own, key=lambda x: -(own[x].inclusion or 0))
        likely = [
            f"{named(x)} ({percent(p)})" for x in ranked if (p := own[x].inclusion or 0) > 0.5
        ]
        return (
            f"Of the {counted(len(own), 'predictor')} of {name}, {listed(likely, 8) or 'none'} "
            f"{'are' if len(likely) > 1 else 'is'} more likely in the model than out of it."
        )
    if unknown.is_labelled:
        modes = [f"{named(max(chances(s), key=chances(s).__getitem__))} for {named(x)}"
                 for x, s in own.items()]  # fmt: skip
        return f"{name} is most likely {listed(modes)}."
    if unknown.is_binary:
        ones = [f"{percent(s.mean or 0, s.error)} for {named(x)}" for x, s in own.items()]
        return f"The probability that {name} is 1 is {listed(ones)}."
    centre = unknown.centre
    known = {x: value for x, s in own.items() if (value := getattr(s, centre)) is not None}
    if not known:
        return f"{name} has no summary; the warnings say why."

    def one(x: str) -> str:
        return f"{estimate(own[x], known[x])} for {named(x)} ({_between(own[x])})"

    note = f"These are {centre}s, with {subject.level} intervals."
    if len(known) <= 4:
        return f"{name} is about {listed([one(x) for x in known])}. {note}"
    low, *_, high = sorted(known, key=known.__getitem__)
    return f"The {len(own):,} values of {name} run from {one(low)} to {one(high)}. {note}"


def _events(subject: Subject) -> Iterator[str]:
    for key, event in (subject.result.probabilities or {}).items():
        name, bracket, element = key.partition("[")
        asked = subject.spec.report.probabilities.get(name) if subject.spec else None
        what = f"of {named(key)}"
        if asked:
            what = f"that {named(asked.event)}" + f" for {named(element[:-1])}" * bool(bracket)
            what += f", given {named(asked.given)}," * bool(asked.given)
        if event.posterior is None:
            yield f"The probability {what} is not defined."
        elif asked and asked.after:
            yield (
                f"There is a chance of {percent(event.posterior, event.error)} that, once "
                f"{listed([named(x) for x in asked.after])} is seen, the probability {what} will "
                f"exceed {number(asked.exceeds, 6)}."
            )
        else:
            was = event.prior is not None and percent(event.prior)
            now = percent(event.posterior, event.error)
            yield f"The probability {what} is {now}{_against(subject, was)}."


def _decisions(subject: Subject) -> Iterator[str]:
    for name, decision in (subject.result.decisions or {}).items():
        best, loss = decision.best, decision.expected_loss
        if best is None:
            yield f"{named(name)} has no best action, because an expected loss does not exist."
            continue
        losses = loss.values() if isinstance(loss, dict) else [loss]
        least, *others = sorted(x for x in losses if x is not None) or [math.nan]
        action = named(best) if isinstance(best, str) else number(best, 4)
        said = f"The best action for {named(name)} is {action}, with an expected loss of "
        said += number(least)
        yield said + (f", against {number(others[0])} for the next best." if others else ".")


def _independence(subject: Subject) -> Iterator[str]:
    for name, found in (subject.result.independence or {}).items():
        if subject.spec and found.posterior and found.posterior.independent is not None:
            asked = subject.spec.report.independence[name]
            given = f", given {listed([named(x) for x in asked.given])}" * bool(asked.given)
            yield (
                f"{listed([named(x) for x in asked.of])} are "
                f"{'not ' * (not found.posterior.independent)}independent"
                f"{given}{', after the data' * subject.has_data}."
            )


def _frequentist(subject: Subject) -> Iterator[str]:
    tests = subject.spec and subject.spec.report.frequentist
    for name, found in (subject.result.frequentist or {}).items():
        if found.mle is None:
            continue
        said = f"With no prior, the maximum likelihood estimate of {named(name)} is "
        said += named(found.mle) if isinstance(found.mle, str) else number(found.mle, 4)
        if found.p_value is not None and tests and name in tests.test:
            said += f"; the two-sided p-value for the value {number(tests.test[name], 6)} is "
            said += probability(found.p_value)
        yield said + "."


def _checks(subject: Subject) -> Iterator[str]:
    for name, check in ((subject.result.check and subject.result.check.model_extra) or {}).items():
        p = {key: own.p_value for key, own in check if own and own.p_value is not None}
        # Ties count as "at least as large", so a p-value near 1 may only mean that replicates tie.
        if small := [key for key in p if p[key] < 0.025]:
            yield (
                f"The model may not fit {named(name)}: replicated data seldom has as large a "
                f"{listed([f'{key} (p = {probability(p[key])})' for key in small])}."
            )
        elif p:
            yield (
                f"Posterior predictive p-values for the {listed(list(p))} of {named(name)} run "
                f"from {probability(min(p.values()))} to {probability(max(p.values()))}."
            )


def _span(subject: Subject, path: str, low: Any, high: Any) -> str:
    is_chance = subject.path_title(path).startswith("Pr(")
    title = named(in_sentence(subject.path_title(path)))
    if is_chance:
        ends = percent(low), percent(high)
    else:
        step = max((high - low) / 20, 1e-6 * abs(high))
        ends = to_within(low, step), to_within(high, step)
    if ends[0] == ends[1]:
        return f"{title} stays at {ends[0] if is_chance else number(low, 4)}"
    return f"{title} runs from {ends[0]} to {ends[1]}"


def _sensitivity(subject: Subject) -> Iterator[str]:
    for name, records in (subject.result.sensitivity or {}).items():
        if records and "crossed" in records[0]:
            yield _tipping(subject, name, records)
            continue
        digest = (subject.result.sensitivity_digest or {}).get(name)
        ranges = (digest and digest.ranges) or {}
        shown = headline_paths(list(ranges))[:2]
        spans = [_span(subject, path, *ranges[path]) for path in shown]
        spans += [
            f"the best action for {named(decision)} {'changes' if changes else 'never changes'}"
            for decision, changes in ((digest and digest.decision_changes) or {}).items()
            if f"decisions.{decision}.best" not in shown
        ]
        if spans and (solved := sum(record["status"] != "error" for record in records)):
            where = f"the {counted(solved, 'alternative')} in the sensitivity table {named(name)}"
            yield f"Over {where}, {listed(spans)}."


def _tipping(subject: Subject, name: str, records: list[dict[str, Any]]) -> str:
    column = next(key for key in records[0] if key.startswith("input."))
    points = [number(record[column], 4) for record in records if record["crossed"]]
    what, varied, where = f"The answer of {named(name)}", named(column[6:]), "in the range searched"
    threshold = "its threshold"
    if subject.spec and not isinstance(tables := subject.spec.sensitivity, str):
        asked = tables[name].tipping
        assert asked is not None
        what, threshold = named(subject.path_title(asked.path)), number(asked.crosses, 6)
        where = f"between {number(asked.between[0], 6)} and {number(asked.between[1], 6)}"
    if not points and records[0]["status"] == "error":
        return f"{what} could not be worked out for {varied} {where}."
    if not points:
        return f"{what} was not found to cross {threshold} for {varied} {where}."
    return f"{what} crosses {threshold} where {varied} is {listed(points)}."


def _records(subject: Subject) -> Iterator[str]:
    if (rows := subject.rows) is None:
        return
    solved = rows.filter(rows["status"] != "error")
    verb = "was" if solved.height == 1 else "were"
    yield f"{counted(solved.height, 'record')} {verb} solved separately, with nothing pooled."
    for path in headline_paths(rows.columns):
        column = solved[path].drop_nulls()
        if len(column) and column.dtype.is_numeric():
            yield f"Across them, {_span(subject, path, column.min(), column.max())}."
        elif len(column):
            counts = [f"{named(x)} in {count:,}" for x, count in Counter(column).most_common()]
            title = named(in_sentence(subject.path_title(path)))
            yield f"Across them, {title} is {listed(counts)}."
