"""The action of least expected loss."""

from dataclasses import dataclass

import numpy as np

from bayesspec.analysis.elements import in_pieces
from bayesspec.arrays import Array
from bayesspec.errors import Problem
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.tree import Call, Constant, Expr, substitute
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Choice
from bayesspec.model.questions import ACTION
from bayesspec.posterior.expectation import expectations
from bayesspec.posterior.moments import Moments
from bayesspec.posterior.steps import Posterior

FIRST_SCAN, LATER_SCANS = 33, 9


@dataclass(frozen=True)
class Decision:
    """Arrays are (batch,), and NaN where an expected loss does not exist."""

    best: Array  # the action's position, or the action itself when it is continuous
    expected_loss: dict[str, Array] | Array
    value_of_information: Array | None
    error: Array
    met: Array


def decide(posterior: Posterior, choice: Choice, value_information: bool) -> Decision:
    if choice.loss is not None and choice.between is not None:
        low, high = (
            evaluate(fold(x, posterior.known), {}) + np.zeros((posterior.batch, 1))
            for x in choice.between
        )
        refuse(~(low < high), lambda *_: Problem("spec", "`between` must go from low to high"))
        return _continuous(posterior, choice.loss, low, high)
    losses = list(choice.losses.values())
    every = expectations(
        posterior, [*losses, Call("min", *losses)][: len(losses) + value_information]
    )
    means = np.array([own.mean[:, 0] for own in every[: len(losses)]])
    informed = every[-1]
    saving = np.maximum(means.min(axis=0) - informed.mean[:, 0], 0)
    return Decision(
        best=np.where(np.isnan(means).any(axis=0), np.nan, means.argmin(axis=0)),
        expected_loss=dict(zip(choice.losses, means, strict=True)),
        value_of_information=saving if value_information else None,
        error=np.max([own.error[:, 0] for own in every], axis=0),
        met=np.all([np.broadcast_to(own.met, informed.mean.shape)[:, 0] for own in every], axis=0),
    )


def _expected(posterior: Posterior, loss: Expr, actions: Array) -> Moments:
    expr = substitute(loss, {ACTION: Constant(actions)})
    pieces = [
        m
        for _, m in in_pieces(
            posterior,
            expr,
            np.arange(actions.shape[1]),
            lambda x, _: expectations(posterior, [x])[0],
        )
    ]
    mean, sd, error, met = (
        np.concatenate([np.broadcast_to(getattr(m, name), m.mean.shape) for m in pieces], axis=1)
        for name in ("mean", "sd", "error", "met")
    )
    return Moments(mean, sd, error, met)


def _continuous(posterior: Posterior, loss: Expr, low: Array, high: Array) -> Decision:
    """Scan, close in on the least, and finish with a parabola once the loss is nearly level."""
    best, done = low, np.zeros(low.shape, dtype=bool)
    for turn in range(40):
        actions = low + (high - low) * np.linspace(0, 1, LATER_SCANS if turn else FIRST_SCAN)
        expected = _expected(posterior, loss, actions)
        least = expected.mean.argmin(axis=1)[:, None]
        centre = np.clip(least, 1, actions.shape[1] - 2)
        (low, at, high), (left, here, right) = (
            [np.take_along_axis(table, centre + k, 1) for k in (-1, 0, 1)]
            for table in (actions, expected.mean)
        )
        bend = left + right - 2 * here
        vertex = np.where(
            bend > 0,
            at + (high - at) * (left - right) / (2 * bend),
            np.take_along_axis(actions, least, 1),
        )
        inner = np.where(
            least == centre, np.clip(vertex, low, high), np.take_along_axis(actions, least, 1)
        )
        best = np.where(done, best, inner)
        scale = np.fmax(np.take_along_axis(expected.sd, centre, 1), 1e-3 * np.abs(here))
        noise = np.take_along_axis(expected.error, centre, 1)
        level = np.maximum(np.abs(left - here), np.abs(right - here)) <= np.maximum(
            3e-6 * scale, 3 * noise
        )
        done |= level | np.isnan(here) | (high - low < 1e-12 * np.abs(at))
        if done.all():
            break
    final = _expected(posterior, loss, best)
    missing = np.isnan(expected.mean).any(axis=1)
    return Decision(
        np.where(missing, np.nan, best[:, 0]),
        final.mean[:, 0],
        None,
        final.error[:, 0],
        final.met[:, 0],
    )
