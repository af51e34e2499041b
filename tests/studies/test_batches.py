"""Records and groups that are solved together, against quadrature for each one."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesspec


def test_experiments_of_every_size_in_one_table():
    rng = np.random.default_rng(0)
    n = np.hstack([rng.integers(500, 2000, (2, 96)), [[3, 9000, 2000, 40], [5000, 9000, 2000, 0]]])
    y = np.hstack([rng.binomial(n[:, :96], 0.1), [[0, 1500, 100, 39], [500, 1000, 400, 0]]])
    track = ["probabilities.worse.posterior", "decisions.ship.expected_loss[A]"]
    result = bayesspec.solve(
        {
            "prior": {"a": "Beta(1, 1)", "b": "Beta(1, 1)"},
            "sampling_model": {"ya": "Binomial(na, a)", "yb": "Binomial(nb, b)"},
            "data": {"na": n[0], "nb": n[1], "ya": y[0], "yb": y[1]},
            "for_each": "row",
            "report": {
                "probabilities": {"worse": "b < a"},
                "decisions": {"ship": {"losses": {"A": "max(b - a, 0)", "B": "max(a - b, 0)"}}},
                "track": track,
            },
        }
    )
    assert result.status == "ok"
    x = np.linspace(0, 1, 200_001)
    for k in (0, 1, 96, 97, 98, 99):
        a, b = (stats.beta(1.0 + y[arm, k], 1.0 + n[arm, k] - y[arm, k]) for arm in (0, 1))
        worse, loss = result.table()[track].row(k)
        assert worse == pytest.approx(integrate.simpson(b.pdf(x) * a.sf(x), x=x), rel=1e-6, abs=0)
        assert loss == pytest.approx(integrate.simpson(a.cdf(x) * b.sf(x), x=x), abs=1e-9)


def test_many_records_with_no_closed_form():
    rng = np.random.default_rng(1)
    n = rng.integers(0, 3000, 600)
    y = rng.binomial(n, rng.beta(0.3, 2, 600))
    spec = {
        "prior": {"theta": "LogitNormal(-2, 1)"},
        "sampling_model": {"y": "Binomial(n, theta)"},
        "data": {"n": n, "y": y},
        "for_each": "row",
    }
    table = bayesspec.solve(spec).table()
    u = np.linspace(-14, 8, 4001)[:, None]
    terms = stats.norm.pdf(u, -2) * stats.binom.pmf(y, n, special.expit(u))
    mean = (terms * special.expit(u)).sum(axis=0) / terms.sum(axis=0)
    sd = table["posterior.theta.sd"].to_numpy()
    assert np.abs((table["posterior.theta.mean"].to_numpy() - mean) / sd).max() < 1e-6
    assert table["log_evidence"].to_numpy() == pytest.approx(
        np.log(integrate.trapezoid(terms, u, axis=0)), abs=1e-6
    )


def test_groups_with_the_same_rows_count_once_each():
    rng = np.random.default_rng(2)
    site = np.repeat(np.arange(70), 3)
    x = rng.integers(0, 2, len(site))
    y = rng.binomial(1, special.expit(rng.normal(0, 1.5, 70)[site] + x))
    result = bayesspec.solve(
        {
            "parameter_space": {"effect": {"per": "site"}},
            "prior": {"tau": "HalfNormal(2)", "effect": "Normal(0, tau)"},
            "sampling_model": {"y": "Bernoulli(logit=effect[site] + x)"},
            "data": {"site": [f"s{k}" for k in site], "x": x, "y": y},
        }
    )
    tau, z = np.linspace(0, 9, 451), np.linspace(-9, 9, 361)
    effect = np.outer(tau, z)[..., None]
    rows = special.expit((2 * y - 1) * (effect + x)).reshape(len(tau), len(z), 70, 3).prod(axis=-1)
    joint = rows * (stats.norm.pdf(z) * 0.05)[:, None]
    weights = stats.halfnorm.pdf(tau, scale=2) * joint.sum(axis=1).prod(axis=-1)
    weights[0] /= 2
    means = weights @ ((joint * effect).sum(axis=1) / joint.sum(axis=1)) / weights.sum()
    assert result.log_evidence == pytest.approx(np.log(0.02 * weights.sum()), abs=1e-6)
    found = [result.posterior[f"effect[s{k}]"].mean for k in range(70)]
    assert found == pytest.approx(means, abs=1e-6)


def test_differences_between_arms_of_very_unequal_sizes():
    n = np.array([[4, 90_000, 300, 12, 50_000], [70_000, 6, 400, 9, 60_000]])
    y = np.array([[0, 4500, 15, 1, 2500], [3800, 1, 25, 0, 3100]])
    result = bayesspec.solve(
        {
            "prior": {"a": "Beta(1, 1)", "b": "Beta(1, 1)"},
            "sampling_model": {"ya": "Binomial(na, a)", "yb": "Binomial(nb, b)"},
            "define": {"gain": "b - a"},
            "data": {"na": n[0], "nb": n[1], "ya": y[0], "yb": y[1]},
            "for_each": "row",
        }
    )
    assert result.status == "ok"
    x = np.linspace(0, 1, 200_001)
    for k, upper in enumerate(result.table()["posterior.gain.upper"]):
        a, b = (stats.beta(1.0 + y[arm, k], 1.0 + n[arm, k] - y[arm, k]) for arm in (0, 1))
        below = integrate.simpson(a.pdf(x) * b.cdf(x + upper), x=x)
        assert below == pytest.approx(0.975, abs=1e-6)
