"""Solve a normal block once for all the first steps of a summary.

A call to the block costs as much as hundreds of points do, and every summary goes on to the same
two rules. So the first call takes their nodes along.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.families import Distribution, Normal
from bayesspec.posterior.builder import Builder
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.schemes import plain_schemes
from bayesspec.posterior.sources import Draw, Integrated, Part
from bayesspec.posterior.steps import Accuracy

MOST_AHEAD = 20_000  # nodes × elements


def with_lookahead(part: Part, accuracy: Accuracy) -> Part:
    match part.sources:
        case (Integrated() as source, Draw(is_normal=True) as leaf) if leaf is part.leaf:
            if part.batch == 1 < part.width and source.grid.dimension <= 2 and not part.kinks:
                ahead = replace(leaf, make=_Lookahead(part, source, leaf, accuracy).make)
                return replace(part, sources=(source, ahead))
    return part


@dataclass
class _Lookahead:
    part: Part
    source: Integrated
    leaf: Draw
    accuracy: Accuracy
    known: list[tuple[Array, Normal]] = field(default_factory=list)  # by the points' identity

    def make(self, values: Values) -> Distribution:
        points = values[self.source.points_name]
        if not self.known and points.shape[1:-1] == (1, 1):
            self._solve([points, *[own for own in self._first_nodes() if own is not points]])
        known = [dist for own, dist in self.known if own is points]
        return known[0] if known else self.leaf.make(values)

    def _first_nodes(self) -> list[Array]:
        found, scheme = [], next(plain_schemes(self.part))
        with suppress(TooFine, TooWide):
            for level in (0, -1):
                builder = Builder(self.part, scheme, level, self.accuracy, left_out=[self.leaf])
                found.append(builder.build().values[self.source.points_name])
        return found if sum(map(len, found)) * self.part.width <= MOST_AHEAD else []

    def _solve(self, sets: list[Array]) -> None:
        points = np.concatenate(sets)
        whole = self.leaf.make(self.source.at(points[..., None, :]))
        assert isinstance(whole, Normal)
        both = np.empty((2, *points.shape[:-1], self.part.width))
        both[0], both[1] = whole.location, whole.sd
        for own, end in zip(sets, accumulate(map(len, sets)), strict=True):
            self.known.append((own, Normal(*both[:, end - len(own) : end])))
