"""Structure in compiled expressions: linear forms, powers and elements."""

from collections.abc import Callable, Collection, Iterable, Set
from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import COMPARISONS, REDUCTIONS, fold, take
from bayesspec.expressions.tree import (
    ONE,
    ZERO,
    Call,
    Constant,
    Expr,
    Name,
    add,
    map_args,
    number,
    walk,
)

LOGIC = {*COMPARISONS, "and", "or", "not"}


@dataclass(frozen=True)
class LinearForm:
    """`offset` plus the sum of coefficient × target. A target is a name, a `take` or a `dot`."""

    offset: Expr
    terms: tuple[tuple[Expr, Expr], ...]

    @property
    def slope(self) -> Expr:
        """The sum of the coefficients: the whole slope, where there is one target."""
        return add(*[coefficient for coefficient, _ in self.terms])

    def scaled(self, scale: Callable[[Expr], Expr]) -> LinearForm:
        offset = ZERO if self.offset == ZERO else scale(self.offset)
        return LinearForm(offset, tuple((scale(c), target) for c, target in self.terms))


def linear_form(expr: Expr, names: Set[str]) -> LinearForm | None:
    """The expression as a linear function of `names`, if it is one."""
    if expr.names.isdisjoint(names):
        return LinearForm(expr, ())
    if not isinstance(expr, Call):
        return LinearForm(ZERO, ((ONE, expr),))
    op, args = expr.op, expr.args
    involved = [i for i, arg in enumerate(args) if not arg.names.isdisjoint(names)]
    if op in ("take", "dot") and involved == [0] and isinstance(args[0], Name):
        return LinearForm(ZERO, ((ONE, expr),))
    if op == "if" and 0 not in involved:
        test = Call("!=", args[0], ZERO)
        yes, no = (linear_form(option, names) for option in args[1:])
        if yes is None or no is None:
            return None
        yes, no = _only_where(test, yes), _only_where(Call("not", test), no)
        return LinearForm(yes.offset + no.offset, yes.terms + no.terms)
    if op == "add":
        forms = [form for arg in args if (form := linear_form(arg, names)) is not None]
        if len(forms) < len(args):
            return None
        return LinearForm(add(*[f.offset for f in forms]), sum((f.terms for f in forms), ()))
    if len(involved) > 1 or op not in ("neg", "mul", "div") or (op, involved) == ("div", [1]):
        return None
    at = involved[0]
    inner = linear_form(args[at], names)
    return inner and inner.scaled(lambda part: Call(op, *args[:at], part, *args[at + 1 :]))


def _only_where(test: Expr, form: LinearForm) -> LinearForm:
    """Zero elsewhere, even if a part has no value there, which a product would not mend."""

    def guarded(part: Expr) -> Expr:
        return test * part if _has_value(part) else Call("if", test, part, ZERO)

    def placed(target: Expr) -> Expr:
        if not isinstance(target, Call) or target.op != "take" or _has_value(target.args[1]):
            return target
        return Call(target.op, target.args[0], Call("if", test, target.args[1], ZERO))

    form = form.scaled(guarded)
    return LinearForm(form.offset, tuple((c, placed(target)) for c, target in form.terms))


def _has_value(expr: Expr) -> bool:
    """Whether it is sure to be finite."""
    if isinstance(expr, Call):
        is_safe = expr.op in ("add", "mul", "neg", "take", *LOGIC)
        return is_safe and all(map(_has_value, expr.args))
    return not isinstance(expr, Constant) or bool(np.isfinite(expr.value).all())


def at_positions(vector: Expr, positions: Expr, has_elements: Callable[[str], bool]) -> Expr:
    """`vector[positions]`, with the indexing moved onto the leaves, where solvers can see it."""
    if isinstance(vector, Constant):
        varies = np.shape(vector.value)[-1:] > (1,)
        return Call("take", vector, positions) if varies else vector
    if not isinstance(vector, Call):
        return Call("take", vector, positions) if has_elements(vector.identity) else vector
    if vector.op in REDUCTIONS:
        return vector
    if vector.op in ("vector", "dot", "lag"):
        return Call("take", vector, positions)
    if vector.op == "take":
        return Call("take", vector.args[0], at_positions(vector.args[1], positions, has_elements))
    return map_args(vector, lambda arg: at_positions(arg, positions, has_elements))


def select(expr: Expr, positions: Array, vectors: Collection[str]) -> Expr:
    """Some elements of an expression. Of its names, only `vectors` have elements."""
    if isinstance(expr, Constant):
        if np.shape(expr.value)[-1:] in ((), (1,)):
            return expr
        return Constant(take(expr.value, positions))
    if not isinstance(expr, Call):
        return Call("take", expr, Constant(positions)) if expr.identity in vectors else expr
    if expr.op in REDUCTIONS or expr.op == "whole":
        return expr
    if expr.op in ("take", "dot", "table_row"):
        return Call(expr.op, expr.args[0], *[select(x, positions, vectors) for x in expr.args[1:]])
    if expr.op == "vector":
        if positions.size == 1:
            return expr.args[int(positions[0])]
        return pick(Constant(positions), expr.args)
    return map_args(expr, lambda arg: select(arg, positions, vectors))


def pick(position: Expr, options: Collection[Expr]) -> Expr:
    """The option at a position, written with arithmetic alone."""
    chosen = [
        Call("if", Call("==", position, Constant(k)), option, ZERO)
        for k, option in enumerate(options)
    ]
    return fold(add(*chosen), {})


def power_of(expr: Expr, name: str, is_target: Callable[[Expr], bool]) -> float | None:
    """k, where the expression is target**k times something free of `name`."""
    if name not in expr.names:
        return 0.0
    if is_target(expr):
        return 1.0
    if not isinstance(expr, Call):
        return None
    powers = [k for arg in expr.args if (k := power_of(arg, name, is_target)) is not None]
    if len(powers) < len(expr.args):
        return None
    if expr.op == "pow":
        exponent = number(expr.args[1])
        return None if exponent is None else powers[0] * exponent
    if expr.op == "add" and len(set(powers)) == 1:
        return powers[0]
    return {"mul": sum(powers), "div": powers[0] - powers[-1], "sqrt": powers[0] / 2}.get(expr.op)


def is_finite_valued(expr: Expr, discrete: Collection[str]) -> bool:
    """Whether it takes separate values only, though continuous names may choose among them."""
    if not isinstance(expr, Call):
        return not isinstance(expr, Name) or expr.name in discrete
    if expr.op in LOGIC or expr.op in ("argmax", "argmin", "floor", "count"):
        return True
    return all(is_finite_valued(arg, discrete) for arg in expr.args[expr.op == "if" :])


def is_one_for_all(exprs: Iterable[Expr], vectors: Collection[str]) -> bool:
    """Whether no expression differs from one row or element to the next."""
    return not any(
        (isinstance(node, Constant) and np.shape(node.value)[-1:] > (1,))
        or (isinstance(node, Name) and node.name in vectors)
        or (isinstance(node, Call) and node.op == "vector")
        for expr in exprs
        for node in walk(expr)
    )
