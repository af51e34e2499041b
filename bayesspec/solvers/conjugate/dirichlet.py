"""A Dirichlet prior with categorical and multinomial observations."""

from collections.abc import Sequence

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate, take
from bayesspec.expressions.tree import Call, Name
from bayesspec.families import Dirichlet, Distribution
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Variable
from bayesspec.posterior.steps import Closed, Step
from bayesspec.solvers.blocks import Block, Refusal, refuse_improper


def dirichlet_block(
    variable: Variable, prior: Factor, factors: Sequence[Factor]
) -> DirichletBlock | Refusal:
    name = variable.name
    for factor in factors:
        if factor.dist.args.get("p") != Call("whole", Name(name)) or factor.dist.family not in (
            "Categorical",
            "Multinomial",
        ):
            return Refusal(f"{factor.name}'s {factor.dist.family} does not use {name} conjugately")
    return DirichletBlock(variable, prior, factors)


class DirichletBlock(Block, Closed):
    family = "Dirichlet"

    def __init__(self, variable: Variable, prior: Factor, uses: Sequence[Factor]) -> None:
        self.variable, self.prior, self.uses = variable, prior, uses
        self.factors = [prior, *uses]
        self.parents = frozenset().union(*[f.names for f in self.factors]) - {variable.name}
        self.size = len(variable.elements or ())
        self.width = self.size * max(factor.rows for factor in self.factors)
        self.method = "dirichlet-" + "-".join(dict.fromkeys(f.dist.family.lower() for f in uses))

    def steps(self) -> dict[str, Step]:
        return {self.variable.name: self}

    def _concentrations(self, values: Values) -> tuple[Array, Array]:
        """Before and after the data, each (..., batch, level)."""
        before = evaluate(self.prior.dist.args["concentration"], values)[..., 0, :]
        if (power := evaluate(self.prior.weight, values)).ndim:
            before = power * (before - 1) + 1
        after = before
        for factor in self.uses:
            seen, weight = evaluate(factor.value, values), evaluate(factor.weight, values)
            if factor.dist.family == "Multinomial":
                after = after + np.where(weight != 0, weight * seen[..., 0, :], 0)
            else:
                counts = [
                    (weight * np.atleast_1d(seen == x)).sum(axis=-1)
                    for x in factor.dist.values or ()
                ]
                after = after + np.stack(counts, axis=-1)
        return before, after

    def check_proper(self, values: Values) -> None:
        refuse_improper(
            self._concentrations(values)[1] <= 0, self.variable, "its prior has too high a power"
        )

    def log_evidence(self, values: Values) -> Array:
        after = self._concentrations(values)[1]
        x = after / after.sum(axis=-1, keepdims=True)
        log = sum(factor.log_total({**values, self.variable.name: x}) for factor in self.factors)
        return np.fmax(log - Dirichlet(after[..., None, :]).logpdf(x[..., None, :]), -np.inf)

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        return Dirichlet(self._concentrations(values)[1][..., None, :])

    def stated(self, field: str, elements: Array | None) -> Array | None:
        if field != "prior_weight" or self.parents:
            return None
        before, after = (x.sum(axis=-1, keepdims=True) for x in self._concentrations({}))
        return take(before / after, np.zeros(1))
