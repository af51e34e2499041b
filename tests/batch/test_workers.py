import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from batch.running import coin, each, outputs, records, result, run

from bayesspec.batch import streaming, workers
from bayesspec.batch.options import Options
from bayesspec.studies import grouping
from bayesspec.studies.for_each import solve_chunk


def test_a_slow_first_task_does_not_hold_back_the_others(monkeypatch):
    monkeypatch.setattr(workers, "ProcessPool", ThreadPoolExecutor)
    monkeypatch.setattr(workers, "PATIENCE", 0.01)
    both = threading.Barrier(2, timeout=60)
    with workers.open_workers(Options(jobs=2)) as pool:
        arrivals = [future.result() for _, future in pool.map(lambda _: both.wait(), range(2))]
    assert sorted(arrivals) == [0, 1]


def test_an_ordered_stream_is_drawn_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(workers, "ProcessPool", ThreadPoolExecutor)
    drawn = []
    with workers.open_workers(Options(jobs=2)) as pool:
        pool.start_pool()
        tasks = (drawn.append(k) or -k for k in range(100))
        for k, (_, future) in enumerate(pool.map(abs, tasks, ordered=True)):
            assert future.result() == k and len(drawn) <= k + 6
    assert len(drawn) == 100


def test_array_work_runs_side_by_side_in_order_without_a_pool(monkeypatch):
    monkeypatch.setattr(workers, "ProcessPool", None)
    monkeypatch.setattr(workers, "PATIENCE", 60)
    both = threading.Barrier(2, timeout=60)

    def work(k):
        if k < 2:
            both.wait()
        return k * k

    with workers.open_workers(Options(jobs=2)) as pool:
        done = pool.map(work, range(20), ordered=True, is_array_work=True)
        assert [future.result() for _, future in done] == [k * k for k in range(20)]


def test_array_work_that_proves_slow_moves_to_a_pool(monkeypatch):
    started = threading.Event()
    monkeypatch.setattr(workers, "ProcessPool", lambda n: started.set() or ThreadPoolExecutor(n))
    monkeypatch.setattr(workers, "PATIENCE", 0.01)
    with workers.open_workers(Options(jobs=2)) as pool:
        done = pool.map(lambda _: started.wait(60), range(8), ordered=True, is_array_work=True)
        assert all(future.result() for _, future in done)


class Panic(BaseException):
    """What polars raises when it fails within."""


@pytest.mark.parametrize("fault", [ZeroDivisionError, Panic])
def test_a_chunk_that_crashes_on_a_thread_fails_its_spec_alone(monkeypatch, fault):
    def faulty(chunk):
        if 7 in chunk.dataset.supplies[0].table.rows:
            crashed_on.append(threading.current_thread())
            raise fault
        return solve_chunk(chunk)

    crashed_on = []
    monkeypatch.setattr(grouping, "_PLAIN", (3, 3))
    monkeypatch.setattr(workers, "PATIENCE", 600)
    each("n,y\n" + "10,1\n" * 12)
    coin("specs/other.yaml")
    run(jobs=2)
    assert len(records()) == 12
    monkeypatch.setattr(streaming, "solve_chunk", faulty)
    outcomes = run(jobs=2, force=True)
    assert len(crashed_on) == 1 and threading.main_thread() not in crashed_on
    assert (outcomes["each"].status, outcomes["other"].status) == ("error", "ok")
    assert result("each")["errors"][0]["code"] == "internal"
    assert outputs().keys() == {"each.json", "other.json"}  # neither old records nor a draft
