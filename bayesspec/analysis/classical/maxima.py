"""A model's maxima, each found when a quantity first needs it."""

from functools import cached_property, reduce

import numpy as np

from bayesspec.analysis.classical.likelihood import Likelihood, Likelihoods
from bayesspec.analysis.classical.maximum import Maximum
from bayesspec.errors import SpecError, error
from bayesspec.expressions.tree import Expr
from bayesspec.solvers.fit import Fit
from bayesspec.solvers.grid import MAX_DIMENSION


class Maxima:
    """What cannot be done raises SpecError, whose message completes a warning."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._found: dict[tuple[Likelihood, ...], Maximum | SpecError] = {}

    @cached_property
    def _likelihoods(self) -> Likelihoods | SpecError:
        try:
            return Likelihoods(self.fit)
        except SpecError as failure:
            return failure

    @property
    def likelihoods(self) -> Likelihoods:
        if isinstance(self._likelihoods, SpecError):
            raise self._likelihoods
        return self._likelihoods

    def of(self, expr: Expr) -> Maximum:
        parts = tuple(part for part in self.likelihoods.parts if part.names & expr.names)
        if absent := expr.names.difference(*[part.names for part in parts]):
            if absent & self.likelihoods.effects:
                raise error("unsupported", "group effects are integrated out of the likelihood")
            raise error("unsupported", "the likelihood does not involve it")
        if not parts:
            raise error("unsupported", "it is fixed")
        return self._maximum(parts)

    def _maximum(self, parts: tuple[Likelihood, ...]) -> Maximum:
        if parts not in self._found:
            try:
                self._found[parts] = _refined(reduce(Likelihood.joined, parts))
            except SpecError as failure:
                self._found[parts] = error(
                    "unsupported", f"the likelihood has no usable maximum: {failure}"
                )
        if isinstance(found := self._found[parts], SpecError):
            raise found
        return found

    def log_elsewhere(self, maximum: Maximum) -> float:
        """The highest log likelihood of all the data that this maximum does not cover."""
        others = [p for p in self.likelihoods.parts if not p.names & maximum.likelihood.names]
        return self.likelihoods.constant + sum(self._maximum((part,)).log for part in others)


def _refined(likelihood: Likelihood) -> Maximum:
    """A numerical integral over group effects is first made fine enough where it matters."""
    if likelihood.dimension > MAX_DIMENSION:
        raise error("limit", f"it joins over {MAX_DIMENSION} parameters")
    while True:
        maximum = Maximum(likelihood)
        points = maximum.starts.points[:1]
        points = np.vstack([points, *[points + z * maximum.starts.bases[0].T for z in (-2, 2)]])
        values, weights = likelihood.values(points), np.full(len(points), 1 / len(points))
        changed = [block.refined(values, weights, 1e-6) for block in likelihood.blocks]
        if not any(changed):
            return maximum
