"""The probabilities of a report's events."""

import numpy as np

from bayesspec.analysis.elements import in_pieces
from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.tree import Call, Expr
from bayesspec.families.numerics.search import TIE
from bayesspec.model.ir import Event
from bayesspec.posterior.events import Chance, probability
from bayesspec.posterior.joint import joint_table
from bayesspec.posterior.steps import Posterior


def chance_of(posterior: Posterior, event: Event) -> Chance:
    if event.after:
        return _chance_of_success(posterior, event)
    labels = event.event.elements
    elements = None if labels is None else np.arange(len(labels))
    pieces = in_pieces(
        posterior, event.event.expr, elements, lambda x, _: _conditional(posterior, x, event.given)
    )
    return Chance(*[
        np.concatenate(column, axis=-1)
        for column in zip(*[_columns(own, len(at)) for at, own in pieces], strict=True)
    ])  # fmt: skip


def _columns(chance: Chance, width: int) -> list[Array]:
    arrays = (chance.log_true, chance.log_false, chance.error, chance.met)
    return [np.broadcast_to(x, (len(chance.log_true), width)) for x in arrays]


def _conditional(posterior: Posterior, event: Expr, given: Expr | None) -> Chance:
    if given is None:
        return probability(posterior, event)
    true, false = (
        probability(posterior, Call("and", x, given)) for x in (event, Call("not", event))
    )
    total = np.logaddexp(true.log_true, false.log_true)
    p, q = np.exp(true.log_true - total), np.exp(false.log_true - total)
    error = without_nan((q * true.error + p * false.error) / np.exp(total))
    allowed = np.maximum(posterior.accuracy.tolerance or 1e-2, np.maximum(true.error, false.error))
    met = true.met & false.met & (error <= allowed)
    return Chance(true.log_true - total, false.log_true - total, error, met)


def _chance_of_success(posterior: Posterior, event: Event) -> Chance:
    """The chance of outcomes after which the event's probability exceeds the threshold."""
    exprs = [*[quantity.expr for quantity in event.after], event.event.expr]
    table = joint_table(posterior, [*exprs, *filter(None, [event.given])])
    joint = table.probabilities
    if event.given is not None:
        joint = joint[..., table.values[-1] != 0].sum(axis=-1)
    joint = joint / joint.sum()
    holds = joint[..., table.values[len(exprs) - 1] != 0].sum(axis=-1)
    outcomes = joint.sum(axis=-1)
    margin = holds - (event.exceeds or 0) * outcomes
    succeeds = margin > TIE * outcomes
    success, failure = (outcomes * succeeds).sum(), (outcomes * ~succeeds).sum()
    # An outcome whose side of the threshold is in doubt counts in full.
    is_near = np.abs(margin) < np.minimum(table.error, 1e-2 * outcomes)
    doubt = outcomes[is_near & (not table.is_exact)].sum()
    columns = np.log(success), np.log(failure), table.error + doubt, table.met and doubt < 1e-2
    return Chance(*[np.full((1, 1), x) for x in columns])


def event_fields(after: Chance, before: Chance | None) -> dict[str, Array]:
    log_odds = after.log_true - after.log_false
    unknown = np.full(log_odds.shape, np.nan)
    log_factor = unknown if before is None else log_odds - (before.log_true - before.log_false)
    return {
        "prior": unknown if before is None else before.probability,
        "posterior": after.probability,
        "odds": np.exp(log_odds),
        "bayes_factor": np.exp(log_factor),
        "log_bayes_factor": log_factor,
        "error": after.error,
    }
