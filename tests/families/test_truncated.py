import mpmath as mp
import numpy as np
import pytest
from families.rows import ROWS
from numpy.testing import assert_allclose, assert_array_equal

from bayesspec import families as f

INF = np.inf
P = np.array([1e-6, 0.025, 0.5, 0.975])
BY_NAME = {row.name: row for row in ROWS}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_truncating_nothing_changes_nothing(row):
    base = row.build()
    law = f.Truncated(base, -INF, INF)
    assert_allclose([law.mean(), law.variance()], [base.mean(), base.variance()], rtol=1e-10)
    assert_allclose(law.quantile(P), base.quantile(P), rtol=1e-10)
    assert_allclose(law.logpdf(base.quantile(P)), base.logpdf(base.quantile(P)), atol=1e-13)


@pytest.mark.parametrize(
    "base",
    [
        f.Beta(0.01, 0.01), f.Beta(1e-3, 5), f.Beta(1e9, 2e9), f.Gamma(1e-3, 1), f.LogNormal(0, 5),
        f.StudentT(2.05, 0, 1), f.Pareto(2.01, 1), f.InverseGamma(1.5, 1), f.Normal(1e6, 1),
        f.Poisson(1e9), f.Geometric(1e-9, 0), f.BetaBinomial(1e6, 0.3, 0.5),
    ],
    ids=lambda base: str(base.describe()),
)  # fmt: skip
def test_moments_of_awkward_shapes(base):
    law = f.Truncated(base)
    assert_allclose([law.mean(), law.variance()], [base.mean(), base.variance()], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "arguments", "points"),
    [
        ("Normal", (0, 1), [50, 50.1, 51, INF]),
        ("Normal", (0, 1), [-INF, -301, -300.1, -300]),
        ("Normal", (0, 1), [1, 1 + 1e-9]),
        ("Normal", (0, 1e20), [-1, 2]),
        ("Laplace", (0, 1), [-1e-5, 0, 3e-5]),
        ("Laplace", (0, 1), [-1, 0, 4]),
        ("Cauchy", (0, 1), [-3, 0, 10, 1e2, 1e4, 1e6]),
        ("Gamma", (2, 1), [2000, 2010, 2200]),
        ("Beta", (1e-6, 1), [0.01, 0.1, 0.9]),
        ("Beta", (400, 3), [0.05, 0.09, 0.099, 0.1]),
    ],
)
def test_continuous_against_mpmath(name, arguments, points):
    row, origin = BY_NAME[name], mp.mpf(min(points, key=abs))
    law = f.Truncated(row.build(arguments), points[0], points[-1])
    arguments, unit = [mp.mpf(a) for a in arguments], float(np.sqrt(law.variance()))
    height = row.density(mp.mpf(float(law.mean())), *arguments)

    def integral(power, ends):
        def term(u):
            return u**power * row.density(origin + unit * u, *arguments) / height

        ends = [(end - origin) / unit for end in ends]
        with mp.workdps(20):
            return mp.quad(term, ends)

    mass, first, second = (integral(power, points) for power in range(3))
    assert_allclose(law.log_mass(), float(mp.log(mass * unit * height)), rtol=1e-14, atol=1e-12)
    assert_allclose(law.mean(), float(origin + unit * first / mass), rtol=1e-15, atol=1e-10 * unit)
    assert_allclose(float(second / mass - (first / mass) ** 2), 1, rtol=1e-10)
    x = law.quantile(P)
    reach = np.abs(x) * 1e-15
    assert np.all(law.cdf(x - reach) < P * (1 + 1e-9))
    assert np.all(law.cdf(x + reach) > P * (1 - 1e-9))
    below = integral(0, [end for end in points if end < x[2]] + [x[2]]) / mass
    assert_allclose([law.cdf(x[2]), 1 - law.sf(x[2])], float(below), rtol=1e-10)


@pytest.mark.parametrize(
    ("rate", "lower", "upper"), [(3, 1, INF), (3, 1.5, 6), (3, 400, INF), (1e9, 1e9, 1e9 + 2)]
)
def test_counts_include_both_ends(rate, lower, upper):
    law = f.Truncated(f.Poisson(rate), lower, upper)
    k = np.arange(np.ceil(lower), min(upper, lower + 60) + 1)
    weights = [BY_NAME["Poisson"].density(mp.mpf(value), mp.mpf(rate)) for value in k]
    p = np.array([float(weight / mp.fsum(weights)) for weight in weights])
    assert_allclose(np.exp(law.logpdf(k)), p, rtol=1e-11)
    assert_allclose([law.cdf(k), 1 - law.sf(k)], [np.cumsum(p)] * 2, rtol=1e-11)
    assert_array_equal(law.quantile(P), k[np.searchsorted(np.cumsum(p), P)])
    shift = p @ (k - k[0])
    assert_allclose(law.mean(), k[0] + shift, rtol=1e-13)
    assert_allclose(law.variance(), p @ (k - k[0] - shift) ** 2, rtol=1e-10)


def test_moments_exist_only_where_the_heavy_tail_is_cut():
    assert np.isnan(f.Truncated(f.Cauchy(0, 1), lower=0).mean())
    law = f.Truncated(f.Pareto(1.5, 1), lower=2)
    assert_allclose([law.mean(), law.variance()], [6, np.nan])
    assert np.isfinite(f.Truncated(f.InverseGamma(0.5, 1), upper=9).variance())


def test_flat_priors_are_normalised_where_they_can_be():
    flat = f.Truncated(f.Flat(), 1, np.array([5, INF]))
    assert_allclose(flat.logpdf(np.array([[0], [2]])), [[-INF, -INF], [-np.log(4), 0]])
    assert_allclose([flat.log_mass(), flat.mean()], [[np.log(4), INF], [3, np.nan]])
    log_flat = f.Truncated(f.LogFlat(), np.array([1, 0]), 100)
    assert_allclose(log_flat.logpdf(2), [-np.log(2 * np.log(100)), -np.log(2)])
    assert_allclose(log_flat.quantile(0.5), [10, np.nan])
    assert_allclose(log_flat.variance()[0], 9999 / 2 / np.log(100) - (99 / np.log(100)) ** 2)


def test_a_truncated_mixture_keeps_the_atoms_inside():
    parts = [f.Fixed(0), f.Fixed(5), f.Uniform(-1, 3)]
    law = f.Truncated(f.Mixture([0.25, 0.25, 0.5], parts), 0, 2)
    assert_allclose(law.atoms(), [(0, 0.5)])
    assert_allclose(law.cdf(np.array([-0.1, 0, 1])), [0, 0.5, 0.75])
    assert_allclose(law.quantile(np.array([0.2, 0.75])), [0, 1])
    assert_allclose([law.mean(), law.variance()], [0.5, 2 / 3 - 0.25])


def test_bounds_nest_and_apply_to_listed_values():
    nested = f.Truncated(f.Truncated(f.Normal(0, 1), lower=-1), upper=2)
    direct = f.Truncated(f.Normal(0, 1), -1, 2)
    assert_allclose([nested.mean(), nested.logpdf(0)], [direct.mean(), direct.logpdf(0)])
    law = f.Truncated(f.Categorical([0.5, 0.1, 0.4], [0.1, 0.2, 0.7]), 0.2, 1)
    assert_allclose([law.mean(), law.quantile(0.1), law.logpdf(0.7)], [0.6, 0.2, np.log(0.8)])


def test_truncation_can_settle_a_tied_mode():
    assert_array_equal(f.Truncated(f.Poisson(3), [0, 3, 0], [9, 9, 2]).mode(), [np.nan, 3, 2])
    u_shaped = f.Truncated(f.Beta(0.5, 0.5), [0, 0.3, 0], [1, 0.9, 0.9])
    assert_array_equal(u_shaped.mode(), [np.nan, 0.9, 0])


def test_an_empty_interval_is_invalid():
    law = f.Truncated(f.Beta(2, 2), np.array([0.1, 0.7, 2]), np.array([0.5, 0.5, 3]))
    assert_array_equal(np.any([broken for broken, _ in law.invalid()], axis=0), [0, 1, 1])
    assert_array_equal(law.logpdf(0.5) == -INF, [0, 1, 1])
    for summary in (law.mean(), law.quantile(0.5), law.cdf(0.3)):
        assert_array_equal(np.isnan(summary), [0, 1, 1])


def test_an_entry_ignores_its_neighbours():
    lower = np.append(np.linspace(-3, 60, 99), 0.3)
    batch = f.Truncated(f.Normal(0, 1), lower, 61)
    alone = f.Truncated(f.Normal(0, 1), 0.3, 61)
    assert (batch.mean()[-1], batch.quantile(0.1)[-1]) == (alone.mean(), alone.quantile(0.1))
