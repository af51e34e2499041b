"""Restate a problem so that simpler solvers can take it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Call, Constant, Expr, Name
from bayesspec.families import Mixture
from bayesspec.model.factors import Factor, pieces
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable
from bayesspec.solvers.blocks import sizes_of, target_of
from bayesspec.solvers.elements import one_element
from bayesspec.solvers.problem import Component, Problem
from bayesspec.solvers.structure import has_atoms

MOST_MIXTURE_CELLS = 64


def rewritten_problem(problem: Problem, components: Sequence[Component]) -> Problem | None:
    """The same problem, with mixture priors as cases and unrelated elements on their own."""
    for component in components:
        if mixed := _worth_splitting(problem, component):
            return _as_cases(problem, mixed)
        (name, variable), *others = component.problem.unknowns.items()
        if others or component.by_cell or not component.left or variable.elements is None:
            continue
        uses, is_bounded = component.problem.factors, variable.lower or variable.upper
        if (
            variable.dist.family != "Dirichlet"
            and not is_bounded
            and all(target_of(f, name) for f in uses)
        ):
            rest = [factor for factor in problem.factors if name not in factor.names]
            split = (pieces(f, problem.unknowns.keys()) for f in problem.factors if name in f.names)
            shared = [piece for own in split for piece in own if name not in piece.names]
            return _unrolled(problem, variable, uses, [*rest, *shared])
    return None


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
    cells = np.prod([len([*variable.dist.leaves()]) for variable in mixed])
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
        label = f"{variable.name}'s component"
        label += f" {len(unknowns)}" if label in unknowns.keys() | problem.unknowns.keys() else ""
        positions = tuple(map(float, range(len(parts))))
        choice = Dist(family="Categorical", args={"p": Call("stack", *weights)}, values=positions)
        unknowns[label] = Variable(
            name=label, role="parameter", dist=choice, path=variable.path, discrete=True
        )
        return Dist(family="Cases", args={"selector": Name(label)}, parts=parts)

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
