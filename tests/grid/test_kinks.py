"""Corners on a lattice, against Gauss-Legendre rules that are split at them."""

import numpy as np
import pytest
from scipy import stats
from solving import solved

RNG = np.random.default_rng(8)
X = RNG.normal(size=12)
Z = 0.8 * X + 0.6 * RNG.normal(size=12)
Y = 0.4 * X + RNG.normal(size=12)
CORNER = 0.2  # of b's prior


def rule(corner, upper=8.0):
    cuts = np.union1d(np.linspace(-8, 8, 65), [corner, upper])
    cuts = cuts[cuts <= upper]
    points, weights = np.polynomial.legendre.leggauss(10)
    halves = np.diff(cuts)[:, None] / 2
    return (cuts[:-1, None] + halves * (1 + points)).ravel(), (halves * weights).ravel()


def masses(law, upper_b=8.0, upper_c=8.0):
    (b, b_weights), (c, c_weights) = rule(CORNER, upper_b), rule(0, upper_c)
    squares = ((Y - b[:, None, None] * X - c[:, None] * Z) ** 2).sum(axis=-1)
    prior = np.outer(stats.laplace.pdf(b, CORNER, 0.5) * b_weights, law.pdf(c) * c_weights)
    return b[:, None], c, prior * np.exp(-squares / 2) / (2 * np.pi) ** (len(Y) / 2)


@pytest.mark.parametrize(
    ("written", "law"),
    [("Logistic(0, 1)", stats.logistic()), ("Laplace(0, 0.5)", stats.laplace(0, 0.5))],
)
@pytest.mark.parametrize("order", ["{b}, {c}", "{c}, {b}"])
def test_corners_off_the_mode_need_few_nodes(written, law, order):
    priors = order.format(b=f'b: "Laplace({CORNER}, 0.5)"', c=f'c: "{written}"')
    result = solved(
        f'prior: {{{priors}}}\nsampling_model: {{y: "Normal(b * x + c * z, 1)"}}',
        {"x": X, "z": Z, "y": Y},
    )
    b, c, joint = masses(law)
    assert result.solver.evaluations < 100_000
    assert abs(result.log_evidence - np.log(joint.sum())) <= result.log_evidence_error
    for name, values in (("b", b), ("c", c)):
        summary = result.posterior[name]
        assert abs(summary.mean - (values * joint).sum() / joint.sum()) <= summary.error
        below = masses(law, **{f"upper_{name}": summary.lower})[2].sum() / joint.sum()
        assert below == pytest.approx(0.025, abs=5e-6)
