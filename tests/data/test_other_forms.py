import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from bayesspec.data import frame_table, read_table
from bayesspec.data.formats import records
from bayesspec.data.formulas import marked
from bayesspec.errors import SpecError


def test_a_pandas_frame_with_each_spelling_of_empty():
    frame = pd.DataFrame(
        {
            "Plain": [1.5, np.nan, 3],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "arm": pd.Categorical(["b", None, "a"]),
            "code": pd.array(["007", None, "NA"], dtype="string"),
            "day": pd.to_datetime(["2024-01-02", None, "2024-01-03"]),
        },
        index=[9, 4, 7],
    )
    table = frame_table(frame)
    assert_array_equal(table.numbers(table.find("plain")), [1.5, np.nan, 3])
    assert_array_equal(table.numbers("count"), [1, np.nan, 3])
    assert_array_equal(table.numbers("flag"), [1, np.nan, 0])
    levels = {"arm": ("b", "a"), "code": ("007", "NA"), "day": ("2024-01-02", "2024-01-03")}
    for name, expected in levels.items():
        assert table.labels(name)[1] == expected
        assert_array_equal(table.labels(name)[0], [0, -1, 1])


@pytest.mark.parametrize("data", [pd.Series([1, 2]), pd.DataFrame([[1, 2]], columns=["y", "y"])])
def test_a_series_and_repeated_columns_are_refused(data):
    with pytest.raises(SpecError, match=r"not a Series|two columns"):
        frame_table(data)


@pytest.mark.parametrize("suffix", ["xls", "xlsb", "ods"])
def test_workbooks_whose_errors_cannot_be_seen_are_refused(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").touch()
    with pytest.raises(SpecError, match="is not read"):
        read_table(f"a.{suffix}", tmp_path, ["y"])


def test_text_marked_against_formulas_reads_back(tmp_path):
    labels = ["+", "-", "=x", "'=x", "a;@b", "it's", "-3"]
    pl.DataFrame({"y": marked(pl.Series(labels)), "n": 1}).write_csv(tmp_path / "a.csv")
    assert read_table("a.csv", tmp_path, ["y", "n"]).labels("y")[1] == tuple(labels)


VALUES = [
    1,
    2.0,
    0.1,
    -0.0,
    1e300,
    2**53 + 1,
    2**70,
    True,
    None,
    "",
    " a ",
    "007",
    "null",
    "é",
    [1],
]


def test_json_lines_read_the_same_in_bulk_as_one_by_one(tmp_path, monkeypatch):
    def reading():
        table = read_table("a.jsonl", tmp_path, ["x"])
        return {
            name: (table.labels(name)[0].tolist(), table.labels(name)[1]) for name in table.names
        }

    for first in VALUES:
        for second in VALUES:
            lines = [json.dumps({"x": value, "k": 1}) for value in (first, second)]
            (tmp_path / "a.jsonl").write_text("\n".join(lines))
            in_bulk = reading()
            with monkeypatch.context() as patch:
                patch.setattr(records, "_regular_records", lambda *_: None)
                assert in_bulk == reading(), lines


@pytest.mark.parametrize(
    "second", ['{"x": 1, "x": 2}', '{"x": 1, "k": 1, "x": 2}', '{"x": 1, "k": 1} 3']
)
def test_json_lines_hide_no_mistake_among_regular_records(tmp_path, second):
    (tmp_path / "a.jsonl").write_text(f'{{"x": 1, "k": 1}}\n{second}\n')
    with pytest.raises(SpecError, match=r"repeats the key|line 2"):
        read_table("a.jsonl", tmp_path, ["x"])
