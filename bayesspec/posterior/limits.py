"""Signals that a calculation must be cut up, or done another way."""

from bayesspec.arrays import Array
from bayesspec.errors import Problem, SpecError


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


class TooFine(Exception):
    """A rule would need more nodes than its budget allows."""


def too_large(what: str) -> SpecError:
    return SpecError(Problem("limit", what))
