"""Signals that a calculation must be cut up, or done another way."""

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import Problem, SpecError

FEWEST_RECORDS, MOST_STRAGGLING = 64, 0.25


class TooWide(Exception):
    """Too many records or elements at once: try again with this many times fewer."""

    def __init__(self, factor: float = float("inf")) -> None:
        super().__init__(factor)
        self.factor = factor

    def piece(self, count: int) -> int:
        return max(1, min(count - 1, int(count / self.factor)))


class Apart(Exception):
    """These records of a batch must each be solved by themselves."""

    def __init__(self, records: Array) -> None:
        super().__init__(records)
        self.records = records


class Unlike(Exception):
    """The records in this mask need another rule than the rest, so make a batch of each kind."""

    def __init__(self, mask: Array) -> None:
        super().__init__(mask)
        self.mask = mask


class Stragglers:
    """The few records of a batch that need more work than the rest, to be solved again later."""

    def __init__(self, batch: int = 0) -> None:
        self.records = np.zeros(batch, dtype=bool)

    def excuse(self, unsettled: Array) -> bool:
        """Whether work may stop with these entries, shaped (..., batch, element), not done."""
        if not np.count_nonzero(unsettled):
            return True
        if np.shape(unsettled)[-2:-1] != self.records.shape or len(self.records) < FEWEST_RECORDS:
            return False
        marked = self.records | unsettled.any(axis=-1).reshape(-1, len(self.records)).any(axis=0)
        if is_few := bool(marked.mean() <= MOST_STRAGGLING):
            self.records = marked
        return is_few

    def divide(self, kind: Array) -> None:
        """Part the records, if only some have entries of this kind. Shaped as for `excuse`."""
        if np.shape(kind)[-2:-1] == self.records.shape:
            mask = kind.any(axis=-1).reshape(-1, len(self.records)).any(axis=0)
            if mask.any() and not mask.all():
                raise Unlike(mask)


class TooFine(Exception):
    """A rule would need more nodes than its budget allows."""


def too_large(what: str) -> SpecError:
    return SpecError(Problem("limit", what))
