import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import bayesspec
from bayesspec.cli import cli

SPECS = Path(__file__).parents[2] / "specs"
LABELS = ["<b>bold</b> & co", r"$5 \oops{ to $10", "_hidden", "東京"]
ODD = {
    "description": "</title><i>slanted</i> {{ 1 + 1 }}",
    "prior": {"H": dict.fromkeys(LABELS, 0.25)},
    "sampling_model": {
        "y": {"given": "H", "cases": {x: f"Poisson({k + 1})" for k, x in enumerate(LABELS)}}
    },
    "data": {"y": 1},
}


def report(*arguments):
    return CliRunner().invoke(cli, ["report", *map(str, arguments), "--jobs", "1"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    specs, out = tmp_path_factory.mktemp("specs"), tmp_path_factory.mktemp("site")
    shutil.copy(SPECS / "rare-disease.yaml", specs)
    (specs / "more").mkdir()
    (specs / "more" / "odd #1.yaml").write_text(json.dumps(ODD))
    (specs / "wrong.yaml").write_text("prior:\n  p: Bta(1, 1)\n")
    assert report(specs, "--out", out, "--figures", "svg").exit_code == 1
    return out


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_a_page_opens_with_the_answer_and_needs_no_other_file(site):
    html = text_of(site / "rare-disease.html")
    assert re.findall("<h2>(.*?)</h2>", html)[:3] == ["The answer", "The model", "Pictures"]
    assert html.index("92.6%") < html.index("<h2>The model")
    assert html.count("<img") == 3
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="(.*?)"', html))


def test_a_failed_spec_has_a_page_that_says_why(site):
    html = text_of(site / "wrong.html")
    assert "could not be solved" in html and "Line 2" in html and "Beta" in html


def test_the_index_links_to_every_page(site):
    links = re.findall('<a href="(.*?)"', text_of(site / "index.html"))
    assert links == ["./rare-disease.html", "./wrong.html", "./more/odd%20%231.html"]


def test_labels_stay_text(site):
    pages = [text_of(site / name) for name in ("more/odd #1.html", "index.html")]
    for html in (*pages, bayesspec.solve(ODD)._repr_html_()):
        assert "<b>" not in html and "<i>" not in html
        assert ODD["description"] in unescape(html)
    bars, model = (
        "\n".join(ElementTree.parse(site / "more" / f"odd #1.{name}.svg").getroot().itertext())
        for name in ("posterior", "sampling-model")
    )
    assert all(label in bars and f"H = {label}" in model for label in LABELS)


def test_labels_stay_text_in_a_figure_that_the_user_saves(tmp_path):
    labels = dict.fromkeys([LABELS[1], "bell\a"], 0.5)
    bayesspec.solve({"prior": {"H": labels}}).plot().savefig(tmp_path / "own.svg")
    assert ElementTree.parse(tmp_path / "own.svg").getroot().tag.endswith("svg")


def test_for_each_shows_the_model_that_was_solved(tmp_path):
    spec = SPECS / "each-store.yaml"
    assert report(spec, "--out", tmp_path, "--set", "rate.a=7", "--figures", "png").exit_code == 0
    html = text_of(tmp_path / "each-store.html")
    assert "Beta(7, 30)" in html and "Beta(2, 30)" not in html
    assert (tmp_path / "each-store.rows.png").read_bytes().startswith(b"\x89PNG")


def test_an_inaccurate_result_says_so_first():
    result = bayesspec.solve(ODD).model_copy(update={"status": "inaccurate"})
    assert str(result).startswith("The solver did not reach the requested accuracy")


def test_a_spec_cannot_take_the_place_of_the_index(tmp_path):
    (tmp_path / "Index.yaml").write_text(json.dumps(ODD))
    called = report(tmp_path, "--out", tmp_path / "out")
    assert called.exit_code == 2 and "rename" in called.stderr


def test_a_missing_extra_is_a_message(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    called = report(SPECS / "rare-disease.yaml", "--out", tmp_path)
    assert called.exit_code == 2 and 'pip install ".[report]"' in called.stderr


PROBE = """<!DOCTYPE html><pre></pre><iframe src="rare-disease.html" width="420" onload="
  const page = this.contentDocument;
  document.querySelector('pre').textContent = JSON.stringify({
    first: page.querySelector('.answer p').innerText,
    decoded: [...page.images].map(image => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  })"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_a_browser_shows_the_page_on_a_narrow_screen(site, tmp_path):
    shutil.copy(site / "rare-disease.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = ["chromium", *flags, (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(unescape(re.search("<pre>(.*?)</pre>", dom)[1]))
    assert seen.pop("first").startswith("theta is about 0.048")
    assert seen == {"decoded": [True] * 3, "overflow": 0, "fetched": 0}
