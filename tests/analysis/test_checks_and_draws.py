import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from bayesspec import solve

Y = np.array([0.3, 1.4, 0.9, 2.2, 1.7, 3.1, 2.4, 4.4, 1.1, 12.0])
COUNT = 20_000


def solved(prior, model, data, report, **rest):
    result = solve(
        {"prior": prior, "sampling_model": model, "data": data, "report": report, **rest}
    )
    assert result.errors == []
    return result


def checked(prior, model, data, **rest):
    return solved(prior, model, data, {"check": True}, **rest).to_dict()["check"]


def by_quadrature(log_prior, terms):
    """`terms` is (node, observation), on evenly spaced nodes."""
    whole = log_prior + terms.sum(axis=1)
    return (special.logsumexp(whole) - special.logsumexp(whole[:, None] - terms, axis=0)).sum()


@pytest.mark.parametrize(
    "y", [Y, np.random.default_rng(1).normal(size=7000)], ids=["outlier", "long"]
)
def test_elpd_of_a_normal_sample(y):
    found = checked({"m": "Flat()", "s": "LogFlat()"}, {"y": "Normal(m, s)"}, {"y": y})
    n = len(y) - 1
    mean = (y.sum() - y) / n
    variance = ((y**2).sum() - y**2 - n * mean**2) / (n - 1)
    exact = stats.t.logpdf(y, n - 1, mean, np.sqrt(variance * (1 + 1 / n))).sum()
    assert found["elpd_loo"] == pytest.approx(exact, abs=1e-6)


def test_elpd_on_a_grid_with_an_outlier():
    found = checked({"m": "StudentT(3, 0, 2)"}, {"y": "Normal(m, 1)"}, {"y": Y})
    m = np.linspace(-10, 15, 5001)
    exact = by_quadrature(stats.t.logpdf(m, 3, 0, 2), stats.norm.logpdf(Y, m[:, None]))
    assert found["elpd_loo"] == pytest.approx(exact, abs=1e-6)


def test_elpd_when_an_observation_is_a_wall():
    found = checked({"t": "LogNormal(1, 1)"}, {"y": "Uniform(0, t)"}, {"y": [1, 2, 5]})
    prior = stats.lognorm(1, scale=np.e)
    whole = prior.expect(lambda t: t**-3, lb=5)
    others = [prior.expect(lambda t: t**-2, lb=top) for top in (5, 5, 2)]
    assert found["elpd_loo"] == pytest.approx(np.log(whole / np.array(others)).sum(), abs=1e-5)


def test_elpd_of_groups():
    y, s = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    prior = {"tau": "HalfNormal(10)", "u": "Normal(5, tau)"}
    found = checked(
        prior, {"y": "Normal(u[row], s)"}, {"y": y, "s": s}, parameter_space={"u": {"per": "row"}}
    )
    tau = np.linspace(-90, 90, 3001)
    exact = by_quadrature(
        stats.norm.logpdf(tau, 0, 10), stats.norm.logpdf(y, 5, np.hypot(s, tau[:, None]))
    )
    assert found["elpd_loo"] == pytest.approx(exact, abs=1e-5)


def test_no_elpd_where_the_rest_leave_the_posterior_improper():
    result = solved({"m": "Flat()"}, {"y": "Normal(m, 1)"}, {"y": [2]}, {"check": True})
    assert result.check.elpd_loo is None
    assert any("left out" in warning.message for warning in result.warnings)


def test_repeated_and_missing_rows(tmp_path):
    (tmp_path / "d.csv").write_text("y,times\n1,7\n0,3\nNA,4\n")
    data = {"file": str(tmp_path / "d.csv"), "repeat": "times"}
    found = checked({"p": "Beta(1, 1)"}, {"y": "Bernoulli(p)"}, data)
    assert found["elpd_loo"] == pytest.approx(7 * np.log(7 / 11) + 3 * np.log(3 / 11))
    replicate = stats.betabinom(10, 8, 4)
    for name, exact in {"mean": replicate.sf(6), "max": replicate.sf(0), "min": 1}.items():
        assert found["y"][name]["p_value"] == pytest.approx(exact, abs=found["y"][name]["error"])


def test_censored_values_are_not_taken_at_face_value():
    t = np.random.default_rng(2).exponential(size=200)
    data = {"t": np.minimum(t, 0.5), "alive": 1 * (t > 0.5)}
    found = checked(
        {"r": "Gamma(1, rate=1)"}, {"t": "Censored(Exponential(rate=r), right=alive)"}, data
    )
    assert 0.2 < found["t"]["mean"]["p_value"] < 0.8
    assert found["t"]["mean"]["observed"] == pytest.approx(1, abs=0.25)


def drawn(prior, model, data, report=None, **rest):
    result = solved(prior, model, data, {"draws": COUNT, **(report or {})}, **rest)
    return pl.DataFrame(result.side_tables["draws"]), result


def is_like(values, law):
    return values.n_unique() == COUNT and stats.kstest(values, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("solver", ["conjugate", "grid"])
def test_draws_of_a_normal_sample(solver):
    model = {"m": "Flat()", "s": "LogFlat()"}, {"y": "Normal(m, s)"}, {"y": Y[:6]}
    draws, _ = drawn(*model, solver={"name": solver})
    y = Y[:6]
    assert is_like(5 * y.var(ddof=1) / draws["s"] ** 2, stats.chi2(5))
    assert is_like((draws["m"] - y.mean()) / draws["s"] * np.sqrt(6), stats.norm())


def test_draws_in_one_dimension():
    draws, _ = drawn(
        {"p": "Beta(0.5, 2)"}, {"y": "Binomial(9, p)"}, {"y": 0}, solver={"name": "grid"}
    )
    assert is_like(draws["p"], stats.beta(0.5, 11))


def test_draws_of_many_groups_keep_their_correlation():
    y = np.linspace(-2, 3, 15)
    prior = {"m": "Normal(0, 3)", "u": "Normal(m, 0.5)"}
    draws, _ = drawn(
        prior, {"y": "Normal(u[row], 2)"}, {"y": y}, parameter_space={"u": {"per": "row"}}
    )
    covariance = np.linalg.inv(np.linalg.inv(9 + 0.25 * np.eye(15)) + np.eye(15) / 4)
    for weights in (np.ones(15), np.eye(15)[0] - np.eye(15)[9]):
        law = stats.norm(weights @ covariance @ y / 4, np.sqrt(weights @ covariance @ weights))
        assert is_like(pl.Series(draws.drop("m").to_numpy() @ weights), law)


def test_draws_of_cases_labels_and_predictions():
    cases = {"given": "H", "cases": {"fair": "Fixed(0.5)", "bent": "Beta(1, 1)"}}
    prior = {"H": {"fair": 0.5, "bent": 0.5}, "p": cases}
    draws, _ = drawn(
        prior, {"y": "Binomial(10, p)"}, {"y": 8}, {"predict": {"z": "Binomial(5, p)"}}
    )
    bent = draws.filter(H="bent")
    assert stats.binomtest(len(bent), COUNT, 1 / (1 + 11 * 45 / 1024)).pvalue > 1e-3
    assert set(draws.filter(H="fair")["p"]) == {0.5}
    assert stats.kstest(bent["p"], stats.beta(9, 3).cdf).pvalue > 1e-3
    expected = len(bent) * stats.betabinom.pmf(range(6), 5, 9, 3)
    assert stats.chisquare(np.bincount(bent["z"]), expected).pvalue > 1e-3


def test_draws_of_shares_are_seeded():
    model = {"p": "Dirichlet([1, 2, 3])"}, {"y": "Multinomial(6, p)"}, {"y": [4, 0, 2]}
    draws, _ = drawn(*model)
    assert is_like(draws["p[1]"] + draws["p[2]"], stats.beta(7, 5))
    assert draws.equals(drawn(*model)[0])
    assert not draws.equals(drawn(*model, solver={"seed": 1})[0])


def test_too_many_draws_are_refused():
    assert (
        solve({"prior": {"p": "Beta(1, 1)"}, "report": {"draws": 10**9}}).errors[0].code == "limit"
    )


def test_a_list_of_counts_is_one_observation():
    found = checked({"p": "Dirichlet([1, 2, 3])"}, {"y": "Multinomial(6, p)"}, {"y": [4, 0, 2]})
    assert found["elpd_loo"] == pytest.approx(
        stats.dirichlet_multinomial.logpmf([4, 0, 2], [1, 2, 3], 6)
    )
    assert found["y"]["max"]["observed"] == 4
