"""A spec together with where it came from."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bayesspec.errors import Problem, SpecError
from bayesspec.spec import limits
from bayesspec.spec.excerpts import SpecText
from bayesspec.spec.positions import place
from bayesspec.spec.reader import read_yaml
from bayesspec.spec.root import Spec
from bayesspec.spec.tree import tree_from_python
from bayesspec.spec.validation import validate

_ESCAPED_SURROGATES = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    spec: Spec
    sha256: str
    folder: Path | None = None  # what the spec's paths are relative to
    source: SpecText | None = field(default=None, repr=False)

    @property
    def file(self) -> str | None:
        return self.source.file if self.source else None

    @property
    def name(self) -> str:
        return self.spec.name or Path(self.file or "").stem or "model"

    def locate(self, problem: Problem) -> Problem:
        """The problem with its place in the spec, unless it already has a file."""
        if problem.file or self.source is None:
            return problem
        return place(problem, self.source) if problem.path else replace(problem, file=self.file)


def load_spec(path: Path) -> Document:
    try:
        with path.open("rb") as stream:
            content = stream.read(limits.MAX_BYTES + 1)
    except OSError as failure:
        message = f"cannot read {path}: {failure.strerror}"
        raise SpecError(Problem("spec", message, file=str(path))) from None
    return replace(parse_spec(content, str(path)), folder=path.parent)


def parse_spec(text: str | bytes, file: str) -> Document:
    """Reads YAML, and so JSON. `file` is only a name for messages."""
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if len(content) > limits.MAX_BYTES:
        problem = Problem("limit", limits.TOO_LARGE, hint=limits.USE_A_FILE)
        raise SpecError(SpecText("", file).point(problem, 0, 0))
    text = (text if isinstance(text, str) else _decode(content, file)).removeprefix("\ufeff")
    if file.lower().endswith(".json"):  # the one part of JSON that libyaml refuses
        text = _ESCAPED_SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)

    source = SpecText(text, file)
    tree, problems = read_yaml(source)
    try:
        spec = validate(tree)
    except SpecError as failure:
        problems += [place(problem, source) for problem in failure.problems]
    if problems:
        raise SpecError(*sorted(problems, key=lambda problem: (problem.line, problem.column)))
    return Document(spec, hashlib.sha256(content).hexdigest(), source=source)


def spec_from_mapping(mapping: Mapping[Any, Any]) -> Document:
    tree = tree_from_python(mapping)
    text = json.dumps(tree, check_circular=False)
    return Document(validate(tree), hashlib.sha256(text.encode()).hexdigest())


def _decode(content: bytes, file: str) -> str:
    # YAML and JSON allow the same encodings, and tell them apart in the same way.
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        source = SpecText(content.decode(encoding, errors="replace"), file)
        problem = Problem("yaml", "this is not UTF-8 or UTF-16 text", hint="save the spec as UTF-8")
        raise SpecError(
            source.point(problem, *source.position(source.text.find("\ufffd")))
        ) from None
