"""The order in which staged work runs, on a clock that the work itself moves."""

from types import SimpleNamespace

from bayesspec.batch import turns


def test_small_work_takes_turns_and_large_work_runs_to_its_end(monkeypatch):
    order, now = [], [0.0]
    monkeypatch.setattr(turns, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def work(name, *costs):
        for cost in costs:
            order.append(name)
            now[0] += cost
            yield
        return name

    done = turns.in_turns([work("a", 0, 0, 0), work("b", 0, 1, 2, 0), work("c", 0), work("d")])
    assert "".join(order) == "abcabbba"
    assert done == [("a", 0), ("b", 3), ("c", 0), ("d", 0)]
