from dataclasses import replace

import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

import pcflow
from pcflow.scene import markups, space, workspace
from pcflow.segmentation import METHODS
from pcflow.values import polygons
from Testing.scene import cases


def horseshoe(centre, radius=9.0):
    """Its own centroid lies outside it."""
    angles = np.linspace(0.6, 2 * np.pi - 0.6, 50)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    return polygons.resample(centre + radius * np.vstack([arc, 0.55 * arc[::-1]]), 100)


def distances(points, polygon):
    return KDTree(polygons.resample(polygon, 4000)).query(points)[0]


def add_markup(node_class, points):
    markup = slicer.mrmlScene.AddNewNodeByClass(node_class)
    for point in cases.ras(points):
        markup.AddControlPointWorld(point)
    return markup


def test_numbers_are_those_of_analyze(flow_scan):
    flow_scan.flip("DAo")
    seeds = {name: cases.click(name) for name in ("AAo", "DAo")}
    expected = pcflow.analyze(cases.scan(), seeds, flip=["DAo"])
    assert cases.net_volumes(flow_scan) == {n: v.flow.net_ml for n, v in expected.vessels.items()}
    cases.assert_nodes_show_result(flow_scan)


def test_volumes_lie_where_dicom_puts_them(flow_scan):
    flow_scan.frame = 7
    volume = flow_scan.display.velocity_volume()
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(volume)[0], cases.scan().velocity[7])
    matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
    volume.GetIJKToRASMatrix(matrix)
    np.testing.assert_allclose(matrix.MultiplyPoint([30, 11, 0, 1])[:3], cases.ras([30, 11]), 1e-6)


def test_segment_curve_and_plot_share_a_colour(flow_scan):
    chart = flow_scan.record.get("Chart")
    for index, name in enumerate(("AAo", "DAo")):
        nodes, series = flow_scan.nodes(name), chart.GetNthPlotSeriesNode(index)
        assert series.GetName() == name
        assert nodes.sequence.GetNumberOfDataNodes() == 20
        segment = nodes.segmentation.GetSegmentation().GetNthSegment(0)
        for colour in (series.GetColor(), nodes.curve.GetDisplayNode().GetSelectedColor()):
            assert colour == pytest.approx(segment.GetColor())
    assert flow_scan.colour("AAo") != flow_scan.colour("DAo")


def test_segment_handles_and_marker_follow_the_frame(flow_scan):
    contours = flow_scan.result.vessels["AAo"].contours
    shares = contours.coverage(flow_scan.scan).full()
    for frame in (0, 5, 19):
        flow_scan.frame = frame
        mask = cases.segment_on_scan_grid(flow_scan, "AAo")
        assert mask[shares[frame] > 0.75].all()
        assert not mask[shares[frame] < 0.25].any()
        curve = space.to_pixels(flow_scan.scan, markups.curve_points(flow_scan.nodes("AAo").curve))
        assert distances(curve, contours.points[frame]).max() < 0.4
        marker = slicer.util.arrayFromTableColumn(flow_scan.record.get("Marker"), "Time (ms)")
        assert list(marker) == [frame * 43.0] * 2


def test_point_box_and_closed_curve_are_seeds(mrml_scene):
    flow_scan = workspace().add(cases.scan())
    wall = cases.wall("AAo", flow_scan.frame)
    true_ml = cases.simulation().truth["AAo"].net_ml
    box = mrml_scene.AddNewNodeByClass(markups.BOX)
    to_ras = np.eye(4)
    to_ras[:3, :3] = cases.AXES * np.array([-1, -1, 1])[:, None]
    to_ras[:3, 3] = cases.ras(wall.mean(axis=0))
    box.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(to_ras))
    box.SetSize(*(np.ptp(wall, axis=0) * (1.5, 2.1) + 3), 6)
    for markup in (
        add_markup(markups.POINT, [wall.mean(axis=0)]),
        box,
        add_markup(markups.OUTLINE, polygons.resample(wall, 6)),
    ):
        name = flow_scan.add_vessel(None, markup)
        assert abs(cases.net_volumes(flow_scan)[name]) == pytest.approx(true_ml, rel=0.04)
    assert list(flow_scan.result.vessels) == ["Vessel 1", "Vessel 2", "Vessel 3"]


def test_marks_that_would_land_elsewhere_are_refused(flow_scan):
    point = add_markup(markups.POINT, [cases.click("SVC").centre])
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    flow_scan.display.magnitude_volume().SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(pcflow.PCFlowError, match="under a transform"):
        flow_scan.add_vessel("SVC", point)
    flow_scan.display.magnitude_volume().SetAndObserveTransformNodeID(None)
    point.SetNthControlPointPositionWorld(
        0, cases.ras([50, 50]) + 30 * cases.AXES[:, 2] * (-1, -1, 1)
    )
    with pytest.raises(pcflow.PCFlowError, match="not on this scan's slice"):
        flow_scan.add_vessel("SVC", point)


def test_a_change_that_fails_changes_nothing(flow_scan):
    before = flow_scan.result
    for change in (
        lambda: flow_scan.add_vessel("SVC", pcflow.Point(-40, 3)),
        lambda: flow_scan.rename("AAo", "dao"),
        lambda: flow_scan.rename("AAo", " "),
        lambda: flow_scan.configure(method="magic"),
        lambda: flow_scan.configure(velocity_label="filtered"),
        lambda: flow_scan.redraw("AAo", [(0, 0), (9, 9), (9, 0), (0, 9)]),
        lambda: flow_scan.redraw("AAo", cases.wall("AAo", 0) - 900),
    ):
        with pytest.raises(pcflow.PCFlowError):
            change()
    assert flow_scan.result is before
    cases.assert_nodes_show_result(flow_scan)
    flow_scan.undo()
    assert list(flow_scan.result.vessels) == ["AAo"]


def test_every_change_can_be_undone_and_redone(flow_scan):
    history = [cases.net_volumes(flow_scan)]
    for change in (
        lambda: flow_scan.redraw("AAo", cases.grown(cases.wall("AAo", 4), 0.7), 4),
        lambda: flow_scan.configure(correct_offset=False),
        lambda: flow_scan.flip("DAo"),
        lambda: flow_scan.rename("DAo", "Graft"),
        lambda: flow_scan.delete("AAo"),
        lambda: flow_scan.add_vessel("svc", cases.click("SVC")),
    ):
        change()
        assert cases.net_volumes(flow_scan) not in history
        history.append(cases.net_volumes(flow_scan))
    for step, expected in [(flow_scan.undo, history[-2::-1]), (flow_scan.redo, history[1:])]:
        for volumes in expected:
            step()
            assert cases.net_volumes(flow_scan) == volumes
            cases.assert_nodes_show_result(flow_scan)
            shown = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
            assert {node.GetName() for node in shown} == {f"{flow_scan.name} {n}" for n in volumes}
    assert not flow_scan.can_redo


@pytest.mark.parametrize("follow", [False, True])
def test_neighbours_follow_only_if_wanted(flow_scan, follow):
    before = flow_scan.result.vessels["AAo"].contours.points
    drawn = cases.grown(before[6], 0.8)
    flow_scan.redraw("AAo", drawn, 6, follow=follow)
    after = flow_scan.result.vessels["AAo"].contours.points
    np.testing.assert_array_equal(after[6], drawn)
    shrinkage = polygons.signed_area(after[7]) / polygons.signed_area(before[7])
    assert shrinkage < 0.97 if follow else shrinkage == 1


def test_a_correction_stands_even_if_its_neighbours_cannot_follow(flow_scan, monkeypatch):
    flow_scan.configure(method="gvf")
    monkeypatch.setitem(METHODS, "gvf", "a_missing_package:snake")
    with pytest.raises(ModuleNotFoundError):
        flow_scan.redraw("AAo", cases.wall("AAo", 6), 6, follow=True)
    assert flow_scan.result.vessels["AAo"].contours.edited == {6}


def test_recomputing_keeps_a_correction(flow_scan):
    drawn = cases.grown(flow_scan.result.vessels["AAo"].contours.points[6], 0.9)
    flow_scan.redraw("AAo", drawn, 6)
    for recompute in (
        lambda: flow_scan.configure(method="shape-snake"),
        lambda: flow_scan.configure(correct_offset=False, unwrap=False),
        lambda: flow_scan.add_vessel("AAo", cases.click("AAo")),
        flow_scan.find_vessels,
    ):
        recompute()
        contours = flow_scan.result.vessels["AAo"].contours
        assert contours.edited == {6}
        np.testing.assert_array_equal(contours.points[6], drawn)
    with pytest.raises(pcflow.PCFlowError, match="frames that you corrected"):
        flow_scan.add_vessel("AAo", cases.click("DAo"))


def test_finding_adds_only_what_is_not_marked(flow_scan):
    flow_scan.rename("DAo", "SVC")  # a wrong name, which takes that of a vessel still to be found
    marked = cases.net_volumes(flow_scan)
    added = flow_scan.find_vessels()
    assert marked.items() <= cases.net_volumes(flow_scan).items()
    assert "DAo" not in added
    vein = cases.click("SVC").centre
    found = flow_scan.result.vessels
    (name,) = [name for name in added if polygons.contains(found[name].contours.points, vein).all()]
    assert name.startswith("Vessel")


def test_a_contour_that_is_not_star_shaped(flow_scan):
    shape = horseshoe(cases.click("AAo").centre)
    flow_scan.add_vessel("Shoe", pcflow.Contours(np.stack([shape] * 20)))
    mask = cases.segment_on_scan_grid(flow_scan, "Shoe")
    assert mask.sum() == pytest.approx(abs(polygons.signed_area(shape)), rel=0.06)
    assert not mask[tuple(cases.click("AAo").centre.round().astype(int)[::-1])]
    curve = flow_scan.nodes("Shoe").curve
    assert distances(space.to_pixels(flow_scan.scan, markups.curve_points(curve)), shape).max() < 1

    flow_scan.redraw("Shoe", curve)
    redrawn = flow_scan.result.vessels["Shoe"].contours.points[flow_scan.frame]
    assert polygons.signed_area(redrawn) == pytest.approx(polygons.signed_area(shape), rel=0.03)


def test_drawing_on_coarse_contours_keeps_both_shapes(flow_scan):
    square = cases.click("MPA").centre + np.array([(-5, -5), (5, -5), (5, 5), (-5, 5)])
    flow_scan.add_vessel("MPA", pcflow.Contours(np.stack([square] * 20)))
    flow_scan.redraw("MPA", cases.wall("MPA", 3), 3)
    areas = np.abs(polygons.signed_area(flow_scan.result.vessels["MPA"].contours.points))
    assert areas[3] == pytest.approx(abs(polygons.signed_area(cases.wall("MPA", 3))), rel=0.01)
    assert np.delete(areas, 3) == pytest.approx(100)


@given(
    radius=st.floats(2, 30),
    ripples=st.lists(st.floats(-0.06, 0.06), min_size=4, max_size=4),
    aspect=st.floats(0.6, 1.0),
)
def test_a_spline_through_the_handles_follows_the_contour(radius, ripples, aspect):
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    radii = radius * (1 + sum(a * np.cos(k * angles + k) for k, a in enumerate(ripples, 2)))
    contour = polygons.from_polar((0, 0), radii) * (1, aspect)
    handles = markups.handles_for(contour)
    count = len(handles)
    spline = CubicSpline(
        np.arange(count + 1), np.vstack([handles, handles[:1]]), bc_type="periodic"
    )
    assert count <= 24
    assert distances(spline(np.linspace(0, count, 300)), contour).max() < 0.6


def test_painting_becomes_a_corrected_frame(flow_scan):
    flow_scan.frame = 5
    before = flow_scan.result.vessels["AAo"].contours.points
    mask = cases.segment_on_scan_grid(flow_scan, "AAo")
    mask[:, round(cases.click("AAo").x) + 4 :] = False
    area = mask.sum()
    mask[round(cases.click("AAo").y), round(cases.click("AAo").x)] = False  # a hole
    mask[2, 2] = True  # a slip of the brush
    cases.paint(flow_scan, "AAo", mask)
    flow_scan.frame = 9
    cases.paint(flow_scan, "AAo", np.zeros_like(mask))
    flow_scan.frame = 0

    flow_scan.configure(method="shape-snake")  # recomputing first takes the painting in
    assert flow_scan.result.vessels["AAo"].contours.edited == {5}
    flow_scan.undo()
    after = flow_scan.result.vessels["AAo"].contours.points
    assert abs(polygons.signed_area(after[5])) == pytest.approx(area, rel=0.01)
    assert after[5, :, 0].max() == pytest.approx(round(cases.click("AAo").x) + 3.5, abs=0.2)
    np.testing.assert_array_equal(np.delete(after, 5, 0), np.delete(before, 5, 0))
    flow_scan.frame = 9
    assert cases.segment_on_scan_grid(flow_scan, "AAo").sum() > area
    assert flow_scan.take_painting() == []


def test_an_alternative_velocity_is_measured_only_when_chosen(flow_scan):
    original = cases.net_volumes(flow_scan)
    flow_scan.add_velocity("halved", flow_scan.scan.velocity / 2)
    assert cases.net_volumes(flow_scan) == original
    flow_scan.configure(velocity_label="halved")
    assert cases.net_volumes(flow_scan)["AAo"] == pytest.approx(original["AAo"] / 2, rel=0.02)
    assert cases.table_rows(flow_scan.record.get("Results"))["AAo"]["Velocity"] == "halved"

    flow_scan.add_velocity("halved", flow_scan.scan.velocity * 0.75)
    assert cases.net_volumes(flow_scan)["AAo"] == pytest.approx(original["AAo"] * 0.75, rel=0.02)
    slicer.mrmlScene.RemoveNode(flow_scan.velocities.sequence("halved"))
    assert flow_scan.result.settings.velocity_label == "original"
    flow_scan.add_velocity(
        "other", flow_scan.scan.velocity / 3, np.zeros((*flow_scan.scan.velocity.shape, 3))
    )
    flow_scan.configure(velocity_label="other")
    flow_scan.remove_velocity("other")
    for kind in ("Sequence", "ScalarVolume"):
        names = " ".join(
            node.GetName() for node in slicer.util.getNodesByClass(f"vtkMRML{kind}Node")
        )
        assert "halved" not in names
        assert "other" not in names
    assert cases.net_volumes(flow_scan) == original
    cases.assert_nodes_show_result(flow_scan)


def test_a_phantom_takes_the_place_of_the_fit(flow_scan):
    scan = flow_scan.scan
    still = replace(
        scan, magnitude=np.full_like(scan.magnitude, 200), velocity=scan.velocity * 0 + 3
    )
    flow_scan.configure(phantom=still)
    assert flow_scan.result.vessels["AAo"].offset_cm_s == pytest.approx(3, abs=0.01)
    slicer.mrmlScene.RemoveNode(flow_scan.record.get("PhantomVelocity"))
    assert flow_scan.result.offset.source == "static tissue"
    flow_scan.undo()
    assert flow_scan.result.offset.source == "phantom"
    assert flow_scan.record.get("PhantomVelocity")


@pytest.mark.parametrize("source", ["found", "drawn elsewhere", "saved"])
def test_another_method_and_back_gives_the_first_numbers(mrml_scene, tmp_path, source):
    flow_scan = workspace().add(cases.scan())
    if source == "found":
        flow_scan.find_vessels()
    elif source == "saved":
        pcflow.save(pcflow.analyze(cases.scan(), correct_offset=False), tmp_path, report=False)
        flow_scan.open_contours(tmp_path)
        assert not flow_scan.settings.correct_offset
    else:
        flow_scan.add_vessel("AAo", cases.simulation().truth["AAo"].contours)
    first = cases.net_volumes(flow_scan)
    flow_scan.configure(method="curvature-snake")
    assert cases.net_volumes(flow_scan) != first
    flow_scan.configure(method="whole-cycle")
    assert cases.net_volumes(flow_scan) == first


def test_the_first_numbers_come_back_after_saving_in_between(mrml_scene, tmp_path):
    flow_scan = workspace().add(cases.scan())
    names, first = flow_scan.find_vessels(), cases.net_volumes(flow_scan)
    flow_scan.configure(method="curvature-snake")
    pcflow.save(flow_scan.result, tmp_path, report=False)
    for name in names:
        flow_scan.delete(name)
    flow_scan.open_contours(tmp_path)
    flow_scan.configure(method="whole-cycle")
    assert cases.net_volumes(flow_scan) == first
