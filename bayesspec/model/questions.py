"""Compile what `report` asks."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from bayesspec.errors import error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.ranges import value_range
from bayesspec.expressions.show import show
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.expressions.tree import Call, Constant, Expr, Name, substitute, walk
from bayesspec.model.axes import Typed, counting, label_of
from bayesspec.model.context import Context
from bayesspec.model.ir import Choice, Event, Independence, Quantity
from bayesspec.model.mentions import in_own_row
from bayesspec.model.scope import Scope
from bayesspec.model.support import ranges_of
from bayesspec.spec import Decision, Probability, Report

ACTION = "#action"
WORDS = re.compile(r"[^\W\d][\w ]*")


def quantity(typed: Typed) -> Quantity:
    elements = (typed.axis.levels or counting(typed.axis.length)) if typed.axis else None
    return Quantity(expr=typed.expr, labels=typed.labels, elements=elements)


class Questions:
    def __init__(
        self, report: Report, scope: Scope, entry: Callable[..., AbstractContextManager[None]]
    ) -> None:
        self.scope = scope
        self.discrete = {name for name, variable in scope.variables.items() if variable.discrete}
        self.events: dict[str, Event] = {}
        self.choices: dict[str, Choice] = {}
        self.joints: dict[str, dict[str, Quantity]] = {}
        self.independences: dict[str, Independence] = {}
        for name, probability in report.probabilities.items():
            with entry("report", "probabilities", name):
                self.events[name] = self._event(probability)
        for name, decision in report.decisions.items():
            with entry("report", "decisions", name):
                self.choices[name] = self._choice(decision)
        for name, texts in report.joint.items():
            with entry("report", "joint", name):
                if taken := {"prior", "posterior"}.intersection(texts):
                    raise error("spec", f"{min(taken)} names a field of each record; rename it")
                self.joints[name] = {text: self._discrete(text) for text in texts}
        for name, asked in report.independence.items():
            with entry("report", "independence", name):
                first, second = map(self._discrete, asked.of)
                given = tuple(map(self._condition, asked.given))
                self.independences[name] = Independence(of=(first, second), given=given)

    def _is_discrete(self, expr: Expr) -> bool:
        return is_finite_valued(expr, self.discrete | (expr.names - self.scope.unknowns.keys()))

    def _single(self, text: str, typed: Typed) -> Typed:
        if typed.axis is not None:
            first = typed.axis.levels[0] if typed.axis.levels else 1
            hint = f'pick one, as in {typed.axis.origin}["{first}"]'
            raise error("spec", f"{text} has several values, but one is needed", hint=hint)
        return typed

    def _unsettled(self, text: str) -> Expr:
        """The prior would take an outcome's value as certain, and so answer for another model."""
        scope, whole = self.scope, parse(text)
        calls = [node for node in walk(whole) if isinstance(node, Call)]
        parts = [arg for call in calls if call.op in ("and", "or", "not") for arg in call.args]
        for node in (whole, *parts):
            seen = in_own_row(node).intersection(scope.columns.outcomes)
            if seen and scope.resolve(node, scope.report).expr.names.isdisjoint(scope.unknowns):
                name = min(seen)
                message = f"{name} is observed, so {show(node)} is already settled"
                hint = f"leave it out, or put `{name}: null` in data to ask before it is seen"
                raise error("spec", message, hint=hint, fragment=name)
        return whole

    def _truth(self, text: str) -> Typed:
        typed = self.scope.number(self._unsettled(text), self.scope.report)
        low, high = value_range(typed.expr, {})
        if (low, high) != (0, 1):
            low, high = value_range(typed.expr, ranges_of(self.scope.variables))
        if not self._is_discrete(typed.expr) or low < 0 or high > 1:
            message = f"{text} is a number, not an event"
            raise error("spec", message, hint=f"compare it, as in {text} > 0", fragment=text)
        return typed

    def _discretes(self, text: str) -> Typed:
        typed = self.scope.resolve(self._unsettled(text), self.scope.report)
        if not self._is_discrete(typed.expr):
            message = f"{text} is continuous, where a discrete variable or an event is needed"
            raise error("spec", message, fragment=text)
        return typed

    def _discrete(self, text: str) -> Quantity:
        return quantity(self._single(text, self._discretes(text)))

    def _elements(self, text: str) -> list[Quantity]:
        typed = self._discretes(text)
        if typed.axis is None:
            return [quantity(typed)]
        picks = (Call("take", typed.expr, Constant(k)) for k in range(typed.axis.length))
        return [Quantity(expr=pick, labels=typed.labels) for pick in picks]

    def _condition(self, text: str) -> Quantity:
        if text in self.scope.unknowns and text not in self.discrete:
            return Quantity(expr=Name(text))
        return self._discrete(text)

    def _event(self, asked: Probability) -> Event:
        event = self._truth(asked.event)
        if asked.after:
            self._single(asked.event, event)
        given = asked.given and self._single(asked.given, self._truth(asked.given)).expr
        return Event(
            event=quantity(event),
            given=given or None,
            after=tuple(own for text in asked.after for own in self._elements(text)),
            exceeds=asked.exceeds,
        )

    def _loss(self, text: str, context: Context) -> Expr:
        return self._single(text, self.scope.number(parse(text), context)).expr

    def _choice(self, asked: Decision) -> Choice:
        scope = self.scope
        if asked.action is None or asked.loss is None:
            losses = asked.losses or {}
            return Choice(losses={key: self._loss(x, scope.report) for key, x in losses.items()})
        if asked.action in scope.unknowns or asked.action in scope.definitions:
            raise error("spec", f"the action needs a name of its own: {asked.action} is taken")
        # Actions are labels if none of them names anything or is a number.
        known = set(scope.definitions).union(
            *(x.table.scalars for x in scope.columns.dataset.supplies)
        )
        words = tuple(x for x in asked.values or () if WORDS.fullmatch(x) and x not in known)
        labels = words if words and len(words) == len(asked.values or ()) else None
        scope.unknowns[asked.action] = Typed(Name(ACTION), labels=labels)
        try:
            loss = self._loss(asked.loss, Context("report"))
        finally:
            del scope.unknowns[asked.action]
        if ACTION not in loss.names:
            raise error("spec", f"the loss does not depend on the action, {asked.action}")
        if asked.between is not None:
            low, high = (self._loss(text, scope.report) for text in asked.between)
            if (low.names | high.names) & set(scope.unknowns):
                raise error("spec", "`between` cannot depend on a parameter")
            return Choice(action=asked.action, between=(low, high), loss=loss)
        if labels:
            each = {x: substitute(loss, {ACTION: Constant(k)}) for k, x in enumerate(labels)}
            return Choice(losses=each)
        values = [float(scope.constant(parse(x), "each action")[0]) for x in asked.values or ()]
        each = {label_of(x): substitute(loss, {ACTION: Constant(x)}) for x in values}
        return Choice(action=asked.action, losses=each)
