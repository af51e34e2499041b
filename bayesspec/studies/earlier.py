"""An earlier result's posterior as a prior: `Posterior("monday.json", theta)`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayesspec.errors import SpecError
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Label
from bayesspec.spec import Cases, Document, Spec

CALL = re.compile(
    r"""(?<!\w)_*p_*o_*s_*t_*e_*r_*i_*o_*r_*\s*\((?:"[^"]*"|'[^']*'|[^()"'])*\)""", re.I
)


def upstream_paths(document: Document) -> list[Path]:
    """The results that a spec reads as priors. A call that is miswritten names none."""
    paths = []
    for call in _calls(document.spec):
        with suppress(SpecError):
            node = parse(call)
            if isinstance(node, Call) and node.args and isinstance(node.args[0], Label):
                paths.append((document.folder or Path()) / node.args[0].text)
    return list(dict.fromkeys(paths))


def _calls(spec: Spec) -> list[str]:
    tables = spec.sensitivity.values() if isinstance(spec.sensitivity, dict) else ()
    scenarios = [view for table in tables for view in (table.scenarios or {}).values()]
    return [c for part in (spec, *scenarios) for t in _texts(part.prior) for c in CALL.findall(t)]


def _texts(entry: Any) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    else:
        for item in (entry.cases if isinstance(entry, Cases) else entry).values():
            yield from _texts(item)
