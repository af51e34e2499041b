"""Ratios of normal forms, against an integral over the denominator."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats
from solving import solved


def ratio_cdf(x, means, covariance):
    (top, bottom), sd = means, np.sqrt(covariance[1, 1])
    slope = covariance[0, 1] / sd**2
    left = np.sqrt(covariance[0, 0] - slope * covariance[0, 1])

    def term(d):
        z = np.sign(d) * (x * d - top - slope * (d - bottom)) / left
        return stats.norm.cdf(z) * stats.norm.pdf(d, bottom, sd)

    ends = np.unique(
        [bottom - 9 * sd, np.clip(0, bottom - 9 * sd, bottom + 9 * sd), bottom + 9 * sd]
    )
    return sum(integrate.quad(term, *own, epsabs=1e-13)[0] for own in pairwise(ends))


@pytest.mark.parametrize(("a", "b"), [(0, 0), (3, 0.5), (-2, -1), (0, 40), (1e3, -7), (2, 0)])
def test_a_ratio_of_correlated_normals(a, b):
    found = solved(f"""
prior: {{a: "Normal({a}, 2)", b: "Normal({b}, 1)"}}
define: {{g: (a + b) / (3 * b)}}
""").posterior["g"]
    law = (a + b, 3 * b), np.array([[5.0, 3], [3, 9]])
    reached = [ratio_cdf(x, *law) for x in (found.lower, found.median, found.upper)]
    assert reached == pytest.approx([0.025, 0.5, 0.975], abs=1e-9)
    assert found.mean is None
    inside = sum(ratio_cdf(high, *law) - ratio_cdf(low, *law) for low, high in found.hdi)
    assert inside == pytest.approx(0.95, abs=1e-6)


def test_the_long_run_mean_of_an_autoregression():
    y = np.array([2.0, 2.3, 2.1, 2.6, 2.9, 2.4, 2.2, 1.7, 2.0, 2.5, 2.8, 2.6, 2.1, 2.2])
    found = solved(f"""
prior: {{a: Flat(), b: Flat(), s: LogFlat()}}
define: {{level: a / (1 - b)}}
sampling_model: {{y: "Normal(a + b * lag(y, 1), s)"}}
data: {{y: {y.tolist()}}}
""").posterior["level"]
    design = np.column_stack([np.ones(13), y[:-1]])
    (a, b), (squares,) = np.linalg.lstsq(design, y[1:])[:2]
    shape = np.linalg.inv(design.T @ design) * [[1, -1], [-1, 1]]
    log_precision = np.linspace(-4, 3, 50) + np.log(11 / squares)
    weights = np.exp(5.5 * log_precision - squares / 2 * np.exp(log_precision))
    given = [ratio_cdf(found.upper, (a, 1 - b), shape / np.exp(own)) for own in log_precision]
    assert np.average(given, weights=weights) == pytest.approx(0.975, abs=1e-7)


def test_a_ratio_of_two_groups_effects_keeps_what_they_share():
    found = solved("""
parameter_space: {t: {per: row}}
prior: {mu: "Normal(3, 2)", t: "Normal(mu, 1)"}
define: {g: "t[1] / (t[1] + t[2])"}
sampling_model: {y: "Normal(t[row], 1)"}
data: {y: [1, 4, 2, 3, 5, 2]}
""").posterior["g"]
    before = 4 + np.eye(6)
    after = np.linalg.inv(np.linalg.inv(before) + np.eye(6))
    means = 3 + after @ (np.array([1, 4, 2, 3, 5, 2]) - 3)
    forms = np.array([[1, 0], [1, 1]])
    law = forms @ means[:2], forms @ after[:2, :2] @ forms.T
    assert ratio_cdf(found.lower, *law) == pytest.approx(0.025, abs=1e-9)
