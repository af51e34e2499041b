import json
import pickle

import polars as pl
import pytest

from bayesspec.data import read_chunks, read_table
from bayesspec.data.formats import parquet, text
from bayesspec.errors import SpecError

WANTED = ["town", "hours", "faults", "from_elsewhere"]
CLEAN = "town,hours,faults\nZürich,11.44,9\n007,1205.5,10\n"
RECORDS = [
    {"town": "Zürich", "hours": 11.44, "faults": 9},
    {"faults": 10.0, "town": "007", "hours": "1205.5"},
]
SAME_DATA = {
    "clean.csv": CLEAN,
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "utf16.tsv": CLEAN.replace(",", "\t").encode("utf-16"),
    "german.csv": "sep=;\ntown;hours;faults\nZürich;11,44;9\n007;1.205,5;10",
    "pipes.txt": CLEAN.replace(",", "|"),
    "titled.csv": 'Faults\n"hours, mostly",12\n\n' + CLEAN,
    "gaps.csv": ",town,hours,faults,,\n1,Zürich,11.44,9,,\n\n,,,,,\n2,007,1205.5,10\n  \n",
    "padded.csv": ' Town, HOURS ,faults\n "Zürich" , 11.44 ,9.0\n007 , "1,205.5", 1e1\n',
    "quoted.csv": 'town,note,hours,faults\n"Zürich","a,\n""b""",11.44,9\n"007","",1205.5,10\n',
    "inches.csv": 'town,note,hours,faults\nZürich,5" pipe,11.44,9\n007,6" pipe,1205.5,10\n',
    "records.json": json.dumps(RECORDS),
    "records.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
}
REFUSED = [
    ("a.csv", "hours,faults\n1,2\n3\n4,5\n", "1 cell in row 2, but 2"),
    ("a.csv", "hours,faults\n1,2\n\n3,4,5\n", "3 cells in row 2, but 2"),
    ("a.csv", "hours,faults\n1\n3,4,5\n", "1 cell in row 1"),
    ("a.csv", 'hours,faults\n1,2\n3,"4', "quote in row 2"),
    ("a.csv", "hours,hours\n1,2\n", "two columns named hours"),
    ("a.csv", "town,hours\na,1\nb,2\nTotal,3\n", "totals"),
    ("a.csv", "hours\n1\npending\n", 'hours in row 2 of a.csv is "pending"'),
    ("a.csv", 'town,hours\na,"1,234"\n', "could be 1.234 or 1234.*decimal option"),
    ("a.csv", "town;hours\na;1.234\n", "could be 1.234 or 1234"),
    ("a.csv", "town;hours\na;1,5\nb;1.234\n", "could be 1.234 or 1234"),
    ("a.csv", "\n\n", "no header"),
    ("a.csv", b"hours\n\x81\x8d\xff\n", "UTF-8"),
    ("a.json", '{"hours": [1]}', "list of records"),
    ("a.json", '[{"hours": 1, "hours": 2}]', "repeats the key hours"),
    ("a.jsonl", '{"hours": 1}\n{"hours"', "line 2"),
    ("a.jsonl", '{"hours": 1}\n[2]', "row 2"),
    ("a.parquet", "PAR1", "Parquet"),
    ("a.xlsx", "hours\n1\n", "workbook"),
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(name, tmp_path, WANTED, **options)

    return write_and_read


@pytest.mark.parametrize("block_size", [4, text.BLOCK_SIZE])
@pytest.mark.parametrize("name", SAME_DATA)
def test_every_form_gives_the_clean_files_columns(name, block_size, read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", block_size)
    table = read(name, SAME_DATA[name])
    assert table.labels(table.find("town"))[1] == ("Zürich", "007")
    assert table.numbers(table.find("hours")).tolist() == [11.44, 1205.5]
    assert table.numbers(table.find("faults")).tolist() == [9, 10]
    assert table.where(1) == f"row 2 of {name}"


def test_windows_1252_that_shows_only_after_the_first_block(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 200)
    content = "town,hours\n" + "Bern,1\n" * 40 + "Zürich,2\n"
    assert read("a.csv", content.encode("cp1252")).labels("town")[1] == ("Bern", "Zürich")


@pytest.mark.parametrize(("name", "content", "words"), REFUSED)
def test_what_cannot_be_read_names_its_cause(name, content, words, read):
    with pytest.raises(SpecError, match=words) as caught:
        read(name, content).numbers("hours")
    assert caught.value.problems[0].code == "data"
    assert caught.value.problems[0].file.endswith(name)


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1.234", "0.5"], None, [1.234, 0.5]),
        (["1,234", "1,234,567"], None, [1234, 1234567]),
        (["1.234", "2.000,5"], None, [1234, 2000.5]),
        (["1 234,5", "−2"], None, [1234.5, -2]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
        (["1,234", "1.234"], ".", [1234, 1.234]),
    ],
)
def test_decimal_marks_follow_the_evidence_or_the_option(cells, decimal, numbers, read):
    content = "town;hours\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert read("a.csv", content, decimal=decimal).numbers("hours").tolist() == numbers


def test_a_lone_column_may_hold_decimal_commas(read):
    assert read("a.csv", "hours\n1,5\n2,25\n").numbers("hours").tolist() == [1.5, 2.25]


def test_a_town_called_total_is_data(read):
    assert len(read("a.csv", "town,hours\na,1\nb,2\nTotal,9\n").numbers("hours")) == 3


def test_a_glob_stacks_by_name_in_natural_order(read, tmp_path):
    read("log10.csv", "Faults;Hours\n3;2,5\nx;1,125\n")
    read("log9.csv", "hours,faults,note\n1.125,2,a\n")
    table = read_table("log*.csv", tmp_path, WANTED)
    assert table.numbers("hours").tolist() == [1.125, 2.5, 1.125]
    assert table.row_numbers().tolist() == [1, 2, 3]
    with pytest.raises(SpecError, match=r"row 2 of log10\.csv"):
        table.take([0, 2]).numbers("faults")

    read("log11.csv", "hours,other\n1,2\n")
    with pytest.raises(SpecError, match=r"log11\.csv has no column faults"):
        read_table("log*.csv", tmp_path, WANTED)


def test_an_absent_file_suggests_its_neighbour(read, tmp_path):
    read("faults.csv", CLEAN)
    with pytest.raises(SpecError, match=r"did you mean faults\.csv"):
        read_table("fualts.csv", tmp_path, WANTED)


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_chunks_are_the_table_in_parts(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 64)
    monkeypatch.setattr(parquet, "_ROWS_AT_ONCE", 7)
    towns = [*map(str, range(24)), "007"]
    frame = pl.DataFrame({"town": towns, "hours": [*map(float, range(24)), 0.5]})
    getattr(frame, f"write_{kind}")(tmp_path / f"a.{kind}")

    chunks = pickle.loads(pickle.dumps(list(read_chunks(f"a.{kind}", tmp_path, WANTED, 10))))
    assert [chunk.row_numbers()[[0, -1]].tolist() for chunk in chunks] == [
        [1, 10],
        [11, 20],
        [21, 25],
    ]
    assert pl.concat(chunk.echo() for chunk in chunks).equals(frame)
    assert read_table(f"a.{kind}", tmp_path, WANTED).echo().equals(frame)


def test_a_key_that_first_appears_late_is_a_column_of_every_chunk(read, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 4)
    read("a.jsonl", '{"hours": 1}\n' * 4 + '{"hours": "x", "faults": 2}\n')
    chunks = read_chunks("a.jsonl", tmp_path, WANTED, 2)
    rows = pl.concat(chunk.echo() for chunk in chunks).rows()
    assert rows == [("1", None)] * 4 + [("x", 2)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("labels", [("°C",), ("Å", "Ö", "Ä"), ("€1", "±2")])
def test_short_files_of_symbols_keep_them(labels, encoding, read):
    content = "\n".join(["town", *labels])
    assert read("a.csv", content.encode(encoding)).labels("town")[1] == labels
