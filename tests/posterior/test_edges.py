"""Laws and events at the edge of what a rule can see: poles, plateaus and small regions."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats
from solving import assert_summary, outcome, solved

from bayesspec.families import LogitNormal

# The posterior is Beta(4, 2.3) × Beta(2, 1.2), though no kernel sees that.
PAIR = """
prior: {p: "Beta(1, 1.3)", q: "Beta(1, 1.2)"}
sampling_model: {y: "Binomial(3, p)", z: "Binomial(1, p * q)"}
data: {y: 2, z: 1}
define: {odds: p / (1 - p), other: q / (1 - q), steep: (1 - q) ^ -1.2}
"""


def test_a_pole_at_an_upper_bound_keeps_the_moments_that_exist():
    found = solved(PAIR).posterior
    assert_summary(found["odds"], stats.betaprime(4.0, 2.3), 1e-4)
    assert found["other"].mean == pytest.approx(10, abs=1e-4)
    assert [found["other"].sd, found["steep"].mean] == [None, None]


def test_a_log_at_a_bound_that_holds_much_mass():
    found = solved("""
prior: {p: "Beta(5, 0.2)"}
sampling_model: {y: "Binomial(1, p)"}
data: {y: 1}
define: {g: logit(p)}
solver: {name: grid}
""").posterior["g"]
    assert found.mean == pytest.approx(special.digamma(6) - special.digamma(0.2), abs=1e-5)
    assert found.sd**2 == pytest.approx(special.polygamma(1, [6, 0.2]).sum(), rel=1e-5)


@pytest.mark.parametrize("failures", [1, 2, 5])
def test_moments_that_barely_exist_under_a_vague_gamma_prior(failures):
    result = solved(f"""
prior: {{rate: "Gamma(0.001, rate=0.001)"}}
sampling_model: {{y: Poisson(rate * 2500)}}
data: {{y: {failures}}}
define: {{between: 24 / rate}}
report: {{predict: {{wait: "Exponential(mean=24 / rate)"}}}}
""")
    shape, scale = failures + 0.001, 24 * 2500.001
    for found, known in (
        (result.posterior["between"], stats.invgamma(shape, scale=scale)),
        (result.predictions["wait"], stats.lomax(shape, scale=scale)),
    ):
        assert [found.mean, found.upper] == pytest.approx([known.mean(), known.ppf(0.975)])
        assert found.sd == (pytest.approx(known.std()) if failures > 1 else None)


def test_an_atom_that_holds_nearly_everything():
    found = solved('prior: {m: "Normal(0, 3)"}\ndefine: {g: "max(0, 1 - abs(m - 5))"}')
    (atom,) = found.posterior["g"].atoms
    assert atom.probability == pytest.approx(1 - np.diff(stats.norm.cdf([4, 6], scale=3))[0])


WINDOW = np.sqrt(-np.log(0.9))


@pytest.mark.parametrize(
    ("event", "edges"),
    [
        ("exp(-(m - 3) ^ 2) > 0.9", [3 - WINDOW, 3 + WINDOW]),
        ("(m - 1) * (m - 1.2) * (m - 1.5) > 0", [1, 1.2, 1.5, np.inf]),
        ("abs(inv_logit(8 * (m - 2)) - 0.5) < 0.1", 2 + special.logit([0.4, 0.6]) / 8),
    ],
)
def test_a_narrow_event_between_the_points_of_a_scan(event, edges):
    result = solved(f'prior: {{m: "Normal(0, 3)"}}\nreport: {{probabilities: {{e: "{event}"}}}}')
    chance = np.diff(stats.norm.cdf(edges, scale=3))[::2].sum()
    assert result.probabilities["e"].posterior == pytest.approx(chance, abs=1e-8)


def test_a_small_disc_is_found_and_its_error_stated():
    found = solved("""
prior: {a: "Normal(0, 1)", b: "Normal(0, 1)"}
report: {probabilities: {e: (a - 1) ^ 2 + (b - 0.5) ^ 2 < 0.01}}
""").probabilities["e"]
    assert abs(found.posterior - stats.ncx2.cdf(0.01, 2, 1.25)) <= found.error < 1e-4


def test_the_larger_of_two_coordinates_of_a_lattice_has_no_steps():
    found = solved("""
prior: {a: "Normal(0, 1)", b: "Normal(0, 1)", c: "Normal(0, 1)"}
sampling_model: {x: "Normal(a, 1)", y: "Normal(b, 1)", z: "Normal(c, 1)", w: "Normal(0 * a * b * c, 1)"}
data: {x: 0, y: 1, z: 0, w: 0}
define: {g: "max(a, b)"}
solver: {name: grid}
""").posterior["g"]
    assert not found.atoms
    for x, p in ((found.lower, 0.025), (found.median, 0.5), (found.upper, 0.975)):
        low, high = (
            stats.norm.cdf(x + k * found.error, [0, 0.5], 0.5**0.5).prod() for k in (-1, 1)
        )
        assert low <= p <= high
    assert found.error < 1e-2


@pytest.mark.parametrize(
    ("mean", "sd"), [(0, 1e-9), (-1, 1), (-1, 1.01), (3, 5), (-50, 3), (0.3, 1e3), (-5, 1e8)]
)
def test_logit_normal_moments(mean, sd):
    bends = np.clip((np.array([-60, -20, -5, 0, 5, 20, 60]) - mean) / sd, -40, 40)
    knots = sorted({-40, -10, -3, 0, 3, 10, 40, *bends})
    with mpmath.workdps(35):
        unit = mpmath.sigmoid(mean)
        first, second = (
            unit**k
            * mpmath.quad(
                lambda z, k=k: (mpmath.sigmoid(mean + sd * z) / unit) ** k * mpmath.npdf(z), knots
            )
            for k in (1, 2)
        )
        exact = [float(first), float(second - first**2)]
    with np.errstate(all="ignore"):
        law = LogitNormal(mean, sd)
        assert [law.mean(), law.variance()] == pytest.approx(exact, rel=1e-11, abs=0)


def test_a_predicted_count_whose_prior_overflows():
    result = solved("""
prior: {tau: "Gamma(0.001, rate=0.001)"}
sampling_model: {y: "Normal(0, precision=tau)"}
data: {y: [0.5, -1, 0.3, 1.2]}
report: {predict: {p: "LogitNormal(1, 1 / sqrt(tau))", count: "Binomial(100, p)"}}
""")
    student = stats.t(4.002, 1, np.sqrt(1.391 / 2.001))
    mean = integrate.quad(lambda x: special.expit(x) * student.pdf(x), -np.inf, np.inf)[0]
    assert result.predictions["count"].mean == pytest.approx(100 * mean, abs=1e-5)


def test_an_average_over_many_rows_of_two_normal_parameters():
    x = np.linspace(-2, 2, 30)
    found = solved(
        'prior: {a: "Normal(0.5, 0.3)", b: "Normal(0.2, 0.1)"}\ndefine: {g: mean(exp(a + b * x))}',
        {"x": x},
    ).posterior["g"]
    exact = np.exp(0.5 + 0.2 * x + (0.09 + 0.01 * x**2) / 2).mean()
    assert found.mean == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("event", ["u[1] < u[2] < u[3]", "max(u[2], u[3]) < u[1]"])
def test_events_of_effects_that_share_a_mean(event):
    result = solved(
        'parameter_space: {u: {per: row}}\nprior: {m: "Normal(0, 5)", u: "Normal(m, 1)"}\n'
        f'sampling_model: {{y: "Normal(u[row], 1)"}}\nreport: {{probabilities: {{e: "{event}"}}}}',
        {"y": np.zeros(6)},
    )
    found = result.probabilities["e"]
    by_symmetry = 1 / 3 if "max" in event else 1 / 6
    assert [found.prior, found.posterior] == pytest.approx([by_symmetry] * 2, abs=1e-4)


@pytest.mark.parametrize(("low", "high"), [(10, 30), (20, 80), (-1, 1), (0, 1)])
def test_odds_whose_variance_only_just_diverges(low, high):
    found = solved(f"""
prior: {{p: "Uniform({low}, {high})"}}
sampling_model: {{y: "Binomial(10, (p - {low}) / {high - low})"}}
data: {{y: 9}}
define: {{odds: (p - {low}) / ({high} - p)}}
solver: {{name: grid}}
""").posterior["odds"]
    assert found.sd is None
    assert abs(found.mean - 10) <= found.error


@pytest.mark.parametrize("solver", ["auto", "grid"])
@pytest.mark.parametrize(("shape", "successes"), [(0.1, 10), (0.1, 0), (0.25, 10), (0.5, 10)])
def test_the_log_odds_of_a_proportion_that_rounds_to_an_end(shape, successes, solver):
    found = solved(f"""
prior: {{p: "Beta({shape}, {shape})"}}
sampling_model: {{y: "Binomial(10, p)"}}
data: {{y: {successes}}}
define: {{g: logit(p)}}
solver: {{name: {solver}}}
""").posterior["g"]
    a, b = shape + successes, shape + 10 - successes
    ends = np.log(stats.beta.ppf([0.025, 0.975], a, b) / stats.beta.isf([0.025, 0.975], b, a))
    moments = special.digamma(a) - special.digamma(b), special.polygamma(1, [a, b]).sum() ** 0.5
    got = [found.mean, found.sd, found.lower, found.upper]
    assert got == pytest.approx([*moments, *ends], abs=found.error + 1e-10)
    assert found.error < 1e-5 * found.sd


def test_a_likelihood_ratio_under_jeffreys_priors():
    found = solved("""
prior: {hit: "Beta(0.5, 0.5)", clear: "Beta(0.5, 0.5)"}
sampling_model: {y: "Binomial(50, hit)", z: "Binomial(50, clear)"}
data: {y: 45, z: 48}
define: {ratio: hit / (1 - clear)}
""").posterior["ratio"]
    hit, inverse = stats.beta(45.5, 5.5), stats.betaprime(48.5, 2.5, loc=1)
    mean = hit.mean() * inverse.mean()
    sd = np.sqrt(hit.moment(2) * inverse.moment(2) - mean**2)
    assert [found.mean, found.sd] == pytest.approx([mean, sd], rel=1e-7)


def test_a_moment_whose_tail_runs_into_overflow_owns_up_to_it():
    result = outcome("""
parameter_space: {r: {per: row}}
prior: {a: Exponential(rate=1), b: "Gamma(2, rate=1)", r: "Gamma(a, rate=b)"}
sampling_model: {y: "Poisson(r[row] * t)"}
data: {y: [0, 0, 0], t: [1, 2, 3]}
report: {predict: {new: "Gamma(a, rate=b)"}}
""")

    def average(power):
        """Over log b, of the mean of r**power, with a integrated out exactly."""

        def term(u):
            rate = 1 + np.logaddexp(0, np.log([1, 2, 3]) - u).sum()
            over_a = (1 / rate, 1 / rate**2, 1 / rate**2 + 2 / rate**3)[power]
            return over_a * np.exp((2 - power) * u - np.exp(u))

        return integrate.quad(term, -np.inf, -5)[0] + integrate.quad(term, -5, 5)[0]

    mass, first, second = map(average, range(3))
    found = result.predictions["new"]
    assert abs(found.sd - np.sqrt(second / mass - (first / mass) ** 2)) <= found.error < 0.01
