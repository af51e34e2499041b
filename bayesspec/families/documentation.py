"""The reference to the families, for the command line and for docs/families.md."""

from dataclasses import dataclass

from bayesspec.families.calls import signature
from bayesspec.families.catalogue import GROUPS
from bayesspec.families.family import Family


@dataclass(frozen=True)
class Entry:
    name: str
    group: str
    summary: str
    calls: tuple[str, ...]  # each way to write it, the main one first
    arguments: dict[str, str]  # what each must be


_BUILT = "Built from other distributions"
_COMBINATORS = (
    Entry(
        "Mixture",
        _BUILT,
        "One of the components, chosen by weight. At a point mass, continuous components add "
        "nothing and discrete ones add their probability.",
        ("Mixture(weights, components)",),
        {"weights": "a list that sums to 1", "components": "a list of distributions"},
    ),
    Entry(
        "Truncated",
        _BUILT,
        "d, renormalised between bounds. Both ends are included, and either may be left out.",
        ("Truncated(d, lower=..., upper=...)",),
        {"d": "a distribution", "lower": "a number", "upper": "a number"},
    ),
    Entry(
        "Censored",
        _BUILT,
        "A sampling model in which some rows hold only a bound, which is itself a possible value.",
        ("Censored(d, right=..., left=..., until=...)",),
        {
            "d": "a distribution",
            "right": "1 where the true value is at least the recorded one, else 0",
            "left": "1 where it is at most the recorded one, else 0",
            "until": "the end of an interval that holds it, empty in other rows",
        },
    ),
    Entry(
        "Elicit",
        _BUILT,
        "The member of a continuous family that fits an expert's statements.",
        ("Elicit(Family, between=..., mass=..., mean=..., quantiles=...)",),
        {
            "between": "two numbers, with equal tails outside them unless mean is given",
            "mass": "the probability between them",
            "mean": "a number",
            "quantiles": "a {p: value} table",
        },
    ),
)

_INTRODUCTION = """\
# Distribution families

<!-- Generated: python -m bayesspec.families > docs/families.md -->

Family names ignore case and underscores. An argument shown as `name=...` must be named, because
books differ on its meaning or position: `Gamma(2, 3)` is an error that offers both readings.
Any other argument may be named too. `bayesspec families` prints this list.
"""
_ELICITATION = """\
## How `Elicit` fits

```yaml
prior:
  theta: Elicit(Beta, mean=0.10, between=[0.05, 0.20], mass=2/3)
```

A mean counts as one statement, and so does each quantile. `between` counts as two quantiles, or
as one statement when `mean` is given.

| statements | outcome |
|---|---|
| too few to single out a member | an error |
| as many as the family has arguments | the member that meets them exactly, or an error |
| more | the least-squares fit, if it is close; else an error |

A close fit has each probability within 0.05 and its odds within a factor of 1.5, and the mean
within about a twentieth of the stated values' range. An error shows what the nearest member gives.
"""


def _entry(family: type[Family], group: str) -> Entry:
    arguments = {
        name: ("each " if name in family.vector_arguments else "") + domain.description
        for form in family.forms
        for name, domain in form.arguments.items()
    }
    calls = tuple(signature(family, form) for form in family.forms)
    return Entry(family.__name__, group, family.summary, calls, arguments)


def reference() -> list[Entry]:
    named = [_entry(family, group) for group, families in GROUPS.items() for family in families]
    return [*named, *_COMBINATORS]


def reference_markdown() -> str:
    sections: dict[str, str] = {}
    for entry in reference():
        heading = f"## {entry.group}\n\n| write | meaning | arguments |\n|---|---|---|\n"
        calls = "<br>".join(f"`{call}`" for call in entry.calls)
        arguments = "<br>".join(f"`{name}`: {rule}" for name, rule in entry.arguments.items())
        summary = entry.summary.replace("*", r"\*")
        row = f"| {calls} | {summary} | {arguments} |\n"
        sections[entry.group] = sections.get(entry.group, heading) + row
    return "\n".join([_INTRODUCTION, *sections.values(), _ELICITATION])
