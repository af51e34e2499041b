"""Laws of expressions, against distributions that are known in closed form."""

import numpy as np
import pytest
from scipy import integrate, stats
from solving import assert_summary, solved


def spec(priors, expression, events=()):
    lines = ["prior:", *[f"  {name}: {prior}" for name, prior in zip("abcd", priors, strict=False)]]
    lines += ["define:", f"  g: {expression}", "report:", "  probabilities:", "    any: g > 0"]
    return "\n".join(lines + [f"    e{k}: {event}" for k, event in enumerate(events)])


UNIT, NORMAL = "Uniform(0, 1)", "Normal(0, 1)"
KNOWN = [
    ([UNIT, UNIT], "a - b", stats.triang(0.5, -1, 2)),
    ([UNIT, UNIT], "abs(a - b)", stats.beta(1.0, 2.0)),
    ([UNIT, UNIT, UNIT], "max(a, b, c)", stats.beta(3.0, 1.0)),
    ([UNIT, UNIT], "-log(a * b)", stats.gamma(2.0)),
    (["Beta(2, 3)", "Beta(5, 1.5)"], "a * b", stats.beta(2.0, 4.5)),
    (["Beta(10, 3)"], "a / (1 - a)", stats.betaprime(10.0, 3.0)),
    (["Gamma(2, rate=1)", "Gamma(3.5, rate=1)"], "a + b", stats.gamma(5.5)),
    (["Gamma(2, rate=1)", "Gamma(3.5, rate=1)"], "a / (a + b)", stats.beta(2.0, 3.5)),
    (["Gamma(2, rate=1)", "Gamma(3.5, rate=1)"], "a / b", stats.betaprime(2.0, 3.5)),
    (["Exponential(rate=1)", "Exponential(rate=2)"], "min(a, b)", stats.expon(scale=1 / 3)),
    (["Exponential(rate=1)", "Exponential(rate=1)"], "a - b", stats.laplace()),
    (["Normal(1.3, 1)"], "a ^ 2", stats.ncx2(1.0, 1.69)),
    (["Normal(1.3, 1)"], "abs(a)", stats.foldnorm(1.3)),
    ([NORMAL, "Normal(a, 2)", "Normal(a - b, 1)"], "exp(c / 4)", stats.lognorm(5**0.5 / 4)),
    (["Gamma(3, rate=3)", "Normal(0, precision=a)"], "b", stats.t(6.0)),
    (["Exponential(rate=0.5)", "Normal(0, variance=a)"], "b", stats.laplace()),
    (["Gamma(4, rate=2)", "Poisson(3 * a)"], "b", stats.nbinom(4.0, 0.4)),
    (["Poisson(7)", "Binomial(a, 0.3)"], "a - b", stats.poisson(4.9)),
]


@pytest.mark.parametrize(("priors", "expression", "known"), KNOWN, ids=[k[1] for k in KNOWN])
def test_known_law(priors, expression, known):
    point = known.ppf(0.8)
    result = solved(spec(priors, expression, [f"g > {point}"]))
    assert_summary(result.posterior["g"], known, 1e-6)
    assert result.probabilities["e0"].posterior == pytest.approx(known.sf(point), abs=1e-6)


@pytest.mark.parametrize(
    ("priors", "event", "chance"),
    [
        (["Normal(170, 10)"], "a > 170", 0.5),
        ([NORMAL], "a > a", 0),
        ([NORMAL], "(a - 1) ^ 2 < 1e-6", stats.norm.cdf(1.001) - stats.norm.cdf(0.999)),
        ([NORMAL], "min(a * a, 2) < 0.01", 2 * stats.norm.cdf(0.1) - 1),
        ([NORMAL], "1 / a > 2", stats.norm.cdf(0.5) - 0.5),
        (["Uniform(0, 30)"], "floor(a) == 17", 1 / 30),
        ([UNIT, UNIT], "a > b and a > 0.3", 0.455),
        ([UNIT, UNIT, UNIT], "a < b < c", 1 / 6),
        ([UNIT, UNIT, UNIT], "max(a, b, c) > 0.9 or a < 0.1", 1 - 0.8 * 0.81),
        (["Bernoulli(0.3)", NORMAL], "a and b > 0", 0.15),
        (["Beta(2, 2)", "Bernoulli(a)"], "b", 0.5),
        (["Mixture([0.4, 0.6], [Fixed(0), Normal(0, 1)])"], "a >= 0", 0.7),
    ],
)
def test_event(priors, event, chance):
    found = solved(spec(priors, "a", [event])).probabilities["e0"]
    assert found.posterior == pytest.approx(chance, abs=1e-7)


def test_a_tiny_tail_of_two_variables_is_right_in_relative_terms():
    found = solved(spec(["Gamma(2, rate=1)", "Gamma(3, rate=1)"], "a", ["a + b > 150"]))
    assert found.probabilities["e0"].posterior == pytest.approx(stats.gamma.sf(150, 5), rel=1e-4)


@pytest.mark.parametrize(
    ("event", "exact"),
    [("m > 3.5", lambda t: t.sf(3.5)), ("m < -20", lambda t: t.cdf(-20))],
)
def test_a_tiny_tail_on_a_lattice_is_right_in_relative_terms(event, exact):
    y = np.linspace(0, 2, 25)
    result = solved(
        'parameter_space: {s: {lower: 0}}\nprior: {m: Flat(), s: LogFlat()}\nsampling_model: {y: "Normal(m, s)"}\n'
        f"solver: {{name: grid}}\nreport: {{probabilities: {{e: {event}}}}}",
        {"y": y},
    )
    student = stats.t(24, y.mean(), y.std(ddof=1) / 5)
    assert result.probabilities["e"].posterior == pytest.approx(exact(student), rel=1e-2)


@pytest.mark.parametrize(
    ("priors", "expression", "exist"),
    [
        ([NORMAL, "Normal(50, 1)"], "a / b", 0),
        (["Gamma(1, rate=1)"], "1 / a", 0),
        (["Gamma(1.5, rate=1)"], "1 / a", 1),
        (["Beta(10, 2)"], "a / (1 - a)", 1),
        (["StudentT(5, 0, 1)"], "exp(a)", 0),
        (["HalfCauchy(1)", "Normal(0, a)"], "b", 0),
        (["Cauchy(0, 1)"], "inv_logit(a)", 2),
        (["Cauchy(0, 1)"], "log(1 + a ^ 2)", 2),
    ],
)
def test_moments_that_do_not_exist_are_null(priors, expression, exist):
    result = solved(spec(priors, expression))
    summary = result.posterior["g"]
    assert [summary.mean is not None, summary.sd is not None] == [exist >= 1, exist >= 2]
    assert summary.median is not None
    assert exist == 2 or any("g has no posterior" in note.message for note in result.warnings)


def test_a_flat_stretch_is_an_atom():
    summary = solved(spec(["Normal(1, 1)"], "max(a, 0)")).posterior["g"]
    assert (summary.atoms[0].value, summary.lower) == (0, 0)
    assert summary.atoms[0].probability == pytest.approx(stats.norm.cdf(-1), abs=1e-9)
    assert summary.mean == pytest.approx(stats.norm.cdf(1) + stats.norm.pdf(1), abs=1e-9)


def test_the_larger_of_a_heavy_and_a_light_variable():
    summary = solved(spec(["StudentT(5, 0, 1)", "Exponential(rate=5)"], "max(a, b)")).posterior["g"]
    reached = stats.t.cdf(summary.lower, 5) * stats.expon.cdf(summary.lower, scale=0.2)
    assert reached == pytest.approx(0.025, abs=1e-5)


@pytest.mark.parametrize("prior", ["Beta(1, 1)", "Truncated(Cauchy(0.5, 1e6), lower=0, upper=1)"])
def test_the_chance_of_being_best(prior):
    wins, trials = np.array([3, 40, 400]), np.array([5, 100, 1000])
    result = solved(
        f"parameter_space: {{p: {{per: row}}}}\ndefine: {{best: argmax(p)}}\nprior:\n  p: {prior}\n"
        'sampling_model: {y: "Binomial(n, p[row])"}',
        {"y": wins, "n": trials},
    )
    arms = stats.beta(1.0 + wins, 1.0 + trials - wins)
    for k, found in enumerate(result.posterior["best"].probabilities.values()):
        chance = integrate.quad(
            lambda x, k=k: arms.pdf(x)[k] * np.delete(arms.cdf(x), k).prod(), 0, 1, points=[0.4]
        )[0]
        assert found == pytest.approx(chance, abs=1e-8)


def test_the_marginal_of_a_parameter_bounded_by_another():
    result = solved(
        'parameter_space: {b: {lower: a}}\nprior: {a: "Beta(1, 1)", b: "Beta(1, 1)"}\n'
        'sampling_model: {y: "Binomial(2, b)"}\ndata: {y: 2}'
    )
    assert_summary(result.posterior["b"], stats.beta(4.0, 1.0), 1e-4)
    assert result.log_evidence == pytest.approx(np.log(0.5), abs=1e-4)


@pytest.mark.parametrize(
    ("prior", "known"),
    [
        ("Beta(2, 40)", stats.beta(2.0, 40.0)),
        ("Beta(1.05, 3)", stats.beta(1.05, 3.0)),
        ("Gamma(1e12, rate=3)", stats.gamma(1e12, scale=1 / 3)),
        ("LogNormal(0, 2)", stats.lognorm(2.0)),
    ],
)
def test_a_highest_density_interval_has_its_mass_and_level_ends(prior, known):
    ((low, high),) = solved(f"prior:\n  a: {prior}").posterior["a"].hdi
    assert known.cdf(high) - known.cdf(low) == pytest.approx(0.95, abs=1e-7)
    shift = known.ppf(np.add(known.cdf([low, high]), [[1e-4], [-min(1e-4, known.cdf(low))]]))
    assert np.all(np.diff(shift) >= (high - low) * (1 - 1e-8))


@pytest.mark.parametrize("ratio", [1, 1.7, 2.5, 2.9, 7, 300])
def test_the_larger_of_two_with_one_centre(ratio):
    larger = solved(spec([NORMAL, f"Normal(0, {ratio})"], "max(a, b)")).posterior["g"]
    exact = np.hypot(1, ratio) / np.sqrt(2 * np.pi)
    assert abs(larger.mean - exact) <= min(larger.error, 1e-8 * ratio)


def test_a_tiny_tail_across_a_lattices_axes():
    result = solved("""
prior: {a: "Normal(0, 1)", b: "Normal(0, 1)"}
sampling_model: {y: "Normal(a + 2 * b, 1)"}
data: {y: 0}
solver: {name: grid}
report: {probabilities: {far: a - b > 11}}
""")
    exact = stats.norm.sf(11 / np.sqrt(2 - 1 / 6))
    assert result.probabilities["far"].posterior == pytest.approx(exact, rel=1e-2, abs=0)


def test_a_tiny_tail_on_panels():
    result = solved("""
prior: {a: "Laplace(0, 1)"}
sampling_model: {y: "Laplace(a, 1)"}
data: {y: 0}
report: {probabilities: {far: a ^ 3 + a > 8000200}}
""")
    assert result.probabilities["far"].posterior == pytest.approx(np.exp(-400) / 2, rel=1e-2, abs=0)


PREDICTED_COUNT = """
prior: {{m: "Normal({0}, 1)"}}
sampling_model: {{y: "Normal(m, 1)"}}
data: {{y: {0}}}
report: {{predict: {{count: Poisson(m)}}}}
"""


def test_an_argument_that_is_almost_never_invalid_is_let_pass():
    count = solved(PREDICTED_COUNT.format(5)).predictions["count"]
    assert [count.mean, count.sd] == pytest.approx([5, 5.5**0.5], rel=1e-8)


def test_an_argument_that_is_now_and_then_invalid_gives_no_numbers():
    result = solved(PREDICTED_COUNT.format(3))
    assert [result.predictions["count"].mean, result.predictions["count"].median] == [None, None]
    assert any("has no value" in warning.message for warning in result.warnings)


def test_a_mean_that_overflows_where_the_shape_is_small_is_null():
    result = solved("""
prior: {a: "LogNormal(0, 0.4)", s: "LogNormal(0.5, 0.5)"}
sampling_model: {y: "Weibull(shape=a, scale=s)"}
data: {y: [0.2, 0.4, 0.5, 0.7, 0.9, 1.1, 1.2, 1.5, 1.9, 2.4, 3.3, 4.1]}
report: {predict: {life: "Weibull(shape=a, scale=s)"}}
""")
    assert result.predictions["life"].mean is None  # Γ(1 + 1/a) outgrows any log-normal tail


def test_a_predicted_multinomial():
    result = solved("""
prior: {p: "Dirichlet([1, 1, 1])"}
sampling_model: {c: "Multinomial(6, p)"}
data: {c: [1, 2, 3]}
report:
  draws: 20
  predict: {new: "Multinomial(4, p)"}
  probabilities: {ahead: "new[3] > new[1]"}
""")
    exact = stats.dirichlet_multinomial([2, 3, 4], 4)
    ahead = sum(exact.pmf([a, 4 - a - c, c]) for c in range(5) for a in range(min(c, 5 - c)))
    assert result.probabilities["ahead"].posterior == pytest.approx(ahead, abs=1e-7)
    assert [result.predictions[f"new[{k}]"].mean for k in "123"] == pytest.approx(exact.mean())
    totals = {sum(row[f"new[{k}]"] for k in "123") for row in result.side_tables["draws"]}
    assert totals == {4}
