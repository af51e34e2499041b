"""Bayesian models from YAML specs: exact where possible, with a stated error elsewhere."""

from bayesspec.version import __version__
lazy from bayesspec.api import solve
lazy from bayesspec.solution import Solution

__all__ = ["Solution", "__version__", "solve"]
