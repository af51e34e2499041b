"""Improper posteriors, missing moments and tiny probabilities."""

import numpy as np
import pytest
from grid.densities import LogGamma, elliptical, independent, log_normal, target
from scipy import stats
from scipy.special import betaln, expit, log_expit

from bayesspec.errors import SpecError
from bayesspec.solvers.grid import integrate


def separated(intercept, slope):
    return sum(log_expit(np.sign(x) * (intercept + slope * x)) for x in (-2, -1, 1, 2))


def normal_sample(n):
    """The mean and log sd of n readings, under flat priors: a t on n - 1 degrees of freedom."""

    def log_density(mean, log_sd, *others):
        readings = sum(log_normal(y, mean, np.exp(log_sd)) for y in np.linspace(5, 6, n))
        return readings + sum(map(log_normal, others))

    return log_density


IMPROPER = {
    "separation": (lambda b: separated(0, b), [False], r"x0 goes to \+infinity"),
    "mass at zero": (lambda u: -55 * np.exp(u), [True], "x0 nears the lower end"),
    "logit that rounds": (
        lambda u: 5 * np.log(expit(u)) + 0 * np.log1p(-expit(u)),
        [True],
        "x0 nears the upper end",
    ),
    "plateau that turns unreliable": (
        lambda u: log_expit(u) - 1e3 * np.maximum(u - 37, 0),
        [True],
        "x0 nears the upper end",
    ),
    "cone": (separated, [False] * 2, "infinity"),
    "ridge": (lambda a, b: log_normal(a + 2 * b, 3, 0.1), [False] * 2, "infinity"),
    "hyperbola": (lambda a, b: log_normal(a * b, 3, 0.1), [False] * 2, "infinity"),
    "one reading": (normal_sample(1), [False, True], "x"),
    "faint plateau": (
        lambda a, u: log_normal(a) + np.logaddexp(log_normal(u, 0, 0.3), -60 - np.exp(u)),
        [False, True],
        "x1 nears the lower end",
    ),
    "unused among six": (lambda *x: sum(map(log_normal, x[:5])), [False] * 6, "x5"),
}


@pytest.mark.parametrize("name", IMPROPER)
def test_refuses_an_improper_posterior(name):
    log_density, logs, message = IMPROPER[name]
    with pytest.raises(SpecError, match=message) as raised:
        integrate(target(log_density, len(logs), logarithmic=logs, proper=False), None, None, 0)
    assert raised.value.problems[0].code == "improper_posterior"


@pytest.mark.parametrize("d", [1, 2, 6])
def test_refuses_a_density_that_is_nowhere_positive(d):
    with pytest.raises(SpecError) as raised:
        integrate(target(lambda *x: x[0] - np.inf, d), None, None, 0)
    assert raised.value.problems[0].code == "impossible_data"


@pytest.mark.parametrize("d", [1, 2])
def test_a_wide_distant_peak_is_not_improper(d):
    known = elliptical(d, mean=1e11, sd=1e12, proper=False)
    assert abs(integrate(known.target, None, None, 0).log_evidence) < 1e-6


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize(("df", "moments"), [(1, 0), (2, 1), (2.5, 2), (np.inf, 2)])
def test_knows_which_moments_a_student_t_has(d, df, moments):
    known = independent(stats.t(df), *[stats.norm()] * (d - 1))
    grid = integrate(known.target, None, 40_000 if d > 2 else None, 0)
    _, exists = grid.widened(lambda x: np.abs(x[:, :1]) ** [1, 2])
    assert exists.tolist() == [moments > 0, moments > 1]


@pytest.mark.parametrize("d", [2, 6])
def test_sees_moments_lost_to_a_funnel(d):
    logs = np.arange(d) == 1
    sample = target(normal_sample(3), d, logarithmic=logs, proper=False)
    grid = integrate(sample, None, 60_000 if d > 2 else None, 0)
    _, exists = grid.widened(lambda x: np.abs(x[:, :1] - 5) ** [1, 2])
    assert exists.tolist() == [True, False]


@pytest.mark.parametrize("d", [1, 2])
def test_widens_for_the_moments_of_a_log_coordinate(d):
    known = independent(stats.norm(0, 3), *[LogGamma(1.5)] * (d - 1), logarithmic=True)
    wide, exists = integrate(known.target, None, None, 0).widened(
        lambda x: np.exp(np.hstack([2 * x[:, :1], -2 * x[:, 1:]]))
    )
    nodes = wide.nodes(0)
    assert exists.tolist() == [True, False][:d]
    mean = (nodes.weights * np.exp(2 * nodes.points[:, 0])).sum()
    assert mean == pytest.approx(np.exp(18), rel=wide.tolerance)


@pytest.mark.parametrize(
    ("law", "u"),
    [
        (stats.norm(), [5, 20, 37]),
        (stats.t(3), [1e3, 1e30, 1e90]),
        (stats.gumbel_l(), [2, 5, 6.5]),
        (stats.laplace(), [30, 650]),
    ],
)
def test_tiny_tail_probabilities_keep_their_digits(law, u):
    grid, u = integrate(independent(law).target, None, None, 0), np.array(u, dtype=float)
    first, marginal = grid.marginal(0, 0), grid.marginal(0, 1)
    assert np.all(np.abs(first.sf(u) - law.sf(u)) <= first.cdf_error(u) + 1e-4 * law.sf(u))
    assert marginal.sf(u) == pytest.approx(law.sf(u), rel=1e-4, abs=0)
    assert marginal.cdf(-u) == pytest.approx(law.cdf(-u), rel=1e-4, abs=0)


def test_follows_a_tail_past_where_its_parameter_rounds_away():
    beta = target(lambda u: 0.05 * (np.log(expit(u)) + np.log1p(-expit(u))), logarithmic=True)
    grid = integrate(beta, None, None, 0)
    assert abs(grid.log_evidence - betaln(0.05, 0.05)) <= grid.evidence_error < 1e-4


@pytest.mark.parametrize("d", [1, 2])
def test_rounding_noise_neither_stalls_nor_hides(d):
    noisy = target(lambda *x: (sum(log_normal(z, 2, 0.01) for z in x) + 5e9) - 5e9, d)
    grid = integrate(noisy, None, None, 0)
    assert grid.advice is None
    assert grid.evaluations < 3000
    assert abs(grid.log_evidence) <= grid.evidence_error
