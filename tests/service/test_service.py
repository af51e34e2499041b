"""A real server process on loopback."""

import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

SPEC = {
    "prior": {"p": "Beta(2, 20)"},
    "sampling_model": {"y": "Binomial(20, p)"},
    "data": {"y": 3},
}
YAML = "prior:\n  p: Beta(2, 20)\nsampling_model:\n  y: Binomial(20, p)\ndata: {y: 3}\n"
# Thousands of separate integrals in three dimensions: minutes of work.
SLOW = {
    "prior": {"m": "Cauchy(0, 1)", "s": "LogNormal(0, 1)", "df": "Gamma(2, rate=0.1)"},
    "sampling_model": {"y": "StudentT(df, m, s)"},
    "data": {"y": [1, 2, 7]},
    "sensitivity": {
        "t": {"scenarios": {k: {"prior": {"m": f"Cauchy({k / 999}, 1)"}} for k in range(2000)}}
    },
}


@pytest.fixture(scope="module")
def ask():
    options = "--port 0 --workers 2 --queue 0 --timeout 4 --max-body 0.2 --max-answer 0.5"
    command = [sys.executable, "-m", "bayesspec", "serve", *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip().rpartition("/")[2]
        assert address.startswith("127.0.0.1:")

        def ask(path, body=None):
            kind = "application/json" if isinstance(body, dict) else "application/yaml"
            body = json.dumps(body) if isinstance(body, dict) else body
            connection = http.client.HTTPConnection(address, timeout=120)
            try:
                method = "GET" if body is None else "POST"
                connection.request(method, path, body, {"Content-Type": kind})
                response = connection.getresponse()
                return response.status, json.load(response)
            finally:
                connection.close()

        yield ask
        server.terminate()


def wait_for(ask, **state):
    for _ in range(3000):
        if state.items() <= ask("/healthz")[1].items():
            return
        time.sleep(0.02)
    pytest.fail(f"never reached {state}")


def test_yaml_and_json_give_the_same_valid_result(ask):
    (status, result), (_, other) = ask("/v1/solve", SPEC), ask("/v1/solve", YAML)
    assert status == 200
    assert result["posterior"]["p"]["mean"] == pytest.approx(5 / 42)
    assert result | {"provenance": 0} == other | {"provenance": 0}
    jsonschema.validate(result, ask("/v1/schema/result")[1])
    jsonschema.validate(SPEC, ask("/v1/schema/spec")[1])
    jsonschema.validate(result, {"$ref": "#/components/schemas/result", **ask("/openapi.json")[1]})


def test_validate_solves_nothing_and_locates_mistakes(ask):
    status, result = ask("/v1/validate", YAML)
    assert (status, result["status"], "posterior" in result) == (200, "ok", False)
    status, result = ask("/v1/validate", YAML.replace("Beta", "Betta"))
    assert (status, result["errors"][0]["line"]) == (422, 2)


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("prior: [", 400, "yaml"),
        (b"\xff\xfa\x01", 400, "yaml"),
        pytest.param("#" * 220_000, 413, "limit", id="large"),
        (SPEC | {"report": {"draws": 10**9}}, 422, "limit"),
        (SPEC | {"data": {"y": [1, 2]}, "for_each": "row", "report": {"draws": 60_000}},
         422, "limit"),
        (SPEC | {"sensitivity": {"t": {"vary": {"p.a": {"from": 1, "to": 2, "steps": 500_000}}}}},
         422, "limit"),
    ],
)  # fmt: skip
def test_refusals_are_results(ask, body, status, code):
    found, result = ask("/v1/solve", body)
    assert (found, result["errors"][0]["code"]) == (status, code)


@pytest.mark.parametrize("route", ["/v1/solve", "/v1/validate"])
def test_no_key_reads_a_file(ask, route, tmp_path):
    file = tmp_path / "own.csv"
    file.write_text("y\n3\n")
    earlier = {"prior": {"p": f'Posterior("{file}", p)'}}
    for change in (
        {"data": str(file)},
        {"data": [{"n": 1}, {"file": str(tmp_path / "*.csv")}]},
        {"report": {"predict": {"z": {"distribution": "Binomial(y, p)", "at": str(file)}}}},
        earlier,
        {"sensitivity": {"t": {"scenarios": {"a": earlier}}}},
    ):
        status, result = ask(route, SPEC | change)
        assert status == 422
        assert "can read no file" in result["errors"][0]["message"]


def test_a_worker_refuses_files_that_the_look_at_the_spec_missed(tmp_path):
    file = tmp_path / "own.csv"
    file.write_text("y\n3\n")
    script = f"""
from bayesspec.api import solve
from bayesspec.service.confinement import forbid_files
forbid_files()
print(solve({SPEC | {"data": str(file)}!r}).errors[0].message)
try:
    open({str(file)!r})
except PermissionError as failure:
    print(failure.strerror)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["a posted spec can read no file"] * 2


def test_records_reach_the_client(ask):
    spec = SPEC | {"data": {"y": [0, 3]}, "for_each": "row"}
    status, answer = ask("/v1/solve?tables=true", spec)
    assert status == 200
    means = [record["posterior.p.mean"] for record in answer["tables"]["rows"]]
    assert means == pytest.approx([2 / 42, 5 / 42])
    assert ask("/v1/solve", spec)[1]["warnings"][-1]["code"] == "tables_left_out"
    status, result = ask("/v1/solve?tables=true", spec | {"data": {"y": [1] * 9000}})
    assert (status, "answer is larger" in result["errors"][0]["message"]) == (422, True)


def test_slow_solves_block_nobody_until_full_and_are_stopped(ask):
    with ThreadPoolExecutor() as threads:
        slow = [threads.submit(ask, "/v1/solve", SLOW)]
        wait_for(ask, requests=1)
        assert ask("/v1/solve", SPEC)[0] == 200
        slow.append(threads.submit(ask, "/v1/solve", SLOW))
        wait_for(ask, requests=2)
        assert ask("/v1/solve", SPEC)[0] == 503
    for status, result in (future.result() for future in slow):
        assert (status, "was stopped" in result["errors"][0]["message"]) == (422, True)
    wait_for(ask, workers=2, requests=0)
    assert ask("/v1/solve", SPEC)[0] == 200
