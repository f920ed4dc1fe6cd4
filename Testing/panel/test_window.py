"""The desktop round the panel, as far as the host imitates it. Testing/desktop has the real one."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from PySide6 import QtCore

from pcflow.scene import views, workspace
from pcflow.values import Contours, polygons
from Testing.host import core, mouse
from Testing.scene import cases

CONVENTIONAL = slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalView


def brightness_in_aorta(user):
    view = user.view()
    x, y = np.round(view.position_of(cases.ras(cases.click("AAo").centre))).astype(int)
    return view.picture()[y, x, 0]


def test_a_view_stays_on_the_slice_whatever_moves_it(user, dicom_folder):
    user.open_folder(dicom_folder)
    view = user.view()
    assert abs(view.node.GetSliceOffset()) > 20
    assert not view.sliceController().showSliceOffsetSlider
    assert brightness_in_aorta(user) > 150
    for move in (lambda: view.logic.SetSliceOffset(0), view.node.SetOrientationToCoronal):
        move()
        user.desktop.settle()
        assert brightness_in_aorta(user) > 150, move


def test_the_plot_has_axes_before_there_is_a_vessel(user, dicom_folder):
    user.open_folder(dicom_folder)
    assert user.view(views.PLOT).picture().mean() > 200


def test_the_wheel_the_keys_and_the_plot_change_the_frame(reader):
    scan, view, plot = reader.scan, reader.view(), reader.view(views.PLOT)
    scan.frame = 18
    mouse.wheel(view, 3)
    assert (scan.frame, reader.ui.frameLabel.text) == (1, "frame 1")
    mouse.wheel(view, 1, mouse.CONTROL)
    for focus, key in ((view, "Down"), (view, "Right"), (reader.ui.vesselTable, "Right")):
        mouse.keys(focus, key)
    assert scan.frame == 4
    mouse.keys(reader.ui.findButton, "Space")
    assert scan.playing
    assert list(scan.result.vessels) == ["AAo"]

    plot.picture()
    axis = plot.chart().GetAxis(1)
    mouse.click_at(plot, 0.25 * axis.GetPoint1()[0] + 0.75 * axis.GetPoint2()[0], 50)
    assert (scan.frame, scan.playing) == (round(0.75 * 19), False)


@pytest.mark.parametrize("redo", ["Ctrl+Y", "Ctrl+Shift+Z"])
def test_the_usual_keys_undo(reader, redo):
    mouse.keys(reader.view(), "Ctrl+Z")
    assert not reader.scan.result.vessels
    mouse.keys(reader.view(), redo)
    assert list(reader.scan.result.vessels) == ["AAo"]


def test_only_the_selected_vessel_has_handles(reader):
    def with_handles():
        vessels = reader.scan.result.vessels
        return [name for name in vessels if reader.scan.nodes(name).curve.GetDisplayVisibility()]

    reader.mark("DAo")
    assert with_handles() == ["DAo"]
    mouse.click(reader.view(), cases.ras(cases.click("AAo").centre))
    assert with_handles() == [reader.ui.nameBox.currentText] == ["AAo"]
    mouse.click_item(reader.ui.vesselTable, reader.ui.vesselTable.item(1, 0))
    assert with_handles() == ["DAo"]


def test_labels_are_drawn_outside_every_lumen(reader):
    mouse.press(reader.ui.findButton)
    view, scan = reader.view(), reader.scan
    for name in scan.result.vessels:
        with_label = view.picture().astype(int)
        scan.nodes(name).label.SetDisplayVisibility(False)
        text = np.argwhere(np.abs(view.picture() - with_label).max(axis=-1) > 40)[:, ::-1]
        assert len(text) > 60
        assert not any(scan.vessel_at(view.ras_at(pixel)) for pixel in text[::4]), name


def test_a_vessel_of_3_mm_is_zoomed_to_until_the_next_mark(reader):
    ring = (30, 30) + 1.5 * polygons.ray_directions(24) / (1.5, 2.1)
    reader.scan.add_vessel("Speck", Contours(np.tile(ring, (20, 1, 1))))
    table, width_mm = reader.ui.vesselTable, reader.view().node.GetFieldOfView()[0]
    for row in (0, 1):
        reader.desktop.settle()
        mouse.click_item(table, table.item(row, 0))
    on_screen = np.array([reader.view().position_of(ras) for ras in reader.handles("Speck")])
    assert np.linalg.norm(np.diff(on_screen, axis=0), axis=1).min() > 20
    reader.drag_inwards("Speck")
    assert reader.scan.result.vessels["Speck"].contours.edited
    reader.press_name("DAo")
    assert reader.view().node.GetFieldOfView()[0] == pytest.approx(width_mm)


def test_an_armed_button_stays_armed_until_escape(user, dicom_folder):
    user.open_folder(dicom_folder)
    for name in ("Other", "AAo", "AAo"):
        user.press_name(name)
        assert user.panel.vessels.name_buttons[name].checked
    mouse.keys(user.view(), "Esc")
    assert not user.panel.vessels.name_buttons["AAo"].checked
    mouse.click(user.view(), cases.ras(cases.click("AAo").centre))
    assert not user.scan.result.vessels


def test_a_small_window_shows_vessels_warnings_and_undo(user):
    desktop = user.desktop
    desktop.window.setFixedSize(1366, 768)
    flow_scan = workspace().add(cases.scan())
    for name, truth in list(cases.simulation().truth.items())[:4]:
        confidence = np.arange(20.0) > 10 + len(flow_scan.result.vessels)
        flow_scan.add_vessel(name, replace(truth.contours, confidence=1.0 * confidence))
    desktop.settle()
    assert len(user.panel.warnings.labels) >= 4
    for widget in (user.ui.vesselTable, user.ui.undoButton, *user.panel.warnings.labels):
        assert widget.visibleRegion().boundingRect() == widget.rect
    desktop.select("Data")
    assert desktop.logo.visible
    assert not desktop.data_probe.collapsed


def test_a_warning_shows_a_users_text_as_text(reader):
    doubtful = replace(cases.simulation().truth["DAo"].contours, confidence=np.zeros(20))
    reader.scan.add_vessel("<h1>Graft", doubtful)
    reader.desktop.settle()
    assert "&lt;h1&gt;Graft" in reader.panel.warnings.labels[0].text


def test_the_layout_is_in_the_menu_and_is_given_back(reader):
    desktop, manager = reader.desktop, reader.desktop.layout_manager
    flow, _ = desktop.layout_menu.actions()
    desktop.select("Data")
    volume = slicer.util.addVolumeFromArray(np.ones((2, 2, 2)))
    desktop.application.GetSelectionNode().SetActiveVolumeID(volume.GetID())  # as loading it does
    assert manager.layout < views.LAYOUT_ID
    manager.setLayout(CONVENTIONAL)
    flow.trigger()
    desktop.settle()
    assert brightness_in_aorta(reader) > 150
    workspace().close(reader.scan)
    desktop.settle()
    assert (manager.layout, flow.enabled) == (CONVENTIONAL, False)


def test_the_toolbar_plays_the_scan_that_is_shown_and_is_given_back(user):
    toolbar = user.desktop.toolbar
    own = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    scans = [workspace().add(cases.scan(patient_id=name)) for name in "AB"]
    user.desktop.settle()
    assert toolbar.activeBrowserNode() is scans[1].display.browser
    toolbar.setActiveBrowserNode(scans[0].display.browser)
    user.desktop.settle()
    assert user.scan is scans[0]
    for flow_scan in scans:
        workspace().close(flow_scan)
    user.desktop.settle()
    assert toolbar.activeBrowserNode() is own


def test_painting_leaves_the_velocity_in_its_view(reader):
    mouse.press(reader.ui.paintButton)
    shown = views.composite(views.RIGHT).GetBackgroundVolumeID()
    assert shown == reader.scan.display.velocity_volume().GetID()


def test_nothing_is_rendered_in_the_middle_of_a_click(reader):
    application, depths, asked = reader.desktop.application, [0], []
    reader.press_name("DAo")
    spot = cases.ras(cases.click("DAo").centre)
    mouse.hover(reader.view(), spot)
    observed = [
        (application, application.PauseRenderEvent, lambda *_: depths.append(depths[-1] + 1)),
        (application, application.ResumeRenderEvent, lambda *_: depths.append(depths[-1] - 1)),
        (slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, lambda *_: asked.append(depths[-1])),
        (slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, lambda *_: asked.append(depths[-1])),
    ]
    tags = [(subject, subject.AddObserver(event, call)) for subject, event, call in observed]
    mouse.click(reader.view(), spot)
    for subject, tag in tags:
        subject.RemoveObserver(tag)
    assert min(asked) > 0
    assert depths[-1] == 0


def test_each_node_saves_under_a_name_of_its_own(reader, tmp_path):
    for name, source in (("Ä", "DAo"), ("Ö", "SVC")):  # Slicer drops both from a file's name
        reader.scan.add_vessel(name, cases.click(source))
    core.save_scene(tmp_path / "same.mrb")
    core.load_scene(tmp_path / "same.mrb", clear=False)
    assert len(workspace().scans) == 2
    files = [
        (node.GetClassName(), node.GetName().encode("ascii", "ignore").strip().lower())
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode")
        if not node.GetHideFromEditors()
    ]
    assert len(set(files)) == len(files) > 30


def test_the_table_is_wide_enough_for_its_names(reader):
    reader.scan.rename("AAo", "Ascending aorta, above the graft")
    reader.desktop.settle()
    table = reader.ui.vesselTable
    text_width = table.fontMetrics().size(QtCore.Qt.TextSingleLine, table.item(0, 0).text()).width()
    assert table.columnWidth(0) > text_width
