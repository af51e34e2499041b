"""The linear-normal kernel: every mean is linear in parameters with normal or flat priors.

Priors and observations are all rows of one weighted least-squares problem, solved by orthogonal
steps and never through the normal equations. The effects of the largest grouping are eliminated
group by group, so the work is linear in their number.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.structure import power_of
from bayesspec.expressions.tree import Call, Name
from bayesspec.model.factors import Factor
from bayesspec.model.ir import Variable
from bayesspec.posterior.normals import Remembered
from bayesspec.posterior.steps import Gaussian, Loading, Normals, Step
from bayesspec.solvers.blocks import (
    Block,
    common_lead,
    in_chunks,
    positions_of,
    refuse_improper,
    same_rows,
)
from bayesspec.solvers.conjugate.alike import condensed
from bayesspec.solvers.conjugate.design import Design, Layout, Rows, designs, owner, residual_form
from bayesspec.solvers.conjugate.rotations import UNSCALED, Scaled, eliminated, triangle_inverse

MAX_SHARED = 1500
FEWEST_GROUPS = 5  # below this, one small QR is quicker than group-by-group elimination


def is_linear(factors: Sequence[Factor], names: frozenset[str]) -> bool:
    return all(
        factor.dist.family == "Flat" or residual_form(factor, names) is not None
        for factor in factors
        if not names.isdisjoint(factor.names)
    )


type Built = Sequence[tuple[Rows, Array]]  # with their scales


def _of_groups(built: Built) -> list[Scaled]:
    return [(row, scale) for rows, scale in built for row in rows.of_groups]


class _Solved(NamedTuple):
    triangle: Array  # (..., batch, shared + 1, shared + 1); ignore what is below the diagonal
    pivots: Sequence[Array]  # the sizes of the groups' own, as from `eliminated`
    pivot_counts: Array  # for how many groups each stands
    built: Built

    @property
    def log_diagonal(self) -> Array:
        log = np.log(np.abs(self.triangle.diagonal(0, -2, -1)[..., :-1])).sum(-1, keepdims=True)
        for pivot in self.pivots:
            log = log + np.vecdot(np.log(pivot), self.pivot_counts)
        return np.asarray(log)

    @property
    def weight(self) -> Array:
        return reduce(np.add, [rows.weight for rows, _ in self.built])

    @property
    def log_constant(self) -> Array:
        terms = [rows.constant for rows, _ in self.built]
        terms += [rows.weight * np.log(x[..., 0]) for rows, x in self.built if x is not UNSCALED]
        return reduce(np.add, terms)

    @property
    def squares(self) -> Array:
        return self.triangle[..., -1, -1:] ** 2


class LinearNormal(Block, Gaussian):
    method = "linear-normal"

    def __init__(
        self, unknowns: Mapping[str, Variable], factors: Sequence[Factor], sizes: Mapping[str, int]
    ) -> None:
        """`unknowns` has parents first."""
        self.unknowns, self.factors, self.names = unknowns, factors, frozenset(unknowns)
        self.parents = frozenset().union(*[factor.names for factor in factors]) - self.names
        self.normal_factors = [factor for factor in factors if factor.dist.family != "Flat"]
        self._forms = [form for f in self.normal_factors if (form := residual_form(f, self.names))]
        local, start, shared = self._local(sizes), 0, {}
        for name in reversed(list(unknowns)):  # children first, so that prior rows are a triangle
            if name not in local:
                shared[name] = slice(start, start := start + sizes.get(name, 1))
        self.layout = Layout(local, sizes[local[0]] if local else 0, shared, sizes)
        self.shared_count = start
        self.count = start + len(local) * self.layout.groups
        self._shared_solution = Remembered(self.parents, self._solve_shared)

    def _local(self, sizes: Mapping[str, int]) -> tuple[str, ...]:
        """The largest set of unknowns of which each row uses one and the same element."""

        def go_together(names: list[str]) -> bool:
            for form in self._forms:
                targets = [target for _, target in form.terms if owner(target) in names]
                if any(isinstance(target, Call) and target.op == "dot" for target in targets):
                    return False
                if not all(
                    same_rows(positions_of(targets[0]), positions_of(t)) for t in targets[1:]
                ):
                    return False
            return True

        local: list[str] = []
        for name in sorted(self.unknowns, key=lambda name: -sizes.get(name, 1)):
            size = sizes.get(name, 1)
            fits = size >= FEWEST_GROUPS and (not local or size == sizes[local[0]])
            if fits and go_together([*local, name]):
                local.append(name)
        return tuple(local)

    @cached_property
    def designs(self) -> list[Design]:
        order = list(self.layout.shared)
        factors = sorted(
            self.normal_factors,
            key=lambda f: order.index(f.name) if f.name in order else len(order),
        )
        return [design for factor in factors for design in designs(factor, self.names, self.layout)]

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        layout = self.layout
        rows = sum(1 if design.is_fixed else design.length for design in self.designs)
        return (
            rows + 2 * layout.groups * len(layout.local) + 2 * layout.width
        ) * layout.width // 4 + 1

    def steps(self) -> dict[str, Step]:
        return dict.fromkeys(self.unknowns, self)

    @cached_property
    def _flat_columns(self) -> list[int]:
        return [
            column
            for name, columns in self.layout.shared.items()
            if self.unknowns[name].dist.family == "Flat"
            for column in range(columns.start, columns.stop)
        ]

    @cached_property
    def _condensed(self) -> tuple[list[Design], Array]:
        """Designs that say the same of the shared unknowns in fewer groups, and their counts."""
        grouped = [design for design in self.designs if design.groups is not None]
        if not (self.parents and grouped and all(design.is_fixed for design in grouped)):
            return self.designs, np.ones(self.layout.groups)
        whole = [local for design in grouped if (local := design.fixed.local) is not None]
        fewer, counts = condensed(whole, len(self.layout.local))
        changed = {own: own.with_local(local) for own, local in zip(grouped, fewer, strict=True)}
        return [changed.get(design, design) for design in self.designs], counts

    def _solved(self, values: Values) -> _Solved:
        fewer, counts = self._condensed
        built = [(design.at(values), design.scale(values)) for design in fewer]
        width, flat = self.layout.width, self._flat_columns
        pivots, left = eliminated(_of_groups(built), len(self.layout.local), whole_pivots=False)
        scaled = [(rows.shared.mT, scale) for rows, scale in built if rows.shared is not None]
        scaled += [(row.entries, scale) for row, scale in left]
        lead, start = common_lead(chain(*scaled)) or (1,), 0
        count = sum([block.shape[-1] for block, _ in scaled])
        matrix = np.zeros((*lead, width, max(width, count + len(flat))))
        for block, scale in scaled:
            np.multiply(block, scale, out=matrix[..., start : (start := start + block.shape[-1])])
        # A flat prior is a row of zeros, which keeps each proper prior on the diagonal.
        if flat:
            places = np.delete(np.arange(matrix.shape[-1]), flat)[:count]
            matrix[..., places] = matrix[..., :count].copy()
            matrix[..., flat] = 0
        factored = np.linalg.qr(matrix.mT, mode="raw")[0][..., :width].mT
        return _Solved(factored, pivots, counts, built)

    def log_evidence(self, values: Values) -> Array:
        solved = self._solved(values)
        log = solved.log_constant - solved.log_diagonal - solved.squares / 2
        return np.where(log < np.inf, log + self.count / 2 * math.log(2 * math.pi), -np.inf)

    def _column_sizes(self, values: Values) -> Array:
        total, width = np.zeros(()), self.layout.width
        for rows, scale in ((own.at(values), own.scale(values)) for own in self.designs):
            for row in rows.of_groups:
                total = total + ((row.entries[..., -width:, :] * scale) ** 2).sum(axis=-1)
            if rows.shared is not None:
                total = total + ((rows.shared * scale) ** 2).sum(axis=-2)
        return np.sqrt(total)

    def check_proper(self, values: Values) -> None:
        flat = [v for v in self.unknowns.values() if v.dist.family == "Flat"]
        if not flat:
            return
        solved = self._solved(values)
        lost = np.abs(
            np.diagonal(solved.triangle, axis1=-2, axis2=-1)
        ) <= 1e-11 * self._column_sizes(values)
        why = "the data does not tell it apart from the other coefficients"
        for name, columns in self.layout.shared.items():
            variable = self.unknowns[name]
            refuse_improper(lost[..., columns], variable if variable in flat else flat[0], why)
        refuse_improper(solved.log_diagonal == -np.inf, flat[0], why)

    def has_only_scales(self) -> bool:
        return all(design.has_only_scales() for design in self.designs)

    def leaves_residual(self, factor: Factor) -> bool:
        return any(design.leaves_residual() for design in self.designs if design.factor is factor)

    def scale_power(self, name: str) -> float | None:
        """k, where every sd is proportional to name**k and nothing else uses it."""
        powers = {power_of(design.sd, name, Name(name).__eq__) for design in self.designs}
        for form in self._forms:
            if any(name in x.names for x in (form.offset, *[c for c, _ in form.terms])):
                return None
        return (powers.pop() or None) if len(powers) == 1 else None

    def scale_statistics(self, values: Values, name: str) -> tuple[Array, Array]:
        """What the block adds to the shape and rate of its precision."""
        at_one = {**values, name: np.ones(1)}
        solved = self._solved(at_one)
        is_exact_fit = solved.squares <= (1e-15 * self._column_sizes(at_one)[..., -1:]) ** 2
        return (solved.weight - self.count) / 2, np.where(is_exact_fit, 0, solved.squares / 2)

    def _solve_shared(self, values: Values) -> Array:
        """(..., batch, shared, 1 + shared): the means, then their loadings."""
        size = self.layout.width - 1

        def compute(some: Values) -> Array:
            triangle = self._solved(some).triangle
            inverse = triangle_inverse(triangle[..., :-1, :-1])
            solution = np.concatenate([-inverse @ triangle[..., :-1, -1:], inverse], axis=-1)
            return solution.reshape(*solution.shape[:-2], -1)

        flat = in_chunks(compute, values, self.parents, self.width)
        return flat.reshape(*flat.shape[:-1], size, size + 1)

    def normals(self, values: Values, name: str, elements: Array | None) -> Normals:
        shared = self._shared_solution(values)
        positions = np.zeros(1, np.intp) if elements is None else elements
        if name not in self.layout.local:
            own = shared[..., self.layout.shared[name].start + positions, :]
            return own[..., 0], [Loading(self, None, own[..., 1:])]
        k, row = len(self.layout.local), self.layout.local.index(name)
        is_all = np.array_equal(positions, np.arange(self.layout.groups))
        grouped = [own for own in self.designs if own.groups is not None]
        built = [(x.at(values, None if is_all else positions), x.scale(values)) for x in grouped]
        pivots = eliminated(_of_groups(built), k, whole_pivots=True)[0]
        # A row of the inverse of the pivots' triangle, by substitution.
        inverse: list[Array] = []
        for j in range(row, k):
            known = sum(x * pivots[i][..., j - i, :] for i, x in enumerate(inverse, row))
            inverse.append(((j == row) - known) / pivots[j][..., 0, :])
        pulls = (-x[..., None, :] * pivots[j][..., k - j :, :] for j, x in enumerate(inverse, row))
        pull = reduce(np.add, pulls)
        own = np.zeros((*inverse[-1].shape, k))
        for j, x in enumerate(inverse, row):
            own[..., j] = x
        through = (shared.mT @ pull[..., :-1, :]).mT  # the groups stay contiguous
        loadings = [
            Loading(self, None, through[..., 1:]),
            Loading((self, "local"), positions, own),
        ]
        return pull[..., -1, :] + through[..., 0], loadings
