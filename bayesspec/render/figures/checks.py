"""Posterior predictive checks: the data among its replicates."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.checks import STATISTICS, data_and_replicate, statistic_of
from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.posterior.draws import draw
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import BLUE, INK, Picture, Plot
from bayesspec.render.subject import Subject
from bayesspec.render.wording import number, probability
from bayesspec.result.answers import VariableCheck

NUMBERS = 1_000_000  # drawn for one picture; the p-values come from the result


def pictures(subject: Subject) -> Iterator[Picture]:
    checks = (subject.result.check and subject.result.check.model_extra) or {}
    if (answers := subject.answers) is None:
        return
    for factor in [own for own in answers.fit.joint.observations if own.name in checks][:6]:
        yield Picture(
            f"check-{factor.name}",
            f"Does the model fit {factor.name}?",
            "Statistics of data replicated from the posterior, with the data's own marked. "
            "p is the chance that a replicate is at least as large.",
            partial(_draw, answers, factor, checks[factor.name]),
        )


def _replicates(answers: Answers, factor: Factor) -> Array:
    repeats = np.round(np.ravel(evaluate(factor.weight, {})) * np.ones(factor.rows))
    rows = np.repeat(np.arange(factor.rows), repeats.astype(np.intp))
    if is_separate := rows_are_separate(factor):
        factor = some_rows(factor, rows)
    width = len(rows) if is_separate else factor.rows
    count = int(np.clip(NUMBERS // width, 10, 2000))
    rng = np.random.default_rng(answers.job.settings.seed)
    values = draw(answers.fit.posterior, factor.names, count, rng)
    drawn = data_and_replicate(factor, values, (count, 1, width), rng)[1].reshape(count, -1)
    return drawn if is_separate else drawn[:, rows]


def _draw(answers: Answers, factor: Factor, check: VariableCheck) -> Plot:
    replicates = _replicates(answers, factor)
    known = [
        (name, own, values)
        for name, values in zip(STATISTICS, statistic_of(replicates), strict=True)
        if (own := getattr(check, name)) and own.observed is not None
    ][: 1 if replicates.shape[1] == 1 else None]
    figure, panels = canvas.panels(len(known), 2.2)
    for axes, (name, own, values) in zip(panels, known, strict=True):
        _histogram(axes, values[np.isfinite(values)], own.observed)
        is_unseen = own.p_value == 0 and own.error
        p = f"< {number(own.error, 1)}" if is_unseen else f"= {probability(own.p_value)}"
        what = f"{name} of {factor.name}" if len(known) > 1 else factor.name
        axes.set(xlabel=canvas.label(what, axes), title=f"p {p}", yticks=[])
        axes.spines["left"].set_visible(False)
    canvas.legend(figure)
    return figure


def _histogram(axes: Axes, values: Array, observed: float) -> None:
    low, high = np.quantile(values, [0.005, 0.995])
    levels, counts = np.unique(values[(values >= low) & (values <= high)], return_counts=True)
    if len(levels) <= 40 or (not (levels % 1).any() and high - low <= 100):
        width = 0.8 * (np.diff(levels).min() if len(levels) > 1 else 1)
        axes.bar(levels, counts, width, color=BLUE, alpha=0.5, label="Replicates")
    else:
        counts, edges = np.histogram(values, 30, (low, high))
        axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.5, label="Replicates")
    if not (levels % 1).any():
        canvas.whole_ticks(axes.xaxis)
    axes.axvline(observed, color=INK, label="Observed")
