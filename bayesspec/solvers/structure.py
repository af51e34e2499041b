"""Find the blocks in a component: what can be integrated out, and why the rest cannot."""

from collections.abc import Mapping, Sequence

from bayesspec.errors import error
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import improper_form, is_discrete
from bayesspec.solvers.blocks import Block, Refusal, target_of
from bayesspec.solvers.conjugate.dirichlet import dirichlet_block
from bayesspec.solvers.conjugate.linear import MAX_SHARED, LinearNormal, is_linear
from bayesspec.solvers.conjugate.scalar import scalar_block
from bayesspec.solvers.problem import Problem
lazy from bayesspec.solvers.groups import GroupRule, GroupSum
lazy from bayesspec.solvers.subsets.block import subsets_block

MOST_UNROLLED = 2000


def find_blocks(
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

    order = sorted(unknowns, key=lambda name: sizes.get(name, 1))[::-1]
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
    is_plain = not improper_form(prior.dist) and (variable.discrete or not has_atoms(prior.dist))
    many = sizes[variable.name] > (2 if pooled else MOST_UNROLLED)
    if not is_plain or not (many or variable.discrete):
        return block
    return (GroupSum if variable.discrete else GroupRule)(variable, prior, uses, sizes)


def has_atoms(dist: Dist) -> bool:
    return any(map(is_discrete, dist.leaves()))
