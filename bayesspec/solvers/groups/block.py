"""The block that integrates out each group's effect, and chooses how finely."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.families import Distribution
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Variable
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.steps import Closed, Step
from bayesspec.solvers.blocks import Block
from bayesspec.solvers.elements import kinds_of
from bayesspec.solvers.groups.effects import ADAPTIVE, Effects, goal_at
from bayesspec.solvers.groups.pieces import Piecewise

MOST_TABULATED = 1_000_000
_FINEST = ADAPTIVE + 3
_FEW_GROUPS = 60
_FIRST_GAPS = (1e-9, 1e-9, 1e-6, 1e-6, 1e-4)  # by the number of parents, as the tolerance goes


class GroupBlock(Block, Closed):
    numerical = one_at_a_time = True

    def __init__(
        self, variable: Variable, prior: Factor, uses: Sequence[Factor], sizes: Mapping[str, int]
    ) -> None:
        self.name, self.size = variable.name, len(variable.elements or ())
        self.factors = [prior, *uses]
        self.parents = frozenset().union(*[factor.names for factor in self.factors]) - {self.name}
        self._effects = partial(Effects, variable, prior, uses, sizes)
        # Groups with the same prior and the same data have the same integral.
        self._firsts, self._kinds = kinds_of(prior, uses, sizes)
        self._counts = np.bincount(self._kinds)

    @cached_property
    def _distinct(self) -> Effects:
        return self._effects(self._firsts if len(self._firsts) < self.size else None)

    def _some(self, elements: Array) -> Effects:
        if not np.array_equal(np.unique(elements), elements):
            raise TooWide
        return self._effects(elements)

    def kinds(self) -> tuple[Array, Array]:
        return self._firsts, self._kinds

    def steps(self) -> dict[str, Step]:
        return {self.name: self}


class GroupRule(GroupBlock):
    method = "a rule for each group"

    def __init__(
        self, variable: Variable, prior: Factor, uses: Sequence[Factor], sizes: Mapping[str, int]
    ) -> None:
        super().__init__(variable, prior, uses, sizes)
        self._dimension = sum(sizes.get(name, 1) for name in self.parents)
        # One parent is integrated a hundred times more finely than several are.
        self._is_fine = self._dimension < 2
        self._first_adaptive = ADAPTIVE + 2 * self._is_fine
        coarsest = -1 if self._dimension > 3 else 0  # Sobol points ask for little
        self.level = self._first_adaptive if self._distinct.corners else coarsest
        # Over a lattice, a corner makes every rule converge slowly, and each node is costly.
        self.bulk = 20 if self._distinct.corners and not self._is_fine else 1

    @property
    def width(self) -> int:  # type: ignore[override]
        rows = self._distinct.rows
        if self.level >= ADAPTIVE:
            return 48 * max(rows, 10)
        return (4 if self.level < 0 else 6) * rows

    def log_evidence(self, values: Values) -> Array:
        log = self._distinct.log_totals(values, self.level)
        return np.fmax((log * self._counts).sum(axis=-1, keepdims=True), -np.inf)

    def check_proper(self, values: Values) -> None:
        """Also picks a first rule."""
        (own := self._distinct).survey(values)
        # Few groups leave the parent so free that a few nodes cannot stand for them all.
        is_doubtful = self._dimension <= 2 and self.size <= _FEW_GROUPS
        if own.data_alone.shape[1] > 1 or (is_doubtful and not own.are_concave(values)):
            self.level = max(self.level, self._first_adaptive)
        if self.level < ADAPTIVE:
            # A rough rule would look like noise to the grid, which would spend its budget on it.
            best, most = own.log_totals(values, _FINEST), _FIRST_GAPS[min(self._dimension, 4)]
            close = (
                level
                for level in range(self.level, ADAPTIVE)
                if not (np.abs(own.log_totals(values, level) - best) > most).any()
            )
            self.level = next(close, self._first_adaptive)

    def refined(self, values: Values, weights: Array, tolerance: float) -> bool:
        own, first = self._distinct, self.level
        best = own.log_totals(values, _FINEST + 1)
        while True:
            gaps = np.nan_to_num(own.log_totals(values, self.level) - best, posinf=1, neginf=-1)
            gaps = gaps.reshape(-1, own.size) * self._counts + np.zeros((len(weights), 1))
            self.error = 2 * float(weights @ np.abs(gaps).sum(axis=1))
            # A bias that varies between nodes moves the summaries, whose own errors cannot see it.
            tilt = np.ptp(gaps.sum(axis=1)) * (20 if tolerance > 1e-5 else 400)
            if max(self.error, tilt) <= tolerance / 4 or self.level >= _FINEST:
                return self.level > first
            self.level += 1

    def conditional(self, values: Values, elements: Array | None) -> Distribution:
        assert elements is not None
        level = self.level + 2  # a cdf needs twice the nodes that an integral does
        if len(elements) > 1:
            nodes = (24 + 8 * level) / 0.7**level if self.level < ADAPTIVE else 1000
            entries = np.prod(self._distinct.shape(values)[:-1]) * len(elements) * nodes
            if entries > MOST_TABULATED:
                raise TooWide(entries / MOST_TABULATED * 1.5)
        own = self._some(elements)
        own.data_alone = self._distinct.data_alone[..., self._kinds[elements]]
        own.surveyed_at = self._distinct.surveyed_at
        if self.level < ADAPTIVE:
            tabulated = own.tabulated(values, level, max(self.level, 0))[0]
            if self.size > _FEW_GROUPS or not np.isnan(tabulated.variance()).any():
                return tabulated
        goal = goal_at(max(self.level, self._first_adaptive) + 1)
        return Piecewise(own.in_pieces(values, goal), own.setting(values)[1])
