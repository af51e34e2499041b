import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solving import outcome, refusal, solved

from bayesspec.errors import SpecError
from bayesspec.expressions.parse import parse
from bayesspec.expressions.show import show


def value_of(text):
    spec = (
        "define: {t: {a: 1, b: 5}, l: [4, 6, 11]}\ndata: {x: [1, 2, 6], g: [u, v, u]}\n"
        f"prior:\n  v: |\n    Fixed({text})"
    )
    return solved(spec).posterior["v"].mean


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2 + 2^3^2", 508),
        ("010 + 1_000 + 1e-1", 1010.1),
        ("7 - 2 - 1", 4),
        ("8 / 2 / 2 * 3", 6),
        ("(1 < 2 < 3) + (3 > 2 > 2)", 1),
        ("5 if 1 > 2 or not 0 else 6", 5),
        ("(2 in [1, 2]) + (2 not in [1, 2])", 1),
        ('t["b"] + l[3]', 16),
        ("min(l) + max(1, 2, 3) + sum(x) + count(x)", 19),
        ("mean(x) + sd(x)", 3 + math.sqrt(7)),
        ('sum(g == "u")', 2),
        ('argmax(t) == "b"', 1),
        ("inv_logit(logit(0.3)) + log2(8) + log10(100) + floor(2.7)", 7.3),
        ("normal_cdf(0) + sin(0) + cos(0) + abs(-1) + sqrt(4)", 4.5),
        ("1e20 * (1 - exp(-1e-20))", 1),
        ("+".join(["1"] * 1000), 1000),
        ("abs(" * 190 + "-3" + ")" * 190, 3),
    ],
    ids=lambda x: str(x)[:30],
)
def test_value(text, expected):
    assert value_of(text) == pytest.approx(expected, rel=1e-14)


def test_names_reach_the_result_as_typed():
    result = solved("prior: {µ: Fixed(1), μ: Fixed(2), lambda: Fixed(µ + μ), None: Fixed(4)}")
    assert {name: x.mean for name, x in result.posterior.items()} == {
        "µ": 1, "μ": 2, "lambda": 3, "None": 4,
    }  # fmt: skip


@pytest.mark.parametrize(
    "text", ["x.real", "__import__('os')", "[k for k in x]", "lambda: 1", "1 if", "2 x", "x[1:2]"]
)
def test_code_is_refused(text):
    assert refusal(f'define: {{a: "{text}", x: 1}}\nprior: {{v: Fixed(a)}}').code == "spec"


def test_definitions_that_double_at_each_step_hit_the_limit():
    steps = "".join(f"  a{k + 1}: a{k} * a{k} + 1\n" for k in range(60))
    assert refusal(f"prior: {{a0: 'Beta(1, 1)'}}\ndefine:\n{steps}").code == "limit"


PIECES = [
    *["a", "b", "x", "g", "t", "H", '"u"', '"one"', "1", "0", "2.5", "-", "+", "*", "/", "^", "<"],
    *["==", "(", ")", "[", "]", "{", "}", ",", ":", " if ", " else ", " and ", " in ", " not "],
    *["exp(", "max(", "mean(", "lag(", "argmax(", "linear(", "Normal(", "sd=", "é", "'", "\\"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(texts, st.sampled_from(["define", "prior", "sampling_model", "report"]))
def test_any_expression_gives_a_result_or_a_located_error(text, section):
    places = dict.fromkeys(["define", "prior", "sampling_model", "report"], "1") | {section: text}
    result = outcome(
        f"define:\n  t: {{u: 1, v: 2}}\n  d: |\n    {places['define']}\n"
        f"prior:\n  H: {{one: 0.5, two: 0.5}}\n  a: Normal(0, 1)\n  b: |\n    Normal({places['prior']}, 1)\n"
        f"sampling_model:\n  y: |\n    Normal(b + {places['sampling_model']}, 1)\n"
        "data: {y: [1, 2], x: [3, 4], g: [u, v]}\n"
        f"report:\n  probabilities:\n    e: |\n      {places['report']}\n"
    )
    assert all(error.code != "internal" and error.line for error in result.errors), result.errors


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(texts)
def test_shown_text_reads_back_the_same(text):
    try:
        with np.errstate(all="ignore"):
            shown = show(parse(text))
    except SpecError:
        return
    assert show(parse(shown)) == shown
