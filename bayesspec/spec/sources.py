"""Where data comes from: values written in the spec, or a file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from bayesspec.spec.fields import (
    LIST,
    MAPPING,
    SCALAR_SCHEMA,
    SECTION,
    TEXT,
    Section,
    Text,
    by_shape,
)
from bayesspec.spec.tree import Null

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class FileSource(Section):
    """A data file, and how to read it."""

    file: Text = Field(description="A path relative to the spec; a glob stacks files.")
    repeat: Text | None = Field(
        default=None, description="A column that counts each row that many times."
    )
    missing: Literal["drop"] | None = Field(
        default=None,
        description="`drop` leaves out rows with an empty cell in a column that is used.",
    )
    separator: str | None = Field(
        default=None,
        description="The character between cells, or `tab`. Default: found from the header.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark; the other one then groups thousands."
    )
    sheet: Text | None = Field(
        default=None,
        description="A workbook's sheet, by name. Default: the one with the names in use.",
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, written: str | None) -> str | None:
        separator = written and _SEPARATOR_NAMES.get(written, written)
        if separator is None or (
            len(separator) == 1 and separator.isascii() and separator not in '"\r\n'
        ):
            return separator
        raise ValueError('must be one character, such as ";", or tab')

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments for reading the file."""
        return {"separator": self.separator, "decimal": self.decimal, "sheet": self.sheet}


def _null_as_none(column: Any) -> Any:
    if isinstance(column, list) and Null in set(map(type, column)):
        return [None if isinstance(cell, Null) else cell for cell in column]
    return None if isinstance(column, Null) else column


def _path_as_file(source: Any) -> Any:
    return {"file": source} if isinstance(source, str) else source


def _names_a_file(mapping: dict[str, Any]) -> bool:
    return isinstance(mapping.get("file"), str)


_Cell = Annotated[str | None, SCALAR_SCHEMA]
_Column = Annotated[
    Annotated[_Cell, TEXT] | Annotated[list[_Cell], LIST],
    by_shape("must be a value or a list of values"),
    BeforeValidator(_null_as_none),
]
InlineSource = dict[str, _Column]
Source = Annotated[
    Annotated[FileSource, SECTION] | Annotated[InlineSource, MAPPING],
    by_shape("must be a file or a mapping of names to values", _names_a_file),
    BeforeValidator(_path_as_file, json_schema_input_type=str | FileSource | InlineSource),
]
Sources = Annotated[
    list[Source],
    BeforeValidator(
        lambda data: data if isinstance(data, list) else [data],
        json_schema_input_type=Source | list[Source] | None,
    ),
]
