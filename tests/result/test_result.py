import json
import math

import jsonschema
import numpy as np
import pytest
from pydantic import ValidationError

from bayesspec.errors import Problem
from bayesspec.result import Result, failed_result
from bayesspec.schemas import result_schema

BARE = {"name": "a", "status": "ok"}
FULL = BARE | {
    "log_evidence": None,
    "posterior": {
        "theta": {"mean": 0.5, "sd": None, "hdi": [[0.1, 0.9]], "distribution": {"a": 2}},
        "H": {"mode": "007", "probabilities": {"007": 1.0}},
    },
    "decisions": {"d": {"best": 3, "expected_loss": {"3": 1.5}}},
    "check": {"elpd_loo": -1.0, "y": {"mean": {"observed": 1.0, "p_value": 0.5}}},
    "sensitivity": {"s": [{"input.w": 1, "status": "ok", "crossed": True, "log_evidence": None}]},
}


def test_nulls_stay_and_unset_fields_go():
    result = Result.model_validate(FULL)
    expected = FULL | {"format": 1, "warnings": [], "errors": []}
    assert json.loads(result.to_json()) == result.to_dict() == expected
    assert result.posterior["theta"].mean == 0.5
    assert '"input.w":1,' in result.to_json(indent=None)
    jsonschema.validate(result.to_dict(), result_schema())


def test_numpy_numbers_are_written_as_plain_ones():
    fields = {
        "updates": [{"n": 2, "x": np.float64(0.5)}],
        "posterior": {"k": {"mode": np.int64(3)}},
    }
    written = Result.model_validate(BARE | fields).to_json(indent=None)
    assert '"mode":3}' in written
    assert '"n":2,"x":0.5}' in written


@pytest.mark.parametrize(
    "fields",
    [
        {"log_evidence": -math.inf},
        {"posterior": {"a": {"mode": math.nan}}},
        {"posterior": {"a": {"distribution": {"weights": [math.nan]}}}},
        {"updates": [{"x": np.float64("inf")}]},
    ],
)
def test_numbers_that_json_lacks_are_refused(fields):
    with pytest.raises(ValidationError, match="finite"):
        Result.model_validate(BARE | fields)


def test_a_failed_result_holds_only_its_errors():
    problem = Problem("spec", "wrong", ("data", 0, "y"), file="a\udcff.yaml", line=2)
    written = json.loads(failed_result("a", [problem], "abc").to_json())
    assert set(written) == {"format", "name", "status", "warnings", "errors", "provenance"}
    assert (written["errors"][0]["path"], written["errors"][0]["line"]) == ("data.0.y", 2)
    jsonschema.validate(written, result_schema())
