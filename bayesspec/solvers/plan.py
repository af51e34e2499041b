"""Routing: which solver takes which unknowns, and why the simpler ones did not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayesspec.errors import error
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.tree import ONE, Call, Constant, Name
from bayesspec.model.factors import Factor, merged, pieces
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import is_discrete
from bayesspec.solvers.blocks import sizes_of
from bayesspec.solvers.coordinates import dimension_of
from bayesspec.solvers.problem import Component, Plan, Problem, needs
from bayesspec.solvers.rewrites import rewritten_problem
from bayesspec.solvers.structure import find_blocks, has_atoms
lazy from bayesspec.solvers.grid import MAX_DIMENSION


def plan(problem: Problem) -> Plan:
    forward: dict[str, Dist] = {}
    unknowns = dict(problem.unknowns)
    for name, variable in unknowns.items():
        if (dist := problem.unknowns[name].dist).family == "Fixed" and not (
            variable.lower or variable.upper
        ):
            forward[name] = dist
            value = dist.args["value"]
            if variable.elements and not value.names:
                value = fold(value * Constant(np.ones(len(variable.elements))), {})
            problem = problem.given({name: value})
    informed = _informed(problem)
    finite: dict[str, Variable] = {}
    for name, variable in problem.unknowns.items():
        if variable.dist.family == "Multinomial" and name in informed:
            message = f"data cannot depend on {name}, a Multinomial that is not observed"
            hint = "use Binomial(n, p[level]) for the count of one level"
            raise error("unsupported", message, variable.path, hint=hint)
        is_table = variable.dist.names <= finite.keys() and all(
            leaf.values or leaf.family in ("Bernoulli", "Fixed") for leaf in variable.dist.leaves()
        )
        if variable.discrete and variable.elements is None and (name in informed or is_table):
            finite[name] = variable
        elif name not in informed:
            forward[name] = variable.dist
    continuous = {n: v for n, v in problem.unknowns.items() if n not in finite and n not in forward}
    factors = [problem.prior(name) for name in finite]
    factors += [bound for variable in finite.values() for bound in _bound_factors(variable)]
    factors += [
        merged(piece) for factor in problem.factors for piece in pieces(factor, continuous.keys())
    ]
    components = []
    for names, own in _connected(continuous, factors):
        part = replace(
            problem, unknowns={n: v for n, v in continuous.items() if n in names}, factors=own
        )
        components.append(_component(part, finite, sizes_of(problem.unknowns)))
    if rewritten := rewritten_problem(problem, components):
        again = plan(rewritten)
        return replace(
            again, forward={**forward, **again.forward}, unknowns={**unknowns, **again.unknowns}
        )
    for component in components:
        _refuse_if_out_of_reach(component)
    tables = [factor for factor in factors if factor.names.isdisjoint(continuous)]
    return Plan(forward, finite, tables, components, unknowns)


def _informed(problem: Problem) -> set[str]:
    """The unknowns whose distribution is not simply the one written for them."""
    informed = {name for factor in problem.factors for name in factor.names} | problem.powers.keys()
    for name, variable in reversed(list(problem.unknowns.items())):
        is_counted_flat = variable.discrete and not is_discrete(variable.dist)
        if (
            name in informed
            or variable.lower
            or variable.upper
            or (is_counted_flat and problem.factors)
        ):
            informed |= {name, *needs(variable)}
    return informed


def _bound_factors(variable: Variable) -> Iterator[Factor]:
    for op, bound in ((">=", variable.lower), ("<=", variable.upper)):
        if bound is not None:
            holds = Call(op, Name(variable.name), bound)
            yield Factor(variable.name, holds, Dist(family="Fixed", args={"value": ONE}))


def _connected(
    unknowns: Mapping[str, Variable], factors: Sequence[Factor]
) -> list[tuple[set[str], list[Factor]]]:
    group = {name: {name} for name in unknowns}
    for scope in [*[f.names for f in factors], *[needs(v) | {n} for n, v in unknowns.items()]]:
        if len(linked := [group[name] for name in scope if name in group]) > 1:
            union = set().union(*linked)
            group.update(dict.fromkeys(union, union))
    found: dict[int, tuple[set[str], list[Factor]]] = {id(g): (g, []) for g in group.values()}
    for factor in factors:
        if name := next((name for name in factor.names if name in group), None):
            found[id(group[name])][1].append(factor)
    return list(found.values())


def _component(
    problem: Problem, finite: Mapping[str, Variable], sizes: Mapping[str, int]
) -> Component:
    priors = {name: problem.prior(name) for name in problem.unknowns}
    factors = [*priors.values(), *problem.factors]
    names = frozenset().union(*[f.names for f in factors], *map(needs, problem.unknowns.values()))
    switches = tuple(name for name in finite if name in names)
    blocks, reasons = find_blocks(problem, priors, factors, sizes)
    taken = {name for block in blocks for name in block.steps()}
    if problem.forced_grid and taken == problem.unknowns.keys():
        blocks, taken, reasons = [], set(), ["the spec asks for the grid"]
    claimed = {factor for block in blocks for factor in block.factors}
    left = {name: variable for name, variable in problem.unknowns.items() if name not in taken}
    return Component(
        problem, switches, blocks, left, [f for f in factors if f not in claimed], reasons
    )


def _refuse_if_out_of_reach(component: Component) -> None:
    if component.by_cell or not component.left:
        return
    stan = "`bayesspec export SPEC --to stan` writes the model for a sampler"
    for variable in component.left.values():
        if variable.dist.family == "GPrior":
            message = "the grid solver cannot take a GPrior, whose subsets are summed over"
            raise error("unsupported", message, ("solver", "name"), hint="leave it out")
        if variable.discrete or has_atoms(variable.dist):
            message = f"{variable.name} has point masses in its prior, and no closed form here"
            raise error("unsupported", message, variable.path)
    dimension = sum(map(dimension_of, component.left.values()))
    if dimension > MAX_DIMENSION:
        largest = max(component.left.values(), key=dimension_of)
        raise error(
            "unsupported",
            f"{dimension} parameters are left once all with a closed form are integrated out, "
            f"and the grid takes {MAX_DIMENSION}: {'; '.join(component.reasons[:3])}",
            largest.path,
            hint=stan,
        )
