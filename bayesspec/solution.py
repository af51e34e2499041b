"""What `solve` returns: the result, with its tables, pictures and draws."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic import PrivateAttr
lazy import polars as pl

from bayesspec.analysis.answers import Answers
from bayesspec.errors import Problem, did_you_mean
from bayesspec.extras import MissingExtra, require
from bayesspec.render.subject import Subject
from bayesspec.result import Result, failed_result
from bayesspec.spec import Spec
lazy from bayesspec.render.figures.gallery import pictures, plot
lazy from bayesspec.render.frames import frames
lazy from bayesspec.render.inference_data import inference_data
lazy from bayesspec.render.page import snippet
lazy from bayesspec.render.sentences import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

type SideTable = pl.DataFrame | list[dict[str, Any]]


class Solution(Result):
    _side_tables: dict[str, Any] = PrivateAttr(default_factory=dict)
    _answers: Answers | None = PrivateAttr(default=None)

    @classmethod
    def of(
        cls, fields: dict[str, Any], side_tables: dict[str, SideTable], answers: Answers | None
    ) -> Solution:
        solution = cls.model_validate(fields)
        solution._side_tables, solution._answers = side_tables, answers
        return solution

    @classmethod
    def failed(
        cls, name: str, problems: Iterable[Problem], spec_sha256: str | None = None
    ) -> Solution:
        return cls.model_validate(failed_result(name, problems, spec_sha256).to_dict())

    @property
    def side_tables(self) -> dict[str, SideTable]:
        """By the middle of their file names: `rows`, `draws`, or a parameter."""
        return self._side_tables

    def subject(self, spec: Spec | None = None) -> Subject:
        """For `bayesspec.render`. `spec` serves where no single model was fitted."""
        answers = self._answers
        return Subject(self, self._side_tables, answers, answers.job.spec if answers else spec)

    @property
    def table_names(self) -> list[str]:
        return list(frames(self.subject()))

    def table(self, name: str | None = None) -> pl.DataFrame:
        """One of `table_names`: by default the posterior, or the rows of `for_each`."""
        self._refuse_failure()
        known = frames(self.subject())
        if (name := name or next(iter(known), "posterior")) not in known:
            nearest = did_you_mean(name, known) or f"; there is {', '.join(known)}"
            raise ValueError(f"there is no table {name}{nearest}")
        return known[name]()

    @property
    def plot_names(self) -> list[str]:
        require("matplotlib", "report")
        return [picture.name for picture in pictures(self.subject())]

    def plot(self, name: str | None = None) -> Figure:
        """One of `plot_names`, or a parameter or prediction alone: by default the first."""
        require("matplotlib", "report")
        if not self.rows:
            self._fitted()
        return plot(self.subject(), name)

    def to_arviz(self, draws: int = 1000, chains: int = 4) -> DataTree:
        """`draws` in each of `chains`. They are not a Markov chain: chains only suit ArviZ."""
        if draws < 1 or chains < 1:
            raise ValueError("draws and chains must be at least 1")
        tree: DataTree = inference_data(self._fitted(), draws, chains)
        return tree

    def _refuse_failure(self) -> None:
        if self.errors:
            raise ValueError(f"{self.name} was not solved: {self.errors[0].message}")

    def _fitted(self) -> Answers:
        self._refuse_failure()
        if self.rows:
            raise ValueError("for_each has a posterior for each record; use table() instead")
        if self._answers is None:
            raise ValueError("a pickled result keeps no fitted model; solve the spec again")
        return self._answers

    def __getstate__(self) -> dict[Any, Any]:
        """The fitted model holds closures, so it stays behind when a result is pickled."""
        state = super().__getstate__()
        return state | {"__pydantic_private__": state["__pydantic_private__"] | {"_answers": None}}

    def __str__(self) -> str:
        return as_text(self.subject())

    def __repr__(self) -> str:
        return f"<Solution {self.name!r}: {self.status}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        """None makes a notebook fall back on the plain sentences."""
        try:
            require("jinja2", "report")
        except MissingExtra:
            return None
        return snippet(self.subject())
