"""`updates` and change points on more rows than are ever held level by level."""

import numpy as np
import pytest
from scipy import special, stats
from solving import solved

ROWS = 700


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    x, g = 2000 + rng.normal(size=ROWS), rng.integers(0, 3, ROWS)
    day = rng.integers(1, 41, ROWS)
    return {
        "x": x,
        "g": g,
        "day": day,
        "y": np.where(np.arange(ROWS) % 50 == 7, np.nan, g + 0.5 * x + rng.normal(size=ROWS)),
        "hours": (hours := rng.uniform(1, 2, ROWS)),
        "c": np.where(np.arange(ROWS) % 60 == 9, np.nan, rng.poisson(hours * (2 + (day > 15) / 3))),
        "step": rng.permutation(ROWS) % 600,
    }


def test_updates_of_a_regression_match_least_squares(data):
    paths = ["posterior.b.mean", "posterior.b.sd"]
    records = solved(
        "parameter_space: {a: {per: g}}\nprior: {a: Flat(), b: Flat(), s: LogFlat()}\n"
        f"sampling_model: {{y: 'Normal(a[g] + b * x, s)'}}\nreport: {{updates: step, track: {paths}}}",
        data,
    ).updates
    for k in (100, 256, 511, 599):
        seen = [int(record["input.step"]) for record in records[: k + 1]]
        rows = np.isin(data["step"], seen) & ~np.isnan(data["y"])
        design = np.column_stack([data["x"] - 2000, np.eye(3)[data["g"]]])[rows]
        fitted, squares = np.linalg.lstsq(design, data["y"][rows])[:2]
        variance = squares[0] / (rows.sum() - 6) * np.linalg.inv(design.T @ design)[0, 0]
        assert [records[k][x] for x in paths] == pytest.approx([fitted[0], variance**0.5], 1e-7)


@pytest.mark.parametrize("exposure", ["hours", "(g + 1)"])
def test_updates_of_counts_keep_the_evidence(data, exposure):
    records = solved(
        f"prior: {{r: {{2: 0.5, 2.1: 0.5}}}}\nsampling_model: {{c: Poisson(r * {exposure})}}\n"
        "report: {updates: row}",
        data,
    ).updates
    sizes = data["hours"] if exposure == "hours" else data["g"] + 1
    logs = np.nancumsum(stats.poisson.logpmf(data["c"], np.outer([2, 2.1], sizes)), axis=1)
    wanted = special.logsumexp(logs, axis=0) - np.log(2)
    assert [record["log_evidence"] for record in records] == pytest.approx(wanted, 1e-11)


def segment(data, rows):
    """The log evidence and the mean of a Gamma(2, rate=1) rate."""
    rows = rows & ~np.isnan(data["c"])
    c, hours = data["c"][rows], data["hours"][rows]
    a, b = 2 + c.sum(), 1 + hours.sum()
    constant = (c * np.log(hours) - special.gammaln(c + 1)).sum()
    return constant + special.gammaln(a) - a * np.log(b), a / b


def test_two_change_points_in_unsorted_rows(data):
    result = solved(
        "prior:\n  s: DiscreteUniform(0, 40)\n  t: DiscreteUniform(0, 41)\n"
        + "".join(f"  {name}: Gamma(2, rate=1)\n" for name in "uvw")
        + "sampling_model:\n  c: Poisson(hours * (u if day <= s else v if t > day and g > 0 else w))",
        data,
    )
    day, cells = data["day"], []
    for s, t in np.ndindex(41, 42):
        middle = (day > s) & (day < t) & (data["g"] > 0)
        logs, means = zip(
            *(segment(data, x) for x in (day <= s, middle, (day > s) & ~middle)), strict=True
        )
        cells.append((sum(logs), s, t, *means))
    logs, *values = np.transpose(cells)
    assert result.log_evidence == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), 1e-12)
    means = [result.posterior[name].mean for name in "stuvw"]
    assert means == pytest.approx(np.array(values) @ special.softmax(logs), 1e-9)
