"""The best action where it is any number between two ends."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bayesspec.analysis.elements import in_pieces
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.kinks import is_smooth, switches
from bayesspec.expressions.structure import linear_form
from bayesspec.expressions.tree import Call, Constant, Expr, Name, substitute, walk
from bayesspec.model.questions import ACTION
from bayesspec.posterior.expectation import expectations
from bayesspec.posterior.law import Law
from bayesspec.posterior.moments import Moments
from bayesspec.posterior.steps import Posterior

FIRST_SCAN, LATER_SCANS = 33, 9
MOST_ROOTS, MOST_DIPS = 3, 3
LEVELS = [(k + 0.5) / 24 for k in range(24)]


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


def least_loss(posterior: Posterior, loss: Expr, low: Array, high: Array) -> list[Array]:
    """The action, its expected loss, the error of that, and whether it meets the tolerance.

    The range is scanned, and then each of the deepest dips is closed in on.
    """
    actions = low + (high - low) * np.linspace(0, 1, FIRST_SCAN)
    means = _expected(posterior, loss, actions).mean
    missing = np.isnan(means[:, 1:-1]).any(axis=1)  # it may be infinite at an end, as log(0) is
    is_plain = np.all(np.diff(means, 2) > 0) and is_smooth(loss)
    if not is_plain and (marks := _landmarks(posterior, fold(loss, posterior.known))):
        fresh = np.fmin(np.fmax(np.hstack([x + np.zeros(low.shape) for x in marks]), low), high)
        actions = np.hstack([actions, fresh])
        means = np.hstack([means, _expected(posterior, loss, fresh).mean])
    found = np.hstack([_refined(posterior, loss, *dip) for dip in _dips(actions, means)])
    final = _expected(posterior, loss, found)
    least = np.fmin(final.mean, np.inf).argmin(axis=1)
    best, mean, error, met = (
        own[np.arange(len(found)), least] for own in (found, final.mean, final.error, final.met)
    )
    missing |= np.isnan(found[:, 0] + mean)
    return [np.where(missing, np.nan, best), np.where(missing, np.nan, mean), error, met]


def _landmarks(posterior: Posterior, loss: Expr) -> list[Array]:
    """Quantiles of what the loss sets the action against: a dip too narrow for a scan is there."""
    sums = (node for node in walk(loss) if isinstance(node, Call) and node.op == "add")
    forms = (linear_form(gap, {ACTION}) for gap in (*sums, *switches(loss)))
    roots = [fold(-own.offset / own.slope, {}) for own in forms if own and own.terms]
    if not any(root.names for root in roots):
        roots += map(Name, sorted(loss.names - {ACTION} - posterior.sizes.keys()))
    marks = [np.atleast_2d(evaluate(root, {})) for root in roots if not root.names]
    for root in list(dict.fromkeys(root for root in roots if root.names))[:MOST_ROOTS]:
        with suppress(SpecError):
            marks += list(Law(posterior, root).quantiles(LEVELS)[0])
    return [own for own in marks if own.shape[-1] == 1]


def _dips(actions: Array, means: Array) -> Iterator[list[Array]]:
    """The lowest few actions from which the loss rises both ways, each between its neighbours."""
    order = np.argsort(actions, axis=1)
    actions, means = (np.take_along_axis(own, order, 1) for own in (actions, means))
    means = np.fmin(means, np.inf)
    steps, slack = np.diff(means, prepend=means[:, :1]), 1e-6 * np.abs(means)
    falls, rises = steps < -slack, steps > slack
    # A valley ends where the loss, having risen, starts to fall again.
    turned = np.maximum.accumulate(np.where(falls | rises, np.arange(falls.shape[1]), 0), axis=1)
    valley = np.cumsum(falls & np.roll(np.take_along_axis(rises, turned, 1), 1, axis=1), axis=1)
    for turn in range(MOST_DIPS):
        if turn and np.isinf(means).all():
            return
        least = means.argmin(axis=1)
        yield _around(actions, means, least)[0]
        means = np.where(valley == np.take_along_axis(valley, least[:, None], 1), np.inf, means)


def _refined(posterior: Posterior, loss: Expr, low: Array, at: Array, high: Array) -> Array:
    """The least action seen, and a parabola's vertex once the loss is nearly level round it."""
    steps, done = np.linspace(0, 1, LATER_SCANS // 2 + 1), np.zeros(low.shape, dtype=bool)
    best = np.hstack([at, at])
    for _ in range(40):
        actions = np.hstack([at + (low - at) * steps[:0:-1], at + (high - at) * steps])
        expected = _expected(posterior, loss, actions)
        means = np.fmin(expected.mean, np.inf)
        (low, at, high), (left, here, right) = _around(actions, means, means.argmin(axis=1))
        down, up = (left - here) / (at - low), (right - here) / (high - at)
        vertex = (low + at) / 2 + (high - low) / 2 * down / (down + up)
        vertex = np.where((low < vertex) & (vertex < high), vertex, at)
        best = np.where(done, best, np.hstack([vertex, at]))
        scale = np.fmax(np.fmin.reduce(expected.sd, 1, keepdims=True), 1e-3 * np.abs(here))
        noise = np.fmin.reduce(expected.error, 1, keepdims=True)
        done |= np.maximum(left, right) - here <= np.maximum(3e-6 * scale, 3 * noise)
        done |= np.isinf(here) | (high - low < 1e-12 * np.abs(at))
        if done.all():
            break
    return np.where(np.isinf(left + right), np.nan, best)


def _around(actions: Array, means: Array, chosen: Array) -> tuple[list[Array], list[Array]]:
    """An action and its nearest others, then their means. At an end, it is its own neighbour."""
    gaps = actions - np.take_along_axis(actions, chosen[:, None], 1)
    sides = [np.where(own > 0, own, np.inf) for own in (-gaps, gaps)]
    left, right = (np.where(np.isinf(x).all(axis=1), chosen, x.argmin(axis=1)) for x in sides)
    places = np.stack([left, chosen, right], axis=1)
    found = (np.hsplit(np.take_along_axis(table, places, 1), 3) for table in (actions, means))
    return next(found), next(found)
