"""A quick start for the commands that need the solvers."""

import gc
import importlib
import sys
from functools import cache

from bayesspec.batch.pool import keep_freed_memory


@cache
def load_solvers() -> None:
    """Imports make many objects and no garbage, so the collector never looks at them."""
    gc.disable()
    importlib.import_module("numpy")
    # scipy.special asks for all of numpy, even its Fortran compiler and test tools, and uses none.
    sys.set_lazy_imports("all")
    importlib.import_module("scipy.special")
    sys.set_lazy_imports("normal")
    importlib.import_module("bayesspec.batch.runner")
    gc.freeze()
    gc.enable()
    keep_freed_memory()
