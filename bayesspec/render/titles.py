"""A tracked path, as a reader would name it."""

import re
from collections.abc import Callable

from bayesspec.analysis.paths import SHAPE, SUMMARIES

# By a pattern of the section and the field. A group's text is {1}, {2}...
TITLES = {
    r"probabilities\.posterior": "Pr({event}{given})",
    r"probabilities\.prior": "Pr({event})",
    r"probabilities\.odds": "Odds of {event}",
    r"probabilities\.bayes_factor": "Bayes factor for {event}",
    r"probabilities\.log_bayes_factor": "Log Bayes factor for {event}",
    r"decisions\.best": "Best action for {name}",
    r"decisions\.expected_loss": "Expected loss of {key} for {name}",
    r"decisions\.expected_loss\.(.+)": "Expected loss of {1} for {name}",
    r"decisions\.value_of_information": "Value of information for {name}",
    r"summary\.probabilities": "Pr({name} = {key}{given})",
    r"summary\.inclusion": "Pr({name} is included{given})",
    r"summary\.bayes_factors": "Bayes factor for {name} = {key}",
    r"summary\.log_bayes_factors": "Log Bayes factor for {name} = {key}",
    r"summary\.(mean|median|mode|sd)": "{kind} {1} of {name}",
    r"summary\.(lower|upper)": "{1} {level} {before}limit of {name}",
    r"summary\.quantiles": "{kind} {key} quantile of {name}",
    r"summary\.prior_weight": "Weight of the prior of {name}",
    r"summary\.distribution\.(.+)": "{kind} argument {1} of {name}",
    r"frequentist\.mle": "Maximum likelihood estimate of {name}",
    r"frequentist\.se": "Standard error of {name}",
    r"frequentist\.p_value": "Two-sided p-value for {name}",
    r"frequentist\.wald\.(lower|upper)": "{1} {level} Wald limit of {name}",
    r"frequentist\.(\w+)\.(lower|upper)": "{2} {level} {1} limit of {name}",
    r"check\.(\w+)\.p_value": "Predictive p-value for the {1} of {name}",
    r"check\.(\w+)\.observed": "Observed {1} of {name}",
    r"data\.(observed|missing)": "Number of {1} rows of {name}",
    r"independence\.(\w+)\.max_difference": "Largest {1} dependence in {name}",
    r"\w+\.error": "Numerical error of {name}",
}
INNER = re.compile(r"(.+)\.(\w+)")  # a name, and the statistic or interval that holds the field
WHOLE = {"log_evidence": "Log evidence", "check.elpd_loo": "Leave-one-out log score"}
KINDS = {"prior": "prior", "predictions": "predictive", "prior_predictions": "prior predictive"}


def title_of(path: str, level: str, has_data: bool, event_text: Callable[[str], str | None]) -> str:
    if path in WHOLE or (parts := SHAPE.fullmatch(path)) is None:
        return WHOLE.get(path, path)
    section, name, element, field, key = parts.group("section", "name", "element", "field", "key")
    name += "" if element is None else f"[{element}]"
    if section in ("frequentist", "check", "independence") and (inner := INNER.fullmatch(name)):
        name, field = inner[1], f"{inner[2]}.{field}"
    is_prior = section.startswith("prior")
    words = {
        "name": name,
        "key": key or "the best action",
        "level": level,
        "event": event_text(name) or name,
        "given": " | data" * (has_data and not is_prior),
        "before": "prior " * is_prior,
        "kind": KINDS.get(section, "posterior" if has_data else "prior"),
    }
    shape = f"{'summary' if section in SUMMARIES else section}.{field}"
    for pattern, template in TITLES.items():
        if found := re.fullmatch(pattern, shape):
            title = template.format(found[0], *found.groups(), **words)
            return title[0].upper() + title[1:]
    return path


def in_sentence(title: str) -> str:
    return title if title.startswith(("Pr(", "Bayes ")) else title[0].lower() + title[1:]
