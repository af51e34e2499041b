"""YAML's complaints in plain words, with the quoted form where quotes are the cure."""

import re

from yaml import MarkedYAMLError

from bayesspec.errors import Problem
from bayesspec.spec.excerpts import SpecText
from bayesspec.spec.limits import TOO_DEEP

_KEY = re.compile(r"""\s*(?:- +)*[^\s:#"'{\[][^:#{\[]*: +(?=\S)""")
_NO_BREAK_SPACE = re.compile(r" *(?:[^:#]*:)?\xa0")
_LONGEST_SHOWN = 400
RETYPE_SPACE = "text copied from a web page may hold no-break spaces; retype them as plain ones"


def split_expression(source: SpecText, line: int, column: int) -> Problem | None:
    """The error for an unquoted expression that starts here, inside `{}` or `[]`."""
    rest = source.line(line)[column : column + _LONGEST_SHOWN]
    depth, end = 0, len(rest)
    for index, character in enumerate(rest):
        if depth == 0 and character in ",]}":
            end = index
            break
        depth += (character in "([{") - (character in ")]}")
    if depth != 0:
        return None
    expression = rest[:end].rstrip()
    message = f"YAML splits {expression} at a comma or bracket, because it is inside {{}} or []"
    problem = Problem("yaml", message, hint=f"put it in quotes: {_quoted(expression)}")
    return source.point(problem, line, column, len(expression))


def syntax_problem(source: SpecText, failure: MarkedYAMLError) -> Problem:
    complaint = failure.problem or "this is not YAML"
    context = failure.context or ""
    mark = failure.problem_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    text = source.line(line)

    if "nesting" in complaint:  # libyaml looks far ahead, and may meet its own limit before ours
        return source.point(Problem("limit", TOO_DEEP), line, column)
    if "\t" in text[: len(text) - len(text.lstrip())] or text[column : column + 1] == "\t":
        problem = Problem("yaml", "YAML does not allow a tab here", hint="indent with spaces")
        return source.point(problem, line, text.index("\t"))
    for at in (line, failure.context_mark.line if failure.context_mark else line):
        if found := _NO_BREAK_SPACE.match(source.line(at)):
            problem = Problem("yaml", "this is a no-break space", hint=RETYPE_SPACE)
            return source.point(problem, at, found.end() - 1)
    if text.startswith("```"):
        problem = Problem("yaml", "a Markdown fence is not YAML", hint="delete the ``` lines")
        return source.point(problem, line, 0, len(text))
    if (opened := failure.context_mark) and (message := _unfinished(context, complaint)):
        return source.point(Problem("yaml", message), opened.line, opened.column)
    key = _KEY.match(text)
    if key and column >= key.end():
        value = text[key.end() :].split(" #")[0].rstrip()
        hint = f"if it is one expression, put it in quotes: {_quoted(value[:_LONGEST_SHOWN])}"
        problem = Problem("yaml", f"YAML cannot read this value: {complaint}", hint=hint)
        return source.point(problem, line, key.end(), len(value))
    if "block" in context or "mapping values" in complaint:
        hint = "indent the keys of one mapping equally, and end each key with a colon and a space"
        problem = Problem("yaml", "this line does not fit with the lines above it", hint=hint)
        return source.point(problem, line, len(text) - len(text.lstrip()), len(text.strip()))
    return source.point(Problem("yaml", f"YAML {complaint} {context}".strip()), line, column)


def _unfinished(context: str, complaint: str) -> str | None:
    """What was left open, for the mistakes that YAML notices only further on."""
    if "flow mapping" in context:
        return "this { is not closed, or a comma is missing inside it"
    if "flow sequence" in context:
        return "this [ is not closed, or a comma is missing inside it"
    if "quoted scalar" in context and "escape" in complaint:
        return "a backslash inside double quotes starts an escape; use single quotes or /"
    if "quoted scalar" in context and "unexpected" in complaint:
        return "this quote is not closed"
    if "simple key" in context:
        return "this key needs a colon and a space after it"
    return None


def _quoted(expression: str) -> str:
    if '"' in expression or "\\" in expression:
        return "'" + expression.replace("'", "''") + "'"
    return f'"{expression}"'
