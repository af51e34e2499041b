"""Text in a CSV file that a spreadsheet would take for a formula, and the mark that prevents it."""

import polars as pl

# A spreadsheet may also start a cell at a semicolon, a tab or a line break within our text.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""([\s"']*[=+\-@＝＋－＠])"""
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def marked(text: pl.Series) -> pl.Series:
    """An apostrophe makes a spreadsheet show what follows as text."""
    is_safe = text.str.contains(_NEGATIVE_NUMBER).fill_null(True)
    return text.zip_with(is_safe, text.str.replace_all(_CELL_START + _FORMULA, "${1}'${2}"))


def unmarked(text: pl.Series) -> pl.Series:
    return text.str.replace_all(f"{_CELL_START}'{_FORMULA}", "${1}${2}")
