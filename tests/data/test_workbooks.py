import zipfile

import pytest

from bayesspec.data import read_table
from bayesspec.errors import SpecError

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(address, value):
    if not isinstance(value, str):
        return f'<c r="{address}"><v>{value!r}</v></c>'
    if value.startswith("#"):
        return f'<c r="{address}" t="e"><v>{value}</v></c>'
    return f'<c r="{address}" t="inlineStr"><is><t>{value}</t></is></c>'


def sheet_xml(rows):
    """The rows from cell B3, as a table seldom starts in the corner."""
    body = ""
    for number, row in enumerate(rows, 3):
        cells = (cell(f"{'BCDE'[at]}{number}", value) for at, value in enumerate(row))
        body += f'<row r="{number}">{"".join(cells)}</row>'
    return f"<worksheet {MAIN}><sheetData>{body}</sheetData></worksheet>"


@pytest.fixture
def read(tmp_path):
    def write_and_read(sheets, **options):
        entries = links = ""
        with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
            for at, (name, rows) in enumerate(sheets.items(), 1):
                target = f"worksheets/sheet{at}.xml"
                book.writestr(f"xl/{target}", sheet_xml(rows))
                entries += f'<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>'
                links += f'<Relationship Id="r{at}" Type="{LINKS}/worksheet" Target="{target}"/>'
            listing = f'<workbook {MAIN} xmlns:r="{LINKS}"><sheets>{entries}</sheets></workbook>'
            book.writestr("xl/workbook.xml", listing)
            book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
            root = f'<Relationship Id="r" Type="{LINKS}/officeDocument" Target="xl/workbook.xml"/>'
            book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        return read_table("a.xlsx", tmp_path, ["lot", "x"], **options)

    return write_and_read


def test_the_table_is_found_and_keeps_every_digit(read):
    rows = [["Title"], [], ["Lot", "x"], ["007", 1 / 3], [], [3.0, 1.25e-14], ["1.50", 1.234]]
    table = read({"Empty": [], "Notes": [["Read me"]], "Data": rows}, decimal=",")
    assert table.labels("Lot")[1] == ("007", "3", "1.50")
    assert table.numbers("x").tolist() == [1 / 3, 1.25e-14, 1.234]


def test_a_failed_formula_is_not_a_missing_value(read):
    table = read({"Data": [["lot", "x"], ["a", 1], ["b", "#DIV/0!"], ["#N/A", "#REF!"]]})
    with pytest.raises(SpecError, match=r'row 2 of a\.xlsx is "#DIV/0!"'):
        table.numbers("x")


def test_two_sheets_that_fit_need_the_option(read):
    sheets = {"May": [["x"], [1]], "June": [["x"], [2]]}
    with pytest.raises(SpecError, match="May, June"):
        read(sheets)
    with pytest.raises(SpecError, match="did you mean June"):
        read(sheets, sheet="june")
    assert read(sheets, sheet="June").numbers("x").tolist() == [2]
