"""pytest fixtures: an empty real scene, or the desktop round it. A conftest imports them."""

import contextlib
import sys

import pytest
import vtk

from Testing.host import core

# Notes, and the lack of the colour tables that the desktop reads from files.
HOSTS_OWN = ("Info: In", "ColorTableNodeFile")


@contextlib.contextmanager
def _no_swallowed_errors(expected):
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
    entries = filter(str.strip, log.GetOutput().split("\n\n"))
    unexpected = [entry for entry in entries if not any(text in entry for text in expected)]
    assert not unexpected, unexpected


@pytest.fixture
def mrml_scene(request):
    """`@pytest.mark.slicer_logs(TEXT)` admits what Slicer says of a test's rough handling."""
    import slicer

    core.start()
    marked = [mark.args[0] for mark in request.node.iter_markers("slicer_logs")]
    with _no_swallowed_errors([*HOSTS_OWN, *marked]):
        yield slicer.mrmlScene
        slicer.mrmlScene.Clear(False)


@pytest.fixture
def desktop(mrml_scene):
    from Testing.host.desktop import start

    desktop = start()
    yield desktop
    desktop.reset()
