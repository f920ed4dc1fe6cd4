"""The layout: two linked slice views in the scan's plane, over a plot and a table."""

import numpy as np
import slicer

from pcflow.scene import space
from pcflow.scene.flow_scan import FlowScan
from pcflow.scene.nodes import Node
from pcflow.values import FloatArray

LAYOUT_ID = 7230
LEFT, RIGHT, PLOT, TABLE = "PCFlowLeft", "PCFlowRight", "PCFlowPlot", "PCFlowTable"


def slice_item(tag: str, label: str, colour: str, group: int = LAYOUT_ID) -> str:
    """A slice view for a layout's description. Views of one group are linked."""
    properties = {"viewlabel": label, "viewcolor": colour, "viewgroup": group}
    listed = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in properties.items()
    )
    return f'<item><view class="vtkMRMLSliceNode" singletontag="{tag}">{listed}</view></item>'


LAYOUT = f"""
<layout type="vertical" split="true">
  <item splitSize="560">
    <layout type="horizontal">
      {slice_item(LEFT, "M", "#9aa0a6")}
      {slice_item(RIGHT, "V", "#6f9fe8")}
    </layout>
  </item>
  <item splitSize="270"><view class="vtkMRMLPlotViewNode" singletontag="{PLOT}"/></item>
  <item splitSize="170"><view class="vtkMRMLTableViewNode" singletontag="{TABLE}"/></item>
</layout>"""


def register_layout(layout_id: int = LAYOUT_ID, description: str = LAYOUT) -> Node | None:
    """Make the layout known, so that saved scenes can name it. Headless, there is none."""
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout and not layout.IsLayoutDescription(layout_id):
        layout.AddLayoutDescription(layout_id, description)
    return layout


def _singleton(tag: str, node_class: str) -> Node:
    return slicer.mrmlScene.GetSingletonNode(tag, node_class)


def composite(tag: str) -> Node:
    """The node that says which volumes a slice view shows, if there is that view."""
    return _singleton(tag, "vtkMRMLSliceCompositeNode")


def is_arranged() -> bool:
    layout = register_layout()
    return bool(layout and layout.GetViewArrangement() == LAYOUT_ID and composite(LEFT))


def arrange(flow_scan: FlowScan) -> None:
    """Switch to the layout, and turn and zoom both views to the scan's vessels."""
    if layout := register_layout():
        layout.SetViewArrangement(LAYOUT_ID)
    if not is_arranged():
        return
    fill(flow_scan)
    scan, appearance = flow_scan.scan, flow_scan.display.appearance
    centre_ras = space.to_ras(scan, appearance.centre)
    for tag in (LEFT, RIGHT):
        frame_view(tag, space.pixels_to_ras_matrix(scan), centre_ras, appearance.size_mm)


def fill(flow_scan: FlowScan) -> None:
    """Magnitude on the left, the velocity that is measured on the right, results below."""
    if not is_arranged():
        return
    display, record = flow_scan.display, flow_scan.record
    static_tissue = display.static_tissue_overlay() if display.static_tissue_visible else None
    velocity = display.velocity_volume(flow_scan.settings.velocity_label)
    show_volume(LEFT, display.magnitude_volume(), static_tissue, overlay_opacity=0.35)
    show_volume(RIGHT, velocity, display.air_overlay(), overlay_opacity=0.92)
    show_results(record.get("Chart"), record.get("Results"))


def show_volume(
    tag: str,
    volume: Node | None,
    overlay: Node | None = None,
    overlay_opacity: float = 1.0,
    *,
    foreground: Node | None = None,
) -> None:
    """Put a volume, and a labelmap or an opaque foreground over it, in a slice view."""
    if node := composite(tag):
        node.SetDoPropagateVolumeSelection(False)
        node.SetBackgroundVolumeID(volume and volume.GetID())
        node.SetForegroundVolumeID(foreground and foreground.GetID())
        node.SetForegroundOpacity(1.0)
        node.SetLabelVolumeID(overlay and overlay.GetID())
        node.SetLabelOpacity(overlay_opacity)
        # Colour legends follow the layers only while this flag is up.
        node.SetInteractionFlags(node.BackgroundVolumeFlag)
        node.Modified()
        node.SetInteractionFlags(0)


def show_results(chart: Node | None, table: Node | None) -> None:
    if plot_view := _singleton(PLOT, "vtkMRMLPlotViewNode"):
        plot_view.SetPlotChartNodeID(chart and chart.GetID())
    if table_view := _singleton(TABLE, "vtkMRMLTableViewNode"):
        table_view.SetTableNodeID(table and table.GetID())


def frame_view(
    tag: str, pixels_to_ras: FloatArray, centre_ras: FloatArray, size_mm: FloatArray
) -> None:
    """Show at least `size_mm` of an image as the scanner does: columns to the right, rows down."""
    view = _singleton(tag, "vtkMRMLSliceNode")
    to_ras = space.unit_axes(pixels_to_ras) * (1, -1, 1, 1)
    to_ras[:3, 3] = centre_ras
    view_pixels = np.array(view.GetDimensions()[:2])
    width_mm, height_mm = view_pixels * np.max(size_mm / view_pixels)
    with slicer.util.NodeModify(view):
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), to_ras)
        view.SetXYZOrigin(0, 0, 0)
        view.SetFieldOfView(width_mm, height_mm, view.GetFieldOfView()[2])
        view.UpdateMatrices()
    composite(tag).SetLinkedControl(True)
    composite(tag).SetHotLinkedControl(True)
