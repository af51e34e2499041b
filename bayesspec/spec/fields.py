"""What the sections of a spec are made of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    model_validator,
)

from bayesspec.spec.tree import Null


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for an unknown key's value, so that the error can say what was allowed."""

    known: tuple[str, ...]


class Section(BaseModel):
    """A mapping with fixed keys. A key with an empty value counts as left out."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return {} if isinstance(written, Null) else written
        known = _keys(cls)
        return {
            key: value if key in known else UnknownKey(known)
            for key, value in written.items()
            if key not in known or not isinstance(value, Null)
        }


@cache
def _keys(section: type[BaseModel]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in section.model_fields.items())


# A union picks its member by the shape of what was written, so a mistake is reported once.
# The tags appear in pydantic's error paths; the NUL keeps them apart from any key.
TAG_PREFIX = "\0"
TEXT, LIST, MAPPING, SECTION = (Tag(TAG_PREFIX + n) for n in ("text", "list", "mapping", "section"))


def by_shape(expected: str, is_section: Callable[[Any], bool] = lambda _: False) -> Discriminator:
    def shape(value: Any) -> str:
        if isinstance(value, dict):
            return SECTION.tag if is_section(value) else MAPPING.tag
        if isinstance(value, Section):
            return SECTION.tag
        return LIST.tag if isinstance(value, list) else TEXT.tag

    return Discriminator(shape, custom_error_type="shape", custom_error_message=expected)


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def distinct(items: list[str]) -> list[str]:
    seen: set[str] = set()
    for item in items:
        if item in seen:
            raise ValueError(f"lists {item} twice")
        seen.add(item)
    return items


def ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("must give the lower end first, then a larger one")
    return ends


def _whole(value: Any) -> Any:
    """Lets `1e6` be a whole number."""
    try:
        return float(value) if isinstance(value, str) and "e" in value.lower() else value
    except ValueError:
        return value


# Kept as typed. Other YAML readers see numbers and booleans here, so the schema allows them.
SCALAR_SCHEMA = WithJsonSchema({"type": ["string", "number", "boolean", "null"]})
Text = Annotated[str, Field(min_length=1), SCALAR_SCHEMA]
Texts = Annotated[list[Text], Field(min_length=1)]
Labels = Annotated[Texts, AfterValidator(distinct)]
Names = Annotated[Labels, BeforeValidator(as_list, json_schema_input_type=Text | Texts)]
OptionalNames = Annotated[
    list[Text],
    AfterValidator(distinct),
    BeforeValidator(as_list, json_schema_input_type=Text | list[Text]),
]
WHOLE = BeforeValidator(_whole)
Fraction = Annotated[float, Field(gt=0, lt=1)]
Definition = Annotated[
    Annotated[Text, TEXT] | Annotated[list[Text], LIST] | Annotated[dict[str, Text], MAPPING],
    by_shape("must be an expression, a list or a table"),
]
