"""What every PCFlow panel needs: its .ui file, messages, installs, the scan chooser and the cine.

The .ui file has a QLabel `message`, a QProgressBar `progress`, a QComboBox `scanBox`, and for the
cine a checkable `playButton`, a QSlider `frameSlider` and a QLabel `frameLabel`.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import qt
import slicer

from pcflow.scene import FlowScan, Listener, packages, workspace
from pcflow.values import PCFlowError

Widget = Any  # PythonQt's wrappers carry no types
# Translucent, so that they suit the light and the dark style alike.
HINT, ERROR = "rgba(60, 130, 220, 45)", "rgba(225, 60, 45, 70)"


class Panel:
    """Subclasses add `draw`, which shows the scene's state, and `hint`, the next step."""

    def __init__(self, ui_path: str) -> None:
        self.widget = slicer.util.loadUI(ui_path)
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.workspace = workspace()
        self.is_entered = False
        self._said: tuple[str, str] | None = None
        self._is_drawing = False
        self._is_stale = False
        self._listener = Listener(self._draw_soon, self._draw_frame, self.attempt)

        ui.message.textFormat = qt.Qt.PlainText
        ui.progress.hide()
        self.on(ui.scanBox, "activated(int)", self._choose_scan)
        self.on(ui.playButton, "clicked(bool)", self._play)
        ui.frameSlider.connect("valueChanged(int)", self._go_to_frame)

    def draw(self) -> None:
        raise NotImplementedError

    def hint(self) -> str:
        raise NotImplementedError

    @property
    def scan(self) -> FlowScan:
        """The scan that is shown."""
        if self.workspace.current is None:
            raise PCFlowError("No scan is open. Open one first.")
        return self.workspace.current

    def enter(self) -> None:
        if not self.is_entered:
            self.is_entered = True
            self.workspace.listeners.append(self._listener)
        self.redraw()

    def exit(self) -> None:
        if self.is_entered:
            self.is_entered = False
            self.workspace.listeners.remove(self._listener)

    def on(self, widget: Widget, signal: str, action: Callable[..., object]) -> None:
        """Attempt `action` on a user's signal, with as many of its arguments as it takes."""
        count = len(inspect.signature(action).parameters)

        def slot(*arguments: object) -> None:
            if not self._is_drawing:
                self.attempt(lambda: action(*arguments[:count]))

        widget.connect(signal, slot)

    def attempt(self, action: Callable[[], object]) -> None:
        """Run an action. A user's mistake is shown in the panel; a missing package is offered."""
        self._said = None
        try:
            self.with_packages(action)
        except (PCFlowError, OSError) as error:
            self.say(str(error), ERROR)
        except Exception:
            self.say("PCFlow met an error of its own. Slicer's error log has the details.", ERROR)
            raise
        finally:
            self.ui.progress.hide()
            self.redraw()

    @staticmethod
    def with_packages(action: Callable[[], object]) -> None:
        try:
            action()
        except ModuleNotFoundError as error:
            if not packages.can_mend(error):
                raise
            packages.install()
            action()

    def say(self, text: str, colour: str = HINT) -> None:
        """Show `text` in place of the hint, until the next action."""
        self._said = (text, colour)

    def show_progress(self, done: int, total: int) -> None:
        """A `progress` callback for pcflow. The bar goes when the attempt ends."""
        bar = self.ui.progress
        percent = 100 * done // max(total, 1)
        if bar.isHidden() or percent != bar.value:
            bar.value = percent
            bar.show()
            slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)

    def redraw(self) -> None:
        self._is_stale = False
        if not self.is_entered or self._is_drawing:
            return
        self._is_drawing = True
        try:
            scans, current = self.workspace.scans, self.workspace.current
            names = [flow_scan.name for flow_scan in scans]
            fill(self.ui.scanBox, names, scans.index(current) if current else -1)
            self.draw()
            problems = " ".join(self.workspace.problems.values())
            text, colour = self._said or ((problems, ERROR) if problems else (self.hint(), HINT))
            self.ui.message.text = text
            self.ui.message.styleSheet = f"background: {colour}; padding: 7px; border-radius: 4px"
        finally:
            self._is_drawing = False
        self._draw_frame()

    def _draw_soon(self) -> None:
        """Many changes in the scene make one redraw."""
        if not self._is_stale:
            self._is_stale = True
            qt.QTimer.singleShot(0, self._draw_if_stale)

    def _draw_if_stale(self) -> None:
        if self._is_stale:
            self._said = None  # it spoke of the scene as it was
            self.redraw()

    def _draw_frame(self) -> None:
        flow_scan, ui = self.workspace.current, self.ui
        if not self.is_entered or self._is_drawing or flow_scan is None:
            return
        self._is_drawing = True
        try:
            ui.frameSlider.maximum = flow_scan.scan.frame_count - 1
            ui.frameSlider.value = frame = flow_scan.frame
            ui.frameLabel.text = f"Frame {frame}, {flow_scan.scan.times_ms[frame]:.0f} ms"
            ui.playButton.checked = flow_scan.playing
            ui.playButton.text = "Pause" if flow_scan.playing else "Play"
        finally:
            self._is_drawing = False

    def _choose_scan(self, index: int) -> None:
        self.workspace.show(self.workspace.scans[index])

    def _play(self, playing: bool) -> None:
        self.scan.playing = playing

    def _go_to_frame(self, frame: int) -> None:
        if not self._is_drawing and self.workspace.current:
            self.scan.playing = False
            self.scan.frame = frame


@contextmanager
def busy() -> Iterator[None]:
    """A wait cursor. Unlike Slicer's own, it lets no event in while the scene is changing."""
    qt.QApplication.setOverrideCursor(qt.Qt.WaitCursor)
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


def confirm(question: str) -> bool:
    return bool(slicer.util.confirmYesNoDisplay(question, textFormat=qt.Qt.PlainText))


def fill(combo_box: Widget, texts: Sequence[str], current: int) -> None:
    if [combo_box.itemText(index) for index in range(combo_box.count)] != list(texts):
        combo_box.clear()
        combo_box.addItems(list(texts))
    combo_box.currentIndex = current


def fill_table(table: Widget, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Read-only text, with all but the first column to the right."""
    rows = list(rows)
    table.columnCount, table.rowCount = len(header), len(rows)
    table.setHorizontalHeaderLabels(list(header))
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
    table.horizontalHeader().minimumSectionSize = 36
    table.verticalHeader().hide()
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            # Items are reused: one may be in the middle of announcing a click.
            if (item := table.item(row, column)) is None:
                item = qt.QTableWidgetItem()
                item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
                table.setItem(row, column, item)
            item.setText(text)
            side = qt.Qt.AlignRight if column else qt.Qt.AlignLeft
            item.setTextAlignment(side | qt.Qt.AlignVCenter)


def typed_number(field: Widget, what: str) -> float | None:
    """The number in a line edit, with a decimal point or comma; None if it is empty."""
    text = field.text.strip()
    # "1,000" is a thousand in some countries and one in others.
    is_ambiguous = re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text)
    try:
        if not is_ambiguous:
            return float(text.replace(",", ".")) if text else None
    except ValueError:
        pass
    raise PCFlowError(f"{text!r} is not clear as {what}. Type a plain number, such as 150 or 1.5.")
