"""The three ways to write a distribution: a call, a probability table, or cases."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from bayesspec.spec.fields import MAPPING, SECTION, TEXT, Names, Section, Text, by_shape


class Cases(Section):
    """A distribution for each value of one or more discrete variables."""

    given: Names = Field(
        description="The variable that picks the case, or several, outermost first."
    )
    cases: dict[str, Any] = Field(
        min_length=1, description="A distribution for each value, nested once for each `given`."
    )

    @field_validator("cases")
    @classmethod
    def _read_leaves(cls, cases: dict[str, Any], info: ValidationInfo) -> Any:
        if "given" not in info.data:
            return cases
        if len(info.data["given"]) > _MAX_GIVEN:
            raise ValueError(f"cannot be nested for more than {_MAX_GIVEN} variables")
        return _nested(len(info.data["given"])).validate_python(cases)


def _is_cases(mapping: dict[str, Any]) -> bool:
    if "given" in mapping and "cases" in mapping:
        return True
    # With one key misspelt it is still cases, while a table may have a label called `given`.
    has_one = "given" in mapping or "cases" in mapping
    return has_one and not all(isinstance(value, str) for value in mapping.values())


DistributionSpec = Annotated[
    Annotated[Text, TEXT]
    | Annotated[Cases, SECTION]
    | Annotated[dict[str, Text], Field(min_length=1), MAPPING],
    by_shape("must be a call such as Beta(2, 20), a table of probabilities, or cases", _is_cases),
]
_MAX_GIVEN = 32


@cache
def _nested(levels: int) -> TypeAdapter[Any]:
    shape: Any = DistributionSpec
    for _ in range(levels):
        shape = dict[str, shape]
    return TypeAdapter(shape)
