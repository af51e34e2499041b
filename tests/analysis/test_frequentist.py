import numpy as np
import pytest
from scipy import optimize, special, stats

from bayesspec import solve

Z = stats.norm.ppf(0.975)
X = np.array([-1.2, -0.7, -0.3, 0.1, 0.4, 0.8, 1.1, 1.9, 2.3, 2.6])
Y = np.array([0.3, 1.4, 0.9, 2.2, 1.7, 3.1, 2.4, 4.4, 4.1, 5.6])


def ask(prior, model, data, test=None, report=None, **rest):
    asked = report or {"frequentist": {"test": test} if test else True}
    result = solve({"prior": prior, "sampling_model": model, "data": data, "report": asked, **rest})
    assert result.errors == []
    return result.to_dict()


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def highest(log, start):
    options = {"xatol": 1e-10, "fatol": 1e-13, "maxiter": 5000}
    return optimize.minimize(lambda x: -log(*x), start, method="Nelder-Mead", options=options)


def test_regression_matches_least_squares():
    prior = {"a": "Normal(9, 1)", "b": "Normal(0, 1)", "s": "HalfNormal(3)"}
    found = ask(prior, {"y": "Normal(a + b * x, s)"}, {"x": X, "y": Y}, {"b": 1})["frequentist"]
    line, n = stats.linregress(X, Y), len(X)
    se = line.stderr * np.sqrt((n - 2) / n)
    reach = se * np.sqrt(n * np.expm1(Z**2 / n))
    assert found["b"]["mle"] == pytest.approx(line.slope, abs=1e-6 * se)
    assert found["b"]["se"] == pytest.approx(se, rel=1e-5)
    assert found["b"]["profile"] == pytest.approx(
        [line.slope - reach, line.slope + reach], abs=1e-6
    )
    ratio = n * np.log1p(((line.slope - 1) / se) ** 2 / n)
    assert found["b"]["p_value"] == pytest.approx(stats.chi2.sf(ratio, 1), rel=1e-5)
    rows = np.random.default_rng(5).integers(n, size=(40_000, n))
    x, y = X[rows] - X[rows].mean(1, keepdims=True), Y[rows]
    slopes = (x * y).sum(1) / (x * x).sum(1)
    assert found["b"]["bootstrap"] == pytest.approx(
        np.quantile(slopes, [0.025, 0.975]), abs=0.3 * se
    )


def test_a_ratio_of_coefficients_is_profiled():
    x, y = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])
    prior, model = {"a": "Flat()", "b": "Flat()"}, {"y": "Binomial(5, logit=a + b * x)"}
    found = ask(prior, model, {"x": x, "y": y}, define={"ld50": "-a / b"})["frequentist"]

    def log(m, b):
        return stats.binom.logpmf(y, 5, special.expit(b * (x - m))).sum()

    top = highest(log, [0, 5])
    assert found["ld50"]["mle"] == pytest.approx(top.x[0], abs=1e-6)
    for end in found["ld50"]["profile"]:
        assert highest(lambda b, m=end: log(m, b), [5]).fun - top.fun == pytest.approx(
            Z**2 / 2, abs=1e-5
        )
    assert found["b"]["bootstrap"][1] is None  # many resamples are separated


def test_each_arm_has_exact_answers():
    data = {"arm": ["A", "B", "C"], "n": [40, 50, 9], "y": [7, 21, 9]}
    result = ask(
        {"p": "Beta(1, 1)"}, {"y": "Binomial(n, p[arm])"}, data, {"p": 0.3},
        parameter_space={"p": {"per": "arm"}}, define={"gap": "p['B'] - p['A']"},
    )  # fmt: skip
    found = result["frequentist"]
    for arm, n, y in zip(*data.values(), strict=True):
        assert found[f"p[{arm}]"]["p_value"] == pytest.approx(stats.binomtest(y, n, 0.3).pvalue)
        assert found[f"p[{arm}]"]["bootstrap"] == pytest.approx(
            stats.binom.ppf([0.025, 0.975], n, y / n) / n
        )
    assert found["gap"]["se"] == pytest.approx(np.sqrt(7 * 33 / 40**3 + 21 * 29 / 50**3), rel=1e-5)
    assert (found["p[C]"]["mle"], found["p[C]"]["wald"]) == (1, None)
    assert found["p[C]"]["profile"] == pytest.approx([np.exp(-(Z**2) / 18), 1])
    assert "boundary" in codes(result)


def test_poisson_with_exposure():
    data = {"y": [3, 9, 4], "t": [1, 2.5, 1.5]}
    found = ask({"r": "Gamma(1, rate=1)"}, {"y": "Poisson(r * t)"}, data, {"r": 2})["frequentist"]
    chances = stats.poisson.pmf(np.arange(200), 10)
    assert found["r"]["p_value"] == pytest.approx(chances[chances <= chances[16]].sum())
    assert (found["r"]["mle"], found["r"]["se"]) == pytest.approx((3.2, 0.8))


def test_shares_are_profiled_like_binomials():
    found = ask({"p": "Dirichlet([1, 1, 1])"}, {"y": "Multinomial(20, p)"}, {"y": [14, 6, 0]})[
        "frequentist"
    ]
    assert [found[f"p[{k}]"]["mle"] for k in (1, 2, 3)] == pytest.approx([0.7, 0.3, 0], abs=1e-6)
    for end in found["p[1]"]["profile"]:
        drop = stats.binom.logpmf(14, 20, 0.7) - stats.binom.logpmf(14, 20, end)
        assert drop == pytest.approx(Z**2 / 2, abs=1e-5)
    assert found["p[3]"]["profile"] == pytest.approx([0, -np.expm1(-(Z**2) / 40)], abs=1e-6)
    assert found["p[3]"]["wald"] is None


def test_group_effects_are_integrated_out():
    y, s = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    prior = {"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)", "u": "Normal(mu, tau)"}
    result = ask(
        prior, {"y": "Normal(u[row], s)"}, {"y": y, "s": s}, parameter_space={"u": {"per": "row"}}
    )
    found = result["frequentist"]
    assert set(found) == {"mu", "tau"}
    assert (found["tau"]["mle"], found["tau"]["profile"][0]) == (0, 0)
    assert found["mu"]["mle"] == pytest.approx(np.average(y, weights=1 / s**2), abs=1e-5)
    assert found["mu"]["se"] == pytest.approx((1 / s**2).sum() ** -0.5, rel=1e-5)

    def log(mu, tau):
        return stats.norm.logpdf(y, mu, np.hypot(s, tau)).sum()

    drop = highest(lambda mu: log(mu, found["tau"]["profile"][1]), [5]).fun + log(
        found["mu"]["mle"], 0
    )
    assert drop == pytest.approx(Z**2 / 2, abs=1e-5)


def test_a_change_point():
    y = np.array([5, 7, 4, 6, 1, 0, 2, 1, 1])
    prior = {"k": "DiscreteUniform(1, 8)", "a": "Gamma(1, rate=1)", "b": "Gamma(1, rate=1)"}
    found = ask(prior, {"y": "Poisson(a if row <= k else b)"}, {"y": y})["frequentist"]
    assert [found[name]["mle"] for name in "kab"] == pytest.approx([4, 5.5, 1], abs=1e-6)


def test_an_end_of_the_data():
    result = ask({"t": "Pareto(shape=1, minimum=1)"}, {"y": "Uniform(0, t)"}, {"y": [2, 7, 4]})
    found = result["frequentist"]["t"]
    assert (found["mle"], found["se"], found["bootstrap"]) == (7, None, None)
    assert found["profile"] == pytest.approx([7, 7 * np.exp(Z**2 / 6)])


def test_censored_lifetimes():
    data = {"t": [2, 5, 3, 9, 9, None], "alive": [0, 0, 0, 1, 1, 0]}
    model = {"t": "Censored(Exponential(rate=r), right=alive)"}
    found = ask({"r": "Gamma(1, rate=1)"}, model, data)["frequentist"]["r"]
    assert (found["mle"], found["se"]) == pytest.approx((3 / 28, np.sqrt(3) / 28), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("Normal(a + b, 1)", {"y": Y}),
        ("Normal(a * b, 1)", {"y": Y}),
        ("Bernoulli(logit=a + b * x)", {"x": X, "y": 1 * (X > 0)}),
        ("Normal(a, exp(b))", {"y": [1.5]}),
    ],
)
def test_no_estimate_is_invented(model, data):
    result = ask({"a": "Normal(0, 2)", "b": "Normal(0, 2)"}, {"y": model}, data)
    assert (result["frequentist"]["b"]["mle"], result["frequentist"]["b"]["se"]) == (None, None)
    assert "no_estimate" in codes(result)


@pytest.mark.parametrize(
    ("test", "words"), [({"q": 0.5}, "not a parameter"), ({"p": 2}, "between")]
)
def test_a_wrong_null_is_refused(test, words):
    (mistake,) = solve(
        {"prior": {"p": "Beta(1, 1)"}, "report": {"frequentist": {"test": test}}}
    ).errors
    assert words in mistake.message


def test_curves_of_five_in_ten():
    found = ask({"p": "Beta(2, 3)"}, {"y": "Binomial(10, p)"}, {"y": 5}, report={"curves": True})
    own = found["curves"]["p"]
    assert max(own["likelihood"]) == pytest.approx(252 / 1024)
    assert own["likelihood"] == pytest.approx(stats.binom.pmf(5, 10, own["x"]))
    assert own["prior"] == pytest.approx(stats.beta.pdf(own["x"], 2, 3))
    assert own["posterior"] == pytest.approx(stats.beta.pdf(own["x"], 7, 8))


def test_curves_profile_the_others():
    found = ask(
        {"m": "Flat()", "s": "LogFlat()"}, {"y": "Normal(m, s)"}, {"y": Y}, report={"curves": True}
    )
    own = found["curves"]["m"]
    x = np.array(own["x"])[:, None]
    profile = stats.norm.logpdf(Y, x, np.sqrt(((Y - x) ** 2).mean(1, keepdims=True))).sum(1)
    assert own["log_likelihood"] == pytest.approx(profile, abs=1e-6)
    assert own["posterior"] == pytest.approx(
        stats.t.pdf(own["x"], 9, Y.mean(), stats.sem(Y)), abs=1e-6
    )


def test_discrete_parameters_alone():
    result = ask({"n": "DiscreteUniform(5, 60)"}, {"y": "Binomial(n, 0.3)"}, {"y": [4, 6, 7]})
    logs = stats.binom.logpmf([[4], [6], [7]], np.arange(5, 61), 0.3).sum(axis=0)
    near = 5 + np.flatnonzero(logs > logs.max() - Z**2 / 2)
    assert result["frequentist"]["n"]["mle"] == 5 + logs.argmax()
    assert result["frequentist"]["n"]["profile"] == [near[0], near[-1]]
    labels = ask({"H": {"a": 0.99, "b": 0.01}}, {"y": "Poisson(1 if H == 'a' else 4)"}, {"y": 3})
    assert labels["frequentist"]["H"]["mle"] == "b"


def test_only_differences_of_skill_are_identified():
    data = {"a": list("xxyyzzxy"), "b": list("yyzzxxzx"), "won": [1, 0, 1, 1, 0, 1, 1, 0]}
    found = ask(
        {"s": "Normal(0, 1)"}, {"won": "Bernoulli(logit=s[a] - s[b])"}, data,
        parameter_space={"s": {"per": ["a", "b"]}}, define={"gap": "s['x'] - s['y']"},
    )["frequentist"]  # fmt: skip
    assert (found["s[x]"]["mle"], found["s[x]"]["profile"]) == (None, [None, None])
    a, b = (np.array(["xyz".index(own) for own in data[key]]) for key in "ab")

    def log(x, z):
        s = np.array([x, 0, z])
        return stats.bernoulli.logpmf(data["won"], special.expit(s[a] - s[b])).sum()

    assert found["gap"]["mle"] == pytest.approx(highest(log, [0.1, 0.1]).x[0], abs=1e-5)
