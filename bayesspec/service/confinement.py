"""A posted spec reads no file, and asks for bounded work."""

import errno
import math
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import scipy
from pydantic import BaseModel

from bayesspec.api import open_spec
from bayesspec.data.files import READ_EVENT
from bayesspec.errors import KeyPath, error
from bayesspec.service.limits import Limits
from bayesspec.spec import Document, FileSource, Range, Sensitivity
from bayesspec.studies.earlier import upstream_paths
from bayesspec.studies.grouping import grouping

NO_FILES = "a posted spec can read no file"
_FILE_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "glob.glob"})
_SCIPY = os.path.dirname(scipy.__file__) + os.sep  # it loads Sobol's numbers from a file of its own


def check_posted(document: Document, limits: Limits) -> None:
    """Refuse, with its place, whatever can be told without solving."""
    if upstream_paths(document):
        hint = "write the earlier posterior's distribution as the prior"
        raise error("spec", f"{NO_FILES}, so it cannot use Posterior(...)", ("prior",), hint=hint)
    records = 0
    for path, section in _sections(document.spec, ()):
        if isinstance(section, FileSource):
            raise error("data", NO_FILES, path, hint="put the values inline, as in y: [3, 1, 4]")
        if isinstance(section, Sensitivity):
            records += _records(section)
    draws = document.spec.report.draws or 0
    if draws and document.spec.for_each:
        draws *= len(grouping(open_spec(document)))
    for path, asked, noun in (
        (("sensitivity",), records, "records"),
        (("report", "draws"), draws, "draws"),
    ):
        if asked > limits.work:
            message = f"the spec asks for {asked:,} {noun}, and this service gives {limits.work:,}"
            raise error("limit", message, path, hint="ask for fewer, or use `bayesspec run`")


def _sections(node: Any, path: KeyPath) -> Iterator[tuple[KeyPath, BaseModel]]:
    if isinstance(node, BaseModel):
        yield path, node
        node = vars(node)
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(child, BaseModel | dict | list):
            yield from _sections(child, (*path, key))


def _records(table: Sensitivity) -> int:
    powers = [table.power.prior, table.power.likelihood] if table.power else []
    axes = [*powers, *(table.vary or {}).values(), *filter(None, [table.scenarios])]
    return math.prod(axis.steps if isinstance(axis, Range) else len(axis) for axis in axes)


def forbid_files() -> None:
    """For the rest of this process, whatever key of a spec might lead to one."""
    sys.addaudithook(_refuse_file_access)


def _refuse_file_access(event: str, args: tuple[Any, ...]) -> None:
    if event == READ_EVENT:  # polars and fastexcel open files without telling Python
        raise error("data", NO_FILES)
    if event in _FILE_EVENTS and not _is_a_library_loading(args[0], sys._getframe(1)):
        raise PermissionError(errno.EACCES, NO_FILES)


def _is_a_library_loading(path: Any, frame: FrameType | None) -> bool:
    is_scipy_file = os.path.normpath(str(path)).startswith(_SCIPY)
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if "importlib._bootstrap" in frame.f_code.co_filename or (
            is_scipy_file and module.startswith("scipy.")
        ):
            return True
        frame = frame.f_back
    return False
