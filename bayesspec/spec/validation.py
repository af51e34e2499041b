"""A plain tree to a `Spec`, with pydantic's errors put in a spec writer's words."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bayesspec.errors import KeyPath, Problem, SpecError, did_you_mean, error
from bayesspec.spec.fields import TAG_PREFIX
from bayesspec.spec.limits import MAX_PROBLEMS
from bayesspec.spec.root import Spec
from bayesspec.spec.syntax import RETYPE_SPACE
from bayesspec.spec.tree import Null, Tree

_SMALLEST_SPEC = "the smallest spec is prior: {theta: 'Beta(1, 1)'}"
_EXPECTED = {
    "string_type": "a single value",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "list_type": "a list",
    "tuple_type": "a list of two values",
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "int_parsing": "a whole number",
    "int_parsing_size": "a smaller number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:g}",
    "literal_error": "{expected}",
}


def validate(tree: Tree) -> Spec:
    if isinstance(tree, Null):
        raise error("spec", "the spec is empty; it needs at least a prior", hint=_SMALLEST_SPEC)
    try:
        return Spec.model_validate(tree)
    except ValidationError as failure:
        details = failure.errors(include_url=False)[:MAX_PROBLEMS]
    problems = [_problem(detail) for detail in details]
    # A key that is missing only because it was misspelt is one mistake, not two.
    raise SpecError(
        *(
            problem
            for problem, detail in zip(problems, details, strict=True)
            if detail["type"] != "missing" or not _is_suggested(problem.path, problems)
        )
    )


def _is_suggested(path: KeyPath, problems: list[Problem]) -> bool:
    suggestion = did_you_mean(str(path[-1]), [str(path[-1])])
    return any(p.path[:-1] == path[:-1] and p.message.endswith(suggestion) for p in problems)


def _problem(detail: ErrorDetails) -> Problem:
    path = tuple(step for step in detail["loc"] if not str(step).startswith(TAG_PREFIX))
    if detail["type"] == "extra_forbidden":
        key, known = str(path[-1]), detail["input"].known
        message = f"{_subject(path[:-1])} has an unknown key {key}{did_you_mean(key, known)}"
        hint = RETYPE_SPACE if "\xa0" in key else f"the keys here are {', '.join(known)}"
        return Problem("spec", message, path, hint, key)
    if detail["type"] == "missing":
        needed = "two values" if isinstance(path[-1], int) else f"the key {path[-1]}"
        return Problem("spec", f"{_subject(path[:-1])} needs {needed}", path)
    message = f"{_subject(path)} {_complaint(detail)}"
    return Problem("limit" if detail["type"] == "limit" else "spec", message, path, _hint(detail))


def _complaint(detail: ErrorDetails) -> str:
    kind, written, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "string_too_short" or (kind == "too_short" and not written):
        return "is empty"
    if kind in ("too_short", "too_long"):
        return f"must have {context.get('min_length') or context['max_length']} entries"
    if kind not in _EXPECTED:
        return detail["msg"].removeprefix("Value error, ")
    complaint = f"must be {_EXPECTED[kind].format(**context)}, not {_describe(written)}"
    if kind == "literal_error":
        return complaint + did_you_mean(str(written), re.findall("'(.+?)'", context["expected"]))
    return complaint


def _hint(detail: ErrorDetails) -> str | None:
    if detail["type"] not in ("dict_type", "model_type"):
        return None
    if isinstance(detail["input"], list):
        return "write each entry as name: value, with no dash in front"
    if "cases" in detail["loc"]:
        return "cases are nested once for each name in given"
    return "write each entry as name: value, with a space after the colon"


def _subject(path: KeyPath) -> str:
    if path[:2] == ("data", 0):  # usually the only source, and not written as a list
        path = ("data", *path[2:])
    if path and isinstance(path[-1], int):
        return f"entry {path[-1] + 1} of {_subject(path[:-1])}"
    return ".".join(str(step + 1 if isinstance(step, int) else step) for step in path) or "the spec"


def _describe(written: object) -> str:
    if isinstance(written, list | dict):
        return "a list" if isinstance(written, list) else "a mapping"
    text = str(written)
    return text[:60] + "…" if len(text) > 60 else text or "nothing"
