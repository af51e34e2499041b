"""Bounds on an expression, by interval arithmetic."""

import math
from collections.abc import Mapping

import numpy as np

from bayesspec.expressions.evaluate import OPERATIONS
from bayesspec.expressions.structure import LOGIC
from bayesspec.expressions.tree import Call, Constant, Expr, number

Range = tuple[float, float]
EVERYTHING: Range = (-math.inf, math.inf)
RISING = {"exp", "expm1", "log", "log1p", "log10", "log2", "sqrt", "logit", "inv_logit", "floor",
          "normal_cdf", "add", "min", "max"}  # fmt: skip


def value_range(expr: Expr, ranges: Mapping[str, Range]) -> Range:
    """Bounds that the expression stays within, by interval arithmetic."""
    if isinstance(expr, Call):
        low, high = _combined_range(expr.op, [value_range(arg, ranges) for arg in expr.args])
    elif not isinstance(expr, Constant):
        return ranges.get(expr.identity, EVERYTHING)
    elif (only := number(expr)) is not None:
        low = high = only
    else:
        low, high = (pick.reduce(expr.value, None, initial=np.nan) for pick in (np.fmin, np.fmax))
    return (
        -math.inf if math.isnan(low) else float(low),
        math.inf if math.isnan(high) else float(high),
    )


def _combined_range(op: str, spans: list[Range]) -> Range:
    low, high = spans[0]
    if op in RISING:
        lows, highs = zip(*spans, strict=True)
        low, high = float(OPERATIONS[op](*lows)), float(OPERATIONS[op](*highs))
        return (0.0 if op == "sqrt" and math.isnan(low) else low), high
    if op in LOGIC:
        return 0.0, 1.0
    if op in ("take", "least", "greatest", "mean"):
        return low, high
    if op in ("if", "vector"):
        return _hull([end for span in spans[op == "if" :] for end in span])
    if op == "mul":
        for span in spans[1:]:
            low, high = _hull([a * b if a and b else 0.0 for a in (low, high) for b in span])
        return low, high
    if op == "div":
        return _combined_range("mul", [spans[0], _combined_range("pow", [spans[1], (-1, -1)])])
    if op == "pow":
        return _power_range(spans[0], spans[1])
    return {
        "neg": (-high, -low),
        "abs": (max(low, -high, 0.0), max(-low, high)),
        "sin": (-1.0, 1.0),
        "cos": (-1.0, 1.0),
        "sd": (0.0, math.inf),
        "sum": (0.0 if low >= 0 else -math.inf, math.inf),
    }.get(op, EVERYTHING)


def _power_range(base: Range, exponent: Range) -> Range:
    if base[0] < 0:
        whole = exponent[0] == exponent[1] and float(exponent[0]).is_integer()
        if whole and exponent[0] % 2 == 0:
            return _power_range(_combined_range("abs", [base]), exponent)
        if not whole or (exponent[0] < 0 <= base[1]):
            return EVERYTHING
    return _hull([float(np.power(np.float64(b) + 0.0, e)) for b in base for e in exponent])


def _hull(ends: list[float]) -> Range:
    return min(ends), max(ends)
