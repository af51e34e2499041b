import pytest

from bayesspec.render.titles import title_of
from bayesspec.render.wording import clipped, estimate, number, percent, probability
from bayesspec.result import Summary


@pytest.mark.parametrize(
    ("summary", "value", "text"),
    [
        ({"lower": 0.006, "upper": 0.1286}, 0.047619, "0.048"),
        ({"lower": 1e6 - 0.02, "upper": 1e6 + 0.02}, 1e6 + 0.01234, "1,000,000.012"),
        ({"lower": 0.00003, "upper": 0.2}, 0.00003, "3e−5"),
        ({"lower": -2, "upper": 2}, -1e-17, "0.0"),
        ({"lower": 1, "upper": 2, "error": 0.3}, 1.4567, "1.5"),
        ({"lower": 1e-12, "upper": 5e-12}, 2.345e-12, "2.3e−12"),
        ({}, None, "—"),
    ],
)
def test_an_estimate_has_the_digits_that_its_spread_and_error_allow(summary, value, text):
    assert estimate(Summary(**summary), value) == text


def test_a_doubt_never_rounds_to_a_certainty():
    assert [percent(p) for p in (0.99996, 4e-5, 0.5)] == ["over 99.9%", "under 0.1%", "50%"]
    assert [probability(p) for p in (0.99996, 4e-5)] == ["0.999960", "4e−5"]
    assert probability(0.41234, 0.02) == "0.41 ± 0.02"


def test_a_whole_part_is_kept():
    assert [number(x) for x in (12345.6, -0.0, 2.5e12)] == ["12,346", "0", "2.5e12"]


def test_long_labels_keep_both_ends():
    assert clipped("north " + "x" * 90 + " 17", 12) == "north …xx 17"


@pytest.mark.parametrize(
    ("path", "title"),
    [
        ("decisions.ship.expected_loss[wait]", "Expected loss of wait for ship"),
        ("decisions.ship.value_of_information", "Value of information for ship"),
        ("probabilities.low.bayes_factor", "Bayes factor for p < 0.1"),
        ("posterior.p[A.1].quantiles[0.05]", "Posterior 0.05 quantile of p[A.1]"),
        ("prior.H.probabilities[{x}]", "Pr(H = {x})"),
        ("frequentist.p.wald.lower", "Lower 90% Wald limit of p"),
    ],
)
def test_a_tracked_path_is_named_in_words(path, title):
    assert title_of(path, "90%", True, {"low": "p < 0.1"}.get) == title
