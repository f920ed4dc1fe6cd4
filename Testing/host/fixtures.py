"""pytest fixtures: an empty real scene, or the desktop round it. A conftest imports them."""

import contextlib
import sys

import pytest

from Testing.host import core


@contextlib.contextmanager
def _no_swallowed_errors():
    """VTK observers and Qt slots print an exception and carry on. Here it fails the test."""
    swallowed = []
    original, sys.excepthook = sys.excepthook, lambda _, error, __: swallowed.append(error)
    try:
        yield
    finally:
        sys.excepthook = original
    if swallowed:
        raise AssertionError("An observer or slot raised an exception") from swallowed[0]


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
