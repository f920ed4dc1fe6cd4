"""The Vessels tab: adding, naming and correcting vessels, and their warnings."""

from functools import partial

import qt
import slicer

from pcflow.outputs import columns
from pcflow.scene import ORIGINAL_VELOCITY, Node, charts, labelmaps
from pcflow.values.anatomy import USUAL_NAMES
from PCFlowSegmentationLib.panel import ERROR, Panel, Widget, busy, fill, fill_table
from PCFlowSegmentationLib.placing import TOOLS, Placing

OTHER = "Other"
IN_WORDS = {
    "AAo": "the ascending aorta",
    "DAo": "the descending aorta",
    "MPA": "the main pulmonary artery",
    "LPA": "the left pulmonary artery",
    "RPA": "the right pulmonary artery",
    "SVC": "the superior vena cava",
    "IVC": "the inferior vena cava",
    OTHER: "a vessel",
}
COLUMNS = (columns.NET, columns.FRACTION, columns.PEAK)


class Vessels:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui = panel, panel.ui
        self.placing = Placing(self._marked)
        self._wanted = OTHER
        self._selected: str | None = None
        self.name_buttons: dict[str, Widget] = {}
        ui, on = panel.ui, panel.on

        for name in (*USUAL_NAMES, OTHER):
            button = self.name_buttons[name] = qt.QToolButton()
            button.text, button.checkable = name, True
            button.toolTip = f"Mark {IN_WORDS[name]}"
            button.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
            ui.nameButtons.layout().addWidget(button)
            on(button, "clicked(bool)", partial(self._choose_name, name))
        fill(ui.toolBox, [tool.label for tool in TOOLS], 0)
        fill(ui.nameBox, USUAL_NAMES, -1)

        on(ui.toolBox, "activated(int)", self._start_placing)
        on(ui.findButton, "clicked()", self._find)
        on(ui.vesselTable, "cellClicked(int,int)", self._select)
        ui.nameBox.connect("activated(int)", lambda _index: self._rename())
        ui.nameBox.lineEdit().connect("returnPressed()", self._rename)
        on(ui.flipButton, "clicked()", lambda: panel.scan.flip(self._name))
        on(ui.deleteButton, "clicked()", lambda: panel.scan.delete(self._name))
        on(ui.paintButton, "clicked()", self._paint)
        on(ui.undoButton, "clicked()", lambda: panel.scan.undo())
        on(ui.redoButton, "clicked()", lambda: panel.scan.redo())
        on(ui.followBox, "clicked(bool)", lambda on: setattr(panel.scan, "neighbours_follow", on))
        on(ui.warningList, "itemClicked(QListWidgetItem*)", self._jump_to_warning)

    @property
    def _name(self) -> str:
        return self._selected or ""

    def invite_click(self) -> None:
        """On a scan with no vessels yet, the first click needs no button."""
        if not self._panel.scan.result.vessels:
            self._choose_name(OTHER, True)

    def _choose_name(self, name: str, checked: bool) -> None:
        self._wanted = name
        if checked:
            self._start_placing()
        else:
            self.placing.cancel()

    def _start_placing(self) -> None:
        self._panel.scan.playing = False
        self.placing.start(self._panel.scan, TOOLS[self._ui.toolBox.currentIndex])

    def _marked(self, markup: Node | None) -> None:
        name = None if self._wanted == OTHER else self._wanted
        self._wanted = OTHER

        def add() -> None:
            if markup is not None:
                with busy():
                    self._selected = self._panel.scan.add_vessel(name, markup)

        self._panel.attempt(add)

    def _find(self) -> None:
        self.placing.cancel()
        with busy():
            names = self._panel.scan.find_vessels()
        if not names:
            self._panel.say("No further vessel was found. Press a name, then click inside one.")

    def _select(self, row: int) -> None:
        self._selected = list(self._panel.scan.result.vessels)[row]

    def _rename(self) -> None:
        """Enter may send both signals, and the second must not wipe the first one's message."""
        name = self._ui.nameBox.currentText

        def rename() -> None:
            self._selected = self._panel.scan.rename(self._name, name)

        if name != self._selected:
            self._panel.attempt(rename)

    def _paint(self) -> None:
        flow_scan = self._panel.scan
        flow_scan.playing = False
        flow_scan.display.handles_visible = False
        flow_scan.display.draw_frame()
        slicer.util.selectModule("SegmentEditor")
        slicer.modules.sequences.showSequenceBrowser(flow_scan.display.browser)  # to change frame
        editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        editor.SetAndObserveSegmentationNode(flow_scan.nodes(self._name).segmentation)
        editor.SetAndObserveSourceVolumeNode(flow_scan.display.magnitude_volume())
        editor.SetSelectedSegmentID(labelmaps.SEGMENT_ID)

    def _jump_to_warning(self) -> None:
        """To the warning's next frame, so that clicking again goes through them all."""
        flow_scan = self._panel.scan
        warning = flow_scan.result.warnings[self._ui.warningList.currentRow]
        self._selected = warning.vessel or self._selected
        if frames := sorted(warning.frames):
            flow_scan.playing = False
            flow_scan.frame = next((f for f in frames if f > flow_scan.frame), frames[0])

    def hint(self) -> str:
        if self.placing.is_active:
            instruction = TOOLS[self._ui.toolBox.currentIndex].instruction
            hint = instruction.format(IN_WORDS[self._wanted])
            is_first = self._wanted == OTHER and not self._panel.scan.result.vessels
            return f"{hint} Or press Find vessels." if is_first else hint
        if not self._panel.scan.result.vessels:
            return "Press a vessel's name and click inside it, or press Find vessels."
        return "Press Play to check the contours. Where one is off the wall, drag its dots."

    def draw(self) -> None:
        ui, flow_scan = self._ui, self._panel.scan
        for name, button in self.name_buttons.items():
            button.checked = self.placing.is_active and name == self._wanted
        names = list(flow_scan.result.vessels)
        self._selected, flow_scan.last_dragged = flow_scan.last_dragged or self._selected, None
        if self._selected not in names:
            self._selected = names[0] if names else None

        self._draw_table()
        ui.selectedFrame.enabled = self._selected is not None
        ui.nameBox.currentIndex = ui.nameBox.findText(self._name)
        ui.nameBox.setEditText(self._name)
        ui.undoButton.enabled, ui.redoButton.enabled = flow_scan.can_undo, flow_scan.can_redo
        ui.followBox.checked = flow_scan.neighbours_follow
        velocity = flow_scan.settings.velocity_label
        ui.velocityNote.visible = velocity != ORIGINAL_VELOCITY
        ui.velocityNote.text = f"These numbers are of the {velocity} velocity, not the original."
        ui.velocityNote.styleSheet = f"background: {ERROR}; padding: 4px"

        warnings = [str(warning) for warning in flow_scan.result.warnings]
        shown = [ui.warningList.item(row).text() for row in range(ui.warningList.count)]
        if shown != warnings:
            ui.warningList.clear()
            ui.warningList.addItems(warnings)
        ui.warningLabel.text = (
            "Warnings (click one to see its frames)" if warnings else "No warnings"
        )

    def _draw_table(self) -> None:
        flow_scan, table = self._panel.scan, self._ui.vesselTable
        vessels = flow_scan.result.vessels
        header = ["Vessel", *(f"{c.label}\n{c.unit}" for c in COLUMNS), "Corrected\nframes"]
        rows = [
            [
                f"{name} (flipped)" if vessel.flipped else name,
                *(charts.cell_text(column, vessel) for column in COLUMNS),
                str(len(vessel.contours.edited)),
            ]
            for name, vessel in vessels.items()
        ]
        fill_table(table, header, rows)
        for row, name in enumerate(vessels):
            colour = qt.QColor(*(round(255 * channel) for channel in flow_scan.colour(name)))
            table.item(row, 0).setData(qt.Qt.DecorationRole, colour)
            if name == self._selected:
                table.selectRow(row)
