"""The identities that hold for every family, against scipy.stats and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from families.rows import ROWS
from numpy.testing import assert_allclose, assert_array_equal

from bayesspec.families import FAMILIES

BULK = np.array([0.001, 0.04, 0.21, 0.47, 0.77, 0.96, 0.999])
TAILS = np.array([1e-300, 1e-150, 1e-40, 1e-12, 1e-6, 0.01, 0.3])
METHODS = ("logpdf", "cdf", "sf", "logcdf", "logsf")

every_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
every_case = pytest.mark.parametrize(
    ("row", "arguments"),
    [
        pytest.param(row, arguments, id=f"{row.name}{arguments}")
        for row in ROWS
        for arguments in (row.arguments, *row.extremes)
    ],
)


def test_each_family_has_a_row_or_tests_of_its_own():
    own = {"Categorical", "Dirichlet", "Multinomial", "Fixed", "Flat", "LogFlat"}
    assert {row.name for row in ROWS} | own == set(FAMILIES)


@every_row
def test_agrees_with_scipy(row):
    law, oracle = row.build(), row.oracle()
    x = oracle.ppf(BULK)
    assert_allclose(law.quantile(BULK), x, rtol=1e-10)
    assert_allclose(law.support(), oracle.support())
    x = np.concatenate([x, x + 0.5, [-1e3, 1e3]])
    density = oracle.logpmf if law.discrete else oracle.logpdf
    assert_allclose(np.exp(law.logpdf(x)), np.exp(density(x)), rtol=1e-11)
    at = np.floor(x) if law.discrete else x
    for found in (law.cdf(x), np.exp(law.logcdf(x)), 1 - law.sf(x), -np.expm1(law.logsf(x))):
        assert_allclose(found, oracle.cdf(at), atol=1e-13)
    moments = np.array([oracle.mean(), oracle.var()])
    expected = np.where(np.isfinite(moments), moments, np.nan)
    assert_allclose([law.mean(), law.variance()], expected, rtol=1e-11)


@every_case
def test_density_agrees_with_mpmath(row, arguments):
    law = row.build(arguments)
    lower, upper = law.support()
    x = law.quantile(np.append(BULK, [1e-100, 1]), np.append(1 - BULK, [1, 1e-100]))
    x = x[law.discrete | ((x > max(lower, -1e300)) & (x < upper))]
    expected = [row.exact_logpdf(value, arguments) for value in x]
    assert_allclose(law.logpdf(x), expected, rtol=5e-14, atol=2e-12)


@every_case
def test_quantiles_invert_both_tails(row, arguments):
    """The tail passes its target between the quantile's nearest neighbours."""
    law = row.build(arguments)
    for x, log_tail, sign in (
        (law.quantile(TAILS), law.logcdf, 1),
        (law.quantile(1 - TAILS, TAILS), law.logsf, -1),
    ):
        x = np.clip(x, -1e308, 1e308)
        reach = np.abs(x) * 1e-15 + 1e-307
        before, after = (x - 1, x) if law.discrete else (x - reach, x + reach)
        before, after = np.where(x == -1e308, -np.inf, before), np.where(x == 1e308, np.inf, after)
        assert np.all(sign * (log_tail(before) - np.log(TAILS)) < 1e-10)
        assert np.all(sign * (log_tail(after) - np.log(TAILS)) > -1e-10)


@every_row
def test_quantiles_of_zero_and_one_are_the_ends(row):
    law = row.build()
    assert_array_equal(law.quantile(np.array([0.0, 1.0])), law.support())


@every_row
def test_quantile_undoes_cdf_and_exactly_when_discrete(row):
    law = row.build()
    x = law.quantile(BULK)
    assert_allclose(law.quantile(law.cdf(x)), x, rtol=0 if law.discrete else 1e-11)


@every_row
def test_far_tails_agree_with_mpmath(row):
    """Both tails at 1e-200, against a sum or an integral of the textbook density."""
    law, arguments = row.build(), [mp.mpf(value) for value in row.arguments]
    lower, upper = map(float, law.support())
    for sign, end, log_tail, p, q in (
        (-1, lower, law.logcdf, 1e-200, 1),
        (1, upper, law.logsf, 1, 1e-200),
    ):
        x = float(law.quantile(np.array(p), np.array(q)))
        if x == end:
            continue
        if law.discrete:
            steps = np.arange(x + 1, x + 200) if sign > 0 else np.arange(lower, x + 1)
            expected = mp.log(mp.fsum(row.density(mp.mpf(k), *arguments) for k in steps))
        else:
            height = row.exact_logpdf(x, row.arguments)
            expected = height + mp.log(
                outer_area(row, arguments, x, sign, end, 1e-200 / mp.exp(height))
            )
        assert_allclose(log_tail(np.array(x)), float(expected), rtol=1e-13)


def outer_area(row, arguments, x, sign, end, unit):
    """The integral beyond x of the density relative to its value there."""
    height = row.density(mp.mpf(x), *arguments)

    def relative(u):
        with mp.workdps(50):
            point = x + sign * unit * u
            return row.density(point, *arguments) / height if sign * (end - point) > 0 else 0

    with mp.workdps(16):
        width = abs(end - x) / unit
        return unit * mp.quad(relative, [0, width] if width < 30 else [0, 5, 30, width])


@every_case
def test_an_entry_ignores_its_neighbours(row, arguments):
    batch = row.build(
        [np.array([[own], [usual]]) for own, usual in zip(arguments, row.arguments, strict=True)]
    )
    alone = row.build(arguments)
    x = alone.quantile(BULK)
    assert_array_equal(batch.quantile(BULK)[0], x)
    assert_array_equal(alone.quantile(BULK[2]), x[2])
    for method in METHODS:
        assert_array_equal(getattr(batch, method)(x)[0], getattr(alone, method)(x))
    assert_allclose(batch.mean()[0, 0], alone.mean(), rtol=1e-15)


@every_row
def test_each_argument_broadcasts_on_its_own(row):
    x = row.build().quantile(BULK)[None, :]
    for index, value in enumerate(row.arguments):
        arguments = list(row.arguments)
        arguments[index] = np.full((3, 1, 1), value)
        law = row.build(arguments)
        for method in METHODS:
            assert getattr(law, method)(x).shape == (3, 1, len(BULK))
        assert law.quantile(BULK).shape == (3, 1, len(BULK))
        assert law.mean().shape == law.variance().shape == (3, 1, 1)


@every_row
def test_bad_numbers_have_no_density_and_never_raise(row):
    law = row.build()
    assert np.all(law.logpdf(np.array([np.nan, np.inf, -np.inf])) == -np.inf)
    assert_array_equal(law.cdf(np.array([-np.inf, np.inf])), [0, 1])
    x = np.append(law.quantile(BULK), [0, 1])
    for index, domain in enumerate(law.forms[0].arguments.values()):
        for bad in np.array([np.nan, np.inf, -np.inf, -1, 0, 1.5]):
            arguments = list(row.arguments)
            arguments[index] = bad
            broken = row.build(arguments)
            assert not np.isnan(broken.logpdf(x)).any()
            if not domain.holds(bad):
                assert np.all(broken.logpdf(x) == -np.inf), (index, bad)
                assert np.isnan([broken.cdf(x[0]), broken.quantile(0.3), broken.variance()]).all()


@every_row
def test_the_mode_is_highest(row):
    law = row.build()
    mode = law.mode()
    if mode is not None and not np.isnan(mode):
        step = 1 if law.discrete else 1e-4
        assert np.all(law.logpdf(mode + np.array([-step, step])) < law.logpdf(mode))


@every_row
def test_log_distances_from_the_ends_change_nothing_inside(row):
    law = row.build()
    x, (lower, upper) = law.quantile(BULK), law.support()
    found = law.logpdf_near_ends(x, np.log(x - lower), np.log(upper - x))
    assert_allclose(found, law.logpdf(x), atol=1e-13)


@every_row
def test_a_description_rebuilds_the_distribution(row):
    described = row.build().describe()
    rebuilt = FAMILIES[described.pop("family")](**described)
    assert_array_equal(rebuilt.quantile(BULK), row.build().quantile(BULK))
