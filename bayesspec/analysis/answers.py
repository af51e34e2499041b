"""A fitted model's answers, each worked out when it is first asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayesspec.analysis.decisions import Decision, decide
from bayesspec.analysis.elements import in_pieces
from bayesspec.analysis.job import Job
from bayesspec.analysis.paths import SUMMARIES, Path, quantities
from bayesspec.analysis.probabilities import chance_of, event_fields
from bayesspec.analysis.summaries import Summary
from bayesspec.arrays import Array
from bayesspec.errors import SpecError
from bayesspec.expressions.evaluate import fold
from bayesspec.expressions.structure import select
from bayesspec.expressions.tree import Expr
from bayesspec.model.domains import DRAWS, check_under_prior
from bayesspec.model.ir import Quantity
from bayesspec.posterior.draws import draw
from bayesspec.posterior.events import Chance
from bayesspec.posterior.finite import Table
from bayesspec.posterior.law import Law
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.steps import Meaningless, Posterior
from bayesspec.solvers.fit import Fit

# A prior's summary states its error, but is not worth a long wait.
PRIOR_NODES, PRIOR_ENOUGH = 6000, 3e-3


class Answers:
    def __init__(self, job: Job, fit: Fit) -> None:
        self.job, self.model, self.fit = job, job.model, fit
        self.batch = fit.joint.batch
        self.shortfalls: dict[str, Array] = {}  # what missed its tolerance, in which records
        self._values_information = True
        # Caching the bound methods would make a cycle, and leave a whole fit to the collector.
        self._chances: dict[tuple[str, bool], Chance | None] = {}
        self._decisions: dict[str, Decision] = {}
        self._prior_laws: dict[Expr, Law] = {}
        self._check_predictions()

    def _check_predictions(self) -> None:
        """A prediction's arguments must be valid wherever the posterior has mass."""
        for doubt in (own for doubts in self.fit.joint.doubts.values() for own in doubts):
            if self.batch > 1:
                raise TooWide
            doubt.check(draw(self.fit.posterior, doubt.names, DRAWS, np.random.default_rng(0)))

    @cached_property
    def whole_prior(self) -> Posterior | None:
        """With each prediction that has no meaning under it marked as such."""
        if (prior := self.fit.prior) is None:
            return None
        steps = dict(prior.steps)
        for name, doubts in self.fit.joint.doubts.items():
            try:
                for doubt in doubts:
                    check_under_prior(doubt, self.fit.joint.unknowns)
            except SpecError as failure:
                if name not in steps:
                    return None
                steps[name] = Meaningless(failure)
        return replace(prior, steps=steps)

    def note(self, what: str, met: Array) -> None:
        if np.count_nonzero(met) < np.size(met):
            missed = np.broadcast_to(~np.atleast_2d(met).all(axis=-1), self.batch)
            self.shortfalls[what] = missed | self.shortfalls.get(what, False)

    @cached_property
    def prior(self) -> Posterior | None:
        prior = self.whole_prior
        return prior and replace(
            prior, accuracy=replace(prior.accuracy, nodes=PRIOR_NODES, enough=PRIOR_ENOUGH)
        )

    def prior_law(self, expr: Expr) -> Law | None:
        if self.prior is not None and expr not in self._prior_laws:
            self._prior_laws[expr] = Law(self.prior, expr)
        return self._prior_laws.get(expr)

    def summaries[T](
        self, section: str, name: str, elements: Array | None, work: Callable[[Summary], T]
    ) -> Iterator[tuple[Array, T]]:
        """`work` on the summary of some elements at a time. A prior's may raise SpecError."""
        quantity, level = quantities(self.model, section)[name], self.job.spec.report.level
        is_prior = section.startswith("prior")
        posterior = self.prior if is_prior else self.fit.posterior
        if posterior is None:
            return

        def compute(expr: Expr, chosen: Array) -> T:
            law = self.prior_law(expr) if is_prior else Law(posterior, expr)
            assert law is not None
            summary = Summary(law, quantity.labels, level)
            if section == "posterior":
                summary.before = partial(self._prior_table, quantity, chosen)
            done = work(summary)
            if not is_prior:
                self.note(name, law.met)
            return done

        yield from in_pieces(posterior, quantity.expr, elements, compute)

    def _prior_table(self, quantity: Quantity, chosen: Array) -> Table | None:
        expr = fold(quantity.expr, self.fit.joint.known)
        if quantity.elements is not None:
            expr = select(expr, chosen, self.fit.posterior.sizes)
        try:
            return law.table if (law := self.prior_law(expr)) else None
        except SpecError:
            return None

    def chance(self, name: str, before: bool) -> Chance | None:
        if (name, before) not in self._chances:
            self._chances[name, before] = self._chance(name, before)
        return self._chances[name, before]

    def _chance(self, name: str, before: bool) -> Chance | None:
        event = self.model.events[name]
        if not before:
            try:
                chance = chance_of(self.fit.posterior, event)
            except SpecError as failure:
                raise failure.at(("report", "probabilities", name)) from None
            self.note(name, chance.met)
            return chance
        try:
            return (
                None
                if self.whole_prior is None or event.after
                else chance_of(self.whole_prior, event)
            )
        except SpecError:
            return None

    def event(self, name: str, with_prior: bool = True) -> dict[str, Array]:
        after = self.chance(name, False)
        assert after is not None
        return event_fields(after, self.chance(name, True) if with_prior else None)

    def decision(self, name: str) -> Decision:
        if name in self._decisions:
            return self._decisions[name]
        try:
            decision = decide(
                self.fit.posterior, self.model.choices[name], self._values_information
            )
        except SpecError as failure:
            raise failure.at(("report", "decisions", name)) from None
        self.note(name, decision.met[:, None])
        return self._decisions.setdefault(name, decision)

    def best(self, name: str) -> Array:
        """Numbers where the action is a number, else labels."""
        choice, best = self.model.choices[name], self.decision(name).best
        if not choice.losses:
            return best
        actions = [float(x) for x in choice.losses] if choice.action else list(choice.losses)
        return _picked(actions, best)

    @property
    def advice(self) -> list[str]:
        """What the solvers have to say about missing their tolerance."""
        solved, asked = self.fit.solved, self.job.settings.tolerance
        advice = [grid.advice for grid in solved.grids if grid.advice]
        if max(solved.cell_error, solved.block_error) > (asked or max(solved.cell_tolerance, 1e-6)):
            advice.append("a sum over a long tail, or a group's own integral, did not settle")
        return list(dict.fromkeys(advice))

    def accurate(self) -> Array:
        missed = np.any([np.full(self.batch, bool(self.advice)), *self.shortfalls.values()], axis=0)
        return ~missed

    def columns(self, paths: Sequence[Path]) -> dict[str, Array]:
        """Each path's value in each record. Labels are objects, and a null number is NaN."""
        columns: dict[str, Array] = {}
        grouped = defaultdict(list)
        self._values_information = any(path.field == "value_of_information" for path in paths)
        for path in paths:
            if path.section in SUMMARIES:
                grouped[path.section, path.name].append(path)
            else:
                columns[path.text] = self._column(path)
        for (section, name), own in grouped.items():
            columns |= dict.fromkeys([path.text for path in own], np.full(self.batch, np.nan))
            try:
                columns |= self._summary_columns(section, name, own)
            except SpecError:
                if not section.startswith("prior"):
                    raise
        return {path.text: np.broadcast_to(columns[path.text], self.batch) for path in paths}

    def _summary_columns(self, section: str, name: str, paths: list[Path]) -> dict[str, Array]:
        quantity, wanted = quantities(self.model, section)[name], [path.field for path in paths]
        elements = None if quantity.elements is None else np.unique([p.element for p in paths])
        found = {
            element: (fields, k)
            for chosen, fields in self.summaries(
                section, name, elements, lambda s: s.work_out(wanted).fields
            )
            for k, element in enumerate(chosen.tolist())
        }
        columns = {}
        for path in paths if found else ():
            fields, k = found[path.element]
            column = fields[path.field][..., k % fields[path.field].shape[-1]].ravel()
            is_label = quantity.labels and path.field == "mode"
            columns[path.text] = (
                _picked(list(quantity.labels or ()), column) if is_label else column
            )
        return columns

    def _column(self, path: Path) -> Array:
        if path.section.startswith("log_evidence"):
            return np.asarray(self.fit.evidence[path.section != "log_evidence"])
        if path.section == "probabilities":
            needs_prior = path.field in ("prior", "bayes_factor", "log_bayes_factor")
            return self.event(path.name, needs_prior)[path.field][:, path.element]
        if path.field == "best":
            return self.best(path.name)
        decision, (field, _, action) = self.decision(path.name), path.field.partition("[")
        value = getattr(decision, field)
        return np.asarray(np.nan if value is None else value[action[:-1]] if action else value)


def _picked(options: Sequence[str] | Sequence[float], positions: Array) -> Array:
    is_text = isinstance(options[0], str)
    table = np.array([*options, None if is_text else np.nan], dtype=object if is_text else float)
    return table[np.where(np.isnan(positions), -1, positions).astype(np.intp)]
