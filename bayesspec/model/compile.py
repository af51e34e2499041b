"""Compile a spec, given its data's columns, into a `Model`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

from bayesspec.errors import KeyPath, Problem, SpecError, did_you_mean, error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import ONE, Call, Expr, Name
from bayesspec.model.axes import Axis, Typed, brief_list, counting, number_of
from bayesspec.model.calls import CallCompiler, Compiled
from bayesspec.model.censoring import uncensored
from bayesspec.model.checks import constant_problems
from bayesspec.model.columns import Columns
from bayesspec.model.context import AlreadyReported, Context
from bayesspec.model.dataset import Dataset, Supply
from bayesspec.model.distributions import compile_distribution
from bayesspec.model.inferred import counts_against_densities, infer_bounds
from bayesspec.model.ir import Model, Quantity, Variable, Written
from bayesspec.model.mentions import mentioned, through_definitions
from bayesspec.model.names import name_problems, parents_first
from bayesspec.model.questions import Questions, quantity
from bayesspec.model.scope import Scope
from bayesspec.model.spaces import bounds_of, elements_of, on_integers, on_values, truncated
from bayesspec.model.support import has_moving_atom, improper_form, is_discrete
from bayesspec.model.ties import inclusive, tied_to
from bayesspec.spec import Space, Spec

NO_SPACE = Space()


def compile_model(spec: Spec, dataset: Dataset, swept: frozenset[str] = frozenset()) -> Model:
    """`swept` names stay symbolic, so that one model serves a whole table of their values."""
    return _Compiler(spec, dataset, swept).model()


def fixed_number(spec: Spec, dataset: Dataset, expr: Expr) -> float | None:
    """The value of a parsed expression, if it is one number that needs no parameter."""
    try:
        value = _Compiler(spec, dataset, frozenset()).scope.constant(expr, "it")
    except SpecError:
        return None
    return float(value[0]) if value.size == 1 else None


class _Compiler:
    def __init__(self, spec: Spec, dataset: Dataset, swept: frozenset[str]) -> None:
        self.spec, self.dataset = spec, dataset
        self.columns = Columns(dataset, [])
        self.scope = Scope(self.columns, spec.define, swept, spec.for_each is not None)
        self.problems: list[Problem] = []
        self.written: list[Written] = []
        self.elicited: dict[str, str] = {}
        self.derived: dict[str, Quantity] = {}

    @contextmanager
    def entry(self, *path: str, name: str | None = None) -> Iterator[None]:
        """Keep a mistake for later, so that one run reports all that are independent."""
        try:
            yield
            return
        except SpecError as failure:
            self.problems.extend(failure.at(path).problems)
        except RecursionError:
            self.problems.append(Problem("limit", "definitions are nested too deeply", path))
        except AlreadyReported:
            pass
        self.scope.broken.update(filter(None, [name]))

    def stop_if_wrong(self) -> None:
        if self.problems:
            raise SpecError(*dict.fromkeys([*self.problems, *constant_problems(self.written)]))

    def model(self) -> Model:
        spec, scope = self.spec, self.scope
        self.problems = name_problems(spec, self.dataset)
        self.stop_if_wrong()
        self.columns.outcomes = [name for name in spec.sampling_model if self._has_data(name)]
        unknowns, outcomes = parents_first(spec, self.columns.outcomes)
        for name in unknowns:
            self._compile(name)
        for name in outcomes:
            with self.entry("sampling_model", name):
                self._outcome(name)
        asked = Questions(spec.report, scope, self.entry)
        self.stop_if_wrong()
        notes = [*infer_bounds(scope, self.written), *counts_against_densities(scope)]
        parameters, predictions = self._quantities()
        return Model(
            variables=scope.variables,
            inputs=self.columns.inputs,
            written=tuple(self.written),
            parameters=parameters,
            predictions=predictions,
            events=asked.events,
            choices=asked.choices,
            joints=asked.joints,
            independences=asked.independences,
            elicited=self.elicited,
            elicitations=scope.elicitations,
            notes=tuple(notes),
            intermediates=frozenset(scope.intermediates),
            uses_rows=scope.uses_rows,
        )

    def _has_data(self, name: str) -> bool:
        return name in self.spec.define or self.columns.find(name) is not None

    def _compile(self, name: str) -> None:
        spec = self.spec
        if name in spec.define:
            with self.entry("define", name, name=name):
                self._definition(name)
        elif name in spec.prior:
            with self.entry("parameter_space", name, name=name):
                self._parameter(name)
        elif name in spec.sampling_model:
            with self.entry("sampling_model", name, name=name):
                self._unobserved(name)
        else:
            with self.entry("report", "predict", name, name=name):
                context = Context("report", new_rows=self.dataset.new_rows.get(name))
                path = ("report", "predict", name)
                self._prediction(name, spec.report.predict[name].distribution, context, path)

    def _definition(self, name: str) -> None:
        scope = self.scope
        if scope.column(Name(name), scope.rows) is None:
            try:
                typed = scope.resolve(Name(name), scope.rows)
            except SpecError:
                if (found := self._by_level(name)) is None:
                    raise
                typed = found
            scope.intermediates.discard(name)  # whatever uses it is compiled later
            by_row = typed.axis is not None and typed.axis.levels is None
            if typed.expr.names & set(scope.unknowns) and not by_row:
                self.derived[name] = quantity(typed)

    def _by_level(self, name: str) -> Typed | None:
        """A definition that joins a `per` parameter to columns with one value for each level."""
        scope, used = self.scope, through_definitions(self.spec, [name])
        for owner, space in self.spec.parameter_space.items():
            if owner in used and space.per and (own := scope.unknowns.get(owner)):
                context = Context("prior", own.axis, tuple(space.per))
                with suppress(SpecError):
                    typed = scope.resolve(Name(name), context)
                    for key in typed.expr.names & self.columns.inputs.keys():
                        scope.evaluate(Name(key))  # which fails if a level's rows differ
                    scope.by_level[name] = context
                    return typed
        return None

    def _distribution(self, name: str, entry: Any, calls: CallCompiler) -> Compiled:
        compiled = compile_distribution(entry, calls)
        self.written.extend(calls.written)
        if calls.elicited:
            self.elicited[name] = "; ".join(calls.elicited)
        return compiled

    def _parameter(self, name: str) -> None:
        scope, space = self.scope, self.spec.parameter_space.get(name, NO_SPACE)
        elements = elements_of(name, space, scope)
        context = Context("prior", elements, tuple(space.per or ()))
        calls = CallCompiler(scope, context, ("prior", name))
        compiled = self._distribution(name, self.spec.prior[name], calls)
        if compiled.dist.family == "GPrior" and not space.predictors:
            raise error("spec", f"GPrior needs `predictors` for {name}", calls.path)
        if compiled.labels and (space.lower or space.upper or space.type):
            message = f"{name} takes labels, so it has no `type`, `lower` or `upper`"
            raise error("spec", message, hint="list the labels to keep in `values`")
        is_integer = space.type == "integer"
        own: list[Expr | None] = [None, None]
        joint: list[Expr | None] = [None, None]
        for k, written in enumerate(bounds_of(space, calls)):
            if written is not None:
                shared = not written.names.isdisjoint(scope.unknowns)
                bound = inclusive(written, (-1, 1)[k], compiled.dist, space, shared)
                (joint if shared else own)[k] = bound
        compiled.dist = truncated(compiled.dist, *own)
        if space.values is not None:
            compiled = on_values(compiled, space.values, scope)
        elif is_integer:
            compiled.dist = on_integers(compiled.dist, scope)
        self._declare(name, "parameter", compiled, elements, calls.path, joint, is_integer)

    def _declare(
        self,
        name: str,
        role: Literal["parameter", "predicted"],
        compiled: Compiled,
        axis: Axis | None,
        path: KeyPath,
        bounds: Sequence[Expr | None] = (None, None),
        is_integer: bool = False,
    ) -> None:
        dist = compiled.dist
        if dist.family == "Multinomial" and axis is not None:
            message = "a Multinomial is one list of counts, so it cannot have rows or a `per`"
            raise error(
                "unsupported", message, path, hint="use Binomial(n, p[level]) for one level"
            )
        axis = compiled.elements or axis
        axis = axis and Axis(name, axis.length, axis.levels or counting(axis.length))
        varies = dist.parts and any(
            leaf.family == "Fixed" and leaf.names & set(self.scope.unknowns)
            for leaf in dist.leaves()
        )
        self.scope.variables[name] = Variable(
            name=name,
            role=role,
            dist=dist,
            path=path,
            discrete=is_integer or (is_discrete(dist) and dist.family != "Fixed" and not varies),
            lower=bounds[0],
            upper=bounds[1],
            labels=compiled.labels,
            elements=axis.levels if axis else None,
        )
        self.scope.unknowns[name] = Typed(Name(name), axis, compiled.labels)

    def _unobserved(self, name: str) -> None:
        if self.dataset.fitted and self.dataset.find(name) is None:
            nearest = did_you_mean(name, self.dataset.names())
            nearest = (
                nearest or f"; the data has {brief_list(tuple(self.dataset.names())) or 'no names'}"
            )
            hint = f"to predict it instead, put `{name}: null` in data"
            raise error("data", f"there is no data for {name}{nearest}", hint=hint)
        context = Context("report" if self.spec.for_each else "rows")  # a record has one value
        self._prediction(name, self.spec.sampling_model[name], context, ("sampling_model", name))

    def _prediction(self, name: str, entry: Any, context: Context, path: KeyPath) -> None:
        calls = CallCompiler(self.scope, context, path)
        compiled = self._distribution(name, entry, calls)
        compiled.dist = uncensored(compiled.dist)
        axis = calls.axis
        if context.new_rows is not None:
            self._check_new_rows(entry, self.dataset.supplies[context.new_rows])
        if axis is None and context.new_rows is not None:
            table = self.dataset.supplies[context.new_rows].table
            is_scalar = all(table.length(column) is None for column in table.names)
            axis = Axis(name, 1 if is_scalar else len(table.rows))
        if axis is not None and not axis.length:
            raise error("data", f"there are no rows to predict {name} at")
        self._declare(name, "predicted", compiled, axis, path)
        if axis is not None and axis.levels is None and (own := self.scope.unknowns[name]).axis:
            # Like a list, it fits the rows of whatever uses it.
            self.scope.unknowns[name] = replace(own, axis=replace(own.axis, listed=True))

    def _check_new_rows(self, entry: Any, supply: Supply) -> None:
        """A name typed in `at` and then passed over would leave the fitted value in its place."""
        used = through_definitions(self.spec, mentioned(entry))
        lacking = [
            name for name in used - self.scope.unknowns.keys() if not supply.table.find(name)
        ]
        for name in () if supply.table.paths else supply.table.names:
            if name in self.scope.unknowns:
                raise error(
                    "spec", f"{name} is unknown, so `at` cannot set it", (*supply.path, name)
                )
            if name not in used and (nearest := did_you_mean(name, sorted(lacking))):
                message = f"the prediction does not use {name}{nearest}"
                raise error("spec", message, (*supply.path, name))

    def _outcome(self, name: str, rows: Axis | None = None) -> None:
        scope, space = self.scope, self.spec.sample_space.get(name, NO_SPACE)
        calls = CallCompiler(scope, scope.rows, ("sampling_model", name), axis=rows)
        noted = len(self.written)
        compiled = self._distribution(name, self.spec.sampling_model[name], calls)
        labels, allowed = compiled.labels, None
        if improper_form(compiled.dist):
            raise error("spec", f"{name} is observed, so its distribution must be proper")
        if has_moving_atom(compiled.dist, scope.unknowns.keys()):
            message = f"{name} has a density, so its point masses cannot depend on a parameter"
            raise error("unsupported", message, hint="give that component a small spread")
        if labels is not None:
            value = scope.label(Name(name), labels, name, scope.rows)
        else:
            value = scope.number(Name(name), scope.rows)
        if not value.expr.names.isdisjoint(scope.unknowns):
            raise error("spec", f"{name} is built from a parameter, so it cannot be observed")
        if compiled.elements is not None:
            repeats = self.columns.repeats(value.axis)
            observed: Expr = Call("whole", value.expr if repeats == ONE else value.expr * repeats)
        else:
            observed = calls.fit(value, name)
            compiled.dist = tied_to(compiled.dist, observed, scope)
        if calls.listed and rows is None and calls.axis is not None:
            if self.spec.for_each:
                message = f"a list in {name}'s distribution cannot be split by for_each"
                raise error("spec", message, hint="give it as a column of the data")
            if calls.axis.levels is None or calls.axis.listed:  # again, with the rows known
                del self.written[noted:]
                self._outcome(name, replace(calls.axis, levels=None, listed=False))
                return
        if calls.axis is not None and calls.axis.levels is not None:
            hint = f"pick each row's level with {calls.axis.origin}[column]"
            raise error("spec", f"{calls.axis.origin} has several elements", hint=hint)
        repeat = ONE if compiled.elements else self.columns.repeats(value.axis or calls.axis)
        hidden = compiled.dist.names & self.spec.sampling_model.keys() & scope.unknowns.keys()
        if repeat != ONE and (shared := [x for x in sorted(hidden) if scope.unknowns[x].axis]):
            message = f"each copy of a row with `repeat` would need a hidden {shared[0]} of its own"
            raise error(
                "unsupported", message, hint=f"write {name} as a Mixture, or repeat the rows"
            )
        with self.entry("sample_space", name):
            lower, upper = bounds_of(space, calls)
            if any(bound and bound.names & set(scope.unknowns) for bound in (lower, upper)):
                raise error("spec", "a sample space cannot depend on a parameter")
            if space.values is not None:
                allowed = self._allowed(space.values, labels)
            scope.variables[name] = Variable(
                name=name,
                role="observed",
                dist=compiled.dist,
                path=calls.path,
                discrete=is_discrete(compiled.dist),
                labels=labels,
                elements=compiled.elements.levels if compiled.elements else None,
                value=observed,
                repeat=repeat,
                lower=lower,
                upper=upper,
                whole_numbers=space.type == "integer",
                allowed=allowed,
            )

    def _allowed(self, texts: list[str], labels: tuple[str, ...] | None) -> tuple[float, ...]:
        if labels is not None:
            return tuple(float(k) for k, label in enumerate(labels) if label in texts)
        return tuple(
            x if (x := number_of(text)) is not None else self.scope.constant(parse(text), text)[0]
            for text in texts
        )

    def _quantities(self) -> tuple[dict[str, Quantity], dict[str, Quantity]]:
        spec, unknowns = self.spec, self.scope.unknowns
        predicted = unknowns.keys() - spec.prior.keys()
        parameters = {name: quantity(unknowns[name]) for name in spec.prior}
        predictions = {
            name: quantity(unknowns[name])
            for name in (*spec.sampling_model, *spec.report.predict)
            if name in predicted
        }
        for name in spec.define:
            if derived := self.derived.get(name):
                (predictions if derived.expr.names & predicted else parameters)[name] = derived
        return parameters, predictions
