"""A user's hands: real Qt mouse and key events, on the panel and on the slice views."""

import numpy as np
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtTest import QTest

LEFT, RIGHT, NO_BUTTON = QtCore.Qt.LeftButton, QtCore.Qt.RightButton, QtCore.Qt.NoButton
NO_KEY, CONTROL = QtCore.Qt.NoModifier, QtCore.Qt.ControlModifier


def _settle():
    for _ in range(6):
        QtWidgets.QApplication.processEvents()


def reach(widget):
    """Open the tabs and sections that `widget` is in, and insist that it can be used."""
    ancestor = widget
    while (parent := ancestor.parentWidget()) is not None:
        if isinstance(parent.parentWidget(), QtWidgets.QTabWidget):
            parent.parentWidget().setCurrentWidget(ancestor)
        if getattr(parent, "collapsed", False):
            QTest.mouseClick(parent, LEFT, pos=QtCore.QPoint(8, 8))
        ancestor = parent
    _settle()
    assert widget.visible, f"{widget.name} is hidden"
    assert widget.enabled, f"{widget.name} is disabled"


def press(button):
    reach(button)
    QTest.mouseClick(button, LEFT, pos=QtCore.QPoint(8, button.height // 2))
    _settle()


def choose(combo_box, text):
    """Pick the entry that starts with `text`."""
    reach(combo_box)
    index = combo_box.findText(text, QtCore.Qt.MatchStartsWith)
    assert index >= 0, f"{text!r} is not offered"
    combo_box.setCurrentIndex(index)
    combo_box.activated.emit(index)
    _settle()


def type_into(field, text):
    reach(field)
    field.selectAll()
    QTest.keyClick(field, QtCore.Qt.Key_Delete)
    QTest.keyClicks(field, text)
    QTest.keyClick(field, QtCore.Qt.Key_Return)
    _settle()


def click_item(view, item):
    reach(view)
    QTest.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(item).center())
    _settle()


def _send(view, kind, position, button=NO_BUTTON, held=NO_BUTTON, keys=NO_KEY):
    point = QtCore.QPointF(*np.round(position))
    event = QtGui.QMouseEvent(kind, point, point, button, held, keys)
    QtWidgets.QApplication.sendEvent(view, event)


def hover(view, ras):
    _send(view, QtCore.QEvent.MouseMove, view.position_of(ras))


def click(view, ras, button=LEFT, keys=NO_KEY):
    """Click in a slice view where a point in RAS is drawn."""
    position = view.position_of(ras)
    hover(view, ras)
    _send(view, QtCore.QEvent.MouseButtonPress, position, button, button, keys)
    _send(view, QtCore.QEvent.MouseButtonRelease, position, button, keys=keys)
    _settle()


def drag(view, start_ras, end_ras):
    start, end = view.position_of(start_ras), view.position_of(end_ras)
    _send(view, QtCore.QEvent.MouseMove, start)
    _send(view, QtCore.QEvent.MouseButtonPress, start, LEFT, LEFT)
    for position in np.linspace(start, end, 4)[1:]:
        _send(view, QtCore.QEvent.MouseMove, position, held=LEFT)
    _send(view, QtCore.QEvent.MouseButtonRelease, end, LEFT)
    _settle()


def delete_at(view, ras):
    hover(view, ras)
    QTest.keyClick(view, QtCore.Qt.Key_Delete)
    _settle()


def keys(widget, sequence):
    """Press "Ctrl+Z", say, while `widget` has the focus."""
    widget.window().activateWindow()
    widget.setFocus()
    _settle()
    QTest.keySequence(widget, QtGui.QKeySequence(sequence))
    _settle()


def wheel(view, notches, keys=NO_KEY):
    """Positive is towards the user."""
    centre, turn = (
        QtCore.QPointF(view.rect.center()),
        QtCore.QPoint(0, -120 * int(np.sign(notches))),
    )
    phase = QtCore.Qt.NoScrollPhase
    for _ in range(abs(notches)):
        event = QtGui.QWheelEvent(
            centre, centre, QtCore.QPoint(), turn, NO_BUTTON, keys, phase, False
        )
        QtWidgets.QApplication.sendEvent(view, event)
    _settle()


def click_at(widget, x, y):
    QTest.mouseClick(widget, LEFT, pos=QtCore.QPoint(round(x), round(y)))
    _settle()
