"""The JSON Schemas of specs and results. `python -m bayesspec.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from bayesspec.result import Result
from bayesspec.spec import Spec

_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


class _Generator(GenerateJsonSchema):
    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # The members overlap: {file: a.csv} would pass as inline data too, which oneOf refuses.
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _SpecGenerator(_Generator):
    """YAML 1.1 readers take 1e-3 for text, so a number may also be text that spells one."""

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {**super().float_schema(schema), "type": ["number", "string"], "pattern": _NUMBER}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {**super().int_schema(schema), "type": ["integer", "string"], "pattern": _NUMBER}


def _schema(model: type[BaseModel], generator: type[_Generator]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=generator)
    return {"$schema": generator.schema_dialect, **schema}


def spec_schema() -> dict[str, Any]:
    return _schema(Spec, _SpecGenerator)


def result_schema() -> dict[str, Any]:
    return _schema(Result, _Generator)


def write_schemas(folder: Path) -> None:
    for name, schema in (("spec", spec_schema()), ("result", result_schema())):
        text = json.dumps(schema, indent=2) + "\n"
        (folder / f"{name}.schema.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
