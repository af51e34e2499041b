import threading
from concurrent.futures import ThreadPoolExecutor

from bayesspec.batch import workers
from bayesspec.batch.options import Options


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
