"""Simulation-based calibration (Talts et al., 2018) of each solver, through `simulate`.

Parameters are drawn from the prior and data from the model. If the posterior is right, each true
value's rank among the posterior's draws is uniform, and its 80% interval holds it 80% of the time.

    python benchmarks/calibration.py [REPLICATIONS]
"""

import sys
from typing import Any

import numpy as np
from scipy import stats

from bayesspec import api
from bayesspec.analysis.answers import Answers
from bayesspec.analysis.draws import joint_draws
from bayesspec.analysis.paths import element_names, resolve
from bayesspec.solvers.fit import fit
from bayesspec.spec import spec_from_mapping
from bayesspec.studies.simulate import simulate

DRAWS, BINS, LEVEL, ROWS = 49, 10, 0.8, 12
X = {"x": [-1.5, -0.5, 0.5, 1.5]}
GROUPS = {"g": ["a", "b", "c", "d"]}
MODELS: dict[str, dict[str, Any]] = {
    "conjugate: beta-binomial": {
        "prior": {"p": "Beta(2, 5)"},
        "sampling_model": {"y": "Binomial(3, p)"},
    },
    "conjugate: regression": {
        "prior": {
            "v": "InverseGamma(3, 2)",
            "a": "Normal(0, variance=v)",
            "b": "Normal(1, variance=v)",
        },
        "sampling_model": {"y": "Normal(a + b * x, variance=v)"},
        "data": X,
    },
    "grid: panels": {
        "prior": {"m": "Normal(0, 2)"},
        "sampling_model": {"y": "Cauchy(m, 1)"},
    },
    "grid: lattice": {
        "prior": {"a": "Normal(0, 1.5)", "b": "Normal(0, 1.5)"},
        "sampling_model": {"y": "Bernoulli(logit=a + b * x)"},
        "data": X,
    },
    "grid: Sobol": {
        "parameter_space": {"u": {"per": "g"}},
        "prior": {"u": "Normal(0, 1)", "b": "Normal(0, 0.5)"},
        "sampling_model": {"y": "Poisson(exp(u[g] + u['a'] / 2 + b * x))"},
        "data": GROUPS | X,
    },
    "grid: blocks inside": {
        "parameter_space": {"u": {"per": "g"}},
        "prior": {"tau": "HalfNormal(2)", "u": "Normal(0, tau)"},
        "sampling_model": {"y": "Normal(u[g], 1)"},
        "data": GROUPS,
    },
    "partition: change point": {
        "prior": {"k": "DiscreteUniform(1, 11)", "r": "Gamma(2, rate=1)", "s": "Gamma(4, rate=1)"},
        "sampling_model": {"y": "Poisson(r if row <= k else s)"},
        "data": X,
    },
    "partition: cases on a grid": {
        "prior": {
            "H": "Bernoulli(0.4)",
            "m": {"given": "H", "cases": {"0": "Normal(0, 0.3)", "1": "Laplace(1, 1)"}},
        },
        "sampling_model": {"y": "Logistic(m, 1)"},
    },
}


def calibrate(spec: dict[str, Any], replications: int) -> dict[str, tuple[list[int], list[bool]]]:
    """For each parameter: the true value's ranks, and whether each interval held it."""
    found: dict[str, tuple[list[int], list[bool]]] = {}
    ties, generative = np.random.default_rng(0), api.load_job(spec_from_mapping(spec))
    for seed in range(replications):
        simulated = simulate(generative, ROWS, seed)
        settings = {"solver": {"seed": replications + seed}, "report": {"level": LEVEL}}
        with np.errstate(all="ignore"):
            job = api.load_job(spec_from_mapping(spec | settings), simulated.frame)
            answers = Answers(job, fit(job.bound(), job.settings))
            for name, draws in joint_draws(answers, DRAWS).items():
                names = element_names(name, job.model.parameters[name])
                for own, column in zip(names, draws.reshape(DRAWS, -1).T, strict=True):
                    truth, (ranks, held) = simulated.truth[own], found.setdefault(own, ([], []))
                    ranks.append(
                        (column < truth).sum() + ties.integers((column == truth).sum() + 1)
                    )
                    if own == names[0] and not job.model.variables[name].discrete:
                        paths = [
                            resolve(f"posterior.{own}.{x}", job.model) for x in ("lower", "upper")
                        ]
                        lower, upper = answers.columns(paths).values()
                        held.append(bool(lower[0] <= truth <= upper[0]))
    return found


def uniformity(ranks: list[int]) -> float:
    """The p-value of a chi-squared test."""
    counts = np.bincount(np.array(ranks) * BINS // (DRAWS + 1), minlength=BINS)
    return float(stats.chisquare(counts).pvalue)


def main(replications: int) -> None:
    print("| model | parameters | least p-value of uniform ranks | 80% intervals' coverage |")
    print("|---|---|---|---|")
    for name, spec in MODELS.items():
        found = calibrate(spec, replications).values()
        least = min(uniformity(ranks) for ranks, _ in found)
        coverage = ", ".join(f"{np.mean(held):.3f}" for _, held in found if held)
        print(f"| {name} | {len(found)} | {least:.3f} | {coverage} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
