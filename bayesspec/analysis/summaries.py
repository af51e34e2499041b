"""One kind of summary, for priors, posteriors and predictions alike."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Call, Constant, Name
from bayesspec.model.axes import label_of
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Levels
from bayesspec.posterior.averaged import Marginal
from bayesspec.posterior.finite import Table
from bayesspec.posterior.law import Law
from bayesspec.posterior.steps import Averaged, Closed, Forward

MOST_LISTED = 10_000  # values of a discrete summary
CENTRAL = ("mean", "sd", "median", "lower", "upper")
STATED = ("prior_weight", "inclusion", "inclusion_error")  # by the solver, where they apply
BY_VALUE = ("probabilities", "bayes_factors", "log_bayes_factors")


def finite(value: Any) -> float | None:
    return number if math.isfinite(number := float(value)) else None


def prior_inclusion(dist: Dist) -> Array | None:
    """A GPrior's chance of including any one predictor."""
    if dist.family != "GPrior":
        return None
    if dist.parts:
        return None if dist.parts[0].names else instantiate(dist.parts[0], {}).mean()
    return None if dist.args["inclusion"].names else evaluate(dist.args["inclusion"], {})


@dataclass
class Summary:
    """Of some elements, for each record of a batch. `fields` holds arrays (batch, element)."""

    law: Law
    labels: Levels | None
    level: float
    before: Callable[[], Table | None] = lambda: None  # the prior, for Bayes factors
    fields: dict[str, Array] = field(default_factory=dict)
    errors: list[Array] = field(default_factory=list)

    def work_out(self, wanted: Collection[str]) -> "Summary":
        """`wanted` holds names such as `mean`, `quantiles[0.05]` and `probabilities[yes]`."""
        law, tail = self.law, (1 - self.level) / 2
        if "error" in wanted:
            wanted = [*wanted, *CENTRAL]
        wanted = [name for name in dict.fromkeys(wanted) if name not in self.fields]
        named = {"median": 0.5, "lower": tail, "upper": 1 - tail}
        named |= {name: float(name[10:-1]) for name in wanted if name.startswith("quantiles[")}
        if self.labels is None and not {"mean", "sd"}.isdisjoint(wanted):
            self.fields |= {"mean": law.moments.mean, "sd": law.moments.sd}
            self.errors.append(self._own_error(law.moments.error))
        if self.labels is None and (asked := [name for name in wanted if name in named]):
            values, error = law.quantiles([named[name] for name in asked])
            self.fields |= dict(zip(asked, np.where(law.undefined, np.nan, values), strict=True))
            error = self._own_error(error, [named[name] for name in asked])
            self.errors.append(error * (not law.undefined))
        for name in wanted:
            if name not in self.fields:
                self.fields[name] = self._field(name)
        return self

    def _own_error(self, error: Array, quantiles: list[float] | None = None) -> Array:
        """An average over subsets knows the errors of its moments and quantiles best."""
        law = self.law
        if not isinstance(own := law.closed, Marginal):
            return error
        mean, sd = np.nan_to_num(law.moments.mean), np.nan_to_num(law.moments.sd)
        error = own.moment_error * sd + 1e-15 * np.abs(mean)
        if quantiles:
            error = np.full(sd.shape, own.quantile_error(np.array(quantiles)))
        law.met = law.met & own.meets(law.posterior.accuracy.tolerance, error)
        return error

    def _field(self, name: str) -> Array:
        law, (kind, _, key) = self.law, name.removesuffix("]").partition("[")
        found: Array | None = None
        if name == "mode":
            found = None if self.labels is None and law.undefined else law.mode()
        elif name == "error":
            errors = [*self.errors, *([law.table.error] if law.table else [])]
            found = np.fmax.reduce(np.broadcast_arrays(*errors))
        elif name in STATED:
            found = self._stated(name)
        elif kind in BY_VALUE and law.table is not None:
            values = [self.label(value) for value in law.table.values]
            absent = np.full(law.table.log.shape[1:], 0.0 if kind == "probabilities" else np.nan)
            found = self.by_value(kind)[values.index(key)] if key in values else absent
        elif kind == "probabilities" and law.discrete:
            found = law.density()(np.full((1, *law.shape), float(key)))[0]
        elif name.startswith("distribution.") and (described := self._described()):
            found = _argument(described, name.split(".")[1:])
        return (
            np.full((law.posterior.batch, 1), np.nan)
            if not isinstance(found, np.ndarray)
            else np.atleast_2d(found)
        )

    def label(self, value: float) -> str:
        return label_of(value) if self.labels is None else self.labels[int(value)]

    def by_value(self, kind: str) -> Array:
        table = self.law.table
        assert table is not None
        if kind == "probabilities":
            return table.probabilities
        if (before := self.before()) is None:
            return np.full(table.log.shape, np.nan)
        at = np.minimum(np.searchsorted(before.values, table.values), len(before.values) - 1)
        known = (before.values[at] == table.values)[:, None, None]
        log = np.where(known, table.log_odds() - before.log_odds()[at], np.nan)
        return log if kind == "log_bayes_factors" else np.asarray(np.exp(log))

    def _described(self) -> dict[str, Any] | None:
        closed = self.law.closed
        return None if closed is None or self.labels else closed.describe()

    def _stated(self, name: str) -> Array | None:
        expr, elements = self.law.expr, None
        if isinstance(expr, Call) and expr.op == "take" and isinstance(expr.args[1], Constant):
            expr, elements = expr.args[0], expr.args[1].value.ravel()
        step = self.law.posterior.steps.get(expr.name) if isinstance(expr, Name) else None
        if isinstance(step, Averaged) and isinstance(own := self.law.closed, Marginal):
            return np.array(own.stated.get(name, np.nan))
        if isinstance(step, Forward) and name == "inclusion":
            return prior_inclusion(step.dist)
        return step.stated(name, elements) if isinstance(step, Closed) else None

    def whole(self, quantiles: list[float], brief: bool = False) -> list[dict[str, Any]]:
        """The first record's summary of each element. A `brief` one has no mode or region."""
        law, asked = self.law, [f"quantiles[{p!r}]" for p in quantiles]
        self.work_out([*CENTRAL, *asked, "error"] if self.labels is None else ["error"])
        names = [*(CENTRAL if self.labels is None else ()), "error"]
        if not brief:
            names.insert(3, "mode")
            optional = () if law.discrete else STATED
            self.work_out(["mode", *optional])
            names += [name for name in optional if not np.isnan(self.fields[name]).all()]
        width = law.table.log.shape[-1] if law.table else law.shape[1]
        columns = {
            name: np.broadcast_to(self.fields[name][0], width).tolist() for name in (*names, *asked)
        }
        summaries: list[dict[str, Any]] = [
            {n: finite(columns[n][k]) for n in names} for k in range(width)
        ]
        for k, summary in enumerate(summaries):
            if asked and self.labels is None:
                summary["quantiles"] = [
                    {"p": p, "value": finite(columns[n][k])}
                    for p, n in zip(quantiles, asked, strict=True)
                ]
            if self.labels is not None and not brief:
                summary["mode"] = self.label(summary["mode"])
        if law.discrete:
            self._add_values(summaries)
        if not brief and self.labels is None and not law.undefined:
            self._add_shape(summaries)
        return summaries

    def _add_values(self, summaries: list[dict[str, Any]]) -> None:
        if (table := self.law.table) is None:
            low, high = (self.fields[name][0] for name in ("lower", "upper"))
            if np.max(high - low) < 2000:  # the far tails are too long to list
                ends = self.law.quantiles([1e-6, 0.999])[0]
                values = (
                    ends[0] + np.arange(min(np.max(ends[1] - ends[0]) + 1, 3000))[:, None, None]
                )
                chances = self.law.density()(values)
                for k, summary in enumerate(summaries):
                    summary["probabilities"] = dict(
                        zip(
                            map(label_of, values[:, 0, k].tolist()),
                            chances[:, 0, k].tolist(),
                            strict=True,
                        )
                    )
            return
        kinds = BY_VALUE if self.before() is not None else BY_VALUE[:1]
        numbers = {kind: self.by_value(kind)[:, 0] for kind in kinds}
        for k, summary in enumerate(summaries):
            chances = numbers["probabilities"][:, k]
            shown = np.arange(len(chances))
            if len(chances) > 2000:
                likeliest = np.argsort(-chances, kind="stable")[:MOST_LISTED]
                shown = np.sort(likeliest[chances[likeliest] > 1e-16])
            keys = [self.label(value) for value in table.values[shown].tolist()]
            for kind in kinds:
                summary[kind] = dict(
                    zip(keys, map(finite, numbers[kind][shown, k].tolist()), strict=True)
                )
            if self.labels is not None and len(keys) < len(self.labels):
                summary["probabilities"] = (
                    dict.fromkeys(self.labels, 0.0) | summary["probabilities"]
                )

    def _add_shape(self, summaries: list[dict[str, Any]]) -> None:
        law = self.law
        described = None if law.table and law.is_in_network else self._described()
        if law.discrete:
            regions = (
                []
                if law.table is None
                else [_likeliest_runs(law.table, k, self.level) for k in range(len(summaries))]
            )
        else:
            ends, atoms = law.region(self.level), law.atoms
            regions = [
                _intervals(
                    ends[:, 0, k], [(float(x[0, k]), float(p[0, k])) for x, p in atoms], self.level
                )
                for k in range(len(summaries))
            ]
        for k, summary in enumerate(summaries):
            if regions:
                summary["hdi"] = regions[k]
            if not law.discrete and (
                own := sorted((float(x[0, k]), float(p[0, k])) for x, p in law.atoms if p[0, k] > 0)
            ):
                summary["atoms"] = [
                    {"value": value, "probability": min(chance, 1.0)} for value, chance in own
                ]
            if described:
                summary["distribution"] = _plain(described, k)


def _argument(described: Any, keys: list[str]) -> Array | None:
    """A number within a described distribution. Digits index a list, from 0."""
    for key in keys:
        options = dict(enumerate(described)) if isinstance(described, list) else described
        if not isinstance(options, dict):
            return None
        described = options.get(int(key) if key.isdigit() else key)
    return np.asarray(described) if isinstance(described, np.ndarray | float) else None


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
    ends: Array, atoms: list[tuple[float, float]], level: float
) -> list[list[float | None]]:
    """Atoms come first, since their density is infinite."""
    pairs = ends[~np.isnan(ends)]
    intervals = pairs[: len(pairs) // 2 * 2].reshape(-1, 2).tolist()
    total = 0.0
    for value, chance in sorted(atoms, key=lambda atom: -atom[1]):
        if total < level and chance > 0 and not any(a <= value <= b for a, b in intervals):
            intervals.append([value, value])
        total += chance
    return [[finite(a), finite(b)] for a, b in sorted(intervals)]


def _likeliest_runs(table: Table, element: int, level: float) -> list[list[float | None]]:
    chances = table.probabilities[:, 0, element]
    order = np.argsort(-np.round(chances, 15), kind="stable")
    chosen = np.sort(order[: np.searchsorted(np.cumsum(chances[order]), level - 1e-13) + 1])
    runs = np.split(table.values[chosen], np.flatnonzero(np.diff(chosen) > 1) + 1)
    return [[float(run[0]), float(run[-1])] for run in runs]
