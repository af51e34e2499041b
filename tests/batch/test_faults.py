"""Each test causes a fault in the real command, in processes of its own."""

import os
import signal
import sys
from pathlib import Path

import pytest
from batch.running import MODEL, OUT, coin, each, finish, outputs, result, run, start, wait_for

from bayesspec.batch.folder import open_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers inherit faults by fork")

# Makes the spec named 07 do something else before it is solved.
AT_ONE_SPEC = """
import os, pathlib, signal, time
from bayesspec import api
solve = api.solve_job
def faulty(document, job, *rest):
    if document.name == "07":
        {}
    return solve(document, job, *rest)
api.solve_job = faulty
"""
STALL = AT_ONE_SPEC.format("pathlib.Path('stalled').touch(); time.sleep(600)")


def many_specs(y):
    for k in range(30):
        coin(f"specs/{k:02}.yaml", y, f"description: number {k}\n")


def old_and_new(prepare):
    """The outputs of two versions of the specs. The folder is left with the old ones."""
    prepare(1)
    run()
    old = outputs()
    prepare(2)
    run(out=Path("new"))
    return old, outputs("new")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_whole_files_and_the_next_finishes(how):
    old, new = old_and_new(many_specs)
    process = start("--jobs", "2", before=STALL)
    wait_for(lambda: Path("stalled").exists() and (OUT / "29.json").read_bytes() == new["29.json"])
    # Ctrl-C reaches the whole group; kill -9 only the parent, whose workers must follow it.
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    status, _ = finish(process)  # returns once no worker holds the pipes
    assert status == (130 if how == signal.SIGINT else -9)
    assert all((OUT / name).read_bytes() in (old[name], new[name]) for name in old)
    assert (OUT / "07.json").read_bytes() == old["07.json"]
    outcomes = run()
    assert outputs() == new
    assert how == signal.SIGKILL or sum(own.skipped for own in outcomes.values()) >= 20


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_between_two_renames_leaves_no_side_file_that_contradicts(renames):
    old, new = old_and_new(lambda y: each(f"n,y\n10,{y}\n"))
    fault = f"""
import itertools, os
calls, rename = itertools.count(), os.replace
def faulty(source, target):
    if "each" in str(target) and next(calls) == {renames}:
        os.kill(os.getpid(), 9)
    rename(source, target)
os.replace = faulty
"""
    assert finish(start(before=fault))[0] == -9
    left = {name: own for name, own in outputs().items() if name.startswith("each")}
    assert "each.json" in left and left.items() <= (new if renames else old).items()
    run()
    assert outputs() == new


@pytest.mark.parametrize("table_format", ["jsonl", "parquet"])
def test_a_full_disk_keeps_the_old_files(table_format):
    each("n,y\n10,1\n")
    run(table_format=table_format)
    old = outputs()
    each("n,y\n" + "".join(f"{n},1\n" for n in range(1, 40_000)))
    coin("specs/small.yaml")
    # The system refuses each write past this size, as it does on a full disk.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    status, errors = finish(start("--jobs", "1", "--table-format", table_format, before=limit))
    assert status == 1 and "cannot write out/each.json" in errors
    assert outputs() == old | {"small.json": (OUT / "small.json").read_bytes()}
    assert [own.skipped for own in run(table_format=table_format).values()] == [False, True]
    assert result("each")["rows"]["ok"] == 39_999


def test_a_worker_that_dies_once_costs_nothing_and_jobs_changes_no_byte():
    many_specs(1)
    rows = "g,n,y\n" + "".join(f"{k % 9},{k + 5},3\n" for k in range(20))
    each(rows, "g", MODEL.replace("Beta(2, 20)", "LogitNormal(0, 1)"))
    run(out=Path("serial"))
    fault = AT_ONE_SPEC.format("pathlib.Path('died').touch(); os.kill(os.getpid(), 9)")
    assert finish(start("--jobs", "2", before=fault))[0] == 0
    assert Path("died").exists() and outputs() == outputs("serial")


def test_a_spec_that_kills_every_worker_fails_alone():
    many_specs(1)
    fault = AT_ONE_SPEC.format("os.kill(os.getpid(), 9)")
    # A worker's replacement would start without the fault.
    status, errors = finish(
        start("--jobs", "2", before=f"{fault}\nimport bayesspec.batch.pool as p; p.ATTEMPTS = 1")
    )
    assert status == 1 and "07.yaml: each worker that took this spec died" in errors
    assert result("_batch")["counts"] == {"ok": 29, "inaccurate": 0, "error": 1}
    assert [name for name, own in run().items() if not own.skipped] == ["07"]


def test_a_second_run_into_one_folder_waits_for_the_first():
    coin("specs/a.yaml")
    with open_folder(OUT, on_wait=pytest.fail):
        second = start()
        assert "Waiting for another run" in second.stderr.readline()
        assert outputs() == {}
    assert finish(second)[0] == 0
    assert result("a")["status"] == "ok"
