"""Censor simulated values as the data was censored.

A censored row shows its limit. Any other row's limit lay beyond its value, and is drawn from the
Kaplan-Meier estimate of the limits. So no limit depends on the value that it is applied to.
"""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.tree import ONE, Call, Expr, Name
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import is_discrete

SIDES = {"right": (1, ">="), "left": (-1, "<=")}


@dataclass(frozen=True)
class Censor:
    """One `Censored`. What it knows of each row stands among the values, under `key(part)`."""

    variable: Variable
    guard: Expr
    dist: Dist
    number: int

    def key(self, part: str) -> str:
        return f"#censor {self.number} {part}"

    def design(self, data: Values, rng: np.random.Generator) -> dict[str, Array]:
        """For each of the data's rows: its limits, its interval, and room for what is drawn."""
        exprs = self.variable.value, self.variable.repeat, self.guard, *self.dist.args.values()
        seen, repeat, applies, right, left, until = (
            np.ravel(own) for own in np.broadcast_arrays(*(evaluate(x or ONE, data) for x in exprs))
        )
        parts = {"start": seen, "width": np.where(until > seen, until - seen, np.nan)}
        for side, flag in (("right", right), ("left", left)):
            (sign, test), asked = SIDES[side], self.dist.args[side]
            if isinstance(asked, Call) and (asked.op, asked.args[0]) == (test, self.variable.value):
                parts[side] = np.ravel(evaluate(asked.args[1], data)) + np.zeros(len(seen))
            else:
                weight = np.where((applies == 1) & ~np.isnan(seen + flag), repeat, 0)
                parts[side] = sign * _limits(sign * seen, flag == 1, weight, rng)
        parts |= {f"drawn {part}": np.full(len(seen), np.nan) for part in self.dist.args}
        return {self.key(part): column[None] for part, column in parts.items()}

    def recorded(self, drawn: Array, values: Values, rows: slice) -> Array:
        """What is written down for each value."""
        start, width, high, low = (values[self.key(x)] for x in ("start", "width", *SIDES))
        right = drawn >= high
        left = (drawn <= low) & ~right
        # A row's interval is one of a run of like ones, so where a value falls is all it tells.
        gap = float(is_discrete(self.dist))
        lower = start + (width + gap) * np.floor((drawn - start) / (width + gap))
        until = np.where(right | left, np.nan, np.minimum(lower + width, high - gap))
        if isinstance(self.dist.args["until"], Name):
            lower = np.maximum(lower, instantiate(self.dist.parts[0], values).support()[0])
        lower = np.where(np.isnan(until), drawn, np.maximum(lower, low + gap))
        applies = evaluate(self.guard, values) == 1
        for part, column in zip(self.dist.args, (right, left, until), strict=True):
            own = np.where(applies, column, np.nan)
            values[self.key(f"drawn {part}")][..., rows] = own[..., rows]
        return np.where(applies, np.where(right, high, np.where(left, low, lower)), drawn)

    def drawn(self, values: Values) -> list[tuple[Expr, Array]]:
        """`right`, `left` and `until`, with what each must be; NaN in another case's rows."""
        return [(x, values[self.key(f"drawn {part}")]) for part, x in self.dist.args.items()]

    def write(self, values: dict[str, Array], columns: Set[str]) -> set[str]:
        """Fill in the arguments that are plain columns, and name them."""
        elsewhere = np.isnan(values[self.key("drawn right")])
        plain = {x.name: own for x, own in self.drawn(values) if isinstance(x, Name)}
        for key in plain.keys() & columns:
            values[key] = np.where(elsewhere, values[key], plain[key])
        return plain.keys() & columns

    def copy(self, values: dict[str, Array], data: Values, columns: Set[str]) -> dict[str, Array]:
        """A flag such as `state == "alive"` is copied from a row of the data where it is right.

        Gives that row for each input, or -1 where it stays as it is.
        """
        flags = [
            (x, own)
            for x, own in self.drawn(values)[:2]
            if isinstance(x, Call) and x.names.isdisjoint((self.variable.value or ONE).names)
        ]
        shown = np.ravel(sum(2**k * evaluate(x, data) for k, (x, _) in enumerate(flags)))
        wanted = np.ravel(sum(2**k * own for k, (_, own) in enumerate(flags)))
        donors = np.full(len(wanted), -1)
        for kind, row in zip(*np.unique(shown, return_index=True), strict=True):
            donors[wanted == kind] = row
        copied = {key: donors for x, _ in flags for key in x.names & columns}
        for key in copied:
            values[key] = np.where(donors < 0, values[key], data[key][:, donors])
        return copied

    def verify(self, values: Values) -> None:
        applies = ~np.isnan(values[self.key("drawn right")])
        for part, (expr, meant) in zip(self.dist.args, self.drawn(values), strict=True):
            agrees = np.isclose(evaluate(expr, values), meant, rtol=1e-9, atol=0, equal_nan=True)
            if (applies & ~agrees).any():
                message = f"no row of the data shows how to write `{part}` for a simulated value"
                hint = f"give `{part}` a column of its own"
                raise error("unsupported", message, self.variable.path, hint=hint)


def _limits(seen: Array, censored: Array, weight: Array, rng: np.random.Generator) -> Array:
    """The upper limit of each row; infinite where the estimate has none left."""
    counted = weight > 0
    points, at = np.unique(seen[censored & counted], return_inverse=True)
    stopped = np.bincount(at, weight[censored & counted], len(points))
    passed = np.bincount(np.searchsorted(points, seen[counted]), weight[counted], len(points) + 1)
    beyond = np.cumsum(passed[::-1])[::-1][1:]
    hazard = np.append(0, np.cumsum(np.log1p(stopped / beyond)))
    reached = hazard[np.searchsorted(points, np.where(np.isnan(seen), -np.inf, seen), "right")]
    stop = np.searchsorted(hazard[1:], reached + rng.standard_exponential(len(seen)), "right")
    return np.where(censored & counted, seen, np.append(points, np.inf)[stop])
