"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from pcflow.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The console examples of these pages need Slicer, and run with the panels' tests.
PLAIN_PAGES = [page for page in PAGES if not page.name.startswith("slicer")]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "pcflow-demo"
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", PLAIN_PAGES, ids=lambda page: page.name)
def test_examples_run(page, demo_folder, tmp_path, monkeypatch):
    """All Python blocks, and the shell lines that use the demo, in the order of the page."""
    shutil.copytree(demo_folder, tmp_path / demo_folder.name)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
            continue
        for line in re.findall(r"^pcflow .*pcflow-demo.*", block.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
