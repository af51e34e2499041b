"""What `report` and the tables ask, of models that combine features."""

import numpy as np
import pytest
from contract.oracle import Weighted, agree, over_rows, product, rule
from scipy import optimize, special, stats

COIN = "prior:\n  p: {prior}\nsampling_model:\n  y: Binomial(n, p)\ndata: {{y: [1, 4, 3], n: [4, 5, 3], day: [b, a, b]}}\n"
SPIKE = "Mixture([0.4, 0.6], [Fixed(0.5), Beta(2, 3)])"


def spiked(y=(1, 4, 3), n=(4, 5, 3), share=0.4, a=2, power=1):
    p, w = rule(0, 0.5, 0.6, 1)
    prior, p = np.append(share, (1 - share) * w * stats.beta.pdf(p, a, 3)), np.append(0.5, p)
    return p, Weighted(prior * over_rows(lambda y, n: stats.binom.pmf(y, n, p), y, n) ** power)


def test_updates_of_a_mixture_prior_by_a_scattered_column(run):
    result = run(
        COIN.format(prior=SPIKE)
        + "report:\n  updates: day\n  probabilities: {fair: p == 0.5, high: p >= 0.5}"
    )
    for k, (p, posterior) in enumerate([spiked((1, 3), (4, 3)), spiked()]):
        agree(result["updates"][k], {"posterior.p.mean": posterior.mean(p), "log_evidence": posterior.log_evidence,
              "probabilities.fair.posterior": posterior.weights[0], "probabilities.high.posterior": posterior.mean(p >= 0.5)})  # fmt: skip


def test_varying_a_mixtures_weight_and_component(run):
    result = run(COIN.format(prior=SPIKE) + """sensitivity:
  s:
    vary:
      p.weights[1]: [0, 0.3, 1]
      p.components[2].a: [1, 5]
  flatter: {power: {likelihood: [0, 0.5]}}
""")  # fmt: skip
    cells = [spiked(share=share, a=a) for share in (0, 0.3, 1) for a in (1, 5)]
    cells += [spiked(power=0), spiked(power=0.5)]
    for record, (p, posterior) in zip(
        result["sensitivity"]["s"] + result["sensitivity"]["flatter"], cells, strict=True
    ):
        agree(record, {"posterior.p.mean": posterior.mean(p), "posterior.p.sd": posterior.sd(p)})


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("Beta(3, 2)", stats.beta(3, 2).pdf),
        (
            "Mixture([0.5, 0.5], [Beta(9, 1), Beta(1, 4)])",
            lambda p: stats.beta.pdf(p, 9, 1) + stats.beta.pdf(p, 1, 4),
        ),
        ("Truncated(Normal(0.2, 0.3), lower=0, upper=1)", stats.norm(0.2, 0.3).pdf),
    ],
)
def test_a_powered_prior_is_renormalised(run, prior, density):
    result = run(COIN.format(prior=prior) + "sensitivity:\n  s: {power: {prior: [0.5, 2]}}")
    p, w = rule(0, 1e-3, 0.999, 1)
    rows = over_rows(lambda y, n: stats.binom.pmf(y, n, p), [1, 4, 3], [4, 5, 3])
    for record, power in zip(result["sensitivity"]["s"], (0.5, 2), strict=True):
        posterior = Weighted(Weighted(w * density(p) ** power).weights * rows)
        agree(
            record, {"posterior.p.mean": posterior.mean(p), "log_evidence": posterior.log_evidence}
        )


def test_scenarios_on_a_parameter_with_elements(run):
    result = run("""
parameter_space: {p: {per: arm}}
define: {a: {A: 1, B: 2}}
prior:
  p: Beta(a[arm], 1)
sampling_model:
  y: Binomial(4, p[arm])
data: {arm: [B, A], y: [1, 3]}
report:
  quantiles: [0.05]
  track: ["posterior.p[A].mean", "posterior.p[B].quantiles[0.05]", "prior.p[B].median", "posterior.p[A].mode"]
sensitivity:
  s:
    scenarios:
      table: {define: {a: {B: 5, A: 3}}}
      flat: {prior: {p: "Uniform(0, 1)"}}
      flipped: {sampling_model: {y: "Binomial(4, 1 - p[arm])"}}
""")
    table, flat, flipped = result["sensitivity"]["s"]
    agree(
        table,
        {
            "posterior.p[A].mean": 6 / 8,
            "posterior.p[B].quantiles[0.05]": stats.beta.ppf(0.05, 6, 4),
            "prior.p[B].median": 0.5**0.2,
        },
    )
    agree(flat, {"posterior.p[A].mean": 4 / 6, "posterior.p[A].mode": 3 / 4})
    agree(flipped, {"posterior.p[A].mean": 2 / 6})


def test_every_kind_of_tracked_path_matches_a_fresh_solve(run):
    paths = {
        "posterior.H.probabilities[skill]": "posterior/H/probabilities/skill",
        "posterior.H.bayes_factors[skill]": "posterior/H/bayes_factors/skill",
        "posterior.H.mode": "posterior/H/mode",
        "posterior.odds.median": "posterior/odds/median",
        "prior.p.sd": "prior/p/sd",
        "predictions.k.probabilities[2]": "predictions/k/probabilities/2",
        "prior_predictions.k.mean": "prior_predictions/k/mean",
        "probabilities.high.prior": "probabilities/high/prior",
        "probabilities.high.odds": "probabilities/high/odds",
        "probabilities.high.log_bayes_factor": "probabilities/high/log_bayes_factor",
        "decisions.bet.best": "decisions/bet/best",
        "decisions.bet.expected_loss[go]": "decisions/bet/expected_loss/go",
        "decisions.bet.value_of_information": "decisions/bet/value_of_information",
        "decisions.guess.best": "decisions/guess/best",
        "decisions.guess.expected_loss": "decisions/guess/expected_loss",
    }
    spec = """
define: {a: %s, odds: p / (1 - p)}
prior:
  H: {luck: 0.5, skill: 0.5}
  p: {given: H, cases: {luck: Fixed(0.5), skill: "Beta(a, 3)"}}
sampling_model:
  y: Binomial(10, p)
data: {y: 8}
report:
  predict: {k: "Binomial(3, p)"}
  probabilities: {high: p > 0.6}
  decisions:
    bet: {losses: {go: 0.6 - p, stay: 0}}
    guess: {action: q, between: [0, 1], loss: (q - p)^2}
"""
    result = run(spec % 1 + f"sensitivity:\n  s: {{vary: {{a: [1, 6]}}, track: {list(paths)}}}")
    for record, a in zip(result["sensitivity"]["s"], (1, 6), strict=True):
        agree(run(spec % a), {path: record[column] for column, path in paths.items()})


def test_varying_what_shapes_the_model(run):
    result = run("""
parameter_space: {N: {type: integer, lower: 1, upper: top}}
define: {top: 10}
prior: {N: Flat()}
sampling_model:
  y: DiscreteUniform(1, N)
data: {y: 4}
sensitivity:
  s: {vary: {top: [3, 6, 20], y: [2, 5]}}
""")
    for record in result["sensitivity"]["s"]:
        n = np.arange(record["input.y"], record["input.top"] + 1)
        agree(record, {"posterior.N.mean": len(n) / (1 / n).sum() if len(n) else None})


def test_varying_an_elicited_statement(run):
    result = run("""
define: {top: 3}
prior:
  m: Elicit(Normal, between=[1, top], mass=0.9)
sensitivity:
  s: {vary: {top: [3, 7]}}
""")
    agree(
        result,
        {
            "sensitivity/s/1/posterior.m.mean": 4,
            "sensitivity/s/1/posterior.m.sd": 3 / stats.norm.ppf(0.95),
        },
    )


def test_a_tipping_point_in_the_data(run):
    result = run("""
prior:
  p: Beta(1, 1)
sampling_model:
  y: Binomial(20, p)
data: {y: 12}
report:
  probabilities: {high: p > 0.5}
sensitivity:
  s: {tipping: {vary: y, between: [0, 20], path: probabilities.high.posterior, crosses: 0.95}}
""")
    first = next(y for y in range(21) if stats.beta.sf(0.5, 1 + y, 21 - y) > 0.95)
    agree(result, {"sensitivity/s/0/input.y": first, "sensitivity/s/0/crossed": True})


def test_decisions_on_a_prediction(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r)
data: {y: [4, 7]}
report:
  predict: {demand: Poisson(r), wait: Exponential(rate=r)}
  decisions:
    stock: {action: q, values: [2, 4, 6, 8], loss: "3 * max(demand - q, 0) + max(q - demand, 0)"}
    allow: {action: q, between: [0, 5], loss: "(wait - q) * (0.9 - (wait < q))"}
    linex: {action: q, between: [0, 9], loss: "exp(r - q) - (r - q) - 1"}
""")
    k = np.arange(200)
    loss = stats.nbinom.pmf(k, 13, 3 / 4) @ np.maximum(3 * (k - 6), 6 - k)
    agree(result, {"decisions/stock/expected_loss/6": loss, "decisions/allow/best": stats.lomax.ppf(0.9, 13, scale=3),
                   "decisions/linex/best": 13 * np.log(1.5)}, 1e-5)  # fmt: skip


def test_predictions_share_their_parameter(run):
    result = run("""
define: {total: a + b}
prior:
  p: Beta(2, 3)
report:
  predict: {a: "Binomial(3, p)", b: "Binomial(4, p)"}
  probabilities:
    again: {event: b == 4, given: a == 3}
    learnt: {event: p > 0.5, given: total >= 6}
    success: {event: p > 0.5, after: [a, b], exceeds: 0.7}
  joint: {both: [a, b]}
  independence: {alone: {of: [a, b]}, given_p: {of: [a, b], given: [p]}}
""")
    k = np.arange(8)
    total, high = stats.betabinom.pmf(k, 7, 2, 3), stats.beta.sf(0.5, 2 + k, 10 - k)
    agree(result, {"predictions/total/probabilities/5": total[5], "probabilities/again/posterior": stats.betabinom.pmf(4, 4, 5, 3),
                   "probabilities/learnt/posterior": total[6:] @ high[6:] / total[6:].sum(), "probabilities/success/posterior": total @ (high > 0.7),
                   "joint/both/19/posterior": total[7], "independence/alone/posterior/independent": False,
                   "independence/given_p/posterior/independent": True})  # fmt: skip


def test_a_new_group_and_an_old_one(run):
    y = [1, 6, 3]
    result = run(f"""
parameter_space: {{r: {{per: g}}}}
prior:
  b: Gamma(6, rate=6)
  r: Gamma(3, rate=b)
sampling_model:
  y: Poisson(r[g])
data: {{y: {y}, g: [u, v, w]}}
report:
  predict:
    fresh: Gamma(3, rate=b)
    count: Poisson(fresh)
    old: {{distribution: "Poisson(r[g] * t)", at: {{g: [w, u], t: [2, 1]}}}}
  probabilities: {{above: 'fresh > r["v"]'}}
""")
    b, w = rule(0, 1, 8)
    posterior = Weighted(
        w
        * stats.gamma.pdf(b, 6, scale=1 / 6)
        * over_rows(lambda y: stats.nbinom.pmf(y, 3, b / (1 + b)), y)
    )
    agree(result, {"predictions/count/mean": posterior.mean(3 / b), "predictions/old[1]/mean": posterior.mean(12 / (1 + b)),
                   "predictions/count/probabilities/0": posterior.mean((b / (1 + b)) ** 3),
                   "probabilities/above/posterior": posterior.mean(stats.beta.sf(b / (2 * b + 1), 3, 9))}, 1e-5)  # fmt: skip


@pytest.mark.parametrize(
    ("expression", "mean", "median"),
    [
        ("x^2", 1, stats.chi2.median(1)),
        ("-x**2", -1, -stats.chi2.median(1)),
        ("abs(x)", (2 / np.pi) ** 0.5, stats.halfnorm.median()),
        ("max(x, 0)", stats.norm.pdf(0), 0),
        ("floor(x + 0.5)", 0, 0),
        ("normal_cdf(x)", 0.5, 0.5),
        ("2 * x - x", 0, 0),
        ("x - x + 3", 3, 3),
        ("1 / x", None, None),
        ("exp(x^2)", None, np.exp(stats.chi2.median(1))),
        ("log(abs(x))", -(np.euler_gamma + np.log(2)) / 2, np.log(stats.halfnorm.median())),
        ("x if -1 < x < 1 else 5", 10 * stats.norm.sf(1), stats.norm.ppf(0.5 + stats.norm.cdf(-1))),
        ("2^x", np.exp(np.log(2) ** 2 / 2), 1),
        ("sin(x)", 0, 0),
    ],
)
def test_a_function_of_one_normal(run, expression, mean, median):
    result = run(f"define:\n  f: {expression}\nprior:\n  x: Normal(0, 1)")
    agree(
        result,
        {"posterior/f/mean": mean} | ({} if median is None else {"posterior/f/median": median}),
    )


def test_a_quantity_that_is_undefined_for_some_values_gets_no_numbers(run):
    result = run(
        "define: {f: log(x)}\nprior:\n  x: Normal(1, 1)\nreport:\n  probabilities: {big: f > 0}"
    )
    agree(result, {"posterior/f/median": None, "probabilities/big/posterior": None})


def test_labels_built_from_a_continuous_parameter(run):
    result = run("""
define:
  side: '"high" if x > 1 else "low" if x < -1 else "mid"'
prior:
  x: Normal(0, 1)
sampling_model:
  y: {given: side, cases: {high: Poisson(5), mid: Poisson(2), low: Poisson(1)}}
data: {y: 4}
report:
  probabilities: {edge: 'side in ["high", "low"]', centre: 'side not in ["high", "low"] and x > 0'}
""")
    tail = stats.norm.sf(1)
    shares = Weighted(
        np.array([tail, 1 - 2 * tail, tail]) * stats.poisson.pmf(4, [5, 2, 1])
    ).weights
    agree(
        result,
        {
            "posterior/side/probabilities/high": shares[0],
            "probabilities/edge/posterior": 1 - shares[1],
            "probabilities/centre/posterior": shares[1] / 2,
        },
    )


@pytest.mark.parametrize(
    "model",
    [
        f"prior:\n  p: {SPIKE}\nsampling_model:\n  y: Binomial(9, p)\ndata: {{y: 7}}",
        "prior:\n  v: InverseGamma(4, 2)\n  p: Normal(0, variance=v)\nsampling_model:\n  y: Normal(p, variance=v)\ndata: {y: [1, 2, 0.5]}",
        "prior:\n  p: Pareto(shape=2, minimum=1)\nsampling_model:\n  y: Uniform(0, p)\ndata: {y: [1, 2.5, 2]}",
        "define: {p: 'w[2]'}\nprior:\n  w: Dirichlet([1, 2, 3])\nsampling_model:\n  y: Categorical(w)\ndata: {y: [1, 3, 3]}",
        "parameter_space: {r: {per: row}}\ndefine: {p: 'r[1] / r[2]'}\nprior:\n  r: Gamma(3, rate=1)\nsampling_model:\n  y: Poisson(r[row])\ndata: {y: [1, 5]}",
    ],
)
def test_the_grid_agrees_with_the_closed_form(run, model):
    exact, grid = run(model), run(model + "\nsolver: {name: grid, tolerance: 1e-6}")
    wanted = {
        f"posterior/p/{key}": exact["posterior"]["p"][key]
        for key in ("mean", "sd", "lower", "upper")
    }
    agree(grid, wanted | {"log_evidence": exact["log_evidence"]}, 2e-6)


def test_an_event_of_two_dependent_parameters(run):
    result = run("""
prior:
  a: Normal(0, 1)
  s: HalfNormal(1)
sampling_model:
  y: Logistic(a, s)
data: {y: [0.2, 1.4, -0.3]}
report:
  probabilities: {both: {event: a > 0, given: s < 1}, either: a < 0 or s > 1}
""")
    a, s, w = product(rule(-7, -0.3, 0, 0.2, 1.4, 7), rule(0, 1, 8))
    posterior = Weighted(
        w
        * stats.norm.pdf(a)
        * stats.halfnorm.pdf(s)
        * over_rows(lambda y: stats.logistic.pdf(y, a, s), [0.2, 1.4, -0.3])
    )
    both = posterior.mean((a > 0) & (s < 1))
    agree(
        result,
        {
            "probabilities/both/posterior": both / posterior.mean(s < 1),
            "probabilities/either/posterior": 1 - both,
        },
        result["probabilities"]["either"]["error"],
    )


def test_the_summaries_of_a_truncated_posterior(run):
    result = run(
        "parameter_space: {p: {upper: 0.6}}\n"
        + COIN.format(prior="Beta(1, 1)")
        + "report: {level: 0.5}"
    )
    whole = stats.beta(9, 5)
    start = optimize.brentq(lambda x: whole.cdf(x) / whole.cdf(0.6) - 0.5, 0, 0.6)
    evidence = 4 * 5 * special.beta(9, 5) * whole.cdf(0.6) / 0.6
    agree(
        result,
        {
            "posterior/p/mode": 0.6,
            "posterior/p/hdi/0/0": start,
            "posterior/p/hdi/0/1": 0.6,
            "log_evidence": np.log(evidence),
        },
    )


@pytest.mark.parametrize(
    ("event", "in_tenths"),
    [
        ("b - a >= 0.1", lambda a, b: b - a >= 1),
        ("b - a > 0.1", lambda a, b: b - a > 1),
        ("a + b == 0.3", lambda a, b: a + b == 3),
        ("3 * a <= b", lambda a, b: 3 * a <= b),
        ("a / 3 < 0.1", lambda a, b: a < 3),
        ("a / 1e15 > 0", lambda a, b: a > 0),
    ],
)
def test_ties_that_are_exact_in_decimals(run, event, in_tenths):
    space = {"values": [k / 10 for k in range(11)]}
    result = run(f"""
parameter_space: {{a: {space}, b: {space}}}
prior: {{a: Flat(), b: Flat()}}
report:
  probabilities: {{e: {event}}}
""")
    agree(result, {"probabilities/e/posterior": in_tenths(*np.ix_(range(11), range(11))).mean()})


@pytest.mark.parametrize(
    "question",
    [
        "independence: {i: {of: [A, B], given: [C]}}",
        "joint: {j: [A, C]}",
        "probabilities: {e: A == 1 and C == 1}",
        "probabilities: {e: {event: A == 1, given: C == 1}}",
    ],
)
def test_a_question_about_an_outcome_is_not_answered_as_if_it_were_a_constant(run, question):
    spec = f"""
prior: {{A: Bernoulli(0.3), B: Bernoulli(0.3)}}
sampling_model: {{C: Bernoulli(0.9 if A or B else 0.1)}}
report: {{{question}}}
"""
    assert "`C: null`" in run(spec + "data: {C: 1}", "error")["errors"][0]["hint"]
    run(spec + "data: {C: null}")


def test_a_joint_table_keeps_the_values_that_the_data_rules_out(run):
    records = run("""
prior: {N: 'DiscreteUniform(1, 3)', B: Bernoulli(0.5)}
define: {M: N + B}
sampling_model: {y: 'Binomial(N, 0.5)'}
data: {y: 3}
report: {joint: {j: [M, B]}}
""")["joint"]["j"]
    assert [own["prior"] for own in records] == pytest.approx(
        np.array([1, 0, 1, 1, 1, 1, 0, 1]) / 6
    )
    assert [own["posterior"] for own in records] == pytest.approx([0, 0, 0, 0, 0.5, 0, 0, 0.5])


def test_success_after_predictions_at_new_rows(run):
    found = run("""
prior: {p: 'Beta(8, 7)'}
report:
  predict: {rest: {distribution: 'Binomial(n, p)', at: {n: [2, 3]}}}
  probabilities: {wins: {event: p > 0.5, after: [rest], exceeds: 0.6}}
""")["probabilities"]["wins"]["posterior"]
    k = np.arange(6)
    assert found == pytest.approx(
        stats.betabinom.pmf(k, 5, 8, 7) @ (stats.beta.sf(0.5, 8 + k, 12 - k) > 0.6)
    )


@pytest.mark.parametrize(
    ("model", "null", "law"),
    [
        ("Binomial(n, 1 - a)", 0.4, stats.binom(20, 0.6)),
        ("Binomial(n, logit=a)", 0, stats.binom(20, 0.5)),
        ("Binomial(n, 0.25 + a / 2)", 0.1, stats.binom(20, 0.3)),
        ("Poisson(exp(a + log(n)))", 0.1, stats.poisson(20 * np.exp(0.1))),
        ("Poisson(n * a / 2)", 0.8, stats.poisson(8)),
        ("Poisson(n * exp(a) * 0.5)", 0, stats.poisson(10)),
        ("Poisson(n / a)", 0.8, stats.poisson(25)),
    ],
)
def test_one_binomial_or_poisson_parameter_has_an_exact_test_on_any_scale(run, model, null, law):
    found = run(f"""
prior: {{a: 'Uniform(0, 1)'}}
sampling_model: {{y: '{model}'}}
data: {{n: [8, 12], y: [5, 9]}}
report: {{frequentist: {{test: {{a: {null}}}}}}}
""")["frequentist"]["a"]
    chances = law.pmf(np.arange(200))
    assert found["p_value"] == pytest.approx(chances[chances <= chances[14] * (1 + 1e-7)].sum())


@pytest.mark.parametrize(
    ("given", "rare", "independent"),
    [
        (", given: [C]", "A if C else 0.5", False),
        ("", "A * C", False),
        (", given: [C]", "C / 3", True),
    ],
)
def test_independence_holds_for_rare_values_too(run, given, rare, independent):
    found = run(f"""
prior: {{C: Bernoulli(1e-15), A: Bernoulli(0.5), B: Bernoulli({rare})}}
report: {{independence: {{i: {{of: [A, B]{given}}}}}}}
""")["independence"]["i"]["posterior"]
    assert found["independent"] == independent


def test_success_needs_more_than_a_tie_and_a_possible_condition(run):
    found = run("""
prior: {H: Bernoulli(0.5)}
report:
  predict: {r: Bernoulli(0.05 + 0.9 * H)}
  probabilities:
    tie: {event: H == 1, after: [r], exceeds: 0.95}
    never: {event: H == 1, given: H > 1, after: [r], exceeds: 0.5}
""")["probabilities"]
    assert (found["tie"]["posterior"], found["never"]["posterior"]) == (0, None)


@pytest.mark.parametrize(
    ("prior", "event", "chance"),
    [
        ("{0.1: 0.25, 0.2: 0.75}", "a + 0.2 <= c", 0.25),
        ("{0.1: 0.25, 0.2: 0.75}", "3 * a == c", 0.25),
        ("'DiscreteUniform(0, 9)'", "a / n - 0.1 >= 0.2", 0.7),
        ("'Mixture([0.5, 0.5], [Fixed(0.7), Beta(1, 1)])'", "1 - a <= c", 0.65),
    ],
)
def test_ties_in_decimals_with_data_and_in_sweeps(run, prior, event, chance):
    result = run(f"""
prior: {{a: {prior}}}
data: {{c: 0.3, n: 10}}
report: {{probabilities: {{e: {event}}}}}
sensitivity: {{same: {{vary: {{c: [0.3], n: [10]}}}}}}
""")
    assert result["probabilities"]["e"]["posterior"] == pytest.approx(chance)
    assert result["sensitivity"]["same"][0]["probabilities.e.posterior"] == pytest.approx(chance)
