"""Mixture, Censored, Power, and the quantile search behind them."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayesspec import families as f

P = np.array([1e-200, 1e-5, 0.2, 0.31, 0.9])


def test_a_continuous_mixture():
    law = f.Mixture([0.3, 0.7], [f.Normal(-20, 1), f.Normal(5, 3)])
    x = np.array([-21.0, -8, 6])
    assert_allclose(
        np.exp(law.logpdf(x)), 0.3 * stats.norm.pdf(x, -20) + 0.7 * stats.norm.pdf(x, 5, 3)
    )
    assert_allclose(law.cdf(law.quantile(P)), P, rtol=1e-11)
    assert_allclose(law.sf(law.quantile(1 - P, P)), P, rtol=1e-11)
    assert_allclose([law.mean(), law.variance()], [-2.5, 0.3 + 6.3 + 0.21 * 625])
    assert law.describe()["components"][1] == {"family": "Normal", "mean": 5, "sd": 3}


def test_at_a_point_mass_only_discrete_components_count():
    slab = f.Mixture([0.3, 0.7], [f.Fixed(0), f.Normal(0, 1)])
    assert not slab.discrete
    assert_allclose(np.exp(slab.logpdf(np.array([0, 1]))), [0.3, 0.7 * stats.norm.pdf(1)])
    assert_array_equal(slab.quantile(np.array([0.351, 0.5, 0.65])), 0)
    nested = f.Mixture([0.5, 0.1, 0.4], [slab, f.Fixed(0), f.Cauchy(0, 1)])
    assert_allclose(nested.atoms(), [(0, 0.25)])
    assert_allclose(nested.logpdf(0), np.log(0.25))
    inflated = f.Mixture([0.3, 0.7], [f.Fixed(0), f.Poisson(2)])
    assert inflated.discrete
    assert_allclose(inflated.logpdf(0), np.log(0.3 + 0.7 * np.exp(-2)))
    assert_array_equal(inflated.quantile(inflated.cdf(np.arange(6.0))), np.arange(6))


def test_a_component_without_weight_may_be_invalid():
    weight = np.array([0, 0.5])
    law = f.Mixture([weight, 1 - weight], [f.Uniform(3, 1), f.Normal(0, 1)])
    assert_allclose(law.logpdf(1)[0], stats.norm.logpdf(1))
    assert_allclose([law.mean()[0], law.quantile(0.1)[0]], [0, stats.norm.ppf(0.1)])
    assert_array_equal(np.any([broken for broken, _ in law.invalid()], axis=0), [0, 1])
    assert_allclose(f.Truncated(law, lower=0).mean()[0], np.sqrt(2 / np.pi))


@pytest.mark.parametrize("weights", [(0.5, 0.6), (-0.5, 1.5), (np.nan, 1)])
def test_invalid_weights_give_no_density(weights):
    assert f.Mixture(weights, [f.Normal(0, 1), f.Normal(1, 1)]).logpdf(0) == -np.inf


def test_censoring_row_by_row():
    until = [np.nan, np.nan, np.nan, 4, np.nan]
    flags = {"right": [0, 1, 0, 0, 1], "left": [0, 0, 1, 0, 1], "until": until}
    x, wait, count = np.full(5, 2.0), stats.expon(scale=2), stats.poisson(3)
    assert_allclose(
        np.exp(f.Censored(f.Exponential(0.5), **flags).logpdf(x)),
        [wait.pdf(2), wait.sf(2), wait.cdf(2), wait.cdf(4) - wait.cdf(2), 0],
    )
    assert_allclose(
        np.exp(f.Censored(f.Poisson(3), **flags).logpdf(x)),
        [count.pmf(2), count.sf(1), count.cdf(2), count.pmf([2, 3, 4]).sum(), 0],
    )


def test_censoring_far_in_a_tail():
    found = f.Censored(f.Normal(0, 1), until=61).logpdf(60)
    assert_allclose(found, float(mp.log(mp.ncdf(-60) - mp.ncdf(-61))), rtol=1e-14)
    assert_allclose(f.Censored(f.Gamma(2, 1), right=1).logpdf(5000), np.log(5001) - 5000)


@pytest.mark.parametrize(
    "law", [f.Power(f.Gamma(3, 0.5), 0.5), f.Power(f.InverseGamma(3, 0.5), -0.5)]
)
def test_the_root_of_a_chi_square(law):
    oracle, x = stats.chi(6), np.array([-1, 0.3, 2, 9])
    for method in ("logpdf", "cdf", "sf"):
        assert_allclose(getattr(law, method)(x), getattr(oracle, method)(x), rtol=1e-12)
    assert_allclose(law.quantile(P), oracle.ppf(P), rtol=1e-12)
    assert_allclose([law.mean(), law.variance(), law.mode()], [*oracle.stats(), np.sqrt(5)])


@pytest.mark.parametrize("shape", [1.2, 4, 30, 1e12])
def test_moments_of_an_sd(shape):
    first, second = (
        mp.gamma(mp.mpf(shape) - k / 2) / mp.gamma(shape) * mp.sqrt(3) ** k for k in (1, 2)
    )
    expected = [float(first), float(second - first**2)]
    law = f.Power(f.Gamma(shape, 3), -0.5)
    assert_allclose([law.mean(), law.variance()], expected, rtol=1e-12)
    if shape < 100:
        integrated = f.Power(f.Truncated(f.Gamma(shape, 3), lower=0), -0.5)
        assert_allclose([integrated.mean(), integrated.variance()], expected, rtol=1e-10)


def test_a_power_can_lose_its_moments():
    for base in (f.Gamma(0.8, 1), f.Truncated(f.Gamma(0.8, 1), upper=3)):
        law = f.Power(base, -0.5)
        assert np.isfinite(law.mean())
        assert np.isnan(law.variance())


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("with_density", [False, True])
def test_the_search_needs_no_scale(scale, with_density):
    law = f.Logistic(scale, scale)
    logpdf = law.logpdf if with_density else None
    found = f.solve_quantile(law.logcdf, law.logsf, P, None, law.support(), logpdf=logpdf)
    assert_allclose(found, law.quantile(P), rtol=1e-11)
