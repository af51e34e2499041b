"""What the pictures draw, against scipy's formulas."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesspec

SPECS = Path(__file__).parents[2] / "specs"


def lines(axes):
    return {line.get_label().strip(): line.get_xydata().T for line in axes.lines}


@pytest.fixture(scope="module")
def disease():
    return bayesspec.solve(SPECS / "rare-disease.yaml")


def test_prior_likelihood_and_posterior(disease):
    axes = disease.plot().axes[0]
    drawn = lines(axes)
    for name, law in (("Prior", stats.beta(2, 20)), ("Posterior", stats.beta(2, 40))):
        np.testing.assert_allclose(drawn[name][1], law.pdf(drawn[name][0]), rtol=1e-8)
    x, y = drawn["Likelihood (scaled)"]
    np.testing.assert_allclose(y / y[0], ((1 - x) / (1 - x[0])) ** 20, rtol=1e-8)
    shaded = axes.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx(stats.beta(2, 40).interval(0.95))


def test_contours_lie_where_the_formula_puts_them(disease):
    contours = disease.plot("sensitivity-surface").axes[0].collections[1]
    assert len(contours.levels) > 3
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        mean, strength = path.vertices.T
        np.testing.assert_allclose(strength * mean / (strength + 20), level, atol=0.01)


def test_the_sampling_model_is_drawn_at_the_values_in_its_legend(disease):
    axes = disease.plot("sampling-model").axes[0]
    assert len(axes.containers) == 3
    for bars in axes.containers:
        theta = float(bars.get_label().partition("=")[2])
        np.testing.assert_allclose(bars.datavalues, stats.binom.pmf(range(len(bars)), 20, theta))


def test_tornado_bars_run_from_the_answer_to_each_alternative():
    spec = {
        "prior": {"p": "Beta(2, 8)"},
        "sampling_model": {"y": "Binomial(10, p)"},
        "data": {"y": 4},
        "sensitivity": "auto",
    }
    bars = bayesspec.solve(spec).plot("sensitivity-auto").axes[0].patches
    assert [bar.get_x() for bar in bars] == pytest.approx([6 / 20] * 4)
    ends = [bar.get_x() + bar.get_width() for bar in bars]
    assert ends == pytest.approx([6 / 16, 5 / 19, 6 / 28, 8 / 22])


def test_the_bootstrap_distribution_of_a_proportion_is_binomial():
    figure = bayesspec.solve(SPECS / "bottle-cap-intervals.yaml").plot("intervals")
    x, height = np.array(figure.axes[1].collections[0].get_segments())[:, 1].T
    np.testing.assert_allclose(height, stats.binom.pmf(np.round(10 * x), 10, 0.9), atol=1e-4)


def test_a_check_marks_the_observed_statistics():
    y = [0, 1, 1, 2, 3, 9]
    spec = {
        "prior": {"rate": "Gamma(1, rate=1)"},
        "sampling_model": {"y": "Poisson(rate)"},
        "data": {"y": y},
        "report": {"check": True},
    }
    marks = [lines(own)["Observed"][0, 0] for own in bayesspec.solve(spec).plot("check-y").axes]
    assert marks == pytest.approx([np.mean(y), np.std(y, ddof=1), 0, 9])


def test_groups_beyond_the_result_itself_are_drawn_by_rank():
    y = np.arange(1200) % 11
    spec = {
        "parameter_space": {"p": {"per": "row"}},
        "prior": {"p": "Beta(1, 1)"},
        "sampling_model": {"y": "Binomial(10, p[row])"},
    }
    result = bayesspec.solve(spec, {"y": y})
    rank, mean = result.plot("p").axes[0].lines[0].get_xydata().T
    np.testing.assert_allclose(mean, (np.sort(y)[rank.astype(int) - 1] + 1) / 12)
    assert result.table("posterior.p").height == 1200


@pytest.mark.parametrize(
    ("table", "panels"),
    [
        ({"vary": {"p.a": {"from": 0.01, "to": 100, "steps": 5000, "log": True}}}, 1),
        ({"vary": {"p.a": [1, 2], "p.b": [-1, 1, 2]}}, 1),
        ({"vary": {"p.a": [1, 2], "p.b": [1, 2], "y": [1, 2]}}, 3),
        ({"scenarios": {"flat": {"prior": {"p": "Beta(1, 1)"}}, "as is": {}}}, 1),
    ],
)
def test_each_shape_of_sweep_has_a_small_picture(table, panels):
    spec = {
        "prior": {"p": "Beta(2, 8)"},
        "sampling_model": {"y": "Binomial(10, p)"},
        "data": {"y": 4},
        "sensitivity": {"s": table},
    }
    figure = bayesspec.solve(spec).plot("sensitivity-s")
    svg = figure.encoded("svg")
    assert len(figure.axes) == panels
    assert len(svg) < 200_000 and b"mathdefault" not in svg


def test_an_unknown_picture_names_the_nearest(disease):
    with pytest.raises(ValueError, match="did you mean theta"):
        disease.plot("thta")
