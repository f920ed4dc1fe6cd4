"""A scan's results as a table node, and its flow curves as a chart."""

from collections.abc import Mapping, Sequence

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from pcflow.outputs import columns
from pcflow.pipeline import Result, Vessel
from pcflow.pipeline.study import StudyVessel
from pcflow.scene.nodes import Node, SceneRecord
from pcflow.scene.vessel_nodes import Colour
from pcflow.values import FloatArray

# The rest need the whole study.
COLUMNS = [
    column
    for column in (*columns.FLOW_COLUMNS, *columns.LUMEN_COLUMNS, *columns.CORRECTION_COLUMNS)
    if column.path.startswith(("flow.", "measured."))
]
TIME = "Time (ms)"
MARKER = "This frame"


def title(column: columns.Column) -> str:
    return f"{column.label} ({column.unit})"


def cell_text(column: columns.Column, vessel: Vessel) -> str:
    """One of `COLUMNS`, rounded as in the report."""
    return column.text(
        StudyVessel(
            measured=vessel,
            scan=0,
            flow_displacement_pct=None,
            index_l_min_m2=None,
            pulse_pressure_mmhg=None,
            distensibility_per_mmhg=None,
        )
    )


def fill_table(node: Node, content: Mapping[str, FloatArray | Sequence[str]]) -> None:
    """Replace a table node's content with columns of numbers or of text."""
    table = vtk.vtkTable()
    for name, values in content.items():
        if isinstance(values, np.ndarray):
            column = numpy_to_vtk(np.ascontiguousarray(values, float), deep=True)
        else:
            column = vtk.vtkStringArray()
            for value in values:
                column.InsertNextValue(value)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)


def ensure_table(record: SceneRecord, role: str, what: str) -> Node:
    if (node := record.get(role)) is None:
        node = record.add(role, "vtkMRMLTableNode", f"{record.name} {what}")
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    return node


def write_results(record: SceneRecord, result: Result) -> None:
    """A row for each vessel. A warning about the scan stands in every row."""
    vessels = result.vessels.values()
    cells = {"Vessel": list(result.vessels)}
    cells |= {title(c): [cell_text(c, vessel) for vessel in vessels] for c in COLUMNS}
    cells["Velocity"] = [result.settings.velocity_label] * len(vessels)
    cells["Warnings"] = [
        " ".join(w.message for w in result.warnings if w.vessel in (None, name))
        for name in result.vessels
    ]
    fill_table(ensure_table(record, "Results", "results"), cells)


def write_curves(record: SceneRecord, result: Result, colours: Mapping[str, Colour]) -> None:
    chart = record.get("Chart") or add_chart(record, "Chart", f"{record.name} flow", "Flow (ml/s)")
    with slicer.util.NodeModify(chart):  # a plot view is built anew at each change of its chart
        _write_series(record, chart, result, colours)


def _write_series(
    record: SceneRecord, chart: Node, result: Result, colours: Mapping[str, Colour]
) -> None:
    curves = {f"{name} (ml/s)": vessel.flow.curve_ml_s for name, vessel in result.vessels.items()}
    chart.RemoveAllPlotSeriesNodeIDs()
    table = ensure_table(record, "Curves", "flow curves")
    fill_table(table, {TIME: result.scan.times_ms, **curves})

    roles = [f"Curve{index}" for index in range(len(curves))]
    record.remove(
        *(r for r in record.roles() if r.removeprefix("Curve").isdigit() and r not in roles)
    )
    for role, name, column in zip(roles, result.vessels, curves, strict=True):
        series = ensure_series(record, role, table, column, colours[name], width=3)
        series.SetName(name)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    marker = ensure_table(record, "Marker", "frame marker")
    series = ensure_series(record, "MarkerLine", marker, MARKER, (0.4, 0.4, 0.4), width=1)
    series.SetName(MARKER)
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    # With no curve yet, the axis still spans the beat.
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(min(0, result.scan.times_ms[0]), result.scan.times_ms[-1])


def mark_frame(record: SceneRecord, result: Result, frame: int) -> None:
    """Move the chart's vertical line to the frame's time."""
    if (table := record.get("Marker")) is None:
        return
    curves = [vessel.flow.curve_ml_s for vessel in result.vessels.values()]
    flows = np.concatenate([[0], *curves]) if curves else np.array([0.0, 100.0])
    ends = np.array([flows.min(), flows.max()])
    fill_table(table, {TIME: np.full(2, result.scan.times_ms[frame]), MARKER: ends})


def add_chart(record: SceneRecord, role: str, name: str, y_title: str) -> Node:
    chart = record.add(role, "vtkMRMLPlotChartNode", name)
    chart.SetTitleVisibility(False)
    chart.SetXAxisTitle(TIME)
    chart.SetYAxisTitle(y_title)
    chart.SetLegendFontSize(13)
    chart.SetAxisTitleFontSize(13)
    chart.SetAxisLabelFontSize(12)
    return chart


def ensure_series(
    record: SceneRecord, role: str, table: Node, column: str, colour: Colour, width: float
) -> Node:
    series = record.get(role) or record.add(role, "vtkMRMLPlotSeriesNode", column)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleNone)
    series.SetLineWidth(width)
    series.SetColor(*colour)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(TIME)
    series.SetYColumnName(column)
    return series
