"""The blocks of a Stan program."""

from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

import numpy as np

from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import evaluate
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, number
from bayesspec.model.bind import Joint
from bayesspec.model.factors import Factor, chosen_case
from bayesspec.model.ir import Model, Quantity, Variable
from bayesspec.render.stan.densities import anywhere, log_density
from bayesspec.render.stan.draws import draw
from bayesspec.render.stan.families import in_stan
from bayesspec.render.stan.known import Folder, Known
from bayesspec.render.stan.names import Names, comment
from bayesspec.render.stan.parameters import bounds, refuse_if_discrete
from bayesspec.render.stan.printer import DENSITY, INDEX, OWN_NAMES, Printer, is_vectorised
from bayesspec.solvers.problem import needs


@dataclass(frozen=True)
class StanProgram:
    code: str
    data: dict[str, Any]
    variables: dict[str, str]  # Stan's name for each parameter, definition and prediction
    events: dict[str, str]  # and for each event's indicator


class Writer:
    def __init__(self, model: Model, joint: Joint) -> None:
        self.model, self.names = model, Names(*OWN_NAMES)
        self.quantities = model.parameters | model.predictions
        # Names that Stan accepts as they are go first, so that none of them is taken by another.
        ordered = sorted(self.quantities, key=lambda name: not name.isascii())
        self.variables = {name: self.names.new(name) for name in ordered}
        self.events: dict[str, str] = {}
        sizes = {name: len(v.elements) for name, v in joint.unknowns.items() if v.elements}
        self.folder = Folder({}, sizes)
        for key, value in joint.known.items():
            self.folder.known[key] = Known(evaluate(value, {}), Name(model.inputs[key].name))
        self.printer = Printer(self.folder, self.names, self.variables)
        self.unknowns = self._unknowns(joint)
        self.observations = [
            self._observation(factor)
            for factor in joint.observations
            if joint.counts[factor.name][0]
        ]
        self.sampled = self._sampled()

    def _unknowns(self, joint: Joint) -> dict[str, Variable]:
        """A Fixed parameter is replaced by its value."""
        fold, unknowns = self.folder.fold, {}
        for name in joint.unknowns:
            variable = self.model.variables[name]
            dist = chosen_case(variable.dist.map(fold))
            ends = {key: fold(x) for key in ("lower", "upper") if (x := getattr(variable, key))}
            if dist.family == "Fixed" and not ends:
                value, size = dist.args["value"], self.folder.sizes.get(name, 1)
                spread = Constant(np.ones(size)) if self.folder.width(value) < size else ONE
                self.folder.known[name] = fold(value * spread)
            else:
                unknowns[name] = variable.model_copy(update={"dist": dist, **ends})
        return unknowns

    def _observation(self, bound: Factor) -> Factor:
        """With only the rows that count: no missing outcome, and none that a lag conditions on."""
        variable, folder = self.model.variables[bound.name], self.folder
        assert variable.value is not None
        weight = Known(evaluate(bound.weight, {}), Name(f"{bound.name}_repeat"))
        factor = replace(bound, value=variable.value, dist=variable.dist, weight=weight)
        factor = factor.map(folder.fold)
        width = max(map(folder.width, factor.expressions()))
        rows = np.flatnonzero(weight.value * np.ones(width))
        factor = factor.map(lambda expr: folder.on_rows(expr, rows))
        return replace(factor, dist=chosen_case(factor.dist))

    def _sampled(self) -> dict[str, Variable]:
        """The parameters, and any variable without data that an observation depends on."""
        wanted = {name for factor in self.observations for name in factor.names}
        for name, variable in reversed(self.unknowns.items()):
            if name in wanted or variable.role in ("parameter", "latent"):
                wanted |= {name, *needs(variable)}
        sampled = {name: v for name, v in self.unknowns.items() if name in wanted}
        for variable in sampled.values():
            refuse_if_discrete(variable)
        return sampled

    def program(self, title: str) -> StanProgram:
        blocks = {
            "parameters": [self._declaration(variable) for variable in self.sampled.values()],
            "model": self._model(),
            "generated quantities": self._generated(),
        }
        printer = self.printer
        blocks = {"functions": [*printer.functions.values()], "data": printer.data.lines} | blocks
        written = [
            name + " {\n" + indent("\n".join(lines), "  ") + "\n}\n"
            for name, lines in blocks.items()
            if lines
        ]
        code = comment(title) + "\n" + "".join(written)
        return StanProgram(code, printer.data.values, self.variables, self.events)

    def _declaration(self, variable: Variable) -> str:
        dist, text, fold = variable.dist, self.printer.text, self.folder.fold
        ends = zip(("lower", "upper"), map(fold, bounds(variable, self.observations)), strict=True)
        options = {key: end for key, end in ends if abs(number(end) or 0) != np.inf}
        if dist.family == "Normal" and variable.elements and dist.args["sd"].names and not options:
            # Group effects are sampled in units of their sd, which straightens the funnel.
            options = {"offset": dist.args["mean"], "multiplier": dist.args["sd"]}
        name, note = self.variables[variable.name], self._note(variable.name)
        size = self._size(variable.name, variable.elements)
        if dist.family == "Dirichlet":
            return f"simplex{size} {name};{note}"
        listed = ", ".join(f"{key}={text(value)}" for key, value in options.items())
        return (
            f"{'vector' if size else 'real'}{f'<{listed}>' if listed else ''}{size} {name};{note}"
        )

    def _size(self, name: str, elements: tuple[str, ...] | None) -> str:
        return f"[{self.printer.data.size(len(elements), f'N_{name}')}]" if elements else ""

    def _note(self, name: str) -> str:
        """The spec's own name where Stan's differs, and what each position stands for."""
        quantity = self.quantities[name]
        notes = [name] if self.variables[name] != name else []
        if levels := quantity.labels or quantity.elements:
            notes.append(", ".join(f"{k}: {level}" for k, level in enumerate(levels[:30], 1)))
        return f"  {comment('; '.join(notes))}" if notes else ""

    def _model(self) -> list[str]:
        lines = []
        for name, variable in self.sampled.items():
            value = Call("whole", Name(name)) if variable.dist.family == "Dirichlet" else Name(name)
            try:
                lines += self._increments(
                    log_density(variable.dist, value), ONE, self.folder.width(value)
                )
            except SpecError as failure:
                raise failure.at(variable.path) from None
        for factor in self.observations:
            count = max(map(self.folder.width, factor.expressions()))
            lines += self._increments(anywhere(factor.dist, factor.value), factor.weight, count)
        return lines

    def _increments(self, density: Expr, weight: Expr, count: int) -> list[str]:
        """Add `count` rows' densities: all at once if Stan can, which is several times faster."""
        density, folder = self.folder.fold(density), self.folder
        terms = density.args if isinstance(density, Call) and density.op == "add" else [density]
        is_weighted = (evaluate(weight, {}) != 1).any()
        if is_weighted or not all(map(self._is_summable, terms)):
            total = self.printer.text(weight * density if is_weighted else density, INDEX)
            return [f"{self._loop(count)}target += {total};"]
        totals = [
            folder.fold(term * count)
            if folder.width(term) == 1
            else term
            if _is_density(term)
            else Call("sum", term)
            for term in terms
        ]
        totals = [total for total in totals if number(total) != 0]
        return [f"target += {self.printer.text(total)};" for total in totals]

    def _is_summable(self, term: Expr) -> bool:
        parts = term.args if isinstance(term, Call) and _is_density(term) else (term,)
        return all(is_vectorised(part, self.folder) for part in parts)

    def _loop(self, count: int) -> str:
        return f"for ({INDEX} in 1:{self.printer.data.size(count)}) " if count > 1 else ""

    def _generated(self) -> list[str]:
        lines = []
        for name, variable in self.unknowns.items():
            if name not in self.sampled:
                try:
                    lines += self._prediction(variable)
                except SpecError as failure:
                    raise failure.at(variable.path) from None
        for name, quantity in self.quantities.items():
            if name not in self.unknowns:
                lines += self._assigned(self.variables[name], quantity, self._note(name))
        for name, asked in self.model.events.items():
            if asked.after:
                lines.append(comment(f"left out, since it needs a second posterior: {name}"))
                continue
            own = self.events[name] = self.names.new(name)
            note = f"1 where {name} holds, else 0"
            event = asked.event
            if asked.given is not None:
                note += "; NaN where its `given` fails"
                only_given = Call("if", asked.given, event.expr, Constant(np.nan))
                event = Quantity(expr=only_given, elements=event.elements)
            lines += self._assigned(own, event, f"  {comment(note)}")
        return lines

    def _prediction(self, variable: Variable) -> list[str]:
        name, note = self.variables[variable.name], self._note(variable.name)
        if variable.dist.family == "Dirichlet":
            drawn = self.printer.text(in_stan(variable.dist).call("rng"))
            return [f"vector{self._size(name, variable.elements)} {name} = {drawn};{note}"]
        drawn_value = draw(variable.dist) + (ONE if variable.labels else ZERO)
        lines = self._assigned(name, Quantity(expr=drawn_value, elements=variable.elements), note)
        if variable.labels:  # labels are written from 1, but expressions count them from 0
            self.folder.known[variable.name] = Name(f"{variable.name}#written") - 1
            self.printer.unknowns = self.printer.unknowns | {f"{variable.name}#written": name}
            if variable.elements:
                self.folder.sizes[f"{variable.name}#written"] = len(variable.elements)
        return lines

    def _assigned(self, name: str, quantity: Quantity, note: str) -> list[str]:
        expr = self.folder.fold(quantity.expr + (ONE if quantity.labels else ZERO))
        if not quantity.elements:
            return [f"real {name} = {self.printer.text(expr)};{note}"]
        size = self._size(name, quantity.elements)
        loop = (
            f"for ({INDEX} in 1:{size[1:-1]}) {name}[{INDEX}] = {self.printer.text(expr, INDEX)};"
        )
        return [f"vector{size} {name};{note}", loop]


def _is_density(expr: Expr) -> bool:
    return isinstance(expr, Call) and bool(DENSITY.fullmatch(expr.op))
