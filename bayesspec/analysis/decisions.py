"""The action of least expected loss."""

from dataclasses import dataclass

import numpy as np

from bayesspec.analysis.actions import least_loss
from bayesspec.arrays import Array
from bayesspec.errors import Problem
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.tree import Call
from bayesspec.model.inputs import refuse
from bayesspec.model.ir import Choice
from bayesspec.posterior.expectation import expectations
from bayesspec.posterior.steps import Posterior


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
        best, loss, error, met = least_loss(posterior, choice.loss, low, high)
        return Decision(best, loss, None, error, met)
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
