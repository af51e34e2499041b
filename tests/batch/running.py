"""Writing specs into the current folder, and running them."""

import json
import subprocess
import sys
import time
from pathlib import Path

from bayesspec.batch import runner
from bayesspec.batch.options import Options

MODEL = "prior:\n  theta: Beta(2, 20)\nsampling_model:\n  y: Binomial(n, theta)\n"
OUT = Path("out")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def coin(name, y=3, more=""):
    write(name, f"{MODEL}data: {{n: 20, y: {y}}}\n{more}")


def each(csv, keys="row", model=MODEL, name="specs/each"):
    write(f"{name}.csv", csv)
    write(f"{name}.yaml", f"{model}data: {Path(name).name}.csv\nfor_each: {keys}\n")


def run(*paths, **options):
    """The outcomes by name."""
    options = Options(**{"out": OUT, "jobs": 1} | options)
    return {own.entry.name: own for own in runner.run([*map(Path, paths or ["specs"])], options)}


def result(name):
    return json.loads((OUT / f"{name}.json").read_bytes())


def records(name="each", table="rows"):
    return [json.loads(line) for line in (OUT / f"{name}.{table}.jsonl").read_bytes().splitlines()]


def outputs(folder=OUT):
    """The bytes of every file but the manifest and the lock."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    own = (path for path in files if path.name not in ("_batch.json", "_batch.lock"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in own}


def start(*arguments, before=""):
    """The real command in a process group of its own, after some Python that arranges a fault."""
    program = f"{before}\nfrom bayesspec.cli import main\nmain()"
    call = [sys.executable, "-c", program, "run", "specs", "--out", str(OUT), *arguments]
    pipe = subprocess.PIPE
    return subprocess.Popen(call, stdout=pipe, stderr=pipe, text=True, start_new_session=True)


def finish(process):
    _, errors = process.communicate(timeout=120)
    assert "Traceback" not in errors, errors
    return process.returncode, errors


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found
