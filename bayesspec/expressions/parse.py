"""Text to a tree. Python's parser reads the syntax; nothing is ever executed."""

import ast
import math
import re
import warnings
from functools import lru_cache

from bayesspec.errors import SpecError, error
from bayesspec.expressions.tree import MAX_DEPTH, Call, Constant, Expr, Label, Name

NUMBER = r"(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
TOKEN = re.compile(
    rf"""(?P<label>"[^"]*"|'[^']*')|(?P<number>{NUMBER})|(?P<name>[^\W\d]\w*)"""
    r"|(?P<space>\s+)|(?P<symbol>\*\*|[<>=!]=|[-+*/^<>=()\[\]{},:])|(?P<stray>.)"
)
KEYWORDS = {"and", "or", "not", "in", "if", "else"}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
               ast.NotEq: "!=", ast.In: "in", ast.NotIn: "not in"}  # fmt: skip
STRAY_HINTS = {
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "%": "write a percentage as a fraction, such as 0.05",
    ".": "names have no attributes",
    "~": "write `name: Family(...)`",
    "−": "type the minus sign as -",
    "“": "type straight quotes",
}
SYNTAX_HINTS = {
    r"=[<>]": "write >= or <=",
    r"^[^(=<>!]+=[^=]+$": "compare with ==",
    r"(?<![\w.])[0-9.]+(?![eE][-+]?[0-9])[^\W\d]": "multiply with *, as in 2 * x",
    r"\b(?:and|or) +[<>=!]": "give each comparison both its sides, or chain them: 0.2 < x < 0.5",
}


@lru_cache(maxsize=4096)
def parse(text: str) -> Expr:
    if PLAIN_NUMBER.fullmatch(text):
        return _constant(text)
    source, leaves = _mask(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
        expr = _Reader(text, leaves).read(tree, 0)
    except RecursionError, MemoryError:
        raise _too_deep() from None
    except SyntaxError as failure:
        if "too many nested" in failure.msg:
            raise _too_deep() from None
        cause = failure.msg.split(". ")[0].split(" (")[0] if source else "it is empty"
        hint = next((say for sign, say in SYNTAX_HINTS.items() if re.search(sign, text)), None)
        raise error("spec", f"cannot read `{_brief(text)}`: {cause}", hint=hint) from None
    return expr


def _brief(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def _too_deep() -> SpecError:
    return error("limit", f"an expression is nested more than {MAX_DEPTH} deep, or is too long")


def _constant(text: str) -> Constant:
    value = float(text.replace("_", ""))
    if not math.isfinite(value):
        raise error("spec", f"{_brief(text)} is too large for a number", fragment=text)
    return Constant(value)


def _mask(text: str) -> tuple[str, list[Expr]]:
    """Swap each leaf for a placeholder, so `lambda`, `010` and `µ` reach us as they were typed."""
    pieces: list[str] = []
    leaves: list[Expr] = []
    for match in TOKEN.finditer(text):
        kind, token = match.lastgroup, match.group()
        if kind == "stray":
            message = f"`{token}` has no meaning in `{_brief(text)}`"
            raise error("spec", message, hint=STRAY_HINTS.get(token), fragment=token)
        if kind == "symbol" or token in KEYWORDS:
            pieces.append("**" if token == "^" else token)
        elif kind != "space":
            pieces.append(f"_{len(leaves)}")
            if kind == "number":
                leaves.append(_constant(token))
            else:
                leaves.append(Name(token) if kind == "name" else Label(token[1:-1]))
    return " ".join(pieces), leaves


class _Reader:
    def __init__(self, text: str, leaves: list[Expr]) -> None:
        self.text, self.leaves = text, leaves

    def refuse(self, why: str) -> SpecError:
        return error("spec", f"cannot read `{_brief(self.text)}`: {why}")

    def word(self, placeholder: str | None) -> str:
        leaf = self.leaves[int(placeholder[1:])] if placeholder else None
        if not isinstance(leaf, Name):
            raise self.refuse("a name is needed before ( or =; multiply with *")
        return leaf.name

    def read(self, node: ast.expr | None, depth: int) -> Expr:
        if depth > MAX_DEPTH:
            raise _too_deep()
        depth += 1
        match node:
            case ast.Name(id=placeholder):
                return self.leaves[int(placeholder[1:])]
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    term = self.read(node.right, depth)
                    terms.append(term if isinstance(node.op, ast.Add) else -term)
                    node = node.left
                return Call("add", self.read(node, depth), *reversed(terms))
            case ast.BinOp(op=ast.Mult()):
                factors = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
                    factors.append(self.read(node.right, depth))
                    node = node.left
                return Call("mul", self.read(node, depth), *reversed(factors))
            case ast.BinOp(left=left, op=ast.Div() | ast.Pow() as operator, right=right):
                op = "div" if isinstance(operator, ast.Div) else "pow"
                return Call(op, self.read(left, depth), self.read(right, depth))
            case ast.UnaryOp(op=operator, operand=operand):
                inner = self.read(operand, depth)
                if isinstance(operator, ast.Not):
                    return Call("not", inner)
                return -inner if isinstance(operator, ast.USub) else inner
            case ast.BoolOp(op=operator, values=values):
                op = "and" if isinstance(operator, ast.And) else "or"
                return Call(op, *[self.read(value, depth) for value in values])
            case ast.Compare(left=left, ops=operators, comparators=others):
                sides = [self.read(side, depth) for side in (left, *others)]
                links = [
                    Call(COMPARISONS[type(operator)], sides[i], sides[i + 1])
                    for i, operator in enumerate(operators)
                ]
                return links[0] if len(links) == 1 else Call("and", *links)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return Call("if", *[self.read(part, depth) for part in (test, body, otherwise)])
            case ast.Subscript(value=target, slice=key):
                return Call("[]", self.read(target, depth), self.read(key, depth))
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return Call("[list]", *[self.read(item, depth) for item in items])
            case ast.Dict(keys=keys, values=values):
                return Call("[table]", *[self.read(item, depth) for item in (*keys, *values)])
            case ast.Call(func=ast.Name(id=placeholder), args=args, keywords=keywords):
                names = tuple(self.word(keyword.arg) for keyword in keywords)
                if len(set(names)) < len(names):
                    raise self.refuse("an argument is named twice")
                given = [self.read(arg, depth) for arg in (*args, *(k.value for k in keywords))]
                return Call(f"{self.word(placeholder)}()", *given, keywords=names)
        raise self.refuse("it is not arithmetic, a comparison or a call")
