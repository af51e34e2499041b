"""Jobs with no peer, which are held to a limit or to a smaller job."""

import json
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import optimize, special

from speed import models, references
from speed.measure import BAYESSPEC, Bench, Row, at_most, duration, gap


def start(bench: Bench) -> Iterator[Row]:
    for option in ("--help", "--version"):
        took = bench.process(*BAYESSPEC, option, repeats=5).value
        script = (
            "import sys\nfrom bayesspec.cli import main\n"
            "try: main()\nfinally: print({'numpy', 'pydantic'}.isdisjoint(sys.modules))"
        )
        is_light = bench.process(sys.executable, "-c", script, option).answer.endswith("True\n")
        goal, met = "imports no numpy or pydantic", "yes" if is_light else "no"
        yield Row(f"`{option}`, whole process", duration(took), goal=goal, met=met)


def sweeps(bench: Bench) -> Iterator[Row]:
    exact = {"theta.a": models.steps(0.5, 10, 100), "theta.b": models.steps(1, 50, 100)}
    grid = {"centre": models.steps(-4, 0, 50), "spread": models.steps(0.3, 3, 50)}
    for job, spec, vary, limit, reference in (
        ("100 × 100 conjugate", models.conjugate(), exact, 30, _beta_moments),
        ("50 × 50 grid", models.logit_normal(), grid, 100, references.logit_normal),
    ):
        one, swept = bench.warm(spec), bench.warm(spec | {"sensitivity": {"s": {"vary": vary}}})
        table = pl.DataFrame(swept.answer.to_dict()["sensitivity"]["s"], infer_schema_length=None)
        truth = np.vectorize(reference)(*[table[f"input.{name}"].to_numpy() for name in vary])
        error = gap([table["posterior.theta.mean"], table["posterior.theta.sd"]], truth, truth[1])
        job = f"{job} surface, in warm solves of {duration(one.value)}"
        yield at_most(job, swept.value / one.value, limit, "×", error)


def _beta_moments(a: float, b: float) -> tuple[float, float]:
    mean = (a + 3) / (a + b + 20)
    return mean, np.sqrt(mean * (1 - mean) / (a + b + 21))


def groups(bench: Bench) -> Iterator[Row]:
    count, times = bench.size(200_000, 4800), []
    for size in (count // 4, count):
        models.counts(size).write_csv(bench.folder / "rows.csv")
        took, memory = bench.watched(bench.write("pool.yaml", models.pooled("rows.csv")))
        times.append(took.value)
    found = pl.read_ndjson(bench.folder / "out/pool.theta.jsonl", n_rows=500)["mean"]
    job = f"{count:,} pooled binomial groups"
    yield at_most(f"{job}, whole process", times[1], 60, " s", gap(found, *_pooled(count, 500)))
    yield at_most(f"{job}, peak memory", memory, 2000, " MB")
    yield at_most(f"{job}, against a quarter", times[1] / times[0], 4.4, "×")


def _pooled(count: int, first: int) -> references.Moments:
    n, y = models.counts(count).to_numpy().T

    def log(point: references.Array) -> float:
        mu, kappa = special.expit(point[0]), np.exp(point[1])
        a, b = mu * kappa, (1 - mu) * kappa
        rows = special.betaln(a + y, b + n - y).sum() - count * special.betaln(a, b)
        return float(rows + np.log(mu * (1 - mu)) - (point[1] - 3) ** 2 / 8)

    mode = optimize.minimize(lambda point: -log(point), [-2.3, 3.5], method="Nelder-Mead").x
    offsets = np.linspace(-7, 7, 15) / np.sqrt(count)
    points = mode + np.array([(0.6 * u, 1.6 * v) for u in offsets for v in offsets])
    mu, kappa = special.expit(points[:, 0]), np.exp(points[:, 1])
    total = kappa + n[:first, None]
    means = (mu * kappa + y[:first, None]) / total
    logs = np.array([log(point) for point in points])
    return references.moments(logs, means, means * (1 - means) / (total + 1))


def specs(bench: Bench) -> Iterator[Row]:
    count = bench.size(1000, 50)
    paths = [bench.write(f"specs/{k}.yaml", models.conjugate(k % 21)) for k in range(count)]
    one, every = bench.run(paths[0], repeats=3), bench.run(paths[0].parent, repeats=3)
    results = [json.loads((bench.folder / f"out/{k}.json").read_text()) for k in range(count)]
    y = np.arange(count) % 21
    truth = references.beta(2 + y, 40 - y)
    error = gap([own["posterior"]["theta"]["mean"] for own in results], *truth[:2])
    job = f"{count:,} small specs, against one of {duration(one.value)}"
    yield at_most(job, every.value / one.value, 5, "×", error)


def grid_memory(bench: Bench) -> Iterator[Row]:
    count = bench.size(1_000_000, 30_000)
    spec = models.cauchy(count)
    pl.DataFrame(spec["data"]).write_csv(bench.folder / "rows.csv")
    took, memory = bench.watched(bench.write("long.yaml", spec | {"data": "rows.csv"}))
    posterior = json.loads((bench.folder / "out/long.json").read_text())["posterior"]
    found = [posterior[name]["mean"] for name in ("location", "scale")]
    job = f"Cauchy, {count:,} rows in {duration(took.value)}, peak memory"
    yield at_most(job, memory, 1000, " MB", gap(found, *references.cauchy(spec["data"])))
