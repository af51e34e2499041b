"""What the parts of a result share."""

import math
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    WithJsonSchema,
)


class Part(BaseModel):
    """A field that was never set is left out of the JSON; one set to None is written as null."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def optional(description: str) -> Any:
    return Field(default=None, description=description)


_ALWAYS_JSON = frozenset({str, int, bool, type(None)})


def _strict_json(value: Any) -> Any:
    """Free-form content in Python's own types, so that 1 stays whole and "1" stays a label."""
    if type(value) in _ALWAYS_JSON:
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a finite number")
        return float(value)
    if isinstance(value, dict):
        return {str(key): x if type(x) is str else _strict_json(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_strict_json(item) for item in value]
    if hasattr(value, "tolist"):
        return _strict_json(value.tolist())
    raise ValueError(f"a {type(value).__name__} cannot be written as JSON")


_STRICT = AfterValidator(_strict_json)
_SCALAR = {"type": ["number", "string", "boolean", "null"]}

_Cell = Annotated[
    StrictBool | StrictInt | StrictStr | float | None, Field(union_mode="left_to_right")
]
Value = Annotated[Any, _STRICT, WithJsonSchema(_SCALAR)]
Loose = Annotated[dict[str, Any], _STRICT]
Records = Annotated[
    list[dict[str, _Cell]],
    WithJsonSchema({"type": "array", "items": {"type": "object", "additionalProperties": _SCALAR}}),
]
Interval = tuple[float | None, float | None]
