"""Thin stand-ins for the ctk and qMRML widgets in the panels' forms."""

from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

HEADER_HEIGHT = 24


def _from_form(name, default):
    """A property that a .ui file may set."""

    def read(self):
        value = QtCore.QObject.property(self, name)
        return default if value is None else value

    return property(read, lambda self, value: self.setProperty(name, value))


def _row(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


def _named(widget, name):
    widget.setObjectName(name)
    return widget


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = QtCore.Signal(bool)
    text, collapsed = _from_form("text", ""), _from_form("collapsed", False)

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setContentsMargins(0, HEADER_HEIGHT, 0, 0)
        self.setMinimumHeight(HEADER_HEIGHT)

    def event(self, event):
        if event.type() == QtCore.QEvent.DynamicPropertyChange:
            self.setMinimumHeight(HEADER_HEIGHT if self.collapsed else 0)
            self.setMaximumHeight(HEADER_HEIGHT if self.collapsed else 10_000)
            self.contentsCollapsed.emit(self.collapsed)
        return super().event(event)

    def mousePressEvent(self, event):
        if event.position().y() < HEADER_HEIGHT:
            self.collapsed = not self.collapsed

    def paintEvent(self, _event):
        QtGui.QPainter(self).drawText(8, HEADER_HEIGHT - 7, self.text)


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """It reads the scene whenever it is asked, where the real one observes it."""

    SIGNALS = ("nodeActivated(vtkMRMLNode*)", "currentNodeChanged(vtkMRMLNode*)")
    nodeActivated, currentNodeChanged = QtCore.Signal(object), QtCore.Signal(object)
    nodeTypes, showHidden = _from_form("nodeTypes", ()), _from_form("showHidden", False)
    noneEnabled = _from_form("noneEnabled", False)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._current, self._nodes = None, None, []
        self._filter = SimpleNamespace(hiddenNodeIDs=())
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.activated.connect(self._activate)

    def setMRMLScene(self, scene):
        self._scene = scene

    def sortFilterProxyModel(self):
        return self._filter

    def _list(self):
        self._nodes = [None] * self.noneEnabled + [
            node
            for node in (self._scene.GetNodes() if self._scene else ())
            if node.GetClassName() in self.nodeTypes
            and (self.showHidden or not node.GetHideFromEditors())
            and node.GetID() not in self._filter.hiddenNodeIDs
        ]
        self.clear()
        self.addItems([node.GetName() if node else "None" for node in self._nodes])
        is_listed = self._current in self._nodes
        self._current = self._current if is_listed else None
        self.setCurrentIndex(self._nodes.index(self._current) if is_listed else -1)

    def nodeCount(self):
        self._list()
        return len(self._nodes) - self.noneEnabled

    def currentNode(self):
        self._list()
        return self._current

    def setCurrentNode(self, node):
        before, self._current = self._current, node
        if self.currentNode() is not before:
            self.currentNodeChanged.emit(self._current)

    def _activate(self, index):
        node = self._nodes[index]
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)


class qMRMLSegmentSelectorWidget(QtWidgets.QComboBox):
    currentSegmentChanged = QtCore.Signal(str)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._node, self._id = None, ""
        self.activated.connect(lambda index: self.setCurrentSegmentID(self.itemData(index)))

    def setMRMLScene(self, _scene):
        pass

    def setCurrentNode(self, node):
        self._node = node

    def currentNode(self):
        return self._node if self._node and self._node.GetScene() else None

    def currentSegmentID(self):
        segments = self.currentNode() and self._node.GetSegmentation()
        self.clear()
        for key in segments.GetSegmentIDs() if segments else ():
            self.addItem(segments.GetSegment(key).GetName(), key)
        self.setCurrentIndex(max(self.findData(self._id), 0))
        return self.itemData(self.currentIndex) or ""

    def setCurrentSegmentID(self, key):
        if key != self._id:
            self._id = key
            self.currentSegmentChanged.emit(key)


class _BrowserWidget(QtWidgets.QWidget):
    browser = None

    def setMRMLSequenceBrowserNode(self, browser):
        if self.browser:
            self.browser.RemoveObserver(self._tag)
        self.browser = browser
        self.setEnabled(browser is not None)
        if browser:
            self._tag = browser.AddObserver("ModifiedEvent", self._follow)
            self._follow()


class qMRMLSequenceBrowserPlayWidget(_BrowserWidget):
    def __init__(self, parent=None):
        super().__init__(parent)
        names = ("First", "Previous", "PlayPause", "Next", "Last", "Loop")
        buttons = {n: _named(QtWidgets.QToolButton(), f"pushButton_Vcr{n}") for n in names}
        _row(self, *buttons.values())
        self._play = buttons["PlayPause"]
        self._play.setCheckable(True)
        self._actions = {
            "PlayPause": lambda: self.browser.SetPlaybackActive(
                not self.browser.GetPlaybackActive()
            ),
            "Previous": lambda: self.browser.SelectNextItem(-1),
            "Next": lambda: self.browser.SelectNextItem(1),
        }
        for name, action in self._actions.items():
            buttons[name].clicked.connect(action)

    def setProperty(self, name, keys):
        action = self._actions[name.removesuffix("Shortcut").removesuffix("Frame")]
        QtGui.QShortcut(QtGui.QKeySequence(keys), self).activated.connect(action)

    def _follow(self, *_):
        self._play.setChecked(self.browser.GetPlaybackActive())


class qMRMLSequenceBrowserSeekWidget(_BrowserWidget):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider = QtWidgets.QSlider(QtCore.Qt.Horizontal)
        _row(self, _named(QtWidgets.QLabel("time"), "label_IndexName"), self._slider)
        self._slider.valueChanged.connect(lambda item: self.browser.SetSelectedItemNumber(item))

    def slider(self):
        return self._slider

    def _follow(self, *_):
        with QtCore.QSignalBlocker(self._slider):
            self._slider.setMaximum(self.browser.GetNumberOfItems() - 1)
            self._slider.setValue(self.browser.GetSelectedItemNumber())


class SequencesToolBar(QtWidgets.QWidget):
    """Like the real one, it keeps its browser until it is told otherwise or that one goes."""

    SIGNALS = ("activeBrowserNodeChanged(vtkMRMLNode*)",)
    activeBrowserNodeChanged = QtCore.Signal(object)
    _browser = None

    def activeBrowserNode(self):
        if not (self._browser and self._browser.GetScene()):
            self._browser = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
        return self._browser

    def setActiveBrowserNode(self, browser):
        if browser is not self.activeBrowserNode():
            self._browser = browser
            self.activeBrowserNodeChanged.emit(browser)


class UiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name.startswith("Q"):
            return super().createWidget(class_name, parent, name)
        return _named(globals()[class_name](parent), name)
