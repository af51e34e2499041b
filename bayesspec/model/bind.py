"""Bind a model to its data: what is left is the joint density of the unknowns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import Problem, SpecError, error
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, number
from bayesspec.model.checks import Checker
from bayesspec.model.dataset import Dataset
from bayesspec.model.domains import Doubt, check_under_prior, doubts, emptiness
from bayesspec.model.elicited import bound_arguments
from bayesspec.model.factors import Factor, chosen_case
from bayesspec.model.inferred import with_record_bound
from bayesspec.model.inputs import Groups, Reader, bind_inputs
from bayesspec.model.ir import Model, Variable
from bayesspec.model.listing import with_values_listed
from bayesspec.model.picks import check_picks
from bayesspec.model.powers import raised_priors
from bayesspec.model.support import improper_form, is_count


@dataclass(frozen=True)
class Records:
    """What differs between the records of a batch. One spec is a batch of one."""

    size: int = 1
    swept: Mapping[str, Array] = field(default_factory=dict)  # each (size,)
    groups: Groups | None = None
    prior_power: Array | None = None
    likelihood_power: Array | None = None

    def some(self, chosen: Array) -> Records:
        def keep(values: Array | None) -> Array | None:
            return None if values is None else values[chosen]

        return Records(
            len(chosen),
            {name: values[chosen] for name, values in self.swept.items()},
            self.groups and replace(self.groups, positions=self.groups.positions[chosen]),
            keep(self.prior_power),
            keep(self.likelihood_power),
        )


@dataclass(frozen=True)
class Joint:
    batch: int
    unknowns: dict[str, Variable]  # parents first
    observations: tuple[Factor, ...]
    known: Mapping[str, Expr]
    prior_powers: Mapping[str, Expr] = field(default_factory=dict)
    counts: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # observed, missing
    # By prediction, the calls whose arguments only the posterior can show to be valid.
    doubts: Mapping[str, list[Doubt]] = field(default_factory=dict)
    faint: Mapping[str, float] = field(default_factory=dict)  # see `Dataset`
    tilts: tuple[Factor, ...] = ()  # parts of the prior that are no one variable's distribution


def _expressions(model: Model) -> Iterator[Expr | None]:
    for v in model.variables.values():
        yield from (v.value, v.repeat, v.lower, v.upper, v.positive, *v.dist.expressions())
    for elicitation in model.elicitations.values():
        yield from elicitation.statements.values()
    asked = [*model.parameters.values(), *model.predictions.values()]
    for event in model.events.values():
        asked += [event.event, *event.after]
        yield event.given
    for choice in model.choices.values():
        yield from (choice.loss, *choice.losses.values(), *(choice.between or ()))
    for joint in model.joints.values():
        asked += joint.values()
    for independence in model.independences.values():
        asked += [*independence.of, *independence.given]
    yield from (quantity.expr for quantity in asked)


def used_inputs(model: Model) -> set[str]:
    return {
        name for expr in _expressions(model) if expr for name in expr.names
    } & model.inputs.keys()


def bind(model: Model, dataset: Dataset, records: Records) -> Joint:
    known: dict[str, Expr] = {
        **bind_inputs(model.inputs, used_inputs(model), dataset, records.groups),
        **{name: Constant(values[:, None]) for name, values in records.swept.items()},
    }
    known |= bound_arguments(model, known)
    checker = Checker(model, known, Reader(dataset, records.groups))
    unknowns: dict[str, Variable] = {}
    observations, counts, counted = [], {}, {}
    problems: list[Problem] = []
    for name, variable in model.variables.items():
        bound = _with_data(with_record_bound(variable, known), known)
        try:
            if bound.value is None:
                checker.arguments(bound, np.array(True))
                unknowns[name] = with_values_listed(bound, unknowns)
                continue
            weight, missing = _row_weights(variable, bound, checker)
            counted[name] = weight > 0
            checker.observations(bound, counted[name])
        except SpecError as failure:
            if records.size > 1 or records.groups or records.swept:
                raise  # a record of a table has room for one message
            problems += failure.problems
            continue
        reads = [model.inputs[key] for key in checker.row_inputs(variable)]
        sources = {read.source for read in reads}
        dropped = sum(dataset.supplies[source].dropped for source in sources)
        counts[name] = (float(weight[0].sum()), float(missing[0].sum()) + dropped)
        if records.likelihood_power is not None:
            weight = weight * records.likelihood_power[:, None]
        if not weight.any():  # no term at all, so the parameters keep their priors
            continue
        by_row = weight.shape[-1] > 1 or (bool(sources) and not bound.dist.is_vector)
        weighted = ONE if (weight == 1).all() else Constant(weight, by_row)
        observations.append(Factor(name, bound.value, bound.dist, weighted, observed=True))
    if problems:
        raise SpecError(*dict.fromkeys(problems))
    powers, tilts = raised_priors(unknowns, records.prior_power)
    check_picks(model, unknowns, known, counted)
    doubted = _check_domains(model, unknowns, checker)
    return Joint(
        records.size,
        unknowns,
        tuple(observations),
        known,
        powers,
        counts,
        doubted,
        dataset.faint,
        tilts,
    )


def _with_data(variable: Variable, known: Mapping[str, Expr]) -> Variable:
    dist = chosen_case(variable.dist.map(lambda expr: fold(expr, known)))
    folded = {
        key: fold(expr, known)
        for key in ("lower", "upper", "value", "repeat")
        if (expr := getattr(variable, key)) is not None
    }
    value = folded.get("value")
    if isinstance(variable.value, Call) and isinstance(value, Constant) and is_count(dist):
        whole = np.round(value.value)  # 100 * 0.07 is the count 7
        near = np.abs(value.value - whole) <= 1e-14 * np.abs(whole)
        folded["value"] = Constant(np.where(near, whole, value.value), value.by_row)
    is_same = dist is variable.dist and not folded
    return variable if is_same else variable.model_copy(update={"dist": dist, **folded})


def _check_domains(
    model: Model, unknowns: dict[str, Variable], checker: Checker
) -> dict[str, list[Doubt]]:
    """Refuse arguments that the prior can make invalid. Data may yet save a prediction's."""
    calls = [
        (v, call) for v in model.variables.values() for call in checker.written.get(v.path, ())
    ]
    has_data = len(unknowns) < len(model.variables)
    left = {}
    doubted = doubts(calls, unknowns, checker.known)
    for name, variable in unknowns.items():
        if found := emptiness(variable, unknowns):
            doubted.setdefault(name, []).extend(found)
    for name, own in doubted.items():
        role = model.variables[name].role
        for doubt in own if role != "predicted" or not has_data else ():
            check_under_prior(doubt, unknowns)
        # Nothing is drawn from an improper prior, so the posterior must show what it allows.
        is_untested = role == "parameter" and any(improper_form(v.dist) for v in unknowns.values())
        if has_data and (role == "predicted" or is_untested):
            left[name] = own
    return left


def _row_weights(variable: Variable, bound: Variable, checker: Checker) -> tuple[Array, Array]:
    """How often each row counts, and how often it is missing."""
    assert bound.value is not None and bound.repeat is not None
    value = evaluate(bound.value, {})
    if bound.dist.is_vector:
        if value.shape[-1] != (count := len(bound.elements or ())):
            message = f"{bound.name} must be one list of {count} values, in level order"
            raise error("data", message, bound.path)
        missing = np.atleast_2d(np.isnan(value).any(axis=-1))
        return 1.0 * ~missing, 1.0 * missing
    empty = np.isnan(value)
    repeat = evaluate(bound.repeat, {})
    checker.repeats(variable, repeat)
    rows = Factor(bound.name, bound.value, bound.dist, bound.repeat).rows
    lead = max(map(lagged_rows, [variable.value or ONE, *variable.dist.expressions()]))
    counted = np.atleast_2d(repeat * (np.arange(rows) >= lead))
    return counted * ~empty, counted * empty


def lagged_rows(expr: Expr) -> float:
    if not isinstance(expr, Call):
        return 0
    own = (number(expr.args[1]) or 0) if expr.op == "lag" else 0
    return own + max(map(lagged_rows, expr.args), default=0)
