"""The Poisson distribution."""

from numpy.typing import ArrayLike

from bayesspec.families.base import Form
from bayesspec.families.domains import NON_NEGATIVE
from bayesspec.families.family import IntegerFamily
from bayesspec.families.numerics.elementwise import Values, floats
from bayesspec.families.numerics.incomplete import gamma_tail, log_gamma_tail
from bayesspec.families.numerics.saddle import log_poisson_term


class Poisson(IntegerFamily):
    summary = "The number of independent events; with exposure, Poisson(rate * hours)."
    forms = (Form({"rate": NON_NEGATIVE}, 1),)
    self_checking = True

    def __init__(self, rate: ArrayLike) -> None:
        self.rate = floats(rate)

    def _logpdf(self, x: Values) -> Values:
        return log_poisson_term(x, self.rate)

    def _tail(self, x: Values, upper: bool) -> Values:
        return gamma_tail(x + 1, self.rate, not upper)

    def _log_tail(self, x: Values, upper: bool) -> Values:
        return log_gamma_tail(x + 1, self.rate, not upper)

    def _mean(self) -> Values:
        return self.rate

    def _variance(self) -> Values:
        return self.rate

    def _mode(self) -> Values:
        return self._mode_below(self.rate)
