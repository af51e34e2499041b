import json
import os
from pathlib import Path

import pytest
from batch.running import MODEL, OUT, coin, each, outputs, records, result, run, write

import bayesspec
from bayesspec.batch import manifest, workers
from bayesspec.batch.options import Refused


def later(name, source):
    prior = f'prior:\n  theta: Posterior("../out/{source}.json", theta)\n'
    write(name, prior + "sampling_model:\n  y: Binomial(n, theta)\ndata: {n: 10, y: 1}\n")


def skipped(**options):
    return {name for name, outcome in run(**options).items() if outcome.skipped}


def test_a_bad_spec_writes_its_error_and_stops_no_other():
    coin("specs/deep/good.yml")
    write("specs/bad.yaml", "prior: [")
    write("specs/.hidden/other.yaml", "on: push")
    run()
    assert result("deep/good")["posterior"]["theta"]["mean"] == pytest.approx(5 / 42)
    assert result("bad")["errors"][0]["code"] == "yaml"
    assert result("_batch")["counts"] == {"ok": 1, "inaccurate": 0, "error": 1}
    assert set(outputs()) == {"bad.json", "deep/good.json"}


def test_only_what_changed_is_solved_again(monkeypatch):
    coin("specs/a.yaml")
    each("n,y\n10,1\n")
    assert skipped() == set()
    assert skipped() == {"a", "each"}
    assert skipped(force=True) == set()
    write("specs/each.csv", "n,y\n10,2\n")
    assert skipped() == {"a"}
    coin("specs/a.yaml", y=4)
    assert skipped() == {"each"}
    assert skipped(values={"theta.a": "3"}) == set()
    assert skipped() == set()
    monkeypatch.setattr(manifest, "__version__", "99")
    assert skipped() == set()


def test_a_new_file_under_a_glob_is_a_change():
    write("specs/a.yaml", f"{MODEL}data: day*.csv\n")
    write("specs/day1.csv", "n,y\n10,1\n")
    run()
    write("specs/day2.csv", "n,y\n10,1\n")
    assert skipped() == set()
    assert result("a")["data"]["y"]["observed"] == 2


@pytest.mark.parametrize("name", ["each.json", "each.rows.jsonl", "_batch.json"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 20)])
def test_an_output_that_is_not_whole_is_written_again(name, harm):
    each("n,y\n10,1\n")
    run()
    whole = outputs()
    harm(OUT / name)
    assert skipped() == set()
    assert outputs() == whole


def test_a_run_of_some_specs_forgets_none_of_the_others():
    coin("specs/a.yaml")
    coin("specs/b.yaml")
    run()
    run("specs/a.yaml")
    assert [own["result"] for own in result("_batch")["specs"]] == ["a.json"]
    assert skipped() == {"a", "b"}


def test_a_skipped_spec_keeps_its_status():
    each("n,y\n10,11\n")
    run()
    outcome = run()["each"]
    assert (outcome.skipped, outcome.status) == (True, "error")


def test_a_producer_goes_first_and_its_change_reaches_the_consumer():
    later("specs/a.yaml", "z")
    coin("specs/z.yaml", y=3)
    run()
    assert result("a")["posterior"]["theta"]["mean"] == pytest.approx(6 / 52)
    assert skipped() == {"a", "z"}
    coin("specs/z.yaml", y=5)
    assert skipped() == set()
    assert result("a")["posterior"]["theta"]["mean"] == pytest.approx(8 / 52)


CLASHES = {
    "reads its own output": lambda: later("specs/a.yaml", "a"),
    "each other's results": lambda: (later("specs/a.yaml", "b"), later("specs/b.yaml", "a")),
    "would both write": lambda: (coin("specs/a.yaml"), coin("specs/a.yml")),
    "the manifest and": lambda: coin("specs/_batch.yaml"),
    "would overwrite": lambda: write("specs/a.yaml", f"{MODEL}data: ../out/a.json\n"),
}


@pytest.mark.parametrize("words", CLASHES)
def test_clashes_are_refused_before_anything_is_written(words):
    coin("specs/0.yaml")
    write("out/a.json", '[{"n": 1, "y": 1}]')
    CLASHES[words]()
    with pytest.raises(Refused, match=words):
        run()
    assert outputs() == {"a.json": b'[{"n": 1, "y": 1}]'}


def test_a_link_does_not_hide_that_an_output_is_an_input():
    write("specs/a.json", json.dumps({"prior": {"theta": "Beta(1, 1)"}}))
    OUT.symlink_to("specs")
    with pytest.raises(Refused, match="is a spec"):
        run("specs/a.json")


def test_side_files_go_with_the_result_that_listed_them():
    each("n,y\n10,1\n")
    run()
    assert result("each")["files"] == ["each.rows.jsonl"]
    run(table_format="csv")
    assert set(outputs()) == {"each.json", "each.rows.csv"}
    write("specs/each.yaml", "prior: [")
    run()
    assert set(outputs()) == {"each.json"}


def test_an_edited_result_cannot_have_other_files_removed():
    coin("specs/a.yaml")
    write("out/notes.rows.csv", "mine")
    write("out/a.json", json.dumps({"files": ["../specs/a.yaml", "notes.rows.csv"]}))
    run()
    assert Path("specs/a.yaml").exists() and (OUT / "notes.rows.csv").exists()


def test_a_per_parameter_has_a_file_of_its_own():
    spaces = "parameter_space: {theta: {per: arm}}\n"
    data = "data: {arm: [A, B], n: [20, 20], y: [3, 5]}\n"
    write("specs/a.yaml", spaces + MODEL.replace("n, theta", "n, theta[arm]") + data)
    run()
    means = {own["level"]: own["mean"] for own in records("a", "theta")}
    assert means == pytest.approx({"A": 5 / 42, "B": 7 / 42})
    run(table_format="csv")
    assert "distribution.a" in (OUT / "a.theta.csv").read_text().splitlines()[0].split(",")


def test_small_work_starts_no_pool(monkeypatch):
    monkeypatch.setattr(workers, "ProcessPool", lambda size: pytest.fail("a pool was started"))
    monkeypatch.setattr(workers, "PATIENCE", 120)
    for y in range(5):
        coin(f"specs/{y}.yaml", y)
    assert [own.status for own in run(jobs=4).values()] == ["ok"] * 5


def test_specs_that_share_a_prior_get_what_each_would_alone():
    extras = ["", "", "report: {level: 0.5}\n", "report: {quantiles: [0.1]}\n"] * 8
    for k, more in enumerate(extras):
        coin(f"specs/{k:02}.yaml", k % 5, more)
    run(jobs=1)
    for k in range(len(extras)):
        alone = bayesspec.solve(f"specs/{k:02}.yaml").to_dict()
        assert json.loads((OUT / f"{k:02}.json").read_text()) == alone
