"""Names, forms, elicitation and the reference page."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from families.rows import ROWS
from numpy.testing import assert_allclose

from bayesspec import families as f
from bayesspec.errors import SpecError


def bind(family, *positional, **named):
    return f.match_form(family, positional, named, [str(value) for value in positional])


def test_names_ignore_case_and_underscores():
    assert f.find_family("half_student_T") is f.HalfStudentT
    assert f.find_family("Mixture") is None


@pytest.mark.parametrize(
    ("family", "positional", "named", "mean", "sd"),
    [
        (f.Normal, [1], {"variance": 4}, 1, 2),
        (f.Normal, [], {"precision": 4, "mean": 1}, 1, 0.5),
        (f.Gamma, [4], {"scale": 3}, 12, 6),
        (f.Gamma, [], {"mean": 5, "sd": 2}, 5, 2),
        (f.Beta, [], {"mean": 0.2, "strength": 15}, 0.2, 0.1),
        (f.Beta, [], {"mean": 0.2, "sd": 0.1}, 0.2, 0.1),
        (f.Exponential, [], {"mean": 3}, 3, 3),
        (f.Binomial, [16], {"logit": 0}, 8, 2),
        (f.NegativeBinomial, [], {"mean": 6, "dispersion": 12}, 6, 3),
    ],
)
def test_each_form_means_what_it_says(family, positional, named, mean, sd):
    form, written = bind(family, *positional, **named)
    law = family(**(form.lower(**written) if form.lower else written))
    assert_allclose([law.mean(), law.variance()], [mean, sd**2])


def test_a_beta_cannot_be_too_wide():
    form, written = bind(f.Beta, mean=np.array(0.5), sd=np.array([0.4, 0.5]))
    assert list(form.check(**written)[0][0]) == [False, True]


@pytest.mark.parametrize(
    ("family", "positional", "named", "message"),
    [
        (
            f.Gamma,
            [2, 3],
            {},
            "Gamma(2, rate=3), with mean 0.667, or Gamma(2, scale=3), with mean 6",
        ),
        (f.Gamma, ["a", "b"], {}, "write Gamma(a, rate=b), or Gamma(a, scale=b)"),
        (f.Exponential, [4], {}, "Exponential(rate=4), with mean 0.25, or Exponential(mean=4)"),
        (f.Geometric, [0.3], {}, "Geometric(0.3, start=1) to count trials"),
        (f.Weibull, [2, 3], {}, "write Weibull(shape=2, scale=3)"),
        (f.Normal, [0], {"varience": 1}, "did you mean variance?"),
        (f.Normal, [0], {"sd": 1, "variance": 1}, "cannot take sd and variance together"),
        (f.Normal, [0], {"mean": 1}, "given mean twice"),
        (f.Normal, [0], {}, "Normal is missing sd"),
        (f.Poisson, [1, 2], {}, "takes 1 argument, not 2"),
        (f.Flat, [1], {}, "takes no arguments"),
    ],
)
def test_a_wrong_call_is_explained(family, positional, named, message):
    with pytest.raises(SpecError) as caught:
        bind(family, *positional, **named)
    assert message in str(caught.value)


@pytest.mark.parametrize("row", [r for r in ROWS if not r.build().discrete], ids=lambda r: r.name)
@pytest.mark.parametrize("spare", [0, 1])
def test_elicitation_recovers_a_member_from_its_quantiles(row, spare):
    p = [0.1, 0.8, 0.99, 0.4][: len(row.arguments) + spare]
    fitted = f.elicit(
        f.FAMILIES[row.name], quantiles=dict(zip(p, row.oracle().ppf(p), strict=True))
    )
    assert_allclose(list(fitted.values()), row.arguments, rtol=1e-10)


@pytest.mark.parametrize(
    "family", [f.Beta, f.Gamma, f.LogNormal, f.Normal, f.Weibull, f.LogitNormal]
)
def test_a_mean_with_an_interval(family):
    law = family(**f.elicit(family, mean=0.1, between=[0.05, 0.2], mass=2 / 3))
    assert_allclose([law.mean(), law.cdf(0.2) - law.cdf(0.05)], [0.1, 2 / 3], rtol=1e-10)


@pytest.mark.parametrize(
    ("family", "between"),
    [
        (f.Beta, [1e-7, 1e-3]), (f.Beta, [0.4999, 0.5001]), (f.Beta, [0.001, 0.999]),
        (f.Gamma, [1e-6, 1e6]), (f.Normal, [1e9, 1e9 + 1e3]), (f.LogNormal, [1e-9, 1e9]),
    ],
)  # fmt: skip
def test_an_interval_alone_has_equal_tails(family, between):
    law = family(**f.elicit(family, between=between, mass=0.9))
    assert_allclose(law.quantile(np.array([0.05, 0.95])), between, rtol=1e-10)


def test_nearly_consistent_statements_get_the_nearest_member():
    law = f.Beta(**f.elicit(f.Beta, quantiles={0.05: 0.05, 0.5: 0.11, 0.95: 0.2}))
    assert_allclose(law.cdf(np.array([0.05, 0.11, 0.2])), [0.05, 0.5, 0.95], atol=0.02)


@pytest.mark.parametrize(
    ("family", "statements", "message"),
    [
        (f.Normal, {"quantiles": {0.1: 0, 0.5: 1, 0.9: 20}}, "the nearest, Normal(mean="),
        (f.Beta, {"mean": 0.9, "between": [0.1, 0.2], "mass": 0.9}, "no Beta fits"),
        (f.Beta, {"mean": 0.1}, "fit many Beta distributions"),
        (f.Normal, {"mean": 1, "quantiles": {0.5: 1}}, "fit many Normal distributions"),
        (f.Beta, {"between": [0.5, 2], "mass": 0.9}, "strictly between 0 and 1"),
        (f.Beta, {"between": [0.1, 0.2]}, "between and mass together"),
        (f.Beta, {"between": [0.1, 0.2], "mass": 90}, "mass must be"),
        (f.Gamma, {"quantiles": {0.1: 5, 0.9: 2}}, "must rise"),
        (f.Cauchy, {"mean": 0, "between": [-1, 1], "mass": 0.5}, "has no mean"),
        (f.Poisson, {"mean": 2}, "cannot fit Poisson"),
        (f.Normal, {}, "needs statements"),
    ],
)
def test_statements_that_cannot_be_used(family, statements, message):
    with pytest.raises(SpecError) as caught:
        f.elicit(family, **statements)
    assert message in str(caught.value)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "families.md"
    assert page.read_text(encoding="utf-8") == f.reference_markdown(), "see the page's first lines"


def test_importing_leaves_the_slow_modules_alone():
    code = (
        "import sys, bayesspec.families; print({'scipy.stats', 'scipy.optimize'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
