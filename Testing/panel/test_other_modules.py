"""What the rest of desktop Slicer can do to the module."""

import numpy as np
import pytest
import slicer

from pcflow.scene import markups
from Testing.host import core, mouse
from Testing.panel.user import User
from Testing.scene import cases


def test_the_panel_works_after_a_reload(reader):
    reader.desktop.reload("PCFlowSegmentation")
    reloaded = User(reader.desktop)
    assert reloaded.panel is not reader.panel
    reloaded.mark("DAo")
    assert list(reloaded.cells(reloaded.ui.vesselTable)) == ["AAo", "DAo"]


def test_a_vessel_that_comes_back_does_not_take_the_waiting_click(reader):
    mouse.press(reader.ui.deleteButton)
    reader.press_name("MPA")
    mouse.press(reader.ui.undoButton)
    mouse.click(reader.view(), cases.ras(cases.click("MPA").centre))
    assert list(reader.scan.result.vessels) == ["AAo", "MPA"]
    assert not reader.scan.result.vessels["AAo"].contours.edited


def test_a_handle_moved_in_the_markups_module_is_measured(reader):
    before, handles = cases.net_volumes(reader.scan)["AAo"], reader.handles("AAo")
    target = (handles[0] + handles.mean(axis=0)) / 2
    reader.scan.nodes("AAo").curve.SetNthControlPointPositionWorld(0, target)
    assert cases.net_volumes(reader.scan)["AAo"] < before - 0.2
    reader.scan.frame += 1
    reader.scan.frame -= 1
    np.testing.assert_allclose(reader.handles("AAo")[0], target, atol=1e-3)


def test_a_handle_placed_from_the_markups_toolbar_counts_once_it_is_clicked(reader):
    curve, handles = reader.scan.nodes("AAo").curve, reader.handles("AAo")
    line = markups.curve_points(curve)
    target = handles.mean(axis=0) + 1.3 * (line[-5] - handles.mean(axis=0))
    slicer.modules.markups.logic().SetActiveList(curve)
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()
    mouse.hover(reader.view(), target)
    assert not reader.scan.result.vessels["AAo"].contours.edited
    mouse.click(reader.view(), target)
    mouse.click(reader.view(), cases.ras(cases.click("DAo").centre), mouse.RIGHT)
    assert reader.scan.result.vessels["AAo"].contours.edited == {reader.scan.frame}
    assert len(reader.handles("AAo")) == len(handles) + 1


def test_a_drag_is_one_step_to_undo(reader):
    before = cases.net_volumes(reader.scan)
    reader.drag_inwards("AAo")
    mouse.press(reader.ui.undoButton)
    assert cases.net_volumes(reader.scan) == before


def test_painting_brings_up_the_scans_frames_in_the_toolbar(reader):
    mouse.press(reader.ui.paintButton)
    assert reader.desktop.toolbar.activeBrowserNode() is reader.scan.display.browser


def test_a_scene_is_saved_after_a_segmentations_display_node_was_deleted(reader, tmp_path):
    """Without a guard, Slicer's slice views crash."""
    before = cases.net_volumes(reader.scan)
    slicer.mrmlScene.RemoveNode(reader.scan.nodes("AAo").segmentation.GetDisplayNode())
    core.save_scene(tmp_path / "scene.mrb")
    core.load_scene(tmp_path / "scene.mrb")
    assert cases.net_volumes(reader.scan) == before


@pytest.mark.slicer_logs("No primary display node")
def test_the_velocity_gets_its_colours_back_after_its_display_node_was_deleted(reader):
    volume = reader.scan.display.velocity_volume()
    colours = volume.GetDisplayNode().GetColorNodeID()
    slicer.mrmlScene.RemoveNode(volume.GetDisplayNode())
    mouse.press(reader.ui.flipButton)
    assert volume.GetDisplayNode().GetColorNodeID() == colours
    assert volume.GetDisplayNode().GetLevel() == 0
    assert len(slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode")) == 1
