"""Spreadsheet workbooks."""

from collections.abc import Iterator
from zipfile import BadZipFile

import polars as pl
lazy import fastexcel
lazy from fastexcel import DType, ExcelReader, ExcelSheet

from bayesspec.data.formats.formula_errors import formula_errors
from bayesspec.data.formats.layout import (
    ROWS_SEARCHED,
    Totals,
    column_names,
    find_header,
    named_rows,
)
from bayesspec.data.formats.request import Piece, Request
from bayesspec.data.series import as_text, tidy
from bayesspec.errors import did_you_mean


def read_workbook(request: Request) -> Iterator[Piece]:
    try:
        book = fastexcel.read_excel(request.path)
        sheet, header_row, header = _find_table(book, request)
        grid = _cells(book, sheet, request).slice(header_row + 1)
    except (fastexcel.FastExcelError, BadZipFile, KeyError) as failure:
        reason = str(failure).splitlines()[0]
        raise request.error(f"cannot be read as a workbook: {reason}") from None
    totals = Totals(request, request.typed_notation)
    yield totals.see(named_rows(grid, column_names(header, request))), request.typed_notation
    totals.check()


def _find_table(book: ExcelReader, request: Request) -> tuple[str, int, list[str]]:
    """The sheet that holds most of the names in use, its header's row, and that row's cells."""
    sheets = book.sheet_names
    if request.sheet is not None and request.sheet not in sheets:
        complaint = f"has no sheet {request.sheet}{did_you_mean(request.sheet, sheets)}"
        raise request.error(complaint, f"its sheets are {', '.join(sheets)}")
    found: dict[int, list[tuple[str, int, list[str]]]] = {}
    for name in [request.sheet] if request.sheet else sheets:
        top = _load(book, name, "string", ROWS_SEARCHED)
        rows = [[cell or "" for cell in row] for row in top.to_polars().rows()]
        if (request.sheet or top.visible == "visible") and (rank := find_header(rows, request)):
            found.setdefault(rank.names_in_use, []).append((name, rank.row, rows[rank.row]))
    if not found:
        raise request.error("has no header row", "its first row should name the columns")
    best = found[max(found)]
    if len(best) > 1 and max(found) > 0:
        complaint = f"has these columns on several sheets: {', '.join(s for s, _, _ in best)}"
        raise request.error(complaint, f"choose one: {{file: {request.name}, sheet: {best[0][0]}}}")
    return best[0]


def _load(book: ExcelReader, sheet: str, kind: DType, rows: int | None = None) -> ExcelSheet:
    """From the sheet's very first row, so that positions are the spreadsheet's own."""
    return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)


def _cells(book: ExcelReader, sheet: str, request: Request) -> pl.DataFrame:
    """Every cell as text. The library's text rounds numbers, so those are also read as floats."""
    loaded = _load(book, sheet, "string")
    texts, floats = loaded.to_polars(), _load(book, sheet, "float").to_polars()
    errors = formula_errors(request.path, sheet)
    columns = []
    for info, text, number in zip(loaded.selected_columns, texts, floats, strict=True):
        was_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = as_text(number).zip_with(was_rounded, text.str.strip_suffix(" 00:00:00"))
        if failed := errors.get(info.absolute_index):
            exact = exact.scatter(list(failed), list(failed.values()))
        columns.append(tidy(exact))
    return pl.DataFrame(columns)
