"""Each record of a table must be what solving that record alone gives."""

import numpy as np
import pytest
from scipy import optimize, stats
from solving import refusal, solved

MODELS = {
    "conjugate": ("{x: 'Gamma(w, rate=m)'}", "Poisson(x)"),
    "panels": ("{x: 'StudentT(4, m, w)'}", "Normal(x, 1)"),
    "two modes": ("{x: 'Cauchy(12 * m, w / 20)'}", "Cauchy(x, 0.3)"),
    "lattice": ("{x: 'Normal(m, w)', s: HalfNormal(2)}", "Logistic(x, s)"),
    "panels and a block": ("{x: 'Normal(m, 1)', s: HalfNormal(w)}", "Normal(x, s)"),
    "partition": ("{k: Bernoulli(m / 4), x: 'Gamma(w, rate=1)'}", "Poisson(x if k else 2)"),
}


def spec(name, m=1, w=1, rest=""):
    prior, likelihood = MODELS[name]
    return (
        f"define: {{m: {m}, w: {w}}}\nprior: {prior}\nsampling_model: {{y: '{likelihood}'}}\n"
        f"data: {{y: [3, 1, 4, 2, 2]}}\nreport: {{probabilities: {{high: x > 2.5}}}}\n{rest}"
    )


def assert_same(record, fresh, within=1e-5):
    summary = fresh.posterior["x"]
    assert record["status"] == "ok"
    for field in ("mean", "sd", "lower", "upper"):
        assert record[f"posterior.x.{field}"] == pytest.approx(
            getattr(summary, field), abs=within * summary.sd
        )
    assert record["log_evidence"] == pytest.approx(fresh.log_evidence, abs=within)
    chance = fresh.probabilities["high"].posterior
    assert record["probabilities.high.posterior"] == pytest.approx(chance, rel=1e-2, abs=0)


@pytest.mark.parametrize("name", MODELS)
def test_a_surface_matches_fresh_solves(name):
    steps = 2 if name == "lattice" else 6
    vary = f"{{m: {{from: 0.5, to: 3, steps: {steps}}}, w: {{from: 0.2, to: 20, steps: {steps}, log: true}}}}"
    records = solved(spec(name, rest=f"sensitivity: {{s: {{vary: {vary}}}}}")).sensitivity["s"]
    assert len(records) == steps**2
    for record in records[1::3]:
        assert_same(record, solved(spec(name, record["input.m"], record["input.w"])), 2e-6)


def test_non_conjugate_groups_match_fresh_solves():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(24, 3)) + rng.choice([0, 0, 40], size=(24, 3))
    model = "prior: {x: 'Normal(0, 30)'}\nsampling_model: {y: 'Cauchy(x, 1)'}\nreport: {probabilities: {high: x > 2.5}}"
    rows = solved(model + "\nfor_each: g", {"g": np.repeat(np.arange(24), 3), "y": y.ravel()})
    for record, own in zip(rows.side_tables["rows"].to_dicts(), y, strict=True):
        assert_same(record, solved(model, {"y": own}), 2e-6)


def test_an_elicited_prior_is_fitted_again_for_each_record():
    result = solved("""
define: {top: 0.2}
prior: {x: "Elicit(Beta, between=[0.05, top], mass=0.9)"}
sensitivity: {s: {vary: {top: [0.2, 0.4]}, track: ["posterior.x.quantiles[0.95]"]}}""")
    found = [record["posterior.x.quantiles[0.95]"] for record in result.sensitivity["s"]]
    assert found == pytest.approx([0.2, 0.4], abs=1e-8)


def test_tipping_finds_both_crossings():
    result = solved("""
define: {m: 0}
prior: {x: "Normal(m, 1)"}
report: {probabilities: {near: abs(x) < 1}}
sensitivity: {t: {tipping: {vary: m, between: [-5, 4], path: probabilities.near.posterior, crosses: 0.68}}}""")
    root = optimize.brentq(lambda m: stats.norm.cdf(1 - m) - stats.norm.cdf(-1 - m) - 0.68, 0, 1)
    assert [r["input.m"] for r in result.sensitivity["t"]] == pytest.approx([-root, root], abs=1e-7)


def test_tipping_on_a_count_gives_the_first_count_past_it():
    result = solved("""
prior: {p: "Beta(1, 1)"}
sampling_model: {y: "Binomial(40, p)"}
data: {y: 10}
report: {probabilities: {good: p > 0.5}}
sensitivity: {t: {tipping: {vary: y, between: [0, 40], path: probabilities.good.posterior, crosses: 0.95}}}""")
    first = next(y for y in range(41) if stats.beta.sf(0.5, 1 + y, 41 - y) > 0.95)
    assert [record["input.y"] for record in result.sensitivity["t"]] == [first]


def test_auto_moves_a_location_by_its_scale_and_rescales_shares():
    result = solved("prior: {x: 'Normal(10, variance=4)', H: {a: 0.2, b: 0.8}}\nsensitivity: auto")
    records = result.sensitivity["auto"]
    assert [(r["input.changed"], r["input.value"]) for r in records[:6]] == [
        ("x.mean", 8), ("x.mean", 12), ("x.variance", 2), ("x.variance", 8), ("H.a", 0.1), ("H.a", 0.4),
    ]  # fmt: skip
    assert records[5]["posterior.H.probabilities[b]"] == pytest.approx(0.6)


def test_a_prior_power_is_renormalised_in_the_evidence():
    result = solved(
        "prior: {x: 'Normal(0, 1)'}\nsampling_model: {y: 'Normal(x, 1)'}\ndata: {y: 1}\n"
        "sensitivity: {p: {power: {prior: [0.25]}}}"
    )
    assert result.sensitivity["p"][0]["log_evidence"] == pytest.approx(
        stats.norm.logpdf(1, 0, 5**0.5)
    )


def test_the_digest_and_the_warning_on_changed_data():
    result = solved("""
prior: {p: "Beta(1, 1)"}
sampling_model: {y: "Binomial(8, p)"}
data: {y: 1}
report: {decisions: {go: {losses: {stop: p, go: 1 - p}}}}
sensitivity: {s: {vary: {y: [1, 7]}}}""")
    digest = result.sensitivity_digest["s"]
    assert digest.ranges["posterior.p.mean"] == pytest.approx((0.2, 0.8))
    assert digest.decision_changes == {"go": True}
    assert "evidence_not_comparable" in [note.code for note in result.warnings]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("vary: {ww: [1]}", "did you mean w"),
        ("vary: {x.c: [1]}", "no argument c"),
        ("vary: {y: [1]}", "several values"),
        ("scenarios: {one: {prior: {x: Gama(1)}}}", "did you mean Gamma"),
    ],
)
def test_mistakes_in_a_table_are_located(table, words):
    error = refusal(spec("conjugate", rest=f"sensitivity:\n  s:\n    {table}"))
    assert (words in error.message, error.line) == (True, 8)


def test_tracked_values_and_levels_are_found_however_they_are_spelt():
    result = solved("""
parameter_space: {q: {per: size}}
prior: {p: {0.3: 0.2, 0.5: 0.8}, q: "Beta(1, 1)"}
sampling_model: {y: "Binomial(1, p)", z: "Bernoulli(q[size])"}
data: {y: [1, 1], z: [1, 0], size: ['12"', small]}
report:
  updates: row
  track: ["posterior.p.probabilities[0.3]", 'posterior.q[12"].mean']
""")
    last = result.to_dict()["updates"][-1]
    assert last["posterior.p.probabilities[0.3]"] == pytest.approx(0.018 / 0.218)
    assert last['posterior.q[12"].mean'] == pytest.approx(2 / 3)


def moves(text):
    records = solved(text + "\nsensitivity: auto").sensitivity["auto"]
    return [(own["input.changed"], own["input.value"]) for own in records]


def test_auto_moves_each_location_of_a_list_by_its_own_scale():
    assert moves("""
parameter_space: {b: {predictors: [x, z]}}
prior: {b: 'Normal([0, 1], [2, 5])'}
sampling_model: {y: 'Normal(linear(b), 1)'}
data: {y: [1, 2], x: [0, 1], z: [1, 1]}
""")[:4] == [("b.mean[1]", -2), ("b.mean[1]", 2), ("b.mean[2]", -4), ("b.mean[2]", 6)]


def test_auto_takes_an_unknown_scale_at_its_median():
    found = moves("prior: {t: 'LogNormal(0, 1)', m: 'Normal(100, 3 * t)'}")
    assert found[-2:] == [("m.mean", 97), ("m.mean", 103)]


def test_auto_reaches_the_prior_of_a_shared_inclusion():
    assert ("b.inclusion.b", 4) in moves("""
parameter_space: {b: {predictors: [x, z]}}
prior: {a: Flat(), s: LogFlat(), b: 'GPrior(g=10, inclusion=Beta(1, 2))'}
sampling_model: {y: 'Normal(a + linear(b), s)'}
data: {y: [1, 2, 4, 3, 7, 5], x: [0, 1, 2, 3, 4, 5], z: [1, 1, 0, 3, 1, 2]}
""")


def test_evidences_of_different_lags_do_not_compare():
    result = solved("""
define: {k: 1}
prior: {b: 'Normal(0, 1)'}
sampling_model: {y: 'Normal(b * lag(y, k), 1)'}
data: {y: [1, 2, 3, 1]}
sensitivity: {lags: {vary: {k: [1, 2]}}}
""")
    assert [own.code for own in result.warnings] == ["evidence_not_comparable"]


@pytest.mark.parametrize(
    ("asked", "value"),
    [
        ("vary: p.a, between: [0, 10], crosses: 1e-8", 1e-8 * 1_000_001 / (1 - 1e-8)),
        ("vary: y, between: [0, 1e7], crosses: 0.9999", 999_901),
    ],
)
def test_tipping_finds_a_crossing_beside_values_that_have_no_answer(asked, value):
    (record,) = solved(f"""
prior: {{p: 'Beta(1, 1)'}}
sampling_model: {{y: 'Binomial(1000000, p)'}}
data: {{y: 0}}
sensitivity: {{t: {{tipping: {{{asked}, path: posterior.p.mean}}}}}}
""").sensitivity["t"]
    assert next(iter(record.values())) == pytest.approx(value, rel=1e-7)
