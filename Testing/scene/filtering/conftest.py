import pytest


@pytest.fixture
def logic(mrml_scene):
    from pcflow.scene.filtering import filters
    from PCFlowFilterLib.logic import Logic

    filters()
    return Logic()


@pytest.fixture
def swirl(logic):
    """The noisy double-oblique scan of three components, filtered."""
    from Testing.scene.filtering import fields

    flow_scan = fields.open_swirl()
    logic.filter_scan(flow_scan.record.node)
    return flow_scan
