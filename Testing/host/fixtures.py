"""pytest fixtures: an empty real scene, or the desktop round it. A conftest imports them."""

import contextlib
import sys

import pytest
import vtk

from Testing.host import core


@contextlib.contextmanager
def _no_swallowed_errors():
    """What the desktop would print or put in its error log fails the test."""
    log = vtk.vtkStringOutputWindow()
    vtk.vtkOutputWindow.SetInstance(log)
    swallowed = []
    original, sys.excepthook = sys.excepthook, lambda _, error, __: swallowed.append(error)
    try:
        yield
    finally:
        sys.excepthook = original
    if swallowed:
        raise AssertionError("An observer or slot raised an exception") from swallowed[0]
    # Slicer's colour tables that come from files are not in the package.
    entries = [text for text in log.GetOutput().split("\n\n") if "ColorTableNodeFile" not in text]
    assert not "".join(entries).strip(), entries


@pytest.fixture
def mrml_scene():
    import slicer

    core.start()
    with _no_swallowed_errors():
        yield slicer.mrmlScene
        slicer.mrmlScene.Clear(False)


@pytest.fixture
def desktop(mrml_scene):
    from Testing.host.desktop import start

    desktop = start()
    yield desktop
    desktop.reset()
