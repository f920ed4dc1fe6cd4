"""The desktop's Python side: application, module loading, dialogs, pip and the DICOM hooks.

Every name here is one that Slicer 5.12 has, with the same arguments. Nothing else is offered,
so a module that strays from this set fails its tests.
"""

import functools
import importlib
import sys
import types
import unittest
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets

from Testing.host import core, pythonqt, widgets
from Testing.host.views import LayoutManager, TableView

ROOT = Path(__file__).parents[2]
PANEL_WIDTH = 440
WINDOW_SIZE = (1400, 860)
# In pixels, as measured on the desktop: what is round the panel with the Sequences toolbar on show.
BARS_HEIGHT, LOGO_HEIGHT, HELP_HEIGHT, DATA_PROBE_HEIGHT = 140, 25, 38, 140


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent
        self.moduleName = type(self).__name__

    def resourcePath(self, filename):
        return str(Path(self.parent.path).parent / "Resources" / filename)


class ScriptedLoadableModuleWidget:
    def __init__(self, parent=None):
        self.moduleName = type(self).__name__.removesuffix("Widget")
        self.parent = parent
        self.layout = parent.layout()

    def resourcePath(self, filename):
        return str(Path(slicer.util.modulePath(self.moduleName)).parent / "Resources" / filename)

    def setup(self):
        pass

    def cleanup(self):
        pass


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        super().__init__()
        self.moduleName = type(self).__name__.removesuffix("Logic")


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message, requestedDelay=None, msec=None):
        slicer.app.processEvents()


class ModuleWidget(QtWidgets.QWidget):
    isEntered = False


class ModulePanel(QtWidgets.QScrollArea):
    @property
    def helpAndAcknowledgmentVisible(self):
        return self.widget().layout().contentsMargins().top() > 0

    @helpAndAcknowledgmentVisible.setter
    def helpAndAcknowledgmentVisible(self, visible):
        self.widget().layout().setContentsMargins(0, HELP_HEIGHT * visible, 0, 0)


class DICOMLoadable:
    def __init__(self):
        self.files, self.name, self.tooltip, self.warning = [], "Unknown", "", ""
        self.selected, self.confidence = False, 0.5


class DICOMPlugin:
    def __init__(self):
        self.loadType = "Generic DICOM"


class SegmentEditor:
    """Its widget, as far as choosing what to paint on goes."""

    def __init__(self):
        self.editor = self

    def setSegmentationNode(self, node):
        self.segmentation = node

    def setCurrentSegmentID(self, segment_id):
        self.segment_id = segment_id

    def setSourceVolumeNode(self, volume):
        """It replaces the picture in each view that lacks this volume."""
        for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if volume.GetID() not in (view.GetBackgroundVolumeID(), view.GetForegroundVolumeID()):
                view.SetBackgroundVolumeID(volume.GetID())


class Dialogs:
    """File dialogs, questions and pip, which take their answers from `answers`, in order."""

    def __init__(self):
        self.answers = deque()
        self.asked = []
        self.opened_urls = []

    def ask(self, question):
        cursor = QtWidgets.QApplication.overrideCursor()
        assert not cursor or cursor.shape() != QtCore.Qt.WaitCursor, f"busy while asking {question}"
        self.asked.append(question)
        answer = self.answers.popleft()
        return answer() if callable(answer) else answer

    def choose_path(self, _parent, title, _folder="", _patterns=""):
        return str(self.ask(title))

    def confirm(self, text, **_message_box_properties):
        return self.ask(text)

    def pip_ensure(
        self, requirements, *, prompt_install=True, prompt_restart=True, requester=None,
        show_progress=True,
    ):  # fmt: skip
        if not self.ask(list(requirements)):
            raise RuntimeError("User declined package installation")


class Desktop:
    """The main window: the selected module's panel on the left, the views on the right."""

    def __init__(self):
        self.application = core.start()
        qt = pythonqt.install()
        self.dialogs = Dialogs()
        self.panels = {}
        self.selected = None
        self.toolbar = widgets.SequencesToolBar()
        self.segment_editor = SegmentEditor()
        self._start_up_slots = None  # a list only while Slicer is starting
        self._install_names(qt)

        self.layout_manager = LayoutManager(self.application)
        self._build_window()

        # The desktop's Sequences module drives playback from such a timer.
        self.playback = QtCore.QTimer(self.window)
        self.playback.timeout.connect(slicer.modules.sequences.logic().UpdateAllProxyNodes)
        self.playback.start(20)

    def _build_window(self):
        self.window = QtWidgets.QWidget()
        self.layout_menu = QtWidgets.QMenu(self.window, objectName="LayoutMenu")
        self.logo = QtWidgets.QLabel(objectName="LogoLabel")
        self.logo.setFixedHeight(LOGO_HEIGHT)
        self.data_probe = widgets.ctkCollapsibleButton()
        self.data_probe.setObjectName("DataProbeCollapsibleWidget")
        readings = QtWidgets.QWidget()
        readings.setFixedHeight(DATA_PROBE_HEIGHT - widgets.HEADER_HEIGHT)
        QtWidgets.QVBoxLayout(self.data_probe).addWidget(readings)
        self.data_probe.layout().setContentsMargins(0, 0, 0, 0)

        self.scroll_area = ModulePanel(widgetResizable=True, objectName="ModulePanel")
        self.scroll_area.setFixedWidth(PANEL_WIDTH)
        self.scroll_area.setWidget(QtWidgets.QWidget())
        self.stack = QtWidgets.QVBoxLayout(self.scroll_area.widget())
        self.stack.setContentsMargins(0, HELP_HEIGHT, 0, 0)
        self.stack.addStretch()

        grid = QtWidgets.QGridLayout(self.window)
        grid.setContentsMargins(0, BARS_HEIGHT, 0, 0)
        grid.setSpacing(0)
        for row, widget in enumerate((self.logo, self.scroll_area, self.data_probe)):
            grid.addWidget(widget, row, 0)
        grid.addWidget(self.layout_manager.viewport, 0, 1, 3, 1)
        grid.setColumnStretch(1, 1)
        grid.setRowStretch(1, 1)
        self.window.setFixedSize(*WINDOW_SIZE)
        self.window.show()
        self.window.activateWindow()

    def _install_names(self, qt):
        dialogs, sequences = self.dialogs, slicer.modules.sequences
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: self.application,
            layoutManager=lambda: self.layout_manager,
            processEvents=qt.QApplication.processEvents,
            connect=self._connect,
        )
        qt.QUiLoader = widgets.UiLoader
        sequences.toolBar = lambda: self.toolbar
        sequences.showSequenceBrowser = self.toolbar.setActiveBrowserNode
        sequences.updateAllVirtualOutputNodes = sequences.logic().UpdateAllProxyNodes
        slicer.util.selectedModule = lambda: self.selected
        slicer.util.mainWindow = lambda: self.window if self._start_up_slots is None else None
        slicer.util.selectModule = self.select
        slicer.util.getModuleWidget = self.panel
        slicer.util.getModuleLogic = lambda name: self.panel(name).logic
        slicer.util.confirmYesNoDisplay = dialogs.confirm
        qt.QFileDialog = SimpleNamespace(
            getExistingDirectory=dialogs.choose_path,
            getOpenFileName=dialogs.choose_path,
            getSaveFileName=dialogs.choose_path,
        )
        qt.QDesktopServices = SimpleNamespace(openUrl=dialogs.opened_urls.append)
        slicer.packaging = _module("slicer.packaging", pip_ensure=dialogs.pip_ensure)
        bases = [
            ScriptedLoadableModule,
            ScriptedLoadableModuleWidget,
            ScriptedLoadableModuleLogic,
            ScriptedLoadableModuleTest,
        ]
        _module("slicer.ScriptedLoadableModule", **{base.__name__: base for base in bases})
        _module("DICOMLib", DICOMPlugin=DICOMPlugin, DICOMLoadable=DICOMLoadable)

    def _connect(self, signal, slot):
        assert signal in ("startupCompleted()", "aboutToQuit()")
        if signal == "startupCompleted()" and self._start_up_slots is not None:
            self._start_up_slots.append(slot)

    def load(self, name, root=ROOT, *, dropped=False):
        """Load a module as Slicer does when it starts, or when the folder is `dropped` on it later.
        Returns its Python module.
        """
        folder = Path(root) / name
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        source = importlib.import_module(name)
        if not hasattr(slicer.modules, name.lower()):
            parent = SimpleNamespace(path=source.__file__)
            setattr(slicer.modules, name.lower(), parent)
            self._start_up_slots = None if dropped else []
            getattr(source, name)(parent)
            slots, self._start_up_slots = self._start_up_slots, None
            for slot in slots or ():
                slot()
            for other in parent.dependencies:
                if (Path(root) / other).is_dir():
                    self.load(other, root, dropped=dropped)
        return source

    def panel(self, name):
        """A module's widget, set up on first use."""
        if name == "SegmentEditor":
            return self.segment_editor
        if name not in self.panels:
            parent = ModuleWidget()
            QtWidgets.QVBoxLayout(parent).setContentsMargins(0, 0, 0, 0)
            self.stack.insertWidget(0, parent)
            parent.hide()
            self._set_up(name, parent)
        return self.panels[name]

    def _set_up(self, name, parent):
        self.panels[name] = getattr(self.load(name), f"{name}Widget")(parent)
        self.panels[name].setup()

    def reload(self, name):
        """The Reload button: a new widget in the old one's place, which nobody enters."""
        old = self.panels[name]
        old.layout.takeAt(0).widget().hide()
        old.cleanup()
        self._set_up(name, old.parent)
        self.settle()

    def select(self, name):
        """Switch module. Slicer's own modules have no panel here."""
        if name == self.selected:
            return
        if self.selected in self.panels:
            self.panels[self.selected].parent.isEntered = False
            self.panels[self.selected].exit()
            self.panels[self.selected].parent.hide()
        self.selected = name
        if (ROOT / name).is_dir():
            self.panel(name).parent.show()
            self.panel(name).parent.isEntered = True
            self.panel(name).enter()
        self.settle()

    def reset(self):
        """Close the scene and unload the panels, for the next test."""
        self.select("Welcome")
        for panel in self.panels.values():
            panel.cleanup()
            self.stack.removeWidget(panel.parent)
            panel.parent.deleteLater()
        self.panels.clear()
        QtWidgets.QApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        slicer.mrmlScene.Clear(False)
        self.window.setFixedSize(*WINDOW_SIZE)
        self.settle()
        for record in vars(self.dialogs).values():
            record.clear()

    def settle(self):
        """Run the event loop until what was put off has been done."""
        for _ in range(6):
            QtWidgets.QApplication.processEvents()

    def view(self, name):
        return self.layout_manager.views[name]

    def screenshot(self, path):
        for view in self.layout_manager.views.values():
            if isinstance(view, TableView):
                view.fill()
        self.settle()
        self.window.setProperty("renders", True)
        try:
            assert self.window.grab().save(str(path))
        finally:
            self.window.setProperty("renders", False)


def _module(name, **contents):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(contents)
    return module


@functools.cache
def start():
    return Desktop()
