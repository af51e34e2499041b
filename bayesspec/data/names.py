"""Matching a spec's names to a file's headers."""

import unicodedata


def plain(name: str) -> str:
    """One spelling for characters that look alike, such as µ and μ, as in Python's names."""
    return unicodedata.normalize("NFKC", name)


def loose(name: str) -> str:
    """Without case, spaces or punctuation, so that `Log Return` meets `log_return`."""
    return "".join(filter(str.isalnum, plain(name).casefold()))
