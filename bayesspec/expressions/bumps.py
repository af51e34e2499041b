"""What lets an expression rise and fall between two points at which it looks level."""

from bayesspec.expressions.tree import Call, Expr, number, walk

SATURATING = ("exp", "expm1", "inv_logit", "normal_cdf")


def oscillates(expr: Expr) -> bool:
    return any(isinstance(n, Call) and n.op in ("sin", "cos", "floor") for n in walk(expr))


def degree(expr: Expr, name: str) -> float:
    """How often it uses the name, counting powers: no less than a polynomial's degree."""
    if name not in expr.names or not isinstance(expr, Call):
        return float(name in expr.names)
    degrees = [degree(arg, name) for arg in expr.args]
    if expr.op == "pow" and (power := number(expr.args[1])) is not None:
        return degrees[0] * max(1.0, abs(power))
    return sum(degrees)


def saturated(expr: Expr) -> list[Expr]:
    """The arguments of functions that are level, to rounding, over most of their range."""
    calls = (n for n in walk(expr) if isinstance(n, Call) and n.op in SATURATING and n.names)
    return list(dict.fromkeys(call.args[0] for call in calls))
