"""From a joint density to its posterior, its prior and the evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import Problem as Mistake
from bayesspec.errors import SpecError, error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Constant
from bayesspec.families import Mixture
from bayesspec.model.axes import brief_list
from bayesspec.model.bind import Joint
from bayesspec.model.dataset import STACK
from bayesspec.model.factors import Factor
from bayesspec.model.inputs import refuse
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Variable
from bayesspec.model.simplexes import component_name
from bayesspec.model.support import improper_form, ranges_of
from bayesspec.posterior.limits import Stragglers
from bayesspec.posterior.refinement import EXACT
from bayesspec.posterior.steps import Accuracy, Posterior
from bayesspec.solvers.blocks import sizes_of
from bayesspec.solvers.conjugate.scalar import ScalarBlock
from bayesspec.solvers.numeric import Settings
from bayesspec.solvers.plan import plan
from bayesspec.solvers.problem import Plan, Problem
from bayesspec.solvers.solve import Solved, refuse_uninformed_improper, solve

UNSEEN_ROUNDING = 1e-9  # in a density's constants, which is the same for every rule


def problem_of(joint: Joint, settings: Settings) -> Problem:
    factors = (*joint.observations, *joint.tilts)
    return Problem(joint.unknowns, factors, joint.prior_powers, {}, settings.name == "grid")


def route(joint: Joint, settings: Settings) -> Plan:
    """The plan alone, with every refusal that needs no solving."""
    planned = plan(problem_of(joint, settings))
    _check(planned, settings)
    return planned


def _refuse_improper_tilts(problem: Problem, joint: Joint, settings: Settings) -> None:
    """Summed over components, tilts change the mass by a bounded factor, but hide a closed form."""
    if joint.tilts:
        others = [factor for factor in problem.factors if factor not in joint.tilts]
        solve(replace(problem, factors=others), joint.batch, settings)


def solver_name(planned: Plan) -> str:
    if any(variable.role == "parameter" for variable in planned.finite.values()):
        return "partition"
    numerical = (c.left or any(b.numerical for b in c.blocks) for c in planned.components)
    return (
        "grid"
        if any(numerical)
        else "partition"
        if planned.finite and not planned.components
        else "conjugate"
    )


def _check(planned: Plan, settings: Settings) -> None:
    refuse_uninformed_improper(planned)
    chosen, asked = solver_name(planned), settings.name
    if asked in ("auto", chosen) or (
        asked == "grid" and (planned.components or not planned.finite)
    ):
        return
    reasons = [reason for component in planned.components for reason in component.reasons]
    why = {
        "partition": "it has no discrete parameter",
        "grid": "it has no continuous parameter",
    }.get(asked, reasons[0] if chosen == "grid" and reasons else "it has discrete parameters")
    message = f"the {asked} solver cannot take this model: {why}"
    raise error(
        "unsupported", message, ("solver", "name"), hint=f"leave it out, and {chosen} is used"
    )


@dataclass(frozen=True, eq=False)
class Fit:
    joint: Joint
    settings: Settings
    solved: Solved
    stragglers: Stragglers = field(default_factory=Stragglers)  # none, unless the caller takes them

    def _posterior(self, solved: Solved) -> Posterior:
        unknowns = {**solved.plan.unknowns, **self.joint.unknowns}
        return Posterior(
            batch=self.joint.batch,
            steps=solved.steps,
            network=solved.network,
            sizes=sizes_of(unknowns),
            discrete=frozenset(name for name, variable in unknowns.items() if variable.discrete),
            ranges=self._ranges,
            known=self.joint.known,
            accuracy=Accuracy(
                self.settings.tolerance, self.settings.seed, stragglers=self.stragglers
            ),
            network_error=solved.cell_error,
            network_tolerance=solved.cell_tolerance,
        )

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        return ranges_of(self.joint.unknowns)

    @cached_property
    def posterior(self) -> Posterior:
        return self._posterior(self.solved)

    @cached_property
    def _without_data(self) -> Solved | None:
        problem = replace(
            problem_of(self.joint, self.settings), factors=self.joint.tilts, forced_grid=False
        )
        if not self.joint.observations:
            return self.solved
        try:
            _refuse_improper_tilts(problem, self.joint, self.settings)
            return solve(problem, self.joint.batch, replace(self.settings, max_evaluations=None))
        except SpecError:
            return None

    @cached_property
    def prior(self) -> Posterior | None:
        """None where the prior cannot be normalised as a whole."""
        return None if self._without_data is None else self._posterior(self._without_data)

    @cached_property
    def improper(self) -> list[str]:
        return [name for name, v in self.joint.unknowns.items() if improper_form(v.dist)]

    @cached_property
    def evidence(self) -> tuple[Array, float]:
        """The log evidence and its error. NaN where the prior has no finite mass."""
        log, joint = self.solved.log_evidence, self.joint
        own_error = self.solved.evidence_error + UNSEEN_ROUNDING * bool(self.solved.grids)
        if self.improper:
            return log * np.nan, 0.0
        if not joint.prior_powers and not any(v.lower or v.upper for v in joint.unknowns.values()):
            return log, own_error
        if (mass := self._without_data) is None:
            return log * np.nan, 0.0
        return log - mass.log_evidence, own_error + mass.evidence_error


def fit(joint: Joint, settings: Settings) -> Fit:
    problem = problem_of(joint, settings)
    try:
        _refuse_improper_tilts(problem, joint, settings)
        solved = solve(problem, joint.batch, settings, lambda planned: _check(planned, settings))
        impossible = ~(solved.log_evidence > -np.inf)
    except SpecError as failure:
        if failure.problems[0].code != "impossible_data":
            raise
        impossible = np.ones(joint.batch, dtype=bool)
    if impossible.any():
        mistake = _first_impossible(problem, settings) if joint.batch == 1 else _impossible(problem)
        refuse(impossible[:, None], lambda *_: mistake)
    for name, faint in joint.faint.items():
        if (variable := joint.unknowns.get(name)) and not variable.dist.names:
            _refuse_revived(variable, faint, solved)
    return Fit(joint, settings, solved)


def _refuse_revived(variable: Variable, faint: float, solved: Solved) -> None:
    """A prior probability that is only an upper bound must not come to matter."""
    name, network, step = variable.name, solved.network, solved.steps.get(variable.name)
    finite = solved.plan.finite.get(name) or solved.plan.finite.get(component_name(name))
    pairs: Iterable[tuple[Array, Array]] = ()
    if finite and network:
        values = network.domains[finite.name][:, None, None]
        before = np.exp(instantiate(finite.dist, {}).logpdf(values))
        pairs = [(before, np.exp(network.joint((finite.name,)))[..., None])]
    elif isinstance(step, ScalarBlock) and not step.parents:
        prior, posterior = instantiate(variable.dist, {}), step.conditional({}, None)
        if isinstance(prior, Mixture) and isinstance(posterior, Mixture):
            pairs = zip(prior.weights, posterior.weights, strict=True)
    message = f"the data favours values of {name} that were too unlikely for its earlier result"
    mistake = Mistake("unsupported", f"{message} to record", variable.path, STACK)
    for before, after in pairs:
        revived = np.array(after * (before < 1.001 * faint), ndmin=3).sum(axis=0)
        refuse(revived > EXACT, lambda *_: mistake)


def _impossible(problem: Problem) -> Mistake:
    names = ", ".join(dict.fromkeys(factor.name for factor in problem.factors))
    return Mistake("impossible_data", f"the model gives the observed {names} no chance", ("data",))


def _first_impossible(problem: Problem, settings: Settings) -> Mistake:
    """The first observation that has no chance given those before it, by bisection."""
    cells = [(k, row) for k, factor in enumerate(problem.factors) for row in range(factor.rows)]

    def first(count: int) -> list[Factor]:
        last, row = cells[count - 1]
        factor = problem.factors[last]
        weight = factor.weight * Constant((np.arange(factor.rows) <= row)[None], True)
        return [
            *problem.factors[:last],
            replace(factor, weight=Constant(evaluate(weight, {}), True)),
        ]

    low, high = 0, len(cells)
    while high - low > 1:
        count = (low + high) // 2
        try:
            possible = (
                solve(replace(problem, factors=first(count)), 1, settings).log_evidence[0] > -np.inf
            )
        except SpecError as failure:
            possible = failure.problems[0].code != "impossible_data"
        low, high = (count, high) if possible else (low, count)
    if not cells:
        return Mistake("spec", "the priors and their bounds leave no value possible", ("prior",))
    factor, row = problem.factors[cells[high - 1][0]], cells[high - 1][1]
    place = f" in row {row + 1}" if factor.rows > 1 else ""
    earlier = ", given the observations before it" if high > 1 else ""
    message = f"the observed {factor.name}{place} has probability zero under the model{earlier}"
    return Mistake("impossible_data", message, ("sampling_model", factor.name))


def describe(solved: Solved, settings: Settings) -> dict[str, Any]:
    """The result's account of how the model was solved."""
    planned, name = solved.plan, solver_name(solved.plan)
    inner = [*dict.fromkeys(grid.method for grid in solved.grids), *dict.fromkeys(solved.methods)]
    reasons = list(dict.fromkeys(solved.reasons))
    if settings.name == "grid" and solved.grids:
        name = "grid"
    if planned.finite:
        inner.insert(0, "enumeration" if len(planned.finite) == 1 else "variable elimination")
        listed = brief_list(tuple(planned.finite))
        reasons.insert(0, f"{listed} can be summed over exactly")
    if not reasons:
        reasons = [
            "every parameter has a closed form" if inner else "no data informs the parameters"
        ]
    fields: dict[str, Any] = {
        "name": name,
        "method": " + ".join(inner) or "prior",
        "reason": "; ".join(reasons[:6]),
    }
    if solved.grids:
        fields["evaluations"] = sum(grid.evaluations for grid in solved.grids)
    tolerances = [grid.tolerance for grid in solved.grids] or [settings.tolerance or EXACT]
    return fields | {"tolerance": max(tolerances)}
