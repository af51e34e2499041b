"""The linear-normal kernel, against dense multivariate normal algebra."""

import numpy as np
import pytest
from scipy import stats
from solving import assert_summary, refusal, solved

RNG = np.random.default_rng(5)
ROWS, GROUPS = 70, 15
GROUP = np.concatenate([np.arange(GROUPS), RNG.integers(0, GROUPS - 2, ROWS - GROUPS)])
OTHER = np.concatenate([np.arange(4), RNG.integers(0, 4, ROWS - 4)])
X, SE = RNG.normal(size=ROWS), RNG.uniform(0.5, 2, ROWS)
Y = 1 + X + RNG.normal(size=GROUPS)[GROUP] + RNG.normal(size=ROWS)
DATA = {"g": GROUP, "h": OTHER, "x": X, "se": SE, "y": Y}


def dense(design, prior_covariance, sd):
    marginal = design @ prior_covariance @ design.T + np.diag(sd**2 * np.ones(ROWS))
    gain = prior_covariance @ design.T @ np.linalg.inv(marginal)
    covariance = prior_covariance - gain @ design @ prior_covariance
    return stats.multivariate_normal.logpdf(Y, cov=marginal), gain @ Y, covariance


@pytest.mark.parametrize("tau", [1e-12, 0.7, 300.0])
def test_varying_intercepts_and_slopes_with_a_crossed_effect(tau):
    result = solved(
        f"""
parameter_space: {{u: {{per: g}}, v: {{per: g}}, w: {{per: h}}}}
define: {{contrast: "u[3] - u[4] + 2 * v[3] + w[1]"}}
prior:
  a: Normal(0, 3)
  u: Normal(a, {tau})
  v: Normal(0, 0.5)
  w: Normal(0, {tau})
sampling_model: {{y: "Normal(u[g] + v[g] * x + w[h], se)"}}""",
        DATA,
    )
    ones = np.eye(GROUPS)[GROUP]
    design = np.hstack([ones, ones * X[:, None], np.eye(4)[OTHER]])
    prior = np.diag([tau**2] * GROUPS + [0.25] * GROUPS + [tau**2] * 4)
    prior[:GROUPS, :GROUPS] += 9
    evidence, mean, covariance = dense(design, prior, SE)
    contrast = np.zeros(len(mean))
    contrast[[3, 4, GROUPS + 3, 2 * GROUPS + 1]] = 1, -1, 2, 1
    assert result.solver.name == "conjugate"
    assert result.log_evidence == pytest.approx(evidence, abs=1e-7)
    for name, weights in (("v[14]", np.eye(len(mean))[GROUPS + 14]), ("contrast", contrast)):
        summary = result.posterior[name]
        assert summary.mean == pytest.approx(weights @ mean, abs=1e-7)
        assert summary.sd == pytest.approx(np.sqrt(weights @ covariance @ weights), rel=1e-6)


def test_flat_priors_give_least_squares_with_student_errors():
    year = 1990 + np.arange(ROWS)
    result = solved(
        """
parameter_space: {b: {predictors: [year, kind]}}
prior: {a: Flat(), b: Flat(), s: LogFlat()}
sampling_model: {y: "Normal(a + linear(b), s)"}
report:
  predict:
    next: {distribution: "Normal(a + linear(b), s)", at: {year: [2100], kind: [k2]}}""",
        {"year": year, "kind": [f"k{k}" for k in OTHER], "y": Y},
    )
    design = np.column_stack([np.ones(ROWS), year - 2000, np.eye(4)[OTHER][:, 1:]])
    beta, squares, *_ = np.linalg.lstsq(design, Y)
    spread = np.linalg.inv(design.T @ design) * squares[0] / (ROWS - 5)
    assert_summary(
        result.posterior["b[year]"], stats.t(ROWS - 5, beta[1], spread[1, 1] ** 0.5), 1e-9
    )
    assert_summary(
        result.posterior["b[kind=k3]"], stats.t(ROWS - 5, beta[4], spread[4, 4] ** 0.5), 1e-9
    )
    new = np.array([1, 100, 0, 1, 0])
    scale = np.sqrt(new @ spread @ new + squares[0] / (ROWS - 5))
    assert_summary(result.predictions["next[1]"], stats.t(ROWS - 5, new @ beta, scale), 1e-9)


def test_centred_and_non_centred_forms_agree():
    common = 'mu: "Normal(0, 5)", tau: HalfCauchy(5), s: HalfNormal(2)'
    likelihood = '\nsampling_model: {y: "Normal(theta[g], s)"}'
    centred = solved(
        f'parameter_space: {{theta: {{per: g}}}}\nprior: {{{common}, theta: "Normal(mu, tau)"}}'
        + likelihood,
        DATA,
    )
    shifted = solved(
        "parameter_space: {z: {per: g}}\ndefine: {theta: mu + tau * z}\n"
        f'prior: {{{common}, z: "Normal(0, 1)"}}' + likelihood,
        DATA,
    )
    assert shifted.solver.method == centred.solver.method == "lattice + linear-normal"
    assert shifted.log_evidence == pytest.approx(centred.log_evidence, abs=1e-4)
    assert shifted.posterior["theta[2]"].upper == pytest.approx(
        centred.posterior["theta[2]"].upper, abs=1e-4
    )


def test_a_student_coefficient_stays_on_the_grid():
    result = solved(
        'prior: {a: "Normal(0, 3)", b: "StudentT(3, 0, 1)"}\n'
        'sampling_model: {y: "Normal(a + b * x, se)"}',
        DATA,
    )
    b = np.linspace(-1, 3, 401)
    noise = stats.multivariate_normal(cov=np.diag(SE**2) + 9)
    density = noise.pdf(Y - b[:, None] * X) * stats.t.pdf(b, 3)
    assert result.solver.method == "panels + linear-normal"
    assert result.log_evidence == pytest.approx(np.log(np.trapezoid(density, b)), abs=1e-8)
    assert result.posterior["b"].mean == pytest.approx(b @ density / density.sum(), abs=1e-8)


def test_collinear_flat_coefficients_are_refused():
    error = refusal(
        'prior: {a: Flat(), b: Flat(), s: HalfNormal(1)}\nsampling_model: {y: "Normal(a + b * x, s)"}\n'
        "data: {x: [2, 2, 2], y: [1, 3, 2]}"
    )
    assert error.code == "improper_posterior"


def test_many_groups_each_get_a_summary_in_their_own_table():
    count = 1200
    y = RNG.normal(size=count) * 2
    result = solved(
        'parameter_space: {u: {per: row}}\nprior: {mu: "Normal(0, 5)", tau: HalfNormal(3), u: "Normal(mu, tau)"}\n'
        'sampling_model: {y: "Normal(u[row], 1)"}',
        {"y": y},
    )
    tau = np.linspace(1.2, 2.4, 601)[:, None]
    precision = count / (1 + tau**2) + 1 / 25
    mu = y.sum() / (1 + tau**2) / precision
    log = stats.norm.logpdf(y, mu, np.sqrt(1 + tau**2)).sum(axis=1, keepdims=True)
    log += stats.norm.logpdf(mu, 0, 5) - np.log(precision) / 2 + stats.halfnorm.logpdf(tau, scale=3)
    weight = np.exp(log - log.max()) / np.exp(log - log.max()).sum()
    means = (weight * (mu + tau**2 * y) / (1 + tau**2)).sum(axis=0)
    assert set(result.posterior) == {"mu", "tau"}
    assert [row["mean"] for row in result.side_tables["u"]] == pytest.approx(means, abs=1e-6)


def test_too_many_parameters_are_refused_before_any_work():
    error = refusal(
        'parameter_space: {s: {per: [a, b]}}\nprior: {s: "Normal(0, 1)"}\n'
        'sampling_model: {y: "Bernoulli(logit=s[a] - s[b])"}',
        {"a": np.arange(30), "b": np.arange(30) + 1, "y": np.ones(30)},
    )
    assert error.code == "unsupported"
    assert "31 parameters" in error.message
    assert "export" in error.hint


def test_effects_written_with_their_scale_outside_match_the_centred_ones():
    model = """
parameter_space: {{{0}: {{per: g}}, {1}: {{per: h}}}}
prior: {{a: "Normal(0, 3)", tau: HalfNormal(1), {2}}}
sampling_model: {{y: "Normal(u[g] - v[h] * x, se)"}}
"""
    centred = model.format("u", "v", 'u: "Normal(a, tau)", v: "Normal(0, tau / 2)"')
    scaled = model.format("zu", "zv", 'zu: "Normal(0, 1)", zv: "Normal(0, 1)"')
    scaled += "define: {u: a + tau * zu, v: -zv * tau / 2}"
    first, second = solved(centred, DATA), solved(scaled, DATA)
    assert second.log_evidence == pytest.approx(first.log_evidence, abs=1e-7)
    for name in ("tau", "a", "u[3]", "v[1]"):
        one, other = first.posterior[name], second.posterior[name]
        assert [other.mean, other.sd, other.upper] == pytest.approx(
            [one.mean, one.sd, one.upper], abs=1e-6
        )


def test_rounding_at_huge_scales_does_not_take_away_an_sd():
    result = solved("""
parameter_space: {z: {per: row}, tau: {lower: 0}}
prior: {mu: Flat(), tau: Flat(), z: "Normal(0, 1)"}
define: {theta: mu + tau * z}
sampling_model: {y: "Normal(theta[row], s)"}
data: {y: [28, 8, -3, 7, -1, 1, 18, 12], s: [15, 10, 16, 11, 9, 11, 10, 18]}
""")
    assert all(6 < result.posterior[f"theta[{k}]"].sd < 9 for k in range(1, 9))


@pytest.mark.parametrize("slopes", [False, True])
@pytest.mark.parametrize("centred", [False, True])
def test_groups_that_are_alike_keep_their_own_answers(slopes, centred):
    sizes = np.array([2] * 14 + [3] * 12 + [1, 5])
    group = np.repeat(np.arange(len(sizes)), sizes)
    time = np.concatenate([np.arange(size) for size in sizes])
    effects = 'u: "Normal(a, tau)"' if centred else 'z: "Normal(0, 1)"'
    result = solved(
        f"""
parameter_space: {{{"u" if centred else "z"}: {{per: g}}, v: {{per: g}}}}
define: {{{"" if centred else "u: a + tau * z"}}}
prior: {{a: "Normal(0, 3)", b: "Normal(0, 2)", tau: HalfNormal(1), {effects}, v: "Normal(0, 0.5)"}}
sampling_model: {{y: "Normal(u[g] + b * x{" + v[g] * time" * slopes}, 0.8)"}}""",
        {"g": group, "time": time, "x": X, "y": Y},
    )
    ones = np.eye(len(sizes))[group]
    design = np.column_stack([X, ones, ones * time[:, None] * slopes])
    points, weights = np.polynomial.legendre.leggauss(80)
    masses, means = [], []
    for tau, weight in zip(2 * (points + 1), 2 * weights, strict=True):
        prior = np.diag([4] + [tau**2] * len(sizes) + [0.25] * len(sizes))
        prior[1 : 1 + len(sizes), 1 : 1 + len(sizes)] += 9
        evidence, mean, _ = dense(design, prior, 0.8)
        masses.append(np.exp(evidence) * stats.halfnorm.pdf(tau) * weight)
        means.append(mean)
    expected = np.average(means, axis=0, weights=masses)
    assert result.log_evidence == pytest.approx(np.log(sum(masses)), abs=1e-7)
    found = [result.posterior[name].mean for name in ("b", "u[0]", "u[13]", "u[25]")]
    assert found == pytest.approx(expected[[0, 1, 14, 26]], abs=1e-6)


LINE = """
prior: {{a: "Normal(0, 10)", b: "Normal(0, 10)", s: "{}"}}
sampling_model: {{y: "Normal(a + b * x, {})"}}
data: {{x: [1, 2, 3, 4, 5], y: [3, 5, 7, 9, {}]}}
"""


@pytest.mark.parametrize(
    ("prior", "sd"),
    [("HalfNormal(1)", "s"), ("Uniform(0, 9)", "variance=s"), ("HalfCauchy(1)", "precision=s")],
)
def test_an_exact_fit_has_no_posterior(prior, sd):
    assert refusal(LINE.format(prior, sd, 11)).code == "improper_posterior"


def test_a_fit_that_is_nearly_exact_or_has_a_firm_prior_is_answered():
    assert 1e-10 < solved(LINE.format("HalfNormal(1)", "s", 11 + 1e-9)).posterior["s"].median < 1e-9
    median = solved(LINE.format("LogNormal(0, 1)", "s", 11)).posterior["s"].median
    assert median == pytest.approx(np.exp(-3), rel=1e-3)
