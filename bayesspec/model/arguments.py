"""The arguments of a prior as it is written, by name: `a`, or `skill.a` within cases.

A mixture's are `weights[1]` and `components[2].a`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bayesspec.errors import did_you_mean, error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.show import show
from bayesspec.expressions.tree import Call, Constant, Expr, add
from bayesspec.families import find_family, match_form
from bayesspec.model.calls import COMBINATORS, find_combinator
from bayesspec.spec import Cases


@dataclass(frozen=True)
class Argument:
    name: str
    value: Expr
    replaced: Callable[[Expr], Any]  # the whole prior, with another value here
    call: str = ""  # the family that it belongs to
    siblings: dict[str, Expr] | None = None  # that family's arguments, for the same element

    def within(self, prefix: str, outer: Callable[[Any], Any]) -> Argument:
        return replace(self, name=prefix + self.name, replaced=lambda x: outer(self.replaced(x)))


def arguments(entry: Any) -> Iterator[Argument]:
    if isinstance(entry, str):
        yield from (own.within("", show) for own in _of_call(parse(entry)))
    elif isinstance(entry, Cases):
        for own in _of_cases(entry.cases, len(entry.given)):
            yield own.within("", lambda cases: entry.model_copy(update={"cases": cases}))
    else:
        for own in _of_shares([parse(text) for text in entry.values()], list(entry)):
            yield own.within("", lambda shares: dict(zip(entry, map(show, shares), strict=True)))


def with_argument(entry: Any, name: str, text: str) -> Any:
    known = {argument.name: argument for argument in arguments(entry)}
    if name not in known:
        nearest = did_you_mean(name, known) or f"; it has {', '.join(known) or 'none'}"
        raise error("spec", f"the prior has no argument {name}{nearest}")
    return known[name].replaced(parse(text))


def _of_cases(cases: dict[str, Any], depth: int) -> Iterator[Argument]:
    for key, entry in cases.items():
        for own in _of_cases(entry, depth - 1) if depth > 1 else arguments(entry):
            yield own.within(f"{key}.", partial(_with_case, cases, key))


def _with_case(cases: dict[str, Any], key: str, entry: Any) -> dict[str, Any]:
    return cases | {key: entry}


def _of_shares(shares: list[Expr], names: list[str]) -> Iterator[Argument]:
    """Changing one share rescales the others, so that they still sum to 1."""
    for k, name in enumerate(names if len(shares) > 1 else ()):

        def replaced(new: Expr, k: int = k) -> list[Expr]:
            rest = add(*shares[:k], *shares[k + 1 :])
            scaled = [1 - new if len(shares) == 2 else share * (1 - new) / rest for share in shares]
            return [*scaled[:k], new, *scaled[k + 1 :]]

        yield Argument(name, shares[k], replaced)


def _of_call(call: Expr) -> Iterator[Argument]:
    if not isinstance(call, Call):
        return
    name, split = call.op.removesuffix("()"), len(call.args) - len(call.keywords)
    if family := find_family(name):
        given = match_form(
            family,
            range(split),
            dict(zip(call.keywords, range(split, len(call.args)), strict=True)),
            [""] * split,
        )[1]
    else:
        own = COMBINATORS[combinator][0] if (combinator := find_combinator(name)) else ()
        given = dict(zip([*own[:split], *call.keywords], range(len(call.args)), strict=False))
    siblings = {key: call.args[position] for key, position in given.items()}
    name = family.__name__ if family else name
    for key, position in given.items():

        def replaced(new: Expr, k: int = position) -> Expr:
            return Call(call.op, *call.args[:k], new, *call.args[k + 1 :], keywords=call.keywords)

        node = call.args[position]
        if key == "d":
            yield from (own.within("", replaced) for own in _of_call(node))
        elif isinstance(node, Call) and node.op in ("[list]", "[table]"):
            yield from (own.within(key, replaced) for own in _of_vector(node, key, name, siblings))
        elif key == "inclusion" and (inner := list(_of_call(node))):
            yield from (own.within(f"{key}.", replaced) for own in inner)
        elif key != "family":
            yield Argument(key, node, replaced, name, siblings)


def _of_vector(node: Call, key: str, family: str, siblings: dict[str, Expr]) -> Iterator[Argument]:
    half = len(node.args) // 2 if node.op == "[table]" else 0
    keys, items = node.args[:half], list(node.args[half:])
    names = [f"[{show(label).strip(chr(34))}]" for label in keys] or [
        f"[{k + 1}]" for k in range(len(items))
    ]
    if key in ("weights", "p"):
        for own in _of_shares(items, names):
            yield own.within("", lambda shares: Call(node.op, *keys, *shares))
        return
    for k, name in enumerate(names):

        def replaced(new: Expr, k: int = k) -> Expr:
            return Call(node.op, *keys, *items[:k], new, *items[k + 1 :])

        if key == "components":
            yield from (own.within(f"{name}.", replaced) for own in _of_call(items[k]))
        else:
            place = keys[k] if keys else Constant(k + 1)
            beside = {other: _entry(whole, place) for other, whole in siblings.items()}
            yield Argument(name, items[k], replaced, family, beside)


def _entry(whole: Expr, place: Expr) -> Expr:
    is_vector = isinstance(whole, Call) and whole.op in ("[list]", "[table]")
    return Call("[]", whole, place) if is_vector else whole
