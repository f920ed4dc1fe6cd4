"""Saving, reopening, closing, deleting by hand, and two patients at once."""

import gc
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import slicer

import pcflow
from pcflow.scene import markups, studies, workspace
from pcflow.values import SourceImage, WarningCode
from Testing.host import core
from Testing.scene import cases

SAMPLE = Path(__file__).with_name("format_1.mrb")


def saved(tmp_path):
    core.save_scene(tmp_path / "scene.mrb")
    return tmp_path / "scene.mrb"


def test_a_reopened_scene_has_everything_but_the_patients_name(mrml_scene, tmp_path):
    plain = cases.scan(
        patient_name="Zzyzx^Quorra",
        birth_date="19570311",
        description='flow "b" <c> & 50% Quorra/\\',
        velocity_images=(SourceImage("1.2", "1.3", "1.4", 2),),
    )
    scan = replace(
        plain,
        vectors=np.stack([plain.velocity / 3, -plain.velocity / 7, plain.velocity], axis=-1),
        resolution_mm=(2.5, 2.5),
        positive_direction=tuple(-plain.placement.normal),
        warnings=[pcflow.QualityWarning(WarningCode.UNCONFIRMED_SCALE, "Check it.", None, (1,))],
    )
    before = workspace().add(scan)
    before.add_velocity("halved", scan.velocity / 2, scan.vectors / 2, {"by": 2})
    phantom = replace(
        scan, vectors=None, magnitude=plain.magnitude * 0 + 200, velocity=plain.velocity * 0 - 2
    )
    model = replace(pcflow.ShapeModel.bundled(), vessel_count=7)
    before.configure(phantom=phantom, shape_model=model, unwrap=False, velocity_label="halved")
    name = before.add_vessel('Graft "1" <é>', cases.click("AAo"))
    before.flip(name)
    curve = before.nodes(name).curve
    curve.SetNthControlPointPositionWorld(
        0, markups.control_points(curve)[0] + 2 * cases.AXES[:, 0] * (-1, -1, 1)
    )
    before.redraw(name, curve)
    handles = markups.control_points(curve)
    studies.set_inputs(before, pcflow.StudyInputs(height_cm=150, weight_kg=50, systemic=[name]))

    core.load_scene(saved(tmp_path))
    (after,) = workspace().scans
    assert after is not before
    kept = scan.identity.description.replace("Quorra", "X")
    nobody = replace(scan.identity, patient_name="", birth_date="", description=kept)
    unnamed = replace(scan, identity=nobody)
    for field in fields(scan):
        np.testing.assert_array_equal(getattr(after.scan, field.name), getattr(unnamed, field.name))
    assert cases.net_volumes(after) == cases.net_volumes(before)
    assert after.settings.shape_model.vessel_count == 7
    assert after.velocities.details("halved") == {"by": 2}
    np.testing.assert_array_equal(after.result.scan.vectors, scan.vectors / 2)
    assert studies.inputs_of(after).systemic == (name,)
    assert after.frame == before.frame
    np.testing.assert_allclose(markups.control_points(after.nodes(name).curve), handles, atol=1e-4)
    cases.assert_nodes_show_result(after)

    assert after.take_painting() == []
    after.configure(method="shape-snake")
    kept = [one.result.vessels[name].contours.points[after.frame] for one in (before, after)]
    np.testing.assert_array_equal(*kept)
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        text = b"".join(bundle.read(name) + name.encode() for name in bundle.namelist())
    assert b"Zzyzx" not in text
    assert b"Quorra" not in text
    assert b"19570311" not in text
    named = workspace().add(scan)
    assert workspace().scans == [named]
    assert named.result.scan.identity == scan.identity
    assert cases.net_volumes(named) == cases.net_volumes(after)


@pytest.mark.slicer_logs("Oversampling factor")
def test_painting_that_was_saved_before_it_was_taken_in_is_not_lost(flow_scan, tmp_path):
    mask = cases.segment_on_scan_grid(flow_scan, "DAo")
    mask[: round(cases.click("DAo").y)] = False
    cases.paint(flow_scan, "DAo", mask)
    core.load_scene(saved(tmp_path))
    reopened = workspace().current
    assert reopened.take_painting() == ["DAo"]
    assert reopened.result.vessels["DAo"].contours.edited == {flow_scan.frame}


def test_a_scene_of_format_1_opens(mrml_scene):
    core.load_scene(SAMPLE)
    (flow_scan,) = workspace().scans
    vessel = flow_scan.result.vessels["Tube"]
    # 10 cm/s for 0.8 s through a square of 6 x 6 pixels of 2 x 1.5 mm, flipped.
    assert vessel.flow.net_ml == pytest.approx(-10 * 0.8 * 36 * 0.03)
    assert vessel.contours.edited == {1}
    assert flow_scan.take_painting() == []


def test_a_newer_format_is_refused_and_left_whole(flow_scan, tmp_path):
    flow_scan.record.write("format_version", 99)
    core.load_scene(saved(tmp_path))
    assert workspace().scans == []
    assert "Update PCFlow" in str(workspace().problems.values())
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2


def test_a_closed_scene_leaves_nothing(flow_scan, mrml_scene):
    mrml_scene.Clear(False)
    assert (workspace().scans, workspace().current) == ([], None)
    for use in (
        lambda: flow_scan.flip("AAo"),
        flow_scan.refresh,
        lambda: workspace().show(flow_scan),
    ):
        with pytest.raises(pcflow.PCFlowError, match="no longer in the scene"):
            use()
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")


def test_closing_a_scan_removes_its_nodes(mrml_scene):
    def node_ids():
        nodes = mrml_scene.GetNodes()
        return {
            n.GetID() for n in nodes if "Color" not in n.GetClassName() or "Legend" in n.GetID()
        }

    mrml_scene.GetSubjectHierarchyNode()
    before = node_ids()
    flow_scan = workspace().add(cases.scan())
    flow_scan.add_vessel("AAo", cases.click("AAo"))
    workspace().close(flow_scan)
    assert node_ids() == before
    assert mrml_scene.GetSubjectHierarchyNode().GetNumberOfItems() == 0


@pytest.mark.parametrize(
    "role",
    [
        "Browser",
        "MagnitudeVolume",
        "VelocityVolume",
        "Results",
        "Curves",
        "Chart",
        "Curve0",
        "Marker",
    ],
)
def test_a_derived_node_deleted_by_hand_comes_back(flow_scan, mrml_scene, role):
    before, frame = cases.net_volumes(flow_scan), flow_scan.frame
    mrml_scene.RemoveNode(flow_scan.record.get(role))
    flow_scan.flip("DAo")
    assert flow_scan.frame == frame
    flow_scan.frame = 11
    assert flow_scan.record.get(role)
    assert flow_scan.take_painting() == []
    assert cases.net_volumes(flow_scan) == {"AAo": before["AAo"], "DAo": -before["DAo"]}
    cases.assert_nodes_show_result(flow_scan)
    shown = slicer.util.arrayFromVolume(flow_scan.display.magnitude_volume())
    np.testing.assert_array_equal(shown[0], flow_scan.scan.magnitude[11])
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert sum(not volume.IsA("vtkMRMLLabelMapVolumeNode") for volume in volumes) == 2


@pytest.mark.slicer_logs("No primary display node")
def test_deleted_display_nodes_come_back(flow_scan, mrml_scene):
    for display in slicer.util.getNodesByClass("vtkMRMLDisplayNode"):
        if flow_scan.record.owns(display.GetDisplayableNode()):
            mrml_scene.RemoveNode(display)
    flow_scan.refresh()
    nodes = flow_scan.nodes("DAo")
    assert nodes.curve.GetDisplayNode().GetSelectedColor() == pytest.approx(flow_scan.colour("DAo"))
    assert nodes.segmentation.GetDisplayVisibility()
    assert not flow_scan.display.velocity_volume().GetDisplayNode().GetAutoWindowLevel()


@pytest.mark.parametrize("part", ["sequence", "segmentation", "curve"])
def test_deleting_a_vessels_node_deletes_the_vessel_until_undone(flow_scan, mrml_scene, part):
    before = cases.net_volumes(flow_scan)
    mrml_scene.RemoveNode(getattr(flow_scan.nodes("AAo"), part))
    assert cases.net_volumes(flow_scan) == {"DAo": before["DAo"]}
    cases.assert_nodes_show_result(flow_scan)
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    flow_scan.undo()
    assert cases.net_volumes(flow_scan) == before
    assert cases.segment_on_scan_grid(flow_scan, "AAo").any()


@pytest.mark.parametrize("what", ["record", "Magnitude", "Velocity", "folder"])
def test_deleting_the_images_takes_their_numbers_along(desktop, flow_scan, mrml_scene, what):
    desktop.load("PCFlowSegmentation")
    record = flow_scan.record
    if what == "folder":
        mrml_scene.GetSubjectHierarchyNode().RemoveItem(record.folder())
    else:
        mrml_scene.RemoveNode(record.node if what == "record" else record.get(what))
    assert workspace().scans == []
    desktop.settle()
    for kind in ("Table", "PlotChart", "Segmentation", "Sequence", "ScalarVolume"):
        assert not slicer.util.getNodesByClass(f"vtkMRML{kind}Node")


def test_images_altered_by_hand_are_measured_again_or_not_at_all(flow_scan):
    sequence, before = flow_scan.record.get("Velocity"), cases.net_volumes(flow_scan)
    sequence.SetDataNodeAtValue(sequence.GetNthDataNode(15), sequence.GetNthIndexValue(4))
    assert cases.net_volumes(workspace().current)["AAo"] < before["AAo"] - 5
    cases.assert_nodes_show_result(workspace().current)

    sequence.RemoveDataNodeAtValue(sequence.GetNthIndexValue(4))
    assert workspace().scans == []
    assert "cannot be used" in str(workspace().problems.values())
    assert not flow_scan.record.get("Results")


def test_two_patients_stay_apart(flow_scan, mrml_scene, tmp_path):
    """The second comes from a scene of its own, whose node IDs clash with the first's."""
    first_volumes, path = cases.net_volumes(flow_scan), saved(tmp_path)
    mrml_scene.Clear(False)
    other = cases.scan(patient_id="OTHER", study_uid="1.2.3", series_uid="1.2.3.4")
    second = workspace().add(
        replace(
            other,
            magnitude=other.magnitude * 2,
            velocity=other.velocity / 2,
            times_ms=other.times_ms + 9,
        )
    )
    second.add_vessel("MPA", cases.click("MPA"))
    second.add_vessel("AAo", cases.click("AAo"))
    second_volumes = cases.net_volumes(second)

    core.load_scene(path, clear=False)
    first = workspace().current
    assert workspace().scans == [second, first]
    assert (cases.net_volumes(first), cases.net_volumes(second)) == (first_volumes, second_volumes)
    for one in (first, second):
        shown = slicer.util.arrayFromVolume(one.record.get("MagnitudeVolume"))
        np.testing.assert_array_equal(shown[0], one.scan.magnitude[one.frame])
        assert one.take_painting() == []
    assert first.nodes("AAo").curve.GetDisplayVisibility()
    assert not second.nodes("AAo").curve.GetDisplayVisibility()
    assert not second.nodes("AAo").segmentation.GetDisplayVisibility()
    assert "qp_qs" not in studies.study_of(first).quantities

    first.delete("AAo")
    assert cases.net_volumes(second) == second_volumes
    for one in (first, second):
        cases.assert_nodes_show_result(one)
    workspace().close(first)
    assert workspace().current is second
    assert second.nodes("AAo").curve.GetDisplayVisibility()


def test_a_scene_added_to_two_open_scans_leaves_no_stray_segment(flow_scan, mrml_scene, tmp_path):
    path = saved(tmp_path)
    mrml_scene.Clear(False)
    for patient_id in "AB":
        workspace().add(cases.scan(patient_id=patient_id)).add_vessel("SVC", cases.click("SVC"))
    core.load_scene(path, clear=False)
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 4
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 3 * 3  # and the air


def test_opening_a_scan_again_shows_the_one_that_is_open(flow_scan):
    assert workspace().add(cases.scan()) is flow_scan
    assert workspace().add(replace(cases.scan(), rr_ms=900)) is not flow_scan


def save_as_files(folder):
    """As Slicer's Save Data dialog does by default: each node in a file of its own name."""
    scene = slicer.mrmlScene
    scene.SetRootDirectory(str(folder))
    for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
        if node.GetSaveWithScene() and node.AddDefaultStorageNode() and node.GetStorageNode():
            storage = node.GetStorageNode()
            name = f"{node.GetName()}.{storage.GetDefaultWriteFileExtension()}"
            storage.SetFileName(str(folder / name))
            assert storage.WriteData(node)


def commit(path):
    assert slicer.mrmlScene.Commit(str(path))
    return path


def reopen(path):
    slicer.mrmlScene.SetURL(str(path))
    assert slicer.mrmlScene.Connect()
    return workspace().scans


def test_two_patients_saved_as_separate_files_keep_their_own_contours(flow_scan, tmp_path):
    other = workspace().add(cases.scan(patient_id="OTHER", series_uid="1.2.3.4"))
    other.add_vessel("AAo", cases.click("MPA"))
    volumes = [cases.net_volumes(one) for one in (flow_scan, other)]
    save_as_files(tmp_path)
    assert len(list(tmp_path.glob("*AAo frames*"))) == 2
    scans = reopen(commit(tmp_path / "scene.mrml"))
    assert [one.take_painting() for one in scans] == [[], []]
    assert [cases.net_volumes(one) for one in scans] == volumes


def test_segments_older_than_the_contours_are_not_taken_for_painting(flow_scan, tmp_path):
    save_as_files(tmp_path)
    flow_scan.redraw("AAo", cases.grown(cases.wall("AAo", flow_scan.frame), 0.6))
    volumes, segment = cases.net_volumes(flow_scan), cases.segment_on_scan_grid(flow_scan, "AAo")
    (reopened,) = reopen(commit(tmp_path / "scene.mrml"))
    np.testing.assert_array_equal(cases.segment_on_scan_grid(reopened, "AAo"), segment)
    assert reopened.take_painting() == []
    assert cases.net_volumes(reopened) == volumes


def test_images_that_another_scene_replaced_are_refused(flow_scan, mrml_scene, tmp_path):
    save_as_files(tmp_path)
    first = commit(tmp_path / "first.mrml")
    mrml_scene.Clear(False)
    workspace().add(replace(cases.scan(), velocity=cases.scan().velocity / 2))
    save_as_files(tmp_path)
    assert reopen(first) == []
    assert "not those that it was saved with" in str(workspace().problems.values())


def test_the_subject_hierarchy_outlasts_the_closing_of_the_scene(flow_scan, mrml_scene, tmp_path):
    """Slicer's views ask for it while nodes are removed, as this observer does."""
    path, name = saved(tmp_path), flow_scan.name
    gc.collect()
    tag = mrml_scene.AddObserver(
        mrml_scene.NodeRemovedEvent, lambda *_: mrml_scene.GetSubjectHierarchyNode()
    )
    try:
        core.load_scene(path)
    finally:
        mrml_scene.RemoveObserver(tag)
    folder = workspace().current.record.folder()
    assert mrml_scene.GetSubjectHierarchyNode().GetItemName(folder) == name


def test_a_scene_added_to_an_open_one_keeps_its_legends(flow_scan, tmp_path):
    core.load_scene(saved(tmp_path), clear=False)
    names = [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode")]
    assert names.count("AAo") == 2
