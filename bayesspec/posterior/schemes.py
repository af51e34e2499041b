"""The ways to integrate a part, in the order to try them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array, without_nan
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.kinks import branches
from bayesspec.expressions.structure import is_finite_valued, linear_form
from bayesspec.expressions.tree import Expr
from bayesspec.families import Categorical, Fixed, Mixture
from bayesspec.posterior.cloud import Scheme
from bayesspec.posterior.funnel import axis_through_neck
from bayesspec.posterior.sources import Draw, Integrated, Part

FEW = 4  # dimensions
MOST_JUMPS = 12
MANY_ELEMENTS = 30
FEWEST_POOLED = 16  # elements whose errors vouch for one another
MOST_FOR_LINES = 16  # groups


def has_sobol_grid(part: Part) -> bool:
    return any(grid.method == "sobol" for grid in part.grids)


def _can_be_cut(part: Part, kinks: Sequence[Expr]) -> bool:
    """Whether quadrature can follow the kinks: any number in one dimension, but few in several."""
    if has_sobol_grid(part):
        return False
    crossed = sum(not kink.names <= part.discrete for kink in kinks)
    return crossed <= (MOST_JUMPS if part.dimension > 1 else 50 * MOST_JUMPS)


def _can_be_line(part: Part, source: Draw | Integrated, discrete_too: bool) -> bool:
    if not all(
        isinstance(s, Draw) and not (s.discrete or s.error) for s in part.descendants(source)
    ):
        return False
    others = part.expr.names - set(source.names)
    if not (discrete_too or part.descendants(source)) and is_finite_valued(part.expr, others):
        return False  # it only chooses between values, so it gives the law no density
    if isinstance(source, Integrated):
        return source.grid.method != "sobol"
    if not source.discrete and len(part.continuous) <= 6:
        return True
    dist = source.make(part.typical())
    if source.discrete:
        whole = not isinstance(dist, Categorical | Fixed | Mixture)
        return discrete_too and whole and not part.descendants(source)
    return not dist.atoms()


def _variation(part: Part, scheme: Scheme, exprs: Sequence[Expr]) -> list[Array]:
    """How far each expression moves as the line goes from one sd below centre to one above."""
    source = scheme.line
    assert source is not None
    scores = np.array([0.16, 0.5, 0.84]).reshape(3, 1, 1, 1)
    moved = scores if isinstance(source, Draw) else source.across(scheme.axis)
    values, zeros = part.typical({source: moved}), np.zeros((3, 1, part.batch, part.width))
    return [without_nan(_travel(evaluate(expr, values) + zeros)) for expr in exprs]


def _travel(path: Array) -> Array:
    return np.abs(path[1:] - path[:-1]).sum(axis=0)


def ranked_lines(part: Part, exprs: Sequence[Expr], discrete_too: bool) -> list[Scheme]:
    """The sources that can be taken exactly. The one that moves the expressions most leaves the
    smoothest integral over the rest."""
    sources = [s for s in part.sources[-8:] if isinstance(s, Draw | Integrated)]
    schemes = [
        Scheme(source, axis)
        for source in sources
        if _can_be_line(part, source, discrete_too)
        for axis in range(source.grid.dimension if isinstance(source, Integrated) else 1)
    ]
    if len(schemes) < 2 or not exprs:
        return schemes
    moves = np.array([_variation(part, scheme, exprs) for scheme in schemes])
    shares = (moves / np.maximum(moves.max(axis=0), 1e-300)).reshape(len(schemes), -1).mean(axis=1)
    cheap = [1 if s.line and part.descendants(s.line) else 3 for s in schemes]
    order = np.argsort(-shares * cheap, kind="stable")
    return [schemes[k] for k in order[:3] if k == order[0] or shares[k] > 1e-3]


def poorly_served(part: Part, scheme: Scheme) -> Array:
    """The records in which another source would make a much better line than the scheme's."""
    others = ranked_lines(part, [part.expr], False)
    if scheme not in others:
        return np.array(False)
    moves = np.array([_variation(part, own, [part.expr])[0] for own in others])
    return moves[others.index(scheme)] < moves.max(axis=0) / 1.5


def _condensed(part: Part, line: Draw | None) -> Iterator[Scheme]:
    """Many groups pin their shared parameters down, so each group hardly varies across the grid."""
    is_many = part.groups >= MANY_ELEMENTS and part.width >= FEWEST_POOLED
    if is_many and part.grids and not part.kinks and not has_sobol_grid(part):
        yield Scheme(line, condensed=True)


def _blends(part: Part, leaf: Draw) -> Iterator[Scheme]:
    """The ways to average a draw's own distribution over its parents."""
    yield from _condensed(part, leaf)
    source = part.sources[0]
    is_plain = len(part.sources) <= 2 and not leaf.discrete and not part.kinks
    if is_plain and isinstance(source, Integrated) and source.grid.method == "lattice":
        yield Scheme(leaf, top_level=0)
        yield Scheme(leaf, axis_through_neck(source, leaf), funnel=True)
    # Over one parent, a normal's fine rule costs less than the steps that would lead up to it.
    is_small = leaf.is_normal and len(part.sources) == 2 and part.batch * part.width <= FEW
    yield Scheme(leaf, first_level=3 * (is_small and not part.grids and not part.discrete))


def schemes_for(part: Part, exprs: Sequence[Expr], is_event: bool) -> Iterator[Scheme]:
    """In the order to try them. The last is random."""
    if not is_event and part.leaf is not None and not has_sobol_grid(part):
        yield from _blends(part, part.leaf)
    # A line through the shared parameters solves every group again for each of them.
    is_one_of_many = not is_event and part.leaf is not None and part.groups > MOST_FOR_LINES
    cut = _can_be_cut(part, exprs) and not is_one_of_many
    lines = ranked_lines(part, exprs, is_event) if cut or len(exprs) <= 2 else []
    if cut:
        yield from (scheme for scheme in lines if is_event or scheme.line is not part.leaf)
        if is_event and (not lines or not part.continuous):
            yield Scheme()
    leaves = [s for s in lines if isinstance(s.line, Draw) and not part.descendants(s.line)]
    if not is_event:  # among many sources or terms, a line is not worth a search for its roots
        is_light = part.dimension <= FEW and part.bulk < 2
        leaves = [s for s in leaves if is_light or _is_straight(part, s)]
    is_simple = len(exprs) <= 2 if is_event else len(branches(part.expr)) == 1
    yield replace(leaves[0] if leaves and is_simple else Scheme(), random=True)


def _is_straight(part: Part, scheme: Scheme) -> bool:
    return scheme.line is not None and linear_form(part.expr, set(scheme.line.names)) is not None


def plain_schemes(part: Part) -> Iterator[Scheme]:
    """With no line: the lattice's axes are only directions to cut along."""
    yield from _condensed(part, None)
    if _can_be_cut(part, part.kinks):
        lattices = any(grid.method == "lattice" for grid in part.grids) and part.kinks
        ranked = ranked_lines(part, part.kinks, True) if lattices else []
        yield from [Scheme(axis=s.axis) for s in ranked if isinstance(s.line, Integrated)] or [
            Scheme()
        ]
    yield Scheme(random=True)
