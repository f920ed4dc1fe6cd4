"""What shows one vessel: a segmentation sequence, a curve with handles, and a label."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import slicer

from pcflow.scene import images, labelmaps, labels, markups, space
from pcflow.scene.nodes import Node, Observations, SceneRecord, name_apart
from pcflow.scene.state import VesselState
from pcflow.values import FloatArray, Scan, anatomy

Colour = tuple[float, float, float]


def colours_of(names: Iterable[str]) -> dict[str, Colour]:
    """Of all the vessels of a scan, as Slicer takes them."""
    rgb = {name: bytes.fromhex(text[1:]) for name, text in anatomy.colours(names).items()}
    return {name: (red / 255, green / 255, blue / 255) for name, (red, green, blue) in rgb.items()}


class VesselNodes:
    """Adopts the nodes that the record has for this vessel, or makes them.

    `on_drag` is called with this object when a user has let go of a handle, or has changed the
    handles in any other way: by a key, the Markups module or the console.
    """

    def __init__(
        self,
        record: SceneRecord,
        browser: Node,
        scan: Scan,
        vessel: VesselState,
        on_drag: Callable[["VesselNodes"], None],
    ) -> None:
        self._record, self._scan, self.vessel = record, scan, vessel
        self._roles = [f"{kind}{vessel.key}" for kind in ("Segments", "Segmentation", "Handles")]
        self._label_role = f"Label{vessel.key}"
        self._stamp: list[int] = []  # unknown for adopted nodes, which may have been painted on
        self._placed: FloatArray | None = None  # the handles, while they stand for the contour
        self._colour: Colour = (0, 0, 0)
        self._is_dragging = False
        self._displays: set[Node] = set()
        is_new = not self.is_whole
        self._is_plain = is_new  # Slicer gives a new markup its default looks at once
        if is_new:
            self._create(browser)
        self.sequence, self.segmentation, self.curve = (
            record.node.GetNodeReference(role) for role in self._roles
        )
        if is_new:
            self.redraw(vessel)
        else:
            self._redraw_foreign_segments()
            self._name_nodes()
        self._observations = Observations()
        self._observe_handles(on_drag)

    def _observe_handles(self, on_drag: Callable[["VesselNodes"], None]) -> None:
        def grabbed() -> None:
            self._is_dragging = True

        def let_go() -> None:
            self._is_dragging = False
            changed()

        def changed() -> None:
            if not self._is_dragging and self._has_moved():
                on_drag(self)

        curve, observe = self.curve, partial(self._observations.add, self.curve)
        observe(curve.PointStartInteractionEvent, grabbed)
        observe(curve.PointEndInteractionEvent, let_go)
        observe(curve.PointRemovedEvent, let_go)
        observe(curve.PointModifiedEvent, changed)
        observe(curve.PointPositionDefinedEvent, changed)

    def _redraw_foreign_segments(self) -> None:
        """A scene saved as separate files can come back with segments that are older than its
        contours, or another scan's. They must not be taken for painting.
        """
        frames, points = images.data_nodes(self.sequence), self.vessel.contours.points
        foreign = [i for i, node in enumerate(frames) if labelmaps.is_foreign(node, points[i])]
        if foreign:
            self._write_segments([frames[index] for index in foreign], points[foreign])

    @property
    def is_whole(self) -> bool:
        """False once a user has deleted one of the nodes, or a frame of the sequence."""
        sequence, *others = map(self._record.get, self._roles)
        frame_count = sequence.GetNumberOfDataNodes() if sequence else 0
        return all(others) and frame_count == self._scan.frame_count

    def _create(self, browser: Node) -> None:
        record, name = self._record, self.vessel.name
        record.remove(*self._roles)
        sequence = images.add_sequence(record, self._roles[0], name)
        empty = slicer.vtkMRMLSegmentationNode()
        for index_value in images.index_values(self._scan):
            sequence.SetDataNodeAtValue(empty, index_value)

        self.attach(browser, sequence, record.add(self._roles[1], "vtkMRMLSegmentationNode", name))
        with markups.keeping_the_mouse():
            record.add(self._roles[2], markups.OUTLINE, name)

    def ensure_displays(self) -> None:
        """Give the segmentation and the curve their looks, unless they have them."""
        if self.segmentation.GetDisplayNode() is None or self._is_plain:
            self.segmentation.CreateDefaultDisplayNodes()
            display = self.segmentation.GetDisplayNode()
            display.SetOpacity2DFill(0.08)
        if self.curve.GetDisplayNode() is None or self._is_plain:
            self.curve.CreateDefaultDisplayNodes()
            display = self.curve.GetDisplayNode()
            display.SetVisibility3D(False)
            display.SetActiveColor(1, 1, 1)
            display.SetGlyphScale(2.3)
            display.SetLineThickness(0.25)
            display.SetFillVisibility(False)
            display.SetSnapMode(display.SnapModeUnconstrained)
        self._is_plain = False
        self.segmentation.GetDisplayNode().SetSliceIntersectionThickness(2)
        self.curve.GetDisplayNode().SetPropertiesLabelVisibility(False)  # it lies in the lumen
        # Slice views go on using a segmentation's deleted display node, and crash if it is freed.
        self._displays.add(self.segmentation.GetDisplayNode())

    def tint(self, colour: Colour) -> None:
        """The colour follows the name, whatever a saved scene had. Painting is left as it is."""
        self.curve.GetDisplayNode().SetSelectedColor(*colour)
        if colour != self._colour:
            self._colour = colour
            for node in (*images.data_nodes(self.sequence), self.segmentation):
                if segment := node.GetSegmentation().GetSegment(labelmaps.SEGMENT_ID):
                    segment.SetColor(*colour)

    @staticmethod
    def attach(browser: Node, sequence: Node, segmentation: Node) -> None:
        """Let the browser show the sequence in `segmentation`, and keep what is painted there."""
        if browser.IsSynchronizedSequenceNode(sequence):
            return
        with slicer.util.NodeModify(browser):
            browser.AddProxyNode(segmentation, sequence, False)
            browser.SetOverwriteProxyName(sequence, False)
            browser.SetSaveChanges(sequence, True)
            browser.SetMissingItemMode(sequence, browser.MissingItemIgnore)

    def redraw(self, vessel: VesselState) -> None:
        """Show this state of the vessel, replacing any painting."""
        self.vessel = vessel
        frames = images.data_nodes(self.sequence)
        self._write_segments(frames, vessel.contours.points)
        self._stamp = labelmaps.stamp(frames)
        self._name_nodes()

    def _name_nodes(self) -> None:
        name = f"{self._record.name} {self.vessel.name}"
        name_apart(self.sequence, f"{name} frames")
        name_apart(self.segmentation, name)
        name_apart(self.curve, f"{name} handles")

    @property
    def label(self) -> Node | None:
        return self._record.get(self._label_role)

    def write_label(self, label: labels.Label) -> None:
        if (node := self.label) is None:
            with markups.keeping_the_mouse():
                node = self._record.add(self._label_role, markups.POINT, "Label", hidden=True)
        labels.style(node, self._colour)
        labels.write(node, self._scan, self.vessel.name, label)

    def _write_segments(self, frames: list[Node], points: FloatArray) -> None:
        vessel = self.vessel
        with slicer.util.NodeModify(self.segmentation):
            labelmaps.write_segments(frames, self._scan, points, vessel.name, self._colour)
        self.sequence.StorableModified()

    def show(self, *, visible: bool, with_handles: bool, with_label: bool) -> None:
        """Without handles, the segment gets an outline."""
        self.segmentation.SetDisplayVisibility(visible)
        self.curve.SetDisplayVisibility(visible and with_handles)
        if label := self.label:
            label.SetDisplayVisibility(visible and with_label)
        if display := self.segmentation.GetDisplayNode():
            display.SetVisibility2DOutline(not with_handles)

    def place_handles(self, frame: int | None) -> None:
        """On that frame's contour. With None, they stand for no contour."""
        self._placed = None
        if frame is None:
            return
        handles = self.vessel.handles.get(frame)
        if handles is None:
            handles = markups.handles_for(self.vessel.contours.points[frame])
        placed = space.to_ras(self._scan, handles)
        markups.set_control_points(self.curve, placed)
        self._placed = placed

    def _has_moved(self) -> bool:
        if self._placed is None or markups.is_being_placed(self.curve):
            return False
        now = markups.control_points(self.curve)
        return now.shape != self._placed.shape or not np.allclose(now, self._placed, atol=1e-3)

    def painted_outlines(self) -> dict[int, FloatArray] | None:
        """By frame, the outlines of what was painted; None if nothing has been touched."""
        frames = images.data_nodes(self.sequence)
        if not self.is_whole or labelmaps.stamp(frames) == self._stamp:
            return None
        return labelmaps.painted_outlines(frames, self._scan, self.vessel.contours)

    def release(self) -> None:
        self._observations.clear()

    def remove(self, browser: Node | None) -> None:
        self.release()
        if browser and browser.IsSynchronizedSequenceNode(self.sequence):
            browser.RemoveSynchronizedSequenceNode(self.sequence.GetID())
        self._record.remove(*self._roles, self._label_role)
