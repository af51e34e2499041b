"""What every distribution offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesspec.arrays import Array

# Each pair is a mask of the entries that break a condition, and a sentence that states it.
type Violations = list[tuple[Array, str]]


@dataclass(frozen=True)
class Domain:
    """The values that an argument may take."""

    description: str  # completes "sd must be ...", as in "positive"
    holds: Callable[[Array], Array]


@dataclass(frozen=True)
class Form:
    """One way to write a family's arguments."""

    arguments: Mapping[str, Domain]  # in the order written
    positional: int  # how many of them may be left unnamed
    # The class's own arguments from these. It uses only + - * / and **, so that it works on
    # expression trees as it does on arrays. None when they are the class's own.
    lower: Callable[..., Mapping[str, Any]] | None = None
    check: Callable[..., Violations] | None = None  # joint conditions on the written arguments


class Distribution(ABC):
    """A distribution for each entry of its arguments, which are arrays that broadcast.

    Nothing here raises for a bad number. Callers silence numpy's floating-point warnings.
    """

    discrete: bool = False

    @abstractmethod
    def support(self) -> tuple[Array, Array]:
        """The least and greatest values, which may be infinite."""

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """The log density or log mass; -inf outside the support and for invalid arguments."""

    @abstractmethod
    def cdf(self, x: Array) -> Array:
        """P(X <= x), for any real or infinite x, right in relative terms when small."""

    @abstractmethod
    def sf(self, x: Array) -> Array:
        """P(X > x), likewise."""

    @abstractmethod
    def quantile(self, p: Array, q: Array | None = None) -> Array:
        """The least x whose cdf reaches p. `q` is 1 - p, for where p rounds to 1."""

    @abstractmethod
    def mean(self) -> Array:
        """NaN where it does not exist."""

    @abstractmethod
    def variance(self) -> Array:
        """NaN where it does not exist."""

    def logcdf(self, x: Array) -> Array:
        return np.asarray(np.log(self.cdf(x)))

    def logsf(self, x: Array) -> Array:
        return np.asarray(np.log(self.sf(x)))

    def logpdf_near_ends(self, x: Array, log_above: Array, log_below: Array) -> Array:
        """`logpdf`, given also log(x - lower) and log(upper - x) for the support's finite ends.

        Those stay exact where x itself has rounded to an end, or overflowed.
        """
        return self.logpdf(x)

    def mode(self) -> Array | None:
        """The peak, where a formula gives it: NaN where it is not unique."""
        return None

    def atoms(self) -> list[tuple[Array, Array]]:
        """The value and probability of each point mass of a distribution that is not discrete."""
        return []

    def describe(self) -> dict[str, Any] | None:
        """`family` and the arguments under their public names, where a spec could write it."""
        return None

    def invalid(self) -> Violations:
        """The joint conditions on the arguments. Each one's own is its `Domain`."""
        return []

    def is_atom(self, x: Array) -> Array:
        """Whether `logpdf(x)` is a probability rather than a density."""
        return np.asarray(self.discrete and self.logpdf(x) > -np.inf)

    def tail_orders(self) -> tuple[Array, Array]:
        """The power k with which probability thins out towards each end of the support.

        Beyond x lies about |x| ** -k at an infinite end, so that moments below k exist, and
        about distance ** k at a finite one. It is infinite for a tail thinner than any power.
        """
        lower, upper = self.support()
        return np.where(np.isfinite(lower), 1.0, np.inf), np.where(np.isfinite(upper), 1.0, np.inf)

    def restricted(self, lower: Array, upper: Array) -> Distribution | None:
        """The law given that lower <= X <= upper, where that has a form of its own."""
        return None

    def log_between(self, lower: Array, upper: Array) -> Array | None:
        """log P(lower <= X <= upper), where there is a better way than subtracting tails."""
        return None
