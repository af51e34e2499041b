"""Stan programs, compiled once and sampled by CmdStan: 4 chains of 1,000 draws."""

import logging
import os
import sys
from pathlib import Path

from protocol import MISSING, report, task_for

task = task_for("cmdstanpy")
prefix = Path(__file__).resolve().parent.parent / ".peers/stan"
compiler = next(prefix.glob("bin/*-conda-*-g++"), None)
if compiler is None:
    sys.exit(MISSING)
os.environ |= {
    "CMDSTAN": str(prefix / "bin/cmdstan"),
    "CONDA_PREFIX": str(prefix),
    "CXX": str(compiler),
    "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
}

import cmdstanpy
import numpy as np

cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
PROGRAMS = {
    "cauchy": f"""
        data {{ int n; vector[n] y; }}
        parameters {{ real location; real<lower=0> scale; }}
        model {{
          location ~ normal(0, {task.get("edited_sd", 10)!r});
          scale ~ normal(0, 5);
          y ~ cauchy(location, scale);
        }}""",
    "logistic": """
        data { int n; array[n] int y; matrix[n, 4] x; }
        parameters { real alpha; vector[4] beta; }
        model {
          alpha ~ normal(0, 2.5);
          beta ~ normal(0, 2.5);
          y ~ bernoulli_logit_glm(x, alpha, beta);
        }""",
}
y = task["data"].pop("y")
data = {"n": len(y), "y": y, "x": np.transpose(list(task["data"].values()))}
Path("model.stan").write_text(PROGRAMS[task["model"]])
model = cmdstanpy.CmdStanModel(stan_file="model.stan")


def means(fit):
    return np.hstack([draws.mean(axis=0) for draws in fit.stan_variables().values()]).tolist()


report(task, lambda: model.sample(data, chains=4, seed=1, show_progress=False), means)
