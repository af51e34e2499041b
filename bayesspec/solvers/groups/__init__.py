"""Group effects with no closed form: a one-dimensional rule for each group."""

from bayesspec.solvers.groups.block import GroupRule
from bayesspec.solvers.groups.peaks import climb
from bayesspec.solvers.groups.sums import GroupSum

__all__ = ["GroupRule", "GroupSum", "climb"]
