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

from Testing.host import core, pythonqt
from Testing.host.views import TableView, Viewport

ROOT = Path(__file__).parents[2]
PANEL_WIDTH = 440
EDITOR_NODE = "vtkMRMLSegmentEditorNode"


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


class DICOMLoadable:
    def __init__(self):
        self.files, self.name, self.tooltip, self.warning = [], "Unknown", "", ""
        self.selected, self.confidence = False, 0.5


class DICOMPlugin:
    def __init__(self):
        self.loadType = "Generic DICOM"


class Dialogs:
    """File dialogs, questions and pip, which take their answers from `answers`, in order."""

    def __init__(self):
        self.answers = deque()
        self.asked = []
        self.opened_urls = []

    def ask(self, question):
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
        self.toolbar_browser = None
        self._start_up_slots = None  # a list only while Slicer is starting
        self._install_names(qt)

        self.window = QtWidgets.QWidget()
        self.stack = QtWidgets.QStackedWidget()
        self.stack.setFixedWidth(PANEL_WIDTH)
        self.viewport = Viewport(self.application)
        layout = QtWidgets.QHBoxLayout(self.window)
        layout.addWidget(self.stack)
        layout.addWidget(self.viewport, 1)
        self.window.setFixedSize(1400, 860)
        self.window.show()

        # The desktop's Sequences module drives playback from such a timer.
        self.playback = QtCore.QTimer(self.window)
        self.playback.timeout.connect(slicer.modules.sequences.logic().UpdateAllProxyNodes)
        self.playback.start(20)

    def _install_names(self, qt):
        dialogs = self.dialogs
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: self.application,
            processEvents=qt.QApplication.processEvents,
            connect=self._connect,
        )
        slicer.modules.sequences.showSequenceBrowser = functools.partial(
            setattr, self, "toolbar_browser"
        )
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
        assert signal == "startupCompleted()"
        if self._start_up_slots is not None:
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
        if name not in self.panels:
            parent = ModuleWidget()
            QtWidgets.QVBoxLayout(parent).setContentsMargins(0, 0, 0, 0)
            self.stack.addWidget(parent)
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
        self.selected = name
        if name == "SegmentEditor" and not slicer.mrmlScene.GetFirstNodeByClass(EDITOR_NODE):
            editor = getattr(slicer, EDITOR_NODE)()  # all that is used of that module
            editor.SetSingletonTag(name)
            slicer.mrmlScene.AddNode(editor)
        if (ROOT / name).is_dir():
            self.stack.setCurrentWidget(self.panel(name).parent)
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
        for record in vars(self.dialogs).values():
            record.clear()

    def settle(self):
        """Run the event loop until what was put off has been done."""
        for _ in range(3):
            QtWidgets.QApplication.processEvents()

    def view(self, name):
        return self.viewport.view(name)

    def screenshot(self, path):
        for view in self.viewport.views.values():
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
