"""What one request, and all of them together, may cost."""

from dataclasses import dataclass

MEGABYTE = 2**20


@dataclass(frozen=True)
class Limits:
    workers: int = 4  # more than a small machine's cores, so that a slow solve leaves some free
    queue: int = 64
    seconds: float = 30  # each for the upload, the wait for a worker and the solve
    body_mb: float = 1
    answer_mb: float = 64
    memory_mb: int = 2048
    work: int = 100_000  # sensitivity records, and draws
