"""Optional dependencies: import one, or say how to install it."""

from importlib import import_module
from types import ModuleType


class MissingExtra(ImportError):
    """An optional dependency is not installed. The message holds the install command."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which comes with the extra named `extra`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as failure:
        raise MissingExtra(
            f'{failure.name or module} is not installed; it comes with the extra "{extra}". '
            f'In a clone of bayesspec, run: pip install ".[{extra}]"',
            name=failure.name,
        ) from failure
