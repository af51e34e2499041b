"""Every marginal of a network that is already built, by lazy propagation."""

import csv
import json

from protocol import report, task_for

task = task_for("pyagrum")

import numpy as np
import pyagrum

pyagrum.setNumberOfThreads(1)  # its threads cost more than they save on a network this small
network, hidden = pyagrum.BayesNet(), [f"v{k}" for k in task["hidden"]]
for k, (parents, table) in enumerate(zip(task["parents"], task["tables"], strict=True)):
    states = [f"s{state}" for state in range(np.shape(table)[-1])]
    network.add(pyagrum.LabelizedVariable(f"v{k}", "", states))
    for parent in reversed(parents):  # the first that is added changes fastest
        network.addArc(f"v{parent}", f"v{k}")
    network.cpt(f"v{k}").fillWith(np.ravel(table).tolist())


def marginals(engine, evidence):
    engine.updateEvidence(evidence)
    engine.makeInference()
    return [p for name in hidden for p in engine.posterior(name).tolist()]


def each_row():
    engine = pyagrum.LazyPropagation(network)
    paths = [f"posterior.{n}.probabilities[{s}]" for n in hidden for s in network[n].labels()]
    with open(task["rows"]) as rows, open("peer.jsonl", "w") as out:
        for row in csv.DictReader(rows):
            print(json.dumps(row | dict(zip(paths, marginals(engine, row), strict=True))), file=out)
    return "peer.jsonl"


def once():
    return marginals(pyagrum.LazyPropagation(network), task["evidence"])


report(task, each_row if "rows" in task else once)
