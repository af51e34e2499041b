"""Bayesian models from YAML specs: exact where possible, with a stated error elsewhere."""

from typing import TYPE_CHECKING, Any

from bayesspec.version import __version__

if TYPE_CHECKING:
    from bayesspec.api import solve
    from bayesspec.solution import Solution

__all__ = ["Solution", "__version__", "solve"]


def __getattr__(name: str) -> Any:
    """Import the numerical stack only when it is used, so that `--help` is instant."""
    if name not in ("solve", "Solution"):
        raise AttributeError(name)
    from bayesspec import api

    return getattr(api, name)
