"""A parsed expression back as text."""

from bayesspec.expressions.tree import Call, Constant, Expr, Label

# Symbol and precedence.
INFIX = {
    "or": ("or", 1),
    "and": ("and", 2),
    **{op: (op, 4) for op in ("<", "<=", ">", ">=", "==", "!=", "in", "not in")},
    "add": ("+", 5),
    "mul": ("*", 6),
    "div": ("/", 6),
    "pow": ("**", 8),
}


def show(expr: Expr, outer: int = 0) -> str:
    if isinstance(expr, Constant):
        text = ", ".join(f"{value:.15g}" for value in expr.value.flat)
        return f"({text})" if text.startswith("-") and outer > 7 else text
    if isinstance(expr, Label):
        return f'"{expr.text}"'
    if not isinstance(expr, Call):
        return str(expr.identity)
    text, precedence = _call(expr)
    return f"({text})" if precedence < outer else text


def _call(call: Call) -> tuple[str, int]:
    op, args = call.op, call.args
    if op in INFIX:
        symbol, precedence = INFIX[op]
        first = show(args[0], precedence + (op == "pow"))
        rest = [show(arg, precedence + 1) for arg in args[1:]]
        return f" {symbol} ".join([first, *rest]).replace("+ -", "- "), precedence
    if op in ("neg", "not"):
        return (f"-{show(args[0], 7)}", 7) if op == "neg" else (f"not {show(args[0], 3)}", 3)
    if op == "if":
        return f"{show(args[1], 1)} if {show(args[0], 1)} else {show(args[2])}", 0
    shown = [show(arg) for arg in args]
    if op == "[]":
        return f"{show(args[0], 9)}[{shown[1]}]", 9
    if op == "[list]":
        return f"[{', '.join(shown)}]", 9
    if op == "[table]":
        pairs = zip(shown, shown[len(shown) // 2 :], strict=False)
        return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}", 9
    keys = [""] * (len(args) - len(call.keywords)) + [f"{key}=" for key in call.keywords]
    return f"{op.removesuffix('()')}({', '.join(map(str.__add__, keys, shown, strict=True))})", 9
