"""Closed forms and finite sums. Errors are absolute, or in sds for a parameter's summary."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from speed import models, references
from speed.measure import Bench, Row, at_most, gap, versus

FIELDS = ("mean", "sd", "lower", "upper")


def conjugate(bench: Bench) -> Iterator[Row]:
    ours = bench.run(bench.write("one.yaml", models.conjugate()), repeats=5)
    summary = json.loads((bench.folder / "out/one.json").read_text())["posterior"]["theta"]
    ours, truth = replace(ours, answer=[summary[f] for f in FIELDS]), references.beta(5, 37)
    peers = [("conjugate-models", bench.peer("by_conjugate_models.py", {}, whole=5), 2)]
    job = "one conjugate spec, whole process"
    return versus(job, ours, peers, lambda found: gap(found, truth, truth[1]))


def experiments(bench: Bench) -> Iterator[Row]:
    count = bench.size(1000, 100)
    spec = models.experiments(count)
    ours = bench.warm(spec)
    ours = replace(ours, answer=ours.answer.side_tables["rows"][spec["report"]["track"]].rows())
    truth = np.array(list(map(references.experiment, *spec["data"].values(), strict=True)))
    task = {"data": spec["data"], "repeats": 1}
    peers = [("bayesian-testing", bench.peer("by_bayesian_testing.py", task), 20)]
    job = f"Pr(B > A) and expected loss to 1e-8, {count:,} experiments, warm"
    return versus(job, ours, peers, lambda found: gap(found, truth))


def subsets(bench: Bench) -> Iterator[Row]:
    count = bench.size(20, 12)
    spec = models.subsets(count)
    ours, truth = bench.warm(spec), references.inclusion(spec["data"])
    found = [ours.answer.posterior[f"beta[x{k}]"].inclusion for k in range(count)]
    pl.DataFrame(spec["data"]).write_csv(bench.folder / "rows.csv")
    peers = [("BMS", bench.peer("by_bms.R", {"arguments": ["rows.csv"]}), 100)]
    job = f"2^{count} regression models, warm"
    return versus(job, replace(ours, answer=found), peers, lambda found: gap(found, truth))


def _network_task(network: models.Network, **more: Any) -> dict[str, Any]:
    tables = [table.tolist() for table in network.tables]
    return {"parents": network.parents, "tables": tables, "hidden": network.hidden, **more}


def network(bench: Bench) -> Iterator[Row]:
    net = models.Network()
    evidence = {k: states[0] for k, states in net.evidence(1).items()}
    ours = bench.warm(net.spec({f"v{k}": f"s{state}" for k, state in evidence.items()}))
    found = [p for k in net.hidden for p in ours.answer.posterior[f"v{k}"].probabilities.values()]
    task = _network_task(net, evidence={f"v{k}": x for k, x in evidence.items()}, repeats=21)
    peers = [
        ("pgmpy", bench.peer("by_pgmpy.py", task), 5),
        ("pyAgrum", bench.peer("by_pyagrum.py", task), 1),
    ]
    job, truth = "all marginals of a 40-node network, warm", references.marginals(net, evidence)
    return versus(job, replace(ours, answer=found), peers, lambda found: gap(found, truth))


def network_rows(bench: Bench) -> Iterator[Row]:
    net, rows = models.Network(), bench.size(10_000, 500)
    evidence = net.evidence(rows)
    columns = {f"v{k}": [f"s{state}" for state in states] for k, states in evidence.items()}
    pl.DataFrame(columns).write_csv(bench.folder / "rows.csv")
    ours = bench.run(bench.write("net.yaml", net.spec("rows.csv") | {"for_each": "row"}))
    peer = bench.peer("by_pyagrum.py", _network_task(net, rows="rows.csv"), whole=1)
    truth = [references.marginals(net, {k: x[row] for k, x in evidence.items()}) for row in (0, -1)]
    paths = [
        f"posterior.v{k}.probabilities[s{state}]"
        for k in net.hidden
        for state in range(net.tables[k].shape[-1])
    ]

    def error(file: str) -> float:
        return gap(pl.read_ndjson(bench.folder / file)[paths][[0, rows - 1]].rows(), truth)

    job = f"{rows:,} rows of evidence for that network, whole process"
    ours = replace(ours, answer="out/net.rows.jsonl")
    return versus(job, ours, [("pyAgrum", peer, 2)], error)


def rows(bench: Bench) -> Iterator[Row]:
    def written(count: int) -> Path:
        models.counts(count).write_csv(bench.folder / "rows.csv")
        spec = models.conjugate() | {"data": "rows.csv", "for_each": "row"}
        return bench.write("each.yaml", spec)

    def error(file: str) -> float:
        table = pl.read_ndjson(bench.folder / file, n_rows=20_000)
        n, y = (table[name].cast(float).to_numpy() for name in ("input.n", "input.y"))
        truth = references.beta(2 + y, 20 + n - y)
        return gap([table[f"posterior.theta.{field}"] for field in FIELDS], truth, truth[1])

    count = bench.size(1_000_000, 50_000)
    few = replace(bench.run(written(count), repeats=3), answer="out/each.rows.jsonl")
    peers = [("scipy and pandas", bench.peer("by_hand.py", {"rows": "rows.csv"}, whole=3), 3)]
    yield from versus(f"{count:,} beta-binomial rows, whole process", few, peers, error)
    many, memory = bench.watched(written(10 * count))
    job = f"{10 * count:,} such rows"
    yield at_most(f"{job}, against a tenth", many.value / few.value, 11, "×", error(few.answer))
    yield at_most(f"{job}, peak memory", memory, 1000, " MB")
