"""Specs that could be given a plausible number, and must be refused at the right line instead."""

import numpy as np
import pytest

from bayesspec.api import load_job
from bayesspec.spec import load_spec

MEAN = "prior:\n  mu: Normal(0, 1)\nsampling_model:\n  y: {}\ndata: {}"
TWO = "prior:\n  x: {}\n  z: {}"
SPACE = "prior:\n  k: {}\nparameter_space:\n  k: {}"


@pytest.mark.parametrize(
    ("spec", "line", "says"),
    [
        (TWO.format("Normal(0, 1)", "Normal(0, x + 1)"), 3, "sd must be positive"),
        (TWO.format("Normal(0, 1)", "Uniform(0, x)"), 3, "lower must be less than upper"),
        (TWO.format("DiscreteUniform(0, 3)", "Gamma(x, rate=1)"), 3, "shape must be positive"),
        (TWO.format("Gamma(2, rate=1)", "Binomial(x, 0.5)"), 3, "prior on counts"),
        (TWO.format("Beta(2, 2)", "Beta(mean=x, sd=0.4)"), 3, "some values of x"),
        (TWO.format("Normal(5, 1)", "Gamma(2 * x, rate=1)"), 3, "shape must be positive"),
        (TWO.format("Poisson(1)", "Binomial(8 - x, 0.5)"), 3, "some values of x"),
        (MEAN.format("Normal(mu, 1)", "{y: 2}").replace("Normal(0, 1)", "Flat()\n  z: Normal(0, mu - 1)"), 3, "sd must be positive"),
        (MEAN.format("Censored(Normal(mu, 1), right=1, until=3)", "{y: 2}"), 5, "has no `until`"),
        (MEAN.format("Normal(mu, 1)", "[{y: [1, 2]}, {g: [a, b]}]\nreport: {updates: g}"), 6, "nothing would change"),
        (MEAN.format("Normal(mu, 1)", "[{y: [1, 2]}, {g: [a, b]}]\nfor_each: g"), 6, "never joined"),
        (MEAN.format("Normal(mu * x, 1)", "[{y: [1, 2]}, {x: [3, 4]}]\nfor_each: row"), 4, "x is in another source"),
        (MEAN.format("Normal(mu, 1)", "{y: 1}\nreport: {track: [frequentist.mu.mel]}"), 6, "frequentist.mu.mle"),
        ("prior:\n  H: {a: 0.2, b: 0.3, c: 0.5}\nsensitivity: {v: {vary: {H.a: [0.1], H.b: [0.6]}}}", 3, "only one can vary"),
        ("prior:\n  prior: Bernoulli(0.5)\n  b: Bernoulli(0.5)\nreport: {joint: {j: [prior, b]}}", 4, "names a field"),
        (MEAN.format("Normal(mu, 1)", "{y: [null], g: [a, b]}\nfor_each: g"), 6, "for_each has 2 rows"),
        ("prior:\n  H: {a: q, b: 1 - q}\ndata: {q: 1.25}", 2, "between 0 and 1, but is 1.25"),
        (TWO.format("Beta(2, 2)", "{a: x, b: x}"), 3, "sum to 1"),
        (TWO.format("Bernoulli(0.5)", "{given: x, cases: {0: Fixed(1), 1: Fixed(2), 1.0: Fixed(3)}}"), 3, "two ways"),
        (MEAN.format("Binomial(exp(mu), 0.5)", "{y: 1}"), 4, "whole number"),
        (MEAN.format("Normal(mu + y, 1)", "{y: 1}"), 4, "depends on itself"),
        (MEAN.format("Normal(m, 1)", "{y: 1}\ndefine: {m: mu + y}"), 6, "depends on itself"),
        (MEAN.format("GPrior(g=1, inclusion=0.5)", "{y: 1}"), 4, "prior for coefficients"),
        (MEAN.format("Flat()", "{y: 1}"), 4, "must be proper"),
        (MEAN.format("Normal(mu * mean(log(x)), 1)", "{y: [1, 2], x: [3, -1]}"), 4, "not a number in row 2"),
        (MEAN.format("Normal(mu * lag(y, 1), 1)", "{y: [1, null, 3]}"), 5, "y is empty in row 2"),
        (MEAN.format("Censored(Normal(mu, 1), right=c, left=c)", "{y: [1, 2], c: [0, 1]}"), 4, "the left in row 2"),
        (MEAN.format("Normal(mu * t, 1)", "{y: [1, 2]}\ndefine: {t: [1, 2]}\nfor_each: row"), 4, "for_each"),
        (MEAN.format("Normal(mu * x, 1)", "{y: 1, x: null}"), 4, "x is null"),
        (MEAN.format("Normal(Normal(mu, 1), 1)", "{y: 1}"), 4, "name of its own"),
        (MEAN.format("Normal(2mu, 1e3)", "{y: 1}"), 4, "multiply with *"),
        (MEAN.format("Normal(ln(mu), 1)", "{y: 1}"), 4, "write log(x)"),
        (MEAN.format("Bernoulli(mu => 0)", "{y: 1}"), 4, "write >="),
        (MEAN.format("Normal(mu, 1)", "{y: 1}\ndefine: {a: 'mu if mu > 0 else \"no\"'}"), 6, "label"),
        (SPACE.format("{a: 0.5, b: 0.5}", "{lower: 1}"), 4, "takes labels"),
        (SPACE.format("Beta(1, 1)", "{values: [2, 3]}"), 2, "none of the `values`"),
        (SPACE.format("Normal(0, 1)", "{lower: inf}"), 4, "inf"),
    ],
)  # fmt: skip
def test_a_refusal(run, spec, line, says):
    (problem,) = run(spec, "error")["errors"]
    assert says in f"{problem['message']} {problem.get('hint')}"
    assert (problem["line"], problem["code"] in ("spec", "data")) == (line, True)


@pytest.mark.parametrize(
    "spec",
    [
        TWO.format("Gamma(0.001, rate=0.001)", "Uniform(1, 1 + x)"),  # half the draws round to 0
        TWO.format("Beta(2, 2)", "Bernoulli(4 * x * (1 - x))"),
        TWO.format("Poisson(2)", "{given: some, cases: {0: Fixed(0), 1: 'Gamma(x, rate=1)'}}") + "\ndefine: {some: x > 0}",
        TWO.format("Poisson(2)", "Binomial(w - x, 0.5)") + "\n  w: DiscreteUniform(0, 4)\nparameter_space: {w: {lower: x}}",
        MEAN.format("Normal(mu * (x if known else 1), 1)", "{y: [1, 2], x: [1, null], known: [1, 0]}"),
        MEAN.format("Normal(mu * lag(x, 1), 1)", "{y: [1, 2], x: [1, null]}"),
        MEAN.format("Binomial(n, inv_logit(mu))", "{n: 100, share: 0.07}\ndefine: {y: n * share}"),
    ],
)  # fmt: skip
def test_what_only_looks_like_a_mistake(tmp_path, spec):
    (tmp_path / "spec.yaml").write_text(spec)
    with np.errstate(all="ignore"):
        assert load_job(load_spec(tmp_path / "spec.yaml")).bound().unknowns


@pytest.mark.parametrize(
    ("spec", "lines"),
    [
        ("prior:\n  a: Normal(0, -1)\n  b: Beta(0, 1)\n  c: Gama(1, 2)", [2, 3, 4]),
        ("prior:\n  a: Normal(0, -1)\n  b: Beta(1, 1)\nsampling_model:\n  y: Poisson(b)\n  z: Bernoulli(b)\ndata:\n  y: -1\n  z: 2", [2, 8, 9]),
    ],
)  # fmt: skip
def test_independent_mistakes_come_in_one_run(run, spec, lines):
    assert sorted(problem["line"] for problem in run(spec, "error")["errors"]) == lines


PICKING = "define: {s: a + b, t: [0.1, 0.5]}\nprior: {a: Bernoulli(0.5), b: Bernoulli(0.5)}\n"


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ("sampling_model: {y: {given: s, cases: {0: Poisson(1), 1: Poisson(2)}}}", "give 2, which"),
        ("sampling_model: {y: {given: s, cases: {0: {u: 1}, 1: {u: 1}}}}", "give 2, which"),
        ("sampling_model: {y: 'Poisson(t[s])'}\ndata: {y: 1}", "give 0, which"),
        ("report: {probabilities: {e: 't[s] > 0.3'}}", "give 0, which"),
        ("report: {probabilities: {e: s == 1 or 2}}", "always true"),
        ("sampling_model: {y: 'Poisson(t[s] if s else 1)'}\ndata: {y: [1, 2]}", None),
        ("report: {probabilities: {e: 's > 0 and t[s] > 0.3'}}", None),
    ],
)
def test_every_computed_position_that_is_used_must_exist(run, more, says):
    errors = run(PICKING + more, "error" if says else "ok")["errors"]
    assert [(says in own["message"], own["line"]) for own in errors] == [(True, 3)] * bool(says)


def test_a_position_from_a_draw_that_rounds_to_its_end(run):
    run("define: {t: [1, 2], x: 't[1 + floor(2 * u)]'}\nprior: {u: 'Beta(0.5, 0.5)'}")


def test_a_lagged_outcome_that_is_no_number_is_not_taken_for_missing(run):
    spec = MEAN.format("Normal(mu, 1)", "{x: [1, 2, -1, 3]}\ndefine: {y: 'log(x / lag(x, 1))'}")
    assert "not a number in row 3" in run(spec, "error")["errors"][0]["message"]
