"""Summarise several unknowns as the elements of one, where they share their rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from bayesspec.analysis.elements import in_pieces
from bayesspec.analysis.presentation import Fields
from bayesspec.analysis.summaries import CENTRAL
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.ranges import EVERYTHING
from bayesspec.expressions.tree import Expr, Name
from bayesspec.posterior.law import Law
from bayesspec.posterior.moments import MANY_GROUPS
from bayesspec.posterior.normals import covariance
from bayesspec.posterior.steps import Gaussian, Loading, Normals, OnGrid, Posterior, Step
from bayesspec.posterior.transforms import Bijection

ALL = Name("#abreast")
type Places = list[tuple[str, int]]  # an unknown and its element, for each element of them all


def abreast(
    posterior: Posterior, parameters: Iterable[str], present: Callable[[Law], list[Fields]]
) -> dict[str, list[Fields]]:
    """By name. An unknown that lacks a number or misses the tolerance is left out."""
    by_step: dict[Gaussian | OnGrid, list[str]] = defaultdict(list)
    for name in parameters:
        if isinstance(step := posterior.steps.get(name), Gaussian | OnGrid):
            names = by_step[step]
            if sum(posterior.sizes.get(own, 1) for own in (*names, name)) < MANY_GROUPS:
                names.append(name)
    found: dict[str, list[Fields]] = {}
    for step, names in by_step.items():
        for places, joined in _joined(posterior, step, names) if len(names) > 1 else ():
            with suppress(SpecError):
                found |= _summaries(posterior, joined, places, present)
    return found


def _joined(
    posterior: Posterior, step: Gaussian | OnGrid, names: list[str]
) -> Iterator[tuple[Places, Step]]:
    def places_of(names: Iterable[str]) -> Places:
        return [(name, k) for name in names for k in range(posterior.sizes.get(name, 1))]

    if isinstance(step, OnGrid):
        for run in _runs(step, names):
            yield places_of(run), _as_one(step, places_of(run))
    elif _grid_dimension(posterior) <= 2:
        yield places_of(names), _Marginals(step, places_of(names), posterior.sizes)


def _grid_dimension(posterior: Posterior) -> int:
    """In more than two, effects may need sampling where their shared parameters do not."""
    grids = {step.grid for step in posterior.steps.values() if isinstance(step, OnGrid)}
    return max((grid.dimension for grid in grids), default=0)


class _Marginals(Gaussian):
    """Each element has its true distribution, but not its correlation with the others."""

    shared_count = 0

    def __init__(self, block: Gaussian, places: Places, sizes: Mapping[str, int]) -> None:
        self.block, self.parents, self.places, self.sizes = block, block.parents, places, sizes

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


def _runs(step: OnGrid, names: Sequence[str]) -> Iterator[list[str]]:
    """Two or more unknowns in adjacent columns of the grid, with bounds on the same sides."""

    def open_sides(name: str) -> tuple[bool, bool] | None:
        if name not in names or name not in step.coordinates:
            return None
        bijection = step.coordinates[name][1]
        return bijection.lower is None, bijection.upper is None

    for sides, members in groupby(step.names, open_sides):
        if sides and len(run := list(members)) > 1:
            yield run


def _as_one(step: OnGrid, places: Places) -> OnGrid:
    first = step.coordinates[places[0][0]][0]
    each = [step.coordinates[name][1].element(k) for name, k in places]
    sides = [own.lower for own in each], [own.upper for own in each]
    bijection = Bijection(*(None if ends[0] is None else np.array(ends) for ends in sides))
    return replace(
        step,
        names=(ALL.name,),
        values=lambda points: {ALL.name: bijection.value(points[..., first : first + len(each)])},
        coordinates={ALL.name: (first, bijection)},
        placed={},
    )


def _summaries(
    posterior: Posterior, step: Step, places: Places, present: Callable[[Law], list[Fields]]
) -> dict[str, list[Fields]]:
    count, names = len(places), {name for name, _ in places}
    lows, highs = zip(*[posterior.ranges.get(name, EVERYTHING) for name in names], strict=True)
    posterior = replace(
        posterior,
        steps={**posterior.steps, ALL.name: step},
        sizes={**posterior.sizes, ALL.name: count},
        ranges={**posterior.ranges, ALL.name: (min(lows), max(highs))},
    )
    found, failed = defaultdict(list), set()

    def compute(expr: Expr, chosen: Array) -> tuple[list[Fields], list[bool]]:
        law = Law(posterior, expr)
        return present(law), law.column(law.met)[0].tolist()

    for chosen, (summaries, met) in in_pieces(posterior, ALL, np.arange(count), compute):
        for position, summary, is_met in zip(chosen.tolist(), summaries, met, strict=True):
            name = places[position][0]
            found[name].append(summary)
            if not is_met or None in map(summary.get, CENTRAL):
                failed.add(name)
    return {name: own for name, own in found.items() if name not in failed}
