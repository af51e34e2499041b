import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from batch.running import MODEL, OUT, each, outputs, records, result, run, write
from scipy import stats

import bayesspec
from bayesspec import api
from bayesspec.batch import entries, feed, streaming
from bayesspec.spec import load_spec
from bayesspec.studies.grouping import survey

RANDOM = np.random.default_rng(7)
N = RANDOM.integers(5, 50, 90)
Y, SHOP = RANDOM.binomial(N, 0.2), RANDOM.integers(0, 25, 90)
SALES = "shop,n,y\n" + "".join(f"s{s},{n},{y}\n" for s, n, y in zip(SHOP, N, Y, strict=True))


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    """Streamed, a few rows are as many chunks and piles as a long file."""
    if request.param == "streamed":
        monkeypatch.setattr(entries, "_MUCH_DATA", 0)
        monkeypatch.setattr(feed, "CHUNK_ROWS", 16)
        monkeypatch.setattr(feed, "_PILE_ROWS", 24)
        monkeypatch.setattr(streaming, "CHUNK_ROWS", 16)


pytestmark = pytest.mark.usefixtures("either_way")


def column(name):
    return [record[name] for record in records()]


def test_each_row_in_input_order():
    each(SALES)
    run()
    assert column("input.y") == Y.tolist()
    upper = stats.beta(2 + Y, 20 + N - Y).ppf(0.975)
    assert column("posterior.theta.upper") == pytest.approx(upper, rel=1e-9)
    assert result("each")["solver"]["method"] == "beta-binomial"
    assert result("each")["model"]["sample_space"]["y"] == {"type": "integer", "lower": 0}


def test_the_command_and_the_library_agree():
    each(SALES + "s1,4,5\n", "shop")
    run()
    solution = bayesspec.solve("specs/each.yaml")
    assert result("each") == solution.to_dict() | {"files": ["each.rows.jsonl"]}
    assert records() == solution.side_tables["rows"].to_dicts()


def test_scattered_groups_in_order_of_first_appearance():
    each(SALES, "shop")
    run()
    shops = list(dict.fromkeys(SHOP))
    assert column("input.shop") == [f"s{shop}" for shop in shops]
    means = [(2 + Y[own].sum()) / (22 + N[own].sum()) for own in np.equal.outer(shops, SHOP)]
    assert column("posterior.theta.mean") == pytest.approx(means)


LABELLED = """\
define: {a: {new: 1, old: 3}}
prior:
  theta: Beta(a[kind], 20)
sampling_model:
  y: Binomial(n, theta)
"""


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("new,10,many", '"many"'),
        ("new,10,11", "ends at 10"),
        ("new,,1", "empty"),
        ("nwe,10,1", "did you mean new"),
        (",10,1", "empty"),
    ],
)
@pytest.mark.parametrize("good_before", [0, 40])
def test_a_bad_row_fails_only_its_own_record(row, words, good_before):
    each("kind,n,y\n" + "old,10,2\n" * good_before + f"{row}\nnew,10,1\n", model=LABELLED)
    run()
    assert column("status") == ["ok"] * good_before + ["error", "ok"]
    assert column("posterior.theta.mean")[-2:] == [None, pytest.approx(2 / 31)]
    message = result("each")["warnings"][0]["message"]
    assert f"the first is row {good_before + 1}:" in message and words in message


def test_a_bad_cell_under_a_reduction_fails_only_its_group():
    model = "define: {centre: mean(x)}\nprior:\n  m: Normal(centre, 1)\n"
    model += "sampling_model:\n  y: Normal(m, 1)\n"
    each("g,x,y\n" + "a,1,3\n" * 20 + "b,oops,0\nc,2,4\nb,1,1\n,1,1\n", "g", model)
    run()
    assert column("status") == ["ok", "error", "ok", "error"]
    assert column("posterior.m.mean") == pytest.approx([61 / 21, None, 3, None])
    assert 'the first is g "b"' in result("each")["warnings"][0]["message"]


@pytest.mark.parametrize(("label", "status"), [("rare", "ok"), ("raer", "error")])
def test_a_quoted_label_is_looked_for_in_every_row(label, status):
    model = MODEL.replace("Beta(2, 20)", f'Beta(5 if kind == "{label}" else 2, 20)')
    each("kind,n,y\n" + "usual,10,1\n" * 50 + "rare,10,1\n", model=model)
    assert run()["each"].status == status
    if status == "ok":
        assert column("posterior.theta.mean")[-2:] == pytest.approx([3 / 32, 6 / 35])


def test_groups_with_their_own_levels_share_one_set_of_columns():
    model = "parameter_space: {theta: {per: arm}}\n" + MODEL.replace("n, theta", "n, theta[arm]")
    each("g,arm,n,y\n" + "".join(f"{g},{'AB'[g // 5]},10,1\n" for g in range(6)) * 3, "g", model)
    run()
    assert column("posterior.theta[B].mean") == pytest.approx([None] * 5 + [5 / 52])


def test_dropped_rows_are_counted():
    write("specs/each.csv", "n,y\n" + "10,1\n,1\n" * 20)
    write("specs/each.yaml", MODEL + "data: {file: each.csv, missing: drop}\nfor_each: row\n")
    run()
    assert result("each")["rows"] == {"ok": 20, "inaccurate": 0, "error": 0}
    assert result("each")["warnings"][0]["message"].endswith(": 20")


def test_other_data_replaces_inline_values():
    write("specs/each.yaml", MODEL + "data: {n: [1], y: [1]}\nfor_each: row\n")
    write("other.csv", SALES)
    run(data=Path("other.csv"))
    assert column("input.n") == N.tolist()


def test_a_ragged_row_far_down_leaves_no_table():
    each(SALES)
    run()
    each(SALES + "s1,4\n")
    run(table_format="parquet")
    assert result("each")["errors"][0]["code"] == "data"
    assert set(outputs()) == {"each.json"}


def test_parquet_has_one_type_for_a_column_whose_first_records_failed():
    model = MODEL + "report:\n  decisions:\n    act: {losses: {keep: theta, drop: 0.5}}\n"
    each("n,y\n" + "1,2\n" * 20 + "10,1\n", model=model)
    run(table_format="parquet")
    best = pl.read_parquet(OUT / "each.rows.parquet")["decisions.act.best"]
    assert best.to_list() == [None] * 20 + ["keep"]


def test_no_text_in_a_csv_is_a_formula():
    texts = ["=1+1", "+1+1", "@SUM(A1)", "-1+1", "a;=2", "-3", "plain"]
    each('"x;=cmd",n,y\n' + "".join(f'"{text}",10,1\n' for text in texts))
    run(table_format="csv")
    first = [row[0] for row in csv.reader((OUT / "each.rows.csv").read_text().splitlines())]
    assert first == [
        "input.x;'=cmd",
        "'=1+1",
        "'+1+1",
        "'@SUM(A1)",
        "'-1+1",
        "a;'=2",
        "-3",
        "plain",
    ]


def test_records_that_need_a_lattice_are_shared_out_in_small_chunks():
    two = 'prior: {a: "Cauchy(0, 1)", b: "Cauchy(0, 1)"}\n'
    each(SALES, model=two + 'sampling_model: {y: "Binomial(n, logit=a * b)"}\n')
    job = api.load_job(load_spec(Path("specs/each.yaml")))
    assert len(list(survey(job).chunks(job))) > 16


def test_a_definition_is_a_key():
    size = """define: {size: '"last" if shop == "z" else "large" if n > 30 else "small"'}\n"""
    each(SALES + "z,10,1\n", "size", MODEL + size)
    run()
    found = dict(zip(column("input.size"), column("posterior.theta.mean"), strict=True))
    groups = {"large": N > 30, "small": N <= 30}
    means = {key: (2 + Y[own].sum()) / (22 + N[own].sum()) for key, own in groups.items()}
    assert found == pytest.approx(means | {"last": 3 / 32})


def test_each_record_has_its_own_draws_and_curves():
    each("g,n,y\na,10,3\nb,10,11\nc,10,3\n", "g", MODEL + "report: {draws: 2000, curves: true}\n")
    run()
    draws = pl.DataFrame(records(table="draws"))
    a, c = (draws.filter(pl.col("input.g") == key)["theta"].to_numpy() for key in "ac")
    assert len(draws) == 4000 and abs(np.corrcoef(a, c)[0, 1]) < 0.1
    assert stats.kstest(c, stats.beta(5, 27).cdf).pvalue > 1e-3
    curves = pl.DataFrame(records(table="curves"))
    assert curves["posterior"].to_list() == pytest.approx(stats.beta(5, 27).pdf(curves["x"]))


def test_each_record_has_its_own_joint_table():
    model = (
        "prior: {A: Bernoulli(0.3), B: Bernoulli(0.5)}\nsampling_model: {y: Poisson(1 + A + B)}\n"
    )
    each("y\n1\n4\n", model=model + "report: {joint: {both: [A, B]}}\n")
    run()
    second = [own["posterior"] for own in records(table="joint") if own["input.row"] == 2]
    mass = np.array([0.7, 0.7, 0.3, 0.3]) * stats.poisson.pmf(4, [1, 2, 2, 3])
    assert second == pytest.approx(mass / mass.sum())
