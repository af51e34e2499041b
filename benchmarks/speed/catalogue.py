"""A spec for each feature, at a size that its argument multiplies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from speed import models
from speed.models import Spec


def _binomials(size: int, **more: Any) -> Spec:
    return models.conjugate() | {"data": models.counts(size).to_dict(as_series=False), **more}


def _asking(size: int, **report: Any) -> Spec:
    return models.cauchy(100 * size) | {"report": report}


def _table(size: int, table: Any) -> Spec:
    return _binomials(100 * size, sensitivity=table if table == "auto" else {"table": table})


def _one_parameter(size: int) -> Spec:
    spec = models.cauchy(100 * size)
    return spec | {"prior": {"location": "Normal(0, 10)"}, "define": {"scale": 2}}


def _network(size: int) -> Spec:
    network = models.Network(20 * size)
    return network.spec({f"v{k}": f"s{states[0]}" for k, states in network.evidence(1).items()})


def _change_point(size: int) -> Spec:
    return {
        "prior": {
            "change": f"DiscreteUniform(1, {100 * size})",
            "early": "Gamma(2, rate=1)",
            "late": "Gamma(2, rate=1)",
        },
        "sampling_model": {"y": "Poisson(early if row <= change else late)"},
        "data": {"y": np.random.default_rng(8).poisson(np.repeat([3, 2], 50 * size)).tolist()},
    }


def _pairs(size: int) -> Spec:
    nodes = [f"v{k}" for k in range(3)]
    asked = {"joint": {"j": nodes}, "independence": {"i": {"of": nodes[:2], "given": nodes[2:]}}}
    return _network(size) | {"report": asked}


def _prediction(size: int) -> Spec:
    at = {f"x{k}": np.linspace(-1, k, 2 * size).tolist() for k in range(4)}
    asked = {"distribution": "Bernoulli(logit=alpha + linear(beta))", "at": at}
    return models.logistic(300) | {"report": {"predict": {"new": asked}}}


def _tipping(size: int) -> Spec:
    path = "posterior.theta.mean"
    crossing = {"vary": "theta.a", "between": [1, 1e6], "path": path, "crosses": 0.11}
    return _table(size, {"tipping": crossing})


def _scenarios(size: int) -> Spec:
    priors = {f"s{k}": {"prior": {"theta": f"Beta({k + 1}, 20)"}} for k in range(3 * size)}
    return _table(1, {"scenarios": priors})


def _grid_sweep(size: int) -> Spec:
    vary = {"centre": models.steps(-4, 0, 10 * size), "spread": models.steps(0.3, 3, 10)}
    return models.logit_normal() | {"sensitivity": {"table": {"vary": vary}}}


def _grid_for_each(size: int) -> Spec:
    return models.logit_normal() | {"data": _binomials(50 * size)["data"], "for_each": "row"}


ACTIONS = {"low": "max(location - 1, 0)", "high": "max(1 - location, 0)"}
ESTIMATE = {"action": "q", "between": [-5, 5], "loss": "abs(q - location)"}
SPECS: dict[str, Callable[[int], Spec]] = {
    "conjugate": lambda size: _binomials(100 * size),
    "panels": _one_parameter,
    "lattice": lambda size: models.cauchy(100 * size),
    "sobol": lambda size: models.logistic(300 * size),
    "network": _network,
    "change-point": _change_point,
    "linear-normal": lambda size: models.varying_intercepts(200 * size, 20 * size),
    "pooling": lambda size: models.pooled(_binomials(30 * size)["data"]),
    "g-prior": lambda size: models.subsets(10, 100 * size),
    "g-prior-search": lambda size: models.subsets(30, 100 * size),
    "probabilities": lambda size: _asking(size, probabilities={"p": "location > scale / 2"}),
    "predict": lambda size: _asking(size, predict={"next": "Cauchy(location, scale)"}),
    "predict-at": _prediction,
    "decisions": lambda size: _asking(size, decisions={"a": {"losses": ACTIONS}, "b": ESTIMATE}),
    "joint-independence": _pairs,
    "frequentist": lambda size: _asking(size, frequentist=True),
    "check": lambda size: _asking(size, check=True),
    "curves": lambda size: _asking(size, curves=True),
    "draws": lambda size: _asking(1, draws=1000 * size),
    "updates": lambda size: _binomials(100 * size, report={"updates": "row"}),
    "vary": lambda size: _table(1, {"vary": {"theta.a": models.steps(1, 9, 500 * size)}}),
    "vary-grid": _grid_sweep,
    "scenarios": _scenarios,
    "power": lambda size: _table(size, {"power": {"prior": [0.5, 1, 2], "likelihood": [0.5, 1]}}),
    "tipping": _tipping,
    "auto": lambda size: _table(size, "auto"),
    "for-each": lambda size: _binomials(1000 * size, for_each="row"),
    "for-each-grid": _grid_for_each,
}
