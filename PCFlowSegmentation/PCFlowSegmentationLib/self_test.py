"""What "Reload and Test" checks: the demo, from a click to a saved and reopened scene."""

import tempfile
from pathlib import Path

import slicer

from pcflow.scene import markups, space
from PCFlowSegmentationLib.logic import Logic


def run_self_test(logic: Logic) -> None:
    from pcflow.simulation.demo import clicks, demo

    simulation = demo()
    scan = logic.add_scan(simulation.scan)
    click = slicer.mrmlScene.AddNewNodeByClass(markups.POINT)
    click.AddControlPointWorld(space.to_ras(simulation.scan, clicks(simulation)["AAo"].centre))
    aorta = logic.add_vessel(scan, "AAo", click)
    slicer.mrmlScene.RemoveNode(click)
    net_ml, true_ml = logic.measured(aorta).flow.net_ml, simulation.truth["AAo"].net_ml
    assert abs(net_ml / true_ml - 1) < 0.05, f"{net_ml} ml, where the truth is {true_ml} ml"

    frame = logic.flow_scan(scan).frame
    wall = logic.measured(aorta).contours.points[frame]
    logic.redraw(aorta, (wall + wall.mean(axis=0)) / 2)
    corrected_ml = logic.measured(aorta).flow.net_ml
    assert corrected_ml < net_ml, "a smaller contour did not lower the volume"

    with tempfile.TemporaryDirectory() as folder:
        bundle = str(Path(folder, "scene.mrb"))
        assert slicer.mrmlScene.WriteToMRB(bundle)
        assert slicer.mrmlScene.ReadFromMRB(bundle, True)
    (scan,) = logic.scans()
    reopened = logic.result(scan).vessels["AAo"]
    assert reopened.flow.net_ml == corrected_ml, "reopening changed the volume"
    assert reopened.contours.edited == {frame}, "reopening lost the correction"
