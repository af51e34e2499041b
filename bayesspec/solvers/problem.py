"""What is to be solved, and the plan for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.tree import ONE, Call, Expr, Name
from bayesspec.model.factors import Factor, chosen_case
from bayesspec.model.ir import Dist, Variable
from bayesspec.solvers.blocks import Block


@dataclass(frozen=True)
class Problem:
    """Some unknowns, and the factors that they enter besides their own priors."""

    unknowns: Mapping[str, Variable]  # parents first
    factors: Sequence[Factor]
    powers: Mapping[str, Expr] = field(default_factory=dict)
    declined: Mapping[str, str] = field(default_factory=dict)
    forced_grid: bool = False
    in_cell: bool = False  # of a partition, where no new finite unknown may appear

    def prior(self, name: str) -> Factor:
        dist = self.unknowns[name].dist
        value = Call("whole", Name(name)) if dist.family == "Dirichlet" else Name(name)
        return Factor(name, value, dist, self.powers.get(name, ONE))

    def given(self, known: Mapping[str, Expr]) -> Problem:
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
    def is_one_number(self) -> bool:
        """Whether one rule in one parameter can serve a batch of records."""
        is_single = [variable.elements for variable in self.left.values()] == [None]
        return is_single and not self.switches and not any(b.one_at_a_time for b in self.blocks)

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
