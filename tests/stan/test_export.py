"""The text and data of exports. benchmarks/stan_check.py compiles and samples them."""

import os
import subprocess
from pathlib import Path

import pytest

from bayesspec.api import load_job
from bayesspec.errors import SpecError
from bayesspec.render.stan import to_stan
from bayesspec.render.stan.names import Names
from bayesspec.spec import load_spec, spec_from_mapping

HERE = Path(__file__).parent
PEER = HERE.parents[1] / "benchmarks/.peers/stan/bin/cmdstan"
STANC = Path(os.environ.get("CMDSTAN", PEER)) / "bin/stanc"


def exported(**spec):
    return to_stan(load_job(spec_from_mapping(spec)), "model")


def test_missing_outcomes_and_lagged_rows_are_left_out():
    program = exported(
        prior={"a": "Normal(0, 1)"},
        sampling_model={"y": "Normal(a * lag(y, 1), 1)"},
        data={"y": [1, 2, 4, None]},
    )
    assert program.data == {"N": 2, "y": [2, 4], "lag_y": [1, 2]}
    assert "target += normal_lpdf(y | a * lag_y, 1.0);" in program.code


def test_truncation_is_renormalised_but_a_bound_between_parameters_is_not():
    code = exported(
        parameter_space={"b": {"lower": "a"}, "c": {"upper": 2}},
        prior={"a": "Normal(0, 1)", "b": "Normal(0, 1)", "c": "Normal(a, 1)"},
    ).code
    assert "real<lower=a> b;" in code and "real<upper=2.0> c;" in code
    assert code.count("lcdf") == 1 and "target += -normal_lcdf(2.0 | a, 1.0);" in code


def test_names_and_labels_never_become_code():
    names = Names()
    wanted = ["theta", "θ", "real", "x_lpdf", "_1", "λ", "a__"]
    assert list(map(names.new, wanted)) == [
        "theta", "theta_2", "real_", "v_x_lpdf_", "v_1_", "lambda", "a",
    ]  # fmt: skip
    code = exported(
        parameter_space={"p": {"per": "g"}},
        prior={"p": "Beta(1, 1)"},
        sampling_model={"y": "Bernoulli(p[g])"},
        data={"g": ["a\nMARK", "é */ MARK"], "y": [0, 1]},
    ).code
    assert code.isascii() and "MARK" in code
    assert not any("MARK" in line.partition("//")[0] for line in code.splitlines())


@pytest.mark.parametrize("prior", ["Poisson(3)", "Mixture([0.5, 0.5], [Fixed(0), Normal(0, 1)])"])
def test_a_parameter_that_is_not_continuous_is_refused(prior):
    with pytest.raises(SpecError, match="only continuous") as failure:
        exported(prior={"k": prior})
    assert failure.value.problems[0].path == ("prior", "k")


@pytest.mark.skipif(not STANC.exists(), reason="needs CmdStan")
def test_stanc_accepts_every_family(tmp_path):
    program = to_stan(load_job(load_spec(HERE / "every-family.yaml")), "all")
    (path := tmp_path / "all.stan").write_text(program.code)
    done = subprocess.run([STANC, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
