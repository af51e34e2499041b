"""Groups that are alike, as those of one size often are, turned into a few that say the same.

Where groups have the same entries for their own unknowns, mixing them by an orthogonal matrix
leaves those entries as they were. It can clear the other entries of all but a few groups, and
what is left of the rest is their number.
"""

from collections.abc import Sequence

import numpy as np

from bayesspec.arrays import Array

_BITS = 48  # of a double's 53: one total, added up in two orders, differs in the last few


def condensed(rows: Sequence[Array], own_columns: int) -> tuple[Sequence[Array], Array]:
    """The same problem with fewer groups, and for how many groups each one's pivots stand.

    `rows` are shaped (..., column, group), with the groups' own columns first.
    """
    groups = rows[0].shape[-1]
    entries = np.concatenate([own.reshape(-1, groups) for own in rows])
    columns = [np.arange(own.size // groups) % own.shape[-2] for own in rows]
    is_own = np.concatenate(columns) < own_columns
    mixed = np.flatnonzero(~is_own & entries.any(axis=1))
    few = max(len(mixed), 1)
    counts = np.ones(groups)
    classes = _classes(entries[is_own], larger_than=few) if groups > few else []
    if not classes or not np.isfinite(entries).all():
        return rows, counts
    for members in classes:
        kept = members[:few]
        entries[mixed[:, None], kept] = np.linalg.qr(entries[mixed[:, None], members].T, "r").T
        counts[members[few:]] = 0
        counts[kept[0]] += len(members) - few
    parts = np.split(entries[:, counts > 0], np.cumsum([len(own) for own in columns])[:-1])
    shaped = (part.reshape(*own.shape[:-1], -1) for part, own in zip(parts, rows, strict=True))
    return [np.ascontiguousarray(own) for own in shaped], counts[counts > 0]


def _classes(keys: Array, larger_than: int) -> list[Array]:
    """The positions of columns that are equal but for rounding."""
    fractions, exponents = np.frexp(keys)
    keys = np.ldexp(np.rint(np.ldexp(fractions, _BITS)), exponents - _BITS)
    order = np.lexsort(keys)
    differs = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
    ends = np.flatnonzero(np.concatenate([[True], differs, [True]]))
    return [order[ends[k] : ends[k + 1]] for k in np.flatnonzero(np.diff(ends) > larger_than)]
