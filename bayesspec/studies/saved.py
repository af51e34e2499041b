"""A saved result, read for the closed forms of its posterior."""

import glob
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from bayesspec.analysis.presentation import MOST_LISTED
from bayesspec.arrays import Array
from bayesspec.data import Table, read_table
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.families import FAMILIES
from bayesspec.model.dataset import STACK
from bayesspec.model.ir import Levels
from bayesspec.result import Result
from bayesspec.studies.handover import FROM_MOMENTS, leaves, map_numbers

# The most that a value's probability can be if it is saved as zero, and if it is not listed.
UNDERFLOWED, UNLISTED = 1e-300, 1e-16
MOST_VALUES = 50_000


@dataclass(frozen=True)
class Learned:
    """A described distribution whose numbers are arrays: one entry for each level or record."""

    form: dict[str, Any]
    levels: Levels | None = None


def not_carried(why: str) -> SpecError:
    return error("unsupported", why, hint=STACK)


class Saved:
    def __init__(self, path: Path, shown: str) -> None:
        self.path, self.shown = path, shown
        try:
            if not path.is_file():
                hint = "run the spec that writes it first; the path is relative to this spec"
                raise error("spec", f"there is no result {shown}", hint=hint, fragment=shown)
            self.result = Result.model_validate(json.loads(path.read_bytes()))
        except (OSError, ValueError, RecursionError) as failure:
            is_other = isinstance(failure, ValidationError) or not isinstance(failure, OSError)
            why = "is not a result of bayesspec" if is_other else "cannot be read"
            raise error("spec", f"{shown} {why}", fragment=shown) from None
        self.has_records = self.result.rows is not None
        if self.result.status != "ok" and not self.has_records:
            raise not_carried(f"the status of {shown} is {self.result.status}, not ok")
        self.spaces = (self.result.model and self.result.model.parameter_space) or {}
        self.faint = UNDERFLOWED  # the most that was put in place of a lost probability

    def table(self, middle: str) -> Table:
        """The table that the result lists, or else the one in any format beside it."""
        names = [f"{self.path.stem}.{middle}.{suffix}" for suffix in ("jsonl", "parquet", "csv")]
        for name in sorted(names, key=lambda name: name not in (self.result.files or ())):
            if (self.path.parent / name).is_file():
                return read_table(glob.escape(name), self.path.parent, (), separator=",")
        raise error("data", f"{names[0]} is missing from beside {self.shown}", fragment=self.shown)

    @cached_property
    def records(self) -> Table:
        return self.table("rows")

    def learned(self, name: str, element: str | None) -> Learned:
        space, summaries = self.spaces.get(name, {}), self.result.posterior or {}
        whole = name if element is None else f"{name}[{element}]"
        levels = None if element else space.get("elements")
        if levels and "dependence_group" in space:
            raise not_carried(
                f"the elements of {name} depend on one another in {self.shown}, which would be lost"
            )
        if self.has_records and space:
            return self._from_records(whole, space, levels)
        if whole in summaries or levels:
            names = [f"{name}[{level}]" for level in levels] if levels else [whole]
            form = self._joined(whole, [self._described(own, space) for own in names])
            if levels and space.get("form") == {"family": "Dirichlet"}:
                form = {"family": "Dirichlet", "concentration": form["a"]}
            return Learned(form, levels and tuple(levels))
        if space and element is None:
            if (
                "dependence_group" in space
                or space.get("form", {}).get("family") not in FROM_MOMENTS
            ):
                raise self._not_closed(name)
            table = self.table(name)
            form = self._from_columns(name, space["form"], table.numbers)
            return Learned(form, table.labels("level")[1])
        known = [*summaries, *self.spaces]
        message = f"{self.shown} has no posterior for {whole}{did_you_mean(whole, known)}"
        raise error("spec", message, fragment=name)

    def _not_closed(self, name: str) -> SpecError:
        return not_carried(
            f"the posterior of {name} in {self.shown} is neither a closed form nor a finite table"
        )

    def _described(self, name: str, space: dict[str, Any]) -> dict[str, Any]:
        summary = (self.result.posterior or {}).get(name)
        if summary and summary.distribution and summary.distribution["family"] != "Categorical":
            return summary.distribution
        is_finite = "values" in space or {"lower", "upper"} <= space.keys()
        listed = (summary and is_finite and summary.probabilities) or {}
        if summary is None or abs(sum(filter(None, listed.values())) - 1) > 1e-6:
            raise self._not_closed(name)
        logs = summary.log_bayes_factors or {}  # only an impossible value's is null
        chances = {x: p or UNDERFLOWED * (logs.get(x, 0) is not None) for x, p in listed.items()}
        if space.get("type") == "integer":
            chances = self._whole_range(name, chances, round(space["lower"]), round(space["upper"]))
        return {"family": "Table", "values": list(chances), "p": list(chances.values())}

    def _whole_range(
        self, name: str, listed: dict[str, float], lower: int, upper: int
    ) -> dict[str, float]:
        """A long table lists only its likeliest values, but new data may favour the others."""
        if len(listed) > upper - lower:
            return listed
        if upper - lower >= MOST_VALUES:
            raise not_carried(f"{self.shown} lists only the likeliest values of {name}")
        most = min(listed.values()) if len(listed) >= MOST_LISTED - 2 else UNLISTED
        self.faint = max(self.faint, most)
        return dict.fromkeys(map(str, range(lower, upper + 1)), most) | listed

    def _joined(self, name: str, forms: list[dict[str, Any]]) -> dict[str, Any]:
        """The elements' forms as one, whose numbers are arrays."""
        values = [form.pop("values") for form in map(dict, forms) if "values" in form]
        forms = [{key: x for key, x in form.items() if key != "values"} for form in forms]
        shapes = [map_numbers(form, lambda _, x: x is None) for form in forms]
        if any(x != shapes[0] for x in shapes) or any(x != values[0] for x in values):
            raise not_carried(f"the elements of {name} in {self.shown} differ in form")
        numbers = list(map(leaves, forms))
        joined: dict[str, Any] = map_numbers(
            forms[0],
            lambda path, x: None if x is None else np.array([own[path] for own in numbers], float),
        )
        return joined | ({"values": values[0]} if values else {})

    def _from_records(self, name: str, space: dict[str, Any], levels: Levels | None) -> Learned:
        if "form" not in space:
            raise self._not_closed(name)
        if levels and space["form"]["family"] == "Dirichlet":
            shares = [self._from_records(f"{name}[{x}]", space, None).form["a"] for x in levels]
            return Learned({"family": "Dirichlet", "values": list(levels), "p": shares})
        if levels or space.get("per"):
            raise not_carried(f"{name} has elements in each record of {self.shown}")
        codes, statuses = self.records.labels("status")
        solved = np.array([status == "ok" for status in statuses])[codes]

        def column(field: str) -> Array:
            if (path := f"posterior.{name}.{field}") not in self.records.names:
                raise KeyError(path)
            return np.where(solved, self.records.numbers(path), np.nan)

        try:
            return Learned(self._from_columns(name, space["form"], column))
        except KeyError as absent:
            message = f"the rows of {self.shown} have no column {absent.args[0]}"
            hint = "leave `track` out of the earlier spec, or add that path to it"
            raise error("unsupported", message, hint=hint) from None

    def _from_columns(
        self, name: str, form: dict[str, Any], column: Callable[[str], Array]
    ) -> dict[str, Any]:
        family = form["family"]
        if family == "Table":
            saved = (column(f"probabilities[{x}]") for x in form["values"])
            return form | {"p": [np.maximum(p, UNDERFLOWED) for p in saved]}
        if family not in FROM_MOMENTS:
            filled: dict[str, Any] = map_numbers(form, lambda _, path: path and column(path))
            return filled
        family = "Beta" if family == "Dirichlet" else family
        keys = list(FAMILIES[family].forms[0].arguments)
        try:
            return {"family": family, **{key: column(f"distribution.{key}") for key in keys}}
        except KeyError, SpecError:
            mean, sd = column("mean"), column("sd")
        strength = mean * (1 - mean) / sd**2 - 1
        found = {
            "Beta": (mean * strength, (1 - mean) * strength),
            "Gamma": ((mean / sd) ** 2, mean / sd**2),
            "Normal": (mean, sd),
        }[family]
        arguments = dict(zip(keys, found, strict=True))
        lower = FAMILIES[family](**arguments).quantile(np.array((1 - (self.result.level or 0)) / 2))
        if np.any(np.abs(lower - column("lower")) > 1e-6 * sd):
            raise self._not_closed(name)
        return {"family": family, **arguments}
