"""Every conjugate term, against the grid and against Bayes' rule written out with scipy."""

import numpy as np
import pytest
from scipy import integrate, stats
from solving import assert_summary, refusal, solved

Y = np.array([0.7, 2.9, 1.3, 1.6])
K = np.array([3.0, 1.0, 4.0, 2.0])
B = np.array([1.0, 0.0, 1.0, 1.0])
BETA = "Beta(2.5, 3)", stats.beta(2.5, 3.0)
GAMMA = "Gamma(3, rate=2)", stats.gamma(3.0, scale=0.5)
INVERSE = "InverseGamma(4, 3)", stats.invgamma(4.0, scale=3.0)
NORMAL = "Normal(1, 2)", stats.norm(1.0, 2.0)
TERMS = [
    (BETA, "Bernoulli(x)", B, lambda x: stats.bernoulli.logpmf(B, x)),
    (BETA, "Bernoulli(1 - x)", B, lambda x: stats.bernoulli.logpmf(B, 1 - x)),
    (BETA, "Binomial(6, x)", K, lambda x: stats.binom.logpmf(K, 6, x)),
    (BETA, "Geometric(x, start=1)", K, lambda x: stats.geom.logpmf(K, x)),
    (BETA, "Geometric(x, start=0)", K, lambda x: stats.geom.logpmf(K + 1, x)),
    (BETA, "NegativeBinomial(successes=2.5, p=x)", K, lambda x: stats.nbinom.logpmf(K, 2.5, x)),
    (GAMMA, "Poisson(x * c / 2)", K, lambda x: stats.poisson.logpmf(K, x * Y / 2)),
    (GAMMA, "Exponential(rate=x)", Y, lambda x: stats.expon.logpdf(Y, scale=1 / x)),
    (
        GAMMA,
        "Censored(Exponential(rate=x), right=flag)",
        Y,
        lambda x: np.where(B == 1, -x * Y, stats.expon.logpdf(Y, scale=1 / x)),
    ),
    (GAMMA, "Gamma(2, rate=x)", Y, lambda x: stats.gamma.logpdf(Y, 2, scale=1 / x)),
    (GAMMA, "InverseGamma(2, x)", Y, lambda x: stats.invgamma.logpdf(Y, 2, scale=x)),
    (GAMMA, "Pareto(shape=x, minimum=0.5)", Y, lambda x: stats.pareto.logpdf(Y, x, scale=0.5)),
    (GAMMA, "Normal(1, precision=x)", Y, lambda x: stats.norm.logpdf(Y, 1, x**-0.5)),
    (GAMMA, "LogNormal(0, 1 / sqrt(x))", Y, lambda x: stats.lognorm.logpdf(Y, x**-0.5)),
    (INVERSE, "Normal(1, variance=x)", Y, lambda x: stats.norm.logpdf(Y, 1, x**0.5)),
    (INVERSE, "Normal(1, c * sqrt(x))", Y, lambda x: stats.norm.logpdf(Y, 1, Y * x**0.5)),
    (INVERSE, "HalfNormal(x ^ 0.5)", Y, lambda x: stats.halfnorm.logpdf(Y, scale=x**0.5)),
    (INVERSE, "Exponential(mean=x)", Y, lambda x: stats.expon.logpdf(Y, scale=x)),
    (INVERSE, "Gamma(2, scale=x)", Y, lambda x: stats.gamma.logpdf(Y, 2, scale=x)),
    (INVERSE, "Laplace(1, x)", Y, lambda x: stats.laplace.logpdf(Y, 1, x)),
    (NORMAL, "Normal(2 + x * c, 3)", K, lambda x: stats.norm.logpdf(K, 2 + x * Y, 3)),
    (NORMAL, "LogNormal(x, 0.5)", Y, lambda x: stats.lognorm.logpdf(Y, 0.5, scale=np.exp(x))),
    (
        ("Pareto(shape=3, minimum=1)", stats.pareto(3.0)),
        "Uniform(0, x)",
        Y,
        lambda x: stats.uniform.logpdf(Y, 0, x),
    ),
]
AS_SCIPY = {
    "Beta": lambda d: stats.beta(d["a"], d["b"]),
    "Gamma": lambda d: stats.gamma(d["shape"], scale=1 / d["rate"]),
    "InverseGamma": lambda d: stats.invgamma(d["shape"], scale=d["scale"]),
    "Normal": lambda d: stats.norm(d["mean"], d["sd"]),
    "Pareto": lambda d: stats.pareto(d["shape"], scale=d["minimum"]),
}


def model(prior, likelihood, y, solver="auto"):
    spec = f"prior:\n  x: {prior}\nsampling_model:\n  y: {likelihood}\nsolver: {{name: {solver}}}"
    return solved(spec, {"y": y, "c": Y, "flag": B})


@pytest.mark.parametrize(
    ("prior", "likelihood", "y", "log_terms"), TERMS, ids=[t[1] for t in TERMS]
)
def test_term(prior, likelihood, y, log_terms):
    exact, grid = (model(prior[0], likelihood, y, solver) for solver in ("auto", "grid"))
    assert (exact.solver.name, grid.solver.name) == ("conjugate", "grid")
    described = exact.posterior["x"].distribution
    posterior = AS_SCIPY[described["family"]](described)
    for x in posterior.ppf([0.01, 0.4, 0.99]):
        joint = prior[1].logpdf(x) + log_terms(x).sum()
        assert joint == pytest.approx(exact.log_evidence + posterior.logpdf(x), abs=1e-10)
    assert_summary(exact.posterior["x"], posterior, 1e-9)
    assert_summary(grid.posterior["x"], posterior, 1e-6)
    assert grid.log_evidence == pytest.approx(exact.log_evidence, abs=1e-6)


def mixed(first, second):
    return lambda x: 0.3 * first.pdf(x) + 0.7 * second.pdf(x)


@pytest.mark.parametrize(
    ("prior", "density", "ends"),
    [
        ("Uniform(1, 3)", lambda x: 0.5, (1, 3)),
        ("Truncated(LogFlat(), lower=1, upper=3)", lambda x: 1 / x / np.log(3), (1, 3)),
        ("Truncated(Exponential(rate=1), lower=4)", lambda x: np.exp(4 - x), (4, 30)),
        (
            "Mixture([0.3, 0.7], [Gamma(9, rate=9), Exponential(rate=0.2)])",
            mixed(stats.gamma(9.0, scale=1 / 9), stats.expon(scale=5)),
            (0, 30),
        ),
        (
            "Truncated(Mixture([0.3, 0.7], [Gamma(9, rate=9), Exponential(rate=0.2)]), upper=2)",
            mixed(stats.gamma(9.0, scale=1 / 9), stats.expon(scale=5)),
            (0, 2),
        ),
    ],
)
def test_mixture_truncated_and_flat_priors_stay_exact(prior, density, ends):
    def integral(weight):
        return integrate.quad(lambda x: density(x) * weight(x), *ends, epsabs=0, epsrel=1e-12)[0]

    def likelihood(x):
        return stats.poisson.pmf(K, x).prod()

    mass = integral(lambda x: 1) if ends[1] < 30 else 1
    result = model(prior, "Poisson(x)", K)
    assert result.solver.name == "conjugate"
    assert result.log_evidence == pytest.approx(np.log(integral(likelihood) / mass), abs=1e-9)
    mean = integral(lambda x: x * likelihood(x)) / integral(likelihood)
    assert result.posterior["x"].mean == pytest.approx(mean, abs=1e-9)


def test_a_near_miss_goes_to_the_grid_with_the_reason():
    solver = model("Beta(2, 2)", "Binomial(6, 0.9 * x)", K).solver
    assert (solver.name, solver.method) == ("grid", "panels")
    assert "Binomial does not use x conjugately" in solver.reason


def test_a_bounded_flat_prior_with_too_little_data_goes_to_the_grid():
    result = model("Uniform(1, 5)", "Normal(0, x)", [2.0])
    evidence = integrate.quad(lambda x: stats.norm.pdf(2, 0, x) / 4, 1, 5)[0]
    assert result.solver.name == "grid"
    assert result.log_evidence == pytest.approx(np.log(evidence), abs=1e-6)


def test_too_little_data_for_an_improper_prior_is_refused():
    error = refusal("prior: {x: LogFlat()}\nsampling_model: {y: Poisson(x)}\ndata: {y: [0, 0]}")
    assert error.code == "improper_posterior"


@pytest.mark.parametrize("size", [1e6, 1e9, 1e12])
def test_evidence_keeps_its_digits_at_huge_counts(size):
    result = model("Beta(1, 1)", f"Binomial({size}, x)", [size / 4])
    assert result.log_evidence == pytest.approx(-np.log1p(size), abs=1e-9)


def test_a_prior_of_huge_strength_leaves_the_binomial():
    result = model("Beta(3e11, 7e11)", "Binomial(6, x)", K)
    assert result.log_evidence == pytest.approx(stats.binom.logpmf(K, 6, 0.3).sum(), abs=1e-9)


def test_spike_and_slab_for_each_arm():
    result = solved("""
parameter_space: {p: {per: arm}}
prior: {p: "Mixture([0.3, 0.7], [Fixed(0.5), Beta(1, 1)])"}
sampling_model: {y: "Binomial(10, p[arm])"}
data: {arm: [a, b], y: [5, 9]}""")
    for arm, y in (("a", 5), ("b", 9)):
        spike = 0.3 * stats.binom.pmf(y, 10, 0.5)
        (atom,) = result.posterior[f"p[{arm}]"].atoms
        assert atom.probability == pytest.approx(spike / (spike + 0.7 / 11), abs=1e-12)


def test_dirichlet_elements_are_jointly_right():
    result = solved("""
define: {lead: "p[1] - p[2]", share: "p[1] / (p[1] + p[2])"}
prior: {p: "Dirichlet([1, 1, 1])"}
sampling_model: {v: "Multinomial(30, p)"}
data: {v: [14, 9, 7]}
report: {probabilities: {ahead: "p[1] > p[2]"}}""")
    assert_summary(result.posterior["share"], stats.beta(15.0, 10.0), 1e-6)
    covariance = stats.dirichlet([15, 10, 8]).cov()
    variance = covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]
    assert result.posterior["lead"].sd == pytest.approx(variance**0.5, rel=1e-6)
    assert result.probabilities["ahead"].posterior == pytest.approx(stats.beta.sf(0.5, 15, 10))


def test_labels_drawn_from_a_dirichlet_follow_the_urn():
    result = solved(f"""
prior: {{p: "Dirichlet({[1] * 30})"}}
sampling_model: {{c: "Categorical(p)"}}
data: {{c: [1, 2, 3, 3]}}
define: {{before: "p[3] * (n == 3)", between: "(n == 3) * p[1] * (m == 1)"}}
report:
  predict: {{n: "Categorical(p)", m: "Categorical(p)"}}
  probabilities: {{same: n == m}}
""")
    a, exactly = np.array([2, 2, 3, *[1] * 27]), {"rel": 1e-9}
    assert result.predictions["n"].probabilities["3"] == pytest.approx(3 / 34, **exactly)
    assert result.probabilities["same"].posterior == pytest.approx(a @ (a + 1) / 34 / 35, **exactly)
    assert result.predictions["before"].mean == pytest.approx(3 * 4 / 34 / 35, rel=1e-7)
    assert result.predictions["between"].mean == pytest.approx(3 * 2 * 3 / 34 / 35 / 36, rel=1e-7)


@pytest.mark.parametrize(
    "prior",
    [
        '{p: "Mixture([0.3, 0.7], [Dirichlet([1, 1, 1]), Dirichlet([20, 20, 20])])"}',
        """{h: {a: 0.3, b: 0.7},
        p: {given: h, cases: {a: "Dirichlet([1, 1, 1])", b: "Dirichlet([20, 20, 20])"}}}""",
    ],
)
def test_a_choice_between_dirichlets(prior):
    result = solved(f"""
prior: {prior}
sampling_model: {{c: "Multinomial(12, p)"}}
data: {{c: [1, 2, 9]}}
report: {{predict: {{next: Categorical(p)}}}}
""")
    each = [stats.dirichlet_multinomial.pmf([1, 2, 9], [a] * 3, 12) for a in (1, 20)]
    weights = np.multiply([0.3, 0.7], each)
    mean = weights @ [10 / 15, 29 / 72] / weights.sum()
    assert result.log_evidence == pytest.approx(np.log(weights.sum()), abs=1e-10)
    assert result.posterior["p[3]"].mean == pytest.approx(mean, abs=1e-10)
    assert result.predictions["next"].probabilities["3"] == pytest.approx(mean, abs=1e-10)
