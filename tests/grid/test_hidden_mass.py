"""Mass that no start leads to, and group densities that are far from normal."""

import numpy as np
import pytest
from scipy import stats

from bayesspec.posterior.transforms import Bijection
from bayesspec.solvers.grid import Target, integrate
from bayesspec.solvers.groups import climb, pieces


def integrated(log_density, dimension, width, max_evaluations=None):
    starts = np.random.default_rng(1).uniform(-width, width, (96, dimension))
    names = tuple("abcdef"[:dimension])
    target = Target(names, log_density, starts, (False,) * dimension, np.empty(0), 200, True)
    return integrate(target, None, max_evaluations, 0)


def wave(points):
    """One true frequency, 2.5, among hundreds of false ones."""
    t = np.random.default_rng(2).uniform(0, 800, 40)
    misfit = ((np.sin(points[:, :1] * t) - np.sin(2.5 * t)) ** 2).sum(axis=1)
    return -5 * misfit - (points**2).sum(axis=1) / 18


@pytest.mark.parametrize("dimension", [1, 2])
def test_the_true_frequency_is_found(dimension):
    nodes = integrated(wave, dimension, 4).nodes(0)
    assert nodes.weights @ nodes.points[:, 0] == pytest.approx(2.5, abs=1e-5)


def test_peaks_that_outlast_the_budget_bring_advice():
    assert "more peaks" in integrated(wave, 1, 4, max_evaluations=2000).advice


def test_every_combination_of_separate_ambiguities_is_found():
    def log_density(x):
        return np.log(0.6 * stats.norm.pdf(x, -2, 0.2) + 0.4 * stats.norm.pdf(x, 1, 0.2)).sum(
            axis=1
        )

    assert integrated(log_density, 5, 3).log_evidence == pytest.approx(0, abs=1e-2)


def test_a_faint_wide_plateau_counts_in_the_variance():
    def log_density(x):
        both = np.logaddexp(stats.norm.logpdf(x[:, 0]), stats.norm.logpdf(x[:, 0], 0, 1e3) - 14)
        return both + stats.norm.logpdf(x[:, 1])

    nodes = integrated(log_density, 2, 2000).nodes(0)
    assert nodes.weights @ nodes.points[:, 0] ** 2 == pytest.approx(1 + 1e6 * np.exp(-14), rel=1e-3)


@pytest.mark.parametrize("family", [stats.laplace, stats.cauchy, stats.gumbel_l, stats.expon])
def test_pieces_integrate_corners_walls_and_long_tails(family):
    law = family(np.array([0.0, -40.0, 3e-6]), np.array([1.0, 300.0, 1e-8]))
    modes, scales = climb(law.logpdf, law.ppf(0.9), law.ppf(0.9) - law.ppf(0.6))
    knots, scales = np.stack([modes, law.args[0]]), np.stack([scales, np.full(3, np.inf)])
    found = pieces.integrate(law.logpdf, knots, scales, 1e-8)
    own, p = pieces.Piecewise(found, Bijection(None, None)), np.array([[0.01], [0.4], [0.99]])
    assert found.log_total == pytest.approx(np.zeros(3), abs=1e-10)
    assert own.cdf(law.ppf(p)) == pytest.approx(p + np.zeros(3), abs=1e-8)
    assert law.cdf(own.quantile(p)) == pytest.approx(p + np.zeros(3), abs=1e-8)
    assert own.logpdf(law.ppf(p)) == pytest.approx(law.logpdf(law.ppf(p)), abs=1e-5)
    assert own.variance() == pytest.approx(law.var(), rel=1e-8, abs=0, nan_ok=True)
