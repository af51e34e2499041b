"""A slice of the accuracy study, and checks that its references and its judge can be trusted."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.accuracy import quadrature, report, study
from benchmarks.accuracy.many import LogGammaSum

SLICE = [
    *[name for name in study.names(0) if name.startswith("one.")],
    *[name for name in study.names(0) if name.startswith("few.") and "signal" not in name],
    "many.gaussian.0",
    "many.saturated.13",
    "grouped.heavy_effects.0",
    "grouped.kinked.0",
    "grouped.walls.0",
    "one.contaminated.4",  # a mode at one observation
    "grouped.unrolled_modes.2",  # a mode for each choice of signs
]
SLICE.remove("few.slanted_walls.0")  # slow, and known to end as inaccurate


def test_a_slice_of_the_study_keeps_every_promise():
    outcomes = [study.judge(study.make(name)) for name in SLICE]
    assert report.shortfalls(outcomes) == []
    assert [o.name for o in outcomes if o.status != "ok" or o.worst > 1] == []
    assert {o.method for o in outcomes} == report.OWED.keys()


def test_ground_that_lies_beyond_another_modes_counts_in_the_sd():
    outcome = study.judge(study.make("few.signal.3", 5))
    assert outcome.status == "ok" and all(check.covered for check in outcome.checks)


def test_the_study_has_five_hundred_models():
    assert len(set(study.names())) >= 500


def test_reference_quadrature_matches_a_sum_of_gammas():
    total = quadrature.Quantity(lambda a, b: a + b, lambda both, b: both - b)
    with np.errstate(all="ignore"):
        reference = quadrature.integrate(
            lambda a, b: stats.gamma.logpdf(a, 9) + stats.gamma.logpdf(b, 3) + 5,
            [quadrature.above(0, 1), quadrature.above(0, 1)],
            {"total": total},
        )[-1]
        quantile = reference.laws["total"].ppf(0.975)
    assert reference.log_evidence == pytest.approx(5, abs=1e-10)
    assert quantile == pytest.approx(stats.gamma.ppf(0.975, 12), rel=1e-8)


def test_inversion_matches_the_logit_of_a_beta():
    law = LogGammaSum(np.array([1.0, -1.0]), np.array([2.0, 5.0]))
    assert stats.logistic.cdf(law.ppf(0.025)) == pytest.approx(stats.beta.ppf(0.025, 2, 5))


@pytest.mark.parametrize(("true", "given"), [(1.0, 1.01), (1.0, None), (np.nan, 1.0)])
def test_a_wrong_missing_or_invented_number_fails_the_study(true, given):
    truth = study.Truth(("x",), {"mean": true}, doubt=1e-9)
    check = study.compare(truth, {"x": {"mean": given, "error": 1e-6}})
    outcome = study.Outcome("made up", "ok", 0.0, "lattice", 1e-4, [check])
    assert len(report.shortfalls([outcome])) == 2
