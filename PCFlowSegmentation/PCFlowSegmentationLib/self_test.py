"""What "Reload and Test" checks: the demo, from a click to a saved and reopened scene."""

import tempfile
from pathlib import Path
from unittest import TestCase

import slicer

from pcflow.scene import markups, space
from PCFlowSegmentationLib.logic import Logic


def run_self_test(test: TestCase, logic: Logic) -> None:
    from pcflow.simulation.demo import clicks, demo

    simulation = demo()
    scan = logic.add_scan(simulation.scan)
    click = slicer.mrmlScene.AddNewNodeByClass(markups.POINT)
    click.AddControlPointWorld(space.to_ras(simulation.scan, clicks(simulation)["AAo"].centre))
    aorta = logic.add_vessel(scan, "AAo", click)
    slicer.mrmlScene.RemoveNode(click)
    net_ml, true_ml = logic.measured(aorta).flow.net_ml, simulation.truth["AAo"].net_ml
    test.assertAlmostEqual(net_ml, true_ml, delta=0.05 * true_ml)

    frame = logic.flow_scan(scan).frame
    wall = logic.measured(aorta).contours.points[frame]
    logic.redraw(aorta, (wall + wall.mean(axis=0)) / 2)
    corrected_ml = logic.measured(aorta).flow.net_ml
    test.assertLess(corrected_ml, net_ml)

    with tempfile.TemporaryDirectory() as folder:
        bundle = str(Path(folder, "scene.mrb"))
        test.assertTrue(slicer.mrmlScene.WriteToMRB(bundle))
        test.assertTrue(slicer.mrmlScene.ReadFromMRB(bundle, True))
    (scan,) = logic.scans()
    reopened = logic.result(scan).vessels["AAo"]
    test.assertEqual(reopened.flow.net_ml, corrected_ml)
    test.assertEqual(reopened.contours.edited, {frame})
