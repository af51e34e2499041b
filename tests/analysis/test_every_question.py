"""Every kind of question, on a model of each solver, against sums over a fine grid."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from bayesspec import solve

Y, N = np.array([3, 1, 4, 2]), 5
NODES, WEIGHTS = np.polynomial.legendre.leggauss(200)
P = np.concatenate([NODES + 1, NODES + 3]) / 4  # the event's edge, 0.5, lies between the halves
STEP = np.tile(WEIGHTS, 2) / 4
PRIORS = {
    "conjugate": ("Beta(w, 3)", lambda w: stats.beta.pdf(P, w, 3)),
    "grid": (
        "Truncated(Normal(w / 5, 0.3), lower=0, upper=1)",
        lambda w: stats.norm.pdf(P, w / 5, 0.3),
    ),
    "partition": (
        {"given": "H", "cases": {"0": "Beta(w, 3)", "1": "Beta(6, 2)"}},
        lambda w: stats.beta.pdf(P, w, 3) + stats.beta.pdf(P, 6, 2),
    ),
}
REPORT = {
    "level": 0.9,
    "quantiles": [0.25],
    "predict": {
        "z": "Bernoulli(p)",
        "more": "Binomial(6, p)",
        "new": {"distribution": "Binomial(n, p)", "at": {"n": [2, 7]}},
    },
    "probabilities": {
        "high": "p > 0.5",
        "if_z": {"event": "p > 0.5", "given": "z == 1"},
        "success": {"event": "p > 0.5", "after": ["more"], "exceeds": 0.7},
    },
    "decisions": {
        "bet": {"losses": {"on": "p < 0.5", "off": "3 * (p > 0.5)"}},
        "guess": {"action": "q", "between": [0, 1], "loss": "(q - p) ** 2"},
    },
    "joint": {"both": ["z", "more"]},
    "independence": {
        "apart": {"of": ["z", "more > 3"]},
        "given_p": {"of": ["z", "more"], "given": ["p"]},
    },
    "updates": "row",
    "frequentist": {"test": {"p": 0.3}},
    "check": True,
    "curves": True,
    "draws": 4000,
    "track": ["posterior.p.mean", "log_evidence"],
}
SENSITIVITY = {
    "vary": {"vary": {"w": [1, 4]}},
    "scenarios": {"scenarios": {"firm": {"define": {"w": 4}}}},
    "power": {"power": {"likelihood": [0.5, 2]}},
}


def spec_of(solver):
    prior = {"p": PRIORS[solver][0]} | ({"H": "Bernoulli(0.5)"} if solver == "partition" else {})
    data = {"y": Y, "n": [N] * len(Y)}
    return {
        "define": {"w": 2},
        "prior": prior,
        "sampling_model": {"y": "Binomial(n, p)"},
        "data": data,
    }


@cache
def answered(solver):
    crosses = float(posterior(solver, w=3.3) @ P)
    tipping = {"vary": "w", "between": [2, 4], "path": "posterior.p.mean", "crosses": crosses}
    tables = SENSITIVITY | {"tipping": {"tipping": tipping}}
    result = solve(spec_of(solver) | {"report": REPORT, "sensitivity": tables})
    assert (result.errors, result.status, result.solver.name) == ([], "ok", solver)
    return result


def joint(solver, w=2, y=Y, power=1):
    prior = PRIORS[solver][1](w) * STEP
    return prior / prior.sum() * stats.binom.pmf(y[:, None], N, P).prod(axis=0) ** power


def posterior(solver, **changes):
    return (own := joint(solver, **changes)) / own.sum()


def near(value):
    return pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("solver", PRIORS)
def test_events_predictions_and_decisions(solver):
    found, mass, high = answered(solver), posterior(solver), P > 0.5
    more = stats.binom.pmf(np.arange(7)[:, None], 6, P) * mass
    assert found.log_evidence == near(np.log(joint(solver).sum()))
    assert found.posterior["p"].quantiles[0].value == pytest.approx(
        np.interp(0.25, mass.cumsum() - mass / 2, P), abs=1e-4
    )
    assert found.probabilities["high"].posterior == near(mass @ high)
    assert found.probabilities["if_z"].posterior == near(mass * P @ high / (mass @ P))
    assert found.probabilities["success"].posterior == near(
        more[more @ high / more.sum(1) > 0.7].sum()
    )
    assert list(found.predictions["more"].probabilities.values()) == near(more.sum(1))
    assert found.predictions["new[2]"].mean == near(7 * mass @ P)
    assert found.decisions["bet"].expected_loss == near(
        {"on": mass @ ~high, "off": 3 * mass @ high}
    )
    assert found.decisions["bet"].value_of_information == near(mass @ ~high)
    assert found.decisions["guess"].best == near(mass @ P)
    both = {(record["z"], record["more"]): record["posterior"] for record in found.joint["both"]}
    assert both[1, 4] == near(more[4] @ P)
    gap = (more[4:] @ P).sum() - more[4:].sum() * (mass @ P)
    assert found.independence["apart"].posterior.max_difference == near(gap)
    assert found.independence["given_p"].posterior.independent


@pytest.mark.parametrize("solver", PRIORS)
def test_checks(solver):
    found, mass = answered(solver), posterior(solver)
    assert found.frequentist["p"].mle == near(0.5)
    assert found.frequentist["p"].p_value == near(stats.binomtest(10, 20, 0.3).pvalue)
    others = [joint(solver, y=np.delete(Y, k)).sum() for k in range(len(Y))]
    assert found.check.elpd_loo == near(np.log(joint(solver).sum() / others).sum())
    top = found.check.y.max
    assert top.p_value == pytest.approx(1 - mass @ stats.binom.cdf(3, N, P) ** 4, abs=top.error)
    curves = found.curves["p"]
    assert curves.likelihood == near(stats.binom.pmf(Y[:, None], N, curves.x).prod(axis=0))
    assert curves.posterior == pytest.approx(np.interp(curves.x, P, mass / STEP), abs=2e-3)
    draws = [record["p"] for record in found.side_tables["draws"]]
    assert stats.kstest(draws, lambda x: np.interp(x, P, mass.cumsum() - mass / 2)).pvalue > 1e-3


@pytest.mark.parametrize("solver", PRIORS)
def test_tables(solver):
    found = answered(solver)

    def means(records):
        return [record["posterior.p.mean"] for record in records]

    def mean(**changes):
        return posterior(solver, **changes) @ P

    assert means(found.updates) == near([mean(y=Y[:k]) for k in range(1, 5)])
    assert means(found.sensitivity["vary"]) == near([mean(w=1), mean(w=4)])
    assert means(found.sensitivity["scenarios"]) == near([mean(w=4)])
    assert means(found.sensitivity["power"]) == near([mean(power=0.5), mean(power=2)])
    (tipping,) = found.sensitivity["tipping"]
    assert tipping["input.w"] == pytest.approx(3.3, abs=1e-4)
    auto = solve(spec_of(solver) | {"sensitivity": "auto"}).sensitivity["auto"]
    assert len(set(means(auto))) > 2
    if solver == "conjugate":
        assert means(auto) == near([11 / 24, 14 / 27, 12 / 23.5, 12 / 28])
