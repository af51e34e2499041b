"""Questions about all of a model's groups at once, and group rules far from where they were tried."""

import numpy as np
import pytest
from scipy import integrate, interpolate, ndimage, special, stats

import bayesspec

RNG = np.random.default_rng(11)
SE = RNG.uniform(0.3, 1, 20)
Y = RNG.normal(1, np.hypot(1, SE))
META_ANALYSIS = {
    "parameter_space": {"t": {"per": "row"}},
    "prior": {"mu": "Normal(0, 5)", "tau": "LogNormal(0, 0.3)", "t": "Normal(mu, tau)"},
    "sampling_model": {"y": "Normal(t[row], se)"},
    "data": {"y": Y.tolist(), "se": SE.tolist()},
}


def effects_on_a_grid():
    """Weights over (tau, mu), and each effect's normal distribution given them."""
    tau, mu = np.exp(np.linspace(-1.8, 1.8, 41))[:, None, None], np.linspace(-2, 4, 61)[:, None]
    logs = stats.norm.logpdf(Y, mu, np.hypot(tau, SE)).sum(axis=-1, keepdims=True)
    weights = np.exp(logs + stats.norm.logpdf(mu, 0, 5) + stats.norm.logpdf(np.log(tau), 0, 0.3))
    variance = 1 / (tau**-2 + SE**-2)
    given = stats.norm(variance * (mu / tau**2 + Y / SE**2), np.sqrt(variance))
    return weights[..., 0] / weights.sum(), given


@pytest.mark.parametrize(("extreme", "sign"), [("max", 1), ("min", -1)])
def test_the_extreme_of_many_correlated_effects(extreme, sign):
    result = bayesspec.solve(META_ANALYSIS | {"define": {"top": f"{extreme}(t)"}})
    weights, given = effects_on_a_grid()
    x = np.linspace(-2, 9, 221)
    below = [given.cdf(at) if sign > 0 else given.sf(-at) for at in x]
    cdf = np.array([(weights * own.prod(axis=-1)).sum() for own in below])
    mean = x[-1] - integrate.simpson(cdf, x=x)
    sd = np.sqrt(x[-1] ** 2 - integrate.simpson(2 * x * cdf, x=x) - mean**2)
    top = result.posterior["top"]
    assert result.status == "ok" and top.error < 1e-3 * sd
    assert (top.mean, top.sd) == pytest.approx((sign * mean, sd), abs=top.error)
    end = top.upper if sign > 0 else top.lower
    reached = (weights * (given.cdf(end) if sign > 0 else given.sf(end)).prod(axis=-1)).sum()
    assert reached == pytest.approx(0.975, abs=0.06 * top.error / sd)


def test_the_spread_of_many_correlated_effects():
    event = {"report": {"probabilities": {"wide": "sd(t) > 1"}}}
    wide = bayesspec.solve(META_ANALYSIS | event).probabilities["wide"]
    weights, given = effects_on_a_grid()
    cells = RNG.choice(weights.size, 400_000, p=weights.ravel())
    means, sds = (own.reshape(-1, len(Y))[cells] for own in (given.mean(), given.std()))
    expected = np.mean(RNG.normal(means, sds).std(axis=1, ddof=1) > 1)
    assert wide.posterior == pytest.approx(expected, abs=wide.error + 3e-3)
    assert wide.error < 1e-2


@pytest.mark.parametrize("logit", ["a + 0.7 * b[row]", "(a - 0.7 * b[row]) * one"])
def test_an_intercept_far_from_its_prior_centre_moves_each_group_s_peak(logit):
    y, n = np.array([3, 9, 0, 14, 6]), np.array([20, 30, 8, 25, 40])
    result = bayesspec.solve(
        {
            "parameter_space": {"b": {"per": "row"}},
            "prior": {"a": "Normal(300, 200)", "b": "Normal(0, 1)"},
            "sampling_model": {"y": f"Binomial(n, logit={logit})"},
            "data": {"y": y.tolist(), "n": n.tolist(), "one": [1] * 5},
        }
    )
    a, b = np.linspace(-6, 4, 201), np.linspace(-9, 9, 181)
    chances = stats.binom.pmf(y, n, special.expit(a[:, None, None] + 0.7 * b[:, None]))
    weights = (0.1 * stats.norm.pdf(b) @ chances).prod(axis=1) * stats.norm.pdf(a, 300, 200)
    assert result.status == "ok"
    assert result.posterior["a"].mean == pytest.approx(weights @ a / weights.sum(), abs=1e-7)
    assert result.log_evidence == pytest.approx(np.log(0.05 * weights.sum()), abs=1e-6)


def test_logit_normal_groups_that_hardly_differ():
    """The funnel's neck holds much of the mass. The reference puts every effect on one fine line."""
    rng = np.random.default_rng(3)
    n = rng.integers(5, 60, 8)
    y = rng.binomial(n, 0.2)
    result = bayesspec.solve(
        {
            "parameter_space": {"b": {"per": "row"}},
            "prior": {"mu": "Normal(0, 3)", "tau": "HalfNormal(0.3)", "b": "Normal(mu, tau)"},
            "sampling_model": {"y": "Binomial(n, logit=b[row])"},
            "data": {"y": y.tolist(), "n": n.tolist()},
        }
    )
    b = np.arange(-6, 3, 0.005)
    likelihoods = stats.binom.pmf(y[:, None], n[:, None], special.expit(b))
    densities = np.zeros(likelihoods.shape)
    for tau in np.arange(0.01, 1.8, 0.02):
        totals = ndimage.gaussian_filter1d(likelihoods, tau / 0.005, truncate=7, mode="constant")
        weights = totals.prod(axis=0) * stats.norm.pdf(b, 0, 3) * stats.norm.pdf(tau, 0, 0.3)
        others = weights / np.maximum(totals, 1e-300)
        densities += likelihoods * ndimage.gaussian_filter1d(others, tau / 0.005, truncate=7)
    assert result.status == "ok"
    for k, density in enumerate(densities):
        summary = result.posterior[f"b[{k + 1}]"]
        pdf = interpolate.CubicSpline(b, density / density.sum() / 0.005)
        ends = np.array([summary.lower, summary.median, summary.upper])
        misses = (pdf.antiderivative()(ends) - [0.025, 0.5, 0.975]) / pdf(ends)
        assert np.abs(misses).max() < summary.error < 1e-4 * summary.sd
        assert abs(pdf(summary.mode, 1) / pdf(summary.mode, 2)) < 1e-3 * summary.sd


def test_a_prediction_far_narrower_than_the_lattice_s_steps():
    model = {
        "prior": {"a": "Cauchy(0, 2)", "s": "HalfNormal(1)"},
        "sampling_model": {"y": "StudentT(3, a, s)"},
        "data": {"y": Y[:8].tolist()},
        "report": {"predict": {"next": "Normal(a, 1e-4)"}},
    }
    result = bayesspec.solve(model)
    parameter, prediction = result.posterior["a"], result.predictions["next"]
    assert result.status == "ok"
    for field in ("lower", "median", "upper", "mode"):
        gap = getattr(prediction, field) - getattr(parameter, field)
        assert abs(gap) < (1e-3 if field == "mode" else 1e-4) * parameter.sd


def test_sampling_in_blocks_changes_no_digit(monkeypatch):
    spec = META_ANALYSIS | {"define": {"spread": "sd(t)"}, "solver": {"tolerance": 0.08}}
    whole = bayesspec.solve(spec).posterior["spread"]
    monkeypatch.setattr("bayesspec.posterior.cloud.MOST_HELD", 1000)
    assert bayesspec.solve(spec).posterior["spread"] == whole


def test_groups_with_the_same_data_each_get_their_own_kinds_summary():
    y = np.random.default_rng(3).integers(0, 5, 30)
    spec = {
        "parameter_space": {"a": {"per": "row"}},
        "prior": {"a": "Normal(-1, 1.5)"},
        "sampling_model": {"y": "Binomial(4, inv_logit(a[row]))"},
        "data": {"y": y.tolist()},
    }
    posterior, a = bayesspec.solve(spec).posterior, np.linspace(-12, 10, 2001)
    mass = stats.norm.pdf(a, -1, 1.5) * stats.binom.pmf(y[:, None], 4, special.expit(a))
    means = [posterior[f"a[{k + 1}]"].mean for k in range(30)]
    assert means == pytest.approx(mass @ a / mass.sum(axis=1), abs=1e-6)
