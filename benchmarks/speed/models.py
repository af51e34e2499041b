"""Seeded inputs, as specs with inline data or as columns."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import special

Spec = dict[str, Any]
RADON = Path(__file__).resolve().parents[3] / "shared/cases/data/radon_mn.csv"


def conjugate(successes: int = 3) -> Spec:
    return {
        "prior": {"theta": "Beta(2, 20)"},
        "sampling_model": {"y": "Binomial(n, theta)"},
        "data": {"n": 20, "y": successes},
    }


def logit_normal() -> Spec:
    define = {"centre": -2, "spread": 1}
    return conjugate() | {"define": define, "prior": {"theta": "LogitNormal(centre, spread)"}}


def steps(first: float, last: float, count: int) -> dict[str, float]:
    return {"from": first, "to": last, "steps": count}


def cauchy(rows: int = 250) -> Spec:
    return {
        "prior": {"location": "Normal(0, 10)", "scale": "HalfNormal(5)"},
        "sampling_model": {"y": "Cauchy(location, scale)"},
        "data": {"y": (1 + 2 * np.random.default_rng(1).standard_cauchy(rows)).tolist()},
    }


def logistic(rows: int = 3000) -> Spec:
    rng = np.random.default_rng(2)
    x = rng.normal(size=(4, rows)) + 0.5 * rng.normal(size=rows)
    y = rng.random(rows) < special.expit(-0.4 + np.array([0.8, -0.5, 0.3, 0]) @ x)
    columns = {f"x{k}": column.tolist() for k, column in enumerate(x)}
    return {
        "parameter_space": {"beta": {"predictors": list(columns)}},
        "prior": {"alpha": "Normal(0, 2.5)", "beta": "Normal(0, 2.5)"},
        "sampling_model": {"y": "Bernoulli(logit=alpha + linear(beta))"},
        "data": {"y": y.astype(int).tolist(), **columns},
    }


def eight_schools() -> Spec:
    """The data of Rubin (1981)."""
    return {
        "parameter_space": {"theta": {"per": "row"}},
        "prior": {"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)", "theta": "Normal(mu, tau)"},
        "sampling_model": {"y": "Normal(theta[row], se)"},
        "data": {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]},
    }


def varying_intercepts(rows: int = 919, counties: int = 85, real: bool = False) -> Spec:
    """Minnesota's radon readings if `real`, or a simulation like them."""
    if real:
        frame = pl.read_csv(RADON, infer_schema_length=None)
        county, x, y = (frame[n].to_numpy() for n in ("county_idx", "floor_measure", "log_radon"))
        county = np.unique(county, return_inverse=True)[1]
    else:
        rng = np.random.default_rng(3)
        shares = rng.dirichlet(np.ones(counties))
        county = np.append(np.arange(counties), rng.choice(counties, rows - counties, p=shares))
        x = 1.0 * (rng.random(rows) < 0.17)
        y = rng.normal(rng.normal(1.5, 0.3, counties)[county] - 0.7 * x, 0.75)
    return {
        "parameter_space": {"level": {"per": "county"}},
        "prior": {
            "mu": "Normal(0, 10)",
            "slope": "Normal(0, 10)",
            "tau": "HalfNormal(1)",
            "sigma": "HalfNormal(1)",
            "level": "Normal(mu, tau)",
        },
        "sampling_model": {"y": "Normal(level[county] + slope * x, sigma)"},
        "data": {"county": county.tolist(), "x": x.tolist(), "y": y.tolist()},
    }


def subsets(predictors: int, rows: int = 442) -> Spec:
    rng = np.random.default_rng(4)
    x = rng.normal(size=(predictors, rows)) + 0.7 * rng.normal(size=rows)
    y = np.array([0.5, -0.3, 0.2, 0.12, -0.1]) @ x[:5] + rng.normal(size=rows)
    columns = {f"x{k}": column.tolist() for k, column in enumerate(x)}
    return {
        "parameter_space": {"beta": {"predictors": list(columns)}},
        "prior": {"a": "Flat()", "beta": f"GPrior(g={rows}, inclusion=0.5)", "sigma": "LogFlat()"},
        "sampling_model": {"y": "Normal(a + linear(beta), sigma)"},
        "data": {"y": y.tolist(), **columns},
    }


def counts(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(5)
    n = rng.integers(10, 2000, rows)
    return pl.DataFrame({"n": n, "y": rng.binomial(n, rng.beta(3, 30, rows))})


def pooled(data: Any) -> Spec:
    return {
        "parameter_space": {"theta": {"per": "row"}},
        "prior": {
            "mu": "Beta(1, 1)",
            "kappa": "LogNormal(3, 2)",
            "theta": "Beta(mean=mu, strength=kappa)",
        },
        "sampling_model": {"y": "Binomial(n, theta[row])"},
        "data": data,
    }


def experiments(count: int) -> Spec:
    rng = np.random.default_rng(6)
    n, rate = rng.integers(500, 5000, (2, count)), rng.uniform(0.02, 0.2, count)
    y = rng.binomial(n, rate * rng.lognormal(0, 0.1, (2, count)))
    return {
        "prior": {"a": "Beta(1, 1)", "b": "Beta(1, 1)"},
        "sampling_model": {"ya": "Binomial(na, a)", "yb": "Binomial(nb, b)"},
        "data": dict(zip(("na", "nb", "ya", "yb"), [*n.tolist(), *y.tolist()], strict=True)),
        "for_each": "row",
        "solver": {"tolerance": 1e-8},
        "report": {
            "probabilities": {"better": "b > a"},
            "decisions": {"ship": {"losses": {"A": "max(b - a, 0)", "B": "max(a - b, 0)"}}},
            "track": [
                "probabilities.better.posterior",
                "decisions.ship.expected_loss[A]",
                "decisions.ship.expected_loss[B]",
            ],
        },
    }


class Network:
    """Like Alarm: two to four states, up to three parents, and about 1.3 arcs to a node."""

    def __init__(self, nodes: int = 40) -> None:
        self.rng = rng = np.random.default_rng(7)
        sizes = rng.choice([2, 3, 4], nodes, p=[0.35, 0.45, 0.2])
        self.parents, self.tables = [], []
        for node in range(nodes):
            near = np.arange(max(0, node - 10), node)
            count = min(len(near), rng.choice(4, p=[0.22, 0.33, 0.35, 0.1]))
            own = sorted(rng.choice(near, count, replace=False).tolist())
            self.parents.append(own)
            self.tables.append(rng.dirichlet(np.ones(sizes[node]), tuple(sizes[own])))
        leaves = [k for k in range(nodes) if not any(k in own for own in self.parents)]
        self.observed = [k for k in leaves if self.parents[k]][-6:]
        self.hidden = [k for k in range(nodes) if k not in self.observed]

    def evidence(self, rows: int) -> dict[int, list[int]]:
        sizes = {k: self.tables[k].shape[-1] for k in self.observed}
        return {k: self.rng.integers(size, size=rows).tolist() for k, size in sizes.items()}

    def spec(self, data: Any) -> Spec:
        def cases(table: Any) -> Any:
            each = map(cases, table) if table.ndim > 1 else table.tolist()
            return {f"s{k}": own for k, own in enumerate(each)}

        def written(k: int) -> Any:
            given, own = [f"v{parent}" for parent in self.parents[k]], cases(self.tables[k])
            return {"given": given, "cases": own} if given else own

        return {
            "prior": {f"v{k}": written(k) for k in self.hidden},
            "sampling_model": {f"v{k}": written(k) for k in self.observed},
            "data": data,
        }
