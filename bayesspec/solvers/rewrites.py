"""Restate a problem so that simpler solvers can take it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesspec.expressions.tree import Call, Name
from bayesspec.model.factors import Factor, pieces
from bayesspec.model.ir import Dist, Variable
from bayesspec.solvers.blocks import sizes_of, target_of
from bayesspec.solvers.elements import one_element
from bayesspec.solvers.problem import Component, Problem
from bayesspec.solvers.structure import has_atoms

MOST_MIXTURE_CELLS = 64


def rewritten_problem(problem: Problem, components: Sequence[Component]) -> Problem | None:
    """The same problem, with mixture priors as cases and unrelated elements on their own."""
    for component in components:
        if component.by_cell:
            continue
        mixed = [
            v for v in component.left.values() if v.dist.family == "Mixture" and v.elements is None
        ]
        if np.prod([len(variable.dist.parts) for variable in mixed]) > MOST_MIXTURE_CELLS:
            mixed = [variable for variable in mixed if has_atoms(variable.dist)]
        if mixed := [variable for variable in mixed if variable.name not in problem.powers]:
            return _as_cases(problem, mixed)
        (name, variable), *others = component.problem.unknowns.items()
        if (
            component.left
            and variable.elements
            and not others
            and variable.dist.family != "Dirichlet"
        ):
            uses = component.problem.factors
            if all(target_of(factor, name) for factor in uses) and not (
                variable.lower or variable.upper
            ):
                rest = [factor for factor in problem.factors if name not in factor.names]
                split = (
                    pieces(f, problem.unknowns.keys()) for f in problem.factors if name in f.names
                )
                shared = [piece for own in split for piece in own if name not in piece.names]
                return _unrolled(problem, variable, uses, [*rest, *shared])
    return None


def _as_cases(problem: Problem, mixed: Sequence[Variable]) -> Problem:
    unknowns = {}
    for name, variable in problem.unknowns.items():
        if any(name == own.name for own in mixed):
            parts, label = variable.dist.parts, f"{name}'s component"
            shares = Call("stack", *variable.dist.args.values())
            choice = Dist(
                family="Categorical",
                args={"p": shares},
                values=tuple(map(float, range(len(parts)))),
            )
            unknowns[label] = Variable(
                name=label, role="parameter", dist=choice, path=variable.path, discrete=True
            )
            cases = Dist(family="Cases", args={"selector": Name(label)}, parts=parts)
            variable = variable.model_copy(update={"dist": cases})
        unknowns[name] = variable
    return replace(problem, unknowns=unknowns)


def _unrolled(
    problem: Problem, variable: Variable, uses: Sequence[Factor], rest: list[Factor]
) -> Problem:
    sizes, name = sizes_of(problem.unknowns), variable.name
    alone = [one_element(variable, problem.prior(name), uses, k, sizes) for k in range(sizes[name])]
    whole = Dist(
        family="Fixed", args={"value": Call("vector", *[Name(own.name) for own, _ in alone])}
    )
    unknowns: dict[str, Variable] = {}
    for key, other in problem.unknowns.items():
        if key == name:
            unknowns |= {own.name: own for own, _ in alone}
        unknowns[key] = other.model_copy(update={"dist": whole}) if key == name else other
    powers = {key: power for key, power in problem.powers.items() if key != name}
    powers |= {own.name: problem.powers[name] for own, _ in alone if name in problem.powers}
    factors = [*rest, *[factor for _, own in alone for factor in own]]
    return replace(problem, unknowns=unknowns, factors=factors, powers=powers)
