"""Shapes, counts and tails at which the textbook formulas fail."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayesspec import families as f
from bayesspec.families import StudentT

SHAPES = np.array([1e-300, 1e-20, 1e-3, 0.5, 1, 7, 1e5, 1e12, 1e20, 1e300])


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lambda: f.Gamma(2.5, 1).logsf(5000), lambda: mp.gammainc(2.5, 5000, regularized=True)),
        (lambda: f.Gamma(500, 1).logcdf(3), lambda: mp.gammainc(500, 0, 3, regularized=True)),
        (lambda: f.Poisson(2).logsf(400), lambda: mp.gammainc(401, 0, 2, regularized=True)),
        (lambda: f.Beta(900, 3.5).logcdf(0.1), lambda: mp.betainc(900, 3.5, 0, 0.1, True)),
        (lambda: f.Beta(40, 5000).logsf(0.5), lambda: mp.betainc(5000, 40, 0, 0.5, True)),
        (
            lambda: np.log(f.Beta(38.5, 1180).sf(0.465)),
            lambda: mp.betainc(1180, 38.5, 0, 0.535, True),
        ),
        (lambda: f.Binomial(5000, 0.5).logcdf(1), lambda: 5001 / mp.mpf(2) ** 5000),
        (lambda: f.Binomial(3, logit=-2000).logsf(0), lambda: 3 * mp.exp(-2000)),
        (lambda: f.StudentT(4, 0, 1).logsf(1e200), lambda: 3 / mp.mpf(1e200) ** 4),
        (lambda: f.Weibull(50, 1).logcdf(1e-20), lambda: mp.mpf(1e-20) ** 50),
        (lambda: f.BetaBinomial(900, 1e4, 1).logcdf(0), lambda: 1 / mp.binomial(10900, 900)),
    ],
)
def test_log_tails_outlast_underflow(found, expected):
    assert_allclose(found(), float(mp.log(expected())), rtol=1e-13)


@pytest.mark.parametrize("sds", [-30, -5, -3.9, 3.9, 5, 30])
def test_tails_of_huge_shapes(sds):
    def check(law, log_kernel):
        sd = float(np.sqrt(law.variance()))
        x = float(law.mean()) + sds * sd
        height = log_kernel(mp.mpf(x))
        step = np.sign(sds) * sd / abs(sds)
        relative = lambda u: mp.exp(log_kernel(x + step * u) - height)  # noqa: E731
        with mp.workdps(30):
            area = abs(step) * mp.quad(relative, [0, 8, 45], method="gauss-legendre")
        found = law.logcdf(x) if sds < 0 else law.logsf(x)
        assert_allclose(found, law.logpdf(x) + float(mp.log(area)), atol=1e-10, rtol=0)

    check(f.Gamma(1e10, 1), lambda x: (1e10 - 1) * mp.log(x) - x)
    check(f.Beta(1e9, 3e9), lambda x: (1e9 - 1) * mp.log(x) + (3e9 - 1) * mp.log(1 - x))


@pytest.mark.parametrize(
    "law",
    [
        f.Beta(SHAPES[:, None, None], SHAPES[:, None]),
        f.Gamma(SHAPES[:, None], 1),
        f.InverseGamma(SHAPES[:, None], 1),
        f.StudentT(SHAPES[:, None], 0, 1),
        f.Weibull(SHAPES[:, None], 1),
    ],
    ids=lambda law: type(law).__name__,
)
def test_any_shape_gives_ordered_numbers(law):
    quantiles = law.quantile(np.array([1e-300, 0.01, 0.4, 0.6, 0.99]))
    assert np.all(
        quantiles[..., 1:]
        >= quantiles[..., :-1] - 1e-13 * np.minimum(np.abs(quantiles[..., :-1]), 1e308)
    )
    x = np.array([1e-200, 0.1, 0.5, 0.9])
    assert_allclose(law.cdf(x) + law.sf(x), 1, rtol=1e-12)
    assert_allclose(np.logaddexp(law.logcdf(x), law.logsf(x)), 0, atol=1e-12)
    assert np.all(law.logpdf(x) < np.inf)


def test_densities_at_the_most_extreme_shapes():
    with mp.workdps(350):
        for a, b in itertools.product([1e-300, 2, 1e300], repeat=2):
            x, (big_a, big_b) = 0.5, map(mp.mpf, (a, b))
            log_norm = mp.loggamma(big_a) + mp.loggamma(big_b) - mp.loggamma(big_a + big_b)
            expected = (big_a + big_b - 2) * mp.log(x) - log_norm
            assert_allclose(f.Beta(a, b).logpdf(x), float(expected), rtol=1e-13)
    assert_allclose(f.Gamma(1e300, 1).logpdf(1e300), -np.log(2 * np.pi * 1e300) / 2)


def test_random_beta_quantiles_are_verified():
    rng = np.random.default_rng(1)
    a, b = 10 ** rng.uniform(-1, 7, (2, 5000))
    p = rng.uniform(size=5000)
    x = f.Beta(a, b).quantile(p)
    assert np.all(special.betainc(a, b, x * (1 - 1e-13)) <= p + 1e-13)
    assert np.all(special.betainc(a, b, np.minimum(x * (1 + 1e-13), 1)) >= p - 1e-13)


def test_evidence_by_bayes_rule_with_a_billion_trials():
    n, k = 1e9, 3e8
    x = f.Beta(k + 1, n - k + 1).quantile(np.array([0.01, 0.5, 0.99]))
    log_evidence = f.Binomial(n, x).logpdf(k) - f.Beta(k + 1, n - k + 1).logpdf(x)
    assert_allclose(log_evidence, -np.log(n + 1), atol=1e-12, rtol=0)
    assert_allclose(f.BetaBinomial(n, 1, 1).logpdf(k), -np.log(n + 1), atol=1e-12, rtol=0)


def test_summed_tails_of_a_billion_trials():
    n, k = 1e9, np.array([0, 1500, 3000, 4e8, 1e9 - 2])
    cdf = (k + 1) * (k + 2) / ((n + 1) * (n + 2))
    assert_allclose(f.BetaBinomial(n, 2, 1).cdf(k), cdf, rtol=1e-11)
    assert_allclose(f.BetaBinomial(n, 1, 2).sf(n - k - 1), cdf, rtol=1e-11)
    urn = f.Hypergeometric(1e9, 5e8, 1e8 + 1)
    assert_allclose(urn.cdf(5e7), 0.5, rtol=1e-11)
    assert urn.quantile(0.5) == 5e7


def test_other_forms_agree_with_the_main_one():
    x = np.arange(-1.0, 12)
    for other, main in [
        (f.Bernoulli(logit=-0.4), f.Bernoulli(special.expit(-0.4))),
        (f.Binomial(9, logit=1.2), f.Binomial(9, special.expit(1.2))),
        (f.NegativeBinomial(mean=6, dispersion=2), f.NegativeBinomial(2, 0.25)),
    ]:
        for method in ("logpdf", "cdf", "sf"):
            assert_allclose(getattr(other, method)(x), getattr(main, method)(x), rtol=1e-13)
        assert_allclose([other.mean(), other.variance()], [main.mean(), main.variance()])


def test_a_logit_keeps_what_a_probability_would_round_away():
    assert_allclose(f.Bernoulli(logit=800).logpdf(np.array([0, 1])), [-800, 0])
    assert_allclose(f.Binomial(3, logit=40).logpdf(np.array([0, 3])), [-120, -3 * np.exp(-40)])
    nearly_poisson = f.NegativeBinomial(mean=3, dispersion=1e18)
    assert_allclose(nearly_poisson.logpdf(5), stats.poisson.logpmf(5, 3), rtol=1e-13)


@pytest.mark.parametrize(
    ("law", "value"),
    [
        (f.Bernoulli(0), 0), (f.Bernoulli(logit=np.inf), 1), (f.Binomial(5, 1), 5),
        (f.Binomial(5, 0), 0), (f.Binomial(0, 0.3), 0), (f.Poisson(0), 0), (f.Geometric(1, 1), 1),
        (f.NegativeBinomial(2, 1), 0), (f.NegativeBinomial(mean=0, dispersion=2), 0),
        (f.Hypergeometric(5, 2, 5), 2), (f.Hypergeometric(0, 0, 0), 0),
        (f.DiscreteUniform(3, 3), 3), (f.Fixed(0.25), 0.25),
    ],
)  # fmt: skip
def test_certain_outcomes(law, value):
    x = value + np.array([-1.0, 0, 1])
    assert_allclose(law.logpdf(x), [-np.inf, 0, -np.inf], atol=1e-15)
    assert_allclose(law.cdf(x), [0, 1, 1])
    assert_array_equal(law.quantile(np.array([0.01, 0.99])), value)
    assert (law.mean(), law.variance()) == (value, 0)


def test_densities_at_and_near_the_ends():
    assert_allclose(f.Beta([0.5, 1, 2], 3).logpdf(0), [np.inf, np.log(3), -np.inf])
    assert_allclose(f.Gamma([0.5, 1, 2], 3).logpdf(0), [np.inf, np.log(3), -np.inf])
    found = f.Beta(0.01, 0.01).logpdf_near_ends(np.array(1.0), np.array(0.0), np.array(-5000.0))
    assert_allclose(found, 0.99 * 5000 - special.betaln(0.01, 0.01))
    at_zero = np.array(0.0), np.array(-5000.0), np.array(np.inf)
    gamma = 0.99 * 5000 - special.gammaln(0.01)
    assert_allclose(f.Gamma(0.01, 1).logpdf_near_ends(*at_zero), gamma)
    assert_allclose(f.LogFlat().logpdf_near_ends(*at_zero), 5000)
    cut = f.Truncated(f.Gamma(0.01, 1), upper=2)
    assert_allclose(cut.logpdf_near_ends(*at_zero), gamma - cut.log_mass())
    mixed = f.Mixture([0.5, 0.5], [f.Gamma(0.01, 1), f.Uniform(1, 2)])
    assert_allclose(mixed.logpdf_near_ends(*at_zero), gamma + np.log(0.5))


def test_a_student_density_has_the_same_digits_beside_a_lighter_tail():
    x = np.linspace(-1, 1, 201)[:, None]
    together = StudentT([5.0, 100.0], 0, 1).logpdf(x)
    for k, df in enumerate([5.0, 100.0]):
        assert np.array_equal(together[:, k], StudentT([df], 0, 1).logpdf(x)[:, 0])
