"""Models that are otherwise given to a sampler. Errors are of posterior means, in sds."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from speed import models, references
from speed.measure import Bench, Measured, Row, gap, versus

SCRIPTS = {"nutpie": "by_nutpie.py", "CmdStan": "by_cmdstan.py"}


def _warm(
    bench: Bench, job: str, model: str, spec: models.Spec, names: Sequence[str], **goals: float
) -> Iterator[Row]:
    ours, task = bench.warm(spec), {"model": model, "data": spec["data"]}
    means = [ours.answer.posterior[name].mean for name in names]
    truth = getattr(references, model)(spec["data"])
    peers = [(name, bench.peer(SCRIPTS[name], task), goal) for name, goal in goals.items()]
    return versus(job, replace(ours, answer=means), peers, lambda found: gap(found, *truth))


def cauchy(bench: Bench) -> Iterator[Row]:
    job, names = "Cauchy, 250 rows, warm", ("location", "scale")
    return _warm(bench, job, "cauchy", models.cauchy(), names, nutpie=3, CmdStan=2)


def logistic(bench: Bench) -> Iterator[Row]:
    job, names = "logistic, 5 × 3,000, warm", ("alpha", *[f"beta[x{k}]" for k in range(4)])
    return _warm(bench, job, "logistic", models.logistic(), names, nutpie=5, CmdStan=4)


def radon(bench: Bench) -> Iterator[Row]:
    real = models.RADON.exists()
    job = f"varying intercepts, {'radon' if real else 'simulated like radon'}, warm"
    spec, names = models.varying_intercepts(real=real), ("mu", "slope", "tau", "sigma")
    return _warm(bench, job, "varying_intercepts", spec, names, nutpie=10)


def eight_schools(bench: Bench) -> Iterator[Row]:
    spec = models.eight_schools()
    ours, truth = bench.warm(spec), references.eight_schools(spec["data"])
    ours = replace(ours, answer=[ours.answer.posterior[name].mean for name in ("mu", "tau")])
    arguments = [",".join(map(str, column)) for column in spec["data"].values()]
    peers = [("JAGS", bench.peer("by_jags.R", {"arguments": arguments}), 2)]
    return versus("eight schools, warm", ours, peers, lambda found: gap(found, *truth))


def edit(bench: Bench) -> Iterator[Row]:
    """The edit is a prior sd that no cache has seen, and too small to move the answer."""
    spec, sd = models.cauchy(), 10 + 1e-9 * (1 + time.time() % 1)
    spec["prior"]["location"] = f"Normal(0, {sd!r})"
    ours = bench.run(bench.write("edited.yaml", spec), repeats=3)
    posterior = json.loads((bench.folder / "out/edited.json").read_text())["posterior"]
    ours = replace(ours, answer=[posterior[name]["mean"] for name in ("location", "scale")])
    task = {"model": "cauchy", "data": spec["data"], "edited_sd": sd}
    peers = [(name, bench.peer(script, task, whole=1), 10) for name, script in SCRIPTS.items()]
    truth = references.cauchy(spec["data"])
    job = "edit a non-conjugate model and get the answer, whole process"
    return versus(job, ours, peers, lambda found: gap(found, *truth))


def surface(bench: Bench) -> Iterator[Row]:
    vary = {"centre": models.steps(-4, 0, 50), "spread": models.steps(0.3, 3, 50)}
    ours = bench.warm(models.logit_normal() | {"sensitivity": {"surface": {"vary": vary}}})
    cells = [
        (own["input.centre"], own["input.spread"], own["posterior.theta.mean"])
        for own in ours.answer.to_dict()["sensitivity"]["surface"]
    ]
    refitted = [cell[:2] for cell in cells[:: bench.size(51, 510)]]
    task = {"model": "logit_normal", "data": {"n": 20, "y": 3}, "cells": refitted, "repeats": 1}
    peer = bench.peer("by_nutpie.py", task)
    if isinstance(peer, Measured):
        peer = replace(peer, value=peer.value * len(cells) / len(refitted))

    def error(found: Any) -> float:
        return max(gap(mean, *references.logit_normal(*prior)) for *prior, mean in found)

    peers = [(f"nutpie (scaled from {len(refitted)} refits)", peer, 200)]
    job = "50 × 50 prior surface, not conjugate, warm"
    return versus(job, replace(ours, answer=cells), peers, error)
