"""Imports point only upwards through the layers of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pcflow

PACKAGE = Path(pcflow.__file__).parent
STAGES = {"reading", "correction", "segmentation", "filtering", "measurement"}
MAY_IMPORT = {
    "values": set(),
    **{stage: {"values"} for stage in STAGES},
    "simulation": {"values"},
    "pipeline": {"values", *STAGES},
    "outputs": {"values", *STAGES, "pipeline"},
    "batch": {"values", *STAGES, "pipeline", "outputs"},
    "cli": {"values", *STAGES, "pipeline", "outputs", "batch", "simulation"},
    "scene": {"values", *STAGES, "pipeline", "outputs", "batch", "simulation", "cli"},
}


def imported_names(folder):
    """(file, dotted name) for every import under `folder`, those inside functions too."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("layer", [path.parent.name for path in PACKAGE.glob("*/__init__.py")])
def test_a_layer_imports_only_those_above_it(layer):
    allowed = {layer, "_version", "__version__", *MAY_IMPORT[layer]}
    fronts = {"qt", "ctk", "PySide6", "Testing", "PCFlowSegmentationLib", "PCFlowFilterLib"}
    if layer != "scene":
        fronts.add("slicer")
    for file, name in imported_names(PACKAGE / layer):
        top, _, rest = name.partition(".")
        assert top not in fronts, f"{file} imports {name}"
        assert top != "pcflow" or rest.split(".")[0] in allowed, f"{file} imports {name}"


@pytest.mark.parametrize("module", ["PCFlowSegmentation", "PCFlowFilter"])
def test_panels_do_no_numerics(module):
    names = list(imported_names(PACKAGE.parents[1] / module / f"{module}Lib"))
    assert names
    assert not [pair for pair in names if pair[1].split(".")[0] in ("scipy", "skimage", "sklearn")]


def test_importing_and_asking_for_help_load_nothing_heavy():
    script = (
        "import sys, contextlib, pcflow.cli\n"
        "with contextlib.suppress(SystemExit): pcflow.cli.main(['--help'])\n"
        "sys.exit(bool({'numpy', 'scipy', 'pydicom'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_every_public_name_resolves():
    assert all(getattr(pcflow, name) for name in dir(pcflow))


def test_the_subpackages_are_there_after_a_bare_import():
    code = "import pcflow; pcflow.reading.read_masks, pcflow.outputs.save, pcflow.correction.unwrap"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
