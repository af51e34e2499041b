"""Solve a model at many values of some of its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesspec.analysis.job import Job, with_values
from bayesspec.arrays import Array
from bayesspec.data import inline_table
from bayesspec.errors import SpecError, error
from bayesspec.expressions.tree import Name
from bayesspec.model.arguments import arguments
from bayesspec.model.bind import Records
from bayesspec.model.context import NeedsNumber
from bayesspec.model.mentions import lag_lengths, through_definitions
from bayesspec.spec import Spec
from bayesspec.studies.table import Table, tabulate


def changed(job: Job, spec: Spec) -> Job:
    """The job for an edited spec, with its files not read again."""
    dataset = job.dataset
    for source, (old, new) in enumerate(zip(job.spec.data, spec.data, strict=True)):
        if new is not old and isinstance(new, dict):
            dataset = dataset.with_supply(
                source, replace(dataset.supplies[source], table=inline_table(new))
            )
    return Job(spec, dataset)


class Sweep:
    """The names stay symbolic, so that the model is compiled once, wherever that can be done."""

    def __init__(self, job: Job, names: Sequence[str]) -> None:
        self.base = job
        self.aliases = {
            name: f"swept_{k}_" if "." in name else name for k, name in enumerate(names)
        }
        for name in names:
            self._check_is_scalar(name)
        self._check_shares(names)
        aliased = {name: alias for name, alias in self.aliases.items() if alias != name}
        self.job = Job(
            with_values(job.spec, aliased), job.dataset, frozenset(self.aliases.values())
        )

    def _check_is_scalar(self, name: str) -> None:
        spec, dataset = self.base.spec, self.base.dataset
        with_values(spec, {name: "0"})
        is_list = not isinstance(spec.define.get(name, ""), str)
        if name in self.base.model.parameters or name in self.base.model.predictions:
            raise error(
                "spec", f"{name} depends on a parameter, so it cannot be varied", fragment=name
            )
        if name not in spec.define and (found := dataset.find(name)):
            is_list = dataset.supplies[found[0]].table.length(found[1]) is not None
        if is_list:
            raise error("spec", f"{name} has several values, so it cannot be varied", fragment=name)

    def _check_shares(self, names: Sequence[str]) -> None:
        """Changing a share rescales the others, which would undo a change to one of them."""
        for first, second in combinations(names, 2):
            owner, _, argument = first.partition(".")
            if argument and second.startswith(f"{owner}."):
                prior = with_values(self.base.spec, {first: "a", second: "b"}).prior[owner]
                if next(x for x in arguments(prior) if x.name == argument).value != Name("a"):
                    message = f"{first} and {second} are shares of one whole, so only one can vary"
                    hint = "name both in define, and write the last share as 1 minus the others"
                    raise error("spec", message, hint=hint, fragment=second)

    def table(self, values: Mapping[str, Array], paths: Sequence[str]) -> Table:
        """`values` holds numbers, or text for what is not one."""
        size = len(next(iter(values.values())))
        if all(column.dtype != object for column in values.values()) and self._compiles():
            return tabulate(
                self.job, Records(size, {self.aliases[n]: x for n, x in values.items()}), paths
            )
        table = Table(size)
        for k in range(size):
            spec = with_values(self.base.spec, {name: str(x[k]) for name, x in values.items()})
            table.place(np.array([k]), tabulate(changed(self.base, spec), Records(), paths))
        return table

    def _compiles(self) -> bool:
        try:
            return self.job.model is not None
        except NeedsNumber, SpecError:
            return False

    def changes_data(self) -> bool:
        """Whether an observed value, or the rows that a lag sets aside, are among what changes."""
        spec = self.base.spec
        shaping = through_definitions(spec, [*spec.sampling_model, *lag_lengths(spec)])
        return not shaping.isdisjoint(self.aliases)
