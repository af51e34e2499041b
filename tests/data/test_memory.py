import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from bayesspec.data import frame_table, inline_table
from bayesspec.errors import SpecError


def test_inline_columns_may_differ_in_length():
    table = inline_table({"n": "20", "y": ["010", None, "Yes", "NA"], "x": [1.5], "z": None})
    assert [table.length(name) for name in table.names] == [None, 4, 1, None]
    assert [table.is_null(name) for name in table.names] == [False, False, False, True]
    assert_array_equal(table.numbers("y"), [10, np.nan, 1, np.nan])
    assert_array_equal(table.take([2]).numbers("n"), [20])


def test_inline_names_are_exact_and_a_frames_are_loose():
    assert inline_table({"N": 1}).find("n") is None
    assert inline_table({"\N{MICRO SIGN}": 1}).find("μ") == "\N{MICRO SIGN}"
    assert frame_table({"Log Return": [1]}).find("log_return") == "Log Return"
    with pytest.raises(SpecError, match="A b or a-B"):
        frame_table({"A b": [1], "a-B": [2]}).find("ab")


@pytest.mark.parametrize("holder", [list, np.array, pl.Series])
def test_labels_come_in_order_of_appearance(holder):
    codes, levels = frame_table({"g": holder([3.0, 1.5, np.nan, 3.0, -2.0])}).labels("g")
    assert (codes.tolist(), levels) == ([0, 1, -1, 0, 2], ("3", "1.5", "-2"))


def test_bad_cells_keep_their_rows_through_take_and_pickle():
    table = frame_table(pl.DataFrame({"y": ["1", "2", "soon", "inf"]})).take([3, 0, 2])
    assert table.is_text("y")
    values, messages = pickle.loads(pickle.dumps(table)).bad_numbers("y")
    assert_array_equal(values, [np.nan, 1, np.nan])
    assert list(messages) == [0, 2]
    assert messages[2] == 'y in row 3 of data is "soon", which is not a number'


def test_na_is_missing_among_numbers_but_not_among_labels():
    table = frame_table({"x": ["1", "NA", "3", "4"], "g": ["a", "b", "NA", ""]})
    kept, dropped = table.without_missing(["x", "g"])
    assert (kept.row_numbers().tolist(), dropped) == ([1, 3], 2)
    assert table.without_missing(["x"], labels=["x"])[1] == 0


def test_echo_loses_nothing():
    columns = {"n": ["7", None], "x": ["1.5", "2"], "lot": ["007", "7"], "id": ["1" * 20, "2"]}
    table = frame_table(columns)
    assert table.echo().rows() == [(7, 1.5, "007", "1" * 20), (None, 2.0, "7", "2")]
    assert table.echo(labels=["n"])["n"].to_list() == ["7", None]


def test_the_digest_follows_the_values():
    digests = [inline_table({"y": y}).sha256 for y in (["1", "2"], [1, 2], [2, 1])]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("data", [[1, 2], {"y": np.eye(2)}])
def test_other_shapes_are_refused(data):
    with pytest.raises(SpecError, match="must be"):
        frame_table(data)


def test_inline_data_does_not_import_polars():
    script = (
        "import sys, bayesspec.spec, bayesspec.result, bayesspec.data as data;"
        "table = data.inline_table({'y': ['1']}); table.numbers('y'); table.sha256;"
        "sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
