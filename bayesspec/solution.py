"""What `solve` returns: the result, and the tables that are written beside it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import PrivateAttr

from bayesspec.analysis.answers import Answers
from bayesspec.errors import Problem
from bayesspec.result import Result, failed_result

if TYPE_CHECKING:
    import polars as pl

SideTable: TypeAlias = "pl.DataFrame | list[dict[str, Any]]"


class Solution(Result):
    _side_tables: dict[str, Any] = PrivateAttr(default_factory=dict)
    _answers: Answers | None = PrivateAttr(default=None)

    @classmethod
    def of(
        cls, fields: dict[str, Any], side_tables: dict[str, SideTable], answers: Answers | None
    ) -> "Solution":
        solution = cls.model_validate(fields)
        solution._side_tables, solution._answers = side_tables, answers
        return solution

    @classmethod
    def failed(
        cls, name: str, problems: Iterable[Problem], spec_sha256: str | None = None
    ) -> "Solution":
        return cls.model_validate(failed_result(name, problems, spec_sha256).to_dict())

    @property
    def side_tables(self) -> dict[str, SideTable]:
        """By the middle of their file names: `rows`, `draws`, or a parameter."""
        return self._side_tables
