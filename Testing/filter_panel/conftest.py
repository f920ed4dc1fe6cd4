import pytest

from Testing.host.fixtures import desktop, mrml_scene  # noqa: F401


@pytest.fixture
def researcher(desktop):  # noqa: F811
    from Testing.filter_panel.researcher import Researcher

    return Researcher(desktop)
