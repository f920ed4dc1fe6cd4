"""Given an address, the extension has all that Slicer's Extensions Index checks. None is opened."""

import json
import re
import shutil

import pytest
from PIL import Image

from Testing.publish import ENTRY, ROOT, publish

STAND_IN = "https://example.invalid/lab/SlicerPCFlow"


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "Resources", tmp_path / "Resources")
    for name in ("CMakeLists.txt", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def settings(root):
    """As text, which is how the index reads them."""
    text = (root / "CMakeLists.txt").read_text(encoding="utf-8")
    return dict(re.findall(r'^set\(EXTENSION_(\w+) "([^"]*)"\)$', text, re.MULTILINE))


def entry(root):
    return json.loads((root / ENTRY).read_bytes())


@pytest.mark.parametrize("ending", ["", "/", ".git"])
@pytest.mark.parametrize(
    ("address", "files"),
    [
        (STAND_IN, f"{STAND_IN}/raw/main/"),
        (
            "https://github.com/OWNER/SlicerPCFlow",
            "https://raw.githubusercontent.com/OWNER/SlicerPCFlow/main/",
        ),
    ],
)
def test_one_address_gives_all_the_others(address, files, ending, copy):
    publish("https://earlier.invalid/SlicerPCFlow", copy)
    publish(address + ending, copy)
    found = settings(copy)
    assert (found["HOMEPAGE"], entry(copy)["scm_url"]) == (address, f"{address}.git")
    pictures = [found["ICONURL"], *found["SCREENSHOTURLS"].split()]
    assert len(pictures) > 1
    for url in pictures:
        assert url.startswith(files)
        with Image.open(ROOT / url.removeprefix(files)) as picture:
            assert picture.format == "PNG"
    assert b"\r" not in (copy / ENTRY).read_bytes()


@pytest.mark.parametrize(
    "address",
    ["", "git@example.invalid:lab/SlicerPCFlow", "https://example.invalid/PCFlow", f'{STAND_IN}")'],
)
def test_an_address_that_the_index_would_refuse_changes_nothing(address, copy):
    with pytest.raises(ValueError, match="repository's"):
        publish(address, copy)
    assert (settings(copy), entry(copy)) == (settings(ROOT), entry(ROOT))


def test_the_addresses_are_all_empty_or_all_up_to_date(copy):
    if address := entry(ROOT)["scm_url"]:
        publish(address, copy)
        assert settings(copy) == settings(ROOT), f"run python -m Testing.publish {address}"
    else:
        assert not any(settings(ROOT)[name] for name in ("HOMEPAGE", "ICONURL", "SCREENSHOTURLS"))


def test_the_entry_agrees_with_cmake():
    found, listed = settings(ROOT), entry(ROOT)
    cmake = (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
    assert re.search(r"project\s*\((\w+)", cmake, re.IGNORECASE)[1] == (ROOT / ENTRY).stem
    assert listed["category"] == found["CATEGORY"]
    assert listed["build_dependencies"] == found["DEPENDS"].replace("NA", "").split()
    assert found["CONTRIBUTORS"]
    assert 1 <= found["DESCRIPTION"].count(".") <= 2
    assert ";" not in found["DESCRIPTION"], "CMake would take it for a list"
    for name in ("LICENSE_FILE", "README_FILE"):
        assert (ROOT / found[name].removeprefix("${CMAKE_CURRENT_SOURCE_DIR}/")).is_file()
    assert (ROOT / "LICENSE").is_file()
