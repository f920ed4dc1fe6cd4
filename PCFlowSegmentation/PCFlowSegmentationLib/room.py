"""Room for a panel on a small screen, borrowed from what Slicer shows round it."""

import qt
import slicer

from PCFlowSegmentationLib.widgets import Widget

# In the order in which they give way: the widget, its property, the value that frees room, and
# whether it is lent only for the part of the panel that must be seen.
LOANS = (
    ("DataProbeCollapsibleWidget", "collapsed", True, False),
    ("LogoLabel", "visible", False, False),
    ("ModulePanel", "helpAndAcknowledgmentVisible", False, True),
    ("DataProbeCollapsibleWidget", "visible", False, True),
)
DEEPEST_NESTING = 10


class Room:
    """Each loan is taken once: a user who opens the Data Probe again keeps it."""

    def __init__(self, widget: Widget, first_optional: Widget) -> None:
        """All that is above `first_optional` must be seen without scrolling."""
        self._widget, self._first_optional = widget, first_optional
        self._taken: list[tuple[Widget, str, object]] = []
        self._timer = qt.QTimer(widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._borrow_if_short)

    def _scroll_area(self) -> Widget:
        ancestor = self._widget
        while ancestor and not ancestor.inherits("QScrollArea"):
            ancestor = ancestor.parentWidget()
        return ancestor

    def make(self) -> None:
        self._timer.start(0)

    def _borrow_if_short(self) -> None:
        if len(self._taken) == len(LOANS) or not self._widget.visible:
            return
        if (area := self._scroll_area()) is None:
            return
        _lay_out()
        name, attribute, value, is_last_resort = LOANS[len(self._taken)]
        end = self._first_optional if is_last_resort else self._widget
        corner = qt.QPoint(0, 0 if is_last_resort else end.height)
        if end.visible and end.mapTo(area.widget(), corner).y() > area.viewport().height:
            lender = slicer.util.findChild(slicer.util.mainWindow(), name)
            self._taken.append((lender, attribute, getattr(lender, attribute)))
            setattr(lender, attribute, value)
            self.make()

    def give_back(self) -> None:
        self._timer.stop()
        while self._taken:
            setattr(*self._taken.pop())

    def scroll_to(self, section: Widget) -> None:
        """Bring a section that has just been opened into sight."""
        if area := self._scroll_area():
            _lay_out()
            area.ensureWidgetVisible(section, 0, 0)


def _lay_out() -> None:
    """Qt passes a change of size up by one level of widgets at a time."""
    for _ in range(DEEPEST_NESTING):
        qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.LayoutRequest)
