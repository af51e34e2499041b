"""Compile and sample exported specs, and hold bayesspec's answers against Stan's.

    python benchmarks/stan_check.py [SPEC...]

Each model is checked twice. Its log density, with every constant, must equal ours at Stan's draws.
Each posterior mean and event probability must lie within 4.5 Monte Carlo errors of Stan's.
CmdStan is $CMDSTAN, or the one that `benchmarks/install_peers.sh stan` installs.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from bayesspec.api import load_job, solve_document
from bayesspec.render.stan import to_stan
from bayesspec.solvers.fit import problem_of
from bayesspec.spec import load_spec

ROOT = Path(__file__).resolve().parent.parent
CMDSTAN = Path(os.environ.get("CMDSTAN", ROOT / "benchmarks/.peers/stan/bin/cmdstan"))
EXAMPLES = ["eight-schools", "weibull-lifetimes", "three-arms", "tennis", "rare-disease"]
DENSITY_ONLY = ROOT / "tests/stan/every-family.yaml"
DRAWS, BATCHES, MOST_ERRORS = 8000, 40, 4.5


def run(*command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def stan(folder, *method):
    output = ["output", "file=out.csv", "sig_figs=17"]
    run("./model", *method, "data", "file=data.json", "random", "seed=1", *output, folder=folder)
    return pl.read_csv(folder / "out.csv", comment_prefix="#", infer_schema=False).cast(pl.Float64)


def columns(draws, name):
    return draws.select(c for c in draws.columns if c.split(".")[0] == name).to_numpy()


def density_gap(job, program, draws, folder):
    problem = problem_of(job.bound(), job.settings)
    names = [name for name, v in problem.unknowns.items() if v.role == "parameter"]
    factors = [*map(problem.prior, names), *problem.factors]
    gaps = []
    for row in range(0, len(draws), len(draws) // 5):
        values = {name: columns(draws, program.variables[name])[row] for name in names}
        point = {
            program.variables[name]: x.tolist() if problem.unknowns[name].elements else x[0]
            for name, x in values.items()
        }
        (folder / "point.json").write_text(json.dumps(point))
        theirs = stan(folder, "log_prob", "constrained_params=point.json", "jacobian=0")["lp__"][0]
        with np.errstate(all="ignore"):
            ours = sum(f.log_total({n: x[None] for n, x in values.items()}).sum() for f in factors)
        gaps.append(abs(theirs - ours))
    return np.max(gaps)


def distances(document, job, program, draws):
    """Between each of our answers and Stan's, in standard errors from batch means."""
    result = solve_document(document).to_dict()
    if result["status"] != "ok":
        sys.exit(f"{document.name} is {result['status']}: {result['errors']}")
    means = {name: summary.get("mean") for name, summary in result["posterior"].items()}
    chances = {name: x["posterior"] for name, x in result.get("probabilities", {}).items()}
    events = {name: asked.event for name, asked in job.model.events.items()}
    for ours, quantities, stan_names in (
        (means, job.model.parameters, program.variables),
        (chances, events, program.events),
    ):
        for name in quantities.keys() & stan_names.keys():
            keys = [f"{name}[{x}]" for x in quantities[name].elements or ()] or [name]
            for key, chain in zip(keys, columns(draws, stan_names[name]).T, strict=True):
                if ours.get(key) is not None:
                    batches = np.nanmean(chain.reshape(BATCHES, -1), axis=1)
                    error = batches.std(ddof=1) / BATCHES**0.5 if batches.std() else 1 / DRAWS
                    yield abs(np.nanmean(chain) - ours[key]) / error


def check(path, folder):
    document = load_spec(path)
    job = load_job(document)
    program = to_stan(job, document.name)
    (folder / "model.stan").write_text(program.code)
    (folder / "data.json").write_text(json.dumps(program.data))
    # conda-forge's TBB needs conda-forge's C++ library, which may be newer than the system's.
    library = CMDSTAN.parent.parent / "lib/libstdc++.so.6"
    linking = [f"LDLIBS=-ltbb {library}"] if (CMDSTAN / "../../conda-meta").exists() else []
    run("nice", "make", "O=0", *linking, folder / "model", folder=CMDSTAN)
    compared = path.resolve() != DENSITY_ONLY
    count, warmup = (DRAWS, 1000) if compared else (100, 100)
    draws = stan(folder, "sample", f"num_samples={count}", f"num_warmup={warmup}")
    gap = density_gap(job, program, draws, folder)
    errors = list(distances(document, job, program, draws)) if compared else []
    worst = np.max(errors, initial=0)
    agrees = bool(gap < 1e-8 and worst < MOST_ERRORS)
    cells = path.stem, f"{gap:.0e}", len(errors), f"{worst:.1f}", "yes" if agrees else "NO"
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return agrees


def main():
    paths = [Path(name) for name in sys.argv[1:]]
    print("| spec | log density gap | answers | worst, in Monte Carlo errors | agrees |")
    print("|---|---|---|---|---|")
    outcomes = []
    for path in paths or [DENSITY_ONLY, *[ROOT / f"specs/{name}.yaml" for name in EXAMPLES]]:
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(check(path, Path(folder)))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
