"""The account of a run, which also tells the next run what it can skip."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from bayesspec.batch.entries import Entry
from bayesspec.batch.folder import Folder, side_files
from bayesspec.batch.options import Options
from bayesspec.batch.outcome import Outcome
from bayesspec.data.table import file_digest
from bayesspec.version import __version__

MANIFEST = "_batch.json"
_SECONDS_BETWEEN_SAVES = 1.0  # the most finished work that a killed run does again


class GrowingDigest:
    """Of a file that is still being written, so that little is left to do once it is whole."""

    def __init__(self, written: BinaryIO) -> None:
        self.written, self._position, self._hash = written, 0, hashlib.sha256()

    def so_far(self) -> str:
        self.written.flush()
        with open(self.written.name, "rb") as reader:
            reader.seek(self._position)
            hashlib.file_digest(reader, lambda: self._hash)
            self._position = reader.tell()
        return self._hash.hexdigest()


def digest_of(path: Path) -> str | None:
    try:
        return file_digest(path)
    except OSError:
        return None


class Manifest:
    def __init__(self, folder: Folder, entries: Sequence[Entry], options: Options) -> None:
        self.folder, self.entries, self.options = folder, entries, options
        self.started, self.clock = datetime.now(UTC), time.monotonic()
        self.next_save = self.clock + _SECONDS_BETWEEN_SAVES
        self.earlier = _earlier_records(folder.root / MANIFEST)
        self.records: dict[Entry, dict[str, Any]] = {}
        self.fingerprints: dict[Entry, str] = {}
        self.data_digest = cache(digest_of)

    def unchanged(self, entry: Entry) -> Outcome | None:
        """The last outcome, if the same inputs gave it and its files are as they were written.

        Inputs are fingerprinted here, before they are solved: a file that changes meanwhile then
        looks new to the next run.
        """
        if entry.document is None:
            return None
        self.fingerprints[entry] = self._fingerprint(entry, entry.document.sha256)
        record = self.earlier.get(entry.result.as_posix())
        if self.options.force or not record or record["fingerprint"] != self.fingerprints[entry]:
            return None
        beside = (self.folder.root / entry.result).with_name
        if any(digest_of(beside(name)) != digest for name, digest in record["outputs"].items()):
            return None
        return Outcome(entry, record["status"], digests=record["outputs"], skipped=True)

    def _fingerprint(self, entry: Entry, spec_sha256: str) -> str:
        upstream = [
            digest_of(own)
            for path in entry.upstream
            for own in (path, *map(path.with_name, side_files(path)))
        ]
        data = [(str(path), self.data_digest(path)) for path in entry.data_files]
        asked = [sorted(self.options.values.items()), self.options.table_format]
        inputs = [__version__, spec_sha256, asked, bool(self.options.data), data, upstream]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def add(self, outcome: Outcome) -> None:
        entry = outcome.entry
        self.earlier.pop(entry.result.as_posix(), None)
        self.records[entry] = {
            "spec": str(entry.path),
            "result": entry.result.as_posix(),
            "status": outcome.status,
            "skipped": outcome.skipped,
            "seconds": round(outcome.seconds, 4),
            "errors": [problem.message for problem in outcome.problems],
            # A failure may have been the machine's, so it is always tried again.
            "fingerprint": None if outcome.problems else self.fingerprints.get(entry),
            "outputs": outcome.digests,
        }

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self.next_save

    def save(self) -> None:
        before = time.monotonic()
        self.next_save = before + _SECONDS_BETWEEN_SAVES
        records = [self.records[entry] for entry in self.entries if entry in self.records]
        statuses = Counter(record["status"] for record in records)
        content = {
            "version": __version__,
            "started": self.started.isoformat(timespec="seconds"),
            "seconds": round(before - self.clock, 3),
            "complete": len(records) == len(self.entries),
            "counts": {status: statuses[status] for status in ("ok", "inaccurate", "error")},
            "skipped": sum(record["skipped"] for record in records),
            "specs": records,
            "earlier": list(self.earlier.values()),
        }
        with self.folder.draft() as draft:
            draft.write(json.dumps(content, indent=2).encode() + b"\n")
            self.folder.publish(Path(MANIFEST), draft)
        self.next_save += 20 * (time.monotonic() - before)  # a long manifest is saved less often


def _earlier_records(path: Path) -> dict[str, dict[str, Any]]:
    """By result. A manifest that cannot be read only means that nothing is skipped."""
    try:
        content = json.loads(path.read_bytes())
        return {
            record["result"]: record
            for record in (*content["earlier"], *content["specs"])
            if record["fingerprint"] and record["status"] and record["outputs"].keys()
        }
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}
