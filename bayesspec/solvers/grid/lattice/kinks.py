"""Frames that crowd their nodes at a known corner, across which even steps converge slowly."""

from collections.abc import Mapping

import numpy as np

from bayesspec.solvers.grid.lattice.frame import Frame
from bayesspec.solvers.grid.lattice.patch import Patch
from bayesspec.solvers.grid.modes import triangular
from bayesspec.solvers.grid.target import Target

type Kinks = Mapping[int, float]  # coordinate to place

_HARMLESS_DEPTH = 10.0  # of log mass below the top node
_SCALE, _STRETCH = 0.005, 1.5  # of a pinched axis; a corner's error goes with the scale's square


def lone_kinks(patch: Patch, target: Target) -> Kinks:
    """On the coordinates that have just one where there is mass: an axis has only one centre."""
    if not len(target.kinks) or not len(patch.index):
        return {}
    heavy = patch.points[patch.log_masses > patch.log_masses.max() - _HARMLESS_DEPTH]
    found = {}
    for coordinate, column in enumerate(heavy.T):
        own = target.kinks_on(coordinate)
        if len(own := own[(own > column.min()) & (own < column.max())]) == 1:
            found[coordinate] = float(own[0])
    return found


def pinched(frame: Frame, kinks: Kinks) -> Frame:
    """Each kinked coordinate moves along its own axis alone, which is centred on the kink."""
    if not (kinked := list(kinks)):
        return frame
    is_kinked = np.isin(np.arange(len(frame.centre)), kinked)
    order = np.argsort(~is_kinked, kind="stable")
    factor = np.empty(frame.factor.shape)
    factor[np.ix_(order, order)] = triangular(frame.factor[order])
    factor[kinked] = np.diag(np.linalg.norm(factor, axis=1))[kinked]
    factor = Frame.around(frame.centre, factor).factor
    steps = (np.array([*kinks.values()]) - frame.centre[kinked]) / np.diag(factor)[kinked]
    return Frame(
        frame.centre + factor[:, kinked] @ steps,
        factor * np.where(is_kinked, _SCALE, 1),
        np.where(is_kinked, _STRETCH, frame.stretch),
    )
