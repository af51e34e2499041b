"""Trace an expression back through the posterior to the scalar sources that it needs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import (
    COMPARISONS,
    REDUCTIONS,
    VECTOR_ARGUMENTS,
    Values,
    evaluate,
    fold,
)
from bayesspec.expressions.structure import pick, select
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, add, map_args, walk
from bayesspec.families import Distribution
from bayesspec.model.factors import chosen_case
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist
from bayesspec.model.support import improper_form, is_discrete
from bayesspec.posterior.averaged import Detail, NeedsDetail, Tracer
from bayesspec.posterior.cells import finite_sources
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.normals import CROWD, Atom, NormalForms, Remembered
from bayesspec.posterior.sources import Cells, Draw, Integrated, Part, Source
from bayesspec.posterior.steps import (
    Averaged,
    Closed,
    Forward,
    Gaussian,
    Loading,
    Normals,
    OnGrid,
    Posterior,
    Step,
    Switched,
)
from bayesspec.posterior.sticks import Counts, Simplex, label

MAX_SOURCES = 500


class _Fork(Exception):
    def __init__(self, switched: Switched) -> None:
        self.switched = switched


def lower(posterior: Posterior, expr: Expr) -> list[Part]:
    """One part for each branch of the posterior that matters to the expression and can happen."""
    return list(_parts(posterior, fold(expr, posterior.known), {}, {}))


def _parts(
    posterior: Posterior, expr: Expr, cell: dict[str, float], steps: dict[str, Step]
) -> Iterator[Part]:
    try:
        part = _part(posterior, expr, cell, steps)
    except _Fork as fork:
        for own, branch in fork.switched.branches:
            if all(cell.get(name, value) == value for name, value in own.items()):
                yield from _parts(posterior, expr, cell | own, {**steps, **branch})
    else:
        if part is not None:
            yield part


def _part(
    posterior: Posterior, expr: Expr, cell: dict[str, float], steps: dict[str, Step]
) -> Part | None:
    for detail in (Detail.MARGINAL, Detail.COMBINATION):
        with suppress(NeedsDetail):
            return _Lowering(posterior, cell, steps, detail).part(expr)
    return _Lowering(posterior, cell, steps, Detail.JOINT).part(expr)


class _Lowering:
    def __init__(
        self,
        posterior: Posterior,
        cell: Mapping[str, float],
        steps: Mapping[str, Step],
        detail: Detail = Detail.JOINT,
    ) -> None:
        self.posterior, self.cell, self.steps, self.detail = posterior, cell, steps, detail
        self.compared = 0  # elements that each need a draw, as under `max`
        self.tracers: dict[Averaged, Tracer] = {}
        self.sizes = posterior.sizes
        self.draws: list[Draw] = []
        self.grids: dict[OnGrid, Integrated] = {}
        self.finite: dict[str, None] = {}
        # Nothing that a part keeps refers back to this object, so its arrays are freed promptly.
        self._declare = partial(_declare, self.draws)
        self.forms = NormalForms(self._declare)
        self.selections: dict[str, dict[bytes, tuple[Array | None, Expr]]] = {}
        self.simplexes: dict[str, Simplex] = {}
        self.counts: dict[str, Counts] = {}

    def part(self, expr: Expr) -> Part | None:
        if isinstance(expr, Name) and expr.name in self.posterior.steps:
            step = self._step(expr.name)
            if isinstance(step, OnGrid) and expr.name not in step.coordinates:
                self.steps = {**self.steps, expr.name: step.led_by(expr.name) or step}
        reductions = (x for x in walk(expr) if isinstance(x, Call) and x.op in REDUCTIONS)
        lengths = [self._length(x.args[0]) for x in reductions if x.op not in ("sum", "mean")]
        self.compared = max(lengths, default=0)
        lowered = self.expression(expr)
        is_smooth = not (self.finite or any(draw.discrete for draw in self.draws))
        lowered = (is_smooth and self.forms.ratio(lowered)) or self.forms.fewest(lowered)
        finite = finite_sources(self.posterior.network, self.cell, tuple(self.finite))
        if finite is None:
            return None
        sources: list[Source] = [*finite, *self.grids.values(), *self.draws]
        needed, kept = set(lowered.names), []
        for source in reversed(sources):
            if isinstance(source, Cells) or not needed.isdisjoint(source.names):
                needed |= source.parents
                kept.append(source)
        groups = max([1, *[self.posterior.sizes.get(name, 1) for name in expr.names]])
        ordered = _discrete_first(kept[::-1])
        known = self.posterior.ranges
        ranges = {name: known[own] for name in needed if (own := name.split("@")[0]) in known}
        part = Part(lowered, ordered, self.posterior.batch, self._length(expr), groups, ranges)
        for tracer in self.tracers.values():
            part = tracer.finished(part)
        return part

    def _tracer(self, step: Averaged) -> Tracer:
        if step not in self.tracers:
            average = step.average(self.posterior.accuracy)
            if average.is_searched and self.cell:
                message = "a GPrior with too many predictors to enumerate cannot depend on a case"
                raise error("unsupported", message)
            self.tracers[step] = Tracer(average, self.detail, self._declare, self.forms)
        return self.tracers[step]

    def expression(self, expr: Expr) -> Expr:
        if not expr.names:
            return expr
        if not isinstance(expr, Call):
            size = self.sizes.get(expr.identity)
            return self._variable(expr.identity, None if size is None else np.arange(size))
        first = expr.args[0]
        if expr.op == "take" and first.names:
            position = expr.args[1]
            if not isinstance(position, Constant):
                return pick(self.expression(position), self._elements(first))
            elements = position.value.ravel().astype(np.intp)
            if isinstance(first, Name):
                return self._variable(first.name, elements)
            return self.expression(select(first, elements, self.sizes))
        if expr.op == "dot":
            if isinstance(first, Name) and isinstance(step := self._step(first.name), Averaged):
                return self._tracer(step).linear(evaluate(expr.args[1], {}))
            design = np.moveaxis(evaluate(expr.args[1], {}), 1, 0)
            return add(
                *map(Expr.__mul__, self._elements(first), map(Constant, design), strict=True)
            )
        if expr.op == "table_row":
            return Call(expr.op, first, *map(self.expression, expr.args[1:]))
        if expr.op == "whole":
            return Call("stack", *self._elements(first))
        if expr.op in REDUCTIONS:
            return self._reduction(expr)
        if expr.op == "vector":
            return self.expression(select(expr, np.arange(len(expr.args)), self.sizes))
        return _cancelled(map_args(expr, self.expression))

    def _length(self, expr: Expr) -> int:
        if isinstance(expr, Constant):
            return int(np.atleast_1d(expr.value).shape[-1])
        if not isinstance(expr, Call):
            return self.sizes.get(expr.identity, 1)
        if expr.op in REDUCTIONS or expr.op == "vector":
            return len(expr.args) if expr.op == "vector" else 1
        return max(map(self._length, expr.args[expr.op in ("take", "dot", "table_row") :]))

    def _elements(self, expr: Expr) -> list[Expr]:
        if (length := self._length(expr)) > 20 * MAX_SOURCES:
            raise error("limit", f"a reduction over {length:,} unknown elements is too long")
        return [self.expression(select(expr, np.array([k]), self.sizes)) for k in range(length)]

    def _reduction(self, call: Call) -> Expr:
        items, weight = self._elements(call.args[0]), call.args[1]
        if call.op in ("least", "greatest"):
            return Call("min" if call.op == "least" else "max", *items)
        if call.op in ("sum", "mean") and weight == ONE:
            return add(*items) if call.op == "sum" else add(*items) / len(items)
        return Call(call.op, Call("vector", *items), weight)

    def _step(self, name: str) -> Step:
        step = self.steps.get(name) or self.posterior.steps[name]
        if isinstance(step, Switched):
            raise _Fork(step)
        return step

    def _variable(self, name: str, elements: Array | None) -> Expr:
        if name in self.cell:
            return Constant(self.cell[name])
        if name not in self.posterior.steps:
            self.finite[name] = None
            return Name(name)
        chosen = self.selections.setdefault(name, {})
        key = b"" if elements is None else elements.tobytes()
        if key not in chosen:
            if elements is not None and any(np.any(elements == own) for own, _ in chosen.values()):
                raise TooWide  # for some element, two selections are one and the same variable
            chosen[key] = (
                elements,
                self._fresh(name, f"{name}@{len(chosen)}" if key else name, elements),
            )
        return chosen[key][1]

    def _fresh(self, name: str, alias: str, elements: Array | None) -> Expr:
        step = self._step(name)
        if elements is not None and (simplex := self._simplex(name)):
            return simplex.share(alias, elements)
        if isinstance(step, OnGrid):
            self.grids.setdefault(step, Integrated(step, step.grid))
            return Name(name) if elements is None else Call("take", Name(name), Constant(elements))
        if isinstance(step, Forward):
            return self._forward(name, alias, step.dist, elements)
        if isinstance(step, Averaged):
            return self._tracer(step).variable(name, alias, elements)
        if isinstance(step, Gaussian):
            normals = self._given(step.parents, lambda v: step.normals(v, name, elements))
            atom = Atom(step.parents, normals, step, elements)
            is_crowded = self.compared > max(CROWD, 2 * step.shared_count)
            self.forms.atoms[alias] = (
                self.forms.separated(atom, step.shared_count) if is_crowded else atom
            )
            return Name(alias)
        make = self._given(step.parents, lambda values: step.conditional(values, elements))
        return self._closed(name, alias, step, make, elements)

    def _given[T](self, parents: frozenset[str], compute: Callable[[Values], T]) -> Remembered[T]:
        """A block works along its own last axis, so its parents cannot vary along ours."""
        for parent in sorted(parents):
            self._variable(parent, np.zeros(1, np.intp) if parent in self.sizes else None)
        scalars = parents - self.sizes.keys()

        def checked(values: Values) -> T:
            if any(values[name].shape[-1] > 1 for name in scalars):
                raise TooWide
            return compute(values)

        return Remembered(parents, checked)

    def _lowered(self, expr: Expr) -> Expr:
        return self.forms.reduce(fold(self.expression(expr), {}))

    def _simplex(self, name: str) -> Simplex | None:
        """The unknown, if it is a Dirichlet."""
        step = self._step(name) if name in self.posterior.steps else None
        if name not in self.simplexes:
            make: Callable[[Values], Distribution]
            if isinstance(step, Forward) and step.dist.family == "Dirichlet":
                dist = step.dist.map(self._lowered)
                parents, make = dist.names, partial(instantiate, dist)
            elif isinstance(step, Closed) and step.family == "Dirichlet":
                parents = step.parents
                make = self._given(parents, partial(step.conditional, elements=None))
            else:
                return None
            self.simplexes[name] = Simplex(self.sizes[name], self._declare, parents, make)
        return self.simplexes[name]

    def _urn_of(self, dist: Dist) -> Simplex | None:
        match dist.args.get("p"):
            case Call(op="whole", args=(Name(name=name),)) if dist.family == "Categorical":
                return self._simplex(name)
        return None

    def _cases(self, dist: Dist, guard: Expr = ONE) -> Iterator[tuple[Expr, Dist]]:
        if dist.family != "Cases":
            yield guard, dist
        for k, part in enumerate(dist.parts if dist.family == "Cases" else ()):
            here = Call("==", self._lowered(dist.args["selector"]), Constant(k))
            yield from self._cases(part, guard * here)

    def _closed(
        self,
        name: str,
        alias: str,
        step: Closed,
        make: Callable[[Values], Distribution],
        elements: Array | None,
    ) -> Expr:
        if step.family == "Normal":

            def normals(values: Values) -> Normals:
                normal = make(values)
                return normal.mean(), [
                    Loading(name, elements, np.sqrt(normal.variance())[..., None])
                ]

            self.forms.atoms[alias] = Atom(step.parents, normals, name, elements, True)
        else:
            draw = Draw(alias, step.parents, make, step.discrete, error=step.error, bulk=step.bulk)
            self._declare(draw)
        return Name(alias)

    def _forward(self, name: str, alias: str, dist: Dist, elements: Array | None) -> Expr:
        if elements is not None and dist.family == "Multinomial":
            shares = dist.args["p"]
            assert isinstance(shares, Call)
            chance = self._lowered(select(shares.args[0], elements, self.sizes))
            counts = self.counts.setdefault(name, Counts(self.sizes[name], self._declare))
            return counts.count(alias, self._lowered(dist.args["n"]), chance, elements)
        if elements is not None:
            if len(elements) > 1 and getattr(dist.args.get("value"), "op", None) == "vector":
                raise TooWide  # each element has a recipe of its own
            dist = dist.map(lambda arg: select(arg, elements, self.sizes))
        if len({leaf.values for leaf in dist.leaves()}) == 1 and any(
            map(self._urn_of, dist.leaves())
        ):
            cases = list(self._cases(dist))
            if all(own.family == "Categorical" for _, own in cases):
                urns = [(x, self._urn_of(own) or self._lowered(own.args["p"])) for x, own in cases]
                self._declare(label(alias, urns, cases[0][1].values or ()))
                return Name(alias)
        dist = chosen_case(dist.map(lambda arg: fold(self.expression(arg), {})))
        if improper_form(dist) or dist.family == "GPrior":
            raise error("improper_posterior", f"{name} has an improper prior")
        if dist.family == "Fixed":
            return dist.args["value"]
        if dist.family == "Normal":
            standard = np.zeros(()), [Loading(name, elements, np.ones(1))]
            self.forms.atoms[alias] = Atom(frozenset(), lambda _: standard, name, elements, True)
            return dist.args["mean"] + dist.args["sd"] * Name(alias)
        dist = dist.map(self.forms.reduce)
        arguments = tuple(
            item
            for arg in dist.expressions()
            for item in (
                walk(arg) if isinstance(arg, Call) and arg.op in VECTOR_ARGUMENTS else [arg]
            )
            if item.names
        )
        make = partial(instantiate, dist)
        self._declare(Draw(alias, dist.names, make, is_discrete(dist), dist, arguments))
        return Name(alias)


def _declare(draws: list[Draw], draw: Draw) -> None:
    draws.append(draw)
    if len(draws) > MAX_SOURCES:
        message = f"one expression can use up to {MAX_SOURCES} unknowns that are not summed"
        raise error("limit", message)


def _discrete_first(sources: list[Source]) -> tuple[Source, ...]:
    """Continuous sources can be split at jumps only if what places the jumps comes before."""
    early: dict[Source, None] = {}
    names: set[str] = set()
    for source in sources:
        is_finite = isinstance(source, Cells) or (isinstance(source, Draw) and source.discrete)
        if is_finite and source.parents <= names:
            early[source] = None
            names.update(source.names)
    return (*early, *[source for source in sources if source not in early])


def _cancelled(call: Call) -> Expr:
    """x - x is zero and x > x is false, which no integration could tell from rounding."""
    if call.op in COMPARISONS and call.args[0] == call.args[1]:
        return Constant(call.op in ("<=", ">=", "=="))
    if call.op == "add" and len(call.args) == 2 and call.args[1] == -call.args[0]:
        return ZERO
    return call
