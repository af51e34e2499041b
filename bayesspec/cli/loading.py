"""A quick start for the commands that need the solvers.

These settings reach the whole process, so they are for commands and not for the library.
"""

import gc
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from bayesspec.batch.pool import keep_freed_memory

_MAY_BE_LAZY = {"bayesspec", "numpy", "scipy", *sys.stdlib_module_names}


@cache
def load_solvers() -> None:
    """Imports make many objects and no garbage, so the collector never looks at them."""
    gc.disable()
    importlib.import_module("numpy")
    # scipy.special asks for all of numpy, even its Fortran compiler and test tools, and uses none.
    with _lazy_imports():
        importlib.import_module("scipy.special")
    sys.meta_path.insert(0, _StatsLoader)
    importlib.import_module("bayesspec.batch.runner")
    gc.freeze()
    gc.enable()
    keep_freed_memory()


@contextmanager
def _lazy_imports() -> Iterator[None]:
    """Another thread may be loading some other library meanwhile, and that is left as it is."""
    sys.set_lazy_imports_filter(lambda importer, *_: importer.partition(".")[0] in _MAY_BE_LAZY)
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports("normal")
        sys.set_lazy_imports_filter(None)


class _StatsLoader(SourceFileLoader):
    """Only Sobol points are wanted of `scipy.stats`, which would load some 500 other modules."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "scipy.stats" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        with _lazy_imports():
            super().exec_module(module)
            importlib.import_module("scipy.stats.qmc")
