"""The specs, commands and programs in the manual run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesspec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES_THE_DOCS_ASSUME = {"visits.csv": "month,n,y,good\n1,20,1,1\n2,30,4,0\n"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "COLUMNS": "100"}
    return subprocess.run(
        command, shell=True, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )  # fmt: skip


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    shutil.copytree(ROOT / "specs" / "data", tmp_path / "data")
    for name, text in FILES_THE_DOCS_ASSUME.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_a_walk_through_prints_what_it_shows(name, clone):
    page = ROOT / name
    for spec in blocks(page, "yaml"):
        Path(spec.split()[1].rstrip(":")).write_text(spec)
    for table in blocks(page, "csv"):
        Path("tests.csv").write_text(table)
    transcripts = blocks(page, "console")
    assert transcripts
    for transcript in transcripts:
        command, shown = transcript.removeprefix("$ ").split("\n", 1)
        assert shell(command).stdout.split() == shown.split()
    for command in blocks(page, "sh"):
        assert (ran := shell(command)).returncode == 0, ran.stdout


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param(spec, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, spec in enumerate(blocks(page, "yaml"))
        if re.search("^prior:", spec, re.M)
        and not spec.startswith("#")
        and "Posterior(" not in spec
    ],
)
def test_a_reference_spec_solves(spec, clone):
    Path("spec.yaml").write_text(spec, encoding="utf-8")
    result = bayesspec.solve("spec.yaml")
    assert result.status == "ok", result.errors


def test_the_python_pages_run(clone):
    assert shell("bayesspec run specs/rare-disease.yaml specs/each-store.yaml").returncode == 0
    names = {}
    for page in ("python.md", "result.md"):
        for program in blocks(ROOT / "docs" / page, "python"):
            exec(program, names)
    assert len(names["surface"]) == 78
    assert names["figure"].axes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
