"""Where a distribution is censored: as a whole, or in some of its cases."""

from collections.abc import Iterator

from bayesspec.expressions.tree import ONE, Call, Constant, Expr
from bayesspec.model.ir import Dist


def censorings(dist: Dist, guard: Expr = ONE) -> Iterator[tuple[Expr, Dist]]:
    """Each `Censored`, after an expression that is 1 where it applies."""
    if dist.family == "Censored":
        yield guard, dist
    for k, part in enumerate(dist.parts if dist.family == "Cases" else ()):
        here = Call("==", dist.args["selector"], Constant(k))
        yield from censorings(part, Call("and", guard, here))


def uncensored(dist: Dist) -> Dist:
    if dist.family == "Cases":
        return Dist(family="Cases", args=dist.args, parts=tuple(map(uncensored, dist.parts)))
    return dist.parts[0] if dist.family == "Censored" else dist


def without_until(dist: Dist) -> Dist:
    """Only to see what it needs in every row: `until` is empty in most."""
    args = {name: arg for name, arg in dist.args.items() if name != "until"}
    parts = tuple(map(without_until, dist.parts))
    return Dist(family=dist.family, args=args, parts=parts, values=dist.values)
