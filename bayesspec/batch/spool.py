"""Frames set aside on disk, to be read back in another order."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import BinaryIO

import polars as pl

_PILE = "pile number"


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._spans: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def deal(self, frame: pl.DataFrame, piles: pl.Series) -> None:
        """Each row goes on its pile, keeping its order there."""
        parts = frame.with_columns(piles.alias(_PILE)).partition_by(
            _PILE, as_dict=True, include_key=False
        )
        for (pile,), part in parts.items():
            content = part.write_ipc(None, compression="lz4").getvalue()
            self._spans[pile].append((self._file.tell(), len(content)))
            self._file.write(content)

    def piles(self) -> Iterator[list[pl.DataFrame]]:
        for pile in sorted(self._spans):
            yield [self._read(*span) for span in self._spans[pile]]

    def _read(self, start: int, size: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc(io.BytesIO(self._file.read(size)))


@contextmanager
def open_spool() -> Iterator[Spool]:
    """Its file has no name, so not even a killed run leaves it behind."""
    with TemporaryFile() as file:
        yield Spool(file)
