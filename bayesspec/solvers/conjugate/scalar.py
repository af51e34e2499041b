"""One parameter, or one for each level, whose every use is a term of one kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate, take
from bayesspec.expressions.running import Running, running_totals
from bayesspec.expressions.structure import is_one_for_all
from bayesspec.expressions.tree import ONE, number
from bayesspec.families import Distribution, Family, Fixed, Mixture, Power, Truncated
from bayesspec.model.factors import Factor
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import improper_form, support
from bayesspec.posterior.steps import Closed, Step
from bayesspec.solvers.blocks import (
    Block,
    Declined,
    Refusal,
    Totals,
    in_chunks,
    positions_of,
    refuse_improper,
    size_of,
    target_of,
)
from bayesspec.solvers.conjugate.kernels import BetaKernel, GammaKernel, Kernel, Pair
from bayesspec.solvers.conjugate.linear import LinearNormal
from bayesspec.solvers.conjugate.pooled import LARGEST_STATISTIC, Pool
from bayesspec.solvers.conjugate.terms import Term, match
from bayesspec.solvers.elements import some_elements

OPEN = np.array(-np.inf), np.array(np.inf)


@dataclass(frozen=True)
class Use:
    factor: Factor
    term: Term
    totals: Totals


def scalar_block(
    variable: Variable,
    prior: Factor,
    factors: Sequence[Factor],
    sizes: Mapping[str, int],
    scaled: LinearNormal | None = None,
) -> ScalarBlock | Refusal:
    """`scaled` is a normal block, already integrated out, whose scale the parameter may be."""
    name, uses, kernels = variable.name, [], []
    for factor in factors:
        target = target_of(factor, name)
        if target is None or (term := match(factor, name)) is None:
            return Refusal(f"{factor.name}'s {factor.dist.family} does not use {name} conjugately")
        uses.append(Use(factor, term, Totals(positions_of(target), size_of(variable))))
        kernels.append(term.kernel)
    if scaled is not None:
        if variable.elements or (power := scaled.scale_power(name)) is None:
            return Refusal(f"{name} is not the one scale of the normal terms")
        kernels.append(GammaKernel(-2 * power))
    if len(set(kernels)) != 1:
        return Refusal(f"the uses of {name} do not share a kernel")
    for leaf in _bases(prior.dist):
        fits = leaf.family in kernels[0].priors() or (leaf.family == "Fixed" and not leaf.names)
        if not fits or (prior.weight != ONE and len(_bases(prior.dist)) > 1):
            used = uses[0].factor.dist.family if uses else "Normal"
            return Refusal(f"{name}'s {leaf.family} prior is not conjugate to its use in {used}")
    return ScalarBlock(variable, prior, uses, kernels[0], sizes, scaled)


def _bases(dist: Dist) -> list[Dist]:
    if dist.family in ("Mixture", "Truncated"):
        return [base for part in dist.parts for base in _bases(part)]
    return [dist]


class ScalarBlock(Block, Closed):
    def __init__(
        self,
        variable: Variable,
        prior: Factor,
        uses: Sequence[Use],
        kernel: Kernel,
        sizes: Mapping[str, int],
        scaled: LinearNormal | None = None,
    ) -> None:
        self.variable, self.prior, self.uses = variable, prior, uses
        self.kernel, self.sizes, self.scaled = kernel, sizes, scaled
        self.name = variable.name
        self.factors = [prior, *[use.factor for use in uses], *(scaled.factors if scaled else ())]
        own = {self.name, *(scaled.unknowns if scaled else ())}
        self.parents = frozenset().union(*[factor.names for factor in self.factors]) - own
        self.family = kernel.family if not prior.dist.parts and not self._is_bounded() else None
        likelihoods = "-".join(dict.fromkeys(use.term.name for use in uses))
        self.method = f"normal-{kernel.name}" if scaled else f"{kernel.name}-{likelihoods}"

    def _is_bounded(self) -> bool:
        return self.prior.dist.family != "Pareto" and any(
            (value := number(end)) is None or sign * value > sign * own
            for end, own, sign in zip(
                support(self.prior.dist), self.kernel.ends, (1, -1), strict=True
            )
        )

    def steps(self) -> dict[str, Step]:
        return {self.name: self, **(self.scaled.steps() if self.scaled else {})}

    @cached_property
    def _fixed_statistics(self) -> Pair | None:
        """Where the data alone gives them, they are added up once."""
        is_fixed = not self.scaled and all(use.factor.names == {self.name} for use in self.uses)
        return self._added_up({}) if is_fixed else None

    @cached_property
    def _running(self) -> tuple[Array, Running] | None:
        """For a change point: a point, and totals of the statistics and the likelihood there."""
        if self.scaled or self.variable.elements or len(self.uses) != 1 or not self.parents:
            return None
        (use,), is_summed = self.uses, self.family and self.kernel.combine[1] is np.add
        term = replace(use.factor, weight=ONE)
        if not is_summed or term.names | self.prior.names != {self.name}:
            return None
        a, b = (evaluate(own, {}) * np.ones(term.rows) for own in use.term.statistics)
        x = self.kernel.point((np.array(np.nansum(a) + 1), np.array(np.nansum(b) or 1)))
        logs = np.where(np.isnan(a + b), np.nan, term.log_terms({self.name: x}))
        is_near = np.nanmean(np.abs(logs)) < 100  # else evidence would lose digits at this point
        return (
            (x, own)
            if is_near and (own := running_totals(use.factor.weight, [a, b, logs]))
            else None
        )

    def _added_up(self, values: Values) -> Pair:
        if self._running:
            first, second, _ = self._running[1](values)
            return first, second
        pairs = [self.scaled.scale_statistics(values, self.name)] if self.scaled else []
        for use in self.uses:
            rows = np.ones(use.factor.rows)
            weight = evaluate(use.factor.weight, values)
            pair = []
            for statistic, combine in zip(use.term.statistics, self.kernel.combine, strict=True):
                each = evaluate(statistic, values) * (weight if combine is np.add else 1)
                if (length := _length(use.factor, values, self.sizes)) > np.size(rows):
                    rows = np.ones(length)
                pair.append(use.totals(np.where(weight != 0, each, 0) * rows, combine))
            pairs.append((pair[0], pair[1]))
        first, second = (
            reduce(f, own)
            for f, own in zip(self.kernel.combine, zip(*pairs, strict=True), strict=True)
        )
        return first, second

    def _updated(self, dist: Dist, values: Values, statistics: Pair) -> tuple[Pair, Pair]:
        kernel = self.kernel
        before = kernel.start(dist, values)
        if self.prior.weight != ONE:
            before = kernel.raised(before, evaluate(self.prior.weight, values))
        first, second = (
            f(a, b) for f, a, b in zip(kernel.combine, before, statistics, strict=True)
        )
        return before, (first, second)

    def _log_likelihood(self, values: Values, x: Array) -> Array:
        x = x * np.ones(size_of(self.variable) or 1)
        at = {**values, self.name: x}
        total = self.scaled.log_evidence(at) if self.scaled else np.zeros(())
        for use in self.uses:
            total = total + use.totals(use.factor.log_terms(at))
        return total

    def _solve(
        self, dist: Dist, values: Values, statistics: Pair, bounds: Pair, weigh: bool
    ) -> tuple[Distribution, Array]:
        """The posterior within bounds and, if `weigh`, the log of its unnormalised mass."""
        if dist.family == "Mixture":
            solved = [self._solve(part, values, statistics, bounds, True) for part in dist.parts]
            weights = [evaluate(weight, values) for weight in dist.args.values()]
            logs = [
                np.where(w > 0, np.log(w) + log, -np.inf)
                for w, (_, log) in zip(weights, solved, strict=True)
            ]
            total = reduce(np.logaddexp, logs)
            return Mixture([np.exp(log - total) for log in logs], [own for own, _ in solved]), total
        lower, upper = (evaluate(end, values) for end in support(dist))
        if dist.family == "Fixed":
            inside = (bounds[0] <= lower) & (lower <= bounds[1])
            return Fixed(lower), np.where(inside, self._log_likelihood(values, lower), -np.inf)
        if dist.family != "Pareto":
            bounds = np.maximum(bounds[0], lower), np.minimum(bounds[1], upper)
        if dist.family == "Truncated":
            posterior, log = self._solve(dist.parts[0], values, statistics, bounds, weigh)
            if weigh and not improper_form(dist):
                log = log - Truncated(instantiate(dist.parts[0], values), lower, upper).log_mass()
            return posterior, log
        after = self._updated(dist, values, statistics)[1]
        whole = posterior = self.kernel.distribution(after)
        if np.any(bounds[0] > self.kernel.ends[0]) or np.any(bounds[1] < self.kernel.ends[1]):
            posterior = Truncated(whole, *bounds)
        if not weigh:
            return posterior, np.zeros(())
        # Besag's (1989) identity: evidence = prior × likelihood / posterior, at any one point.
        x = np.clip(centre := self.kernel.point(after), *bounds)
        log = self.prior.weigh(instantiate(dist, values).logpdf(x), values)
        height = whole.logpdf(x)
        # A posterior too narrow for any float to lie in its bulk is the prior, and both are points.
        is_point = (height < -1e4) & (x == centre)
        log = np.where(is_point, 0, log - height) + self._log_likelihood(values, x)
        if isinstance(posterior, Truncated):
            log = log + posterior.log_mass()
        return posterior, np.where(log < np.inf, log, -np.inf)

    def _statistics(self, values: Values) -> Pair:
        if self._fixed_statistics is not None:
            return self._fixed_statistics

        def side_by_side(some: Values) -> Array:
            return np.concatenate(
                np.broadcast_arrays(*np.atleast_2d(*self._added_up(some))), axis=-1
            )

        names = self.parents if self.scaled else set().union(*[u.factor.names for u in self.uses])
        first, second = np.split(
            in_chunks(side_by_side, values, names - {self.name}, self.width), 2, -1
        )
        return first, second

    @cached_property
    def _pool(self) -> tuple[Pool, float] | None:
        """With the likelihood's constant, where the groups differ only in their statistics."""
        kernel, size, prior = self.kernel, size_of(self.variable) or 0, self.prior
        is_shared = prior.dist.family == self.family and prior.weight == ONE and self.parents
        if not (is_shared and size > 1 and isinstance(kernel, BetaKernel | GammaKernel)):
            return None
        if not is_one_for_all(prior.dist.expressions(), self.sizes):
            return None
        if (statistics := self._fixed_statistics) is None or any(
            np.shape(x)[:-1] not in ((), (1,)) for x in statistics
        ):
            return None
        pool = Pool(kernel, *(np.ravel(x) + np.zeros(size) for x in statistics))
        if min(pool.first.min(), pool.second.min()) < 0 or any(
            tally.values.max(initial=0) > LARGEST_STATISTIC for tally in pool.tallies
        ):
            return None
        x = kernel.point((pool.first.sum() + 1, pool.second.sum() + (not pool.second.any())))
        logs = np.atleast_2d(self._log_likelihood({}, x))
        constant = float(logs.sum()) - pool.log_kernels(x)
        return (pool, constant) if len(logs) == 1 and np.isfinite(constant) else None

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        if self._pool is not None:
            return self._pool[0].size + 10
        if self._running:
            return 8
        scaled = self.scaled.width if self.scaled else 1
        return 4 * max(size_of(self.variable) or 1, scaled, *[use.factor.rows for use in self.uses])

    def log_evidence(self, values: Values) -> Array:
        if self._pool is not None:
            pool, constant = self._pool
            return pool.log_mean(self.kernel.start(self.prior.dist, values)) + constant
        if self._running:
            x, (a, b, log) = self._running[0], self._running[1](values)
            after = self.kernel.distribution(self._updated(self.prior.dist, values, (a, b))[1])
            return self.prior.log_terms({self.name: x}) - after.logpdf(x) + log
        log = self._solve(self.prior.dist, values, self._statistics(values), OPEN, True)[1]
        return np.atleast_1d(log).sum(axis=-1, keepdims=True)

    def check_proper(self, values: Values) -> None:
        if self.scaled:
            self.scaled.check_proper({**values, self.name: np.ones(1)})
        for base in _bases(self.prior.dist):
            if base.family in ("Flat", "LogFlat", "Uniform") or (
                self.prior.weight != ONE and base.family != "Fixed"
            ):
                bad = ~self.kernel.proper(self._updated(base, values, self._statistics(values))[1])
                if bad.any() and self._is_bounded():
                    raise Declined(
                        self.name, f"the data is too little for {self.name}'s closed form"
                    )
                refuse_improper(bad, self.variable, "the data is too little for its improper prior")

    def _restricted(self, elements: Array | None) -> tuple[ScalarBlock, Array | None]:
        """The block of just these elements, so that a few of many cost no more than a few."""
        if elements is None or np.array_equal(elements, np.arange(size_of(self.variable) or 0)):
            return self, None
        distinct = np.unique(elements)
        factors = [use.factor for use in self.uses]
        variable, prior, factors = some_elements(
            self.variable, self.prior, factors, distinct, self.sizes
        )
        uses = [
            Use(factor, term, Totals(positions_of(target), len(distinct)))
            for factor in factors
            if (target := target_of(factor, self.name)) and (term := match(factor, self.name))
        ]
        if not uses or not np.array_equal(distinct, elements):
            return self, elements
        return ScalarBlock(
            variable, prior, uses, self.kernel, {**self.sizes, self.name: len(distinct)}
        ), None

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        block, chosen = self._restricted(elements)
        if chosen is None:
            return block._solve(block.prior.dist, values, block._statistics(values), OPEN, False)[0]
        return _chosen(self.conditional(values, None), chosen)

    def stated(self, field: str, elements: Array | None) -> Array | None:
        if field != "prior_weight" or self.family is None or self.parents or self.scaled:
            return None
        weight = self.kernel.prior_weight(*self._updated(self.prior.dist, {}, self._statistics({})))
        return (
            None if weight is None else take(weight, np.zeros(1) if elements is None else elements)
        )


def _length(factor: Factor, values: Values, sizes: Mapping[str, int]) -> int:
    """The number of terms in a factor that is the prior of a parameter with elements."""
    if factor.observed:
        return int(np.atleast_1d(evaluate(factor.value, values)).shape[-1])
    return sizes.get(factor.name, 1)


def _chosen(dist: Distribution, elements: Array) -> Distribution:
    if isinstance(dist, Mixture):
        parts = [_chosen(part, elements) for part in dist.components]
        return Mixture([take(weight, elements) for weight in dist.weights], parts)
    if isinstance(dist, Truncated):
        return Truncated(
            _chosen(dist.base, elements), take(dist.lower, elements), take(dist.upper, elements)
        )
    if isinstance(dist, Power):
        return Power(_chosen(dist.base, elements), dist.exponent)
    assert isinstance(dist, Family)
    return type(dist)(**{name: take(value, elements) for name, value in dist.arguments().items()})
