"""The priors and posteriors of normal hierarchies, against quadrature of their own."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from solving import solved


def prior_of_effect(mu, tau, more=""):
    spec = f"""
    parameter_space: {{theta: {{per: row}}}}
    prior: {{{more} mu: "{mu}", tau: "{tau}", theta: "Normal(mu, tau)"}}
    sampling_model: {{y: "Normal(theta[row], 1)"}}
    data: {{y: [1, 2, 4, 0, 3, 2]}}
    """
    return solved(spec).prior["theta[1]"]


@pytest.mark.parametrize(
    ("mu", "tau", "more", "mean", "variance"),
    [
        ("Normal(2, 5)", "HalfNormal(3)", "", 2, 25 + 9),
        ("Gamma(3, rate=2)", "Uniform(1, 4)", "", 1.5, 0.75 + 7),
        ("Normal(top, 2)", "Exponential(rate=2)", 'top: "Normal(-1, 3)",', -1, 9 + 4 + 0.5),
        ("Normal(2, 5)", "HalfStudentT(2, 1)", "", 2, None),
        ("StudentT(2, 1, 1)", "HalfNormal(1)", "", 1, None),
        ("Normal(2, 5)", "HalfCauchy(1)", "", None, None),
        ("Cauchy(2, 5)", "HalfNormal(1)", "", None, None),
    ],
)
def test_a_prior_has_the_moments_that_its_parents_allow(mu, tau, more, mean, variance):
    prior = prior_of_effect(mu, tau, more)
    assert prior.mean == (mean and pytest.approx(mean, rel=1e-14))
    assert prior.sd == (variance and pytest.approx(variance**0.5, rel=1e-14))


def test_a_mixture_of_widths_peaks_at_its_centre():
    def beyond(gap):
        def term(tau):
            return stats.halfcauchy.pdf(tau, scale=5) * stats.norm.sf(gap / np.hypot(tau, 0.1))

        return sum(integrate.quad(term, *ends)[0] for ends in ((0, gap), (gap, np.inf)))

    prior = prior_of_effect("Normal(2, 0.1)", "HalfCauchy(5)")
    gap = optimize.brentq(lambda x: beyond(x) - 0.025, 1, 500)
    assert prior.mode == 2
    assert prior.hdi == [pytest.approx((2 - gap, 2 + gap), rel=1e-6)]


@pytest.mark.parametrize("outlier", [11, 12, 13])
def test_an_effect_that_may_or_may_not_be_pooled_has_two_peaks(outlier):
    y, se = np.array([outlier, 0, 0, 0, 0, 0]), np.array([2, 1, 1, 1, 1, 1])
    summary = solved(f"""
    parameter_space: {{theta: {{per: row}}}}
    prior: {{mu: "Normal(0, 1)", tau: "LogNormal(-2.5, 1)", theta: "Normal(mu, tau)"}}
    sampling_model: {{y: "Normal(theta[row], se)"}}
    data: {{y: {y.tolist()}, se: {se.tolist()}}}
    """).posterior["theta[1]"]
    u = np.linspace(-12, 6, 1500)
    weights = 1 / (se**2 + np.exp(2 * u)[:, None])
    precision, pull = weights.sum(axis=1) + 1, weights @ y
    log = np.log(weights).sum(axis=1) - np.log(precision) - weights @ y**2 + pull**2 / precision
    mass, kept = np.exp(log / 2 - (u + 2.5) ** 2 / 2), 4 * weights[:, 0]
    given = stats.norm(
        y[0] + kept * (pull / precision - y[0]), np.sqrt(kept * np.exp(2 * u) + kept**2 / precision)
    )
    x = np.linspace(-5, 25, 6001)
    density = given.pdf(x[:, None]) @ mass
    ordered = np.sort(density)[::-1]
    inside = density >= ordered[np.searchsorted(ordered.cumsum(), 0.95 * ordered.sum())]
    assert summary.mode == pytest.approx(x[density.argmax()], abs=0.006)
    assert np.ravel(summary.hdi) == pytest.approx(x[1:][np.diff(inside)], abs=0.02)


@pytest.mark.parametrize(
    ("first", "second", "a", "b"),
    [
        ("HalfNormal(2)", "Gamma(4, rate=2)", stats.halfnorm(0, 2), stats.gamma(4, scale=0.5)),
        ("Beta(2, 5)", "Uniform(2, 7)", stats.beta(2, 5), stats.uniform(2, 5)),
        ("Logistic(1, 1)", "StudentT(9, 0, 2)", stats.logistic(1), stats.t(9, 0, 2)),
    ],
)
def test_grid_parameters_of_one_kind_keep_their_own_summaries(first, second, a, b):
    posterior = solved(f"""
    prior: {{a: "{first}", b: "{second}"}}
    sampling_model: {{y: "Logistic(a + b, 1)"}}
    data: {{y: [3, 4, 2.5]}}
    """).posterior
    edges = [np.linspace(*np.clip(own.support(), -30, 30), 1501) for own in (a, b)]
    x, z = ((own[1:] + own[:-1]) / 2 for own in edges)
    joint = np.outer(a.pdf(x), b.pdf(z))
    for y in (3, 4, 2.5):
        joint *= stats.logistic.pdf(y - x[:, None] - z)
    joint /= joint.sum()
    for name, ends, values, mass in zip(
        "ab", edges, (x, z), (joint.sum(1), joint.sum(0)), strict=True
    ):
        summary, cdf = posterior[name], np.append(0, mass.cumsum())
        ((low, high),) = summary.hdi
        close = {"abs": 2e-3 * summary.sd}
        assert summary.mean == pytest.approx(mass @ values, **close)
        assert [summary.lower, summary.upper] == pytest.approx(
            np.interp([0.025, 0.975], cdf, ends), **close
        )
        assert summary.mode == pytest.approx(values[mass.argmax()], abs=ends[1] - ends[0])
        assert np.ptp(np.interp([low, high], ends, cdf)) == pytest.approx(0.95, abs=2e-4)
        shortest = np.interp(cdf + 0.95, cdf, ends, right=np.inf) - ends
        assert high - low == pytest.approx(shortest.min(), **close)


@pytest.mark.parametrize("bound", [100, 1000])
def test_a_distant_bound_does_not_hide_the_tail_of_an_sd(bound):
    y = np.array([[0.41, 0.52, 0.38], [0.55, 0.47, 0.6], [0.33, 0.45, 0.49], [0.5, 0.62, 0.44]])
    tau = solved(f"""
    parameter_space: {{a: {{per: group}}}}
    prior: {{mu: Flat(), tau: "Uniform(0, {bound})", sigma: HalfNormal(1), a: "Normal(mu, tau)"}}
    sampling_model: {{y: "Normal(a[group], sigma)"}}
    data: {{group: {np.repeat(range(4), 3).tolist()}, y: {y.ravel().tolist()}}}
    """).posterior["tau"]
    points, weights = np.polynomial.legendre.leggauss(600)
    t, s = bound * np.exp(15 * (points - 1))[:, None], np.exp(np.linspace(-6, 2, 400))
    between, within = 4 * y.mean(axis=1).var(), 3 * y.var(axis=1).sum()
    v = t**2 + s**2 / 3
    joint = t * v**-1.5 * s**-7.0 * np.exp(-(between / v + within / s**2 + s**2) / 2)
    mass = weights * joint.sum(axis=1)
    mean = np.average(t[:, 0], weights=mass)
    sd = np.average((t[:, 0] - mean) ** 2, weights=mass) ** 0.5
    assert max(abs(tau.mean - mean), abs(tau.sd - sd)) <= tau.error <= 1e-4 * sd


def test_a_lattices_ripple_beside_a_bound_makes_no_island():
    """The density of tau is level near zero, and rises from there."""
    tau = solved("""
    parameter_space: {a: {per: g}}
    prior:
      mu: Normal(0, 0.0111)
      b: Normal(0, 0.0429)
      tau: Uniform(0, 0.0801)
      a: Normal(mu, tau)
      sigma: InverseGamma(2, 0.212)
    sampling_model: {y: "Normal(a[g] + b * x, sigma)"}
    data:
      g: [0, 1, 2, 3, 4, 5, 3]
      x: [-0.69484, 0.79886, 0.45761, 0.62727, -1.67376, -2.23870, 0.72675]
      y: [-0.07578, 0.07362, 0.19559, 0.01102, -0.08016, -0.05661, 0.04085]
    """).posterior["tau"]
    ((low, high),) = tau.hdi
    assert low > 0.004 and high == 0.0801


@pytest.mark.parametrize("centre", [-7, -8.7, -9])
def test_either_sd_may_take_up_a_conflict_with_the_prior_mean(centre):
    """There are up to three peaks, and a light one can hold nearly all the mean of tau."""
    y = np.random.default_rng(5).normal(8.75, 0.8, (60, 2))
    tau = solved(f"""
    parameter_space: {{a: {{per: group}}}}
    prior:
      mu: Normal(0, 0.37)
      tau: LogNormal({centre}, 0.88)
      sigma: HalfCauchy(0.001)
      a: Normal(mu, tau)
    sampling_model: {{y: "Normal(a[group], sigma)"}}
    data: {{group: {np.repeat(range(60), 2).tolist()}, y: {y.ravel().tolist()}}}
    """).posterior["tau"]
    t, s = np.exp(np.linspace(-14, 4, 700))[:, None], np.exp(np.linspace(-2, 4, 400))
    v = t**2 + s**2 / 2
    parts = [  # within the groups, between them, and their mean
        (60, s**2, 2 * y.var(axis=1).sum()),
        (59, v, 60 * y.mean(axis=1).var()),
        (1, v / 60 + 0.37**2, y.mean() ** 2),
    ]
    log = sum(-(df * np.log(variance) + squares / variance) / 2 for df, variance, squares in parts)
    log += stats.norm.logpdf(np.log(t), centre, 0.88) + np.log(s / (1e-6 + s**2))
    mass = special.softmax(log).sum(axis=1)
    mean = mass @ t[:, 0]
    assert [tau.mean, tau.sd] == pytest.approx(
        [mean, (mass @ t[:, 0] ** 2 - mean**2) ** 0.5], abs=tau.error
    )
