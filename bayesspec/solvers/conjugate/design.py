"""One normal factor as rows of a least-squares problem.

The columns are the local unknowns (one element for each group), the shared unknowns, and last
the constant. Orthogonal steps shrink the rows to a few, and change no sum of squares.
"""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import Values, evaluate, fold
from bayesspec.expressions.structure import LinearForm, linear_form, power_of
from bayesspec.expressions.tree import ONE, Call, Constant, Expr, Name, number, walk
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.solvers.blocks import Totals, positions_of
from bayesspec.solvers.conjugate.rotations import UNSCALED, Row
from bayesspec.solvers.conjugate.terms import as_normal

MOST_ENTRIES = 4_000_000  # of a design held at once

# Planning asks for each factor's form several times.
_FORMS = WeakKeyDictionary[Factor, dict[frozenset[str], LinearForm | None]]()


@dataclass(frozen=True)
class Layout:
    local: tuple[str, ...]
    groups: int
    shared: Mapping[str, slice]  # each one's columns, after the local ones
    sizes: Mapping[str, int]

    @cached_property
    def width(self) -> int:
        return max((columns.stop for columns in self.shared.values()), default=0) + 1


@dataclass(frozen=True, eq=False)
class Rows:
    """Before they are divided by the part of their sd that they all share."""

    local: Array | None  # (..., batch, row, local + shared + 1, group)
    shared: Array | None  # (..., batch, row, shared + 1)
    weight: Array  # the rows' total weight
    constant: Array  # the sum of the logs of their densities' constants, likewise undivided

    @cached_property
    def of_groups(self) -> list[Row]:
        return [] if self.local is None else [*map(Row, np.rollaxis(self.local, -3))]


def residual_form(factor: Factor, names: frozenset[str]) -> LinearForm | None:
    known, own = _FORMS.setdefault(factor, {}), names & factor.names
    if own not in known:
        known[own] = _residual_form(factor, own)
    return known[own]


def _residual_form(factor: Factor, names: frozenset[str]) -> LinearForm | None:
    if (normal := as_normal(factor)) is None or not names.isdisjoint(normal[2].names):
        return None
    form = linear_form(normal[1] - normal[0], names)
    for _, target in form.terms if form else ():
        if isinstance(target, Call) and fold(target.args[1], {}).names:
            return None
    return form and LinearForm(
        fold(form.offset, {}), tuple((fold(c, {}), fold(target, {})) for c, target in form.terms)
    )


def owner(target: Expr) -> str:
    return str((target.args[0] if isinstance(target, Call) else target).identity)


def triangle(matrix: Array) -> Array:
    if matrix.shape[-2] <= matrix.shape[-1]:
        return matrix
    return np.linalg.qr(without_nan(matrix), mode="r")


def designs(factor: Factor, names: frozenset[str], layout: Layout) -> list[Design]:
    step = max(1000, MOST_ENTRIES // (layout.width + len(layout.local)))
    if factor.rows <= step or not factor.observed or not rows_are_separate(factor):
        return [Design(factor, names, layout)]
    slices = [slice(start, start + step) for start in range(0, factor.rows, step)]
    return [Design(some_rows(factor, rows), names, layout) for rows in slices]


class Design:
    def __init__(self, factor: Factor, names: frozenset[str], layout: Layout) -> None:
        self.factor, self.layout = factor, layout
        normal, form = as_normal(factor), residual_form(factor, names)
        assert normal is not None and form is not None
        self.form, self.sd = form, normal[2]
        # Other unknowns that enter linearly get columns too, so the rows still shrink just once.
        self.extra: dict[str, slice] = {}
        wider = residual_form(factor, names | form.offset.names) if form.offset.names else form
        is_number = number(self.sd) is not None
        self.common, self.by_row = (ONE, self.sd) if is_number else _split(self.sd, layout.sizes)
        self.multipliers: dict[str, Expr] = {}
        fixed = None if wider is None else _without_multipliers(wider, layout.sizes)
        self.is_fixed = fixed is not None and not (self.by_row.names or factor.weight.names)
        if fixed is not None and self.is_fixed:
            start = layout.width
            for name in sorted(form.offset.names):
                self.extra[name] = slice(start, start := start + layout.sizes.get(name, 1))
            self.form, self.multipliers = fixed
        local = [target for _, target in self.form.terms if owner(target) in layout.local]
        self.groups: Array | None = None
        if local:
            positions = positions_of(local[0])
            self.groups = np.arange(layout.groups) if positions is None else positions
        self.length = max(factor.rows, 1 if factor.observed else layout.sizes.get(factor.name, 1))

    @cached_property
    def fixed(self) -> Rows:
        """Where `is_fixed`, the rows before any value is put in."""
        return self._built({})

    def has_only_scales(self) -> bool:
        scales = self.common, *self.multipliers.values()
        powers = (power_of(x, name, Name(name).__eq__) for x in scales for name in x.names)
        return self.is_fixed and not self.extra and all(k and abs(k) <= 1 for k in powers)

    def leaves_residual(self) -> bool:
        """Whether the rows' least-squares fit is sure to miss by much more than rounding."""
        if not self.is_fixed or self.extra or (shared := self.fixed.shared) is None:
            return False
        if shared.shape[-2] < shared.shape[-1] or self.length <= shared.shape[-1]:
            return False  # the rows were too few to be made a triangle
        sizes = [
            np.abs(x).max()
            for x in (shared[..., -1], *[row.entries[..., -1, :] for row in self.fixed.of_groups])
        ]
        return bool(np.abs(shared[..., -1, -1]).min() > 1e-5 * max(sizes))

    def with_local(self, local: Array) -> Design:
        """A fixed design with other groups in place of its own."""
        other = copy(self)
        other.fixed = replace(self.fixed, local=local)
        return other

    def _built(self, values: Values) -> Rows:
        layout, k = self.layout, len(self.layout.local)
        weight, sd = evaluate(self.factor.weight, values), evaluate(self.by_row, values)
        scale = np.where(weight != 0, np.sqrt(weight) / sd, 0)
        parts = [evaluate(x, values) for x in (self.form.offset, *[c for c, _ in self.form.terms])]
        designs = [
            evaluate(t.args[1], {})
            for _, t in self.form.terms
            if isinstance(t, Call) and t.op == "dot"
        ]
        shapes = [np.shape(x) for x in (scale, *parts, *[design[:, 0] for design in designs])]
        shape = np.broadcast_shapes((1, self.length), *shapes)
        extra = sum(columns.stop - columns.start for columns in self.extra.values())
        matrix = np.zeros((*shape, k + layout.width + extra))
        matrix[..., k + layout.width - 1] = parts[0]
        rows = np.arange(shape[-1])
        for (_, target), coefficient in zip(self.form.terms, parts[1:], strict=True):
            name = owner(target)
            if name in layout.local:
                matrix[..., layout.local.index(name)] += coefficient
                continue
            columns = layout.shared.get(name) or self.extra[name]
            block = matrix[..., k + columns.start : k + columns.stop]
            if isinstance(target, Call) and target.op == "dot":
                block += coefficient[..., None] * np.swapaxes(evaluate(target.args[1], {}), 1, 2)
            else:
                positions = positions_of(target)
                own = rows % block.shape[-1] if positions is None else positions
                block[..., rows, own] += coefficient
        matrix = np.where(scale[..., None] != 0, matrix * scale[..., None], 0)
        constants = -np.log(sd) - 0.5 * math.log(2 * math.pi) + self._log_slope(values)
        weight = weight + np.zeros(shape)
        terms = np.where(weight != 0, weight * constants, 0)
        return Rows(*self._shrunk(matrix), *(x.sum(-1, keepdims=True) for x in (weight, terms)))

    def _log_slope(self, values: Values) -> Array | float:
        family = self.factor.dist.family
        if family == "Normal":
            return 0.0
        y = evaluate(self.factor.value, values)
        return -np.log(y) - (np.log1p(-y) if family == "LogitNormal" else 0)

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self.groups, self.layout.groups)

    def _shrunk(self, matrix: Array) -> tuple[Array | None, Array | None]:
        if self.groups is None:
            return None, triangle(matrix[..., len(self.layout.local) :])
        k, groups = len(self.layout.local), np.broadcast_to(self.groups, matrix.shape[-2])
        columns = np.swapaxes(matrix, -1, -2)
        if len(self._totals.runs[1]) == len(groups):  # one row to a group
            return np.ascontiguousarray(self._totals(columns))[..., None, :, :], None
        pivots = []
        for j in range(k):  # modified Gram-Schmidt within each group
            norm = np.sqrt(self._totals(columns[..., j : j + 1, :] ** 2))[..., groups]
            direction = np.where(norm > 0, columns[..., j : j + 1, :] / norm, 0)
            pivots.append(self._totals(direction * columns))
            columns = columns - direction * pivots[-1][..., groups]
            columns[..., j, :] = 0
        return np.stack(pivots, axis=-3), triangle(columns[..., k:, :].mT)

    def scale(self, values: Values) -> Array:
        """(..., batch, 1, 1): what every row is yet to be multiplied by."""
        return UNSCALED if self.common is ONE else (1 / evaluate(self.common, values))[..., None]

    def at(self, values: Values, groups: Array | None = None) -> Rows:
        """The rows of some groups, or of all."""
        rows = self.fixed if self.is_fixed else self._built(values)
        if groups is None and not self.extra and not self.multipliers:
            return rows
        local, shared = rows.local, rows.shared
        if local is not None and groups is not None:
            local = local[..., groups]
        if self.extra:
            local = None if local is None else self._collapsed(local.mT, values, 2).mT
            shared = None if shared is None else self._collapsed(shared, values, 1)
        if self.multipliers:
            by_column = self._by_column(values)[..., None, :]
            local = None if local is None else local * by_column[..., None]
            shared = None if shared is None else shared * by_column[..., len(self.layout.local) :]
        return Rows(local, shared, rows.weight, rows.constant)

    def _by_column(self, values: Values) -> Array:
        layout = self.layout
        owners = [*layout.local, *[n for n in layout.shared for _ in range(layout.sizes.get(n, 1))]]
        found = {name: evaluate(own, values) for name, own in self.multipliers.items()}
        columns = [found.get(name, np.ones(1)) for name in (*owners, "")]
        return np.concatenate(np.broadcast_arrays(*columns), axis=-1)

    def _collapsed(self, rows: Array, values: Values, axes: int) -> Array:
        skip = len(self.layout.local) if axes == 2 else 0
        width = skip + self.layout.width
        constant = rows[..., width - 1]
        for name, columns in self.extra.items():
            value = values[name] * evaluate(self.multipliers.get(name, ONE), values)
            value = value[(..., *(None,) * axes, slice(None))]
            constant = constant + (
                rows[..., skip + columns.start : skip + columns.stop] * value
            ).sum(-1)
        unknowns = np.broadcast_to(rows[..., : width - 1], (*constant.shape, width - 1))
        return np.concatenate([unknowns, constant[..., None]], axis=-1)


def _without_multipliers(
    form: LinearForm, sizes: Mapping[str, int]
) -> tuple[LinearForm, dict[str, Expr]] | None:
    """Coefficients of data alone, and what multiplies each unknown's, as tau does in tau * z."""
    terms = []
    multipliers: dict[str, Expr] = {}
    for coefficient, target in form.terms:
        common, rest = _split(coefficient, sizes) if coefficient.names else (ONE, coefficient)
        if rest.names or multipliers.setdefault(owner(target), common) != common:
            return None
        terms.append((rest, target))
    moving = {name: own for name, own in multipliers.items() if own != ONE}
    return LinearForm(form.offset, tuple(terms)), moving


def _split(sd: Expr, sizes: Mapping[str, int]) -> tuple[Expr, Expr]:
    """An sd, or a coefficient, as a factor that all rows share, times the rest."""
    varies = any(
        (isinstance(node, Constant) and (node.by_row or np.shape(node.value)[-1:] > (1,)))
        or (isinstance(node, Name) and node.name in sizes)
        for node in walk(sd)
    )
    if not varies:
        return sd, ONE
    if isinstance(sd, Call) and sd.op == "neg":
        inner, rest = _split(sd.args[0], sizes)
        return inner, fold(-rest, {})
    if isinstance(sd, Call) and sd.op in ("mul", "div", "sqrt"):
        commons, rests = zip(*[_split(arg, sizes) for arg in sd.args], strict=True)
        return fold(Call(sd.op, *commons), {}), fold(Call(sd.op, *rests), {})
    return ONE, sd
