"""Numerical integration of a black-box density on R^d, with an estimate of the error."""

from bayesspec.solvers.grid.modes import find_modes
from bayesspec.solvers.grid.route import MAX_DIMENSION, integrate
from bayesspec.solvers.grid.target import Target

__all__ = ["MAX_DIMENSION", "Target", "find_modes", "integrate"]
