"""The output folder: one run at a time, and each file either old and whole or new and whole."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, get_args

from filelock import FileLock, Timeout

from bayesspec.batch.options import Refused, TableFormat

_LOCK, _DRAFTS = "_batch.lock", "_batch.drafts"


class Folder:
    """Files are written as drafts, and renamed into place once they are whole."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._numbers = count()

    @contextmanager
    def draft(self) -> Iterator[BinaryIO]:
        """A file to `publish` within this block. If it is not, it is removed."""
        stream = (self.root / _DRAFTS / str(next(self._numbers))).open("wb")
        try:
            yield stream
        finally:
            if not stream.closed:
                with suppress(OSError):  # on a full disk, closing fails as writing did
                    stream.close()
            with suppress(FileNotFoundError):
                os.unlink(stream.name)

    def publish(
        self,
        name: Path,
        draft: BinaryIO,
        sides: Mapping[str, BinaryIO] = frozendict(),
        stale: Sequence[str] = (),
    ) -> None:
        """The old side files go first and the new ones come last.

        So wherever this is cut short, each side file that exists agrees with the result beside it.
        """
        for stream in (draft, *sides.values()):
            stream.close()
        target = self.root / name
        if name.parent.name:
            target.parent.mkdir(parents=True, exist_ok=True)
        for side in (*stale, *sides):
            target.with_name(side).unlink(missing_ok=True)
        os.replace(draft.name, target)
        for side, stream in sides.items():
            os.replace(stream.name, target.with_name(side))


@contextmanager
def open_folder(root: Path, on_wait: Callable[[], None]) -> Iterator[Folder]:
    """Waits for any other run into this folder. The system frees the lock of one that dies."""
    lock = FileLock(root / _LOCK)
    try:
        try:
            root.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                on_wait()
                lock.acquire()
            shutil.rmtree(root / _DRAFTS, ignore_errors=True)
            (root / _DRAFTS).mkdir()
        except OSError as failure:
            raise Refused(f"cannot write in {root}: {failure.strerror}") from None
        yield Folder(root)
    finally:
        if lock.is_locked:
            shutil.rmtree(root / _DRAFTS, ignore_errors=True)
            lock.release()


def side_files(result: Path) -> list[str]:
    """What a result lists as its own. Only names that a run could have given it are believed."""
    try:
        content = result.read_bytes()
        listed = json.loads(content)["files"] if b'"files"' in content else []
        parts = [name.rsplit(".", 2) for name in listed]
        return [
            f"{stem}.{table}.{suffix}"
            for stem, table, suffix in parts
            if stem == result.stem and table.isidentifier() and suffix in get_args(TableFormat)
        ]
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return []
