"""Writes the repository's address wherever Slicer's Extensions Index looks for it."""

import argparse
import json
import re
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).parents[1]
ENTRY = "Resources/PCFlow.json"
ICON = "Resources/PCFlow.png"
ADDRESS = re.compile(
    r"https://(?P<host>[\w.:-]+)(?P<path>(/[\w.~-]+)*/(?P<name>[\w.-]+))", re.ASCII
)


def screenshots(root):
    """Those that the README shows come first."""
    readme = (root / "README.md").read_text(encoding="utf-8")
    files = [path.relative_to(root).as_posix() for path in root.glob("Resources/Screenshots/*.png")]
    return sorted(files, key=lambda file: (file not in readme, file))


def publish(address, root=ROOT):
    homepage = address.rstrip("/").removesuffix(".git")
    if not (parts := ADDRESS.fullmatch(homepage)):
        raise ValueError("Give the address of the repository's page, as https://HOST/OWNER/NAME.")
    if not parts["name"].startswith("Slicer"):
        raise ValueError(
            "The index wants the repository's name to start with Slicer: SlicerPCFlow."
        )
    entry = json.loads((root / ENTRY).read_bytes()) | {"scm_url": f"{homepage}.git"}
    if parts["host"].lower() == "github.com":
        files = f"https://raw.githubusercontent.com{parts['path']}/{entry['scm_revision']}"
    else:
        files = f"{homepage}/raw/{entry['scm_revision']}"
    values = {
        "EXTENSION_HOMEPAGE": homepage,
        "EXTENSION_ICONURL": f"{files}/{ICON}",
        "EXTENSION_SCREENSHOTURLS": " ".join(f"{files}/{quote(f)}" for f in screenshots(root)),
    }
    cmake = (root / "CMakeLists.txt").read_text(encoding="utf-8")
    for name, value in values.items():
        cmake = re.sub(rf'set\({name} ".*"\)', f'set({name} "{value}")', cmake)
    # The index refuses any other line ending.
    (root / ENTRY).write_text(json.dumps(entry, indent=2) + "\n", encoding="utf-8", newline="\n")
    (root / "CMakeLists.txt").write_text(cmake, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m Testing.publish", description=__doc__)
    parser.add_argument("address", metavar="ADDRESS", help="https://HOST/OWNER/SlicerPCFlow")
    try:
        publish(parser.parse_args().address)
    except ValueError as error:
        parser.error(str(error))
    print(f"Commit and push CMakeLists.txt and {ENTRY}. Then add the latter to the index.")
