"""A count for each group, against sums over far more values than matter."""

import numpy as np
import pytest
from scipy import special, stats
from solving import refusal, solved

N = np.arange(600.0)[:, None]


def spec(priors, model, y):
    return f"""
parameter_space: {{N: {{per: row}}}}
prior: {{{priors}}}
sampling_model: {{y: "{model}"}}
data: {{y: {y}}}
"""


@pytest.mark.parametrize(
    ("prior", "model", "far", "log"),
    [
        (3, "Normal(N[row], 1)", 60, lambda y: stats.norm.logpdf(y, N)),
        (300, "Normal(N[row], 1)", 20, lambda y: stats.norm.logpdf(y, N)),
        (3, "Binomial(N[row], 0.5)", 90, lambda y: stats.binom.logpmf(y, N, 0.5)),
    ],
)
def test_data_may_pull_a_count_far_from_its_prior(prior, model, far, log):
    y = [2] * 11 + [far]
    result = solved(spec(f"N: Poisson({prior})", model, y))
    terms = stats.poisson.logpmf(N, prior) + log(np.array(y))
    means = (N * special.softmax(terms, axis=0)).sum(axis=0)
    assert [own.mean for own in result.posterior.values()] == pytest.approx(means, abs=1e-8)
    assert result.log_evidence == pytest.approx(special.logsumexp(terms, axis=0).sum(), abs=1e-8)


def test_counts_under_an_unknown_rate_are_thinned_poissons():
    y = [2, 3, 1, 2, 4, 2, 0, 2, 3, 2, 2, 60]
    priors = 'rate: "Gamma(2, rate=0.1)", N: Poisson(rate)'
    posterior = solved(spec(priors, "Binomial(N[row], 0.25)", y)).posterior
    rate = stats.gamma(2 + sum(y), scale=1 / (0.1 + len(y) / 4))
    assert posterior["rate"].upper == pytest.approx(rate.ppf(0.975), abs=1e-6)
    assert posterior["N[12]"].mean == pytest.approx(60 + 0.75 * rate.mean(), abs=1e-6)
    variance = 0.75 * rate.mean() + 0.75**2 * rate.var()
    assert posterior["N[12]"].sd == pytest.approx(np.sqrt(variance), abs=1e-6)


def test_a_distant_atom_takes_no_room():
    prior = 'N: "Mixture([0.5, 0.5], [Fixed(1000000), Poisson(3)])"'
    chances = (stats.poisson.pmf(N, 3) * stats.poisson.pmf(2, N)).ravel()
    found = solved(spec(prior, "Poisson(N[row])", [2] * 12)).posterior["N[1]"]
    assert found.mean == pytest.approx(N.ravel() @ chances / chances.sum(), abs=1e-9)


def test_too_long_a_range_and_impossible_data_are_told_apart():
    far = refusal(spec("N: Poisson(3)", "Binomial(N[row], 0.5)", [2] * 11 + [50_000]))
    assert (far.code, far.path) == ("limit", "prior.N")
    never = refusal(spec("N: Poisson(3)", "Binomial(N[row], 0)", [2] * 12))
    assert never.code == "impossible_data"


def miscounted(per):
    """A reading is in the right unit, or in one `per` times as large."""
    text = f"Mixture([0.5, 0.5], [Normal(N[row], 1), Normal(N[row] / {per}, 0.1)])"
    normal = stats.norm.logpdf
    return text, lambda y, n: np.logaddexp(normal(y, n), normal(y, n / per, 0.1)) - np.log(2)


@pytest.mark.parametrize(
    ("prior", "per", "y", "law"),
    [
        ("Poisson(3)", 0.005, 206, stats.poisson(3)),
        ("Poisson(400)", 0.4, 625.9, stats.poisson(400)),
        ("Poisson(400)", 0.01, 100, stats.poisson(400)),
        ("Geometric(0.1, start=0)", 0.001, 1001.5, stats.geom(0.1, -1)),
    ],
)
def test_a_second_peak_on_either_side_counts(prior, per, y, law):
    model, log_density = miscounted(per)
    ys, n = y + np.arange(12) / 100, np.arange(9000.0)[:, None]
    result = solved(spec(f'N: "{prior}"', model, ys.tolist()))
    terms = law.logpmf(n) + log_density(ys, n)
    means = (n * special.softmax(terms, axis=0)).sum(axis=0)
    assert [own.mean for own in result.posterior.values()] == pytest.approx(means, abs=1e-7)
    assert result.log_evidence == pytest.approx(special.logsumexp(terms, axis=0).sum(), abs=1e-8)


@pytest.mark.parametrize("is_geometric", [False, True])
def test_second_peaks_under_an_unknown_mean(is_geometric):
    model, log_density = miscounted(60)
    y = np.array([5.0] * 6 + [5.2] * 6)
    prior = "Geometric(1 / (1 + m), start=0)" if is_geometric else "Poisson(m)"
    result = solved(spec(f'm: "LogNormal(3, 2)", N: "{prior}"', model, y.tolist()))
    m = np.exp(u := np.linspace(-2, 11, 4000))
    counts = stats.geom(1 / (1 + m), -1) if is_geometric else stats.poisson(m)
    terms = stats.norm.pdf(u, 3, 2) * (np.exp(log_density(y, N)).T @ counts.pmf(N)).prod(axis=0)
    assert result.log_evidence == pytest.approx(np.log(np.trapezoid(terms, u)), abs=1e-6)
    assert result.posterior["m"].mean == pytest.approx(m @ terms / terms.sum(), rel=1e-6)


def test_a_second_peak_out_of_reach_is_refused():
    priors = 'm: "LogNormal(3, 6)", N: "Geometric(1 / (1 + m), start=0)"'
    model = "Mixture([0.5, 0.5], [Normal(N[row], 1), Normal(N[row] / 1e4, 0.1)])"
    assert refusal(spec(priors, model, [5] * 11 + [3000])).code == "limit"
