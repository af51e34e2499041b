"""Bounds, values, elements and predictors."""

import numpy as np
import pytest
from contract.oracle import Weighted, agree, over_rows, product, rule
from scipy import special, stats


def test_a_bound_truncates_given_the_parents(run):
    result = run("""
parameter_space: {b: {lower: 0}}
prior:
  a: Normal(0, 1)
  b: Normal(a, 1)
sampling_model:
  y: Normal(b, 1)
data: {y: 0.3}
""")
    a, b, w = product(rule(-8, 8), rule(0, 9))
    mass = w * stats.norm.pdf(a) * stats.norm.pdf(b, a) / stats.norm.cdf(a) * stats.norm.pdf(0.3, b)
    agree(result, Weighted(mass).expects(a=a, b=b) | {"prior/a/mean": 0}, 1e-5)


def test_a_bound_between_discrete_parameters_restricts_the_joint_prior(run):
    result = run("""
parameter_space: {b: {lower: a + 1}}
prior:
  a: DiscreteUniform(0, 5)
  b: Poisson(2)
sampling_model:
  y: Poisson(a + b)
data: {y: 4}
""")
    a, b = np.ix_(np.arange(6), np.arange(60))
    prior = Weighted(stats.poisson.pmf(b, 2) * (b > a))
    wanted = Weighted(prior.weights * stats.poisson.pmf(4, a + b)).expects(a=a, b=b)
    agree(result, wanted | {"prior/a/mean": prior.mean(a)})


def test_a_continuous_parameter_bounded_by_a_discrete_one(run):
    result = run("""
parameter_space: {r: {upper: k}}
prior:
  k: {1: 0.5, 3: 0.5}
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r)
data: {y: 2}
""")
    (r, w), k = rule(0, 1, 3), np.array([[1], [3]])
    prior = Weighted(w * stats.gamma.pdf(r, 2) * (r < k))
    wanted = Weighted(prior.weights * stats.poisson.pmf(2, r)).expects(r=r, k=k)
    agree(result, wanted | {"prior/k/mean": prior.mean(k)})


def test_three_ordered_uniforms(run):
    result = run("""
parameter_space: {b: {lower: a, upper: c}}
prior: {a: "Uniform(0, 1)", b: "Uniform(0, 1)", c: "Uniform(0, 1)"}
sampling_model:
  y: Bernoulli(b)
data: {y: 1}
""")
    agree(
        result,
        {
            "prior/a/mean": 1 / 4,
            "posterior/b/mean": 3 / 5,
            "posterior/a/mean": 3 / 10,
            "log_evidence": np.log(0.5),
        },
        1e-4,
    )


def test_a_bound_on_a_mixture_shifts_its_weights(run):
    result = run("""
parameter_space: {mu: {lower: 0}}
prior:
  mu: Mixture([0.3, 0.3, 0.4], [Fixed(0), Fixed(-1), Normal(1, 2)])
sampling_model:
  y: Normal(mu, 1)
data: {y: 1.2}
""")
    mu, w = rule(0, 25)
    prior = Weighted(np.append(0.3, 0.4 * w * stats.norm.pdf(mu, 1, 2)))
    mu = np.append(0, mu)
    posterior = Weighted(prior.weights * stats.norm.pdf(1.2, mu))
    agree(
        result,
        posterior.expects(mu=mu)
        | {
            "posterior/mu/atoms/0/probability": posterior.weights[0],
            "prior/mu/mean": prior.mean(mu),
        },
    )


def test_a_bound_on_cases_leaves_the_hypotheses_alone(run):
    result = run("""
parameter_space: {mu: {lower: 0}}
prior:
  H: {a: 0.5, b: 0.5}
  mu: {given: H, cases: {a: "Normal(-1, 1)", b: "Normal(2, 1)"}}
sampling_model:
  y: Normal(mu, 1)
data: {y: 1.2}
""")
    (mu, w), centre = rule(0, 15), np.array([[-1], [2]])
    posterior = Weighted(
        w * 0.5 * stats.norm.pdf(mu, centre) / stats.norm.cdf(centre) * stats.norm.pdf(1.2, mu)
    )
    agree(result, posterior.expects(mu=mu) | {"prior/H/probabilities/a": 0.5})


@pytest.mark.parametrize(
    ("space", "prior", "values", "mass"),
    [
        ("{values: [3, 1]}", "{1: 0.2, 2: 0.5, 3: 0.3}", [1, 3], [0.2, 0.3]),
        ("{lower: 2}", "{3: 0.3, 1: 0.2, 2: 0.5}", [2, 3], [0.5, 0.3]),
        (
            "{values: [0.5, 2, 1/4]}",
            "Gamma(2, rate=1)",
            [0.5, 2, 0.25],
            stats.gamma.pdf([0.5, 2, 0.25], 2),
        ),
        ("{values: [1, 2, 8]}", "LogFlat()", [1, 2, 8], [1, 1 / 2, 1 / 8]),
        ("{values: [1, 2, 8], upper: 4}", "Flat()", [1, 2], [1, 1]),
        ("{type: integer, lower: 0.5, upper: 4.5}", "Flat()", [1, 2, 3, 4], [1] * 4),
        ("{type: integer, lower: 1, upper: 3}", "LogFlat()", [1, 2, 3], [1, 1 / 2, 1 / 3]),
        (
            "{type: integer, lower: 1, upper: 3}",
            "Normal(0, 2)",
            [1, 2, 3],
            stats.norm.pdf([1, 2, 3], 0, 2),
        ),
        ("{type: integer}", "Uniform(1, 3)", [1, 2, 3], [1] * 3),
        ("{type: integer}", "{1: 0.2, 2.5: 0.5, 3: 0.3}", [1, 3], [0.2, 0.3]),
        (
            "{}",
            "Truncated(Poisson(3), lower=2, upper=4)",
            [2, 3, 4],
            stats.poisson.pmf([2, 3, 4], 3),
        ),
        ("{upper: 3.5}", "Truncated(Poisson(300), lower=1.5)", [2, 3], [1, 100]),
        ("{lower: 1}", "Mixture([0.5, 0.5], [Fixed(7), Binomial(2, 0.5)])", [1, 2, 7], [2, 1, 4]),
        (
            "{values: [1, 2]}",
            "Mixture([0.5, 0.5], [Normal(0, 1), Normal(3, 2)])",
            [1, 2],
            stats.norm.pdf([1, 2]) + stats.norm.pdf([1, 2], 3, 2),
        ),
        ("{lower: 2, upper: 2}", "Poisson(3)", [2], [1]),
    ],
)
def test_a_prior_on_a_few_values(run, space, prior, values, mass):
    result = run(f"""
parameter_space: {{r: {space}}}
prior:
  r: {prior}
sampling_model:
  y: Poisson(r)
data: {{y: [2, 3]}}
""")
    r, mass = np.array(values), np.array(mass) / sum(mass)
    wanted = Weighted(mass * stats.poisson.pmf(2, r) * stats.poisson.pmf(3, r)).expects(r=r)
    agree(result, wanted | {"prior/r/mean": mass @ r}, 1e-9)


def test_values_are_normalised_given_a_continuous_parent(run):
    result = run("""
parameter_space: {k: {values: [0, 1, 3]}}
prior:
  m: Normal(0, 1)
  k: Normal(m, 1)
sampling_model:
  y: Normal(k, 1)
data: {y: 2.5}
""")
    (m, w), k = rule(-9, 9), np.array([[0], [1], [3]])
    mass = (
        w
        * stats.norm.pdf(m)
        * special.softmax(-((k - m) ** 2) / 2, axis=0)
        * stats.norm.pdf(2.5, k)
    )
    agree(result, Weighted(mass).expects(m=m, k=k))


def test_an_unbounded_integer_with_an_improper_prior(run):
    result = run("""
parameter_space: {N: {type: integer, lower: 1}}
prior: {N: LogFlat()}
sampling_model:
  y: DiscreteUniform(1, N)
data: {y: [3, 9, 4, 7]}
""")
    agree(
        result, {"posterior/N/mean": special.zeta(4, 9) / special.zeta(5, 9), "log_evidence": None}
    )


def test_a_prediction_never_changes_the_posterior(run):
    spec = "prior:\n  mu: Normal(0, 1)\nsampling_model:\n  y: Normal(mu, 1)\ndata: {y: 1}\n"
    result = run(spec + "report:\n  predict:\n    k: Poisson(mu)", "error")
    assert result["errors"][0]["line"] == 8


def test_a_group_level_predictor(run):
    result = run(
        """
parameter_space: {a: {per: g}}
prior:
  b: Normal(0, 2)
  a: Normal(b * u, 0.5)
sampling_model:
  y: Normal(a[g], 1)
data: d.csv
""",
        d="g,u,y q,1,1.5 p,-2,-1 q,1,0.5 r,3,4",
    )
    u, y, g = np.array([1, -2, 1, 3]), np.array([1.5, -1, 0.5, 4]), np.array([0, 1, 0, 2])
    cov = 4 * np.outer(u, u) + 0.25 * (g[:, None] == g) + np.eye(4)
    agree(
        result,
        {
            "log_evidence": stats.multivariate_normal(cov=cov).logpdf(y),
            "posterior/b/mean": 4 * u @ np.linalg.solve(cov, y),
        },
    )


def test_a_group_level_predictor_from_a_second_file(run):
    result = run(
        """
parameter_space: {a: {per: county}}
prior:
  b: Normal(0, 2)
  a: Normal(b * u, 0.5)
sampling_model:
  y: Normal(a[g], 1)
data: [d.csv, e.csv]
""",
        d="g,y q,1.5 p,-1 q,0.5 r,4",
        e="county,u r,3 p,-2 q,1 s,10",
    )
    u, y, g = np.array([1, -2, 1, 3]), np.array([1.5, -1, 0.5, 4]), np.array([0, 1, 0, 2])
    cov = 4 * np.outer(u, u) + 0.25 * (g[:, None] == g) + np.eye(4)
    agree(result, {"posterior/a[s]/mean": 40 * u @ np.linalg.solve(cov, y)})


def test_classes_within_schools_with_unknown_scales(run):
    result = run(
        """
parameter_space: {s: {per: school}, c: {per: class}}
prior:
  tau: HalfNormal(1)
  s: Normal(0, 2)
  c: Normal(s[school], tau)
sampling_model:
  y: Normal(c[class], 1)
data: d.csv
""",
        d="school,class,y B,3,1 A,1,-2 B,2,3 A,1,-1 B,3,0.5 A,4,0",
    )
    school, own, y = np.array([[1, 0, 1, 0, 1, 0], [3, 1, 2, 1, 3, 4], [1, -2, 3, -1, 0.5, 0]])
    tau, w = rule(0, 8)
    covs = [4 * (school[:, None] == school) + t**2 * (own[:, None] == own) + np.eye(6) for t in tau]
    posterior = Weighted(
        w * stats.halfnorm.pdf(tau) * [stats.multivariate_normal(cov=c).pdf(y) for c in covs]
    )
    b = np.array([4 * school @ np.linalg.solve(c, y) for c in covs])
    agree(result, posterior.expects(tau=tau) | {"posterior/s[B]/mean": posterior.mean(b)})


def test_rates_within_regions(run):
    result = run(
        """
parameter_space: {m: {per: region}, r: {per: row}}
prior:
  m: Gamma(3, rate=1)
  r: Gamma(2, rate=2 / m[region])
sampling_model:
  y: Poisson(r[row])
data: d.csv
""",
        d="region,y n,1 s,7 n,2 s,4",
    )
    m, w = rule(0, 10, 50)
    north, south = (
        Weighted(
            w * stats.gamma.pdf(m, 3) * over_rows(lambda y: stats.nbinom.pmf(y, 2, 2 / (2 + m)), ys)
        )
        for ys in ([1, 2], [7, 4])
    )
    agree(result, {"log_evidence": north.log_evidence + south.log_evidence, "posterior/m[s]/mean": south.mean(m),
                   "posterior/r[3]/mean": north.mean(4 / (1 + 2 / m))}, 1e-4)  # fmt: skip


def test_a_hypothesis_for_each_level(run):
    result = run("""
parameter_space: {H: {per: row}, p: {per: row}}
define: {biased: 'sum(H == "bent")'}
prior:
  H: {fair: 0.7, bent: 0.3}
  p: {given: H, cases: {fair: Fixed(0.5), bent: "Beta(1, 1)"}}
sampling_model:
  y: Binomial(10, p[row])
data: {y: [5, 9, 1]}
""")
    bent = 0.3 / 11 / (0.3 / 11 + 0.7 * stats.binom.pmf([5, 9, 1], 10, 0.5))
    agree(result, {"posterior/H[2]/probabilities/bent": bent[1], "posterior/biased/mean": bent.sum(),
                   "posterior/p[3]/mean": bent[2] * 2 / 12 + (1 - bent[2]) / 2})  # fmt: skip


def test_a_spike_and_slab_for_each_level_with_a_shared_weight(run):
    y = [0.1, 3.0, -0.4, 2.2]
    result = run(f"""
parameter_space: {{mu: {{per: row}}}}
prior:
  w: Beta(1, 1)
  mu: Mixture([w, 1 - w], [Fixed(0), Normal(0, 2)])
sampling_model:
  y: Normal(mu[row], 1)
data: {{y: {y}}}
""")
    w, weights = rule(0, 1)

    def term(y):
        return w * stats.norm.pdf(y) + (1 - w) * stats.norm.pdf(y, 0, 5**0.5)

    posterior = Weighted(weights * over_rows(term, y))
    null = posterior.mean(w * stats.norm.pdf(3) / term(3))
    agree(
        result,
        posterior.expects(w=w)
        | {"posterior/mu[2]/atoms/0/probability": null, "posterior/mu[2]/mean": (1 - null) * 2.4},
    )


def test_a_prior_and_a_bound_for_each_level(run):
    result = run("""
parameter_space: {p: {per: arm, upper: "cap[arm]"}}
define: {cap: {B: 0.5, A: 1}}
prior:
  p: {given: arm, cases: {B: "Uniform(0, 1)", A: "Beta(2, 2)"}}
sampling_model:
  y: Bernoulli(p[arm])
data: {arm: [A, B], y: [1, 1]}
""")
    agree(
        result,
        {"posterior/p[A]/mean": 3 / 5, "posterior/p[B]/mean": 1 / 3, "log_evidence": np.log(1 / 8)},
    )


def test_numeric_levels_keep_their_order_of_appearance(run):
    result = run("""
parameter_space: {p: {per: face}}
define: {top: argmax(p), score: "p[1] + 2 * p[2] + 6 * p[6]"}
prior: {p: Dirichlet(1)}
sampling_model: {face: Categorical(p)}
data: {face: [6, 1, 6, 2, 6]}
report:
  predict: {roll: Categorical(p)}
""")
    agree(result, {"posterior/p[6]/mean": 1 / 2, "predictions/roll/probabilities/6": 1 / 2, "posterior/score/mean": 3.75,
                   "predictions/roll/mean": 3.75, "posterior/top/mode": "6", "solver/name": "conjugate"})  # fmt: skip


def test_a_multinomial_over_the_levels_of_a_file(run):
    result = run(
        """
parameter_space: {p: {per: party}}
prior: {p: Dirichlet(a)}
sampling_model:
  votes: Multinomial(sum(votes), p)
data: d.csv
report:
  probabilities: {lead: 'p["R"] > p["L"]'}
  predict:
    next: Binomial(5, p["R"] + p["G"])
""",
        d="party,votes,a R,5,1 L,3,2 G,0,0.5",
    )
    agree(result, {"log_evidence": stats.dirichlet_multinomial([1, 2, 0.5], 8).logpmf([5, 3, 0]),
                   "probabilities/lead/posterior": stats.beta.sf(0.5, 6, 5),
                   "predictions/next/probabilities/2": stats.betabinom.pmf(2, 5, 6.5, 5)})  # fmt: skip


def test_a_multinomial_of_one_parameter(run):
    result = run("""
prior: {t: "Beta(1, 1)"}
sampling_model:
  y: Multinomial(197, [1/2 + t/4, (1 - t)/4, (1 - t)/4, t/4])
data: {y: [125, 18, 20, 34]}
""")
    t, w = rule(0, 1)
    p = np.stack([2 + t, 1 - t, 1 - t, t], axis=1) / 4
    agree(result, Weighted(w * stats.multinomial.pmf([125, 18, 20, 34], 197, p)).expects(t=t))


def test_dirichlet_weights_in_a_mixture(run):
    y = [0.1, 3.0, -2.4, 2.2]
    result = run(f"""
prior: {{w: "Dirichlet([1, 1, 1])"}}
sampling_model:
  y: Mixture(w, [Normal(-2, 1), Normal(0, 1), Normal(2, 1)])
data: {{y: {y}}}
""")
    a, share, w = product(rule(0, 1), rule(0, 1))
    b, c = (1 - a) * share, (1 - a) * (1 - share)
    rows = over_rows(
        lambda y: a * stats.norm.pdf(y, -2) + b * stats.norm.pdf(y) + c * stats.norm.pdf(y, 2), y
    )
    agree(result, Weighted(2 * w * (1 - a) * rows).expects(**{"w[1]": a, "w[3]": c}), 1e-4)


def test_predictors_that_are_expressions_predict_at_a_file(run):
    result = run(
        """
parameter_space:
  b: {predictors: [1, z, z^2, kind, 'x * (kind == "v")']}
define: {z: (x - mean(x)) / sd(x)}
prior:
  b: Normal(0, 3)
sampling_model:
  y: Normal(linear(b), 0.5)
data: d.csv
report:
  predict:
    new: {distribution: "Normal(linear(b), 0.5)", at: e.csv}
  probabilities: {rises: "new[2] > new[1]"}
""",
        d="x,kind,y 1,u,1 2,v,3 4,u,2 5,v,7 7,u,3 3,w,1",
        e="kind,x v,6 u,10",
    )
    x, kind = np.array([1, 2, 4, 5, 7, 3, 6, 10]), np.array(list("uvuvuwvu"))
    z = (x - x[:6].mean()) / x[:6].std(ddof=1)
    design = np.stack([z**0, z, z**2, kind == "v", kind == "w", x * (kind == "v")], axis=1)
    fitted, new = design[:6], design[6:]
    cov = np.linalg.inv(fitted.T @ fitted * 4 + np.eye(6) / 9)
    mean, gap = cov @ fitted.T @ [1, 3, 2, 7, 3, 1] * 4, new[1] - new[0]
    agree(result, {"predictions/new[1]/mean": new[0] @ mean, "predictions/new[2]/sd": (new[1] @ cov @ new[1] + 0.25) ** 0.5,
                   "probabilities/rises/posterior": stats.norm.cdf(gap @ mean / (gap @ cov @ gap + 0.5) ** 0.5)})  # fmt: skip


def test_a_table_of_priors_for_predictors_is_matched_by_name(run):
    result = run("""
parameter_space: {b: {predictors: [u, v], lower: 0}}
define: {scale: {v: 3, u: 1}}
prior:
  b: Normal(0, scale)
sampling_model:
  y: Normal(linear(b), 1)
data: {u: [1, 0], v: [0, 1], y: [1, 2]}
""")
    sd = 0.9**0.5
    agree(result, {"posterior/b[v]/mean": stats.truncnorm(-1.8 / sd, np.inf, 1.8, sd).mean()}, 1e-4)


def test_a_discrete_parameter_picks_an_element(run):
    result = run("""
parameter_space: {k: {values: [a, b]}}
define: {mu: {b: 2, a: 0}, chosen: "mu[k]"}
prior: {k: Flat()}
sampling_model:
  y: Normal(mu[k], 1)
data: {y: [1.5, 1]}
""")
    agree(result, {"posterior/chosen/mean": 2 * special.expit(1)})


def test_latent_classes_pick_their_means(run):
    y = [-1.0, 2.5, 2.0]
    result = run(f"""
parameter_space: {{z: {{per: row}}}}
prior:
  z: Bernoulli(0.4)
  mu: Normal(2, 1)
sampling_model:
  y: Normal(mu * z[row], 1)
data: {{y: {y}}}
""")
    mu, w = rule(-7, 11)
    rows = over_rows(lambda y: 0.4 * stats.norm.pdf(y, mu) + 0.6 * stats.norm.pdf(y), y)
    agree(result, Weighted(w * stats.norm.pdf(mu, 2) * rows).expects(mu=mu))


def test_reductions_over_elements(run):
    result = run("""
parameter_space: {r: {per: g}}
define:
  share: {b: 0.75, a: 0.25}
  total: sum(r)
  overall: sum(share * r)
  low: min(r)
  big: sum(r > 1)
  gap: r - mean(r)
  spread: sd(r)
prior:
  r: Exponential(rate=1)
sampling_model:
  y: Poisson(r[g] * t)
data: {g: [a, b], y: [0, 0], t: [1, 2]}
report:
  probabilities: {over: r > 1, worst: 'argmax(r) == "a"'}
""")
    agree(result, {"posterior/total/mean": 5 / 6, "posterior/overall/mean": 0.375, "posterior/low/sd": 0.2,
                   "posterior/big/probabilities/2": np.exp(-5), "posterior/gap[a]/mean": 1 / 12,
                   "probabilities/over[b]/posterior": np.exp(-3), "probabilities/worst/posterior": 0.6})  # fmt: skip
    agree(result, {"posterior/spread/mean": (5 / 6 - 0.4) / 2**0.5}, 2e-3)


@pytest.mark.parametrize(
    "model",
    [
        "Poisson(r * hours / 2)",
        "'Poisson(r if H else 1)'",
        "{given: H, cases: {0: Poisson(1), 1: Poisson(r)}}",
    ],
)
def test_an_inferred_bound_is_the_one_that_could_have_been_written(run, model):
    spec = f"""
prior: {{H: Bernoulli(0.5), r: 'Normal(0, 2)'}}
sampling_model: {{y: {model}}}
data: {{y: [1, 2], hours: [3, 1], most: 5}}
sensitivity: {{same: {{vary: {{most: [5]}}, track: [log_evidence]}}}}
parameter_space:
  r:
    upper: most
"""
    inferred, written = run(spec), run(spec + "    lower: 0")["log_evidence"]
    assert "inferred_bound" in [own["code"] for own in inferred["warnings"]]
    assert inferred["log_evidence"] == pytest.approx(written)
    assert inferred["sensitivity"]["same"][0]["log_evidence"] == pytest.approx(written)


def test_no_bound_is_inferred_from_one_case_if_another_allows_more(run):
    result = run("""
prior: {H: Bernoulli(0.5), r: 'Normal(0, 2)'}
sampling_model: {y: {given: H, cases: {0: 'Normal(r, 1)', 1: 'Normal(0, r)'}}}
data: {y: -2}
""")
    assert result["prior"]["r"]["mean"] == pytest.approx(0)


@pytest.mark.parametrize("space", ["values: [1, 2, 3]", "type: integer, lower: 1, upper: 3"])
@pytest.mark.parametrize(
    "prior",
    [
        "'Mixture([0.5, 0.5], [Fixed(2), Uniform(1, 3)])'",
        "{given: H, cases: {0: Fixed(2), 1: 'Uniform(1, 3)'}}",
    ],
)
def test_a_density_on_values_keeps_the_one_that_a_spike_shares(run, space, prior):
    result = run(f"parameter_space: {{x: {{{space}}}}}\nprior: {{H: Bernoulli(0.5), x: {prior}}}")
    chances = result["posterior"]["x"]["probabilities"]
    assert chances == pytest.approx({"1": 1 / 6, "2": 2 / 3, "3": 1 / 6})


@pytest.mark.parametrize(
    ("space", "prior"),
    [
        ("lower: 3", "'Binomial(K, 0.5)'"),
        ("lower: 1.5", "'Uniform(0, K)'"),
        ("values: [3, 4]", "'DiscreteUniform(0, K)'"),
    ],
)
def test_a_restriction_never_takes_values_from_a_parent(run, space, prior):
    spec = f"parameter_space: {{x: {{{space}}}}}\nprior: {{K: 'DiscreteUniform(1, 4)', x: {prior}}}"
    assert "some values of K" in run(spec, "error")["errors"][0]["message"]


@pytest.mark.parametrize(
    ("space", "prior", "mean"),
    [
        ("lower: 100 * 0.07", "'DiscreteUniform(0, 8)'", 7.5),
        ("lower: 0.1 + 0.2", "{0.3: 0.5, 0.4: 0.5}", 0.35),
        ("lower: a + 0.2", "{0.3: 0.5, 0.4: 0.5}", 1.1 / 3),
    ],
)
def test_a_computed_bound_keeps_the_value_that_it_ties_with(run, space, prior, mean):
    spec = f"parameter_space: {{x: {{{space}}}}}\nprior: {{a: {{0.1: 0.5, 0.2: 0.5}}, x: {prior}}}"
    assert run(spec)["posterior"]["x"]["mean"] == pytest.approx(mean)


@pytest.mark.parametrize("rate", ['b["v"]', '3 * b["v"]'])
def test_a_bound_is_inferred_only_for_the_element_that_needs_it(run, rate):
    result = run(f"""
parameter_space: {{b: {{per: g}}}}
prior: {{b: 'Normal(0, 1)'}}
sampling_model: {{y: 'Normal(b["u"], 1)', z: 'Poisson({rate})'}}
data: {{g: [u, v], y: -3, z: 2}}
""")
    assert result["posterior"]["b[u]"]["mean"] == pytest.approx(-1.5, abs=1e-4)
    assert result["prior"]["b[v]"]["mean"] == pytest.approx((2 / np.pi) ** 0.5)


def test_no_bound_is_inferred_from_an_exposure_of_zero(run):
    result = run("""
prior: {b: 'Normal(0, 1)'}
sampling_model: {y: 'Normal(b, 1)', z: Poisson(b * hours)}
data: {y: -2, z: 0, hours: 0}
""")
    assert result["posterior"]["b"]["mean"] == pytest.approx(-1)
