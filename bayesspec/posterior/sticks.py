"""A Dirichlet or a multinomial, element by element: each takes part of what the others left."""

from collections.abc import Callable

import numpy as np

from bayesspec.arrays import Array, clipped
from bayesspec.expressions.evaluate import Values, evaluate, take
from bayesspec.expressions.tree import ONE, Expr, Name, add
from bayesspec.families import Beta, Binomial, Dirichlet, Distribution
from bayesspec.model.ir import Dist
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.sources import Draw


class Stick:
    def __init__(self, size: int, declare: Callable[[Draw], None]) -> None:
        self.size, self.declare = size, declare
        self.positions: list[Array] = []
        self.shares: list[Expr] = []
        self.counts: list[Expr] = []

    def _broken(self, elements: Array | None) -> tuple[list[int], bool]:
        """The positions that were taken before these, and whether these are the last."""
        assert elements is not None
        if self.positions and max(len(elements), len(self.positions[0])) > 1:
            raise TooWide
        taken = [int(own[0]) for own in self.positions]
        self.positions.append(elements)
        return taken, len(self.positions) == self.size

    def share(
        self,
        alias: str,
        parents: frozenset[str],
        make: Callable[[Values], Distribution],
        elements: Array | None,
    ) -> Expr:
        """A Dirichlet's element is a beta share of what is left."""
        taken, is_last = self._broken(elements)
        chosen = self.positions[-1]

        def beta(values: Values) -> Distribution:
            dirichlet = make(values)
            assert isinstance(dirichlet, Dirichlet)
            weights = dirichlet.concentration[..., 0, :]
            own, left = take(weights, chosen), np.delete(weights, taken, axis=-1)
            return Beta(own, left.sum(axis=-1, keepdims=True) - own)

        value = ONE - add(*self.shares) if taken else ONE
        if not is_last:
            self.declare(Draw(alias, parents, beta))
            value = value * Name(alias)
        self.shares.append(value)
        return value

    def count(self, alias: str, trials: Expr, chance: Expr, elements: Array) -> Expr:
        """A multinomial's element is a binomial count of the trials that are left."""
        taken, is_last = self._broken(elements)
        n = trials - add(*self.counts) if taken else trials
        p = chance / (ONE - add(*self.shares)) if taken else chance

        def binomial(values: Values) -> Distribution:
            return Binomial(evaluate(n, values), clipped(np.nan_to_num(evaluate(p, values)), 0, 1))

        if not is_last:
            dist = Dist(family="Binomial", args={"n": n, "p": p})
            self.declare(Draw(alias, dist.names, binomial, discrete=True, dist=dist))
        self.shares.append(chance)
        self.counts.append(n if is_last else Name(alias))
        return self.counts[-1]
