import json
import pickle

import numpy as np
import pytest

from bayesspec.errors import SpecError
from bayesspec.spec import Cases, FileSource, Range, load_spec, parse_spec, spec_from_mapping

PRIOR = "prior:\n  theta: Beta(2, 20)\n"


def read(text):
    return parse_spec(text, "test.yaml").spec


def test_scalars_keep_the_text_that_was_typed():
    spec = read("prior:\n  flag: {no: 0.50, null: 1e-1, 010: .4}\ndefine: {t: 12:30, v: [~, on]}")
    assert spec.prior == {"flag": {"no": "0.50", "null": "1e-1", "010": ".4"}}
    assert spec.define == {"t": "12:30", "v": ["~", "on"]}


def test_only_an_unquoted_null_is_empty_data():
    spec = read(PRIOR + "data:\n  y:\n  z: null\n  x: [1, ~, 'null']")
    assert spec.data == [{"y": None, "z": None, "x": ["1", None, "null"]}]


def test_empty_sections_take_their_defaults():
    spec = read(PRIOR + "data:\nreport:\nsolver:\nsensitivity:")
    assert (spec.data, spec.report.level, spec.solver.name) == ([], 0.95, "auto")
    assert spec.sensitivity == {}


def test_short_forms_are_normalised():
    spec = read(
        PRIOR
        + """
parameter_space: {theta: {per: arm}}
data: [a.csv, {file: b.csv, separator: tab}, {file: [1, 2]}]
solver: {max_evaluations: 1e6}
report:
  probabilities: {low: theta < 0.1}
  predict: {next: Bernoulli(theta), new: {distribution: Poisson(x), at: rows.csv}}
  frequentist: true
sensitivity:
  sweep: {vary: {w: {from: 1, to: 1e1, steps: 3}}}
  strength: {power: {prior: [0.5, 2]}}
"""
    )
    assert spec.parameter_space["theta"].per == ["arm"]
    tabbed = FileSource(file="b.csv", separator="\t")
    assert spec.data == [FileSource(file="a.csv"), tabbed, {"file": ["1", "2"]}]
    assert spec.solver.max_evaluations == 1_000_000
    assert spec.report.probabilities["low"].event == "theta < 0.1"
    assert spec.report.predict["next"].distribution == "Bernoulli(theta)"
    assert spec.report.predict["new"].at == FileSource(file="rows.csv")
    assert spec.report.frequentist.test == {}
    assert spec.sensitivity["sweep"].vary["w"] == Range(**{"from": 1, "to": 10, "steps": 3})
    assert spec.sensitivity["strength"].power.likelihood == [1]


def test_cases_nest_once_for_each_given_name():
    inner = {"given": "C", "cases": {"c": "Fixed(1)"}}
    outer = {"given": ["A", "B"], "cases": {"a": {"b": inner, "given": {"x": 1}}}}
    cases = spec_from_mapping({"prior": {"D": outer}}).spec.prior["D"].cases
    assert cases["a"] == {"b": Cases(given=["C"], cases={"c": "Fixed(1)"}), "given": {"x": "1"}}


def test_merged_keys_yield_to_own_keys_and_to_earlier_parents():
    spaces = read(
        PRIOR
        + """
sample_space:
  a: &a {lower: 1, upper: 2}
  b: &b {lower: 3, type: integer}
  c: {upper: 9, <<: [*a, *b]}
"""
    ).sample_space
    assert (spaces["c"].lower, spaces["c"].upper, spaces["c"].type) == ("1", "9", "integer")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_encodings_and_windows_line_ends(encoding, tmp_path):
    path = tmp_path / "greek.yaml"
    path.write_bytes("prior:\r\n  θ: Beta(1, 1)\r\n".encode(encoding))
    document = load_spec(path)
    assert document.spec.prior == {"θ": "Beta(1, 1)"}
    assert (document.name, document.folder) == ("greek", tmp_path)
    assert pickle.loads(pickle.dumps(document)) == document


def test_json_is_a_spec():
    text = json.dumps({"prior": {"H": {"🎲": 0.5, "b": 0.5}}, "data": {"y": None}}, indent="\t")
    spec = parse_spec(text, "a.json").spec
    assert (spec.prior, spec.data) == ({"H": {"🎲": "0.5", "b": "0.5"}}, [{"y": None}])


def test_python_values_become_text():
    data = {"y": np.array([1.5, np.nan]), "n": np.int64(3), "ok": (True, None)}
    document = spec_from_mapping({"prior": {"k": {1: 0.25, 2.5: 0.75}}, "data": data})
    assert document.spec.prior == {"k": {"1": "0.25", "2.5": "0.75"}}
    assert document.spec.data == [{"y": ["1.5", None], "n": "3", "ok": ["true", None]}]
    assert (document.name, document.file) == ("model", None)


def test_a_mapping_that_holds_itself_is_refused():
    mapping = {}
    mapping["prior"] = mapping
    with pytest.raises(SpecError, match="nested"):
        spec_from_mapping(mapping)
