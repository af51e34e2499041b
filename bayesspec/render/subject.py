"""A result arranged for showing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy import polars as pl

from bayesspec.analysis.answers import Answers
from bayesspec.render.titles import title_of
from bayesspec.result import Result, Summary
from bayesspec.spec import Spec

BEFORE = {"posterior": "prior", "predictions": "prior_predictions"}


@dataclass(frozen=True)
class Unknown:
    """A parameter or a prediction, with a summary of each element before and after the data."""

    section: str
    name: str
    elements: list[str] | None
    after: list[Summary]
    before: list[Summary]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{x}]" for x in self.elements] if self.elements else [self.name]

    @property
    def is_labelled(self) -> bool:
        return bool(self.after[0].probabilities) and "median" not in self.after[0].model_fields_set

    @property
    def centre(self) -> str:
        """The mean, unless a heavy tail leaves none or drags it outside the interval."""
        is_typical = all(
            own.mean is not None
            and (own.atoms or own.lower is None or own.lower <= own.mean <= (own.upper or 0))
            for own in self.after
        )
        return "mean" if is_typical else "median"

    @property
    def is_binary(self) -> bool:
        return all(own.probabilities and {*own.probabilities} <= {"0", "1"} for own in self.after)


def chances(summary: Summary) -> dict[str, float]:
    return {value: p or 0.0 for value, p in (summary.probabilities or {}).items()}


@dataclass(frozen=True, eq=False)
class Subject:
    result: Result
    side_tables: Mapping[str, Any]
    answers: Answers | None = None  # the fitted model, for what a result does not hold
    spec: Spec | None = None

    @property
    def has_data(self) -> bool:
        return bool(self.result.rows) or any(c.observed for c in (self.result.data or {}).values())

    @property
    def level(self) -> str:
        return f"{100 * (self.result.level or 0.95):.10g}%"

    @property
    def rows(self) -> pl.DataFrame | None:
        """The records of `for_each`."""
        return self.side_tables.get("rows") if self.result.rows else None

    @cached_property
    def parameters(self) -> list[Unknown]:
        return self._unknowns("posterior")

    @cached_property
    def predictions(self) -> list[Unknown]:
        return self._unknowns("predictions")

    def _unknowns(self, section: str) -> list[Unknown]:
        after, before = (getattr(self.result, key) or {} for key in (section, BEFORE[section]))
        keys: dict[str, list[str]] = {}
        for key in after:
            keys.setdefault(key.partition("[")[0], []).append(key)
        found = [
            Unknown(
                section,
                name,
                None if own == [name] else [key[len(name) + 1 : -1] for key in own],
                [after[key] for key in own],
                [before.get(key) or Summary() for key in own],
            )
            for name, own in keys.items()
        ]
        return found + [self._from_file(section, name) for name in self._only_in_files(section)]

    def _only_in_files(self, section: str) -> list[str]:
        predicted = self.answers.model.predictions if self.answers else {}
        return [
            name
            for name, table in self.side_tables.items()
            if isinstance(table, list)
            and table
            and {"level", "error"} <= table[0].keys()
            and f"{name}[{table[0]['level']}]" not in (getattr(self.result, section) or {})
            and (name in predicted) == (section == "predictions")
        ]

    def _from_file(self, section: str, name: str) -> Unknown:
        records = [dict(record) for record in self.side_tables[name]]
        levels = [record.pop("level") for record in records]
        after = list(map(Summary.model_validate, records))
        return Unknown(section, name, levels, after, [Summary()] * len(levels))

    def event_text(self, name: str) -> str | None:
        """An event's condition as the user wrote it, where that is all there is to it."""
        asked = self.spec.report.probabilities.get(name) if self.spec else None
        if asked is None or asked.after:
            return None
        return f"{asked.event} given {asked.given}" if asked.given else asked.event

    def path_title(self, path: str) -> str:
        """A table's column, as a reader would name it."""
        return title_of(path, self.level, self.has_data, self.event_text)


def headline_paths(columns: list[str]) -> list[str]:
    """The tracked columns that are worth a panel or a sentence, the user's questions first.

    An interval's ends and an sd go with their estimate. The evidence counts only when it is alone.
    """
    paths = [c for c in columns if "." in c and not c.startswith("input.")]
    kept = [
        path
        for path in paths
        for stem, _, field in [path.rpartition(".")]
        if field not in ("sd", "se", "lower", "upper")
        or {f"{stem}.mean", f"{stem}.mle", f"{stem.rpartition('.')[0]}.mle"}.isdisjoint(paths)
    ]
    ahead = [*kept[:1], *[p for p in kept if p.startswith(("probabilities.", "decisions."))]]
    return list(dict.fromkeys([*ahead, *kept])) or [c for c in columns if c.startswith("log_evi")]
