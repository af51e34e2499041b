"""The evidence of groups that share a prior, from ordinary strengths to absurd ones."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import bayesspec
from bayesspec.solvers.conjugate.kernels import BetaKernel, GammaKernel
from bayesspec.solvers.conjugate.pooled import Pool

FIRST, SECOND = np.array([0, 3, 3, 40, 2.5]), np.array([7, 0, 12, 900, 1.0])


@pytest.mark.parametrize("a", [1e-8, 0.7, 199, 201, 1e7, 1e40])
@pytest.mark.parametrize("b", [0.01, 30, 1e9, 1e41])
def test_the_sums_against_mpmath(a, b):
    with mpmath.workdps(90):
        p, q, gamma = mpmath.mpf(a), mpmath.mpf(b), mpmath.loggamma
        pairs = [(mpmath.mpf(s), mpmath.mpf(f)) for s, f in zip(FIRST, SECOND, strict=True)]
        beta = sum(mpmath.log(mpmath.beta(p + s, q + f) / mpmath.beta(p, q)) for s, f in pairs)
        rate = sum(
            gamma(p + s) - gamma(p) + p * mpmath.log(q) - (p + s) * mpmath.log(q + t)
            for s, t in pairs
        )
    for kernel, expected in ((BetaKernel(), beta), (GammaKernel(1.0), rate)):
        found = Pool(kernel, FIRST, SECOND).log_mean((np.array([a]), np.array([b])))
        assert found.item() == pytest.approx(float(expected), rel=1e-12, abs=1e-10)


@pytest.mark.parametrize("strength", ["kappa", "kappa * one"])
def test_a_huge_strength_makes_no_false_mode(strength):
    rng = np.random.default_rng(1)
    y = rng.binomial(200, rng.beta(3, 30, 1500))
    result = bayesspec.solve(
        {
            "parameter_space": {"theta": {"per": "row"}},
            "prior": {"kappa": "LogNormal(3, 8)", "theta": f"Beta(mean=0.09, strength={strength})"},
            "sampling_model": {"y": "Binomial(200, theta[row])"},
            "data": {"y": y.tolist(), "one": (1 + 1e-12 * rng.random(1500)).tolist()},
        }
    )
    kappa = np.exp(np.linspace(3, 4, 401))
    logs = stats.betabinom.logpmf(y[:, None], 200, 0.09 * kappa, 0.91 * kappa).sum(axis=0)
    weights = np.exp(logs - logs.max()) * stats.norm.pdf(np.log(kappa), 3, 8)
    assert result.status == "ok"
    assert result.posterior["kappa"].mean == pytest.approx(
        weights @ kappa / weights.sum(), rel=1e-7
    )
    assert result.log_evidence == pytest.approx(logs.max() + np.log(weights.sum() / 400), abs=1e-6)


@pytest.mark.parametrize(("groups", "spread"), [(40, 0.3), (60, 2.0), (250, 1.0)])
def test_effects_over_a_lattice_with_and_without_a_funnel(groups, spread):
    rng = np.random.default_rng(8)
    se = rng.uniform(0.5, 3, groups)
    y = rng.normal(1, np.hypot(spread, se))
    result = bayesspec.solve(
        {
            "parameter_space": {"t": {"per": "row"}},
            "prior": {"mu": "StudentT(4, 0, 5)", "tau": "HalfCauchy(5)", "t": "Normal(mu, tau)"},
            "sampling_model": {"y": "Normal(t[row], se)"},
            "data": {"y": y.tolist(), "se": se.tolist()},
        }
    )
    tau, mu = np.exp(np.linspace(-14, 1.8, 317))[:, None], np.linspace(-1.5, 3.5, 4001)
    v = tau[..., None] ** 2 + se**2
    squares = (np.log(v) + y**2 / v).sum(-1) - 2 * mu * (y / v).sum(-1) + mu**2 * (1 / v).sum(-1)
    logs = -squares / 2 + np.log(tau) - np.log1p(tau**2 / 25) + stats.t.logpdf(mu, 4, 0, 5)
    weights = np.exp(logs - logs.max())
    assert result.status == "ok"
    for k in range(4):
        summary, variance = result.posterior[f"t[{k + 1}]"], 1 / (tau**-2 + se[k] ** -2)
        given = stats.norm(variance * (mu / tau**2 + y[k] / se[k] ** 2), np.sqrt(variance))
        for x, share in ((summary.median, 0.5), (summary.upper, 0.975)):
            off = np.average(given.cdf(x), weights=weights) - share
            miss = abs(off) / np.average(given.pdf(x), weights=weights)
            assert miss < summary.error < 1e-4 * summary.sd
        edges = summary.mode + summary.sd * np.array([-0.15, -0.05, 0.05, 0.15])
        left, here, right = np.diff([np.average(given.cdf(x), weights=weights) for x in edges])
        assert abs(0.05 * (right - left) / (2 * here - left - right)) < 0.004  # a vertex, in sds
