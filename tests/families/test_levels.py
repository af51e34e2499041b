"""The families with an axis of levels."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayesspec import families as f

P = np.array([[0.2, 0.3, 0.5], [0.0, 0.9, 0.1]])


def test_categorical_removes_its_axis():
    law = f.Categorical(P[:, None, :], values=[-1, 0.5, 4])
    x = np.array([-2, -1, 0, 0.5, 4, 5])
    assert_allclose(np.exp(law.logpdf(x)), [[0, 0.2, 0, 0.3, 0.5, 0], [0, 0, 0, 0.9, 0.1, 0]])
    assert_allclose(law.cdf(x), [[0, 0.2, 0.2, 0.5, 1, 1], [0, 0, 0, 0.9, 1, 1]])
    assert_allclose(law.sf(x), 1 - law.cdf(x))
    assert_array_equal(law.quantile(np.array([0, 0.5, 0.9])), [[-1, 0.5, 4], [0.5, 0.5, 0.5]])
    assert_allclose(law.mean()[:, 0], P @ law.values)
    assert_allclose(law.variance()[:, 0], P @ law.values**2 - (P @ law.values) ** 2)
    assert_array_equal(law.mode()[:, 0], [4, 0.5])


def test_probabilities_must_sum_to_one():
    law = f.Categorical([[0.5, 0.5], [0.5, 0.6], [1.5, -0.5]])
    assert_allclose(law.logpdf(0), [np.log(0.5), -np.inf, -np.inf])
    [(broken, message)] = law.invalid()
    assert list(broken) == [False, True, False]
    assert message == "p must sum to 1"


def test_multinomial_and_dirichlet_agree_with_scipy():
    counts, shares, concentration = np.array([0, 4, 3]), np.array([0.1, 0.6, 0.3]), [0.5, 2, 7]
    assert_allclose(f.Multinomial(7, P).logpdf(counts), stats.multinomial.logpmf(counts, 7, P))
    assert f.Multinomial(8, P[0]).logpdf(counts) == -np.inf
    law = f.Dirichlet(concentration)
    assert_allclose(law.logpdf(shares), stats.dirichlet.logpdf(shares, concentration))
    assert_allclose(law.variance(), stats.dirichlet.var(concentration))
    assert law.logpdf(shares / 2) == -np.inf


def test_two_huge_levels_are_a_binomial_and_a_beta():
    counts = np.array([2.5e8 + 9000, 7.5e8 - 9000, 0])
    found = f.Multinomial(1e9, [0.25, 0.75, 0]).logpdf(counts)
    assert_allclose(found, f.Binomial(1e9, 0.25).logpdf(counts[0]), atol=1e-12, rtol=0)
    x = 0.25 + 2.0**-22
    found = f.Dirichlet([1e12, 3e12]).logpdf(np.array([x, 1 - x]))
    assert_allclose(found, f.Beta(1e12, 3e12).logpdf(x), atol=1e-12, rtol=0)
