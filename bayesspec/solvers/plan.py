"""Routing: which solver takes which unknowns, and why the simpler ones did not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayesspec.errors import error
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name
from bayesspec.model.factors import Factor, chosen_case, merged, pieces
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import improper_form, is_discrete
from bayesspec.solvers.blocks import Block, Refusal, sizes_of, target_of
from bayesspec.solvers.conjugate.dirichlet import dirichlet_block
from bayesspec.solvers.conjugate.linear import MAX_SHARED, LinearNormal, is_linear
from bayesspec.solvers.conjugate.scalar import scalar_block
from bayesspec.solvers.coordinates import dimension_of
from bayesspec.solvers.elements import one_element
from bayesspec.solvers.grid import MAX_DIMENSION
from bayesspec.solvers.groups import GroupRule
from bayesspec.solvers.subsets.block import subsets_block

MOST_UNROLLED = 2000
MOST_MIXTURE_CELLS = 64


@dataclass(frozen=True)
class Problem:
    """Some unknowns, and the factors that they enter besides their own priors."""

    unknowns: Mapping[str, Variable]  # parents first
    factors: Sequence[Factor]
    powers: Mapping[str, Expr] = field(default_factory=dict)
    declined: Mapping[str, str] = field(default_factory=dict)
    forced_grid: bool = False

    def prior(self, name: str) -> Factor:
        dist = self.unknowns[name].dist
        value = Call("whole", Name(name)) if dist.family == "Dirichlet" else Name(name)
        return Factor(name, value, dist, self.powers.get(name, ONE))

    def given(self, known: Mapping[str, Expr]) -> "Problem":
        def folded(variable: Variable) -> Variable:
            if needs(variable).isdisjoint(known):
                return variable
            bounds = {
                key: fold(x, known) for key in ("lower", "upper") if (x := getattr(variable, key))
            }
            dist = chosen_case(variable.dist.map(lambda expr: fold(expr, known)))
            return variable.model_copy(update={"dist": dist, **bounds})

        unknowns = {name: folded(v) for name, v in self.unknowns.items() if name not in known}
        return replace(self, unknowns=unknowns, factors=[f.given(known) for f in self.factors])


def needs(variable: Variable) -> frozenset[str]:
    return variable.dist.names.union(*[x.names for x in (variable.lower, variable.upper) if x])


@dataclass(frozen=True, eq=False)
class Component:
    """Continuous unknowns that share factors. Those in no block are left for the grid."""

    problem: Problem
    switches: tuple[str, ...]  # the finite unknowns that it depends on
    blocks: Sequence[Block] = ()
    left: Mapping[str, Variable] = field(default_factory=dict)
    loose: Sequence[Factor] = ()  # the factors that no block has taken
    reasons: Sequence[str] = ()

    @property
    def by_cell(self) -> bool:
        """Whether it is planned and solved afresh for each combination of its switches."""
        return bool(
            self.switches and (self.left or any(block.one_at_a_time for block in self.blocks))
        )


@dataclass(frozen=True)
class Plan:
    forward: Mapping[str, Dist]  # informed by no data
    finite: Mapping[str, Variable]
    tables: Sequence[Factor]  # over finite unknowns alone
    components: Sequence[Component]
    unknowns: Mapping[str, Variable]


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
    if rewritten := _rewritten(problem, components):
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
    blocks, reasons = _blocks(problem, priors, factors, sizes)
    taken = {name for block in blocks for name in block.steps()}
    if problem.forced_grid and taken == problem.unknowns.keys():
        blocks, taken, reasons = [], set(), ["the spec asks for the grid"]
    claimed = {factor for block in blocks for factor in block.factors}
    left = {name: variable for name, variable in problem.unknowns.items() if name not in taken}
    return Component(
        problem, switches, blocks, left, [f for f in factors if f not in claimed], reasons
    )


def _blocks(
    problem: Problem,
    priors: Mapping[str, Factor],
    factors: Sequence[Factor],
    sizes: Mapping[str, int],
) -> tuple[list[Block], list[str]]:
    """Largest unknowns first, since each one integrated out saves the most dimensions."""
    unknowns = problem.unknowns
    if any(variable.dist.family == "GPrior" for variable in unknowns.values()):
        return [subsets_block(unknowns, priors, problem.factors)], []
    reasons = dict(problem.declined)
    for name, variable in unknowns.items():
        for bound in filter(None, (variable.lower, variable.upper)):
            reasons |= dict.fromkeys(
                [name, *bound.names], f"{name} is bounded by another parameter"
            )
    blocks: list[Block] = []
    claimed: set[Factor] = set()
    normal: frozenset[str] = frozenset()

    def uses(name: str) -> list[Factor]:
        return [f for f in factors if name in f.names and f is not priors[name]]

    order = sorted(reversed(list(unknowns)), key=lambda name: -sizes.get(name, 1))
    for name in [name for name in order if name not in reasons]:
        own = {priors[name], *uses(name)}
        is_alone = len(unknowns) == 1 and all(target_of(f, name) for f in own)
        if (
            unknowns[name].dist.family in ("Normal", "Flat")
            and not is_alone
            and claimed.isdisjoint(own)
            and is_linear(factors, normal | {name})
        ):
            normal |= {name}
        elif (
            name in sizes
            and claimed.isdisjoint(own)
            and all(normal.isdisjoint(f.names) for f in own)
        ):
            block = _own_block(unknowns[name], priors[name], uses(name), sizes, len(unknowns) > 1)
            if isinstance(block, Refusal):
                reasons[name] = block.reason
            else:
                blocks.append(block)
                claimed.update(block.factors)
    linear = None
    if normal:
        own_factors = [factor for factor in factors if not normal.isdisjoint(factor.names)]
        linear = LinearNormal(
            {n: v for n, v in unknowns.items() if n in normal}, own_factors, sizes
        )
        if linear.layout.width > MAX_SHARED:
            raise error(
                "unsupported", f"over {MAX_SHARED:,} coefficients are outside the largest grouping"
            )
        blocks.append(linear)
        claimed.update(linear.factors)
    for name in order:
        if name in reasons or any(name in block.steps() for block in blocks):
            continue
        scaled = linear if linear and linear in blocks and name in linear.parents else None
        plain = [f for f in uses(name) if not (scaled and f in scaled.factors)]
        if name in sizes or not claimed.isdisjoint([priors[name], *plain]):
            reasons[name] = f"{name} has no closed form once the others are integrated out"
        elif isinstance(
            block := scalar_block(unknowns[name], priors[name], plain, sizes, scaled), Refusal
        ):
            reasons[name] = block.reason
        else:
            blocks = [*[other for other in blocks if other is not scaled], block]
            claimed.update(block.factors)
    return blocks, list(dict.fromkeys(reasons[name] for name in unknowns if name in reasons))


def _own_block(
    variable: Variable,
    prior: Factor,
    uses: Sequence[Factor],
    sizes: Mapping[str, int],
    pooled: bool,
) -> Block | Refusal:
    if variable.dist.family == "Dirichlet":
        return dirichlet_block(variable, prior, uses)
    block = Refusal("") if variable.discrete else scalar_block(variable, prior, uses, sizes)
    if not isinstance(block, Refusal):
        return block
    if not all(target_of(factor, variable.name) for factor in uses):
        return Refusal(
            f"the elements of {variable.name} appear together in a term with no closed form"
        )
    is_plain = not improper_form(prior.dist) and (variable.discrete or not _has_atoms(prior.dist))
    many = sizes[variable.name] > (2 if pooled else MOST_UNROLLED)
    return (
        GroupRule(variable, prior, uses, sizes)
        if is_plain and (many or variable.discrete)
        else block
    )


def _has_atoms(dist: Dist) -> bool:
    return any(map(is_discrete, dist.leaves()))


def _rewritten(problem: Problem, components: Sequence[Component]) -> Problem | None:
    """The same problem, with mixture priors as cases and unrelated elements on their own."""
    for component in components:
        if component.by_cell:
            continue
        mixed = [
            v for v in component.left.values() if v.dist.family == "Mixture" and v.elements is None
        ]
        if np.prod([len(variable.dist.parts) for variable in mixed]) > MOST_MIXTURE_CELLS:
            mixed = [variable for variable in mixed if _has_atoms(variable.dist)]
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
                shared = [piece for factor in problem.factors if name in factor.names
                          for piece in pieces(factor, problem.unknowns.keys()) if name not in piece.names]  # fmt: skip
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


def _refuse_if_out_of_reach(component: Component) -> None:
    if component.by_cell:
        return
    stan = "`bayesspec export SPEC --to stan` writes the model for a sampler"
    for variable in component.left.values():
        if variable.discrete or _has_atoms(variable.dist):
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
