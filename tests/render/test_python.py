import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bayesspec
from bayesspec.extras import MissingExtra

SPECS = Path(__file__).parents[2] / "specs"
COIN = {
    "prior": {"theta": "Beta(2, 20)"},
    "sampling_model": {"y": "Binomial(20, theta)"},
    "data": {"y": 0},
    "report": {"probabilities": {"low": "theta < 0.1"}},
}


def test_it_prints_as_sentences():
    low, high = stats.beta(2, 40).interval(0.95)
    text = str(bayesspec.solve(COIN))
    assert f"about 0.048 (the mean), and lies between {low:.3f} and {high:.3f}" in text
    assert f"that theta < 0.1 is {stats.beta(2, 40).cdf(0.1):.1%}" in text


def test_a_missing_mean_gives_way_to_the_median():
    text = str(bayesspec.solve({"prior": {"x": "Cauchy(3, 1)"}}))
    assert "There is no data" in text
    assert "x is about 3.0 (the median)" in text


def test_tables_are_frames():
    result = bayesspec.solve(SPECS / "three-arms.yaml")
    rates = result.table("posterior.rate")
    assert rates["level"].to_list() == ["current", "short", "video"]
    assert rates["mean"].to_list() == pytest.approx([149 / 3040, 173 / 2990, 162 / 3060])
    assert result.table("decisions").filter("best")["action"].to_list() == ["short"]
    assert all(isinstance(result.table(name), pl.DataFrame) for name in result.table_names)
    with pytest.raises(ValueError, match="did you mean decisions"):
        result.table("decision")


def test_for_each_gives_its_rows_and_no_draws():
    result = bayesspec.solve(SPECS / "each-store.yaml")
    assert result.table()["input.store"].n_unique() == 4
    with pytest.raises(ValueError, match="for_each"):
        result.to_arviz()


def test_a_failure_says_why_wherever_it_is_used():
    result = bayesspec.solve({"prior": {"x": "Bta(1, 1)"}})
    assert "Bta" in str(result) and "Bta" in result._repr_html_()
    for use in (result.table, result.plot, result.to_arviz):
        with pytest.raises(ValueError, match=r"was not solved.*Bta"):
            use()


def test_a_pickled_result_keeps_its_numbers():
    result = bayesspec.solve(COIN)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_json() == result.to_json()
    assert copy.table().equals(result.table())
    with pytest.raises(ValueError, match="solve the spec again"):
        copy.plot()


def test_arviz_gets_draws_and_their_log_likelihood():
    tree = bayesspec.solve(SPECS / "three-arms.yaml").to_arviz(draws=500)
    short = tree["posterior"]["rate"].sel(rate_dim="short").to_numpy()
    assert short.shape == (4, 500)
    assert stats.kstest(short.ravel(), stats.beta(173, 2817).cdf).pvalue > 1e-3
    terms = tree["log_likelihood"]["orders"].to_numpy()[..., 1]
    np.testing.assert_allclose(terms, stats.binom.logpmf(171, 2950, short), rtol=1e-9)
    assert tree["posterior"]["best"].attrs["labels"] == ["current", "short", "video"]


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    for module in ("matplotlib", "jinja2", "arviz_base"):
        monkeypatch.setitem(sys.modules, module, None)
    result = bayesspec.solve(COIN)
    with pytest.raises(MissingExtra, match=r'pip install "\.\[report\]"'):
        result.plot()
    with pytest.raises(MissingExtra, match=r'pip install "\.\[arviz\]"'):
        result.to_arviz()
    assert result._repr_html_() is None


def test_solving_and_printing_import_nothing_heavy():
    code = f"import sys, bayesspec; str(bayesspec.solve({COIN!r})); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"matplotlib", "jinja2", "polars", "scipy.stats"}.isdisjoint(run.stdout.split())
