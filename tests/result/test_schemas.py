import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from bayesspec.schemas import result_schema, spec_schema

FOLDER = Path(__file__).parents[2] / "schemas"
SCHEMAS = {"spec": spec_schema, "result": result_schema}


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_committed_schema_is_current(name):
    committed = json.loads((FOLDER / f"{name}.schema.json").read_text(encoding="utf-8"))
    assert committed == SCHEMAS[name](), "run: python -m bayesspec.schemas schemas"


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_field_is_described(name):
    schema = SCHEMAS[name]()
    for model in [schema, *schema["$defs"].values()]:
        assert [
            key for key, field in model["properties"].items() if "description" not in field
        ] == []


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("data: {n: 20, y: [true, null, a]}", True),
        ("data: [a.csv, {file: b.csv, missing: drop}]", True),
        ("report: {level: 8e-1, frequentist: true, probabilities: {low: a < 1}}", True),
        ("sensitivity: {s: {vary: {w: {from: 1, to: 2, steps: 3}}}}", True),
        ("report: {level: 95}", False),
        ("report: {level: high}", False),
        ("sampling_modle: {}", False),
    ],
)
def test_the_spec_schema_judges_ordinary_yaml(text, is_valid):
    spec = yaml.safe_load("prior: {H: {a: 0.5, b: 0.5}}\n" + text)
    assert jsonschema.Draft202012Validator(spec_schema()).is_valid(spec) == is_valid
