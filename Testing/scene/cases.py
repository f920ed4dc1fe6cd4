"""A small double-oblique scan with oblong pixels, and ways to look at its nodes."""

import functools
from dataclasses import replace

import numpy as np
import slicer
from scipy.spatial.transform import Rotation

import pcflow
from pcflow.simulation import chest_case, simulate

AXES = Rotation.from_euler("zyx", [25, 40, -35], degrees=True).as_matrix()
PLACEMENT = pcflow.Placement((-80.0, 35.0, 120.0), AXES[:, 0], AXES[:, 1], 6.0)


@functools.cache
def simulation():
    case = replace(
        chest_case(10),
        spacing_mm=(2.1, 1.5),
        interpolation=1.0,
        frame_count=20,
        rr_ms=860.0,
        venc_cm_s=150.0,
        snr=50.0,
        ghosting=0.0,
        offset_cm_s=-2.0,
        placement=PLACEMENT,
    )
    return simulate(case)


def scan(**identity):
    """With any fields of its identity replaced."""
    plain = simulation().scan
    return replace(plain, identity=replace(plain.identity, **identity))


def wall(name, frame):
    return simulation().truth[name].contours.points[frame]


def click(name):
    x, y = simulation().truth[name].contours.points.mean(axis=(0, 1))
    return pcflow.Point(x, y)


def ras(points):
    """Pixel points in RAS, by DICOM's formula and with none of pcflow's geometry."""
    points = np.asarray(points, float)
    along_row, along_column = points[..., :1] * 1.5, points[..., 1:] * 2.1
    lps = PLACEMENT.origin_mm + along_row * AXES[:, 0] + along_column * AXES[:, 1]
    return lps * (-1, -1, 1)


def grown(points, factor):
    centre = points.mean(axis=0)
    return centre + factor * (points - centre)


def net_volumes(flow_scan):
    return {name: vessel.flow.net_ml for name, vessel in flow_scan.result.vessels.items()}


def table_rows(table):
    """A table node as {first cell: {title: text}}."""
    columns = range(table.GetNumberOfColumns())
    return {
        table.GetCellText(row, 0): {
            table.GetColumnName(c): table.GetCellText(row, c) for c in columns
        }
        for row in range(table.GetNumberOfRows())
    }


def assert_nodes_show_result(flow_scan):
    """The table and the chart, where they exist, hold just the present numbers."""
    vessels, record = flow_scan.result.vessels, flow_scan.record
    if table := record.get("Results"):
        shown = {name: row["Net (ml)"] for name, row in table_rows(table).items()}
        assert shown == {name: f"{v.flow.net_ml:.1f}" for name, v in vessels.items()}
    if curves := record.get("Curves"):
        assert curves.GetNumberOfColumns() == 1 + len(vessels)
        for name, vessel in vessels.items():
            drawn = slicer.util.arrayFromTableColumn(curves, f"{name} (ml/s)")
            np.testing.assert_array_equal(drawn, vessel.flow.curve_ml_s)


def segment_on_scan_grid(flow_scan, name):
    """The current frame's segment, resampled to the scan's pixels by Slicer itself."""
    segmentation, volume = flow_scan.nodes(name).segmentation, flow_scan.display.magnitude_volume()
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Lumen", volume)[0] > 0


def paint(flow_scan, name, mask):
    """Replace the current frame's segment by a (row, column) mask, as Segment Editor would."""
    segmentation, volume = flow_scan.nodes(name).segmentation, flow_scan.display.magnitude_volume()
    labels = mask[None].astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(labels, segmentation, "Lumen", volume)
