import numpy as np
import pytest
from scipy import special, stats
from subsets.by_hand import ByHand, simulated, spec_of, summary_of

import bayesspec
from bayesspec.solvers.subsets import block, enumeration

X, Y = simulated(40, 5)
HAND = ByHand(X, Y)
UNIT = np.eye(5)


def solved(spec):
    result = bayesspec.solve(spec).to_dict()
    assert result["status"] == "ok", (result["errors"], result["warnings"])
    return result


def assert_matches(summary, law, most):
    """Within its stated error, which is itself under `most` sds."""
    expected = summary_of(*law)
    for field, value in expected.items():
        assert summary[field] == pytest.approx(value, abs=summary["error"] + 1e-11), field
    assert summary["error"] <= most * expected["sd"]


def inclusions(result, count):
    return np.array([result["posterior"][f"beta[x{k}]"]["inclusion"] for k in range(count)])


def test_every_marginal_is_the_average_over_subsets():
    result = solved(spec_of(X, Y))
    for k in range(5):
        summary = result["posterior"][f"beta[x{k}]"]
        assert_matches(summary, HAND.law(UNIT[k]), 1e-7)
        assert summary["inclusion"] == pytest.approx(HAND.inclusion[k], abs=1e-12)
        atom = {"value": 0, "probability": pytest.approx(1 - HAND.inclusion[k])}
        assert summary["atoms"] == [atom]
        assert result["prior"][f"beta[x{k}]"]["inclusion"] == 0.4
    assert_matches(result["posterior"]["alpha"], HAND.law(np.zeros(5), Y.mean(), 1 / 40), 1e-7)
    assert_matches(result["posterior"]["sigma"], HAND.sd_law(), 1e-7)
    assert result["top_models"]["beta"] == [
        {
            "predictors": [f"x{k}" for k in np.flatnonzero(HAND.subsets[m])],
            "probability": pytest.approx(HAND.weights[m]),
        }
        for m in np.argsort(-HAND.weights)[:10]
    ]


def test_a_beta_on_inclusion_weighs_subsets_by_size():
    hand = ByHand(X, Y, prior=lambda k, p: special.beta(2 + k, 6 + p - k))
    result = solved(spec_of(X, Y, "GPrior(g=30, inclusion=Beta(2, 6))"))
    assert inclusions(result, 5) == pytest.approx(hand.inclusion, abs=1e-12)
    assert result["prior"]["beta[x0]"]["inclusion"] == pytest.approx(0.25)


def test_a_sample_of_subsets_stays_within_its_stated_error(monkeypatch):
    monkeypatch.setattr(block, "KEPT", 128)
    monkeypatch.setattr(enumeration, "LEAVES_AT_ONCE", 64)
    x, y = simulated(60, 10, seed=3)
    hand, result = ByHand(x, y), solved(spec_of(x, y))
    assert inclusions(result, 10) == pytest.approx(hand.inclusion, abs=1e-12)
    for k, weights in enumerate(np.eye(10)):
        summary, law = result["posterior"][f"beta[x{k}]"], hand.law(weights)
        assert (summary["mean"], summary["sd"]) == pytest.approx(law[1:], rel=1e-10)
        assert_matches(summary, law, 0.2)


def test_predictions_keep_the_fitted_centring():
    rows = X[:2] + 3
    at = {f"x{k}": rows[:, k].tolist() for k in range(5)}
    report = {"predict": {"new": {"distribution": "Normal(alpha + linear(beta), sigma)", "at": at}}}
    result = solved(spec_of(X, Y, report=report))
    for k, row in enumerate(rows, start=1):
        law = HAND.law(row - HAND.centre, Y.mean(), 1 + 1 / 40)
        assert_matches(result["predictions"][f"new[{k}]"], law, 1e-7)


def test_a_difference_keeps_its_dependence_and_its_atom():
    events = {"above": 'beta["x3"] > beta["x4"]', "tail": 'beta["x0"] > 3'}
    define = {"gap": 'beta["x3"] - beta["x4"]'}
    result = solved(spec_of(X, Y, define=define, report={"probabilities": events}))
    law, chances = HAND.law(UNIT[3] - UNIT[4]), result["probabilities"]
    assert_matches(result["posterior"]["gap"], law, 1e-7)
    assert chances["above"]["posterior"] == pytest.approx(1 - law[0](0), abs=1e-9)
    assert chances["tail"]["posterior"] == pytest.approx(HAND.law(-UNIT[0])[0](-3), rel=1e-6, abs=0)


def test_joint_events_agree_with_independent_draws():
    beta, sigma = HAND.draws(400_000)
    expected = {
        'beta["x1"] < 0 and beta["x2"] > 0': (beta[:, 1] < 0) & (beta[:, 2] > 0),
        'beta["x3"] * beta["x4"] >= 0': beta[:, 3] * beta[:, 4] >= 0,
        'beta["x2"] / sigma > 0.05': beta[:, 2] / sigma > 0.05,
    }
    events = {f"e{k}": text for k, text in enumerate(expected)}
    result = solved(spec_of(X, Y, report={"probabilities": events}))
    for name, text in events.items():
        found = result["probabilities"][name]
        assert found["posterior"] == pytest.approx(expected[text].mean(), abs=found["error"] + 3e-3)


def test_an_uncertain_g_is_weighed_by_each_value_s_evidence():
    spec = spec_of(X, Y, "GPrior(g=g, inclusion=0.4)")
    spec["prior"]["g"] = {"5": 0.5, "200": 0.5}
    logs = [special.logsumexp(ByHand(X, Y, g).logs) for g in (5, 200)]
    chances = solved(spec)["posterior"]["g"]["probabilities"]
    assert list(chances.values()) == pytest.approx(special.softmax(logs))


def test_including_everything_is_one_student_t():
    summary = solved(spec_of(X, Y, "GPrior(g=30, inclusion=1)"))["posterior"]["beta[x1]"]
    scale = np.sqrt(HAND.covariances[-1, 1, 1] * HAND.squares[-1] / 39)
    assert summary["upper"] == pytest.approx(stats.t.ppf(0.975, 39, HAND.means[-1, 1], scale))


@pytest.mark.parametrize("extra", [X[:, 0] - 2 * X[:, 1], np.full(40, 0.1)])
def test_collinear_subsets_get_no_mass(extra):
    x = np.column_stack([X, extra])
    result = solved(spec_of(x, Y))
    assert inclusions(result, 6) == pytest.approx(ByHand(x - x[0], Y).inclusion, abs=1e-10)
    assert any(w["code"] == "collinear" and "x5" in w["message"] for w in result["warnings"])


def test_more_predictors_than_rows():
    x, y = simulated(6, 8)
    assert inclusions(solved(spec_of(x, y)), 8) == pytest.approx(ByHand(x, y).inclusion, abs=1e-8)


def test_repeats_count_and_missing_outcomes_do_not(tmp_path):
    times = np.arange(40) % 3 + 1
    lines = [",".join(map(str, row)) for row in np.column_stack([X, Y, times])]
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(["x0,x1,x2,x3,x4,y,times", *lines, "90,80,70,60,50,,2"]))
    result = solved(spec_of(X, Y, data={"file": str(path), "repeat": "times"}))
    hand = ByHand(X.repeat(times, axis=0), Y.repeat(times))
    assert_matches(result["posterior"]["beta[x2]"], hand.law(UNIT[2]), 1e-7)
    assert result["posterior"]["alpha"]["mean"] == pytest.approx(hand.level)


@pytest.mark.parametrize(
    ("section", "name", "text"),
    [
        ("prior", "alpha", "Normal(0, 10)"),
        ("prior", "sigma", "HalfNormal(1)"),
        ("sampling_model", "y", "StudentT(4, alpha + linear(beta), sigma)"),
        ("sampling_model", "y", "Normal(alpha + 2 * linear(beta), sigma)"),
        ("sampling_model", "y", "Normal(alpha + linear(beta), 2 * sigma)"),
        ("sampling_model", "y", "Normal(alpha + linear(beta) + sigma, sigma)"),
        ("sampling_model", "y", "Normal(alpha + exp(linear(beta)), sigma)"),
    ],
)
def test_other_shapes_of_model_are_refused(section, name, text):
    spec = spec_of(X, Y)
    spec[section][name] = text
    (failure,) = bayesspec.solve(spec).errors
    assert (failure.code, failure.path) == ("unsupported", "prior.beta")


def test_a_constant_outcome_is_improper():
    assert bayesspec.solve(spec_of(X, np.ones(40))).errors[0].code == "improper_posterior"


def test_the_search_agrees_with_enumeration_and_follows_its_seed(monkeypatch):
    x, y = simulated(100, 14, seed=5)
    x[:, 13] = x[:, 0] + 0.05 * x[:, 13] / 14  # two predictors that can stand in for each other
    exact = solved(spec_of(x, y))
    monkeypatch.setattr(block, "MOST_ENUMERATED", 5)
    first, again, other = (solved(spec_of(x, y, solver={"seed": seed})) for seed in (0, 0, 1))
    assert first == again
    assert first["posterior"] != other["posterior"]
    assert "standard errors" in first["solver"]["reason"]
    for name, found in first["posterior"].items():
        truth = exact["posterior"][name]
        for field in ("mean", "sd", "lower", "upper"):
            assert found[field] == pytest.approx(truth[field], abs=found["error"] + truth["error"])
        if "inclusion" in found:
            assert abs(found["inclusion"] - truth["inclusion"]) <= found["inclusion_error"] <= 0.03
    best, truth = first["top_models"]["beta"][0], exact["top_models"]["beta"][0]
    assert best == truth | {"probability": pytest.approx(truth["probability"], rel=0.05)}


def test_draws_have_the_joint_law():
    posterior = bayesspec.solve(spec_of(X, Y))._answers.fit.posterior
    with np.errstate(all="ignore"):
        average = posterior.steps["beta"].average(posterior.accuracy)
        drawn = average.draws(40_000, np.random.default_rng(0))
    beta, sigma = HAND.draws(40_000)
    ours, theirs = np.hstack([drawn["beta"][:, 0], drawn["sigma"][:, 0]]), np.c_[beta, sigma]
    assert np.corrcoef(ours.T) == pytest.approx(np.corrcoef(theirs.T), abs=0.03)
    assert all(stats.ks_2samp(ours, theirs).pvalue > 1e-3)


def test_a_rare_event_stays_within_its_error_when_subsets_are_sampled(monkeypatch):
    monkeypatch.setattr(block, "KEPT", 128)
    x, y = simulated(60, 10, seed=3)
    hand = ByHand(x, y)
    rare = np.argsort(hand.inclusion)[:5]
    event = " + ".join(f'abs(beta["x{k}"])' for k in np.argsort(hand.inclusion)[-2:]) + " == 0"
    events = {"none": event, "all": " and ".join(f'beta["x{k}"] != 0' for k in rare)}
    found = solved(spec_of(x, y) | {"report": {"probabilities": events}})["probabilities"]
    none = hand.weights @ ~hand.subsets[:, np.argsort(hand.inclusion)[-2:]].any(axis=1)
    for name, chance in ("none", none), ("all", hand.weights @ hand.subsets[:, rare].all(axis=1)):
        assert abs(found[name]["posterior"] - chance) <= found[name]["error"] < 0.02


def test_an_event_may_ask_whether_a_coefficient_is_zero():
    events = {"out": 'beta["x3"] == 0', "both": 'beta["x3"] != 0 and beta["x4"] != 0'}
    found = solved(spec_of(X, Y) | {"report": {"probabilities": events}})["probabilities"]
    assert found["out"]["posterior"] == pytest.approx(1 - HAND.inclusion[3])
    both = HAND.weights @ (HAND.subsets[:, 3] * HAND.subsets[:, 4])
    assert found["both"]["posterior"] == pytest.approx(both, abs=found["both"]["error"] + 1e-12)
