"""Keys that each work alone, and must work together."""

import numpy as np
import pytest
from contract.oracle import agree
from scipy import stats

import bayesspec

COIN = "prior: {p: 'Beta(2, 3)'}\nsampling_model: {k: 'Binomial(n, p)'}\n"
RATE = "prior: {r: 'Gamma(2, rate=1)'}\n"
ARMS = "parameter_space: {p: {per: arm}}\n" + COIN.replace("p)", "p[arm])")
EVERYTHING = "frequentist: true, check: true, curves: true, draws: 2"


def column(records, path):
    return [record[path] for record in records]


def test_one_interval_censored_lifetime(run):
    """The evidence is the integral of r exp(-r) (exp(-r) - exp(-2 r))."""
    text = RATE + "sampling_model: {t: 'Censored(Exponential(rate=r), until=u)'}\n"
    mean = (2 / 8 - 2 / 27) / (mass := 1 / 4 - 1 / 9)
    agree(
        run(text + "data: {t: 1, u: 2}"), {"posterior/r/mean": mean, "log_evidence": np.log(mass)}
    )
    records = run(text + "data: {t: [1, 1], u: [null, 2]}\nfor_each: row")["records"]
    assert column(records, "posterior.r.mean") == pytest.approx([1.5, mean])


def test_censoring_within_cases(run):
    model = "Censored(Exponential(rate=r), right=c, until=u)"
    rest = "\ndata: {file: d.csv, missing: drop}\nreport: {check: true}"
    rows = "g,t,c,u a,1,0, a,2,1, b,1,0,2 b,,0,"
    whole = run(f"{RATE}sampling_model:\n  t: {model}{rest}", d=rows)
    cases = run(
        f"{RATE}sampling_model:\n  t: {{given: g, cases: {{a: '{model}', b: '{model}'}}}}{rest}"
    )
    mean = 3 * (5.0**-4 - 6.0**-4) / (5.0**-3 - 6.0**-3)
    agree(cases, {"data/t/observed": 3, "posterior/r/mean": mean})
    agree(cases, {"check/t/max/observed": whole["check"]["t"]["max"]["observed"]}, 0.03)
    assert cases["check"]["t"]["max"]["observed"] > 2


@pytest.mark.parametrize("holder", ["data: {c: 3, t: 2}", "data: {c: 3}\ndefine: {t: 2}"])
def test_varying_a_name_leaves_its_new_rows_alone(run, holder):
    result = run(
        f"{RATE}sampling_model: {{c: Poisson(r * t)}}\n{holder}\n"
        "report: {predict: {new: {distribution: Poisson(r * t), at: {t: [1, 3]}}}}\n"
        "sensitivity: {v: {vary: {t: [1, 4]}}}"
    )
    assert column(result["sensitivity"]["v"], "predictions.new[2].mean") == pytest.approx([7.5, 3])


@pytest.mark.parametrize("rows", ["g,k,n", "g,k,n a,,3 b,,4"])
@pytest.mark.parametrize(
    ("prior", "mean"),
    [("Beta(2, 3)", 0.4), ("LogitNormal(0, 1)", 0.5), ("{0.2: 0.5, 0.4: 0.5}", 0.3)],
)
def test_a_file_with_no_outcomes_gives_the_prior(run, rows, prior, mean):
    text = f"prior:\n  p: {prior}\nsampling_model: {{k: 'Binomial(n, p)'}}\ndata: d.csv\n"
    result = run(text + f"report: {{updates: g, {EVERYTHING}}}", d=rows)
    agree(result, {"posterior/p/mean": mean, "log_evidence": 0, "check/elpd_loo": None})


def test_groups_with_no_outcomes_keep_their_prior(run):
    result = run(
        "parameter_space: {r: {per: row}}\nprior: {b: 'Gamma(9, rate=4)', r: 'Gamma(2, rate=b)'}\n"
        "sampling_model: {c: 'Poisson(r[row])'}\ndata: {c: [null, null, null]}"
    )
    agree(result, {"posterior/r[2]/mean": 1})


def test_a_header_alone_under_per(run):
    (problem,) = run(ARMS + "data: d.csv", "error", d="arm,k,n")["errors"]
    assert "d.csv has no rows below its header" in problem["message"]


def test_a_failed_record_beside_a_labelled_decision(run):
    decision = "report: {decisions: {d: {losses: {go: '%s', stop: 0.4}}}}\n"
    varied = "data: {k: 1, n: 9}\nsensitivity: {v: {vary: {k: [1, many, 8]}}}"
    records = run(COIN + decision % "p" + varied)["sensitivity"]["v"]
    assert column(records, "decisions.d.best") == ["go", None, "stop"]
    text = ARMS + decision % "max(p)" + "data: d.csv\nfor_each: g"
    text = text.replace("report: {", "report: {track: [decisions.d.best], ")
    records = run(text, "error", d="g,arm,k,n a,A,0,9 b,A,5,2")["records"]
    assert column(records, "decisions.d.best") == ["go", None]


def test_each_group_has_its_own_kind_of_prior(run):
    cases = "{a: 'Beta(1, 1)', b: Fixed(0.25), c: 'LogitNormal(0, 1)'}"
    result = run(
        f"prior: {{p: {{given: g, cases: {cases}}}}}\nsampling_model: {{k: 'Binomial(4, p)'}}\n"
        "data: {g: [a, b, c], k: [1, 1, 2]}\nfor_each: g"
    )
    assert column(result["records"], "posterior.p.mean") == pytest.approx([1 / 3, 0.25, 0.5])


def test_a_list_of_counts_for_each_group(run):
    text = "prior: {p: 'Dirichlet([1, 1, 1])'}\nsampling_model: {c: 'Multinomial(sum(c), p)'}\n"
    rows = "g,c,w a,1,2 a,2,1 a,3,1 b,4,1 b,0,1 b,0,1 c,1,1"
    records = run(text + "data: {file: d.csv, repeat: w}\nfor_each: g", "error", d=rows)["records"]
    assert column(records[:2], "posterior.p[1].mean") == pytest.approx([3 / 10, 5 / 7])
    assert "one list of 3" in records[2]["message"]
    (problem,) = run(text.replace("sum(c)", "5") + "data: {c: [1, 2, 3]}", "error")["errors"]
    assert "do not add up" in problem["message"]


def test_updates_by_a_defined_column(run):
    text = COIN + "data: {k: [1, 4, 0], n: [2, 9, 3]}\nreport: {updates: size}\n"
    records = run(text + 'define: {size: \'"large" if n > 5 else "small"\'}')["updates"]
    assert column(records, "input.size") == ["small", "large"]
    assert column(records, "posterior.p.mean") == pytest.approx([3 / 10, 7 / 19])


def test_missing_drop_covers_the_keys_and_each_scenarios_columns(run):
    text, rows = COIN + "data: {file: d.csv, missing: drop}\n", "g,k,n,m a,1,3, ,2,4,4 b,1,,2"
    assert column(run(text + "for_each: g", d=rows)["records"], "input.g") == ["a"]
    assert column(run(text + "report: {updates: g}")["updates"], "input.g") == ["a"]
    other = "sensitivity: {s: {scenarios: {m: {sampling_model: {k: 'Binomial(m, p)'}}}}}"
    agree(run(text + other), {"posterior/p/mean": 5 / 12})
    assert run(text + other)["sensitivity"]["s"][0]["posterior.p.mean"] == pytest.approx(5 / 11)


def test_a_scenario_may_bring_a_parameter_of_its_own(run):
    scenario = "{new: {prior: {m: 'Beta(1, 3)'}}, old: {}}"
    text = COIN + f"data: {{k: 1, n: 2}}\nsensitivity: {{s: {{scenarios: {scenario}%s}}}}"
    for track in ("", ", track: [posterior.m.mean]"):
        assert column(run(text % track)["sensitivity"]["s"], "posterior.m.mean") == [0.25, None]


def test_frequentist_answers_and_checks_for_each_group(run):
    asked = "report: {frequentist: {test: {p: 0.5}}, check: true, draws: 5}\nfor_each: g"
    result = run(
        COIN + "data: {g: [a, b, b, c], k: [9, 1, 2, 7], n: [10, 4, 4, 3]}\n" + asked, "error"
    )
    first, second, third = result["records"]
    assert first["frequentist.p.p_value"] == pytest.approx(stats.binomtest(9, 10).pvalue)
    assert first["frequentist.p.wald.upper"] == pytest.approx(0.9 + 1.959964 * 0.009**0.5)
    assert second["frequentist.p.mle"] == 3 / 8
    elpd = stats.betabinom.logpmf([1, 2], 4, [4, 3], [5, 6]).sum()
    assert second["check.elpd_loo"] == pytest.approx(elpd)
    assert (third["status"], third["frequentist.p.mle"]) == ("error", None)
    assert [own["code"] for own in result["warnings"]] == ["failed_records"]


def test_tracking_counts_estimates_and_dependence(run):
    paths = ["data.k.observed", "data.k.missing", "frequentist.p.mle"]
    text = (
        COIN + f"data: {{k: [1, null, 3], n: [4, 4, 4]}}\nreport: {{updates: row, track: {paths}}}"
    )
    records = run(text)["updates"]
    assert [column(records, x) for x in paths] == [[1, 1, 2], [0, 1, 1], [0.25, 0.25, 0.5]]
    result = run(
        "prior: {a: Bernoulli(0.5), b: Bernoulli(0.5)}\nsampling_model: {y: Fixed(a + b)}\n"
        "data: {y: [1, 2]}\nfor_each: row\nreport: {independence: {i: {of: [a, b]}}}"
    )
    gaps = column(result["records"], "independence.i.posterior.max_difference")
    assert gaps == pytest.approx([0.25, 0])


def test_auto_moves_no_number_out_of_its_range(run):
    result = run("prior: {x: 'Binomial(5, 0.7)', u: 'Uniform(10, 12)'}\nsensitivity: auto")
    assert column(result["sensitivity"]["auto"], "input.value") == [
        2, 10, 0.35, 0.875, 5, 11.25, 10.5, 24,
    ]  # fmt: skip
    assert result["warnings"] == []


def test_a_power_of_one_suits_any_prior(run):
    text = COIN.replace("Beta(2, 3)", "Mixture([0.5, 0.5], [Fixed(0.5), Beta(1, 1)])")
    result = run(text + "data: {k: 1, n: 1}\nsensitivity: {t: {power: {prior: [0.5, 1]}}}")
    assert column(result["sensitivity"]["t"], "posterior.p.mean") == [None, pytest.approx(7 / 12)]


def test_the_grid_refuses_a_g_prior(run):
    result = run(
        "parameter_space: {b: {predictors: [x]}}\nsolver: {name: grid}\n"
        "prior: {a: Flat(), b: 'GPrior(g=4, inclusion=0.5)', s: LogFlat()}\n"
        "sampling_model: {y: 'Normal(a + linear(b), s)'}\ndata: {x: [1, 2, 4, 5], y: [1, 3, 2, 6]}",
        "error",
    )
    assert result["errors"][0]["code"] == "unsupported"


def test_the_bootstrap_of_a_rate_beside_an_estimate_on_a_boundary(run):
    """No count is zero, so in every resample the rate's estimate is the mean."""
    counts = [1, 2, 2, 3, 3, 3, 4, 2, 1, 5, 3, 2, 2, 4, 1, 3]
    result = run(
        "prior: {q: 'Beta(1, 4)', r: 'Gamma(2, rate=1)'}\nreport: {frequentist: true}\n"
        f"sampling_model: {{c: 'Mixture([q, 1 - q], [Fixed(0), Poisson(r)])'}}\ndata: {{c: {counts}}}"
    )
    means = np.random.default_rng(0).choice(counts, (20_000, len(counts))).mean(axis=1)
    wanted = np.quantile(means, [0.025, 0.975])
    assert result["frequentist"]["r"]["bootstrap"] == pytest.approx(wanted, abs=0.07)


@pytest.mark.parametrize(
    ("prior", "between", "loss", "best", "least"),
    [
        ("Normal(1000.3, 0.01)", [0, 1e6], "abs(q - m) > 0.01", 1000.3, 2 * stats.norm.sf(1)),
        ("Normal(1000.3, 1)", [0, 1e6], "1 - exp(-(q - m)^2)", 1000.3, 1 - 3**-0.5),
        ("LogNormal(2, 0.1)", [0.1, 1e6], "abs(log(q / m)) > 0.1", np.exp(2), 2 * stats.norm.sf(1)),
        ("Mixture([0.45, 0.55], [Normal(2.5, 0.3), Normal(7.03, 0.05)])", [0, 10], "abs(q - m) > 0.1", 7.03, 0.45 + 1.1 * stats.norm.sf(2)),
        ("{0: 0.3, 0.37: 0.7}", [0, 1], "q != m", 0.37, 0.3),
        ("Beta(5, 10)", [0, 1], "-m * log(q) - (1 - m) * log(1 - q)", 1 / 3, stats.entropy([1, 2])),
        ("Normal(0, 1)", [-5, -1], "(q - m)^2", -1, 2),
        ("Beta(5, 10)", [0, 1], "m * log(q)", None, None),
    ],
)  # fmt: skip
def test_the_best_action_is_found_in_a_narrow_dip(run, prior, between, loss, best, least):
    result = run(
        f"prior:\n  m: {prior}\nreport:\n  decisions:\n"
        f"    d: {{action: q, between: {between}, loss: '{loss}'}}"
    )
    agree(result, {"decisions/d/best": best, "decisions/d/expected_loss": least}, 1e-5)


def test_actions_that_are_labels(run):
    result = run(
        "prior: {H: {rain: 0.3, dry: 0.7}}\ndefine: {fee: {rain: 0, dry: 1}}\n"
        "report: {decisions: {d: {action: a, values: [dry, rain], loss: '(a != H) + fee[a]'}}}"
    )
    agree(
        result["decisions"]["d"],
        {"best": "rain", "expected_loss/dry": 1.3, "expected_loss/rain": 0.7},
    )


@pytest.mark.parametrize(
    ("mean", "of", "before", "after"),
    [
        ("a[g]", "['a[1] > 0', 'a[2] > 0']", True, True),
        ("a[g] - a[h]", "['a[1] > 0', 'a[2] > 0']", True, False),
        ("a[g] - a[h]", "['a[1] > 0', 'a[3] > 0']", True, True),  # their one row is empty
        ("a[g]", "['a[1] > 0', 'sum(a) > 0']", False, False),
        ("a[g]", "['new[1] > 0', 'new[2] > 0']", True, True),
        ("a[g]", "['new[1] > 0', 'a[3] > 0']", False, False),
    ],
)
def test_elements_are_independent_given_their_parent(run, mean, of, before, after):
    result = run(
        "parameter_space: {a: {per: [g, h]}}\nprior: {m: 'Normal(0, 1)', a: 'Normal(m, 1)'}\n"
        f"sampling_model: {{y: 'Normal({mean}, 1)'}}\ndata: {{g: [1, 3], h: [2, 1], y: [1, null]}}\n"
        "report:\n  predict: {new: {distribution: 'Normal(a[g], 1)', at: {g: [3, 2]}}}\n"
        f"  independence: {{i: {{of: {of}, given: [m]}}}}"
    )
    agree(
        result["independence"]["i"], {"prior/independent": before, "posterior/independent": after}
    )


def test_a_question_of_any_name_is_a_column(run):
    asked = "probabilities: {under 0.5: p < 0.5, 'a[1]': p > 0.5}, decisions: {go.now: {losses: {a: p}}}"
    result = run(COIN + f"data: {{k: [1], n: [1]}}\nreport: {{updates: row, {asked}}}")
    wanted = {"probabilities.under 0.5.posterior": 0.5, "probabilities.a[1].posterior": 0.5}
    agree(result["updates"][0], wanted | {"decisions.go.now.best": "a"})


def test_new_rows_take_a_single_value_and_an_earlier_prediction(run):
    text = (
        "prior: {a: 'Normal(1, 1)'}\nreport:\n  predict:\n"
        "    u: {distribution: 'Normal(a * x + z, 1)', at: %s}\n"
        "    v: {distribution: 'Normal(u * x, 1)', at: {x: [10, 20]}}"
    )
    wanted = {
        "predictions/u[2]/mean": 7,
        "predictions/v[2]/mean": 140,
        "predictions/v[2]/sd": 2001**0.5,
    }
    agree(run(text % "{x: [1, 2], z: 5}"), wanted)
    assert "no rows" in run(text % "d.csv", "error", d="x,z")["errors"][0]["message"]


def test_every_group_has_the_same_baseline(run):
    result = run(
        "parameter_space: {b: {predictors: [arm]}}\nprior: {a: Flat(), b: Flat()}\n"
        "sampling_model: {y: 'Normal(a + linear(b), 1)'}\ndata: d.csv\nfor_each: g",
        d="g,arm,y p,A,0 p,B,1 p,C,3 q,B,2 q,C,7 q,A,1",
    )
    assert column(result["records"], "posterior.b[arm=C].mean") == pytest.approx([3, 6])


@pytest.mark.parametrize("lower", ["max(y)", "least"])
def test_each_group_has_its_own_integer_range(run, lower):
    result = run(
        f"parameter_space: {{N: {{type: integer, lower: {lower}, upper: 100}}}}\nprior: {{N: Flat()}}\n"
        "sampling_model: {y: 'DiscreteUniform(1, N)'}\ndata: d.csv\nfor_each: g",
        d="g,y,least a,10,60 a,60,60 b,5,5",
    )
    first, second = np.arange(60, 101.0), np.arange(5, 101.0)
    wanted = [np.average(first, weights=first**-2), np.average(second, weights=1 / second)]
    assert column(result["records"], "posterior.N.mean") == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("name", "between", "crosses", "first"),
    [("k", [0, 30], 0.7, 9), ("n", [0, 4], 0.6, 4), ("k", [0, 48], 0.7, 9)],
)
def test_tipping_on_a_count_that_is_impossible_over_most_of_the_range(
    run, name, between, crosses, first
):
    asked = f"{{vary: {name}, between: {between}, path: posterior.p.mean, crosses: {crosses}}}"
    result = run(COIN + f"data: {{k: 3, n: 10}}\nsensitivity: {{t: {{tipping: {asked}}}}}")
    assert column(result["sensitivity"]["t"], f"input.{name}") == [first]


def test_a_label_for_each_level_is_picked_by_row(run):
    result = run(
        "parameter_space: {H: {per: a}}\nprior: {H: {x: 0.5, z: 0.5}}\n"
        "sampling_model: {k: 'Binomial(5, 0.2 if H[a] == \"x\" else 0.6)'}\n"
        'data: {a: [u, v], k: [1, 2]}\nreport: {probabilities: {same: \'H["u"] == H["v"]\'}}'
    )
    chances = stats.binom.pmf([[1], [2]], 5, [0.2, 0.6])
    u, v = chances / chances.sum(axis=1, keepdims=True)
    agree(result, {"posterior/H[v]/probabilities/x": v[0], "probabilities/same/posterior": u @ v})


@pytest.mark.parametrize("shared", ["", "m + "])
def test_a_reference_level_is_fixed(run, shared):
    result = run(
        "parameter_space: {a: {per: g}}\n"
        "prior: {m: 'Normal(0, 1)', a: {given: g, cases: {u: Fixed(0), v: 'Normal(0, 1)'}}}\n"
        f"sampling_model: {{y: 'Normal({shared}a[g], 1)'}}\ndata: {{g: [u, v], y: [1, 3]}}"
    )
    agree(result, {"posterior/a[u]/mean": 0, "posterior/a[v]/mean": 1 if shared else 1.5})


def test_unobserved_outcomes_by_row_feed_other_outcomes(run):
    text = "prior: {a: 'Normal(0, 1)'}\nsampling_model: {z: 'Normal(a * x, 1)', y: 'Normal(z + x, 1)'}\n"
    agree(run(text + "data: {x: [1, 2], z: null, y: null}"), {"predictions/y[2]/sd": 6**0.5})
    text += "data: {x: [1, 2], z: null, y: [2, 4]}"
    agree(run(text), {"posterior/a/mean": 2.5 / 3.5})
    records = run(text + "\nfor_each: row")["records"]
    assert column(records, "predictions.z.mean") == pytest.approx([2 / 3, 5 / 3])


def test_labels_are_counted(run):
    result = run("prior: {n: Fixed(count(g))}\ndata: {g: [a, null, b, a]}")
    agree(result, {"posterior/n/mean": 3})


def test_the_sentences_of_tables_claim_only_what_was_solved():
    spec = {
        "prior": {"p": "Beta(2, 3)"},
        "sampling_model": {"k": "Binomial(9, p)"},
        "report": {"decisions": {"d": {"losses": {"go": "p", "stop": 0.4}}}},
    }
    said = str(bayesspec.solve(spec | {"data": {"k": [1, 2, 8]}, "for_each": "row"}))
    assert "best action for d is go in 2 and stop in 1" in said
    failing = {"data": {"k": 1}, "sensitivity": {"t": {"vary": {"p.a": [-1, -2]}}}}
    assert "never changes" not in str(bayesspec.solve(spec | failing))


def test_hypotheses_about_a_list_of_counts(run):
    result = run(
        "prior: {H: {a: 0.5, b: 0.5}, p: 'Dirichlet([1, 1, 1])'}\ndata: {c: [4, 0, 2]}\nreport: {check: true}\n"
        "sampling_model: {c: {given: H, cases: {a: 'Multinomial(6, [0.2, 0.3, 0.5])', b: 'Multinomial(6, p)'}}}"
    )
    fixed, free = stats.multinomial(6, [0.2, 0.3, 0.5]), stats.dirichlet_multinomial([5, 1, 3], 6)
    share = 1 / (1 + 1 / 28 / fixed.pmf([4, 0, 2]))
    agree(result, {"posterior/H/probabilities/a": share})
    uneven = [x for x in np.ndindex(7, 7, 7) if sum(x) == 6 and max(x) >= 4]
    chance = share * fixed.pmf(uneven).sum() + (1 - share) * free.pmf(uneven).sum()
    agree(result, {"check/c/max/p_value": chance}, result["check"]["c"]["max"]["error"])


def test_argmin_gives_a_label(run):
    result = run(ARMS + "data: {arm: [u, v], k: [0, 0], n: [0, 0]}\ndefine: {worst: argmin(p)}")
    agree(result, {"posterior/worst/probabilities/v": 0.5})


@pytest.mark.parametrize("split", ["for_each: arm", "parameter_space: {p: {per: arm}}"])
def test_each_arm_has_its_own_elicited_prior(run, split):
    is_each = split.startswith("for_each")
    result = run(
        f"""
{split}
prior: {{p: 'Elicit(Normal, between=[low, high], mass=0.9)'}}
sampling_model: {{y: 'Normal({"p" if is_each else "p[arm]"}, 1)'}}
data: d.csv
""",
        d="arm,low,high,y a,-1,3,2 b,4,5,3 a,-1,3,1",
    )
    precision = (stats.norm.ppf(0.95) / np.array([2, 0.5])) ** 2
    found = [own["posterior.p.mean"] for own in result.get("records", ())]
    found = found or [own["mean"] for own in result["posterior"].values()]
    assert found == pytest.approx((precision * [1, 4.5] + 3) / (precision + np.array([2, 1])))


def test_statements_that_fit_nothing_fail_their_own_record(run):
    records = run(
        "prior: {p: 'Elicit(Beta, quantiles={0.1: low, 0.9: 0.5})'}\ndata: d.csv\nfor_each: row",
        "error",
        d="low 0.6 0.2",
    )["records"]
    assert [own["message"] for own in records] == [
        "quantiles must rise with their probabilities",
        None,
    ]


@pytest.mark.parametrize(
    ("key", "words"),
    [("p > 0.5", "depends on a parameter"), ("n > mean(n)", "reduction"), ("3", "not a column")],
)
def test_a_definition_that_cannot_split_the_rows(run, key, words):
    spec = COIN + f"define: {{key: {key}}}\ndata: {{n: [5, 9], k: [1, 2]}}\nfor_each: key"
    assert words in run(spec, "error")["errors"][0]["message"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("sensitivity: {s: {scenarios: {a: {define: {weigth: 5}}}}}", "did you mean weight?"),
        ("sensitivity: {s: {scenarios: {a: {prior: {rat: Fixed(1)}}}}}", "did you mean rate?"),
        ("report: {predict: {z: {distribution: Poisson(rate * hours), at: {hour: 5}}}}", "hours?"),
        ("report: {predict: {z: {distribution: Poisson(rate), at: {rate: 5}}}}", "cannot set it"),
    ],
)
def test_a_name_that_would_change_nothing_is_refused(run, more, words):
    spec = """
define: {weight: 2}
prior: {rate: 'Gamma(weight, rate=1)'}
sampling_model: {k: Poisson(rate * hours)}
data: {k: 3, hours: 2}
"""
    (mistake,) = run(spec + more, "error")["errors"]
    assert words in mistake["message"] and mistake["line"] == 5


def test_a_list_of_priors_means_one_thing_in_every_group(run):
    spec = "prior: {m: 'Normal([10, 20], 1)'}\nfor_each: s\ndata: d.csv\n"
    slopes = "parameter_space: {m: {predictors: [g]}}\nsampling_model: {y: 'Normal(linear(m), 1)'}"
    records = run(spec + slopes, d="s,g,y u,a,0 u,b,0 u,c,0 v,c,0 v,b,0 v,a,0")["records"]
    assert column(records, "posterior.m[g=b].mean") == pytest.approx([5, 5])
    levels = "parameter_space: {m: {per: g}}\nsampling_model: {y: 'Normal(m[g], 1)'}"
    result = run(spec + levels, "error", d="s,g,y u,a,0 u,b,0 v,b,0 v,a,0")
    assert "write a table" in result["errors"][0]["hint"]


def test_a_predictor_in_at_may_be_spelt_like_a_definition(run):
    result = run("""
parameter_space: {beta: {predictors: [mu1]}}
define: {mu: linear(beta)}
prior: {beta: Flat()}
sampling_model: {y: 'Normal(mu, 1)'}
data: {mu1: [1, 2], y: [2, 4]}
report: {predict: {z: {distribution: 'Normal(mu, 1)', at: {mu1: [5]}}}}
""")
    assert result["predictions"]["z[1]"]["mean"] == pytest.approx(10)
