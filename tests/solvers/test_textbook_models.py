"""Models in the manner of posteriordb, on simulated data of their sizes, against dense algebra."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from solving import assert_summary, refusal, solved


class Mixed:
    """y = X b + noise, with independent normal b, summed over a mesh in the logs of two scales."""

    def __init__(self, design, y, sds, first, second):
        """`sds` gives those of b for the first scale. Each scale has its nodes and its prior."""
        logs, self.parts = [], []
        for scale in first[0]:
            left, singular, right = np.linalg.svd(design * sds(scale), full_matrices=False)
            seen, noise = left.T @ y, second[0][:, None] ** 2
            totals = singular**2 + noise
            squares = (seen**2 / totals).sum(axis=1) + ((y - left @ seen) ** 2).sum() / noise[:, 0]
            volume = np.log(totals).sum(axis=1) + (len(y) - len(seen)) * np.log(noise[:, 0])
            logs.append(-(squares + volume + len(y) * np.log(2 * np.pi)) / 2)
            self.parts.append((right * sds(scale), singular * seen / totals, noise / totals))
        own = [law.logpdf(x) + np.log(x * np.log(x[1] / x[0])) for x, law in (first, second)]
        logs = np.array(logs) + own[0][:, None] + own[1]
        self.log_evidence, self.weights = special.logsumexp(logs), special.softmax(logs).ravel()
        self.noise = np.tile(second[0] ** 2, len(first[0]))

    def law(self, row, noisy=False):
        means = np.ravel([mean @ (axes @ row) for axes, mean, _ in self.parts])
        variances = np.ravel([kept @ (axes @ row) ** 2 for axes, _, kept in self.parts])
        return Normals(self.weights, stats.norm(means, np.sqrt(variances + noisy * self.noise)))


class Normals:
    def __init__(self, weights, each):
        self.weights, self.each = weights, each

    def mean(self):
        return self.weights @ self.each.mean()

    def std(self):
        return np.sqrt(self.weights @ (self.each.var() + (self.each.mean() - self.mean()) ** 2))

    def cdf(self, x):
        return self.weights @ self.each.cdf(x)

    def ppf(self, chances):
        ends = self.mean() + self.std() * np.array([-9, 9])
        return [optimize.brentq(lambda x, p: self.cdf(x) - p, *ends, p, 1e-14) for p in chances]


def radon():
    rng = np.random.default_rng(1)
    county = np.append(np.arange(85), rng.choice(85, 834, p=rng.dirichlet(np.full(85, 0.5))))
    floor, uranium = 1.0 * (rng.random(919) < 0.17), rng.normal(0, 0.38, 85)[county]
    y = rng.normal(1.46 + 0.7 * uranium + rng.normal(0, 0.16, 85)[county] - 0.65 * floor, 0.73)
    return {"y": y, "floor": floor, "uranium": uranium, "county": county + 1}


RADON = """
parameter_space: {{{effect}: {{per: county}}}}
define: {{{defined}}}
prior:
  mu: Normal(0, 10)
  g: Normal(0, 10)
  b: Normal(0, 10)
  tau: HalfNormal(1)
  sigma: HalfNormal(1)
  {effect}: {prior}
sampling_model: {{y: "Normal(a[county] + b * floor, sigma)"}}
report:
  predict:
    new: {{distribution: "Normal(a[county] + b * floor, sigma)", at: {{county: [4], floor: [1]}}}}
  probabilities: {{low: "new[1] < 0.5", safe: "a[4] < 1.4"}}
"""


@pytest.mark.parametrize(
    ("effect", "prior", "defined"),
    [
        ("a", "Normal(mu + g * uranium, tau)", ""),
        ("z", "Normal(0, 1)", "a: mu + g * uranium + tau * z"),
        ("z", "Normal(0, 1)", "trend: mu + g * uranium, a: trend + tau * z"),
    ],
)
def test_radon_with_a_predictor_for_each_county(effect, prior, defined):
    data = radon()
    result = solved(RADON.format(effect=effect, prior=prior, defined=defined), data)
    design = np.c_[np.ones(919), data["uranium"], data["floor"], np.eye(85)[data["county"] - 1]]
    truth = Mixed(
        design,
        data["y"],
        lambda tau: np.append([10] * 3, [tau] * 85),
        (np.geomspace(1e-7, 1, 140), stats.halfnorm()),
        (np.geomspace(0.6, 0.9, 24), stats.halfnorm()),
    )
    is_floor = np.arange(88) == 2
    county, new = (
        truth.law(design[3] * ~is_floor),
        truth.law(np.where(is_floor, 1, design[3]), True),
    )
    assert_summary(result.posterior["g"], truth.law(np.eye(88)[1]), 1e-4)
    assert_summary(result.posterior["a[4]"], county, 1e-4)
    assert_summary(result.predictions["new[1]"], new, 1e-4)
    chances = [result.probabilities[name].posterior for name in ("low", "safe")]
    assert chances == pytest.approx([new.cdf(0.5), county.cdf(1.4)], abs=1e-5)
    assert result.log_evidence == pytest.approx(truth.log_evidence, abs=1e-5)


def test_a_column_that_varies_within_a_level_still_needs_an_index():
    spec = RADON.format(effect="z", prior="Normal(0, 1)", defined="a: mu + g * floor + tau * z")
    found = refusal(spec, radon())
    assert (found.path, found.hint) == ("define.a", "pick each row's level with z[column]")


def test_a_student_t_slope_on_calendar_years():
    year = np.arange(1952.0, 2014)
    y = np.random.default_rng(2).normal(9 + 0.02 * (year - 1980), 1.1)
    spec = """
prior: {a: "Normal(0, 100)", b: "StudentT(4, 0, 0.03)", sigma: HalfNormal(5)}
sampling_model: {y: "Normal(a + b * year, sigma)"}
report: {predict: {new: {distribution: "Normal(a + b * year, sigma)", at: {year: [2030]}}}}
"""
    result = solved(spec, {"y": y, "year": year})
    # A Student t is a normal whose variance is inverse gamma.
    scale = stats.gengamma(2, -2, scale=0.03 * np.sqrt(2))
    truth = Mixed(
        np.c_[np.ones(62), year],
        y,
        lambda own: np.array([100, own]),
        (np.geomspace(0.003, 30, 70), scale),
        (np.geomspace(0.5, 3, 40), stats.halfnorm(0, 5)),
    )
    assert "linear-normal" in result.solver.method
    assert_summary(result.posterior["b"], truth.law(np.array([0, 1])), 1e-4)
    assert_summary(result.predictions["new[1]"], truth.law(np.array([1, 2030]), True), 1e-4)
    assert result.log_evidence == pytest.approx(truth.log_evidence, abs=1e-5)
