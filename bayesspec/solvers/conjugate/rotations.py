"""Small least-squares steps, for many points and groups at once."""

from collections.abc import Sequence

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.conjugate.design import Rows

_UNSCALED = np.ones(())


def eliminated(
    built: Sequence[Rows], count: int, *, whole_pivots: bool
) -> tuple[list[Array], list[Array]]:
    """Each group's pivot rows for the first `count` columns, by Givens rotations, and what is left.

    All are shaped (..., column, group). Either the pivots are whole and nothing is said of what is
    left, or only their first columns are sure to be there. A rotation stays accurate however
    unequal the two rows' weights are.
    """
    # A row is seldom different at each point, so its scale is kept apart for as long as can be.
    rows = [
        (own.local[..., r, :, :], own.scale[..., None])
        for own in built
        if own.local is not None
        for r in range(own.local.shape[-3])
    ]
    pivots: list[Array] = []
    shape = rows[0][0].shape[-2:] if rows else ()
    for turn in range(count):  # each turn clears the first column, which is then dropped
        is_used = [bool(np.count_nonzero(row[..., 0, :])) for row, _ in rows]
        involved = [own for own, used in zip(rows, is_used, strict=True) if used]
        pivot, weight = involved.pop() if involved else (np.zeros(shape)[turn:], _UNSCALED)
        rows = [
            (row[..., 1:, :], x) for (row, x), used in zip(rows, is_used, strict=True) if not used
        ]
        for position, (row, scale) in enumerate(involved, 1):
            a, b = pivot[..., :1, :], row[..., :1, :]
            radius = divisor = np.sqrt(np.square(a * weight) + np.square(b * scale))
            if not radius.all():  # there the two rows stay as they are
                a, divisor = np.where(radius == 0, 1, a), np.where(radius == 0, weight, radius)
            share = weight / divisor
            if not whole_pivots or turn + 1 < count:
                cleared = a * row[..., 1:, :] - b * pivot[..., 1:, :]
                rows.append((cleared * (share * scale), _UNSCALED))
            if whole_pivots or position < len(involved):
                # An overflow must show, or it would leave a row of zeros as if there had been none.
                cos, sin = np.where(radius < np.inf, a * share, np.nan), b * (scale / divisor)
                pivot, weight = (cos * weight) * pivot + (sin * scale) * row, _UNSCALED
            else:
                pivot, weight = radius, _UNSCALED
        pivots.append(_scaled(pivot, weight))
    return pivots, [_scaled(*own) for own in rows]


def _scaled(row: Array, scale: Array) -> Array:
    return row if scale is _UNSCALED else np.asarray(row * scale)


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
