"""Restate a problem so that simpler solvers can take it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Constant, Expr, Name
from bayesspec.families import Mixture
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.simplexes import component_variable
from bayesspec.solvers.blocks import positions_of, same_rows, target_of
from bayesspec.solvers.problem import Component, Problem
from bayesspec.solvers.structure import MOST_UNROLLED, has_atoms
from bayesspec.solvers.unrolled import unrolled

MOST_MIXTURE_CELLS = 64
MOST_SWITCHES = 9


def rewritten_problem(problem: Problem, components: Sequence[Component]) -> Problem | None:
    """The same problem, with mixture priors as cases and unrelated elements on their own."""
    for component in components:
        if not component.left:
            continue
        if mixed := _worth_splitting(problem, component):
            return _as_cases(problem, mixed)
        if names := _worth_unrolling(component):
            return unrolled(problem, names)
    return None


def _worth_unrolling(component: Component) -> list[str]:
    """Elements that share nothing are each solved alone. A few that are partly discrete are too."""
    unknowns, factors = component.problem.unknowns, component.problem.factors
    vectors = {name: v for name, v in unknowns.items() if v.elements}
    if component.by_cell or vectors.keys().isdisjoint(component.left):
        return []
    if any(v.dist.family == "Dirichlet" or v.lower or v.upper for v in vectors.values()):
        return []
    size, levels = (
        max(len(v.elements or ()) for v in vectors.values()),
        {v.elements for v in vectors.values()},
    )
    are_apart = len(vectors) == len(unknowns) and len(levels) == 1 and size <= MOST_UNROLLED
    for factor in factors:
        targets = [target_of(factor, name) for name in factor.names & vectors.keys()]
        places = [positions_of(target) for target in targets if target is not None]
        are_apart &= len(places) == len(targets) and all(same_rows(places[0], x) for x in places)
    is_partly_discrete = any(v.discrete or has_atoms(v.dist) for v in vectors.values())
    return list(vectors) if are_apart or (is_partly_discrete and size <= MOST_SWITCHES) else []


def _mixtures(dist: Dist) -> list[Dist]:
    """Those at the top of a prior, or at the top of its cases."""
    if dist.family == "Cases":
        return [mixture for part in dist.parts for mixture in _mixtures(part)]
    is_cut = dist.family == "Truncated" and dist.parts[0].family == "Mixture" and not dist.names
    return [dist] if dist.family == "Mixture" or (is_cut and has_atoms(dist)) else []


def _worth_splitting(problem: Problem, component: Component) -> list[Variable]:
    """The grid cannot take a point mass. Other mixtures are split if that makes few cells."""
    mixed = [
        variable
        for name, variable in component.left.items()
        if variable.elements is None and name not in problem.powers and _mixtures(variable.dist)
    ]
    cells = math.prod(len([*variable.dist.leaves()]) for variable in mixed)
    if problem.in_cell or component.by_cell or cells > MOST_MIXTURE_CELLS:
        return [v for v in mixed if any(map(has_atoms, _mixtures(v.dist)))]
    return mixed


def _as_cases(problem: Problem, mixed: Sequence[Variable]) -> Problem:
    unknowns: dict[str, Variable] = {}

    def split(dist: Dist, variable: Variable) -> Dist:
        if dist.family == "Cases":
            return Dist(
                family="Cases", args=dist.args, parts=tuple(split(x, variable) for x in dist.parts)
            )
        if not _mixtures(dist):
            return dist
        weights, parts = _components(dist)
        taken = unknowns.keys() | problem.unknowns.keys()
        hidden = component_variable(weights, variable.name, variable.path, taken)
        unknowns[hidden.name] = hidden.model_copy(update={"role": "parameter"})
        return Dist(family="Cases", args={"selector": Name(hidden.name)}, parts=parts)

    for name, variable in problem.unknowns.items():
        if any(name == own.name for own in mixed):
            variable = variable.model_copy(update={"dist": split(variable.dist, variable)})
        unknowns[name] = variable
    return replace(problem, unknowns=unknowns)


def _components(dist: Dist) -> tuple[list[Expr], tuple[Dist, ...]]:
    """A truncated mixture is a mixture of truncated parts, reweighted by the mass each keeps."""
    if dist.family == "Mixture":
        return list(dist.args.values()), dist.parts
    whole, bounds = instantiate(dist.parts[0], {}), [evaluate(x, {}) for x in dist.args.values()]
    cut = whole.restricted(*bounds)
    assert isinstance(cut, Mixture)
    parts = [
        x if x.family == "Fixed" else Dist(family="Truncated", args=dist.args, parts=(x,))
        for x in dist.parts[0].parts
    ]
    return [Constant(weight) for weight in cut.weights], tuple(parts)
