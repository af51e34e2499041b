"""The example specs, and the results of them that are committed."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import bayesspec

ROOT = Path(__file__).parent.parent
EXAMPLES = sorted((ROOT / "specs").glob("*.yaml"))
KEPT = sorted((ROOT / "outputs" / "examples").glob("[!_]*.json"))


def schema(name):
    return json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8"))


def flattened(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flattened(item, f"{path}/{key}").items()}
    return {path: value}


@pytest.mark.parametrize("spec", EXAMPLES, ids=lambda spec: spec.stem)
def test_example_and_its_result_are_valid(spec):
    written = json.loads(json.dumps(yaml.safe_load(spec.read_text(encoding="utf-8"))))
    jsonschema.Draft202012Validator(schema("spec")).validate(written)
    result = bayesspec.solve(spec)
    assert result.status == "ok"
    jsonschema.Draft202012Validator(schema("result")).validate(json.loads(result.to_json()))


def test_three_results_are_kept():
    assert len(KEPT) == 3


@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: kept.stem)
def test_kept_result_is_current(kept):
    """`make examples` writes them again."""
    fresh = flattened(bayesspec.solve(ROOT / "specs" / f"{kept.stem}.yaml").to_dict())
    stored = flattened(json.loads(kept.read_text(encoding="utf-8")))
    close = {
        path: pytest.approx(value, rel=1e-6, abs=1e-7) if isinstance(value, float) else value
        for path, value in stored.items()
    }
    assert fresh == close


def test_rare_disease_matches_the_textbook():
    result = bayesspec.solve(ROOT / "specs" / "rare-disease.yaml")
    assert result.probabilities["as_elsewhere"].prior == pytest.approx(0.6593, abs=5e-5)
    assert result.posterior["theta"].mean == pytest.approx(0.047619, abs=5e-7)
    assert result.probabilities["low"].posterior == pytest.approx(0.926096, abs=5e-7)


def test_income_quartile_matches_the_textbook():
    result = bayesspec.solve(ROOT / "specs" / "income-quartile.yaml")
    assert result.posterior["quartile"].probabilities["lowest"] == pytest.approx(0.096491, abs=5e-7)


def test_inline_conjugate_spec_imports_nothing_heavy():
    program = (
        "import sys, bayesspec; assert bayesspec.solve('specs/rare-disease.yaml').status == 'ok';"
        "print([name for name in ('scipy.stats', 'polars') if name in sys.modules])"
    )
    ran = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert ran.stdout.strip() == "[]", ran.stderr


@pytest.mark.parametrize("name", ["log-returns", "tennis", "three-arms"])
def test_the_same_bytes_every_time(name):
    spec = ROOT / "specs" / f"{name}.yaml"
    assert bayesspec.solve(spec).to_json() == bayesspec.solve(spec).to_json()
