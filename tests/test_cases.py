"""The acceptance cases, through the command line."""

import json
from functools import cache, reduce
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from bayesspec.cli import cli
from bayesspec.schemas import result_schema

CASES = Path(__file__).parent / "cases"


@cache
def validator():
    return jsonschema.Draft202012Validator(result_schema())


def at(result, steps):
    return reduce(lambda x, step: x[int(step) if isinstance(x, list) else step], steps, result)


def check(result, expected):
    steps = expected["path"].split("/")
    got = at(result, steps)
    if "is" in expected:
        assert got == expected["is"], expected
    elif "length" in expected:
        assert len(got) == expected["length"], expected
    elif "mentions" in expected:
        text = json.dumps(got, ensure_ascii=False).lower()
        assert [word for word in expected["mentions"] if word.lower() not in text] == []
    else:
        miss = abs(got - expected["near"])
        assert miss <= expected["within"], expected
        if "known_to" in expected:
            stated = at(result, steps[:-1])["error"]
            assert miss <= stated + expected["known_to"] + 1e-12 * abs(got), expected


@pytest.mark.parametrize(
    "spec", sorted(CASES.rglob("*.yaml")), ids=lambda spec: f"{spec.parent.name}/{spec.stem}"
)
def test_case(spec, tmp_path):
    ran = CliRunner().invoke(cli, ["run", str(spec), "--out", str(tmp_path), "--jobs", "1"])
    result = json.loads((tmp_path / f"{spec.stem}.json").read_text(encoding="utf-8"))
    validator().validate(result)
    assert ran.exit_code == (0 if result["status"] == "ok" else 1)
    assert "internal" not in [error["code"] for error in result["errors"]]
    if (rows := tmp_path / f"{spec.stem}.rows.jsonl").exists():
        result["records"] = [json.loads(x) for x in rows.read_text(encoding="utf-8").splitlines()]
    for expected in json.loads(spec.with_suffix(".expect").read_text(encoding="utf-8"))["checks"]:
        check(result, expected)
