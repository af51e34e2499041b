"""Find arguments that leave their domains for some values of the unknowns.

Interval arithmetic clears most calls. It overstates ranges, so it convicts none: that takes a
draw at which the argument really is wrong.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.errors import Problem
from bayesspec.expressions.evaluate import Values, evaluate, fold
from bayesspec.expressions.ranges import Range, value_range
from bayesspec.expressions.tree import Expr, Name
from bayesspec.families import FAMILIES, Distribution
from bayesspec.families.base import Domain, Form, Violations
from bayesspec.families.domains import REAL, must_sum_to_one
from bayesspec.model.inputs import refuse
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable, Written
from bayesspec.model.support import improper_form, ranges_of, support

DRAWS, FEW = 256, 4
FAR = 6.0  # in sds: what lies beyond has a chance of about 1e-9
NUMBERS_AT_ONCE = 100_000
NUDGE = 1e-9  # a continuous draw this near to being valid may only have been rounded
HINT = "bound the parameter in parameter_space, or transform it with exp or inv_logit"


def shares_sum_to_one(**shares: Array) -> Violations:
    return must_sum_to_one("the probabilities", np.asarray(sum(shares.values())))


def vector_sums_to_one(p: Array) -> Violations:
    return must_sum_to_one("the probabilities", p.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Doubt:
    """A call whose arguments, with the data put in, may leave their domains."""

    written: Written
    args: dict[str, Expr]
    guard: Expr | None
    discrete: bool  # so its arguments are exact
    observed: bool  # so a value out of range only has no likelihood

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*[x.names for x in (*self.args.values(), self.guard) if x])

    def check(self, draws: Values) -> None:
        """Raise if the call is wrong at any of the draws, each (draw, batch, element)."""
        args = {name: evaluate(arg, draws) for name, arg in self.args.items()}
        counts = np.array(True) if self.guard is None else evaluate(self.guard, draws) == 1
        for value in args.values():
            counts = counts & np.isfinite(value)
        found = self._violations(args)
        if not any((bad & counts).any() for bad, _ in found):
            return
        nudged = [
            self._violations(args | {name: value + step * (1 + np.abs(value))})
            for name, value in args.items()
            for step in (() if self.discrete else (NUDGE, -NUDGE))
        ]
        for k, (bad, rule) in enumerate(found):
            for others in nudged:
                bad = bad & others[k][0]
            self._refuse(np.asarray(np.array(bad & counts, ndmin=3).any(axis=0)), rule)

    def _refuse(self, bad: Array, rule: str) -> None:
        message = f"{rule}, but some values of {', '.join(sorted(self.names))} break that"
        hint = "write the last one as 1 minus the others" if "sum to" in rule else HINT
        hint = "give the parameter a prior on counts" if "whole" in rule else hint
        refuse(bad, lambda *_: Problem("spec", message, self.written.path, hint))

    def _violations(self, args: dict[str, Array]) -> Violations:
        family, form = self.written.family, self.written.form
        found: Violations = []
        for name, value in args.items():
            domain = form.arguments[name]
            if _is_whole(domain) or not self.observed:
                bad = value % 1 != 0 if self.observed else ~domain.holds(value)
                found.append((bad, f"{family}'s {name} must be {domain.description}"))
        if form.check is not None and (_is_sum(self.written) or not self.observed):
            found += form.check(**args)
        if not self.observed and _has_conditions(self.written):
            own = form.lower(**args) if form.lower else args
            found += [
                (bad, f"{family}'s {rule}") for bad, rule in FAMILIES[family](**own).invalid()
            ]
        return found


def _is_whole(domain: Domain) -> bool:
    return not domain.holds(np.array(0.5))


def _is_sum(written: Written) -> bool:
    return written.form.check in (shares_sum_to_one, vector_sums_to_one)


def _has_conditions(written: Written) -> bool:
    family = FAMILIES.get(written.family)
    return bool(family and not family.vector_arguments and family.invalid != Distribution.invalid)


def _stays_within(domain: Domain, span: Range) -> bool:
    ends = [min(max(end, -1e300), 1e300) for end in span]
    return bool(domain.holds(np.array(ends)).all()) and not _is_whole(domain)


def doubts(
    calls: Iterable[tuple[Variable, Written]],
    unknowns: Mapping[str, Variable],
    known: Mapping[str, Expr],
) -> dict[str, list[Doubt]]:
    """By variable, the calls that interval arithmetic cannot clear."""
    found: dict[str, list[Doubt]] = {}
    ranges = None
    for variable, written in calls:
        domains, observed = written.form.arguments, variable.value is not None
        open_args = [k for k, arg in written.args.items() if not arg.names.isdisjoint(unknowns)]
        if not open_args or (
            observed and not (_is_sum(written) or any(_is_whole(domains[k]) for k in open_args))
        ):
            continue
        args = {name: fold(arg, known) for name, arg in written.args.items()}
        discrete = all(unknowns[name].discrete for arg in args.values() for name in arg.names)
        if not (observed or written.form.check or _has_conditions(written)):
            ranges = ranges or ranges_of(unknowns)
            spans = {k: value_range(args[k], ranges) for k in open_args}
            if not discrete:
                spans = {k: (low + NUDGE, high - NUDGE) for k, (low, high) in spans.items()}
            if all(_stays_within(domains[k], span) for k, span in spans.items()):
                continue
        guard = written.guard and fold(written.guard, known)
        found.setdefault(variable.name, []).append(Doubt(written, args, guard, discrete, observed))
    return found


def emptiness(variable: Variable, unknowns: Mapping[str, Variable]) -> list[Doubt]:
    """A restricted prior may have nothing left for some values of its parents.

    Those values would then be lost from the parents' own priors.
    """
    dist = variable.dist
    if not dist.parts or not dist.names or any(unknowns[name].elements for name in dist.names):
        return []
    if not _may_be_empty(dist, unknowns):
        return []

    def check(**parents: Array) -> Violations:
        broken = reduce(np.logical_or, (bad for bad, _ in instantiate(dist, parents).invalid()))
        return [(broken, f"the bounds or values of {variable.name} must leave it some chance")]

    args: dict[str, Expr] = {name: Name(name) for name in sorted(dist.names)}
    form = Form(dict.fromkeys(args, REAL), 0, check=check)
    written = Written(family=dist.family, form=form, args=args, path=variable.path)
    return [Doubt(written, args, None, all(unknowns[name].discrete for name in args), False)]


def _may_be_empty(dist: Dist, unknowns: Mapping[str, Variable]) -> bool:
    if dist.family == "Truncated":
        lower, upper = (value_range(end, ranges_of(unknowns)) for end in support(dist))
        if lower[1] >= upper[0] and -np.inf < lower[1] and upper[0] < np.inf:
            return True
    return dist.family == "OnValues" or any(_may_be_empty(part, unknowns) for part in dist.parts)


def check_under_prior(doubt: Doubt, unknowns: Mapping[str, Variable]) -> None:
    """An observation's rules are identities, which a few draws test as well as many."""
    doubt.check(draws_under_prior(doubt.names, unknowns, FEW if doubt.observed else DRAWS))


def draws_under_prior(
    names: Iterable[str], unknowns: Mapping[str, Variable], most: int
) -> dict[str, Array]:
    """Of these unknowns and their ancestors. Of more than a few, half are far out."""
    needed = set(names) | {n for n, v in unknowns.items() if v.lower or v.upper}
    for name, variable in reversed(list(unknowns.items())):
        if name in needed:
            bounds = filter(None, [variable.lower, variable.upper])
            needed |= variable.dist.names.union(*[bound.names for bound in bounds])
    chosen = [variable for name, variable in unknowns.items() if name in needed]
    widest = max(len(variable.elements or "1") for variable in chosen)
    count = max(FEW, min(most, NUMBERS_AT_ONCE // widest))
    return _prior_draws(chosen, count, count // 2 if most > FEW else 0)


def _prior_draws(variables: list[Variable], count: int, far: int) -> dict[str, Array]:
    """NaN where a prior is improper, and in the draws that a joint bound rejects.

    The first `far` draws are moved out to where the normal scores are FAR from the centre.
    """
    rng = np.random.default_rng(0)
    scores = [rng.standard_normal((count, 1, len(own.elements or "1"))) for own in variables]
    radius = np.sqrt(sum((z[:far] ** 2).max(axis=-1, keepdims=True) for z in scores))
    draws: dict[str, Array] = {}
    for variable, z in zip(variables, scores, strict=True):
        z[:far] *= FAR / radius
        dist, p = variable.dist, special.ndtr(z)
        if dist.family == "GPrior" or improper_form(dist):
            draws[variable.name] = p * np.nan
        elif dist.family == "Dirichlet":
            shares = instantiate(dist, draws).quantile(p[..., None, :])[..., 0, :]
            draws[variable.name] = shares / shares.sum(axis=-1, keepdims=True)
        else:
            draws[variable.name] = instantiate(dist, draws).quantile(p)
    kept = np.ones(())
    for variable in variables:
        for sign, bound in (1, variable.lower), (-1, variable.upper):
            if bound is not None:
                inside = sign * (draws[variable.name] - evaluate(bound, draws)) >= 0
                kept = kept * np.where(inside.all(axis=-1, keepdims=True), 1, np.nan)
    return {name: values * kept for name, values in draws.items()}
