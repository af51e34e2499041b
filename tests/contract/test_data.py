"""How rows, repeats, gaps, lags and sources become likelihood terms."""

import numpy as np
import pytest
from contract.oracle import Weighted, agree, over_rows, product, rule
from scipy import stats


def test_reductions_count_repeats(run):
    result = run(
        """
define: {m: mean(y), s: sd(y), k: count(y), t: sum(y), lo: min(y), hi: max(y)}
prior:
  mu: Normal(m + k + t + lo + hi, s)
sampling_model:
  y: Normal(mu, 2)
data: {file: d.csv, repeat: n}
""",
        d="y,n 1,3 9,0 4,2 ,5 2,1",
    )
    y = np.array([1, 1, 1, 4, 4, 2])
    centre, s = y.mean() + 6 + 13 + 1 + 4, y.std(ddof=1)
    agree(result, {
        "prior/mu/mean": centre, "prior/mu/sd": s, "data/y/observed": 6, "data/y/missing": 5,
        "log_evidence": stats.multivariate_normal([centre] * 6, 4 * np.eye(6) + s**2).logpdf(y),
    })  # fmt: skip


def test_repeats_in_a_regression_with_an_unknown_sd(run):
    spec = """
prior:
  a: Normal(0, 5)
  b: Normal(0, 5)
  s: HalfNormal(3)
sampling_model:
  y: Normal(a + b * (x - mean(x)) / sd(x), s)
data: """
    long = run(spec + "d.csv", d="x,y 1,2 1,2 1,2 2,2.5 4,7 4,7 5,6")
    short = run(spec + "{file: d.csv, repeat: n}", d="x,y,n 1,2,3 2,2.5,1 9,9,0 4,7,2 5,6,1")
    agree(
        short,
        {"log_evidence": long["log_evidence"], "posterior/b/sd": long["posterior"]["b"]["sd"]},
    )


def test_a_level_with_only_missing_outcomes_keeps_its_prior(run):
    result = run(
        """
parameter_space: {r: {per: g}}
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r[g] * t)
data: d.csv
""",
        d="g,y,t b,,1 a,3,2 c,1,1 a,NA,7 a,4,1",
    )
    assert list(result["posterior"]) == ["r[b]", "r[a]", "r[c]"]
    agree(result, {"posterior/r[b]/mean": 2, "posterior/r[a]/mean": 9 / 4, "data/y/missing": 2})


def test_a_list_in_define_serves_as_a_column(run):
    x, y = np.tile([1.0, 2.0], 20), np.tile([1, 1, 3, 1], 10)
    result = run(f"""
define: {{x: {x.tolist()}}}
prior:
  r: LogNormal(0, 1)
sampling_model:
  y: Poisson(r * x)
data: {{y: {y.tolist()}}}
""")
    r, w = rule(0.2, 3)
    mass = w * stats.lognorm(1).pdf(r) * over_rows(lambda x, y: stats.poisson.pmf(y, r * x), x, y)
    agree(result, Weighted(mass).expects(r=r))


def test_one_datum_gives_a_term_for_each_row_of_its_predictor(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r * t)
data: {y: 2, t: [1, 2, 3]}
""")
    agree(result, {"posterior/r/mean": 8 / 7, "data/y/observed": 3})


def test_sources_of_different_lengths_share_a_parameter(run):
    result = run(
        """
prior:
  p: Beta(1, 1)
sampling_model:
  a: Bernoulli(p)
  b: Binomial(n, p)
  c: Geometric(p, start=1)
data: [{file: d.csv, repeat: k}, e.csv, {c: 4}]
""",
        d="a,k 1,3 0,5",
        e="b,n 1,4 2,2 0,3",
    )
    agree(
        result,
        {"posterior/p/distribution/a": 1 + 3 + 3 + 1, "posterior/p/distribution/b": 1 + 5 + 6 + 3},
    )


def test_repeat_applies_when_the_outcome_is_inline(run):
    result = run(
        """
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r * t)
data: [{file: d.csv, repeat: k}, {y: 1}]
""",
        d="t,k 1,3 2,5",
    )
    agree(result, {"posterior/r/mean": 10 / 14})


AR = """
prior:
  b: Normal(0, 1)
sampling_model:
  y: Normal(b * lag(y, 1), 1)
"""


def slope(*pairs):
    x, y = np.array(pairs).T
    return x @ y / (1 + x @ x)


def test_lag_stays_within_each_group(run):
    result = run(AR + "data: d.csv\nfor_each: g", d="g,y a,1 b,5 a,2 b,3 a,4 b,2 b,1 c,7")
    wanted = [slope((1, 2), (2, 4)), slope((5, 3), (3, 2), (2, 1)), 0]
    agree(result, {f"records/{k}/posterior.b.mean": x for k, x in enumerate(wanted)})


def test_lag_is_taken_once_for_updates(run):
    result = run(AR + "data: {y: [1, 2, 4, 3]}\nreport: {updates: row}")
    wanted = [0, slope((1, 2)), slope((1, 2), (2, 4)), slope((1, 2), (2, 4), (4, 3))]
    agree(result, {f"updates/{k}/posterior.b.mean": x for k, x in enumerate(wanted)})


def test_lag_never_reaches_across_a_dropped_row(run):
    result = run(AR + "data: {file: d.csv, missing: drop}", "error", d="t,y 1,1 2,2 3, 4,9 5,8")
    assert "lag" in result["errors"][0]["message"]


def test_differences_by_lag_may_be_observed(run):
    result = run("""
define: {d: "log(p / lag(p, 1))"}
prior:
  mu: Flat()
sampling_model:
  d: Normal(mu, sd(d))
data: {p: [10, 11, 13, 12, 15]}
""")
    d = np.diff(np.log([10, 11, 13, 12, 15]))
    agree(result, {"posterior/mu/mean": d.mean(), "posterior/mu/sd": d.std(ddof=1) / 2})


def test_a_lagged_residual(run):
    y = np.array([1.0, 2.5, 2, 3, 1.5])
    result = run(f"""
define: {{e: y - mu}}
prior:
  mu: Normal(0, 3)
  b: Uniform(-1, 1)
sampling_model:
  y: Normal(mu + b * lag(e, 1), 1)
data: {{y: {y.tolist()}}}
""")
    mu, b, w = product(rule(-20, 0, 4, 20), rule(-1, 1))
    rows = over_rows(lambda x, y: stats.norm.pdf(y, mu + b * (x - mu)), y[:-1], y[1:])
    agree(result, Weighted(w * stats.norm.pdf(mu, 0, 3) / 2 * rows).expects(mu=mu, b=b), 1e-5)


def test_a_markov_chain_of_labels(run):
    result = run("""
define: {before: 'lag(w == "wet", 1)', wet: 'w == "wet"'}
prior:
  stay: Beta(1, 1)
  start: Beta(1, 1)
sampling_model:
  wet: Bernoulli(stay if before else start)
data: {w: [wet, wet, dry, dry, dry, wet, wet, wet]}
""")
    agree(result, {"posterior/stay/mean": 4 / 6, "posterior/start/mean": 2 / 5})


def test_censoring_within_each_group(run):
    result = run(
        """
prior:
  r: Gamma(2, rate=3)
sampling_model:
  t: Censored(Exponential(rate=r), right=right, left=left, until=end)
data: d.csv
for_each: g
""",
        d="g,t,right,left,end a,1,0,0, b,2,1,0, a,3,1,0, b,1,0,1, b,2,0,0,4 c,5,1,0, c,1,1,0,",
    )
    r, w = rule(0, 1, 12)
    prior = w * stats.gamma.pdf(r, 2, scale=1 / 3)
    b = Weighted(prior * np.exp(-2 * r) * -np.expm1(-r) * (np.exp(-2 * r) - np.exp(-4 * r)))
    agree(result, {
        "records/0/posterior.r.mean": 3 / 7, "records/1/posterior.r.mean": b.mean(r),
        "records/1/log_evidence": b.log_evidence, "records/2/posterior.r.mean": 2 / 9,
    })  # fmt: skip


def test_a_censored_normal_regression(run):
    x, y, low = [0, 1, 2, 3], [0.5, 0.5, 1.8, 3.1], [1, 1, 0, 0]
    result = run(f"""
prior:
  a: Normal(0, 2)
  b: Normal(0, 2)
sampling_model:
  y: Censored(Normal(a + b * x, 0.7), left=y <= 0.5)
data: {{x: {x}, y: {y}}}
""")
    a, b, w = product(rule(-9, 6), rule(-4, 6))

    def term(x, y, low):
        return (stats.norm.cdf if low else stats.norm.pdf)(y, a + b * x, 0.7)

    mass = w * stats.norm.pdf(a, 0, 2) * stats.norm.pdf(b, 0, 2) * over_rows(term, x, y, low)
    agree(result, Weighted(mass).expects(a=a, b=b), 1e-5)


def test_cases_given_a_column_with_different_families(run):
    result = run(
        """
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y:
    given: kind
    cases:
      count: Poisson(r)
      wait: Exponential(rate=r)
      seen: Bernoulli(1 - exp(-r))
data: d.csv
""",
        d="kind,y count,3 wait,0.4 seen,1 wait,1.5 seen,0 count,",
    )
    r, w = rule(0, 20)
    rows = stats.poisson.pmf(3, r) * r**2 * np.exp(-2.9 * r) * -np.expm1(-r)
    agree(result, Weighted(w * stats.gamma.pdf(r, 2) * rows).expects(r=r))


def test_a_column_is_needed_only_in_the_case_that_uses_it(run):
    result = run(
        """
prior:
  p: Beta(1, 1)
sampling_model:
  y:
    given: kind
    cases:
      one: Bernoulli(p)
      many: Binomial(n, p)
data: d.csv
""",
        d="kind,y,n one,1, many,2,7 one,0,",
    )
    agree(result, {"posterior/p/mean": 4 / 11})


def test_a_hurdle_whose_second_outcome_is_empty_where_it_does_not_apply(run):
    result = run(
        """
prior:
  p: Beta(1, 1)
  r: Gamma(1, rate=1)
sampling_model:
  bought: Bernoulli(p)
  spent: Exponential(rate=r / bought)
data: d.csv
""",
        d="bought,spent yes,2 no, yes,3 no, no,",
    )
    agree(result, {"posterior/p/mean": 3 / 7, "posterior/r/mean": 3 / 6})


def test_an_outcome_is_the_number_of_trials_of_another(run):
    result = run("""
prior:
  p: Beta(1, 1)
  r: Gamma(1, rate=1)
sampling_model:
  hatched: Binomial(eggs, p)
  eggs: Poisson(r)
data: {eggs: [3, 0, 5], hatched: [1, 0, 4]}
report:
  predict:
    laid: Poisson(r)
    chicks: Binomial(laid, p)
""")
    agree(result, {"predictions/chicks/mean": 9 / 4 * 6 / 10})


def test_a_null_outcome_is_predicted_for_each_row(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r * t)
  z: Binomial(y, 0.5)
data: {y: null, z: null, t: [1, 3]}
""")
    agree(
        result,
        {"predictions/y[2]/mean": 6, "predictions/z[2]/mean": 3, "predictions/z[1]/sd": 1.5**0.5},
    )


def test_a_hidden_count_between_the_parameter_and_the_data(run):
    result = run("""
prior:
  r: Gamma(2, rate=1)
sampling_model:
  n: Poisson(r)
  y: Binomial(n, 0.5)
data: {n: null, y: 3}
""")
    agree(result, {"posterior/r/mean": 5 / 1.5, "predictions/n/mean": 3 + 2.5 / 1.5})


def test_a_hidden_label_in_each_row(run):
    result = run("""
prior:
  p: Beta(2, 2)
sampling_model:
  z: Bernoulli(p)
  y: Normal(3 * z + 0 * x, 1)
data: {z: null, y: [0.1, 2.9, 3.3], x: [1, 2, 3]}
""")
    p, w = rule(0, 1)
    z = np.array([0, 1])[:, None]
    rows = over_rows(lambda y: stats.norm.pdf(y, 3 * z), [0.1, 2.9, 3.3])
    agree(
        result,
        Weighted(w * stats.beta.pdf(p, 2, 2) * stats.bernoulli.pmf(z, p) * rows).expects(p=p),
    )


def test_groups_on_two_columns_with_reductions_and_a_bad_row(run):
    result = run(
        """
prior:
  mu: Normal(mean(y), sd(y))
sampling_model:
  y: Normal(mu, s)
data: d.csv
for_each: [a, b]
""",
        "error",
        d="a,b,y,s x,1,1,1 x,2,5,1 x,1,3,2 y,1,4,1 x,2,9,-1 y,1,8,1 z,1,3,1",
    )
    assert [record["status"] for record in result["records"]] == ["ok", "error", "ok", "error"]
    agree(
        result,
        {"records/0/posterior.mu.mean": (1 + 1 + 0.75) / 1.75, "records/2/posterior.mu.mean": 6},
    )


def test_for_each_with_repeats_and_dropped_rows(run):
    result = run(
        """
prior:
  r: Gamma(2, rate=1)
sampling_model:
  y: Poisson(r * t / mean(t))
data: {file: d.csv, repeat: k, missing: drop}
for_each: g
""",
        d="g,y,t,k a,1,1,2 b,2,,1 a,3,2,1 b,4,1,3",
    )
    agree(result, {"records/0/posterior.r.mean": 7 / 4, "records/1/posterior.r.mean": 14 / 4})


def test_for_each_with_per_inside(run):
    result = run(
        """
parameter_space: {p: {per: arm}}
prior:
  p: Beta(1, 1)
sampling_model:
  y: Binomial(n, p[arm])
data: d.csv
for_each: g
report:
  probabilities: {better: 'p["B"] > p["A"]'}
""",
        d="g,arm,y,n u,A,0,1 u,B,1,1 v,B,0,1 v,A,1,1",
    )
    agree(result, {"records/0/probabilities.better.posterior": 5 / 6, "records/1/probabilities.better.posterior": 1 / 6,
                   "records/1/posterior.p[A].mean": 2 / 3})  # fmt: skip


def test_a_group_knows_only_its_own_levels(run):
    result = run(
        """
parameter_space: {p: {per: c}}
prior:
  p: Dirichlet(1)
sampling_model:
  c: Categorical(p)
data: d.csv
for_each: g
""",
        d="g,c u,A u,B u,A v,A v,C v,B",
    )
    agree(result, {"records/0/posterior.p[A].mean": 3 / 5, "records/1/posterior.p[A].mean": 1 / 3})


def test_count_of_a_comparison_is_not_guessed(run):
    result = run("prior:\n  p: Beta(count(y > 2), 1)\ndata: {y: [1, 2, 3]}", "error")
    assert "sum(y > 2)" in result["errors"][0]["message"]


@pytest.mark.parametrize(
    ("cells", "mean"), [("1 0 1", 3 / 5), ("yes No TRUE", 3 / 5), ("1.0 0.0 0", 2 / 5)]
)
def test_cases_given_a_truth(run, cells, mean):
    rows = " ".join(f"{cell},1" for cell in cells.split())
    result = run(
        """
prior:
  p: Beta(1, 1)
sampling_model:
  y:
    given: flag
    cases: {1: Bernoulli(p), 0: Bernoulli(1 - p)}
data: {file: d.csv, missing: drop}
""",
        d="flag,y " + rows,
    )
    agree(result, {"posterior/p/mean": mean})


@pytest.mark.parametrize("z", [[4], [1, 3], [1, 1, 1, 1]])
def test_a_column_of_another_length_counts_in_every_update(run, z):
    result = run(f"""
prior:
  r: Gamma(2, rate=1)
sampling_model: {{y: Poisson(r), z: Poisson(r)}}
data: {{g: [a, b, a], y: [1, 9, 2], z: {z}}}
report: {{updates: g}}
""")
    agree(result, {"updates/0/posterior.r.mean": (2 + 3 + 4) / (1 + 2 + len(z))})


def test_a_multinomial_may_be_missing_as_a_whole_only(run):
    spec = "prior:\n  p: Dirichlet([1, 3])\nsampling_model:\n  y: Multinomial(5, p)\ndata:\n  y: "
    agree(run(spec + "[null, null]"), {"posterior/p[1]/mean": 1 / 4, "data/y/missing": 1})
    assert "row 2" in run(spec + "[2, null]", "error")["errors"][0]["message"]


@pytest.mark.parametrize(
    ("prior", "shares", "name"),
    [("Dirichlet([1, 3])", "p", "p[1]"), ("Beta(1, 3)", "[p, 1 - p]", "p")],
)
def test_a_multinomial_is_one_term(run, prior, shares, name):
    spec = f"prior:\n  p: {prior}\nsampling_model:\n  y: Multinomial(5, {shares})\ndata: {{y: [4, 1]}}\n"
    result = run(spec + "sensitivity: {s: {power: {likelihood: [2, 0.5]}}}\nreport: {check: true}")
    agree(result, {"data/y/observed": 1, "check/elpd_loo": stats.betabinom.logpmf(4, 5, 1, 3)})
    for record, mean in zip(result["sensitivity"]["s"], (9 / 14, 3 / 6.5), strict=True):
        agree(record, {f"posterior.{name}.mean": mean})


def test_the_copies_of_a_row_never_share_a_hidden_outcome(run):
    spec = """
prior: {p: 'Beta(1, 1)'}
sampling_model: {z: Bernoulli(p * x), y: Bernoulli(0.9 if z else 0.2)}
data: [{file: d.csv, repeat: r}, {z: null}]
"""
    assert run(spec, "error", d="x,y,r 1,1,5 1,0,1")["errors"][0]["code"] == "unsupported"
