import json

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from bayesspec import solve
from bayesspec.cli import cli
from bayesspec.templates import summaries


def call(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


@pytest.mark.parametrize("name", summaries())
def test_a_template_runs_and_fits_the_schema_that_it_names(name, tmp_path):
    path = tmp_path / "new" / "spec.yaml"
    assert call("init", name, "--out", path).exit_code == 0
    text = path.read_text()
    schema = path.parent / text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))
    assert solve(path).status == "ok"
    assert "Plan: " in call("explain", path).stdout


def test_init_overwrites_nothing(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("mine")
    assert call("init", "--out", path).exit_code == 1
    assert path.read_text() == "mine"


def explained(tmp_path, **spec):
    (path := tmp_path / "spec.json").write_text(json.dumps(spec))
    return call("explain", path)


def test_explain_plans_each_cell_and_gives_its_reasons(tmp_path):
    cases = {"a": "Beta(1, 1)", "b": "LogitNormal(0, 1)"}
    text = explained(
        tmp_path,
        prior={"H": {"a": 0.5, "b": 0.5}, "p": {"given": "H", "cases": cases}},
        sampling_model={"y": "Binomial(9, p)"},
        data={"y": 3},
    ).stdout
    first, second = text.split("where H = a:")[1].split("where H = b:")
    assert "Plan: partition" in text and "real in [0, 1]" in text
    assert "beta-binomial" in first
    assert "grid in 1 dimension" in second and "not conjugate" in second


def test_explain_shows_a_model_that_it_then_refuses(tmp_path):
    done = explained(
        tmp_path,
        parameter_space={"b": {"predictors": [f"sin({k} * x)" for k in range(1, 31)]}},
        prior={"b": "Laplace(0, 1)"},
        sampling_model={"y": "Bernoulli(logit=linear(b))"},
        data={"x": [1, 2], "y": [0, 1]},
    )
    assert done.exit_code == 1
    assert "b ~ Laplace(0, 1)" in done.stdout and "--to stan" in done.stderr
    assert call("export", tmp_path / "spec.json", "--to", "stan", "--out", tmp_path).exit_code == 0
    assert len(json.loads((tmp_path / "spec.data.json").read_text())["X"][0]) == 30


def test_explain_plans_the_first_record_of_for_each(tmp_path):
    text = explained(
        tmp_path,
        prior={"p": "Beta(1, 1)"},
        sampling_model={"y": "Bernoulli(p)"},
        data={"y": [0, 1, 1], "g": ["a", "b", "a"]},
        for_each="g",
    ).stdout
    assert "Each of 2 records" in text and "2 observations" in text and "Plan: conjugate" in text
