"""Hierarchies written as separate parameters, which leave a funnel to the Sobol points."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import bayesspec
from benchmarks.accuracy import study

Y = np.array([28, 8, -3, 7, -1, 1, 18, 12])
SD = np.array([15, 10, 16, 11, 9, 11, 10, 18])


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("grouped.unrolled.13", 13),  # the mode is far down the neck, and a walk loses its ridge
        ("grouped.unrolled.6", 12),  # the neck holds a tenth of the lower 2.5%
    ],
)
def test_a_neck_is_sampled_and_takes_no_moment_away(name, seed):
    outcome = study.judge(study.make(name, seed))
    assert (outcome.status, outcome.method) == ("ok", "sobol")
    assert outcome.worst < 1 and all(check.covered for check in outcome.checks)


def test_centred_eight_schools_has_no_mode_at_all():
    def mass(end, power=0):
        def term(tau):
            schools = stats.multivariate_normal(cov=np.diag(SD**2 + tau**2) + 25)
            return tau**power * stats.halfcauchy.pdf(tau, 0, 5) * schools.pdf(Y)

        return integrate.quad(term, 0, end, epsabs=0)[0]

    # So many degrees of freedom give a normal, but no closed form.
    spec = {
        "prior": {"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"}
        | {f"t{k}": "Normal(mu, tau)" for k in range(8)},
        "sampling_model": {f"y{k}": f"StudentT(1e7, t{k}, {sd})" for k, sd in enumerate(SD)},
        "data": {f"y{k}": int(y) for k, y in enumerate(Y)},
    }
    result = bayesspec.solve(spec)
    assert result.status == "ok" and result.solver.method.startswith("sobol")
    tau, total = result.posterior["tau"], mass(500)
    lower = optimize.brentq(lambda x: mass(x) / total - 0.025, 0.01, 1)
    assert [tau.mean, tau.lower] == pytest.approx([mass(500, 1) / total, lower], abs=tau.error)
    assert result.log_evidence == pytest.approx(np.log(total), abs=result.log_evidence_error)


def test_a_walk_that_loses_its_ridge_does_not_make_a_proper_model_improper():
    solver = {"tolerance": 1e-3, "max_evaluations": 300_000}
    result = bayesspec.solve(study.make("grouped.unrolled.13", 13).spec | {"solver": solver})
    assert not result.errors
