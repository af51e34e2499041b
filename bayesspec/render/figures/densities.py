"""Single quantities before and after the data: curves, or bars where they are discrete."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.classical.maxima import Maxima
from bayesspec.analysis.curves import heights_of, likelihood_curve
from bayesspec.analysis.paths import quantities
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.tree import Name
from bayesspec.posterior.law import Law
from bayesspec.render.figures import canvas
from bayesspec.render.figures.canvas import BLUE, GREY, ORANGE, Picture, Plot
from bayesspec.render.subject import Subject, Unknown, chances
from bayesspec.render.wording import percent
from bayesspec.result import Summary

MOST_BARS = 40
MOST_PROFILED = 4  # parameters; with more, the likelihood is drawn only for `report.curves`


def pictures(subject: Subject) -> Iterator[Picture]:
    for name, unknowns in (("posterior", subject.parameters), ("predictions", subject.predictions)):
        single = [own for own in unknowns if _can_draw(own)]
        if shown := single[: canvas.MOST_PANELS]:
            before, after = _names(subject, shown[0])
            yield Picture(
                name,
                f"{before} and {after.lower()}" if subject.has_data else after,
                _caption(subject, shown) + canvas.first_of(len(shown), len(single), "quantities"),
                partial(distributions, subject, shown),
            )


def _can_draw(unknown: Unknown) -> bool:
    own = unknown.after[0]
    varies = len(chances(own)) > 1 or own.lower != own.upper or bool(own.sd)
    return unknown.elements is None and varies


def _names(subject: Subject, unknown: Unknown) -> tuple[str, str]:
    kind = " predictive" * (unknown.section == "predictions")
    return f"Prior{kind}", f"{'Posterior' if subject.has_data else 'Prior'}{kind}"


def _caption(subject: Subject, shown: list[Unknown]) -> str:
    if all(own.after[0].probabilities for own in shown):
        return "The probability of each value."
    caption = f"The shaded area is the equal-tailed {subject.level} interval."
    if any(own.after[0].atoms for own in shown):
        caption += " An arrow is a point mass, marked with its probability."
    if subject.has_data and any(o.before[0].lower is None and not o.is_labelled for o in shown):
        caption += " A prior that is improper, or has no summary, is not drawn."
    return caption


def distributions(subject: Subject, unknowns: list[Unknown]) -> Plot:
    most_rows = max(len(chances(own.after[0])) * own.is_labelled for own in unknowns)
    is_tall = most_rows > 6 or all(own.is_labelled for own in unknowns)
    height = canvas.rows_height(min(most_rows + 1, 20)) if is_tall else 0
    figure, axes = canvas.panels(len(unknowns), height)
    maxima = subject.answers and Maxima(subject.answers.fit)
    for panel, unknown in zip(axes, unknowns, strict=True):
        panel.set_xlabel(canvas.label(unknown.name, panel))
        if unknown.is_labelled:
            _label_bars(panel, subject, unknown)
        elif unknown.after[0].probabilities:
            _value_bars(panel, subject, unknown)
        elif subject.answers and maxima:
            _curves(panel, subject, unknown, subject.answers, maxima)
    canvas.legend(figure)
    return figure


def _series(subject: Subject, unknown: Unknown) -> list[tuple[str, str, dict[str, float]]]:
    before, after = _names(subject, unknown)
    prior = chances(unknown.before[0]) if subject.has_data else {}
    return [(before, GREY, prior)] * bool(prior) + [(after, BLUE, chances(unknown.after[0]))]


def paired_bars(
    axes: Axes, labels: list[str], series: list[tuple[str, str, dict[str, float]]]
) -> None:
    thickness = 0.76 / len(series)
    for k, (name, colour, own) in enumerate(series):
        at = np.arange(len(labels)) + (k + 0.5) * thickness - 0.38
        axes.barh(at, [own.get(x, 0) for x in labels], thickness, color=colour, label=name)
    canvas.label_rows(axes, labels)


def _label_bars(axes: Axes, subject: Subject, unknown: Unknown) -> None:
    after = chances(unknown.after[0])
    labels = list(after) if len(after) <= 20 else sorted(after, key=lambda x: -after[x])[:20]
    paired_bars(axes, labels, _series(subject, unknown))
    among = f" (likeliest 20 of {len(after):,})" * (len(after) > 20)
    axes.set(xlabel="Probability", title=canvas.label(unknown.name + among, axes))


def _value_bars(axes: Axes, subject: Subject, unknown: Unknown) -> None:
    series = _series(subject, unknown)
    visible = [{x for x, p in own.items() if p > 2e-3 * max(own.values())} for *_, own in series]
    values = set[str]().union(*visible)
    values = values if len(values) <= max(MOST_BARS, 3 * len(visible[-1])) else visible[-1]
    labels = sorted(values, key=float)
    x = np.array(labels, dtype=float)
    width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1) / len(series)
    for k, (name, colour, own) in enumerate(series):
        heights = [own.get(value, 0) for value in labels]
        if len(x) <= MOST_BARS:
            at = x + (k - (len(series) - 1) / 2) * width
            axes.bar(at, heights, width, color=colour, edgecolor=colour, lw=0.5, label=name)
        else:
            axes.plot(x, heights, drawstyle="steps-mid", color=colour, label=name)
    if len(x) > MOST_BARS:
        _shade(axes, subject, unknown.after[0], x, np.array(heights))
    if len(x) <= 4:
        axes.set_xticks(x, [f"{value:.4g}" for value in x])
    elif not (x % 1).any():
        canvas.whole_ticks(axes.xaxis)
    axes.set(ylabel="Probability", ylim=(0, None))


def _points(law: Law, after: Summary, before: Summary) -> Array:
    """The posterior's bulk, and the prior's too where that leaves the posterior its shape."""
    far_low, q1, q3, far_high = law.quantiles([0.005, 0.25, 0.75, 0.995])[0].ravel()
    reach = 6 * (q3 - q1) or np.inf  # a heavy tail would squeeze the rest into a line
    marks = [max(far_low, q1 - reach), min(far_high, q3 + reach), after.lower, after.upper]
    marks += [atom.value for atom in after.atoms or ()]
    low, high = np.nanmin(own := np.array(marks, dtype=float)), np.nanmax(own)
    if before.lower is not None and before.upper is not None:
        wide = min(low, before.lower), max(high, before.upper)
        low, high = wide if wide[1] - wide[0] < 4 * (high - low) else (low, high)
    margin, ends = 0.15 * (high - low) or 1, np.ravel(law.ends)
    low, high = max(low - margin, ends[0] + law.discrete), min(high + margin, ends[1])
    hair = 1e-3 * (high - low)  # a pole at an end would be a spike, whatever its mass
    x = np.concatenate([np.linspace(low, high, 241), np.linspace(q1, q3, 41), own[2:4]])
    x = x[np.isfinite(x)].clip(min(low + hair, q1), max(high - hair, q3))
    return np.unique(x.round() if law.discrete else x)


def _curves(
    axes: Axes, subject: Subject, unknown: Unknown, answers: Answers, maxima: Maxima
) -> None:
    after, before, names = unknown.after[0], unknown.before[0], _names(subject, unknown)
    expr = fold(
        quantities(answers.model, unknown.section)[unknown.name].expr, answers.fit.joint.known
    )
    law = Law(answers.fit.posterior, expr)
    x = _points(law, after, before)
    y = heights_of(law, x)
    top = _top(x, y)
    if subject.has_data and before.lower is not None and (prior := answers.prior_law(expr)):
        with suppress(SpecError):
            heights = heights_of(prior, x)
            axes.plot(x, heights, color=GREY, linestyle="--", label=names[0])
            top = max(top, min(_top(x, heights), 2.5 * top))
    if (relative := _relative_likelihood(subject, unknown, maxima, x)) is not None:
        scaled = relative * _top(x, y)
        is_alone = subject.spec is not None and len(subject.spec.prior) == 1
        name = f"{'Likelihood' if is_alone else 'Profile likelihood'} (scaled)"
        # On top and dotted, since under a flat prior it is the posterior's own curve.
        axes.plot(x, scaled, color=ORANGE, linestyle=":", linewidth=2, zorder=3, label=name)
    axes.plot(x, y, color=BLUE, linewidth=2, label=names[1])
    _shade(axes, subject, after, x, y)
    for atom in (after.atoms or [])[:5]:
        axes.plot([atom.value] * 2, [0, top], color=BLUE, marker="^", markevery=[1], clip_on=False)
        axes.annotate(percent(atom.probability), (atom.value, top), (-5, -3), ha="right",
                      textcoords="offset points")  # fmt: skip
    axes.set(ylabel="Probability" if law.discrete else "Density", ylim=(0, 1.08 * top))
    axes.margins(x=0.01)


def _shade(axes: Axes, subject: Subject, after: Summary, x: Array, y: Array) -> None:
    inside = (x >= np.float64(after.lower)) & (x <= np.float64(after.upper))
    name = f"{subject.level} interval"
    axes.fill_between(x[inside], y[inside], color=BLUE, alpha=0.18, linewidth=0, label=name)


def _top(x: Array, y: Array) -> float:
    """The greatest height, short of a pole at either end."""
    gap = np.ptp(x) / 500
    known = np.isfinite(y)
    inner = y[known & (x > x[0] + gap) & (x < x[-1] - gap)].max(initial=0)
    return float(min(y[known].max(initial=0), 1.3 * inner)) or 1.0


def _relative_likelihood(
    subject: Subject, unknown: Unknown, maxima: Maxima, x: Array
) -> Array | None:
    if not (subject.has_data and subject.spec and unknown.name in subject.spec.prior):
        return None
    size = sum(len(own.after) for own in subject.parameters if own.name in subject.spec.prior)
    if size > MOST_PROFILED and not subject.result.curves:
        return None
    try:
        log_at, peak = likelihood_curve(maxima, maxima.likelihoods.element(Name(unknown.name), 0))
        log = log_at(np.append(x, peak if np.isfinite(peak) else x[0]))
    except SpecError:
        return None
    # Relative to its own peak, so that one that peaks out of view does not seem to peak in it.
    return np.asarray(np.exp(log[:-1] - np.nanmax(log)))
