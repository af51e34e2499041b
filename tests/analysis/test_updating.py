import json

import numpy as np
import polars as pl
import pytest

from bayesspec import solve
from bayesspec.batch.tables import table_bytes

PER = {"parameter_space": {"p": {"per": "g"}}}
ROBUST = "Mixture([0.7, 0.3], [Beta(12, 8), Beta(1, 1)])"
MODELS = {
    "beta": ("Beta(2, 3)", "Binomial(3, p)", {}),
    "gamma": ("Gamma(2, rate=1)", "Poisson(p)", {}),
    "normal": ("Normal(0, 3)", "Normal(p, 2)", {}),
    "variance": ("InverseGamma(2, 3)", "Normal(1, variance=p)", {}),
    "pareto": ("Pareto(shape=2, minimum=1)", "Uniform(-0, p)", {}),
    "mixture": (ROBUST, "Binomial(3, p)", {}),
    "truncated": ("Truncated(Beta(2, 2), lower=0.4)", "Binomial(3, p)", {}),
    "spike": ("Mixture([0.5, 0.5], [Fixed(0.5), Beta(1, 1)])", "Binomial(3, p)", {}),
    "numbers": ({"0.3": 0.2, "0.5": 0.5, "0.8": 0.3}, "Binomial(3, p)", {}),
    "labels": ({"low": 0.4, "high": 0.6}, "Poisson(1 if p == 'low' else 2)", {}),
    "dirichlet": ("Dirichlet({0: 1, 1: 2, 2: 1, 3: 0.5})", "Categorical(p)", {}),
    "per": ("Beta(2, 3)", "Binomial(3, p[g])", PER),
    "per mixture": (ROBUST, "Binomial(3, p[g])", PER),
}


def save(spec, path, table_format="jsonl"):
    result = solve(spec)
    assert result.errors == []
    path.write_text(result.to_json())
    for name, table in result.side_tables.items():
        path.with_suffix(f".{name}.{table_format}").write_bytes(table_bytes(table, table_format))
    return result


def days(seed, groups=("a", 'b "x", y', "007")):
    rng = np.random.default_rng(seed)
    keys = [rng.permutation(list(groups) * 2).tolist() for _ in range(3)]
    return [
        {"g": g, "y": rng.integers(0, 4, len(g)).tolist(), "day": [k] * len(g)}
        for k, g in enumerate(keys)
    ]


def stacked(parts):
    return {name: [cell for part in parts for cell in part[name]] for name in parts[0]}


def spec_of(model, data, prior=None, **rest):
    own, outcome, extra = MODELS[model]
    return {
        "prior": {"p": prior or own},
        "sampling_model": {"y": outcome},
        "data": data,
        **extra,
        **rest,
    }


def in_steps(model, parts, folder, table_format="jsonl", **rest):
    results, prior = [], None
    for k, part in enumerate(parts):
        results.append(
            save(spec_of(model, part, prior, **rest), folder / f"{k}.json", table_format)
        )
        prior = f"Posterior('{folder / f'{k}.json'}', p)"
    return results


def numbers(result):
    found = {}
    for name, own in result.posterior.items():
        fields = own.probabilities or {
            key: getattr(own, key) for key in ("mean", "sd", "lower", "upper")
        }
        found |= {(name, key): value for key, value in fields.items()}
    return found


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("model", MODELS)
def test_in_steps_equals_at_once(model, seed, tmp_path):
    parts = days(seed)
    steps = in_steps(model, parts, tmp_path)
    whole = solve(spec_of(model, stacked(parts), report={"updates": "day"}))
    assert numbers(steps[-1]) == pytest.approx(numbers(whole), rel=1e-8)
    evidences = np.cumsum([step.log_evidence for step in steps])
    assert [record["log_evidence"] for record in whole.updates] == pytest.approx(evidences)
    for step, record in zip(steps, whole.updates, strict=True):
        for (name, key), value in numbers(step).items():
            path = f"posterior.{name}.{key}"
            if path in record or model == "labels":
                assert record.get(
                    path, record.get(f"posterior.p.probabilities[{key}]")
                ) == pytest.approx(value)


@pytest.mark.parametrize("model", [name for name in MODELS if "per" not in name])
def test_records_match_by_key(model, tmp_path):
    parts = days(3)
    table_format = {"beta": "csv", "gamma": "parquet"}.get(model, "jsonl")
    steps = in_steps(model, parts, tmp_path, table_format, for_each="g")[-1].side_tables["rows"]
    whole = solve(spec_of(model, stacked(parts), for_each="g")).side_tables["rows"]
    assert set(steps["status"]) == {"ok"}
    found, wanted = (
        own.sort("input.g").select(r"^posterior\.p[^.]*\.(mean|sd|prob.*)$")
        for own in (steps, whole)
    )
    assert found.to_numpy() == pytest.approx(wanted.to_numpy(), rel=1e-8)


@pytest.mark.parametrize(("model", "rest"), [("beta", {"for_each": "g"}), ("per", {})])
def test_thousands_of_keys(model, rest, tmp_path):
    parts = days(4, [f"k{k}" for k in range(3000)])[:2]
    table = pl.DataFrame(
        in_steps(model, parts, tmp_path, **rest)[-1].side_tables["rows" if rest else "p"]
    )
    key, mean = ("input.g", "posterior.p.mean") if rest else ("level", "mean")
    totals = pl.DataFrame(stacked(parts)).group_by("g").sum().sort("g")["y"].to_numpy()
    assert table.sort(key)[mean].to_numpy() == pytest.approx((2 + totals) / 17, rel=1e-10)


def test_a_new_key_fails_only_its_own_record(tmp_path):
    parts = [{"g": ["a", "b"], "y": [1, 2]}, {"g": ["new", "a"], "y": [0, 3]}]
    last = in_steps("beta", parts, tmp_path, for_each="g")[-1]
    rows = last.side_tables["rows"]
    assert list(rows["status"]) == ["error", "ok"]
    assert "0.json" in rows["message"][0]
    assert rows["posterior.p.mean"][1] == pytest.approx(6 / 11)
    assert "not_carried" in {warning.code for warning in last.warnings}


def test_a_level_with_no_rows_today_keeps_its_posterior(tmp_path):
    parts = [{"g": ["a", "b"], "y": [1, 2]}, {"g": ["b"], "y": [0]}, {"g": ["a"], "y": [3]}]
    last = in_steps("per", parts, tmp_path)[-1]
    assert [own.mean for own in last.posterior.values()] == pytest.approx([6 / 11, 4 / 11])
    assert last.warnings == []


def test_the_same_data_warns_and_the_prior_is_echoed(tmp_path):
    last = in_steps("beta", [{"y": [3, 1]}] * 2, tmp_path)[-1]
    assert [warning.code for warning in last.warnings] == ["same_data"]
    assert last.model.prior["p"] == f"Posterior('{tmp_path / '0.json'}', p) = Beta(a=6, b=5)"


def test_an_earlier_posterior_within_a_mixture(tmp_path):
    save(spec_of("beta", {"y": [3, 1]}), tmp_path / "a.json")
    result = solve(
        {"prior": {"q": f"Mixture([0.8, 0.2], [Posterior('{tmp_path}/a.json', p), Beta(1, 1)])"}}
    )
    assert result.posterior["q"].mean == pytest.approx(0.8 * 6 / 11 + 0.1)


@pytest.mark.parametrize(
    ("prior", "outcome", "space"),
    [
        ({"m": "Normal(0, 1)"}, "Cauchy(m, 1)", {}),
        ({"m": "Flat()", "v": "InverseGamma(1, 1)"}, "Normal(m, variance=v)", {}),
        ({"a": "Normal(0, 1)", "b": "Normal(0, 1)"}, "Normal(a + b * x, 1)", {}),
        ({"b": "Normal(0, 1)"}, "Normal(linear(b), 1)", {"b": {"predictors": ["x", "x**2"]}}),
        ({"a": "Bernoulli(0.5)", "b": "Bernoulli(0.5)"}, "Normal(a + b, 1)", {}),
    ],
)
def test_nothing_is_lost_silently(prior, outcome, space, tmp_path):
    spec = {
        "sampling_model": {"y": outcome},
        "data": {"y": [1, 2, 4], "x": [1, 2, 3]},
        "parameter_space": space,
    }
    save(spec | {"prior": prior}, tmp_path / "a.json")
    later = {name: f"Posterior('{tmp_path}/a.json', {name})" for name in prior}
    (mistake,) = solve(spec | {"prior": later}).errors
    assert mistake.code == "unsupported"
    assert "stacks" in mistake.hint


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('Posterior("none.json", p)', "no result"),
        ('Posterior("junk.json", p)', "not a result"),
        ('Posterior("a.json", pp)', "did you mean p?"),
        ("Posterior(a, p)", "in quotes"),
    ],
)
def test_mistakes_are_located(call, words, tmp_path):
    save(spec_of("beta", {"y": 1}), tmp_path / "a.json")
    (tmp_path / "junk.json").write_text(json.dumps([1]))
    (tmp_path / "b.yaml").write_text(f"prior:\n  p: {call}\n")
    (mistake,) = solve(tmp_path / "b.yaml").errors
    assert (mistake.code, mistake.line) == ("spec", 2)
    assert words in mistake.message


def test_a_spec_cannot_read_its_own_result(tmp_path):
    save(spec_of("beta", {"y": 1}), tmp_path / "a.json")
    (tmp_path / "a.yaml").write_text('prior:\n  p: Posterior("a.json", p)\n')
    save(tmp_path / "a.yaml", tmp_path / "a.json")
    assert "own result" in solve(tmp_path / "a.yaml").errors[0].message


@pytest.mark.parametrize("upper", [500, 2500])
def test_probabilities_too_small_to_save_never_give_a_wrong_answer(tmp_path, upper):
    def day(prior, y):
        return {"prior": {"N": prior}, "sampling_model": {"y": "Normal(N, 1)"}, "data": {"y": y}}

    save(day(f"DiscreteUniform(1, {upper})", 300), tmp_path / "old.json")
    carried = f'Posterior("{tmp_path / "old.json"}")'
    assert solve(day(carried, 302)).posterior["N"].mean == pytest.approx(301, rel=1e-12)
    (refusal,) = solve(day(carried, 400)).errors  # the answer, 350, had a probability of e^-1250
    assert refusal.code == "unsupported" and "stacks the files" in refusal.hint


def test_a_label_saved_as_zero_fails_only_the_record_that_revives_it(tmp_path):
    def day(prior, y):
        model = {"y": "Normal(H == 'b', 0.02)"}
        data = {"g": ["u", "v"], "y": y}
        return {"prior": {"H": prior}, "sampling_model": model, "data": data, "for_each": "g"}

    save(day({"a": 0.5, "b": 0.5}, [0, 0]), tmp_path / "old.json")
    rows = solve(day(f'Posterior("{tmp_path / "old.json"}")', [0, 2])).side_tables["rows"]
    assert rows["status"].to_list() == ["ok", "error"]


@pytest.mark.parametrize("model", ["Binomial(n, p)", "Poisson(n * p)"])
def test_a_component_saved_with_no_weight_is_not_lost_silently(tmp_path, model):
    first = "Mixture([0.5, 0.5], [Fixed(0.1), Beta(5000, 5000)])"
    spec = {"prior": {"p": first}, "sampling_model": {"y": "Binomial(n, p)"}}
    save(spec | {"data": {"n": 5000, "y": 2500}}, tmp_path / "old.json")
    spec = {"prior": {"p": f'Posterior("{tmp_path / "old.json"}")'}, "sampling_model": {"y": model}}
    assert solve(spec, {"n": 500_000, "y": 250_000}).status == "ok"
    assert solve(spec, {"n": 500_000, "y": 50_000}).errors[0].code == "unsupported"
