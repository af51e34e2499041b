import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesspec.errors import Problem, SpecError
from bayesspec.spec import limits, parse_spec, render

PRIOR = "prior:\n  theta: Beta(2, 20)\n"
TABLE = PRIOR + "sensitivity:\n  s: "
ALIASES = "a0: &a0 [1, 1]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40)
)
ALIAS_CHAIN = "a0: &a0 [1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 200))

MISTAKES = [
    ("", "spec", 1, "empty"),
    ("- a", "spec", 1, "mapping"),
    ("name: x", "spec", 1, "needs the key prior"),
    ("priors: {a: b}", "spec", 1, "did you mean prior?"),
    ("prior:\n  theta:\n", "spec", 2, "prior.theta is empty"),
    ("prior:\n  theta:Beta(1, 1)", "spec", 2, "space after the colon"),
    ("prior:\n  x: {given: a, case: {b: c}}", "spec", 2, "did you mean cases?"),
    ("prior:\n  x:\n    given: [a, b]\n    cases: {u: Fixed(1)}", "spec", 4, "nested once"),
    (PRIOR + "  theta: Beta(1, 1)", "yaml", 3, "first appears on line 2"),
    ("prior:\n\ttheta: x", "yaml", 2, "tab"),
    ("prior:\n  a: b\n  c:\xa0d\n  e: f", "yaml", 3, "no-break space"),
    ("prior:\n    a: b\n  c: d", "yaml", 3, "indent"),
    ("prior: {theta: Beta(2, 20)}", "yaml", 1, '"Beta(2, 20)"'),
    ("prior: {y: Normal(mu[g], 1), z: b}", "yaml", 1, '"Normal(mu[g], 1)"'),
    (PRIOR + "define: {d: t[A] - t[B]}", "yaml", 3, '"t[A] - t[B]"'),
    ('prior:\n  k: Categorical({"a": 1})', "yaml", 2, """'Categorical({"a": 1})'"""),
    (PRIOR + "data: {n: 1,000}", "yaml", 3, "key with no value"),
    (PRIOR + "data: {n: [1, 2\nname: x", "yaml", 3, "[ is not closed"),
    (PRIOR + "name: 'x\n", "yaml", 3, "quote is not closed"),
    (PRIOR + "---\n" + PRIOR, "yaml", 4, "second document"),
    (PRIOR + "name: !!python/name:x y", "yaml", 3, "tag"),
    (PRIOR + "name: a\x00", "yaml", 3, "U+0000"),
    (PRIOR.encode() + b"name: Z\xfcrich", "yaml", 3, "UTF-8"),
    ("prior: &a {x: *a}", "yaml", 1, "its own anchor"),
    ("prior: {a: &wide x, b: *wid}", "yaml", 1, "did you mean wide?"),
    ("prior: {a: &x b, c: &x d}", "yaml", 1, "&x is repeated"),
    (PRIOR + "report: {level: 95}", "spec", 3, "must be below 1, not 95"),
    (PRIOR + "solver: {name: gird}", "spec", 3, "did you mean grid?"),
    (PRIOR + "sample_space: {y: {per: g}}", "spec", 3, "parameter_space"),
    (PRIOR + "sample_space: {y: {values: [a, a]}}", "spec", 3, "lists a twice"),
    (PRIOR + "report: {decisions: {d: {action: q, loss: q}}}", "spec", 3, "between"),
    (PRIOR + "report: {probabilities: {p: {event: a, after: b}}}", "spec", 3, "exceeds"),
    (PRIOR + "data: {file: a.csv, mising: drop}", "spec", 3, "did you mean missing?"),
    (PRIOR + "for_each: row\nsensitivity: auto", "spec", 3, "sensitivity"),
    (PRIOR + "for_each: row\nreport: {updates: row}", "spec", 3, "updates"),
    (TABLE + "{track: [a]}", "spec", 4, "exactly one"),
    (TABLE + "{vary: {a: {from: 0, to: 1, steps: 3, log: true}}}", "spec", 4, "above 0"),
    (TABLE + "{vary: {a: {from: 0, to: 1, steps: 1e6}, b: [1, 2]}}", "limit", 4, "1,000,000"),
    ("a: " + "[" * 100_000, "limit", 1, "nested"),
    ("- " * 100_000, "limit", 1, "nested"),
    (ALIASES, "limit", 19, "2,000,000"),
    (ALIAS_CHAIN, "limit", 99, "nested"),
]


def problems_in(text):
    with pytest.raises(SpecError) as caught:
        parse_spec(text, "test.yaml")
    return caught.value.problems


@pytest.mark.parametrize(("text", "code", "line", "words"), MISTAKES, ids=[m[3] for m in MISTAKES])
def test_a_mistake_has_its_code_line_and_cause(text, code, line, words):
    (problem,) = problems_in(text)
    assert (problem.code, problem.file, problem.line) == (code, "test.yaml", line)
    assert words in f"{problem.message} {problem.hint}"


def test_an_oversized_spec_is_refused():
    assert problems_in(b"#" * (limits.MAX_BYTES + 1))[0].code == "limit"


def test_independent_mistakes_come_together_in_order():
    text = "nmae: x\n" + PRIOR + "  theta: y\nsolver: {seed: x}\nreport: {level: 2}"
    assert [problem.line for problem in problems_in(text)] == [1, 4, 5, 6]


@pytest.mark.parametrize(
    ("path", "fragment", "place"),
    [
        (("prior", "theta"), None, (2, 10)),
        (("prior", "theta"), "a", (2, 15)),
        (("prior", "theta"), "absent", (2, 10)),
        (("prior", "theta"), "theta", (2, 3)),
        (("prior", "absent", 3), None, (1, 1)),
        (("sampling_model", "y"), "theta", (6, 5)),
        (("data", 0, "y", 1), None, (7, 15)),
    ],
)
def test_a_path_leads_to_its_place(path, fragment, place):
    text = """prior:
  theta: Beta(a, 2)
sampling_model:
  y: >
    Binomial(n,
    theta)
data: {y: [1, 2]}
"""
    located = parse_spec(text, "a.yaml").locate(Problem("spec", "wrong", path, fragment=fragment))
    assert (located.line, located.column) == place


def test_a_problem_in_a_data_file_stays_there():
    problem = Problem("data", "wrong", ("prior",), file="a.csv")
    assert parse_spec(PRIOR, "a.yaml").locate(problem) == problem


def test_rendering():
    problem = Problem("spec", "too strong", ("prior", "theta"), "try 2", "20")
    assert render(parse_spec(PRIOR, "a.yaml").locate(problem)).splitlines() == [
        "a.yaml:2:18: too strong",
        "  2 |   theta: Beta(2, 20)",
        "    |                  ^^",
        "  try 2",
    ]


PIECES = [*"{}[](),:-?#|>'\"%\\\t\r\n\ufeff\x85θ", ": ", "- ", "\n  ", "&a ", "*a", "<<: ", "---\n"]
KEYS = "prior data report sensitivity given cases vary power from file predict at between tipping"
WORDS = st.sampled_from([*KEYS.split(), "null", "1e999", "-1", "x", "true", "''"])
STRUCTURES = st.recursive(
    WORDS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda entries: "{" + ", ".join(f"{k}: {v}" for k, v in entries.items()) + "}"
        )
    ),
    max_leaves=8,
)
SOUPS = st.lists(st.sampled_from(PIECES) | WORDS, max_size=20).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text() | st.binary() | SOUPS | SOUPS.map(PRIOR.__add__) | STRUCTURES)
def test_any_text_gives_a_document_or_located_errors(text):
    try:
        assert parse_spec(text, "any.yaml").spec.prior
    except SpecError as failure:
        assert failure.problems
        for problem in failure.problems:
            assert render(problem).startswith(f"any.yaml:{problem.line:d}:{problem.column:d}: ")
