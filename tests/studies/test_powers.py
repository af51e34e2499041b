"""A mixture of Dirichlets under `power`, against sums on a fine mesh."""

import numpy as np
import pytest
from scipy import special, stats
from solving import solved

COUNTS = np.array([3, 4, 8])


def on_a_mesh(weights, rows, power):
    """The first share's mean and sd, and the log evidence."""
    nodes, sizes = special.roots_legendre(700)
    first, second = np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2)
    x = np.array([first, (1 - first) * second, (1 - first) * (1 - second)]).reshape(3, -1)
    parts = [np.log(w) + stats.dirichlet.logpdf(x, a) for w, a in zip(weights, rows, strict=True)]
    areas = (np.outer(sizes, sizes) * (1 - first)).ravel()
    prior = special.softmax(power * special.logsumexp(parts, axis=0) + np.log(areas))
    terms = prior * stats.multinomial.pmf(COUNTS, COUNTS.sum(), x.T)
    mean = x[0] @ terms / terms.sum()
    return [mean, np.sqrt((x[0] - mean) ** 2 @ terms / terms.sum()), np.log(terms.sum())]


@pytest.mark.parametrize(
    ("weights", "rows"),
    [
        ([0.3, 0.7], [[20, 20, 20], [1, 1, 1]]),
        ([0.5, 0.1, 0.4], [[3, 3, 5], [900, 300, 1800], [31, 5, 5]]),  # a spike within another
    ],
)
def test_a_mixture_of_dirichlets_is_raised_as_a_whole(weights, rows):
    paths = ["posterior.p[1].mean", "posterior.p[1].sd", "log_evidence"]
    records = solved(f"""
prior: {{p: "Mixture({weights}, [{", ".join(f"Dirichlet({own})" for own in rows)}])"}}
sampling_model: {{c: "Multinomial(15, p)"}}
data: {{c: {COUNTS.tolist()}}}
sensitivity: {{raised: {{power: {{prior: [0, 0.5, 1, 2]}}, track: {paths}}}}}
""").sensitivity["raised"]
    for record in records:
        assert record["status"] == "ok", record
        wanted = on_a_mesh(weights, rows, record["input.prior_power"])
        assert [record[path] for path in paths] == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(("first", "status"), [(0, "error"), (3, "ok")])
def test_a_power_can_make_one_component_improper(first, status):
    """Squared, the second has a pole of order 1.4, which only a count removes."""
    halved, squared = solved(f"""
prior: {{p: "Mixture([0.5, 0.5], [Dirichlet([1, 1, 1]), Dirichlet([0.3, 9, 9])])"}}
sampling_model: {{c: "Multinomial({first + 7}, p)"}}
data: {{c: [{first}, 3, 4]}}
sensitivity: {{raised: {{power: {{prior: [0.5, 2]}}, track: [log_evidence]}}}}
""").sensitivity["raised"]
    assert halved["status"] == "ok" and halved["log_evidence"] < 0
    assert (squared["status"], squared["log_evidence"]) == (status, None)
