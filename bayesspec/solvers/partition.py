"""The finite unknowns: their values, and factors as tables over them."""

import math
from collections.abc import Callable, Collection, Mapping
from itertools import repeat

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import SpecError, error
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, number
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Variable
from bayesspec.model.support import improper_form, listed_values, support
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.network import BATCH_ENTRIES, MAX_ENTRIES, Network, Potential
from bayesspec.solvers.blocks import in_chunks

MOST_VALUES = 2**22
FIRST_REACH = 64
NEGLIGIBLE = 1e-15

type Probe = Callable[[Mapping[str, Array]], Network]  # the same sum, over other values


class Domains:
    """An unbounded count is cut off, and the cut moves out until its tail is negligible."""

    def __init__(
        self,
        finite: Mapping[str, Variable],
        ranges: Mapping[str, Range],
        factors: Collection[Factor],
    ) -> None:
        self.finite, self.ranges, self.factors = finite, ranges, factors
        self.reach: dict[str, int] = {}
        self.tail_error = 0.0

    def values(self) -> dict[str, Array]:
        ranges, domains = dict(self.ranges), {}
        for name, variable in self.finite.items():
            if (listed := listed_values(variable.dist)) is None:
                listed = self._counted(variable, ranges)
            domains[name], ranges[name] = listed, (float(listed[0]), float(listed[-1]))
        return domains

    def _counted(self, variable: Variable, ranges: Mapping[str, Range]) -> Array:
        name, (lower, upper) = variable.name, support(variable.dist)
        low, high = np.ceil(value_range(lower, ranges)[0]), np.floor(value_range(upper, ranges)[1])
        if (form := improper_form(variable.dist)) and form[0] == "LogFlat":
            low = max(low, 1)
        if not math.isfinite(low):
            raise error("unsupported", f"the integer {name} needs a lower bound", variable.path)
        if math.isinf(high):
            if name not in self.reach:
                self.reach[name] = self._first_reach(variable, low)
            high = low + self.reach[name] - 1
        if high - low >= 4 * MOST_VALUES:
            message = f"{name} has over {4 * MOST_VALUES:,} values"
            raise error(
                "limit", message, variable.path, hint="treat so large a count as continuous"
            )
        return np.arange(low, high + 1)

    def _first_reach(self, variable: Variable, low: float) -> int:
        """Past the bulk of the prior and its parts, and the counts observed through it."""
        ends = [low + FIRST_REACH / 2]
        for dist in (variable.dist, *variable.dist.leaves()):
            if not dist.names and not improper_form(dist):
                ends.append(np.max(instantiate(dist, {}).quantile(np.array(0.999))))
        for factor in self.factors:
            if factor.observed and variable.name in factor.names:
                ends.append(np.nanmax(evaluate(factor.value, {}), initial=0))
        return int(2 ** np.ceil(np.log2(2 * (max(ends) - low))))

    def extended(self, network: Network, most: int, probe: Probe) -> bool:
        """Whether a cut had to move. At the limit, the tail's trend gives its error."""
        moved = False
        for name, reach in self.reach.items():
            chances = np.exp(network.joint((name,)))
            terms = chances * np.arange(1, reach + 1)[:, None] ** 2
            share = terms[reach // 2 :].sum(axis=0) / terms.sum(axis=0)
            if np.all(share < NEGLIGIBLE):
                continue
            if reach < most:
                self.reach[name], moved = min(4 * reach, most), True
                continue
            last, before = (chances[reach // k : 2 * reach // k].sum(axis=0) for k in (2, 4))
            if np.any(last >= 0.98 * before):
                variable = self.finite[name]
                if improper_form(variable.dist):
                    message = f"the posterior of {name} is improper: its tail does not die away"
                    raise error("improper_posterior", message, variable.path)
                raise error(
                    "limit", f"{name} has mass beyond its first {reach:,} values", variable.path
                )
            self.tail_error = max(
                self.tail_error, 2 * float(np.nanmax(last**2 / (before - last), initial=0))
            )
            # Depth 1/4 to 1/2 is the last octave but one, and 1/2 to 1 the last.
            network.depths[name] = np.arange(1, reach + 1) / reach
        return moved or any(self._found_far_mass(name, network, most, probe) for name in self.reach)

    def _found_far_mass(self, name: str, network: Network, most: int, probe: Probe) -> bool:
        """A tail that has died away may rise again, as under a hypothesis of rare sightings."""
        reach, domain = self.reach[name], network.domains[name]
        if name in network.depths or reach > MOST_VALUES:
            return False
        steps = np.round(reach * 2 ** np.arange(0, np.log2(4 * MOST_VALUES / reach), 0.5))
        while True:
            try:
                sparse = probe({**network.domains, name: domain[0] + steps - 1})
                break
            except SpecError:  # so far out, the model may overflow
                if len(steps := steps[: len(steps) // 2]) < 2:
                    return False
        logs = sparse.joint((name,)) + sparse.log_evidence - network.log_evidence
        least = np.minimum.accumulate(np.where(logs > -np.inf, logs, np.inf))
        alive = (logs > least + 1) & (logs > np.roll(logs, 1, axis=0))
        alive |= logs + np.log(steps)[:, None] > np.log(NEGLIGIBLE)
        if not alive[1:].any():
            return False
        variable, needed = self.finite[name], int(steps[alive.any(axis=1)].max())
        if needed > most or reach >= most:
            raise error("limit", f"{name} has mass beyond its first {most:,} values", variable.path)
        self.reach[name] = min(2 ** (2 * needed - 1).bit_length(), most)
        return True


def potential(
    log: Callable[[Values], Array],
    names: Collection[str],
    domains: Mapping[str, Array],
    batch: int,
    width: int,
) -> Potential:
    """A function of some finite unknowns, on every combination of their values."""
    order = tuple(name for name in domains if name in names) if len(names) > 1 else tuple(names)
    shape = tuple(len(domains[name]) for name in order)
    if math.prod(shape) > MAX_ENTRIES:
        raise error("limit", f"{', '.join(order)} have over {MAX_ENTRIES:,} combinations")
    if batch > 1 and math.prod(shape) * batch > BATCH_ENTRIES:
        raise TooWide(math.prod(shape) * batch / BATCH_ENTRIES)
    values = {
        name: domains[name].reshape(-1, *(1,) * (len(order) + 1 - i))
        for i, name in enumerate(order)
    }
    table = np.atleast_2d(in_chunks(log, values, order, width * batch))[..., 0]
    return Potential(
        order,
        table if table.shape[:-1] == shape else np.broadcast_to(table, (*shape, table.shape[-1])),
    )


def _axis_index(expr: Expr, size: int, domains: Mapping[str, Array]) -> slice | int | None:
    if isinstance(expr, Name):
        return slice(None) if len(domains[expr.name]) == size else None
    seen = number(expr)
    return int(seen) if seen is not None and 0 <= seen < size else None


def factor_potential(factor: Factor, domains: Mapping[str, Array], batch: int) -> Potential:
    match factor.dist.args.get("p"):
        case Call(op="table_row", args=(Constant(value=table), *given)) if factor.weight == ONE:
            # A table of labels given labels is already a potential, once sliced at what is seen.
            axes = (*given, factor.value)
            index = tuple(map(_axis_index, axes, table.shape, repeat(domains)))
            names = tuple(x.name for x in axes if isinstance(x, Name))
            if None not in index and len(names) == len(factor.names):
                return Potential(names, np.log(table[index])[..., None])
    return potential(factor.log_total, factor.names, domains, batch, factor.rows)
