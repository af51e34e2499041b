"""Find a `max`, `min`, `argmax` or `argmin` of independent draws, and make it one draw."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import Call, Name, swap, walk
from bayesspec.families import Distribution
from bayesspec.posterior.largest import CROWD_ERROR, ERROR, Affine, Largest, LargestOfCrowd
from bayesspec.posterior.limits import Stragglers
from bayesspec.posterior.normals import CROWD, Remembered
from bayesspec.posterior.rules import leading
from bayesspec.posterior.sources import Draw, Part

MOST_RIVALS, MOST_RIVALS_ON_GRID = 60, 6  # for `wins`, whose cost grows as their square


def with_extreme(part: Part, typical: Values, stragglers: Stragglers) -> Part | None:
    """The part with one `max`, `min`, `argmax` or `argmin` of independent draws as a draw."""
    parents = frozenset().union(*[source.parents for source in part.sources])
    leaves = {s.name: s for s in part.continuous if isinstance(s, Draw) and s.name not in parents}
    for node in walk(part.expr) if len(leaves) > 1 else ():
        if not isinstance(node, Call) or node.op not in ("max", "min", "argmax", "argmin"):
            continue
        is_label, first = node.op.startswith("arg"), node.args[0]
        items = first.args if is_label and isinstance(first, Call) else node.args
        fixed = [item for item in items if item.names.isdisjoint(leaves)]
        forms = [linear_form(item, leaves.keys()) for item in items if item not in fixed]
        owners = [{target.identity for _, target in form.terms} for form in forms if form]
        names = set().union(*owners)
        most = MOST_RIVALS_ON_GRID if len(part.continuous) > len(names) else MOST_RIVALS
        is_crowd = len(names) > most
        if not 1 < len(forms) == len(names) == sum(map(len, owners)):
            continue
        if is_label and (fixed or is_crowd):
            continue
        rivals = [
            (leaves[own.pop()], form) for own, form in zip(owners, forms, strict=True) if form
        ]
        name, sign = Name(f"extreme{len(part.sources)}"), 1.0 if node.op.endswith("max") else -1.0
        if is_crowd and not (part.grids and _is_smooth_crowd(rivals, sign, typical)):
            continue
        expr = swap(part.expr, node, Call(node.op, name, *fixed) if fixed else name)
        if expr.names & names or not _suitable(rivals, sign, typical, is_label):
            continue
        kind = partial(LargestOfCrowd if is_crowd else Largest, stragglers=stragglers)
        make = partial(_contest, rivals, sign, is_label, kind)
        needs = (node.names - names).union(*[draw.parents for draw, _ in rivals])
        error, bulk = (CROWD_ERROR, 2 * len(names)) if is_crowd else (ERROR, 1)
        draw = Draw(name.name, needs, Remembered(needs, make), is_label, error=error, bulk=bulk)
        kept = [source for source in part.sources if names.isdisjoint(source.names)]
        return replace(part, expr=expr, sources=(*kept, draw))
    return None


def _contest(
    rivals: list[tuple[Draw, LinearForm]],
    sign: float,
    is_label: bool,
    kind: Callable[[list[Affine]], Largest],
    values: Values,
) -> Distribution:
    largest = kind([_rival(draw, form, sign, values) for draw, form in rivals])
    if is_label:
        return largest.winner()
    return largest if sign > 0 else Affine(largest, np.zeros(()), np.array(sign))


def _rival(draw: Draw, form: LinearForm, sign: float, values: Values) -> Affine:
    slope = evaluate(form.slope, values)
    return Affine(draw.make(values), sign * evaluate(form.offset, values), sign * slope)


def _suitable(
    rivals: list[tuple[Draw, LinearForm]], sign: float, typical: Values, is_label: bool
) -> bool:
    """No ties, no mass that rounds to an end, and for a value, tails that the rule can follow."""
    for draw, form in rivals:
        rival = _rival(draw, form, sign, typical)
        base, far = rival.base, np.array(1e-14)
        if base.atoms() or not np.all(rival.scale):
            return False
        low, high = base.quantile(far), base.quantile(1 - far, far)
        rounded = base.cdf(np.nextafter(low, high)) + base.sf(np.nextafter(high, low))
        if np.any(rounded > 1e-6):
            return False
        if not is_label and not np.all(high - low < 300 * np.sqrt(base.variance())):
            return False
    return True


def _is_smooth_crowd(rivals: list[tuple[Draw, LinearForm]], sign: float, typical: Values) -> bool:
    """Whether there are many, and every upper tail fades away before it meets a bound."""
    scores = leading(np.array([0.5, 1 - 1e-3, 1 - 1e-6]), 3)
    marks = (_rival(draw, form, sign, typical).quantile(scores) for draw, form in rivals)
    return len(rivals) > CROWD and all(np.all(c - b > (b - a) / 10) for a, b, c in marks)
