"""Every way of writing a family, as a prior, as a likelihood and as a prediction."""

import numpy as np
import pytest
from contract.oracle import Weighted, agree, over_rows, rule
from scipy import special, stats

# Each call has one positive argument X.
CONTINUOUS = {
    "Normal(1, variance=X)": lambda x: stats.norm(1, x**0.5),
    "Normal(X, precision=4)": lambda x: stats.norm(x, 0.5),
    "Laplace(X, 2)": lambda x: stats.laplace(x, 2),
    "Logistic(1, X)": lambda x: stats.logistic(1, x),
    "StudentT(4 + X, 1, 2)": lambda x: stats.t(4 + x, 1, 2),
    "Cauchy(0, X)": lambda x: stats.cauchy(0, x),
    "half_normal(X)": lambda x: stats.halfnorm(0, x),
    "HalfCauchy(X)": lambda x: stats.halfcauchy(0, x),
    "LogNormal(0.2, X / 3)": lambda x: stats.lognorm(x / 3, scale=np.exp(0.2)),
    "Exponential(mean=X)": lambda x: stats.expon(0, x),
    "Gamma(2, scale=X)": lambda x: stats.gamma(2, scale=x),
    "Gamma(mean=X, sd=0.5)": lambda x: stats.gamma(4 * x**2, scale=0.25 / x),
    "InverseGamma(5, X)": lambda x: stats.invgamma(5, scale=x),
    "Weibull(shape=X, scale=2)": lambda x: stats.weibull_min(x, scale=2),
    "Pareto(shape=3 + X, minimum=0.5)": lambda x: stats.pareto(3 + x, scale=0.5),
    "Uniform(-X, 2 * X)": lambda x: stats.uniform(-x, 3 * x),
    "Beta(mean=X / 4, strength=8)": lambda x: stats.beta(2 * x, 8 - 2 * x),
    "Truncated(Normal(X, 1), lower=0, upper=2)": lambda x: stats.truncnorm(-x, 2 - x, x),
}
DISCRETE = {
    "Bernoulli(logit=X)": lambda x: stats.bernoulli(special.expit(x)),
    "Binomial(7, X / 4)": lambda x: stats.binom(7, x / 4),
    "BetaBinomial(7, X, 2)": lambda x: stats.betabinom(7, x, 2),
    "Poisson(3 * X)": lambda x: stats.poisson(3 * x),
    "Geometric(X / 4, start=0)": lambda x: stats.geom(x / 4, loc=-1),
    "Geometric(X / 4, start=1)": lambda x: stats.geom(x / 4),
    "NegativeBinomial(successes=2.5, p=X / 4)": lambda x: stats.nbinom(2.5, x / 4),
    "NegativeBinomial(mean=3, dispersion=X)": lambda x: stats.nbinom(x, x / (x + 3)),
}
FAMILIES = CONTINUOUS | DISCRETE


@pytest.mark.parametrize("call", FAMILIES)
def test_as_a_prior(run, call):
    result = run(
        f"prior:\n  m: {call.replace('X', '1.5')}\nsampling_model:\n  y: Normal(m, 1)\ndata: {{y: 1.1}}"
    )
    prior = FAMILIES[call](1.5)
    if call in DISCRETE:
        m = np.arange(40)
        mass = prior.pmf(m)
    else:
        m, w = rule(-9, -1.5, 0, 0.01, 0.5, 1, 1.5, 2, 3, 12)
        mass = w * prior.pdf(m)
    wanted = Weighted(mass * stats.norm.pdf(1.1, m)).expects(m=m)
    agree(result, wanted | {"prior/m/upper": prior.ppf(0.975)})


@pytest.mark.parametrize("call", FAMILIES)
def test_as_a_likelihood_and_a_prediction(run, call):
    y = [1, 1] if call in DISCRETE else [0.6, 0.9]
    result = run(f"""
prior:
  X: Uniform(1, 3)
sampling_model:
  y: {call}
data: {{y: {y}}}
report:
  predict:
    next: {call}
  probabilities: {{low: next <= {y[0]}}}
""")
    x, w = rule(*np.linspace(1, 3, 21), nodes=40)  # fine, for the corner in a uniform's cdf
    family = FAMILIES[call](x)
    posterior = Weighted(w / 2 * over_rows(family.pmf if call in DISCRETE else family.pdf, y))
    mean = None if "Cauchy" in call else posterior.mean(family.mean())
    wanted = {
        "predictions/next/mean": mean,
        "probabilities/low/posterior": posterior.mean(family.cdf(y[0])),
    }
    agree(result, posterior.expects(X=x) | wanted)
    if call in CONTINUOUS:
        upper, error = (result["predictions"]["next"][key] for key in ("upper", "error"))
        below, above = (posterior.mean(family.cdf(upper + step)) for step in (-error, error))
        assert below - 1e-6 <= 0.975 <= above + 1e-6


def test_a_point_mass_in_a_continuous_sampling_model(run):
    result = run("""
prior:
  w: Beta(1, 1)
  r: Gamma(2, rate=1)
sampling_model:
  y: Mixture([w, 1 - w], [Fixed(0), Exponential(rate=r)])
data: {y: [0, 0, 1.5, 0, 0.5]}
report:
  predict:
    next: Mixture([w, 1 - w], [Fixed(0), Exponential(rate=r)])
  probabilities: {dry: next == 0, wet: next > 2}
""")
    agree(result, {"posterior/w/mean": 4 / 7, "posterior/r/mean": 4 / 3, "probabilities/dry/posterior": 4 / 7,
                   "probabilities/wet/posterior": 3 / 7 * 0.6**4, "predictions/next/mean": 3 / 7}, 1e-5)  # fmt: skip


def test_hypotheses_compare_a_mass_with_a_density(run):
    result = run("""
prior:
  H: {stuck: 0.1, working: 0.9}
sampling_model:
  y: {given: H, cases: {stuck: Fixed(0), working: "Normal(0, 1)"}}
data: {y: 0}
""")
    agree(result, {"posterior/H/probabilities/stuck": 1})


def test_a_count_against_a_density_is_warned_of(run):
    result = run("""
prior:
  H: {count: 0.5, smooth: 0.5}
sampling_model:
  y: {given: H, cases: {count: Poisson(1), smooth: "Normal(9, 1)"}}
data: {y: 9}
""")
    agree(result, {"posterior/H/probabilities/count": 1})
    assert "count_against_density" in [warning["code"] for warning in result["warnings"]]


def test_a_zero_truncated_count_is_not_conjugate(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Truncated(Poisson(r), lower=1)
data: {y: [1, 1, 3]}
report:
  predict:
    next: Truncated(Poisson(r), lower=1)
""")
    r, w = rule(0, 25)
    posterior = Weighted(
        w
        * stats.gamma.pdf(r, 2)
        * over_rows(lambda y: stats.poisson.pmf(y, r) / -np.expm1(-r), [1, 1, 3])
    )
    agree(
        result,
        posterior.expects(r=r) | {"predictions/next/mean": posterior.mean(r / -np.expm1(-r))},
    )


def test_censoring_a_truncated_mixture(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  t: Censored(Truncated(Mixture([0.5, 0.5], [Exponential(rate=r), Exponential(rate=0.2)]), lower=entry), right=alive)
data: {t: [2, 3], entry: [1, 0.5], alive: [0, 1]}
""")
    r, w = rule(0, 35)

    def survives(t):
        return np.exp(-r * t) + np.exp(-0.2 * t)

    rows = (r * np.exp(-2 * r) + 0.2 * np.exp(-0.4)) / survives(1) * survives(3) / survives(0.5)
    agree(result, Weighted(w * stats.gamma.pdf(r, 2) * rows).expects(r=r))


def test_a_censored_count_includes_its_bound(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Censored(Poisson(r), right=more, left=fewer, until=top)
data: {y: [3, 1, 2], more: [1, 0, 0], fewer: [0, 1, 0], top: [null, null, 4]}
""")
    r, w = rule(0, 35)
    count = stats.poisson(r)
    agree(
        result,
        Weighted(
            w * stats.gamma.pdf(r, 2) * count.sf(2) * count.cdf(1) * (count.cdf(4) - count.cdf(1))
        ).expects(r=r),
    )


def test_a_hypergeometric_of_an_unknown_count(run):
    result = run("""
prior:
  bad: BetaBinomial(30, 1, 4)
sampling_model:
  y: Hypergeometric(population=30, successes=bad, draws=8)
data: {y: 2}
report:
  predict:
    next: Hypergeometric(population=22, successes=bad - 2, draws=5)
""")
    agree(
        result,
        {
            "posterior/bad/mean": 2 + 22 * 3 / 13,
            "predictions/next/probabilities/1": stats.betabinom.pmf(1, 5, 3, 10),
        },
    )


def test_labels_with_probabilities_that_depend_on_parameters_and_rows(run):
    result = run("""
prior:
  b: Normal(0, 1)
sampling_model:
  y: {lo: inv_logit(-1 - b * x), mid: inv_logit(1 - b * x) - inv_logit(-1 - b * x), hi: inv_logit(b * x - 1)}
data: {y: [hi, lo, mid], x: [2, -1, 0.5]}
""")
    b, w = rule(-9, 9)
    s = special.expit
    agree(
        result,
        Weighted(
            w * stats.norm.pdf(b) * s(2 * b - 1) * s(b - 1) * (s(1 - b / 2) - s(-1 - b / 2))
        ).expects(b=b),
    )


@pytest.mark.parametrize(
    "call", ["Categorical([p, p])", "{a: p, b: 0.5}", "Mixture([p, 0.5], [Fixed(1), Fixed(2)])"]
)
def test_shares_that_depend_on_a_parameter_must_still_sum_to_one(run, call):
    y = "a" if "a:" in call else 1
    result = run(
        f"prior:\n  p: Beta(2, 2)\nsampling_model:\n  y: {call}\ndata: {{y: {y}}}", "error"
    )
    assert "sum to" in result["errors"][0]["message"]


@pytest.mark.parametrize("per", [False, True])
@pytest.mark.parametrize(
    ("other", "table"),
    [
        ("Fixed(0.3)", {0.3: 1}),
        ("Categorical({0.5: 0.5, 1.7: 0.5})", {0.5: 0.5, 1.7: 0.5}),
        ("Binomial(2, 0.5)", {0: 0.25, 1: 0.5, 2: 0.25}),
    ],
)
def test_a_discrete_mixture_with_values_that_are_not_whole(run, per, other, table):
    posterior = run(f"""
parameter_space: {{N: {{{"per: row" * per}}}}}
prior: {{N: 'Mixture([0.5, 0.5], [Fixed(2.5), {other}])'}}
sampling_model: {{y: 'Poisson(N{"[row]" * per})'}}
data: {{y: {[2] * (12 if per else 1)}}}
""")["posterior"]
    values, prior = np.array([(2.5, 1), *table.items()]).T
    mean = np.average(values, weights=prior * stats.poisson.pmf(2, values))
    assert next(iter(posterior.values()))["mean"] == pytest.approx(mean)


def test_a_fraction_beside_endless_counts_is_refused(run):
    result = run("prior: {N: 'Mixture([0.5, 0.5], [Fixed(2.5), Poisson(3)])'}", "error")
    assert result["errors"][0]["code"] == "unsupported"


def test_an_exact_observation_ties_in_decimals(run):
    result = run("""
prior: {A: 'DiscreteUniform(0, 5)', B: 'DiscreteUniform(0, 5)'}
sampling_model: {total: Fixed(A / 10 + B / 10)}
data: {total: 0.3}
""")
    assert result["log_evidence"] == pytest.approx(np.log(4 / 36))


def test_a_point_mass_that_moves_through_a_density_is_refused(run):
    spec = """
prior: {K: 'DiscreteUniform(1, 3)'}
sampling_model: {y: 'Mixture([0.5, 0.5], [Fixed(K), Normal(0, 3)])'}
data: {y: 2}
"""
    assert run(spec, "error")["errors"][0]["code"] == "unsupported"
