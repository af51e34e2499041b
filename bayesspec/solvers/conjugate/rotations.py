"""Small least-squares steps, for many points and groups at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bayesspec.arrays import Array


class Row:
    """One row of each group, shaped (..., column, group).

    It is seldom different at each point, so its scale is kept apart, and so is all that follows
    from its entries alone.
    """

    def __init__(self, entries: Array) -> None:
        self.entries, self.first = entries, entries[..., :1, :]
        self.is_used = bool(np.count_nonzero(self.first))
        self._cleared: tuple[Array, Row] | None = None

    @cached_property
    def has_gaps(self) -> bool:
        return np.count_nonzero(self.first) < self.first.size

    @cached_property
    def rest(self) -> Row:
        return Row(self.entries[..., 1:, :])

    def cleared(self, pivot: Row, first: Array) -> Row:
        """Its other columns, once a multiple of the pivot has taken out the first."""
        if (known := self._cleared) is None or known[0] is not first:
            entries = first * self.entries[..., 1:, :] - self.first * pivot.entries[..., 1:, :]
            known = self._cleared = first, Row(entries)
        return known[1]


type Scaled = tuple[Row, Array]  # and what it is yet to be multiplied by
UNSCALED = np.ones(())


def eliminated(
    rows: Sequence[Scaled], count: int, *, whole_pivots: bool
) -> tuple[list[Array], Sequence[Scaled]]:
    """Each group's pivot rows for the first `count` columns, by Givens rotations, and what is left.

    Either the pivots are whole and nothing is said of what is left, or they hold only the sizes of
    their first columns. A rotation stays accurate however unequal the two rows' weights are.
    """
    pivots: list[Array] = []
    shape = rows[0][0].entries.shape[-2:] if rows else ()
    for turn in range(count):  # each turn clears the first column, which is then dropped
        involved = [own for own in rows if own[0].is_used]
        pivot, weight = involved.pop() if involved else (Row(np.zeros(shape)[turn:]), UNSCALED)
        rows = [(row.rest, scale) for row, scale in rows if not row.is_used]
        if not involved:
            found = pivot.entries * weight if whole_pivots else np.abs(pivot.first * weight)
        for position, (row, scale) in enumerate(involved, 1):
            a, b = pivot.first, row.first
            found = radius = np.sqrt(np.square(a * weight) + np.square(b * scale))
            if row.has_gaps and not radius.all():  # there the two rows stay as they are
                a, radius = np.where(radius == 0, 1, a), np.where(radius == 0, weight, radius)
            share = weight / radius
            if not whole_pivots or turn + 1 < count:
                rows.append((row.cleared(pivot, a), share * scale))
            if whole_pivots or position < len(involved):
                # An overflow must show, or it would leave a row of zeros as if there had been none.
                found = np.where(radius < np.inf, a * share * weight, np.nan) * pivot.entries
                found = found + (b * scale / radius * scale) * row.entries
            if position < len(involved):
                pivot, weight = Row(found), UNSCALED
        pivots.append(found)
    return pivots, rows


def triangle_inverse(triangle: Array) -> Array:
    """Of the upper triangle, by halves. It is not finite where the triangle is singular."""
    size = triangle.shape[-1]
    if size <= 1:
        return 1 / triangle
    half, inverse = size // 2, np.zeros(triangle.shape)
    first = inverse[..., :half, :half] = triangle_inverse(triangle[..., :half, :half])
    last = inverse[..., half:, half:] = triangle_inverse(triangle[..., half:, half:])
    inverse[..., :half, half:] = -(first @ triangle[..., :half, half:]) @ last
    return inverse
