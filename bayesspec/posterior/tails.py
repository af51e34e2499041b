"""Tiny probabilities on a lattice or Sobol points, whose nodes stop short of the event."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.posterior.cloud import spread
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.limits import TooFine
from bayesspec.posterior.lines import grid_line
from bayesspec.posterior.margins import margin
from bayesspec.posterior.refinement import Estimate
from bayesspec.posterior.rules import leading, panel_rule
from bayesspec.posterior.schemes import ranked_lines
from bayesspec.posterior.sources import Integrated, Part
from bayesspec.posterior.steps import Posterior


def tilted_tail(posterior: Posterior, parts: Sequence[Part], plain: Estimate) -> Estimate | None:
    """Integrate the density times a smoothed indicator of the event, then undo the smoothing."""
    part, source = parts[0], parts[0].sources[-1]
    if (
        len(parts) > 1
        or len(part.sources) > 1
        or part.width > 1
        or not isinstance(source, Integrated)
    ):
        return None
    side = int(plain.value.argmin())
    if source.grid.dimension == 1 or (signed := margin(part.expr)) is None:
        return None
    if plain.error.max() < 1e-2 * plain.value.min() and plain.value.min() > 1e-7:
        return plain
    inward = -signed if side else signed
    nodes = source.nodes(0)
    margins = evaluate(inward, source.placed(nodes.points)).ravel()
    mean = nodes.weights @ margins
    sd = np.sqrt(nodes.weights @ (margins - mean) ** 2)
    if not mean < 0 < sd:
        return None
    softness = sd / max(1.0, -mean / sd)  # about the depth at which the event's mass lies

    def log_tilt(values: Values) -> Array:
        return np.fmax(special.log_ndtr(evaluate(inward, values) / softness), -np.inf)

    try:
        tilted = Integrated(source.step, source.step.tilted(log_tilt))
        fine, coarse = (
            _untilted(Part(inward, (tilted,), 1, 1), softness, level) for level in (0, -1)
        )
    except SpecError, TooFine:
        return None
    scale = np.exp(tilted.grid.log_evidence - source.grid.log_evidence)
    small = scale * fine.mean()
    error = scale * (spread(fine) if len(fine) > 1 else 2 * abs(fine - coarse)[0])
    error += small * (tilted.grid.evidence_error + source.grid.evidence_error)
    if error > plain.error.max() > 0 and plain.value.min() > 0 and error > 0.1 * small:
        return plain
    value = np.array([1 - small, small] if side else [small, 1 - small]).reshape(2, 1, 1)
    return Estimate(value, np.full((1, 1, 1), error))


def _untilted(part: Part, softness: float, level: int) -> Array:
    """The mean of indicator / tilt under the tilted density, for each replicate."""
    source = part.sources[0]
    assert isinstance(source, Integrated)
    axes = ranked_lines(part, [part.expr], True)
    if not axes or (lines := source.grid.lines(axes[0].axis, level)) is None:
        nodes = source.nodes(max(level, 0), rough=True)
        margins, weights = (
            evaluate(part.expr, source.placed(nodes.points)),
            leading(nodes.weights, 3),
        )
        count = REPLICATES
    else:
        line = grid_line(lines, leading(np.arange(len(lines.weights)), 3), source.at)
        t, widths = panel_rule(line.scan, line.zeros([part.expr], level), -1)
        margins, weights = (
            line.along(part.expr)(t),
            widths * line.pdf(t) * leading(lines.weights, 3),
        )
        count = 1
    terms = np.where(margins > 0, weights / special.ndtr(margins / softness), 0)
    return count * terms.reshape(count, -1).sum(axis=1)
