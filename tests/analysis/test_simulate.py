import csv
import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats

from bayesspec import solve
from bayesspec.cli import cli

CALIBRATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
COIN = {
    "prior": {"p": "Beta(1, 1)"},
    "sampling_model": {"y": "Binomial(n, p)"},
    "data": {"n": 20, "y": 18},
}
ARMS = {
    "parameter_space": {"p": {"per": "g"}},
    "prior": {"p": "Beta(1, 1)"},
    "sampling_model": {"y": "Bernoulli(p[g])"},
    "data": {"g": ["007", "b"], "y": [0, 1]},
}


@pytest.fixture
def run(tmp_path):
    def run(spec, *options, status=0):
        path, out = tmp_path / "spec.json", tmp_path / "out.csv"
        path.write_text(json.dumps(spec))
        done = CliRunner().invoke(cli, ["simulate", str(path), "--out", str(out), *options])
        assert done.exit_code == status, done.output
        if status:
            return done.output
        refit = solve(path, out)
        assert refit.errors == []
        return pl.read_csv(out, schema_overrides={"g": pl.String}), refit

    return run


def test_fixed_parameters_and_seeds(run):
    rows, refit = run(COIN, "--n", "4000", "--set", "p=0.7", "--set", "n=10")
    assert rows.columns == ["y"]
    assert stats.binomtest(rows["y"].sum(), 40_000, 0.7).pvalue > 1e-3
    assert refit.data["y"].observed == 4000
    again, other = (run(COIN, "--n", "30", "--seed", seed)[0] for seed in "12")
    assert again.equals(run(COIN, "--n", "30", "--seed", "1")[0])
    assert not again.equals(other)


def test_the_posterior_keeps_the_fitted_centring(run):
    spec = {
        "prior": {"a": "Flat()", "b": "Flat()"},
        "sampling_model": {"y": "Normal(a + b * (x - mean(x)), 0.001)"},
        "data": {"x": [0, 1, 5], "y": [1, 3, 11]},
    }
    assert list(run(spec, "--posterior", "--n", "4")[0]["y"]) == pytest.approx(
        [1, 3, 11, 1], abs=0.01
    )
    assert "improper" in run(spec, status=1)


def test_levels(run):
    rows, _ = run(ARMS, "--n", "5", "--set", "p=1", "--set", "p[b]=0")
    assert rows.rows() == [("007", 1), ("b", 0)] * 2 + [("007", 1)]


def test_a_lag_feeds_on_the_simulated_rows(run):
    spec = {"prior": {"r": "Uniform(-1, 1)"}, "sampling_model": {"y": "Normal(r * lag(y, 1), 1)"}}
    y = run(spec, "--n", "1500", "--set", "r=0.8")[0]["y"].to_numpy()
    assert stats.kstest(y[1:] - 0.8 * y[:-1], "norm").pvalue > 1e-3


def test_labels_that_depend_on_labels(run):
    spec = {
        "prior": {"p": "Beta(1, 1)"},
        "sampling_model": {
            "z": "Poisson(50 if w == 'wet' else 0.001)",
            "v": {"given": "w", "cases": {"dry": {"no": 1}, "wet": {"yes": 1}}},
            "w": {"wet": "p", "dry": "1 - p"},
        },
    }
    rows, _ = run(spec, "--n", "40", "--set", "p=0.5")
    assert set(zip(rows["w"], rows["v"], rows["z"] > 5, strict=True)) == {
        ("wet", "yes", True),
        ("dry", "no", False),
    }


def test_a_defined_outcome_is_worked_back(run):
    spec = {
        "define": {"gain": "log(price / lag(price, 1))"},
        "prior": {"m": "Normal(0, 1)"},
        "sampling_model": {"gain": "Normal(m, 1e-6)"},
        "data": {"price": [10, 11]},
    }
    rows, _ = run(spec, "--n", "4", "--set", "m=log(2)")
    assert list(rows["price"]) == pytest.approx([10, 20, 40, 80], rel=1e-4)


def test_counts_of_levels(run):
    spec = {"prior": {"p": "Dirichlet([1, 1, 1])"}, "sampling_model": {"y": "Multinomial(30, p)"}}
    assert list(run(spec, "--set", "p=[0, 1, 0]")[0]["y"]) == [0, 30, 0]


def test_a_file_with_options_and_censoring(run, tmp_path):
    (tmp_path / "d.csv").write_text("T;x;Dead;k\n1,5;1,234;0;2\n2;0,5;1;3\n")
    spec = {
        "prior": {"r": "Gamma(2, rate=1)"},
        "sampling_model": {"t": "Censored(Exponential(rate=r * x), right=1 - dead)"},
        "data": {"file": "d.csv", "repeat": "k", "decimal": ",", "separator": ";"},
    }
    path, out = tmp_path / "s.json", tmp_path / "out.csv"
    path.write_text(json.dumps(spec))
    assert CliRunner().invoke(cli, ["simulate", str(path), "--out", str(out)]).exit_code == 0
    rows = pl.read_csv(out, separator=";", decimal_comma=True)
    assert list(rows["x"]) == [1.234] * 2 + [0.5] * 3
    mean = (2 + rows["Dead"].sum()) / (1 + rows["T"] @ rows["x"])
    assert solve(path, out).posterior["r"].mean == pytest.approx(mean)
    assert (
        CliRunner().invoke(cli, ["simulate", str(path), "--out", str(tmp_path / "d.csv")]).exit_code
        == 2
    )


@pytest.mark.parametrize(
    ("flags", "data", "is_bound", "chance"),
    [
        ("right=c", {"t": [1, 3, 2], "c": [0, 1, 0]}, pl.col("c") == 1, np.exp(-1.5)),
        ("right=c", {"t": [3], "c": [1]}, pl.col("c") == 1, np.exp(-1.5)),
        ("left=1 - c", {"t": [1, 3], "c": [0, 1]}, pl.col("c") == 0, -np.expm1(-0.5)),
        ("right=t >= 2", {"t": [1]}, pl.col("t") == 2, np.exp(-1)),
        # Half of those still at risk stop at 1, and the rest at 4.
        ("right=c == 'on'", {"t": [0.5, 1, 4], "c": ["off", "on", "on"]}, pl.col("c") == "on", (np.exp(-0.5) + np.exp(-2)) / 2),
        ("until=t + 1", {"t": [4]}, pl.col("t") == 1, np.exp(-0.5) - np.exp(-1)),
        ("until=u, right=c", {"t": [1, 3], "u": [2.5, None], "c": [0, 1]}, pl.col("u") == 3, (np.exp(-1.25) - np.exp(-1.5)) / 2),
    ],
)  # fmt: skip
def test_values_are_censored_as_the_data_was(run, flags, data, is_bound, chance):
    spec = {
        "prior": {"r": "Gamma(2, rate=1)"},
        "sampling_model": {"t": f"Censored(Exponential(rate=r), {flags})"},
        "data": data,
    }
    rows, refit = run(spec, "--n", "6000", "--set", "r=0.5")
    assert stats.binomtest(rows.filter(is_bound).height, 6000, chance).pvalue > 1e-3
    assert abs(refit.posterior["r"].mean - 0.5) < 3.5 * refit.posterior["r"].sd


def test_censoring_that_cannot_be_written_is_refused(run):
    model = {"t": "Censored(Exponential(rate=p), right=t > 2)"}
    spec = COIN | {"sampling_model": model, "data": {"t": [1, 3]}}
    assert "how to write `right`" in run(spec, "--n", "50", status=1)


def test_each_record_has_its_own_parameters(run):
    spec = COIN | {
        "for_each": "g",
        "data": {"g": ["a", "b"], "n": [10**6] * 2, "y": [10**5, 9 * 10**5]},
    }
    rows, _ = run(spec, "--posterior", "--n", "3")
    assert list(rows["y"] / 10**6) == pytest.approx([0.1, 0.9, 0.1], abs=0.005)


def test_text_cannot_become_a_formula(run, tmp_path):
    spec = {"prior": {"p": "Beta(1, 1)"}, "sampling_model": {"y": {"=1+1": "p", "@x": "1 - p"}}}
    _, refit = run(spec, "--n", "20", "--set", "p=0.5")
    with (tmp_path / "out.csv").open() as stream:
        assert {row[0] for row in csv.reader(stream)} == {"y", "'=1+1", "'@x"}
    assert refit.data["y"].observed == 20


@pytest.mark.parametrize(
    ("spec", "setting", "words"),
    [
        (COIN, "p=2", "between 0 and 1"),
        (COIN, "q=1", "q is not"),
        (COIN, "p=x", "a number"),
        (ARMS, "p[b]=1", "not for 007"),
    ],
)
def test_a_wrong_setting(run, spec, setting, words):
    assert words in run(spec, "--set", setting, status=1)


@pytest.mark.parametrize(
    "model", ["conjugate: regression", "grid: panels", "partition: change point"]
)
def test_ranks_are_uniform(model):
    for ranks, held in CALIBRATION["calibrate"](CALIBRATION["MODELS"][model], 60).values():
        assert CALIBRATION["uniformity"](ranks) > 1e-3
        assert not held or stats.binomtest(int(np.sum(held)), len(held), 0.8).pvalue > 1e-3
