"""An earlier result's posterior as a prior: `Posterior("monday.json", theta)`.

Each call is rewritten as the distribution that it stands for, before anything is compiled.
Numbers that differ by level become tables of `define`, and those that differ by record, columns.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayesspec.arrays import Array
from bayesspec.errors import KeyPath, SpecError, error
from bayesspec.expressions.parse import parse
from bayesspec.expressions.tree import Call, Constant, Label, Name
from bayesspec.model.axes import brief_list, label_of
from bayesspec.model.dataset import Dataset
from bayesspec.model.ir import Levels, Model
from bayesspec.spec import Cases, Document, Spec
from bayesspec.studies.matching import Match, match
from bayesspec.studies.saved import UNDERFLOWED, Learned, Saved, not_carried

CALL = re.compile(
    rf"""(?<!\w)_*{"_*".join("posterior")}_*\s*\((?:"[^"]*"|'[^']*'|[^()"'])*\)""", re.I
)
MOST_SHOWN = 20
type Change = Callable[[str, KeyPath, str], Any]


def upstream_paths(document: Document) -> list[Path]:
    """The results that a spec reads as priors. A call that is miswritten names none."""
    paths = []

    def note(name: str, path: KeyPath, text: str) -> str:
        for call in CALL.findall(text):
            with suppress(SpecError):
                paths.append((document.folder or Path()) / _arguments(call, name)[0])
        return text

    _map_priors(document.spec, note)
    return list(dict.fromkeys(paths))


def _map_priors(spec: Spec, change: Change) -> Spec:
    """Every call in the priors, the scenarios' too, given its parameter and its place."""

    def part(owner: Any, *stem: str) -> Any:
        prior = {
            name: _map_entry(change, name, (*stem, "prior", name), own)
            for name, own in owner.prior.items()
        }
        return owner if prior == owner.prior else owner.model_copy(update={"prior": prior})

    changed: Spec = part(spec)
    if not spec.sensitivity or not isinstance(spec.sensitivity, dict):
        return changed
    tables = dict(spec.sensitivity)
    for name, table in tables.items():
        if table.scenarios:
            stem = ("sensitivity", name, "scenarios")
            views = {label: part(view, *stem, label) for label, view in table.scenarios.items()}
            tables[name] = table.model_copy(update={"scenarios": views})
    return changed.model_copy(update={"sensitivity": tables})


def _map_entry(change: Change, name: str, path: KeyPath, own: Any, depth: int = 0) -> Any:
    if depth:
        return {key: _map_entry(change, name, (*path, key), x, depth - 1) for key, x in own.items()}
    if type(own) is Cases:
        cases = _map_entry(change, name, (*path, "cases"), own.cases, len(own.given))
        return own if cases == own.cases else own.model_copy(update={"cases": cases})
    return change(name, path, own) if isinstance(own, str) else own


def _arguments(text: str, own_name: str) -> tuple[str, str, str | None]:
    """The file, the parameter in it, and the element if one is picked."""
    match getattr(parse(text), "args", ()):
        case [Label(text=file)]:
            return file, own_name, None
        case [Label(text=file), Name(name=name)]:
            return file, name, None
        case [Label(text=file), Label(text=whole)]:
            name, _, element = whole.partition("[")
            return file, name, element[:-1] or None
        case [Label(text=file), Call(op="[]", args=(Name(name=name), Label() | Name() as key))]:
            return file, name, key.identity
        case [Label(text=file), Call(op="[]", args=(Name(name=name), Constant() as number))]:
            return file, name, label_of(float(number.value))
    raise error("spec", f'write Posterior("result.json", {own_name}), with the path in quotes')


@dataclass
class Carried:
    """What the rewriting did, for the result to say."""

    became: dict[KeyPath, str] = field(default_factory=dict)
    levels: dict[str, tuple[str, Levels]] = field(default_factory=dict)  # file, and earlier levels
    data_digests: dict[str, str | None] = field(default_factory=dict)  # by file
    notes: list[tuple[str, str]] = field(default_factory=list)

    def warnings(self, model: Model, data_digest: str | None) -> list[tuple[str, str]]:
        found = list(self.notes)
        if any(variable.role == "observed" for variable in model.variables.values()):
            found += [
                ("same_data", f"{file} was fitted to this same data, which now counts twice")
                for file, digest in self.data_digests.items()
                if digest == data_digest
            ]
        for name, (file, levels) in self.levels.items():
            kept = set(model.variables[name].elements or ())
            if gone := tuple(level for level in levels if level not in kept):
                message = f"{name} of {file} is not carried forward for {brief_list(gone)}"
                found.append(("not_carried", message))
        return found

    def echo(self, written: Any, path: KeyPath = ("prior",)) -> Any:
        """The echoed priors, with each call beside what it became."""
        if path in self.became:
            return self.became[path]
        if isinstance(written, dict) and self.became:
            return {key: self.echo(own, (*path, key)) for key, own in written.items()}
        return written


def with_earlier(document: Document, spec: Spec, dataset: Dataset) -> tuple[Spec, Dataset, Carried]:
    rewriter = _Rewriter(document, spec, dataset)
    changed = _map_priors(spec, rewriter.entry)
    if not rewriter.carried.became:
        return spec, dataset, rewriter.carried
    rewriter.check_dependence()
    update = {"define": rewriter.define, "parameter_space": rewriter.spaces}
    return changed.model_copy(update=update), rewriter.dataset, rewriter.carried


class _Rewriter:
    def __init__(self, document: Document, spec: Spec, dataset: Dataset) -> None:
        self.document, self.spec, self.dataset = document, spec, dataset
        self.define, self.spaces = dict(spec.define), dict(spec.parameter_space)
        self.carried = Carried()
        self.files: dict[Path, Saved] = {}
        self.matches: dict[Saved, Match] = {}
        self.taken: list[tuple[Saved, str, str | None, str, KeyPath]] = []
        self.meanings: dict[str, str] = {}  # of the names made up here

    def entry(self, name: str, path: KeyPath, text: str) -> Any:
        if not CALL.search(text):
            return text
        try:
            if CALL.fullmatch(text.strip()):
                new = self._call(name, path, text)
            else:
                new = CALL.sub(lambda call: _as_call(self._call(name, path, call[0])), text)
        except SpecError as failure:
            raise failure.at(path) from None
        shown = re.sub(r"\w+", lambda word: self.meanings.get(word[0], word[0]), _as_text(new))
        self.carried.became[path] = f"{' '.join(text.split())} = {shown}"
        return new

    def _saved(self, file: str) -> Saved:
        path = (self.document.folder or Path()) / file
        saved = Saved(path, file) if "\0" in file or path.resolve() not in self.files else None
        saved = self.files.setdefault(path.resolve(), saved or self.files[path.resolve()])
        provenance = saved.result.provenance
        if provenance and provenance.spec_sha256 == self.document.sha256:
            message = f"{file} is this spec's own result, so each run would count its data again"
            raise error("spec", message, fragment=file)
        self.carried.data_digests[file] = provenance.data_sha256 if provenance else None
        return saved

    def _call(self, name: str, path: KeyPath, text: str) -> str | dict[str, str]:
        file, source, element = _arguments(text, name)
        saved = self._saved(file)
        if saved.has_records and saved not in self.matches:
            self.matches[saved] = found = match(self.spec, self.dataset, saved)
            if found.unused:
                message = f"{found.unused:,} records of {file} have no rows here, and are left out"
                message += "; a row with an empty outcome keeps one"
                self.carried.notes.append(("not_carried", message))
        learned = saved.learned(source, element)
        self.taken.append((saved, source, element, name, path))
        if learned.form["family"] in ("Table", "Mixture"):
            self.dataset = replace(self.dataset, faint=self.dataset.faint | {name: saved.faint})
        space = self.spaces.get(name)
        if learned.form["family"] == "Dirichlet":
            if space:  # every level keeps its share, whether or not it is seen again
                self.spaces[name] = space.model_copy(update={"per": None})
        elif learned.levels:
            if not space or not (space.per or space.predictors):
                hint = f'give {name} a `per`, or pick one, as in {source}["{learned.levels[0]}"]'
                raise error("spec", f"{source} has elements in {file}", hint=hint)
            self.carried.levels[name] = file, learned.levels
            if space.per:
                earlier = self.dataset.earlier | {tuple(space.per): learned.levels}
                self.dataset = replace(self.dataset, earlier=earlier)
        return _written(learned.form, partial(self._number, name, saved, learned))

    def _number(self, name: str, saved: Saved, learned: Learned, key: str, values: Array) -> str:
        if not saved.has_records and not learned.levels:
            return _digits(values[0])
        known = {*self.define, *self.meanings, *self.spec.prior, *self.spec.sampling_model}
        made = f"earlier_{name}_{key}"
        while made in known or self.dataset.find(made):
            made += "2"
        self.meanings[made] = made
        if learned.levels:
            self.define[made] = table = dict(zip(learned.levels, map(_digits, values), strict=True))
            self.meanings[made] = _as_text(table)
        else:
            self.dataset = self.matches[saved].with_column(self.dataset, made, values)
        return made

    def check_dependence(self) -> None:
        """Marginals taken one by one would be multiplied, as if they were independent."""
        for k, (saved, source, element, name, path) in enumerate(self.taken):
            space = saved.spaces.get(source)
            group = space and space.get("dependence_group")
            for earlier, other, other_element, other_name, _ in self.taken[:k]:
                if earlier is not saved or other_name == name:
                    continue
                if other == source:
                    is_simplex = space and space.get("form") == {"family": "Dirichlet"}
                    tied = other_element != element and (group or is_simplex)
                else:  # a definition has no space, and may be built from anything
                    theirs = saved.spaces.get(other)
                    tied = not (space and theirs) or (
                        group and group == theirs.get("dependence_group")
                    )
                if tied:
                    pair = (
                        f"the elements of {source}" if other == source else f"{other} and {source}"
                    )
                    message = f"{pair} depend on one another in {saved.shown}, which would be lost"
                    raise not_carried(message).at(path)
            for other, theirs in saved.spaces.items() if group else ():
                if (
                    other not in (source, name)
                    and other in self.spec.prior
                    and theirs.get("dependence_group") == group
                ):
                    message = f"{source} and {other} depend on one another in {saved.shown}"
                    raise not_carried(f"{message}, which would be lost").at(path)


def _digits(value: float) -> str:
    return label_of(float(value))


def _written(form: dict[str, Any], number: Callable[[str, Array], str]) -> str | dict[str, str]:
    family = form["family"]
    if "values" in form:
        table = {x: number(f"p{k}", form["p"][k]) for k, x in enumerate(form["values"])}
        return table if family == "Table" else _as_call(table, family)

    def argument(key: str, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(argument(f'{key}{k + 1}', x) for k, x in enumerate(value))}]"
        if isinstance(value, dict):
            return _as_call(_written(value, lambda inner, x: number(f"{key}_{inner}", x)))
        return number(key, np.maximum(value, UNDERFLOWED) if key.startswith("weights") else value)

    arguments = [
        argument(key, value) if key == "distribution" else f"{key}={argument(key, value)}"
        for key, value in form.items()
        if key != "family" and value is not None
    ]
    return f"{family}({', '.join(arguments)})"


def _as_call(written: str | dict[str, str], family: str = "Categorical") -> str:
    if isinstance(written, str):
        return written
    if any('"' in label and "'" in label for label in written):
        raise not_carried("a label that holds both kinds of quote cannot stand in a call")
    quoted = [f"'{x}'" if '"' in x else f'"{x}"' for x in written]
    return f"{family}({{{', '.join(map('{}: {}'.format, quoted, written.values(), strict=True))}}})"


def _as_text(written: str | dict[str, str]) -> str:
    if isinstance(written, str):
        return written
    pairs = [f"{label}: {x}" for label, x in list(written.items())[:MOST_SHOWN]]
    return "{" + ", ".join(pairs) + (", ...}" if len(written) > MOST_SHOWN else "}")
