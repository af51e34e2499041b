import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from batch.running import MODEL, coin, write
from click.testing import CliRunner

from bayesspec import __version__, solve
from bayesspec.cli import COMMANDS, cli, progress
from bayesspec.cli.answers import answer_lines


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coin("specs/a.yaml", 0, "report: {probabilities: {low: theta < 0.1}}\n")
    return lambda line: CliRunner().invoke(cli, line.split(), catch_exceptions=False)


def after(arguments, expression, **environment):
    """An expression's value once the real command has run."""
    program = "import os, sys\nfrom bayesspec.cli import main\ntry: main()\n"
    program += f"finally: print({expression})"
    inherited = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    ran = subprocess.run(
        [sys.executable, "-c", program, *arguments.split()],
        capture_output=True, text=True, check=True, env=inherited | environment,
    )  # fmt: skip
    return ran.stdout.splitlines()[-1]


@pytest.mark.parametrize("arguments", ["--help", "--version", "run --help"])
def test_help_imports_nothing_heavy(arguments):
    assert after(arguments, "{'numpy', 'pydantic'} & set(sys.modules)") == "set()"


def test_an_inline_spec_imports_no_table_library(call):
    assert after("run specs", "{'polars', 'scipy.stats', 'rich'} & set(sys.modules)") == "set()"


def test_sobol_points_load_little_of_scipy_and_are_the_same(call):
    priors = "".join(f"  {name}: Logistic(0, 1)\n" for name in "abcde")
    Path("wide.yaml").write_text(
        f"prior:\n{priors}sampling_model:\n  y: Cauchy(a + b + c + d + e, 1)\ndata: {{y: 1}}\n"
        "solver: {tolerance: 0.05}\n"
    )
    loaded = "{'scipy.stats', 'scipy.optimize'} & set(sys.modules)"
    assert after("run wide.yaml", loaded) == "{'scipy.stats'}"
    assert Path("outputs/wide.json").read_text() == solve("wide.yaml").to_json() + "\n"


def test_blas_has_one_thread_unless_the_user_chose():
    assert after("--version", "os.getenv('OPENBLAS_NUM_THREADS')") == "1"
    assert after("--version", "os.getenv('OPENBLAS_NUM_THREADS')", OMP_NUM_THREADS="4") == "None"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads(call, name):
    assert f"Usage: bayesspec {name}" in call(f"{name} --help").stdout


def test_run_shows_the_answers(call):
    ran = call("run specs")
    assert ran.exit_code == 0 and Path("outputs/a.json").exists()
    assert "0.04762" in ran.stdout and "0.9261" in ran.stdout
    assert "unchanged" in call("run specs").stdout


def test_a_dash_prints_only_json_lines_in_order(call):
    write("specs/b.yaml", "prior:\n  x: Gamma(2, 3)\n")
    ran = call("run specs --out -")
    assert [json.loads(line)["status"] for line in ran.stdout.splitlines()] == ["ok", "error"]
    assert ran.exit_code == 1 and "specs/b.yaml:2:6" in ran.stderr
    assert not Path("outputs").exists()


def test_set_and_data(call):
    write("other.csv", "n,y\n8,2\n")
    ran = call("run specs --out - --set theta.a=10 --data other.csv")
    assert json.loads(ran.stdout)["posterior"]["theta"]["mean"] == pytest.approx(12 / 38)


@pytest.mark.parametrize(
    "line",
    [
        "run",
        "run nowhere",
        "run empty",
        "run specs --set n",
        "run specs --set n=1 --set n=2",
        "run specs --jobs 0",
        "run specs --data nowhere.csv",
        "run specs --out specs/a.yaml/below",
        "validate empty",
        "families betta",
        "rnu specs",
    ],
)
def test_a_wrong_call_exits_with_2(call, line):
    Path("empty").mkdir()
    ran = call(line)
    assert ran.exit_code == 2 and "Error" in ran.stderr


def test_validate_reports_unsupported_and_writes_nothing(call):
    assert call("validate specs").exit_code == 0
    coin("specs/b.yaml", more="solver: {name: partition}\n")
    write(
        "specs/c.yaml", MODEL + "data: {n: [1], y: [1]}\nfor_each: row\nsolver: {name: partition}"
    )
    ran = call("validate specs")
    assert ran.exit_code == 1 and ran.stderr.count("cannot take this model") == 2
    assert not Path("outputs").exists()


def test_a_label_cannot_steer_the_terminal(call):
    write("specs/a.yaml", 'prior:\n  H: {"a\\e]0;title\\a": 0.5, b: 0.5}\n')
    assert "H = a?]0;title?" in call("run specs").stdout


def test_references(call):
    assert call("--version").stdout == f"bayesspec {__version__}\n"
    assert "prior" in json.loads(call("schema").stdout)["properties"]
    assert "posterior" in json.loads(call("schema result").stdout)["properties"]
    assert "Beta(a, b)" in call("families").stdout
    assert "strength: positive" in call("families beta").stdout


def test_a_narrow_interval_far_from_zero_keeps_its_digits():
    summary = {"mean": 2000.0015, "sd": 0.0005, "lower": 2000.0005, "upper": 2000.0025}
    lines = list(answer_lines({"level": 0.95, "posterior": {"m": summary}}))
    assert lines[1].endswith("2000.0005 to 2000.0025")


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    from batch.running import wait_for

    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_DELAY", 0)
    bar = progress.Bar()
    bar.open(1)
    bar.rows("[bold]sales", 1500, 4000)
    assert wait_for(lambda: "[bold]sales 1,500 of 4,000" in capsys.readouterr().err)
    bar.close()
