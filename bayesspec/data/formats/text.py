"""Opening a file as text."""

import math
from typing import TextIO

from charset_normalizer import from_bytes

from bayesspec.data.formats.request import Request

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAVE_AS_UTF8 = "save it as UTF-8"
BLOCK_SIZE = 2**23  # how much of a file is in memory at once


def open_text(request: Request) -> TextIO:
    # The library's score for prose misjudges short tables of symbols, so the order decides.
    matches = from_bytes(_sample(request), cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None:
        raise request.error("does not read as UTF-8, UTF-16 or Windows-1252 text", SAVE_AS_UTF8)
    return request.path.open(encoding="utf_8_sig" if match.encoding == "utf_8" else match.encoding)


def _sample(request: Request) -> bytes:
    """A file may not fit in memory, and its plain ASCII blocks say nothing of its encoding."""
    with request.path.open("rb") as stream:
        while (block := stream.read(BLOCK_SIZE)) and block.isascii():
            pass
        while not block[-1:].isascii() and (rest_of_character := stream.read(2)):
            block += rest_of_character
    return block
