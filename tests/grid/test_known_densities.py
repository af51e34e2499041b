"""Every method against closed forms: accurate, and no worse than it says."""

import numpy as np
import pytest
from grid.densities import LogGamma, banana, elliptical, funnel, independent, mixture
from scipy import stats

from bayesspec.solvers.grid import integrate

TWO_MODES = [[-4, 5, 1, 1, 1], [6, -3, 0, 0, 0]]
CASES = {
    "panels": {
        "narrow and far": lambda: independent(stats.norm(1.4e6, 0.1)),
        "tiny": lambda: independent(stats.norm(3e-9, 1e-10)),
        "huge": lambda: independent(stats.t(5, 3e12, 1e9)),
        "barely a variance": lambda: independent(stats.t(2.5)),
        "long log tail": lambda: independent(LogGamma(0.01), logarithmic=True),
        "costly": lambda: independent(LogGamma(3), logarithmic=True, cost=1e7),
        "known corner": lambda: independent(stats.laplace(0.3), kinks=[0.3]),
        "unknown corner": lambda: independent(stats.laplace(0.3)),
        "unknown walls": lambda: independent(stats.uniform(0.1, 2)),
        "pole": lambda: independent(stats.gamma(0.5)),
        "two modes": lambda: mixture([0.3, 0.7], [[-40], [60]], [0.01, 0.5], spread=30),
    },
    "lattice": {
        "normal": lambda: elliptical(3),
        "scales": lambda: elliptical(2, correlation=0.999, mean=[1e9, 3e-9], sd=[1e3, 1e-10]),
        "student": lambda: elliptical(2, df=3),
        "long log tail": lambda: independent(LogGamma(0.01), LogGamma(3), logarithmic=True),
        "thin banana": lambda: banana(2, bend=1, width=0.05),
        "funnel": lambda: funnel(2, sd=0.8),
        "corner": lambda: independent(stats.laplace(0.3), stats.norm()),
        "close modes": lambda: mixture([0.3, 0.7], [[-1, 2], [2, -1]], [0.5, 1]),
        "distant modes": lambda: mixture([0.3, 0.7], [[-4, 5], [6, -3]], [0.1, 0.3]),
    },
    "sobol": {
        "normal": lambda: elliptical(25),
        "skewed": lambda: independent(*map(LogGamma, range(3, 9)), logarithmic=True),
        "funnel": lambda: funnel(8, sd=0.5),
        "two modes": lambda: mixture([0.3, 0.7], TWO_MODES, [0.3, 0.5]),
    },
}


@pytest.mark.parametrize(("method", "name"), [(m, name) for m in CASES for name in CASES[m]])
def test_meets_its_tolerance_and_its_stated_errors(method, name):
    known = CASES[method][name]()
    grid = integrate(known.target, None, None, seed=0)
    assert (grid.method, grid.advice) == (method, None)
    assert grid.error <= grid.tolerance
    assert abs(grid.log_evidence) <= grid.evidence_error

    wide, exists = grid.widened(np.square)
    nodes = wide.nodes(0)
    assert exists.all()
    covered = []
    for j, law in known.marginals.items():
        mean = np.average(nodes.points[:, j], weights=nodes.weights)
        sd = np.average((nodes.points[:, j] - mean) ** 2, weights=nodes.weights) ** 0.5
        assert [mean, sd] == pytest.approx(
            [law.mean(), law.std()], rel=0, abs=grid.tolerance * law.std()
        )
        marginal = grid.marginal(j, 0)
        u = np.interp(np.linspace(0.02, 0.98, 25), marginal.cdf(marginal.edges), marginal.edges)
        errors = np.abs(marginal.cdf(u) - law.cdf(u))
        assert errors.max() <= grid.tolerance
        assert marginal.cdf(u) + marginal.sf(u) == pytest.approx(1, abs=1e-12)
        assert marginal.cdf(np.array([-np.inf, np.inf])) == pytest.approx([0, 1], abs=1e-12)
        assert not marginal.pdf(np.array([-np.inf, np.inf])).any()
        covered.append(errors <= marginal.cdf_error(u))
    assert np.mean(covered) >= (0.95 if method == "sobol" else 1)


@pytest.mark.parametrize(
    ("known", "budget"),
    [
        (independent(stats.laplace(0.3)), 300),
        (independent(stats.uniform(0.3, 2), stats.norm()), 50_000),
        (funnel(8, sd=1.5), 30_000),
    ],
)
def test_says_when_it_falls_short(known, budget):
    grid = integrate(known.target, 1e-12 if budget < 1000 else None, budget, seed=0)
    assert grid.advice
    assert grid.error > grid.tolerance
    assert abs(grid.log_evidence) <= grid.error


def test_a_tight_tolerance_in_four_dimensions_takes_the_lattice():
    grid = integrate(elliptical(4).target, 1e-4, None, seed=0)
    assert (grid.method, grid.advice) == ("lattice", None)
    assert abs(grid.log_evidence) <= grid.evidence_error


@pytest.mark.parametrize(("d", "cost", "most"), [(1, 1e7, 300), (2, 1e7, 600), (5, 4e4, 8000)])
def test_costly_densities_are_evaluated_sparingly(d, cost, most):
    grid = integrate(elliptical(d, cost=cost).target, None, None, seed=0)
    assert grid.advice is None
    assert grid.evaluations <= most


@pytest.mark.parametrize("d", [1, 2, 6])
def test_is_deterministic_and_makes_each_level_once(d):
    first, second = (integrate(elliptical(d).target, None, None, seed=3) for _ in range(2))
    assert first.log_evidence == second.log_evidence
    assert first.widened(np.square)[0] is first
    sizes = [len(first.nodes(level).weights) for level in (-1, 0, 1, 2)]
    assert sizes == sorted(set(sizes))
    for level in (-1, 0, 1):
        assert first.nodes(level) is first.nodes(level)
        assert first.marginal(0, level) is first.marginal(0, level)
        assert first.lines(0, level) is first.lines(0, level)
        assert first.rough_nodes(level) is first.rough_nodes(level)
