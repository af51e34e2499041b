"""A Dirichlet or a multinomial, element by element: each takes part of what the others left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bayesspec.arrays import Array, clipped, without_nan
from bayesspec.expressions.evaluate import Values, evaluate, take
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, add
from bayesspec.families import Beta, Binomial, Categorical, Dirichlet, Distribution
from bayesspec.model.ir import Dist
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.sources import Draw


@dataclass
class _Stick:
    size: int
    declare: Callable[[Draw], None]
    positions: list[Array] = field(default_factory=list, init=False)
    shares: list[Expr] = field(default_factory=list, init=False)

    def _taken(self, width: int = 1) -> list[int]:
        if self.positions and max(width, len(self.positions[0])) > 1:
            raise TooWide
        return [int(own[0]) for own in self.positions]


@dataclass
class Simplex(_Stick):
    """A Dirichlet. Labels drawn from it need none of its elements: they follow Pólya's urn."""

    parents: frozenset[str]
    make: Callable[[Values], Distribution]
    left: Expr = ONE
    drawn: list[Expr] = field(default_factory=list)  # each label's position, or -1 if none

    def _urn(self) -> tuple[Callable[[Values], tuple[Array, list[Array]]], frozenset[str]]:
        """The concentration and the labels drawn so far, and the names that those need."""
        make, drawn = self.make, list(self.drawn)

        def contents(values: Values) -> tuple[Array, list[Array]]:
            dirichlet = make(values)
            assert isinstance(dirichlet, Dirichlet)
            return dirichlet.concentration[..., 0, :], [evaluate(own, values) for own in drawn]

        return contents, self.parents.union(*[own.names for own in drawn])

    def share(self, alias: str, elements: Array) -> Expr:
        """An element is a beta share of what is left."""
        taken, (contents, parents) = self._taken(len(elements)), self._urn()

        def beta(values: Values) -> Distribution:
            weights, drawn = contents(values)
            own = take(weights, elements) + sum(x == elements for x in drawn)
            left = np.delete(weights, taken, axis=-1).sum(axis=-1, keepdims=True)
            return Beta(own, left + sum(~np.isin(x, [-1, *taken]) for x in drawn) - own)

        value = self.left
        if len(taken) + 1 < self.size:
            self.declare(Draw(alias, parents, beta))
            value, self.left = value * Name(alias), value * (1 - Name(alias))
        self.positions.append(elements)
        self.shares.append(value)
        return value

    def chances(self) -> tuple[Callable[[Values], Array], frozenset[str]]:
        """Of each level for the next label, on a last axis, and the names that they need."""
        taken, shares, (contents, parents) = self._taken(), list(self.shares), self._urn()
        levels = np.arange(self.size)

        def compute(values: Values) -> Array:
            weights, drawn = contents(values)
            weights = weights[..., None, :] + sum(x[..., None] == levels for x in drawn)
            weights = weights * ~np.isin(levels, taken)
            known = [evaluate(own, values)[..., None] for own in shares]
            rest = without_nan(weights / weights.sum(axis=-1, keepdims=True))
            given = sum(own * (levels == k) for own, k in zip(known, taken, strict=True))
            return np.asarray(given + rest * np.maximum(1 - sum(known), 0))

        return compute, parents.union(*[own.names for own in shares])


def label(
    alias: str, cases: Sequence[tuple[Expr, Simplex | Expr]], levels: tuple[float, ...]
) -> Draw:
    """A categorical draw. Each case has a guard, 1 where it applies, and an urn or chances."""
    guards = [guard for guard, _ in cases]
    found = [
        own.chances() if isinstance(own, Simplex) else (partial(evaluate, own), own.names)
        for _, own in cases
    ]
    position = Call("position", Name(alias), *map(Constant, levels))
    for guard, own in cases:
        if isinstance(own, Simplex):
            own.drawn.append(Call("if", guard, position, Constant(-1)))

    def make(values: Values) -> Distribution:
        pairs = zip(guards, found, strict=True)
        p = sum(evaluate(guard, values)[..., None] * own(values) for guard, (own, _) in pairs)
        return Categorical(p, np.array(levels))

    parents = frozenset().union(*[guard.names for guard in guards], *[names for _, names in found])
    return Draw(alias, parents, make, discrete=True)


@dataclass
class Counts(_Stick):
    """A multinomial."""

    counts: list[Expr] = field(default_factory=list)

    def count(self, alias: str, trials: Expr, chance: Expr, elements: Array) -> Expr:
        """An element is a binomial count of the trials that are left."""
        taken = self._taken(len(elements))
        n = trials - add(*self.counts) if taken else trials
        p = chance / (ONE - add(*self.shares)) if taken else chance

        def binomial(values: Values) -> Distribution:
            return Binomial(evaluate(n, values), clipped(without_nan(evaluate(p, values)), 0, 1))

        is_last = len(taken) + 1 == self.size
        if not is_last:
            dist = Dist(family="Binomial", args={"n": n, "p": p})
            self.declare(Draw(alias, dist.names, binomial, discrete=True, dist=dist))
        self.positions.append(elements)
        self.shares.append(chance)
        self.counts.append(n if is_last else Name(alias))
        return self.counts[-1]
