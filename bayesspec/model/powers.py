"""Which priors a `power` table raises, and how a mixture of Dirichlets is raised."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.structure import pick
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name
from bayesspec.model.factors import TILT, Factor
from bayesspec.model.ir import Variable
from bayesspec.model.support import is_discrete


def raised_priors(
    unknowns: Mapping[str, Variable], powers: Array | None
) -> tuple[dict[str, Expr], tuple[Factor, ...]]:
    """The power of each prior that depends on no parameter, and the factors that mixtures add."""
    if powers is None or (powers == 1).all():
        return {}, ()
    power, raised, tilts = Constant(powers[:, None]), [], []
    for own in unknowns.values():
        parents = [unknowns[name] for name in own.dist.names]
        if own.role != "parameter" or any(x.role != "latent" or x.dist.names for x in parents):
            continue
        if len(set(map(is_discrete, own.dist.leaves()))) > 1 and own.dist.family != "Cases":
            message = (
                f"the prior of {own.name} has point masses beside a density, so it has no power"
            )
            raise error("unsupported", message, own.path)
        raised += [own.name, *own.dist.names]
        tilts += [_increments(own, component, power) for component in parents]
    return dict.fromkeys(raised, power), tuple(tilts)


def _increments(variable: Variable, component: Variable, power: Expr) -> Factor:
    """Each component's part is what it adds to the power of the sum of those broader than it.

    The parts add up to the mixture's power, and none has a feature narrower than its own peak.
    """
    weights = evaluate(component.dist.args["p"], {}).ravel()
    whole = variable.dist.args["concentration"]
    rows = np.array(
        [evaluate(whole, {component.name: np.array(k)}).ravel() for k in range(len(weights))]
    )
    logs = np.log(weights) + special.gammaln(rows.sum(axis=1)) - special.gammaln(rows).sum(axis=1)
    order = [k for k in np.argsort(rows.sum(axis=1), kind="stable") if weights[k] > 0]
    log_shares = Call("log", Name(variable.name))
    tilts: list[Expr] = [ZERO for _ in weights]
    for rank, k in enumerate(order[1:], 1):
        log_ratios = [
            Call("sum", Constant(rows[j] - rows[k]) * log_shares, ONE) + float(logs[j] - logs[k])
            for j in order[:rank]
        ]
        tilts[k] = Call("log_increment", power, *log_ratios)
    return Factor(f"{variable.name}'s prior", pick(Name(component.name), tilts), TILT)
