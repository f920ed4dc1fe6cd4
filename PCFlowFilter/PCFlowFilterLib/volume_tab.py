"""The Vector volume tab: any vector volume in the scene, and a segment."""

from pcflow.pipeline.filtering import FilterSettings
from pcflow.scene import Node
from pcflow.scene.filtering import VolumeFilter, VolumeSource, filters, sources
from PCFlowSegmentationLib.panel import Panel
from PCFlowSegmentationLib.widgets import fill, offer_only

CHOOSE = "Choose…"
AXES, UNITS = [None, *sources.AXES], [None, *sources.CM_S_PER_UNIT]


class VolumeTab:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui = panel, panel.ui
        ui = panel.ui
        self._selectors = {
            sources.VECTORS: ui.vectorsSelector,
            sources.SEGMENTATION: ui.segmentationSelector,
            sources.SCALARS: ui.magnitudeSelector,
        }
        self._described: tuple[Node | None, VolumeFilter | None] = (None, None)
        fill(ui.axesBox, [CHOOSE, *sources.AXES.values()], 0)
        fill(ui.unitBox, [CHOOSE, *sources.CM_S_PER_UNIT], 0)
        # Selectors also change as nodes come and go, which is no time to draw.
        for selector in self._selectors.values():
            selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda _: panel.draw_soon())
        ui.segmentSelector.connect("currentSegmentChanged(QString)", lambda _: panel.draw_soon())
        for box in (ui.axesBox, ui.unitBox):
            panel.on(box, "activated(int)", lambda: None)

    @property
    def _vectors(self) -> Node | None:
        return self._ui.vectorsSelector.currentNode()

    @property
    def _segment(self) -> tuple[Node, str] | None:
        selector = self._ui.segmentSelector
        node, segment_id = selector.currentNode(), selector.currentSegmentID()
        return (node, segment_id) if node and segment_id in sources.segment_names(node) else None

    @property
    def chosen(self) -> VolumeFilter | None:
        if self._vectors is None or self._segment is None:
            return None
        return filters().of_segment(self._vectors, *self._segment)

    @property
    def browser(self) -> Node | None:
        return self._vectors and sources.browser_of(sources.sequence_or_self(self._vectors))

    @property
    def can_apply(self) -> bool:
        return self.hint() is None

    @property
    def is_applied(self) -> bool:
        """Whether the result rests on the choices in this tab."""
        source = self.chosen.source if self.chosen else None
        return source is not None and self._facts == self._facts_of(source)

    @property
    def _facts(self) -> tuple[Node | None, str | None, str | None]:
        ui = self._ui
        magnitude = ui.magnitudeSelector.currentNode()
        return magnitude, AXES[ui.axesBox.currentIndex], UNITS[ui.unitBox.currentIndex]

    def _show_facts(self, magnitude: Node | None, axes: str | None, unit: str | None) -> None:
        ui = self._ui
        ui.magnitudeSelector.setCurrentNode(magnitude)
        ui.axesBox.currentIndex, ui.unitBox.currentIndex = AXES.index(axes), UNITS.index(unit)

    @staticmethod
    def _facts_of(source: VolumeSource) -> tuple[Node | None, str | None, str | None]:
        return sources.shown_node(source.magnitude), source.axes, source.unit

    def select(self, one: VolumeFilter) -> None:
        if source := one.source:
            ui, segmentation = self._ui, sources.shown_node(source.segmentation)
            self._offer_nodes()
            ui.vectorsSelector.setCurrentNode(sources.shown_node(source.vectors))
            ui.segmentationSelector.setCurrentNode(segmentation)
            ui.segmentSelector.setCurrentNode(segmentation)
            ui.segmentSelector.setCurrentSegmentID(source.segment_id)

    def apply(self, settings: FilterSettings) -> None:
        magnitude, axes, unit = self._facts
        segmentation, segment_id = self._segment or (None, None)
        source = VolumeSource.of(
            self._vectors, segmentation, segment_id, unit=unit or "", axes=axes, magnitude=magnitude
        )
        filters().filter_volume(source, settings, self._panel.show_progress)

    def hint(self) -> str | None:
        if self._vectors is None:
            return "Load a vector volume, or a sequence of them, with File > Add Data."
        if self._segment is None:
            return "Mark the vessel's lumen as a segment in Segment Editor."
        if None in self._facts[1:]:
            return "Choose the volume's components and unit. Shear and arrows depend on both."
        return None

    def problems(self) -> list[str]:
        problems = list(filters().problems.values())
        if self.chosen and self.chosen.comparison.subject is None:
            problems.append("The volume or the segment has changed since. Press Apply again.")
        return problems

    def _offer_nodes(self) -> None:
        for node_class, selector in self._selectors.items():
            offer_only(selector, nodes := sources.foreign_nodes(node_class))
            if selector.currentNode() is None and nodes and not selector.noneEnabled:
                selector.setCurrentNode(nodes[0])

    def draw(self) -> None:
        self._offer_nodes()
        self._ui.segmentSelector.setCurrentNode(self._ui.segmentationSelector.currentNode())
        vectors, chosen = self._vectors, self.chosen
        if (vectors, chosen) != self._described:
            if chosen and (source := chosen.source):
                self._show_facts(*self._facts_of(source))
            elif vectors is not self._described[0]:  # what held for another volume may not here
                self._show_facts(None, vectors and sources.stated_axes(vectors), None)
            self._described = (vectors, chosen)
