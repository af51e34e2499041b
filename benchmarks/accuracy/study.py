"""Make each model with its true answers, solve it, and measure the differences."""

import time
import zlib
from dataclasses import dataclass, field

import numpy as np

import bayesspec
from benchmarks.accuracy import few, grouped, many, one, parts

RECIPES = {
    f"{module.__name__.rpartition('.')[2]}.{recipe.__name__}": (recipe, repeats)
    for module in (one, few, many, grouped)
    for recipe, repeats in module.RECIPES.items()
}
_QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}
_ROUNDING = 1e-11  # of a reference, in sds or as a probability


@dataclass(frozen=True)
class Truth:
    """Some numbers that share a stated error. NaN is a moment that does not exist."""

    path: tuple[str, ...]
    values: dict[str, float]
    doubt: float  # the reference's own error
    unit: float = 1.0  # of the tolerance


@dataclass(frozen=True)
class Case:
    name: str
    spec: dict
    truths: list[Truth]


@dataclass(frozen=True)
class Check:
    """All in the tolerance's units."""

    what: str
    error: float  # beyond the reference's own
    stated: float
    doubt: float

    @property
    def covered(self):
        return self.error <= self.stated


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str
    seconds: float
    method: str = "none"
    tolerance: float = 1.0
    checks: list[Check] = field(default_factory=list)

    @property
    def worst(self):
        """In tolerances."""
        return max((check.error for check in self.checks), default=0.0) / self.tolerance


def names(share=1.0):
    return [
        f"{name}.{k}"
        for name, (_, repeats) in RECIPES.items()
        for k in range(max(1, round(share * repeats)))
    ]


def make(name, seed=0):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    with np.errstate(all="ignore"):
        model = RECIPES[name.rpartition(".")[0]][0](rng, parts.any_unit(rng))
        references = model.references
        laws = references[-1].laws
        truths = [_summary(key, [r.laws[key] for r in references]) for key in laws]
        subject = parts.pick(rng, [next(iter(laws)), "derived"])
        bound = float(laws[subject].ppf(rng.uniform(0.02, 0.98)))
        # Where the quantity is nearly flat, rounding the bound moves the answer.
        bounds = [*(bound + 2 * np.spacing(bound) * np.array([-1, 1])), bound]
        chances = [{"posterior": r.laws[subject].cdf(x)} for r in references for x in bounds]
    truths.append(_truth(("probabilities", "event"), chances))
    truths.append(_truth((), [{"log_evidence": r.log_evidence} for r in references]))
    asked = {
        "define": {"derived": model.derived},
        "report": {"probabilities": {"event": f"{subject} < {bound}"}},
    }
    return Case(name, model.spec | asked, truths)


def _summary(name, laws):
    versions = [
        {"mean": law.mean(), "sd": law.std()} | {key: law.ppf(p) for key, p in _QUANTILES.items()}
        for law in laws
    ]
    best = versions[-1]
    sd = best["sd"] if np.isfinite(best["sd"]) else (best["upper"] - best["lower"]) / 3.92
    return _truth(("posterior", name), versions, sd)


def _truth(path, versions, unit=1.0):
    values = np.array([list(version.values()) for version in versions], dtype=float)
    values[np.isinf(values)] = np.nan
    doubt = np.nanmax(np.ptp(values, axis=0) + 8 * np.spacing(np.abs(values[-1])))
    best = dict(zip(versions[-1], values[-1], strict=True))
    return Truth(path, best, doubt + _ROUNDING * unit, unit)


def judge(case):
    start = time.process_time()
    result = bayesspec.solve(case.spec).to_dict()
    seconds = time.process_time() - start
    if result["status"] == "error":
        return Outcome(case.name, "error", seconds)
    solver = result["solver"]
    method = solver["method"].split(" + ")[0]
    if "for each group" in solver["method"]:
        method = "groups"
    checks = [compare(truth, result) for truth in case.truths]
    return Outcome(case.name, result["status"], seconds, method, solver["tolerance"], checks)


def compare(truth, result):
    """A number that is missing, or given where none exists, is infinitely wrong."""
    for key in truth.path:
        result = result[key]
    gaps = {}
    for key, value in truth.values.items():
        if (result[key] is None) != np.isnan(value):
            gaps[key] = np.inf
        elif result[key] is not None:
            gaps[key] = abs(result[key] - value)
    key = max(gaps, key=gaps.get)
    stated = result.get("error" if truth.path else "log_evidence_error")
    return Check(
        ".".join([*truth.path, key]),
        max(gaps[key] - truth.doubt, 0) / truth.unit,
        (stated or 0) / truth.unit,
        truth.doubt / truth.unit,
    )
