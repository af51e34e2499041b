"""Other frames to try, when a density converges slowly in the one that its mode suggested."""

from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.lattice.frame import Frame
from bayesspec.solvers.grid.lattice.kinks import Kinks, pinched
from bayesspec.solvers.grid.lattice.patch import Patch
from bayesspec.solvers.grid.modes import triangular
from bayesspec.solvers.grid.target import spread_evenly

# (scale, stretch) of one axis. Pinching crowds the nodes at the centre: a little for the neck of
# a funnel, and a lot for a wall or a corner, which is then left with next to no mass.
_PINCHES = ((1, 2.0), (0.1, 1.5), (1e-5, 2.0))
_SHORT = 2.5  # a stretch


def fitted_frame(patch: Patch, kinks: Kinks) -> Frame:
    """Shaped by the patch's covariance, with short stretches."""
    frame = patch.lattice.frame
    weights = np.exp(patch.log_masses - patch.log_masses.max())
    drawn = np.searchsorted(np.cumsum(weights), weights.sum() * (np.arange(500) + 0.5) / 500)
    offsets = patch.points[drawn] - patch.points[drawn].mean(axis=0)
    moments = Frame.around(frame.centre, triangular(offsets.T / np.sqrt(len(drawn))))
    return pinched(replace(moments, stretch=np.minimum(frame.stretch, _SHORT)), kinks)


def rival_frames(patch: Patch, roughest: int, kinks: Kinks, *, whole: bool) -> list[Frame]:
    """Changes to the roughest axis; with `whole`, also to every axis at once."""
    frame = patch.lattice.frame
    is_roughest = np.arange(len(frame.centre)) == roughest
    rivals = [
        replace(
            frame,
            factor=frame.factor * np.where(is_roughest, scale, 1),
            stretch=np.where(is_roughest, stretch, frame.stretch),
        )
        for scale, stretch in _PINCHES
    ]
    if whole:
        short = np.minimum(frame.stretch, _SHORT)
        rivals += [
            replace(frame, stretch=short),
            fitted_frame(patch, kinks),
            Frame(frame.centre, np.diag(np.diag(frame.factor)), short),
        ]
    return rivals


def matching_spacing(patch: Patch, frame: Frame) -> Array:
    """The spacing that gives another frame about as many nodes, in the same proportions."""
    index = spread_evenly(patch.index[patch.inside] if patch.inside.any() else patch.index, 4000)
    t = frame.positions(patch.lattice.points(index))
    spacing = (np.ptp(t, axis=0) + 1e-9) / (np.ptp(index, axis=0) + 1)
    # A node stands for its whole cell, so its corners measure the cell in the new frame.
    d = index.shape[1]
    sides = [
        frame.positions(patch.lattice.points(index + half))
        - frame.positions(patch.lattice.points(index - half))
        for half in np.eye(d) / 2
    ]
    volume = np.abs(np.linalg.det(np.stack(sides, axis=1) / spacing)).mean()
    return spacing * volume ** (1 / d)
