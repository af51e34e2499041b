"""Everything that one solved spec reports, as the fields of a result."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from bayesspec.analysis.abreast import abreast
from bayesspec.analysis.answers import Answers
from bayesspec.analysis.dependence import independences, joint_records
from bayesspec.analysis.echo import echo
from bayesspec.analysis.elements import kinds
from bayesspec.analysis.paths import MOST_ELEMENTS, element_names, quantities
from bayesspec.analysis.presentation import presented
from bayesspec.analysis.summaries import CENTRAL, Summary, finite, prior_inclusion
from bayesspec.errors import SpecError
from bayesspec.posterior.joint import joint_table
from bayesspec.posterior.law import Law
from bayesspec.posterior.moments import UNDEFINED
from bayesspec.posterior.steps import Averaged, Forward
from bayesspec.solvers.fit import describe

Fields = dict[str, Any]
type KnownPriors = dict[Hashable, list[Fields]]  # specs from one template tend to share theirs


class Report:
    """`fields` go into the result, and each of `files` is a table to write beside it."""

    def __init__(self, answers: Answers, known_priors: KnownPriors | None = None) -> None:
        self.known_priors = {} if known_priors is None else known_priors
        self.answers, self.model, self.spec = answers, answers.model, answers.job.spec
        self.warnings: list[tuple[str, str]] = list(self.model.notes)
        self.files: dict[str, list[Fields]] = {}
        fit = answers.fit
        self.fields: Fields = {
            "solver": describe(fit.solved, fit.settings),
            "model": echo(self.spec, self.model, fit.joint),
            "data": {
                name: {"observed": round(observed), "missing": round(missing)}
                for name, (observed, missing) in fit.joint.counts.items()
            },
            "level": self.spec.report.level,
            **self._evidence(),
        }
        sections = {name: self._summaries(name) for name in ("posterior", "prior")}
        sections["probabilities"] = self._probabilities()
        sections |= {name: self._summaries(name) for name in ("predictions", "prior_predictions")}
        sections["decisions"] = {name: self._decision(name) for name in self.model.choices}
        sections |= self._dependence()
        sections["top_models"] = self._top_models()
        self.fields |= {
            key: value for key, value in sections.items() if value or key == "posterior"
        }

    def warn(self, code: str, message: str) -> None:
        self.warnings.append((code, message))

    def status(self) -> str:
        """Call it once every question has been answered."""
        for advice in self.answers.advice:
            self.warn("inaccurate", advice)
        if missed := list(self.answers.shortfalls):
            self.warn(
                "inaccurate",
                f"{', '.join(missed[:10])} did not reach the tolerance; each `error` says by how "
                "much. Try a larger solver.max_evaluations, or a looser solver.tolerance",
            )
        return "ok" if self.answers.accurate().all() else "inaccurate"

    def _evidence(self) -> Fields:
        fit = self.answers.fit
        log, error = fit.evidence
        if fit.improper:
            self.warn(
                "improper_prior",
                f"there is no evidence, because the prior of {', '.join(fit.improper)} is improper",
            )
        if (value := finite(log[0])) is None:
            return {"log_evidence": None}
        return {"log_evidence": value, "log_evidence_error": error + 1e-14 * max(abs(value), 1)}

    def _summaries(self, section: str) -> Fields:
        summaries: Fields = {}
        parameters = self.model.parameters if section == "posterior" else ()
        ready = abreast(self.answers.fit.posterior, parameters, self._present)
        for name, quantity in quantities(self.model, section).items():
            names, is_prior = element_names(name, quantity), section.startswith("prior")
            if is_prior and len(names) > MOST_ELEMENTS:
                continue
            try:
                own = ready.get(name) or self._known_summary(section, name, len(names))
            except SpecError as failure:
                if not is_prior:
                    raise failure.at(self._path(name)) from None
                if failure.problems[0].code != "improper_posterior":
                    self.warn("no_prior_summary", f"the prior of {name} has no summary: {failure}")
                own = []
            own = own or [self._without_summary(name)] * len(names)
            space = self.spec.parameter_space.get(name)
            if not is_prior and ((space and space.per) or len(names) > MOST_ELEMENTS):
                levels = quantity.elements or ()
                self.files[name] = [
                    {"level": x, **summary} for x, summary in zip(levels, own, strict=True)
                ]
            if len(names) <= MOST_ELEMENTS:
                summaries |= dict(zip(names, own, strict=True))
        return summaries

    def _present(self, law: Law) -> list[Fields]:
        return presented(Summary(law, None, self.spec.report.level), self.spec.report.quantiles)

    def _without_summary(self, name: str) -> Fields:
        variable = self.answers.fit.joint.unknowns.get(name)
        inclusion = None if variable is None else prior_inclusion(variable.dist)
        known = {} if inclusion is None else {"inclusion": inclusion.item()}
        return dict.fromkeys(CENTRAL) | known

    def _top_models(self) -> Fields:
        posterior, found = self.answers.fit.posterior, {}
        for name, step in posterior.steps.items():
            if isinstance(step, Averaged) and name == step.names[1]:
                found[name] = step.top_models(posterior.accuracy)
                self.warnings += step.warnings()
                if self.fields["solver"]["name"] == "conjugate":
                    self.fields["solver"] |= step.account(posterior.accuracy)
        return found

    def _path(self, name: str) -> tuple[str | int, ...]:
        return self.model.variables[name].path if name in self.model.variables else ("define", name)

    def _known_summary(self, section: str, name: str, count: int) -> list[Fields]:
        prior, asked = self.answers.prior if section == "prior" else None, self.spec.report
        step = prior and prior.steps.get(name)
        if not isinstance(step, Forward) or step.dist.names or step.dist.parts or step.dist.values:
            return self._summary(section, name, count)
        variable = self.model.variables[name]
        kind = count, variable.labels, variable.discrete, self.spec.solver.tolerance
        key = step.dist.family, *step.dist.args.items(), kind, asked.level, *asked.quantiles
        if (found := self.known_priors.get(key)) is None:
            warned = len(self.warnings)
            found = self._summary(section, name, count)
            if len(self.warnings) == warned:
                self.known_priors[key] = found
        return found

    def _summary(self, section: str, name: str, count: int) -> list[Fields]:
        quantity, answers = quantities(self.model, section)[name], self.answers
        posterior = answers.prior if section.startswith("prior") else answers.fit.posterior
        firsts, alike = kinds(posterior, quantity.expr, count)
        elements = None if quantity.elements is None else firsts
        reasons: dict[str, str] = {}

        def work(summary: Summary) -> list[Fields]:
            whole = presented(summary, self.spec.report.quantiles, brief=count > MOST_ELEMENTS)
            if quantity.labels is None:
                for field in ("sd", "mean"):
                    if any(own[field] is None for own in whole):
                        reasons[field] = summary.law.moments.reason
                if (
                    any(own["lower"] is None or own["upper"] is None for own in whole)
                    and summary.law.moments.reason != UNDEFINED
                ):
                    self.warn(
                        "overflow", f"the {section} of {name} reaches past the largest number"
                    )
            return whole

        found = [
            own
            for _, piece in self.answers.summaries(section, name, elements, work)
            for own in piece
        ]
        if reasons:
            what = "mean or sd" if "mean" in reasons else "sd"
            when = "prior" if section.startswith("prior") else "posterior"
            self.warn("no_moment", f"{name} has no {when} {what}: {next(iter(reasons.values()))}")
        if any(
            "bayes_factors" in own
            and None in own["bayes_factors"].values()
            and any(abs(x or 0) > 700 for x in own["log_bayes_factors"].values())
            for own in found
        ):
            self.warn(
                "overflow",
                f"a Bayes factor of {name} is too large for a number; see log_bayes_factors",
            )
        return found and [found[kind] for kind in alike.tolist()]

    def _probabilities(self) -> Fields:
        answered = {}
        for name, event in self.model.events.items():
            fields = self.answers.event(name)
            for k, own in enumerate(element_names(name, event.event)):
                answered[own] = {field: finite(column[0, k]) for field, column in fields.items()}
            if np.isnan(fields["posterior"]).any():
                why = "it is undefined for some parameter values, or what is given has no chance"
                self.warn("no_probability", f"{name} has no probability: {why}")
            elif np.isinf(fields["odds"]).any() or np.isinf(fields["bayes_factor"]).any():
                self.warn(
                    "overflow",
                    f"the odds or Bayes factor of {name} are infinite, or too large for a number",
                )
        return answered

    def _decision(self, name: str) -> Fields:
        decision, best = self.answers.decision(name), self.answers.best(name)[0]
        loss = decision.expected_loss
        fields: Fields = {
            "best": best if isinstance(best, str) or best is None else finite(best),
            "expected_loss": {k: finite(x[0]) for k, x in loss.items()}
            if isinstance(loss, dict)
            else finite(loss[0]),
            "error": finite(decision.error[0]),
        }
        if decision.value_of_information is not None:
            fields["value_of_information"] = finite(decision.value_of_information[0])
        if fields["best"] is None:
            self.warn("no_moment", f"{name} has no best action: an expected loss does not exist")
        return fields

    def _dependence(self) -> Fields:
        fit, joints = self.answers.fit, {}
        for name, asked in self.model.joints.items():
            table = joint_table(fit.posterior, [quantity.expr for quantity in asked.values()])
            self.answers.note(name, np.array(table.met))
            try:
                joints[name] = joint_records(asked, table, self.answers.whole_prior)
            except SpecError:
                joints[name] = joint_records(asked, table, None)
        return {"joint": joints, "independence": independences(self.answers)}
