"""Fit `Elicit`'s statements, which may differ by element and by record."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import KeyPath, SpecError, error
from bayesspec.families import FAMILIES, elicit
from bayesspec.model.inputs import refuse

type Statement = str | float  # lower, upper, mass or mean; or the probability of a quantile


def fitted(family: str, statements: Mapping[Statement, Array], path: KeyPath) -> dict[str, Array]:
    """The family's own arguments, in the statements' common shape."""
    columns = dict(zip(statements, np.broadcast_arrays(*statements.values()), strict=True))
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    names = FAMILIES[family].forms[0].arguments
    found, misfits = np.full((*shape, len(names)), np.nan), np.full(shape, None)
    for at in np.ndindex(shape):
        try:
            found[at] = _member(family, *[(key, float(own[at])) for key, own in columns.items()])
        except SpecError as failure:
            misfits[at] = failure.at(path).problems[0]
    refuse(np.isnan(found[..., 0]), lambda *at: np.atleast_2d(misfits)[at])
    return dict(zip(names, np.moveaxis(found, -1, 0), strict=True))


@lru_cache(4096)
def _member(family: str, *statements: tuple[Statement, float]) -> tuple[float, ...]:
    said = dict(statements)
    if np.isnan(list(said.values())).any():
        raise error("data", "one of Elicit's statements is empty")
    member = elicit(
        FAMILIES[family],
        between=(said["lower"], said["upper"]) if "lower" in said else None,
        mass=said.get("mass"),
        mean=said.get("mean"),
        quantiles={p: x for p, x in statements if not isinstance(p, str)},
    )
    return tuple(member.values())
