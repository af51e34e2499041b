"""The sampling model at several values of a parameter, with the data marked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayesspec.analysis.answers import Answers
from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import Constant
from bayesspec.families import Distribution
from bayesspec.model.censoring import censorings, uncensored
from bayesspec.model.factors import Factor, rows_are_separate, some_rows
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import COLOURS, INK, Picture, Plot
from bayesspec.render.subject import Subject, Unknown, chances
from bayesspec.render.wording import number

MOST_SHOWN = 4


@dataclass(frozen=True)
class Panel:
    title: str
    laws: dict[str, Distribution]  # by the parameter's value, in words
    seen: Array
    weights: Array
    labels: tuple[str, ...] | None


def pictures(subject: Subject) -> Iterator[Picture]:
    if (answers := subject.answers) is None:
        return
    single = {own.name: own for own in subject.parameters if own.elements is None}
    drawable = [
        factor
        for factor in answers.fit.joint.observations
        if factor.names
        and factor.names <= single.keys()
        and all(own.after[0].probabilities or own.after[0].median is not None
                for own in map(single.__getitem__, factor.names))
        and not factor.dist.is_vector
        and rows_are_separate(factor)
        and evaluate(factor.weight, {}).any()
    ]  # fmt: skip
    if shown := drawable[:MOST_SHOWN]:
        caption = "What data to expect at several values of a parameter, and what was observed."
        if any(len(factor.names) > 1 for factor in shown):
            caption += " Other parameters are at their posterior medians or likeliest values."
        if any(any(censorings(factor.dist)) for factor in shown):
            caption += " Censored values are not marked."
        caption += canvas.first_of(len(shown), len(drawable), "variables")
        draw = partial(_draw, answers, single, shown)
        yield Picture("sampling-model", "The sampling model", caption, draw)


def _values(answers: Answers, unknown: Unknown) -> dict[str, float]:
    """A few values across the posterior, the most typical first."""
    own, labels = unknown.after[0], answers.model.parameters[unknown.name].labels
    if labels or 0 < len(chances(own)) <= 4:
        likeliest = sorted(chances(own), key=lambda x: -chances(own)[x])[:4]
        return {x: labels.index(x) if labels else float(x) for x in likeliest}
    points = [x for x in (own.median, own.lower, own.upper) if x is not None]
    if own.probabilities:
        return {number(x, 9): x for x in points}
    # As few digits as keep each value near its place, and so inside the support.
    gap = min((abs(x - points[0]) for x in points[1:]), default=0) / 20
    low, high = answers.fit.posterior.ranges[unknown.name]
    rounded = [
        next((r for digits in range(2, 16)
              if abs((r := float(f"{x:.{digits}g}")) - x) <= gap and low < r < high), x)
        for x in points
    ]  # fmt: skip
    return {number(x, 9): x for x in rounded}


def _panel(answers: Answers, single: dict[str, Unknown], factor: Factor) -> Panel:
    options = {name: _values(answers, own) for name, own in single.items() if name in factor.names}
    focus = next((name for name in options if len(options[name]) > 1), next(iter(options)))
    typical = {
        name: np.full((1, 1), next(iter(own.values())), float) for name, own in options.items()
    }
    title, dist = factor.name, factor.dist
    weights = np.ravel(evaluate(factor.weight, {})) * np.ones(factor.rows)
    seen = np.ravel(evaluate(factor.value, {})) * np.ones(factor.rows)
    exact = weights > 0
    for guard, own in censorings(dist):
        right, left, until = (evaluate(arg, typical) for arg in own.args.values())
        exact &= np.ravel((right + left == 0) & ~(until > seen) | (evaluate(guard, typical) != 1))
    dist = uncensored(dist)
    row = int(np.argmax(weights > 0))
    model = Factor(factor.name, Constant(0), dist)
    if any(np.ptp(own.value[..., weights > 0]) != 0 for own in model.row_constants()):
        title, exact = f"{title}, in row {row + 1}", exact & (np.arange(factor.rows) == row)
    dist = some_rows(model, np.array([row])).dist
    seen, weights = seen[exact], weights[exact]
    labels = answers.model.variables[factor.name].labels
    if dist.family == "Bernoulli" and (trials := weights.sum()) > 1:
        dist = Dist(family="Binomial", args=dist.args | {"n": Constant(trials)})
        title, labels = f"{title}, in {trials:,.0f} trials", None
        seen, weights = np.array([seen @ weights]), np.ones(1)
    laws = {
        f"{focus} = {text}": instantiate(dist, typical | {focus: np.full((1, 1), float(x))})
        for text, x in sorted(options[focus].items(), key=lambda option: option[1])
    }
    return Panel(title, laws, seen, weights, labels)


def _draw(answers: Answers, single: dict[str, Unknown], factors: list[Factor]) -> Plot:
    figure, panels = canvas.panels(len(factors), 3.2, most_across=2)
    for axes, factor in zip(panels, factors, strict=True):
        panel = _panel(answers, single, factor)
        x = _points(panel)
        (_masses if next(iter(panel.laws.values())).discrete else _densities)(axes, panel, x)
        axes.set(xlabel=canvas.label(panel.title, axes), ylim=(0, None))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4 // min(len(factors), 2),
                    fontsize=8, columnspacing=1, handlelength=1.2, handletextpad=0.3)  # fmt: skip
    return figure


def _points(panel: Panel) -> Array:
    if panel.labels:
        return np.arange(float(len(panel.labels)))
    laws = panel.laws.values()
    p = np.array([0.002, 0.25, 0.75, 0.998])[:, None, None]
    far_low, q1, q3, far_high = np.array([law.quantile(p).ravel() for law in laws]).T
    reach = np.where(q3 > q1, 4 * (q3 - q1), np.inf)
    seen: Array = (
        np.quantile(panel.seen, [0.02, 0.98] if len(panel.seen) > 50 else [0, 1])
        if len(panel.seen)
        else np.empty(0)
    )
    marks = np.array([*np.maximum(far_low, q1 - reach), *np.minimum(far_high, q3 + reach), *seen])
    x = np.linspace(np.nanmin(marks), np.nanmax(marks), 300)
    if not next(iter(laws)).discrete:
        return x
    listed = [law.quantile(np.linspace(0.001, 0.999, 99)[:, None, None]).ravel() for law in laws]
    return np.unique(np.concatenate(listed) if (np.array(listed) % 1 > 0).any() else x.round())


def _heights(law: Distribution, x: Array) -> Array:
    return np.exp(law.logpdf(x[:, None, None])).ravel()


def _masses(axes: Axes, panel: Panel, x: Array) -> None:
    width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1) / len(panel.laws)
    for k, ((name, law), colour) in enumerate(zip(panel.laws.items(), COLOURS, strict=False)):
        if len(x) <= 30:
            at = x + (k - (len(panel.laws) - 1) / 2) * width
            axes.bar(at, _heights(law, x), width, color=colour, label=canvas.key(name))
        else:
            axes.plot(x, _heights(law, x), color=colour, ds="steps-mid", label=canvas.key(name))
    values, position = np.unique(panel.seen, return_inverse=True)
    if panel.weights.sum() > 1 and len(x) <= 30:
        shares = np.bincount(position, panel.weights) / panel.weights.sum()
        axes.plot(values, shares, "D", color=INK, markersize=4, label="Observed share")
    elif len(values) == 1 and len(x) <= 30:
        half = 0.6 * width * len(panel.laws)
        axes.axvspan(values[0] - half, values[0] + half, color="0.88", zorder=0, label="Observed")
    else:
        _mark(axes, values)
    if panel.labels:
        canvas.label_columns(axes, panel.labels)
    elif not (x % 1).any():
        canvas.whole_ticks(axes.xaxis)
    axes.set_ylabel("Probability")


def _densities(axes: Axes, panel: Panel, x: Array) -> None:
    for (name, law), colour in zip(panel.laws.items(), COLOURS, strict=False):
        axes.plot(x, _heights(law, x), color=colour, label=canvas.key(name))
    if len(panel.seen) > 50:
        counts, edges = np.histogram(panel.seen, 30, (x[0], x[-1]), weights=panel.weights)
        heights = counts / panel.weights.sum() / np.diff(edges)
        axes.stairs(heights, edges, fill=True, color="0.85", label="Observed")
    else:
        _mark(axes, panel.seen)
    axes.set_ylabel("Density")


def _mark(axes: Axes, seen: Array) -> None:
    if len(seen) == 1:
        axes.axvline(seen[0], color=INK, linestyle="--", linewidth=1.1, label="Observed")
    elif len(seen):
        axes.plot(seen, np.full(len(seen), 0.03), "|", color=INK, markersize=11, label="Observed",
                  transform=axes.get_xaxis_transform())  # fmt: skip
