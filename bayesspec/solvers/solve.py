"""Carry out a plan."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.errors import SpecError, error
from bayesspec.expressions.ranges import Range
from bayesspec.expressions.tree import Constant
from bayesspec.model.support import improper_form, ranges_of
from bayesspec.posterior.grid import Grid
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.network import Network, Potential
from bayesspec.posterior.steps import Forward, Step, Switched
from bayesspec.solvers.blocks import Block, Declined
from bayesspec.solvers.exact_fits import refuse_exact_fit
from bayesspec.solvers.numeric import Density, Settings
from bayesspec.solvers.partition import MOST_VALUES, Domains, factor_potential, potential
from bayesspec.solvers.plan import plan
from bayesspec.solvers.problem import Component, Plan, Problem
from bayesspec.solvers.together import ERROR, together

FEWEST_TOGETHER = 16
MOST_CELLS = 8192  # that are each solved by themselves


@dataclass
class Solved:
    plan: Plan
    log_evidence: Array
    steps: dict[str, Step | Switched] = field(default_factory=dict)
    network: Network | None = None
    grids: list[Grid] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    evidence_error: float = 0.0
    cell_error: float = 0.0  # of the network's probabilities
    cell_tolerance: float = 0.0
    block_error: float = 0.0
    is_shortcut: bool = False  # a batch shared one rule, which fresh solves are to check

    def absorb(self, other: Solved) -> None:
        self.grids += other.grids
        self.is_shortcut |= other.is_shortcut
        self.methods += other.methods
        self.reasons += other.reasons
        self.block_error = max(self.block_error, other.block_error)


def solve(
    problem: Problem,
    batch: int,
    settings: Settings,
    check: Callable[[Plan], None] = lambda _: None,
) -> Solved:
    """`check` may refuse the plan before any work is done."""
    while True:
        check(planned := plan(problem))
        try:
            return _Run(planned, batch, settings).solved()
        except Declined as declined:
            problem = replace(
                problem, declined={**problem.declined, declined.name: declined.reason}
            )


class _Run:
    def __init__(self, planned: Plan, batch: int, settings: Settings) -> None:
        self.plan, self.batch, self.settings = planned, batch, settings
        self.cells: dict[tuple[Component, tuple[float, ...]], Solved | None] = {}

    def solved(self) -> Solved:
        planned = self.plan
        if self.batch > 1 and not all(map(self._takes_batch, planned.components)):
            raise TooWide
        result = Solved(planned, np.zeros(self.batch))
        result.steps |= {name: Forward(dist) for name, dist in planned.forward.items()}
        for component in planned.components:
            if not component.by_cell:
                result.methods += [block.method for block in component.blocks]
                result.steps |= {
                    name: s for block in component.blocks for name, s in block.steps().items()
                }
            if not component.switches:
                self._alone(component, result)
        if planned.finite:
            self._partition(result)
        else:
            for factor in planned.tables:
                result.log_evidence = result.log_evidence + np.ravel(factor.log_total({}))
        return result

    def _takes_batch(self, component: Component) -> bool:
        if component.by_cell or not component.left:
            return component.by_cell or not any(block.one_at_a_time for block in component.blocks)
        return (
            component.is_one_number
            and self.batch >= FEWEST_TOGETHER
            and (self.settings.tolerance or 1) >= 10 * ERROR
        )

    def _alone(self, component: Component, result: Solved) -> None:
        if not component.left:
            for block in component.blocks:
                block.check_proper({})
                if block.numerical:
                    block.refined({}, np.ones(1), self.settings.tolerance or 1e-6)
                    result.block_error = max(result.block_error, block.error)
                result.log_evidence = result.log_evidence + np.ravel(block.log_evidence({}))
            return
        density = Density(component.left, component.loose, component.blocks)
        if self.batch > 1:
            shared = together(density, self.batch)
            result.steps |= dict.fromkeys(component.left, shared)
            result.log_evidence = result.log_evidence + shared.log_evidence
            result.evidence_error, result.block_error = result.evidence_error + ERROR, ERROR
            result.is_shortcut = True
            return
        refuse_exact_fit(density)
        step = density.integrated(self.settings)
        result.steps |= dict.fromkeys(component.left, step)
        result.log_evidence = result.log_evidence + step.grid.log_evidence
        result.evidence_error += step.grid.cautious(step.grid.evidence_error)
        result.grids.append(step.grid)
        result.reasons += component.reasons

    def _partition(self, result: Solved) -> None:
        planned = self.plan
        ranges: Mapping[str, Range] = (
            {}
            if all(v.dist.values for v in planned.finite.values())
            else ranges_of(planned.unknowns)
        )
        switched = [component for component in planned.components if component.switches]
        domains = Domains(
            planned.finite,
            ranges,
            [*planned.tables, *[f for c in switched for f in c.problem.factors]],
        )
        most = MOST_CELLS // 2 if any(component.by_cell for component in switched) else MOST_VALUES
        apart = _Run(planned, self.batch, self.settings)  # its cells are no part of the result
        probe = partial(apart._network, result=Solved(planned, np.zeros(self.batch)))
        while True:
            network = self._network(values := domains.values(), result)
            if not domains.extended(network, most, probe):
                break
        result.network, result.log_evidence = network, result.log_evidence + network.log_evidence
        result.cell_error = domains.tail_error
        for (component, cell), solved in self.cells.items():
            if solved is not None:
                result.absorb(solved)
            if solved is not None and solved.grids:
                at = tuple(
                    np.searchsorted(values[n], x)
                    for n, x in zip(component.switches, cell, strict=True)
                )
                chance = float(np.exp(network.joint(component.switches)[at]).max())
                result.cell_error += float(without_nan(chance * solved.evidence_error))
                result.cell_tolerance = max(
                    result.cell_tolerance, *[g.tolerance for g in solved.grids]
                )
                if chance < 1e-12:  # an unsettled integral in so improbable a cell changes nothing
                    result.grids = result.grids[: -len(solved.grids)]
        result.evidence_error += result.cell_error

    def _network(self, values: Mapping[str, Array], result: Solved) -> Network:
        tables = [factor_potential(factor, values, self.batch) for factor in self.plan.tables]
        potentials = list(tables)
        for component in self.plan.components:
            if component.by_cell:
                potentials.append(self._by_cell(component, values, tables, result))
            elif component.switches:
                potentials += self._together(component, values)
        return Network(values, potentials, self.batch)

    def _together(self, component: Component, domains: Mapping[str, Array]) -> list[Potential]:
        potentials = []
        for block in component.blocks:

            def log(values: Mapping[str, Array], block: Block = block) -> Array:
                block.check_proper(values)
                return block.log_evidence(values)

            potentials.append(potential(log, block.parents, domains, self.batch, block.width))
        return potentials

    def _by_cell(
        self,
        component: Component,
        domains: Mapping[str, Array],
        tables: list[Potential],
        result: Solved,
    ) -> Potential:
        names = component.switches
        shape = tuple(len(domains[name]) for name in names)
        possible = np.ones(shape, dtype=bool)
        for table in tables if math.prod(shape) <= MOST_VALUES else ():
            if table.names and set(table.names) <= set(names):
                order = [table.names.index(name) for name in names if name in table.names]
                own = np.transpose(table.log.max(axis=-1) > -np.inf, order)
                possible &= own.reshape(
                    [n if name in table.names else 1 for name, n in zip(names, shape, strict=True)]
                )
        if math.prod(shape) > MOST_VALUES or possible.sum() > MOST_CELLS:
            message = (
                f"over {MOST_CELLS:,} combinations of {', '.join(names)} each need an integral"
            )
            raise error("unsupported", message, self.plan.finite[names[0]].path)
        places = [at for at in itertools.product(*map(range, shape)) if possible[at]]
        cells = [
            tuple(float(domains[name][i]) for name, i in zip(names, at, strict=True))
            for at in places
        ]
        problems = [
            component.problem.given(dict(zip(names, map(Constant, cell), strict=True)))
            for cell in cells
        ]
        _refuse_unlike_improper_priors(problems)
        log = np.full((*shape, self.batch), -np.inf)
        branches: list[tuple[dict[str, float], Mapping[str, Step]]] = []
        for at, cell, problem in zip(places, cells, problems, strict=True):
            if (component, cell) not in self.cells:
                self.cells[component, cell] = self._cell(problem)
            if (solved := self.cells[component, cell]) is not None:
                log[at] = solved.log_evidence
                steps = {n: s for n, s in solved.steps.items() if not isinstance(s, Switched)}
                branches.append((dict(zip(names, cell, strict=True)), steps))
        own_names = [
            *component.problem.unknowns,
            *[name for _, steps in branches for name in steps],
        ]
        result.steps |= dict.fromkeys(own_names, Switched(branches))
        return Potential(names, log)

    def _cell(self, problem: Problem) -> Solved | None:
        try:
            solved = solve(
                replace(problem, in_cell=True),
                self.batch,
                self.settings,
                refuse_uninformed_improper,
            )
        except SpecError as failure:
            if failure.problems[0].code == "impossible_data":
                return None
            raise
        if solved.network is not None:
            name = next(iter(solved.plan.finite))
            message = "a mixture prior inside a case needs a closed form; give it cases of its own"
            raise error("unsupported", message, solved.plan.finite[name].path)
        return solved


def refuse_uninformed_improper(planned: Plan) -> None:
    for name, dist in planned.forward.items():
        if improper_form(dist):
            message = f"the posterior of {name} is improper: its prior is, and no data informs it"
            raise error(
                "improper_posterior",
                message,
                planned.unknowns[name].path,
                hint=f"give {name} a proper prior",
            )


def _refuse_unlike_improper_priors(problems: list[Problem]) -> None:
    for name, variable in problems[0].unknowns.items() if problems else ():
        if len({repr(improper_form(problem.unknowns[name].dist)) for problem in problems}) > 1:
            raise error(
                "improper_posterior",
                f"{name}'s prior is improper in a way that differs between cases, so the cases "
                "have no posterior probabilities",
                variable.path,
                hint=f"give {name} a proper prior in each case",
            )
