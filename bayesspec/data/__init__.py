"""Data as columns, from inline values, frames and files. Only files and frames need polars."""

from bayesspec.data.files import read_chunks, read_table
from bayesspec.data.memory import frame_table, inline_table
from bayesspec.data.table import Table

__all__ = ["Table", "frame_table", "inline_table", "read_chunks", "read_table"]
