"""PyMC models, compiled once and sampled by nutpie: 4 chains of 1,000 draws."""

from protocol import report, task_for

task = task_for("pymc", "nutpie")

import numpy as np
import nutpie
import pymc as pm


def cauchy(y):
    location = pm.Normal("location", 0, task.get("edited_sd", 10))
    pm.Cauchy("y", location, pm.HalfNormal("scale", 5), observed=y)
    return "location", "scale"


def logistic(y, **columns):
    alpha, beta = pm.Normal("alpha", 0, 2.5), pm.Normal("beta", 0, 2.5, shape=len(columns))
    x = np.column_stack(list(columns.values()))
    pm.Bernoulli("y", logit_p=alpha + pm.math.dot(x, beta), observed=y)
    return "alpha", "beta"


def varying_intercepts(county, x, y):
    mu, slope = pm.Normal("mu", 0, 10), pm.Normal("slope", 0, 10)
    level = mu + pm.HalfNormal("tau", 1) * pm.Normal("z", shape=len(set(county)))
    pm.Normal("y", level[county] + slope * x, pm.HalfNormal("sigma", 1), observed=y)
    return "mu", "slope", "tau", "sigma"


def logit_normal(n, y):
    logit = pm.Normal("logit", pm.Data("centre", -2.0), pm.Data("spread", 1.0))
    pm.Binomial("y", n, pm.Deterministic("theta", pm.math.invlogit(logit)), observed=y)
    return ("theta",)


MODELS = {build.__name__: build for build in (cauchy, logistic, varying_intercepts, logit_normal)}
with pm.Model() as model:
    names = MODELS[task["model"]](**{name: np.array(x) for name, x in task["data"].items()})
compiled = nutpie.compile_pymc_model(model)


def means(compiled=compiled):
    trace = nutpie.sample(
        compiled, draws=1000, chains=4, seed=1, progress_bar=False, save_warmup=False
    )
    return np.hstack([trace.posterior[name].values.mean(axis=(0, 1)) for name in names]).tolist()


def refits():
    return [[c, s, *means(compiled.with_data(centre=c, spread=s))] for c, s in task["cells"]]


report(task, refits if "cells" in task else means)
