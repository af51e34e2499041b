"""Every marginal of a network that is already built, by variable elimination."""

from protocol import report, task_for

task = task_for("pgmpy")

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

network = DiscreteBayesianNetwork()
for k, (parents, table) in enumerate(zip(task["parents"], task["tables"], strict=True)):
    (*sizes, size), given = np.shape(table), [f"v{parent}" for parent in parents]
    network.add_node(f"v{k}")
    network.add_edges_from([(parent, f"v{k}") for parent in given])
    network.add_cpds(TabularCPD(f"v{k}", size, np.reshape(table, (-1, size)).T, given, sizes))
engine = VariableElimination(network)


def marginals():
    found = [engine.query([f"v{k}"], task["evidence"], show_progress=False) for k in task["hidden"]]
    return np.concatenate([factor.values for factor in found]).tolist()


report(task, marginals)
