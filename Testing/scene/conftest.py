import pytest

from Testing.host.fixtures import desktop, mrml_scene  # noqa: F401


@pytest.fixture
def flow_scan(mrml_scene):  # noqa: F811
    """The oblique scan in the scene, with both aortas marked."""
    from pcflow.scene import workspace
    from Testing.scene import cases

    opened = workspace().add(cases.scan())
    for name in ("AAo", "DAo"):
        opened.add_vessel(name, cases.click(name))
    return opened
