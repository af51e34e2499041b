"""The columns that bayesspec writes for each beta-binomial row, with scipy and pandas."""

from protocol import report, task_for

task = task_for("scipy", "pandas")

import pandas as pd
from scipy import stats


def write():
    rows = pd.read_csv(task["rows"])
    posterior = stats.beta(2.0 + rows.y, 20.0 + rows.n - rows.y)
    columns = {
        "status": "ok",
        "posterior.theta.mean": posterior.mean(),
        "posterior.theta.sd": posterior.std(),
        "posterior.theta.lower": posterior.ppf(0.025),
        "posterior.theta.upper": posterior.ppf(0.975),
        "log_evidence": stats.betabinom.logpmf(rows.y, rows.n, 2, 20),
    }
    table = rows.add_prefix("input.").assign(**columns)
    table.to_json("peer.jsonl", orient="records", lines=True, double_precision=15)
    return "peer.jsonl"


report(task, write)
