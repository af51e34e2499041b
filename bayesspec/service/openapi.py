"""The parts of the OpenAPI document that FastAPI cannot see, since workers read the bodies."""

import json
from typing import Any

from bayesspec.schemas import result_schema, spec_schema

_PLACE = "#/components/schemas/"
_RESULT = {"$ref": f"{_PLACE}result"}
_RECORDS = {"type": "array", "items": {"type": "object"}}
_WITH_TABLES = {
    "type": "object",
    "properties": {
        "result": _RESULT,
        "tables": {"type": "object", "additionalProperties": _RECORDS},
    },
    "required": ["result", "tables"],
}
_MEANINGS = {
    200: "The result.",
    400: "The body is not YAML or JSON.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is compressed, or a form.",
    422: "The spec has a mistake, or is past a limit.",
    503: "The service is busy.",
}


def operation(with_tables: bool) -> dict[str, Any]:
    """The keyword arguments that describe a route which takes a spec."""
    spec = {"schema": {"$ref": f"{_PLACE}spec"}}
    schemas = {200: {"anyOf": [_RESULT, _WITH_TABLES]}} if with_tables else {}
    responses = {
        status: {
            "description": meaning,
            "content": {"application/json": {"schema": schemas.get(status, _RESULT)}},
        }
        for status, meaning in _MEANINGS.items()
    }
    body = {"required": True, "content": {"application/yaml": spec, "application/json": spec}}
    return {"responses": responses, "openapi_extra": {"requestBody": body}}


def components() -> dict[str, Any]:
    """Both schemas. They share some names, so each one's definitions take its prefix."""
    found: dict[str, Any] = {}
    for name, own in (("spec", spec_schema()), ("result", result_schema())):
        schema = json.loads(json.dumps(own).replace("#/$defs/", f"{_PLACE}{name}."))
        found |= {f"{name}.{key}": part for key, part in schema.pop("$defs").items()}
        found[name] = schema
    return {"schemas": found}
