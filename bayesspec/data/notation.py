"""Reading a cell's text as a number, whichever way its locale writes one."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic_core import SchemaValidator, core_schema

type Role = Literal["decimal", "thousands", "unknown"]

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS |= dict.fromkeys(("na", "null", "nan"), math.nan)
_UNGROUPED = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<group>[.,'’ \xa0\u202f\u2009])\d{3}(?:(?P=group)\d{3})*"
    r"(?:(?!(?P=group))[.,]\d*)?",
    re.ASCII,
)
TWO_READINGS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_LONGEST = 400  # spares the patterns a cell that holds an essay
# It rounds as `float` does, and is four times as fast on long decimals.
_FLOATS = SchemaValidator(core_schema.list_schema(core_schema.float_schema(), fail_fast=True))


class NotANumber(ValueError):
    """Its text completes the sentence 'the cell holds X, which ...'."""


class Ambiguous(NotANumber):
    """A number with two readings, such as 1,234."""


@dataclass(frozen=True)
class Notation:
    """What the mark in `1,234` and in `1.234` is. Any other number reads only one way."""

    comma: Role = "unknown"
    point: Role = "decimal"

    def read(self, text: str) -> float:
        """The number, or NaN for a word that means empty."""
        if (word := _WORDS.get(text.lower())) is not None:
            return word
        if len(text) > _LONGEST:
            raise NotANumber("is not a number")
        text = text.replace("\N{MINUS SIGN}", "-")
        if re.match(TWO_READINGS, text, re.ASCII):
            mark = text[-4]
            role = self.comma if mark == "," else self.point
            as_decimal, as_thousands = text.replace(mark, "."), text.replace(mark, "")
            if role == "unknown":
                raise Ambiguous(f"could be {as_decimal} or {as_thousands}")
            text = as_decimal if role == "decimal" else as_thousands
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["group"], "")
        if not _UNGROUPED.fullmatch(text):
            raise NotANumber("is not a number")
        if math.isinf(number := float(text.replace(",", "."))):
            raise NotANumber("is too large a number")
        return number


def plain_numbers(texts: Sequence[str | None]) -> list[float] | None:
    """All at once, if each is written like -1.5e3 or is empty. An empty one is NaN."""
    try:
        if "".join(filter(None, texts)).encode().translate(None, b"-+.0123456789eE"):
            return None
        filled = texts if all(texts) else [text or "nan" for text in texts]
        numbers: list[float] = _FLOATS.validate_python(filled)
    except ValueError:
        return None
    return numbers


def looks_numeric(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_UNGROUPED.fullmatch(text) or _GROUPED.fullmatch(text))


def stated_notation(decimal: str) -> Notation:
    return Notation("decimal", "thousands") if decimal == "," else Notation("thousands", "decimal")


def infer_notation(cells: Iterable[str], separator: str) -> Notation:
    """What a file's unambiguous numbers show. A mark groups thousands only if seen to do so."""
    decimals: set[str] = set()
    groups: set[str] = set()
    for text in filter(looks_numeric, set(cells)):
        if not re.match(TWO_READINGS, text):
            group = grouped["group"] if (grouped := _GROUPED.fullmatch(text)) else ""
            groups.add(group)
            decimals |= {".", ","} & set(text) - {group}

    def role(mark: str, other: str) -> Role:
        if mark in groups:
            return "unknown" if mark in decimals else "thousands"
        return "decimal" if mark in decimals and other not in decimals else "unknown"

    # Semicolons are how the locales that write decimal commas separate cells.
    writes_commas = separator == ";" or "," in decimals or "." in groups
    return Notation(role(",", "."), role(".", ",") if writes_commas else "decimal")
