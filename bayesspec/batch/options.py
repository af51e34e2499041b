"""What a run is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

TableFormat = Literal["jsonl", "csv", "parquet"]


@dataclass(frozen=True)
class Options:
    out: Path | None = None  # None writes nothing
    values: Mapping[str, str] = field(default_factory=dict)
    data: Path | None = None
    table_format: TableFormat = "jsonl"
    force: bool = False
    jobs: int | None = None  # None is every core
    scheduler: str | None = None


class Refused(Exception):
    """The run as a whole cannot start, or cannot go on."""
