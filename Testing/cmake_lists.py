"""Rewrites the file lists in each module's CMakeLists.txt: `python -m Testing.cmake_lists`."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LISTS = ("MODULE_PYTHON_SCRIPTS", "MODULE_PYTHON_RESOURCES")


def module_folders():
    return [path.parent for path in sorted(ROOT.glob("PCFlow*/CMakeLists.txt"))]


def _pattern(name):
    return re.compile(rf"(?<=set\({name}\n)[^)]*(?=  \))")


def listed(folder):
    """By list, the files that CMake installs."""
    text = (folder / "CMakeLists.txt").read_text(encoding="utf-8")
    return {name: _pattern(name).search(text)[0].split() for name in LISTS}


def present(folder):
    """By list, the files that are there."""
    files = sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and path.name != "CMakeLists.txt"
    )
    files = [file for file in files if not re.search(r"(^|/)(\.|__pycache__/)|\.egg-info/", file)]
    scripts = [file for file in files if file.endswith(".py") and not file.startswith("Resources/")]
    return dict(zip(LISTS, (scripts, [file for file in files if file not in scripts]), strict=True))


def rewrite(folder):
    path = folder / "CMakeLists.txt"
    text = path.read_text(encoding="utf-8")
    for name, files in present(folder).items():
        text = _pattern(name).sub("".join(f"  {file}\n" for file in files), text)
    path.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for module_folder in module_folders():
        rewrite(module_folder)
