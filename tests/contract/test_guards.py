"""What is valid only for some records, rows or values of the unknowns."""

import numpy as np
import pytest
from scipy import integrate, special, stats

RATE = "prior: {b: 'Normal(0, 2)'}\nsampling_model: {y: Poisson(b * x)}\n"
TRACK = "[posterior.b.mean, log_evidence]"


def by_quadrature(x):
    """The mean and log evidence after a count of 2. Only a positive x truncates the prior."""

    def moment(k):
        def term(size):
            return size**k * stats.norm.pdf(size, 0, 2) * stats.poisson.pmf(2, size * abs(x))

        return integrate.quad(term, 0, 30)[0]

    return [np.sign(x) * moment(1) / moment(0), np.log(moment(0) * (2 if x > 0 else 1))]


@pytest.mark.parametrize("xs", [[-1, -2], [*range(-20, 0), *range(1, 21)]])
@pytest.mark.parametrize("is_swept", [False, True])
def test_each_record_infers_the_bound_that_its_own_data_implies(run, xs, is_swept):
    if is_swept:
        asked = f"data: {{y: 2, x: -1}}\nsensitivity: {{s: {{vary: {{x: {xs}}}, track: {TRACK}}}}}"
        records = run(RATE + asked)["sensitivity"]["s"]
    else:
        asked = f"data: {{y: {[2] * len(xs)}, x: {xs}}}\nfor_each: row\nreport: {{track: {TRACK}}}"
        records = run(RATE + asked)["records"]
    for x, record in zip(xs, records, strict=True):
        found = [record["posterior.b.mean"], record["log_evidence"]]
        assert found == pytest.approx(by_quadrature(x), abs=1e-6)


PICKED = "prior: {k: 'DiscreteUniform(0, 2)', a: 'Normal(0, 1)'}\ndata: {y: 2}\n"


@pytest.mark.parametrize(
    "definitions",
    [
        "m: [1, 3], w: 'a * m[k] if k > 0 else 0'",
        "m: [1, 3], v: 'a * m[k]', w: 'v if k > 0 else 0'",
        "m: [a, 3 * a], w: '0 if k == 0 else m[k]'",
        "w: 'a * (1 + 2 * log2(k)) if k else 0'",
    ],
)
def test_a_guard_keeps_a_definition_in_range(run, definitions):
    result = run(PICKED + f"define: {{{definitions}}}\nsampling_model: {{y: 'Normal(w, 1)'}}")
    slopes = np.array([0, 1, 3])
    chances = stats.norm.pdf(2, 0, np.hypot(1, slopes)) / 3
    mean = chances @ (2 * slopes**2 / (1 + slopes**2)) / chances.sum()
    assert result["posterior"]["w"]["mean"] == pytest.approx(mean, abs=1e-6)
    assert result["log_evidence"] == pytest.approx(np.log(chances.sum()), abs=1e-6)
    assert result["posterior"].get("v", {}).get("mean") is None


@pytest.mark.parametrize(
    ("more", "path"),
    [
        ("}", "define.v"),
        (", w: v + 1}", "define.w"),
        (", w: k >= 0 and k < 5 and v > 2}", "define.w"),
        ("}\nreport: {decisions: {d: {losses: {stay: v, go: 2}}}}", "report.decisions.d"),
        ("}\nreport: {joint: {j: [v, k]}}", "report.joint.j"),
        ("}\nreport: {probabilities: {e: {event: k > 1, given: v > 0}}}", "report.probabilities.e"),
    ],
)
def test_a_definition_is_refused_where_no_guard_keeps_it_in_range(run, more, path):
    spec = "prior: {k: 'DiscreteUniform(0, 2)'}\ndefine: {m: [1, 3], v: 'm[k]'" + more
    (found,) = run(spec, "error")["errors"]
    assert (found["path"], "give 0, which" in found["message"]) == (path, True)


@pytest.mark.parametrize(
    "model", ["'Poisson(m[s])'", "{given: s, cases: {1: Poisson(1), 2: Poisson(3)}}"]
)
def test_a_row_with_no_outcome_needs_no_element(run, model):
    spec = f"""
prior: {{k: Bernoulli(0.5)}}
define: {{m: [1, 3], s: x + k}}
sampling_model: {{y: {model}}}
"""
    evidence = special.logsumexp(stats.poisson.logpmf(2, [1, 3]), b=0.5)
    assert run(spec + "data: {y: [2, null], x: [1, 5]}")["log_evidence"] == pytest.approx(evidence)
    assert run(spec + "data: {y: [2, 2], x: [1, 5]}", "error")["errors"][0]["line"] == 3
    grouped = "data: {y: [2, null, 2, 2], x: [1, 5, 1, 5], g: [a, a, b, b]}\nfor_each: g"
    first, second = run(spec + grouped, "error")["records"]
    assert (first["log_evidence"], second["status"]) == (pytest.approx(evidence), "error")
