"""Compile a distribution written as a call, such as `Beta(mean=m, strength=10)`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import KeyPath, did_you_mean, error
from bayesspec.expressions.show import show
from bayesspec.expressions.tree import (
    INFINITY,
    MINUS_INFINITY,
    ZERO,
    Call,
    Constant,
    Expr,
    Name,
    number,
    walk,
    wrap,
)
from bayesspec.families import FAMILIES, find_family, match_form
from bayesspec.families.base import Domain, Form, Violations
from bayesspec.model.axes import Axis, Typed, align, counting, numbers_of, on_axis
from bayesspec.model.context import Context
from bayesspec.model.domains import shares_sum_to_one, vector_sums_to_one
from bayesspec.model.elicited import elicited_arguments
from bayesspec.model.ir import Dist, Levels, Written
from bayesspec.model.scope import Scope
from bayesspec.model.simplexes import component_variable, picked_dirichlet
from bayesspec.model.support import improper_form

FLAG = Domain("0 or 1 in each row", lambda x: (x == 0) | (x == 1))
SHARE = Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
POSITIVE = Domain("positive", lambda x: x > 0)
# The arguments of each, how many of them are required and may be unnamed.
COMBINATORS: dict[str, tuple[tuple[str, ...], int]] = {
    "Mixture": (("weights", "components"), 2),
    "Truncated": (("d", "lower", "upper"), 1),
    "Censored": (("d", "right", "left", "until"), 1),
    "Elicit": (("family", "between", "mass", "mean", "quantiles"), 1),
    "GPrior": (("g", "inclusion"), 0),
}
_BY_SPELLING = {name.casefold(): name for name in COMBINATORS}
DEFAULTS = {
    "lower": MINUS_INFINITY,
    "upper": INFINITY,
    "right": ZERO,
    "left": ZERO,
    "until": Constant(np.nan),
}


@dataclass
class Compiled:
    dist: Dist
    labels: Levels | None = None
    elements: Axis | None = None  # of a distribution over vectors


@dataclass
class CallCompiler:
    """Compiles the calls of one variable, and keeps what they have in common."""

    scope: Scope
    context: Context
    path: KeyPath
    guard: Expr | None = None
    axis: Axis | None = None
    listed: bool = False  # whether a plain list stood for a column
    written: list[Written] = field(default_factory=list)
    elicited: list[str] = field(default_factory=list)

    def fit(self, typed: Typed, what: str) -> Expr:
        typed = self.scope.fit(typed, self.context, what)
        if self.context.kind == "rows":
            self.listed |= bool(typed.axis and typed.axis.listed) or any(
                isinstance(node, Constant) and node.by_row for node in walk(typed.expr)
            )
        if self.axis is None:
            self.axis = typed.axis
        elif self.axis.listed and typed.axis is not None:
            self.axis = align([Typed(ZERO, self.axis), typed])[1]
        return typed.expr if self.axis is None else on_axis(typed, self.axis).expr

    def argument(self, node: Expr, what: str) -> Expr:
        return self.fit(self.scope.number(node, self.context), what)

    def note(self, family: str, form: Form, args: dict[str, Expr]) -> None:
        written = Written(family=family, form=form, args=args, path=self.path, guard=self.guard)
        self.written.append(written)

    def _note_shares(
        self, family: str, args: dict[str, Expr], check: Callable[..., Violations]
    ) -> None:
        """Plain numbers are checked with the distribution that they make."""
        if any(number(arg) is None for arg in args.values()):
            self.note(family, Form(dict.fromkeys(args, SHARE), 0, check=check), args)

    def call(self, node: Expr, outermost: bool = False) -> Compiled:
        if not isinstance(node, Call) or not node.op.endswith("()"):
            hint = "write a call such as Normal(0, 1), or Fixed(value) for a known value"
            if isinstance(node, Name) and find_family(node.name):
                hint = f"give its arguments: {node.name}(...)"
            raise error("spec", f"{show(node)} is not a distribution", hint=hint)
        name = node.op.removesuffix("()")
        split = len(node.args) - len(node.keywords)
        unnamed, named = node.args[:split], dict(zip(node.keywords, node.args[split:], strict=True))
        if combinator := find_combinator(name):
            given = _bind(combinator, unnamed, named)
            compiled: Compiled = getattr(self, f"_{combinator.lower()}")(given)
            return compiled
        family = _family(name)
        form, given = match_form(family, unnamed, named, map(show, unnamed))
        if family.__name__ in ("Categorical", "Multinomial", "Dirichlet"):
            return self._over_levels(family.__name__, form, given, outermost)
        args = {key: self.argument(arg, f"{name}'s {key}") for key, arg in given.items()}
        self.note(family.__name__, form, args)
        if form.lower is not None:
            args = {key: wrap(arg) for key, arg in form.lower(**args).items()}
        return Compiled(Dist(family=family.__name__, args=args))

    def _over_levels(
        self, family: str, form: Form, given: dict[str, Expr], outermost: bool
    ) -> Compiled:
        key = "concentration" if family == "Dirichlet" else "p"
        node = given[key]
        if family == "Categorical" and isinstance(node, Call) and node.op in ("[list]", "[table]"):
            items, labels = self.scope.entries(node, self.context)
            return self.table([self.fit(item, "p") for item in items], labels)
        vector = self.scope.number(node, self.context)
        own = self.context.elements if family == "Dirichlet" else None
        if own is not None:
            vector = Typed(on_axis(vector, own).expr * Constant(np.ones(own.length)), own)
        if vector.axis is None or vector.axis.levels is None:
            needs = "a list, a table, or a parameter with elements"
            raise error("spec", f"{family}'s {key} must be {needs}", fragment=show(node))
        args: dict[str, Expr] = {key: Call("whole", vector.expr)}
        prior = (
            self.scope.variables.get(vector.expr.name) if isinstance(vector.expr, Name) else None
        )
        is_simplex = prior is not None and prior.dist.family == "Dirichlet"
        if family != "Dirichlet" and not is_simplex:
            self._note_shares(family, {key: vector.expr}, vector_sums_to_one)
        if family == "Categorical":
            levels = vector.axis.levels
            if (values := numbers_of(levels)) is not None and list(values) != sorted(values):
                if is_simplex and outermost and self.context is self.scope.rows:
                    # Observed as labels, the levels need no sorting, which would hide conjugacy.
                    return _categorical(args["p"], levels, as_labels=True)
                return self.table(_entries(vector), levels)
            return _categorical(args["p"], levels)
        if family == "Multinomial":
            args["n"] = self.argument(given["n"], "Multinomial's n")
        self.note(family, form, args | {key: vector.expr})
        return Compiled(Dist(family=family, args=args), elements=vector.axis)

    def table(self, shares: list[Expr], labels: Levels | None) -> Compiled:
        levels = labels or counting(len(shares))
        named = {f"probability of {x}": share for x, share in zip(levels, shares, strict=True)}
        self._note_shares("Categorical", named, shares_sum_to_one)
        if (values := numbers_of(levels)) is not None:
            order = np.argsort(values)
            shares, levels = [shares[k] for k in order], tuple(levels[k] for k in order)
        return _categorical(Call("stack", *shares), levels)

    def _mixture(self, given: dict[str, Expr]) -> Compiled:
        components = given["components"]
        if not isinstance(components, Call) or components.op != "[list]" or not components.args:
            raise error("spec", "Mixture's components must be a list of distributions")
        vectors = self._dirichlets(components.args)
        parts = [x.dist for x in vectors] or [self._numeric(x, "Mixture") for x in components.args]
        if any(map(improper_form, parts)):
            raise error("improper_posterior", "an improper prior cannot be part of a Mixture")
        node = given["weights"]
        if isinstance(node, Call) and node.op == "[list]":
            weights = [self.argument(weight, "a weight") for weight in node.args]
        else:
            weights = _entries(self.scope.number(node, self.context))
        if len(weights) != len(parts):
            message = f"Mixture has {len(parts)} components, so it needs a list of as many weights"
            raise error("spec", message)
        args = {f"weight {k + 1}": weight for k, weight in enumerate(weights)}
        self._note_shares("Mixture", args, shares_sum_to_one)
        if vectors:
            scope = self.scope
            hidden = component_variable(
                weights, str(self.path[1]), self.path, scope.variables.keys()
            )
            selector = Name(hidden.name)
            scope.variables[hidden.name], scope.unknowns[hidden.name] = hidden, Typed(selector)
            return Compiled(picked_dirichlet(selector, parts), elements=vectors[0].elements)
        return Compiled(Dist(family="Mixture", args=args, parts=tuple(parts)))

    def _dirichlets(self, nodes: Sequence[Expr]) -> list[Compiled]:
        """A prior's components, if they are all Dirichlets."""
        named = [find_family(getattr(node, "op", "").removesuffix("()")) for node in nodes]
        if self.context.kind != "prior" or set(named) != {FAMILIES["Dirichlet"]}:
            return []
        found = list(map(self.call, nodes))
        if len({own.elements and own.elements.levels for own in found}) > 1:
            raise error("spec", "every component must have the same levels, in the same order")
        return found

    def _numeric(self, node: Expr, combinator: str) -> Dist:
        part = self.call(node)
        if part.labels or part.elements or part.dist.family in ("GPrior", "Censored"):
            raise error("spec", f"{combinator} cannot hold {show(node)}", fragment=show(node))
        return part.dist

    def _wrapped(self, family: str, given: dict[str, Expr]) -> Dist:
        part = self._numeric(given["d"], family)
        names = COMBINATORS[family][0][1:]
        if len(given) == 1:
            raise error("spec", f"{family} needs at least one of {', '.join(names)}")
        args = {k: self.argument(given[k], k) if k in given else DEFAULTS[k] for k in names}
        return Dist(family=family, args=args, parts=(part,))

    def _truncated(self, given: dict[str, Expr]) -> Compiled:
        return Compiled(self._wrapped("Truncated", given))

    def _censored(self, given: dict[str, Expr]) -> Compiled:
        if self.context.kind != "rows":
            raise error("spec", "Censored describes observations; for a prior, use Truncated")
        dist = self._wrapped("Censored", given)
        flags = {key: dist.args[key] for key in ("right", "left")}
        self.note("Censored", Form(dict.fromkeys(flags, FLAG), 0, check=_one_side), flags)
        return Compiled(dist)

    def _elicit(self, given: dict[str, Expr]) -> Compiled:
        named = given.pop("family")
        family = _family(named.name if isinstance(named, Name) else show(named)).__name__
        return Compiled(Dist(family=family, args=elicited_arguments(family, given, self)))

    def _gprior(self, given: dict[str, Expr]) -> Compiled:
        if self.context.kind != "prior":
            raise error("spec", "GPrior is a prior for coefficients, not a distribution of data")
        if set(given) != {"g", "inclusion"}:
            raise error("spec", "GPrior needs g= and inclusion=")
        args = {"g": self.argument(given["g"], "g")}
        inclusion, parts = given["inclusion"], []
        if isinstance(inclusion, Call) and find_family(inclusion.op.removesuffix("()")):
            parts.append(self.call(inclusion).dist)
            if parts[0].family != "Beta":
                raise error("spec", "GPrior's inclusion must be a number or a Beta")
        else:
            args["inclusion"] = self.argument(inclusion, "inclusion")
        self.note("GPrior", Form({"g": POSITIVE, "inclusion": SHARE}, 0), args)
        return Compiled(Dist(family="GPrior", args=args, parts=tuple(parts)))


def find_combinator(name: str) -> str | None:
    return _BY_SPELLING.get(name.replace("_", "").casefold())


def _one_side(right: Array, left: Array) -> Violations:
    return [(np.asarray(right + left > 1), "a value is censored on both the right and the left")]


def _entries(vector: Typed) -> list[Expr]:
    count = vector.axis.length if vector.axis and vector.axis.levels else 0
    return [Call("take", vector.expr, Constant(k)) for k in range(count)]


def _categorical(shares: Expr, levels: Levels, as_labels: bool = False) -> Compiled:
    numbers = None if as_labels else numbers_of(levels)
    values = numbers or tuple(map(float, range(len(levels))))
    dist = Dist(family="Categorical", args={"p": shares}, values=values)
    return Compiled(dist, labels=None if numbers else levels)


def _family(name: str) -> Any:
    if (family := find_family(name)) is None:
        if name.casefold() == "posterior":
            advice = "give it a name in `prior`, and use that name here"
            raise error("spec", "Posterior(...) can only be a prior", hint=advice, fragment=name)
        nearest = did_you_mean(name, [*FAMILIES, *COMBINATORS])
        hint = None if nearest else "`bayesspec families` lists them"
        raise error("spec", f"{name} is not a distribution{nearest}", hint=hint, fragment=name)
    return family


def _bind(combinator: str, unnamed: Sequence[Expr], named: dict[str, Expr]) -> dict[str, Expr]:
    names, required = COMBINATORS[combinator]
    if len(unnamed) > required:
        choices = ", ".join(f"{name}=" for name in names[required:]) or "no more"
        raise error("spec", f"{combinator} takes {required} unnamed arguments, then {choices}")
    given = dict(zip(names, unnamed, strict=False))
    for key in named:
        if key not in names or key in given:
            cause = f"has no argument {key}{did_you_mean(key, names)}"
            cause = f"is given {key} twice" if key in given else cause
            raise error("spec", f"{combinator} {cause}", fragment=key)
    given |= named
    if absent := [name for name in names[:required] if name not in given]:
        raise error("spec", f"{combinator} needs its argument {absent[0]}")
    return given
