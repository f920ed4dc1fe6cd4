"""Getting along with the rest of Slicer."""

import importlib

import numpy as np
import qt
import slicer

from pcflow.scene import views, workspace
from Testing.desktop import driver
from Testing.desktop.reader import Files, Reader


def _with_aorta(reader, folder, **identity):
    files = reader.open_folder(Files.simulated(folder, **identity))
    reader.mark(files, "AAo")
    return files


def _load_a_volume(path):
    voxels = np.random.default_rng(0).uniform(0, 100, (9, 20, 20))
    volume = slicer.util.addVolumeFromArray(voxels)
    assert slicer.util.saveNode(volume, str(path))
    slicer.mrmlScene.RemoveNode(volume)
    slicer.util.loadVolume(str(path))
    driver.wait(0.5)
    red = driver.view("Red")
    assert red.visible, "Slicer's own views are not back"
    assert driver.picture(red).std() > 20, "the volume is not on show"


def check_the_views_are_given_back(folder):
    manager, chosen = (
        slicer.app.layoutManager(),
        slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView,
    )
    manager.setLayout(chosen)
    menu = slicer.util.findChild(slicer.util.mainWindow(), "LayoutMenu")
    flow, filtering = (action for action in menu.actions() if action.text.startswith("PCFlow"))
    assert not any([flow.enabled, filtering.enabled])
    reader = Reader()
    files = _with_aorta(reader, folder / "scan")

    slicer.util.selectModule("Data")
    _load_a_volume(folder / "first.nrrd")
    assert manager.layout == chosen
    filtering.trigger()
    driver.wait()
    assert files.likeness("PCFlowBefore", files.scan.magnitude[reader.scan.frame]) > 0.7
    flow.trigger()
    driver.wait()
    files.assert_on_show(reader.scan.frame)

    reader = Reader()
    driver.click(reader.ui.deleteButton)
    driver.click(reader.ui.closeButton)
    assert manager.layout == chosen
    _load_a_volume(folder / "second.nrrd")
    _with_aorta(reader, folder / "again")
    slicer.mrmlScene.Clear(False)
    driver.wait()
    _load_a_volume(folder / "third.nrrd")


def check_the_sequences_toolbar_plays_what_is_shown(folder):
    sequences = slicer.modules.sequences
    own = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    sequences.showSequenceBrowser(own)
    reader, toolbar = Reader(), sequences.toolBar()
    first_files, first = _with_aorta(reader, folder / "a", patient_id="A"), reader.scan
    reader.open_folder(Files.real(folder / "b", patient_id="B", series_uid="1.2.3"))
    second, frame = reader.scan, reader.scan.frame
    driver.click(slicer.util.findChild(toolbar, "pushButton_VcrNext"))
    assert second.frame == frame + 1

    toolbar.setActiveBrowserNode(first.display.browser)
    driver.wait()
    assert reader.scan is first
    first_files.assert_on_show(first.frame)
    frame = first.frame
    driver.key(qt.Qt.Key_Right, qt.Qt.ControlModifier | qt.Qt.ShiftModifier)  # the toolbar's own
    assert first.frame == frame + 1
    for flow_scan in (first, second):
        workspace().close(flow_scan)
    driver.wait()
    assert toolbar.activeBrowserNode() is own


def check_painting_keeps_the_velocity_in_view(folder):
    _load_a_volume(folder / "other.nrrd")  # which Segment Editor would take for its source
    reader = Reader()
    files = _with_aorta(reader, folder / "scan")
    before, left = reader.volumes["AAo"], driver.view(views.LEFT)
    driver.click(reader.ui.paintButton)
    slicer.util.getModuleWidget("SegmentEditor").editor.setActiveEffectByName("Erase")
    driver.wait()
    files.assert_on_show(reader.scan.frame)
    wall = reader.handles()
    driver.drag(left, wall[0], (wall[0] + wall.mean(axis=0)) / 2)
    frame = reader.scan.frame
    driver.wheel(left, 1)
    assert reader.scan.frame == frame + 1
    driver.keep_screenshot("painting")
    assert slicer.util.saveScene(str(folder / "painted.mrb"))
    slicer.util.loadScene(str(folder / "painted.mrb"), {"clear": True})
    reader = Reader()
    assert reader.scan.result.vessels["AAo"].contours.edited == {frame}
    assert reader.volumes["AAo"] < before - 0.1


def check_a_scene_is_added_to_an_open_one(folder):
    reader = Reader()
    files = _with_aorta(reader, folder / "a")
    reader.mark(files, "DAo")
    assert slicer.util.saveScene(str(folder / "a.mrb"))
    slicer.mrmlScene.Clear(False)
    for name in ("P1", "P2"):  # two, so that IDs clash across scans
        reader.mark(reader.open_folder(Files.real(folder / name, patient_id=name)), "AAo")
    slicer.util.loadScene(str(folder / "a.mrb"))
    driver.wait()
    scans = workspace().scans
    assert [list(one.result.vessels) for one in scans] == [["AAo"], ["AAo"], ["AAo", "DAo"]]
    assert slicer.modules.sequences.toolBar().activeBrowserNode() is reader.scan.display.browser
    files.assert_on_show(reader.scan.frame)
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        is_slicers = node.GetHideFromEditors()
        assert is_slicers or any(one.record.owns(node) for one in scans), (
            f"{node.GetName()} is stray"
        )
    _assert_each_node_has_its_own_file(folder / "saved")

    for flow_scan in scans:
        workspace().show(flow_scan)
        for name in list(flow_scan.result.vessels):
            flow_scan.delete(name)
        driver.wait()
        left = driver.view(views.LEFT)
        assert np.ptp(driver.picture(left), axis=-1).max() < 12, "a vessel's colour is left behind"


def _assert_each_node_has_its_own_file(folder):
    folder.mkdir()
    slicer.mrmlScene.SetRootDirectory(str(folder))
    names = []

    def read_and_close():
        dialog = qt.QApplication.activeModalWidget()
        table = slicer.util.findChild(dialog, "FileWidget")
        names.extend(table.item(row, 0).text() for row in range(table.rowCount))
        dialog.reject()

    qt.QTimer.singleShot(1500, read_and_close)
    slicer.util.openSaveDataDialog()
    assert len(names) > 20
    assert len(set(names)) == len(names), sorted(names)


def check_a_scans_folder_is_deleted(folder):
    reader = Reader()
    _with_aorta(reader, folder / "scan")
    slicer.util.selectModule("Data")
    slicer.mrmlScene.GetSubjectHierarchyNode().RemoveItem(reader.scan.record.folder())
    driver.wait()
    assert workspace().scans == []
    assert driver.view("Red").visible
    for kind in ("Table", "Segmentation", "Sequence", "Volume", "Markups"):
        assert not slicer.util.getNodesByClass(f"vtkMRML{kind}Node"), kind


def check_reload_and_test(_folder):
    for name in ("PCFlowSegmentation", "PCFlowFilter"):
        slicer.util.selectModule(name)
        getattr(importlib.import_module(name), f"{name}Test")().runTest()


def check_the_panel_reloads_and_takes_cines_from_the_scene(folder):
    from pcflow.scene import images

    files = Files.simulated(folder / "scan")
    for name, frames in (("anatomy", files.scan.magnitude), ("phase", files.scan.velocity)):
        volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
        images.fill_volume(volume, files.scan, frames[0])
        slicer.util.updateVolumeFromArray(volume, frames)
    Reader()
    slicer.util.reloadScriptedModule("PCFlowSegmentation")
    reader = Reader()
    reader.open_other("Magnitude and phase")
    facts = {"cm_s_per_unit": 1, "rr_ms": 860, "frame_interval_ms": 43}
    for name, value in (facts | {"venc_cm_s": files.scan.venc_cm_s}).items():
        reader.panel.opening.fields[name].text = str(value)
    driver.keep_screenshot("cines")
    driver.click(reader.ui.factsButton)
    files.assert_on_show(reader.scan.frame)
    reader.mark(files, "AAo")
    driver.key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
    assert not reader.volumes
