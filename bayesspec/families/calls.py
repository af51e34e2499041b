"""Binding the arguments of a call to one of its family's forms."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from bayesspec.errors import did_you_mean, error
from bayesspec.families.base import Form
from bayesspec.families.family import Family
from bayesspec.families.trials import Geometric


def match_form[T](
    family: type[Family], positional: Sequence[T], named: Mapping[str, T], shown: Iterable[str]
) -> tuple[Form, dict[str, T]]:
    """The form that a call uses, and its arguments by name. `shown` is the positional text."""
    for form in family.forms:
        if len(positional) <= form.positional and _fits(form, len(positional), named):
            bound = {**dict(zip(form.arguments, positional, strict=False)), **named}
            return form, {name: bound[name] for name in form.arguments}
    raise error("spec", _diagnose(family, list(shown), named))


def signature(family: type[Family], form: Form) -> str:
    """As in `Gamma(shape, rate=...)`."""
    return _write_call(family, form, list(form.arguments)[: form.positional])


def _write_call(family: type[Family], form: Form, texts: Sequence[str]) -> str:
    written = [
        texts[index]
        if index < min(form.positional, len(texts))
        else f"{name}={texts[index] if index < len(texts) else '...'}"
        for index, name in enumerate(form.arguments)
    ]
    return f"{family.__name__}({', '.join(written)})"


def _fits(form: Form, unnamed: int, named: Collection[str]) -> bool:
    names = list(form.arguments)
    return unnamed <= len(names) and set(names[unnamed:]) == set(named)


def _diagnose(family: type[Family], shown: Sequence[str], named: Collection[str]) -> str:
    title, forms, unnamed = family.__name__, family.forms, len(shown)
    usage = "write " + " or ".join(signature(family, form) for form in forms)
    known = {name for form in forms for name in form.arguments}
    for name in named:
        if name not in known:
            suggestion = did_you_mean(name, sorted(known))
            return f"{title} has no argument {name}{suggestion or '; ' + usage}"

    readings = [form for form in forms if _fits(form, unnamed, named)]
    if readings:
        return _ask_for_names(family, readings, shown, named)
    if family is Geometric and unnamed + len(named) == 1 and "start" not in named:
        p = shown[0] if shown else "p"
        return (
            f"Geometric({p}) could mean two things: write Geometric({p}, start=0) to count "
            f"failures, or Geometric({p}, start=1) to count trials"
        )

    candidates = [form for form in forms if set(named) <= set(form.arguments)]
    if not candidates:
        return f"{title} cannot take {' and '.join(named)} together; {usage}"
    names = list(candidates[0].arguments)
    if repeated := [name for name in names[:unnamed] if name in named]:
        return f"{title} is given {repeated[0]} twice, by position and by name; {usage}"
    if unnamed + len(named) > len(names):
        expected = f"{len(names) or 'no'} argument{'' if len(names) == 1 else 's'}"
        return f"{title} takes {expected}, not {unnamed + len(named)}; {usage}"
    missing = [name for name in names[unnamed:] if name not in named]
    return f"{title} is missing {' and '.join(missing)}; {usage}"


def _ask_for_names(
    family: type[Family], readings: Sequence[Form], shown: Sequence[str], named: Collection[str]
) -> str:
    call = f"{family.__name__}({', '.join([*shown, *(f'{name}=...' for name in named)])})"
    fewest_names = max(form.positional for form in readings)
    options = [
        _write_call(family, form, shown) + _mean_clause(family, form, shown)
        for form in readings
        if form.positional == fewest_names
    ]
    if len(options) > 1:
        return f"{call} could mean two things: write {', or '.join(options)}"
    return f"{call} needs named arguments, since books differ on their order: write {options[0]}"


def _mean_clause(family: type[Family], form: Form, shown: Sequence[str]) -> str:
    """What tells the readings apart, when every argument is a plain number."""
    try:
        written = dict(zip(form.arguments, map(np.float64, shown), strict=True))
    except ValueError:
        return ""
    with np.errstate(all="ignore"):
        mean = float(family(**(form.lower(**written) if form.lower else written)).mean())
    return f", with mean {mean:.3g}" if np.isfinite(mean) else ""
