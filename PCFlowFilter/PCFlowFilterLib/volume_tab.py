"""The Vector volume tab: any vector volume in the scene, and a segment."""

from collections.abc import Mapping
from typing import Any

from pcflow.pipeline.filtering import FilterSettings
from pcflow.scene import Node
from pcflow.scene.filtering import VolumeFilter, VolumeSource, filters, sources
from PCFlowSegmentationLib.panel import Panel, Widget, fill

CHOOSE = "Choose…"


class Choice:
    """A combo box that keeps its value while the entries round it come and go."""

    def __init__(self, panel: Panel, box: Widget) -> None:
        self._box = box
        self._values: list[Any] = []
        self.value: Any = None
        panel.on(box, "activated(int)", self._choose)

    def _choose(self, index: int) -> None:
        self.value = self._values[index]

    def offer(self, texts: Mapping[Any, str]) -> None:
        """By value. The first entry takes the place of one that has gone."""
        self._values = list(texts)
        if self.value not in texts:
            self.value = next(iter(texts), None)
        fill(self._box, list(texts.values()), self._values.index(self.value) if texts else -1)


def _named(node_class: str) -> dict[Node, str]:
    return {node: node.GetName() for node in sources.foreign_nodes(node_class)}


class VolumeTab:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui = panel, panel.ui
        ui = panel.ui
        self._vectors, self._magnitude, self._segment, self._axes, self._unit = (
            Choice(panel, box)
            for box in (ui.vectorsBox, ui.magnitudeBox, ui.segmentBox, ui.axesBox, ui.unitBox)
        )
        self._described: tuple[Node | None, VolumeFilter | None] = (None, None)
        panel.on(ui.volumeSlider, "valueChanged(int)", self._go_to_frame)

    @property
    def chosen(self) -> VolumeFilter | None:
        if self._vectors.value is None or self._segment.value is None:
            return None
        return filters().of_segment(self._vectors.value, *self._segment.value)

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
        return self._magnitude.value, self._axes.value, self._unit.value

    @staticmethod
    def _facts_of(source: VolumeSource) -> tuple[Node | None, str | None, str | None]:
        return sources.shown_node(source.magnitude), source.axes, source.unit

    def select(self, one: VolumeFilter) -> None:
        if source := one.source:
            self._vectors.value = sources.shown_node(source.vectors)
            self._segment.value = (sources.shown_node(source.segmentation), source.segment_id)

    def apply(self, settings: FilterSettings) -> None:
        source = VolumeSource.of(
            self._vectors.value,
            *self._segment.value,
            unit=self._unit.value,
            axes=self._axes.value,
            magnitude=self._magnitude.value,
        )
        filters().filter_volume(source, settings, self._panel.show_progress)

    def hint(self) -> str | None:
        if self._vectors.value is None:
            return "Load a vector volume, or a sequence of them, with File > Add Data."
        if self._segment.value is None:
            return "Mark the vessel's lumen as a segment in Segment Editor."
        if self._axes.value is None or self._unit.value is None:
            return "Choose the volume's components and unit. Shear and arrows depend on both."
        return None

    def problems(self) -> list[str]:
        problems = list(filters().problems.values())
        if self.chosen and self.chosen.comparison.subject is None:
            problems.append("The volume or the segment has changed since. Press Apply again.")
        return problems

    def draw(self) -> None:
        self._vectors.offer(_named(sources.VECTORS))
        self._segment.offer(
            {
                (node, key): f"{name} ({node.GetName()})"
                for node in sources.foreign_nodes(sources.SEGMENTATION)
                for key, name in sources.segment_names(node).items()
            }
        )
        vectors, chosen = self._vectors.value, self.chosen
        if (vectors, chosen) != self._described:
            if chosen and (source := chosen.source):
                self._magnitude.value, self._axes.value, self._unit.value = self._facts_of(source)
            elif vectors is not self._described[0]:  # what held for another volume may not here
                self._magnitude.value = self._unit.value = None
                self._axes.value = vectors and sources.stated_axes(vectors)
            self._described = (vectors, chosen)
        self._magnitude.offer({None: "None", **_named(sources.SCALARS)})
        self._axes.offer({None: CHOOSE, **sources.AXES})
        self._unit.offer({None: CHOOSE} | {unit: unit for unit in sources.CM_S_PER_UNIT})

        browser, ui = chosen and chosen.browser, self._ui
        ui.volumeSlider.visible = ui.volumeFrameLabel.visible = browser is not None
        if browser:
            ui.volumeSlider.maximum = browser.GetNumberOfItems() - 1
            ui.volumeSlider.value = frame = max(browser.GetSelectedItemNumber(), 0)
            ui.volumeFrameLabel.text = f"Frame {frame}"

    def _go_to_frame(self, frame: int) -> None:
        if self.chosen and (browser := self.chosen.browser):
            browser.SetSelectedItemNumber(frame)
