"""Lines, rough nodes, densities and modes."""

import numpy as np
import pytest
from grid.densities import LogGamma, elliptical, independent, log_normal, mixture, target
from scipy import stats
from scipy.special import logsumexp

from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.sinc import SincLines
from bayesspec.solvers.grid import find_modes, integrate


@pytest.mark.parametrize("count", [41, 300])
def test_sinc_lines_recover_normals(count):
    law = stats.norm(np.array([[0.5], [0.47]]) * count, [[2.0], [2.5]])
    lines = SincLines(7 * law.pdf(np.arange(count)))
    line, t = np.arange(2)[:, None], np.append(np.linspace(-1, count, 777), [-np.inf, np.inf])
    assert lines.cdf(line, t) == pytest.approx(law.cdf(t), abs=1e-8)
    assert lines.sf(line, t) == pytest.approx(law.sf(t), abs=1e-8)
    assert lines.pdf(line, t) == pytest.approx(law.pdf(t), abs=1e-8)


@pytest.mark.parametrize(
    "known", [elliptical(1), elliptical(3), mixture([0.3, 0.7], [[-4, 5], [6, -3]], [0.4, 0.5])]
)
def test_lines_along_the_last_axis_give_its_probabilities(known):
    last = len(known.target.names) - 1
    lines = integrate(known.target, None, None, 0).lines(last, 0)
    line = np.arange(len(lines.weights))
    low, high = (np.full(len(line), end) for end in lines.edges[[0, -1]])
    assert (lines.point(line, low)[:, :last] == lines.point(line, high)[:, :last]).all()
    for _ in range(60):
        middle = (low + high) / 2
        below = lines.point(line, middle)[:, last] < 0.4
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    probability = (lines.weights * lines.cdf(line, low)).sum()
    assert probability == pytest.approx(known.marginals[last].cdf(0.4), abs=1e-6)


def test_rough_nodes_give_an_orthant_probability():
    nodes = integrate(elliptical(5, mean=0).target, None, None, 0).rough_nodes(0)
    inside = (nodes.points[:, :2] > 0).all(axis=1)
    estimates = REPLICATES * (nodes.weights * inside).reshape(REPLICATES, -1).sum(axis=1)
    assert nodes.weights.reshape(REPLICATES, -1).sum(axis=1) == pytest.approx(1 / REPLICATES)
    assert estimates.mean() == pytest.approx(0.25 + np.arcsin(0.7) / (2 * np.pi), abs=1e-3)


@pytest.mark.parametrize(("d", "within"), [(1, 1e-8), (2, 1e-4), (6, 0.02)])
def test_the_pdf_is_accurate_and_has_one_peak(d, within):
    law = LogGamma(8)
    grid = integrate(independent(*[law] * d, logarithmic=True).target, None, None, 0)
    u = np.linspace(0.5, 3, 400)
    heights = grid.marginal(d - 1, 0).pdf(u)
    assert heights == pytest.approx(np.exp(law.logpdf(u)), abs=within)
    assert np.count_nonzero(np.diff(np.sign(np.diff(heights * np.exp(-u))))) == 1


@pytest.mark.parametrize("d", [1, 3])
def test_find_modes_gives_the_maximum_and_its_curvature(d):
    ((point, log, covariance),) = find_modes(independent(*[LogGamma(4)] * d).target)
    assert point == pytest.approx(np.log(4), abs=1e-5)
    assert log == pytest.approx(d * LogGamma(4).logpdf(np.log(4)))
    assert covariance == pytest.approx(np.eye(d) / 4, abs=1e-3)


def test_finds_every_relabelling_of_a_mixture():
    readings = np.random.default_rng(0).normal([-4, 0, 5], 1, (20, 3)).ravel()

    def log_density(*means):
        each = logsumexp(log_normal(readings, np.array(means)[..., None]), axis=0)
        return each.sum(axis=1) + log_normal(np.array(means), 0, 5).sum(axis=0)

    grid = integrate(target(log_density, 3, cost=5000), None, None, 0)
    for j in range(3):
        assert grid.marginal(j, 0).cdf(np.array([-2, 2.5])) == pytest.approx([1 / 3, 2 / 3], 1e-4)


def test_climbs_out_of_astronomically_low_density():
    def gumbel(x, y):
        z = x - 100
        return -z - np.exp(-z) + log_normal(y)

    grid = integrate(target(gumbel, 2), None, None, 0)
    assert grid.advice is None
    assert abs(grid.log_evidence) <= grid.evidence_error
