"""Summarise a normal block's unknowns as the elements of one, since they share their rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesspec.analysis.elements import in_pieces
from bayesspec.analysis.presentation import Fields
from bayesspec.analysis.summaries import CENTRAL
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.tree import Expr, Name
from bayesspec.posterior.law import Law
from bayesspec.posterior.moments import MANY_GROUPS
from bayesspec.posterior.normals import covariance
from bayesspec.posterior.steps import Gaussian, Loading, Normals, OnGrid, Posterior

ALL = Name("#abreast")


class _Marginals(Gaussian):
    """Each element has its true distribution, but not its correlation with the others."""

    shared_count = 0

    def __init__(self, block: Gaussian, names: list[str], sizes: Mapping[str, int]) -> None:
        self.block, self.parents, self.sizes = block, block.parents, sizes
        self.places = [(name, k) for name in names for k in range(sizes.get(name, 1))]

    def normals(self, values: Values, name: str, elements: Array | None) -> Normals:
        assert elements is not None
        chosen = defaultdict(list)
        for own, k in map(self.places.__getitem__, elements.tolist()):
            chosen[own].append(k)
        columns = []
        for own, positions in chosen.items():
            wanted = np.array(positions) if own in self.sizes else None
            mean, loadings = self.block.normals(values, own, wanted)
            columns.append(np.broadcast_arrays(mean, covariance(loadings, loadings)))
        means, variances = np.concatenate(columns, axis=-1)
        return means, [Loading(self, elements, np.sqrt(variances)[..., None])]


def abreast(
    posterior: Posterior, parameters: Iterable[str], present: Callable[[Law], list[Fields]]
) -> dict[str, list[Fields]]:
    """By name. An unknown that lacks a number or misses the tolerance is left out."""
    blocks: dict[Gaussian, list[str]] = defaultdict(list)
    found: dict[str, list[Fields]] = {}
    for name in parameters:
        if isinstance(step := posterior.steps.get(name), Gaussian):
            names = blocks[step]
            if sum(posterior.sizes.get(own, 1) for own in (*names, name)) < MANY_GROUPS:
                names.append(name)
    for block, names in blocks.items():
        if len(names) > 1 and _grid_dimension(posterior) <= 2:
            with suppress(SpecError):
                found |= _summaries(posterior, _Marginals(block, names, posterior.sizes), present)
    return found


def _grid_dimension(posterior: Posterior) -> int:
    """In more than two, effects may need sampling where their shared parameters do not."""
    grids = {step.grid for step in posterior.steps.values() if isinstance(step, OnGrid)}
    return max((grid.dimension for grid in grids), default=0)


def _summaries(
    posterior: Posterior, step: _Marginals, present: Callable[[Law], list[Fields]]
) -> dict[str, list[Fields]]:
    count = len(step.places)
    posterior = replace(
        posterior,
        steps={**posterior.steps, ALL.name: step},
        sizes={**posterior.sizes, ALL.name: count},
    )
    found, failed = defaultdict(list), set()

    def compute(expr: Expr, chosen: Array) -> tuple[list[Fields], Array]:
        law = Law(posterior, expr)
        return present(law), np.broadcast_to(law.met, law.shape)[0]

    for chosen, (summaries, met) in in_pieces(posterior, ALL, np.arange(count), compute):
        for position, summary, is_met in zip(chosen.tolist(), summaries, met, strict=True):
            name = step.places[position][0]
            found[name].append(summary)
            if not is_met or None in map(summary.get, CENTRAL):
                failed.add(name)
    return {name: own for name, own in found.items() if name not in failed}
