"""Paths into a result, which name the columns of tables."""

import re
from dataclasses import dataclass

from bayesspec.analysis.summaries import BY_VALUE, CENTRAL, STATED
from bayesspec.errors import SpecError, did_you_mean, error
from bayesspec.families import FAMILIES
from bayesspec.model.axes import label_of, number_of, positions_among
from bayesspec.model.ir import Model, Quantity

MOST_ELEMENTS = 1000  # above this, a parameter's summaries stand only in its own file
SHAPE = re.compile(
    r"(?P<section>\w+)\.(?P<name>.+?)(?:\[(?P<element>.*?)\])?"
    r"\.(?P<field>(?:distribution|expected_loss)(?:\.\w+)+|\w+)(?:\[(?P<key>.*)\])?"
)
SUMMARIES = ("posterior", "prior", "predictions", "prior_predictions")
EVENT_FIELDS = ("prior", "posterior", "odds", "bayes_factor", "log_bayes_factor", "error")
DECISION_FIELDS = ("best", "expected_loss", "value_of_information", "error")
# The numbers in a summary's `distribution`.
ARGUMENTS = tuple(
    sorted({"lower", "upper"}.union(*[family.forms[0].arguments for family in FAMILIES.values()]))
)
SECTIONS = (*SUMMARIES, "probabilities", "decisions", "log_evidence")


@dataclass(frozen=True)
class Path:
    text: str
    section: str
    name: str = ""
    element: int = 0
    field: str = ""  # with its key, as in `quantiles[0.05]`


def quantities(model: Model, section: str) -> dict[str, Quantity]:
    return model.predictions if section.endswith("predictions") else model.parameters


def element_names(name: str, quantity: Quantity) -> list[str]:
    return [name] if quantity.elements is None else [f"{name}[{x}]" for x in quantity.elements]


def default_paths(model: Model) -> list[str]:
    paths = []
    for section in ("posterior", "predictions"):
        for name, quantity in quantities(model, section).items():
            fields = [f"probabilities[{label}]" for label in quantity.labels or ()]
            if len(quantity.elements or ()) <= MOST_ELEMENTS:
                paths += [
                    f"{section}.{own}.{field}"
                    for own in element_names(name, quantity)
                    for field in fields or ("mean", "sd", "lower", "upper")
                ]
    for name, event in model.events.items():
        paths += [f"probabilities.{own}.posterior" for own in element_names(name, event.event)]
    return [*paths, *[f"decisions.{name}.best" for name in model.choices], "log_evidence"]


def resolve(text: str, model: Model) -> Path:
    if text in ("log_evidence", "log_evidence_error"):
        return Path(text, text)
    section = text.partition(".")[0]
    if section not in SECTIONS:
        raise _unknown(text, section, SECTIONS)
    if (match := SHAPE.fullmatch(text)) is None:
        raise error("spec", f"{text} is not a path such as posterior.theta.mean", fragment=text)
    name, element, field, key = match.group("name", "element", "field", "key")
    owners = (
        {own: event.event for own, event in model.events.items()}
        if section == "probabilities"
        else dict.fromkeys(model.choices)
        if section == "decisions"
        else quantities(model, section)
    )
    if f"{name}[{element}]" in owners:  # a question's name may be any text
        name, element = f"{name}[{element}]", None
    if name not in owners:
        raise _unknown(text, name, tuple(owners))
    quantity = owners[name]
    elements = quantity.elements if quantity else None
    if (element is None) != (elements is None):
        cause = f"needs an element, as in {name}[{elements[0]}]" if elements else "has no elements"
        raise error("spec", f"in {text}, {name} {cause}", fragment=text)
    position = (
        positions_among((_unquoted(element, elements),), elements, name)[0] if elements else 0
    )
    if section in SUMMARIES and quantity:
        field = _summary_field(text, field, key, quantity)
    elif (
        section == "decisions"
        and field.startswith("expected_loss")
        and (losses := model.choices[name].losses)
    ):
        action = key or field.partition(".")[2]
        if action not in losses:
            raise _unknown(text, action or "expected_loss with no action", tuple(losses))
        field = f"expected_loss[{action}]"
    elif key or field not in (DECISION_FIELDS if section == "decisions" else EVENT_FIELDS):
        raise _unknown(text, field, DECISION_FIELDS if section == "decisions" else EVENT_FIELDS)
    return Path(text, section, name, position, field)


def _unquoted(label: str, known: tuple[str, ...]) -> str:
    return label if label in known else label.strip("\"'")


def _summary_field(text: str, field: str, key: str | None, quantity: Quantity) -> str:
    key = key and _unquoted(key, quantity.labels or ())
    if field in BY_VALUE and key is not None:
        if quantity.labels:
            positions_among((key,), quantity.labels, text)
            return f"{field}[{key}]"
        if (value := number_of(key)) is not None:
            return f"{field}[{label_of(value)}]"
    if field == "quantiles" and 0 < (number_of(key or "") or 0) < 1 and not quantity.labels:
        return f"quantiles[{float(key or 0)!r}]"
    plain = ("mode", "error", *(() if quantity.labels else (*CENTRAL, *STATED)))
    if key is None and field.startswith("distribution."):
        if (last := field.rpartition(".")[2]).isdigit() or last in ARGUMENTS:
            return field
        raise _unknown(text, last, ARGUMENTS)
    if key is None and field in plain:
        return field
    raise _unknown(text, field, (*plain, "quantiles[p]", "probabilities[value]"))


def _unknown(text: str, part: str, known: tuple[str, ...]) -> SpecError:
    nearest = did_you_mean(part, known) or f"; there is {', '.join(known[:12]) or 'none'}"
    return error(
        "spec", f"no result has the path {text}: {part} is unknown{nearest}", fragment=part
    )
