"""Modes and highest-density regions of laws with no closed form."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from solving import solved

Y, SE = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = f"""
parameter_space: {{theta: {{per: row}}}}
prior: {{mu: "Normal(0, 5)", tau: HalfCauchy(5), theta: "Normal(mu, tau)"}}
sampling_model: {{y: "Normal(theta[row], se)"}}
data: {{y: {Y.tolist()}, se: {SE.tolist()}}}
"""


def peak(density, low, high):
    return optimize.brentq(lambda x: density(x + 1e-4) - density(x - 1e-4), low, high)


def test_a_normal_blocks_unknowns_have_their_own_modes_and_regions():
    tau = np.exp(np.linspace(-25, 9, 1500))[:, None]
    weights = 1 / (SE**2 + tau**2)
    precision, pull = weights.sum(axis=1) + 1 / 25, weights @ Y
    log = np.log(weights).sum(axis=1) - np.log(precision) - weights @ Y**2 + pull**2 / precision
    mass = np.exp(log / 2) * tau[:, 0] / (25 + tau[:, 0] ** 2)
    mass /= mass.sum()
    kept = weights[:, 0] * SE[0] ** 2
    given_tau = {
        "mu": stats.norm(pull / precision, precision**-0.5),
        "theta[1]": stats.norm(
            Y[0] + kept * (pull / precision - Y[0]),
            np.sqrt(kept * tau[:, 0] ** 2 + kept**2 / precision),
        ),
    }
    posterior = solved(SCHOOLS).posterior
    for name, law in given_tau.items():
        ((low, high),) = posterior[name].hdi
        assert posterior[name].mean == pytest.approx(mass @ law.mean(), abs=1e-8)
        assert posterior[name].mode == pytest.approx(
            peak(lambda x, law=law: mass @ law.pdf(x), 0, 10), abs=2e-5
        )
        assert mass @ (law.cdf(high) - law.cdf(low)) == pytest.approx(0.95, abs=1e-7)
        assert mass @ law.pdf(high) == pytest.approx(mass @ law.pdf(low), rel=1e-5)


def test_a_density_that_falls_from_its_bound_has_its_region_start_there():
    found = solved("""
prior: {tau: HalfCauchy(1)}
sampling_model: {y: "Normal(0, sqrt(1 + tau**2))"}
data: {y: [0.3, -0.8, 0.5]}
""").posterior["tau"]

    def mass(upper):
        return integrate.quad(
            lambda t: np.exp(-0.49 / (1 + t * t)) * (1 + t * t) ** -2.5, 0, upper
        )[0]

    ((low, high),) = found.hdi
    assert found.mode == low == 0
    assert mass(high) / mass(np.inf) == pytest.approx(0.95, abs=1e-7)


def test_a_pole_with_next_to_no_mass_is_neither_the_mode_nor_in_the_region():
    found = solved("""
prior: {k: "Gamma(6, rate=0.3)", p: "Beta(mean=0.6, strength=k)"}
""").posterior["p"]
    k = np.linspace(0.01, 120, 6000)
    mass = stats.gamma(6, scale=1 / 0.3).pdf(k)
    mode = peak(lambda x: mass @ stats.beta(0.6 * k, 0.4 * k).pdf(x), 0.5, 0.7)
    assert found.mode == pytest.approx(mode, abs=1e-5)
    assert len(found.hdi) == 1


def test_poles_at_both_ends_are_both_in_the_region():
    found = solved("""
prior: {k: "Uniform(0.5, 1.5)", p: "Beta(mean=0.5, strength=k)"}
""").posterior["p"]
    (first, low), (high, last) = found.hdi
    assert (first, last) == (0, 1)
    assert low == pytest.approx(1 - high, abs=1e-5)
    below = integrate.quad(lambda k: stats.beta(k / 2, k / 2).cdf(low), 0.5, 1.5)[0]
    assert below == pytest.approx(0.475, abs=1e-5)


def test_a_heavy_tail_opposite_a_distant_bound():
    found = solved("""
prior: {m: "Uniform(100, 101)", s: "HalfCauchy(1)"}
define: {g: m + s}
report: {quantiles: [0.001]}
""").posterior["g"]

    def cdf(x):
        return integrate.quad(stats.halfcauchy.cdf, max(x - 101, 0), x - 100)[0]

    assert cdf(found.quantiles[0].value) == pytest.approx(0.001, abs=1e-7)
    assert cdf(found.upper) == pytest.approx(0.975, abs=1e-7)
    assert found.mode == pytest.approx(101, abs=1e-3)


def test_a_lattices_region_reaches_its_bound_and_has_no_islands():
    found = solved("""
prior: {psi: "Beta(1, 1)", p: "Beta(1, 1)"}
sampling_model: {y: "Mixture([1 - psi, psi], [Fixed(0), Binomial(4, p)])"}
data: {y: [0, 0, 0, 0, 0, 0]}
""").posterior["p"]

    def mass(upper):
        return integrate.quad(lambda p: sum((1 - p) ** (4 * k) for k in range(7)), 0, upper)[0]

    ((low, high),) = found.hdi
    assert low == 0
    assert mass(high) / mass(1) == pytest.approx(0.95, abs=1e-4)


@pytest.mark.parametrize("place", [-1.1, -1.0])
@pytest.mark.parametrize(("weight", "sd"), [(0.06, 0.12), (0.006, 0.01)])
def test_a_narrow_peak_beside_a_broad_one_is_the_mode(place, weight, sd):
    found = solved(f"""
prior: {{x: "Mixture([{1 - weight}, {weight}], [Normal(0, 1), Normal({place}, {sd})])"}}
""").posterior["x"]
    x = np.linspace(-2, 1, 30_001)
    density = (1 - weight) * stats.norm.pdf(x) + weight * stats.norm.pdf(x, place, sd)
    assert found.mode == pytest.approx(x[density.argmax()], abs=1e-3)


def test_a_rival_peak_between_the_charts_points_is_found():
    found = solved("""
prior:
  k: Bernoulli(0.06)
  m: "Normal(0, 0.001)"
  z: "Normal(m - k, 0.12 if k else 1)"
""").posterior["z"]
    assert found.mode == pytest.approx(-0.983, abs=1e-3)
