"""What passes between the server and a worker: a tag, a length and that many bytes."""

import struct
from enum import IntFlag
from typing import NamedTuple

from bayesspec.errors import Code, Problem
from bayesspec.result import failed_result

HEADER = struct.Struct("!HQ")
NAME = "model"  # of a posted spec that gives none


class Wish(IntFlag):
    """A request's tag. A reply's is its HTTP status."""

    SOLVE = 1
    TABLES = 2
    FROM_JSON = 4


class Reply(NamedTuple):
    status: int
    body: bytes


def framed(tag: int, body: bytes) -> bytes:
    return HEADER.pack(tag, len(body)) + body


def refusal(status: int, message: str, hint: str | None = None, code: Code = "limit") -> Reply:
    """Every refusal is a result, so that a client reads one kind of body."""
    result = failed_result(NAME, [Problem(code, message, hint=hint)])
    return Reply(status, result.to_json(None).encode())
