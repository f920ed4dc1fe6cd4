"""Slicer's real scene and module logics, started as the desktop starts them."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import slicer
import slicer.util
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_OBJECT, vtkCollection

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}


@functools.cache
def start():
    """Set `slicer.mrmlScene` and `slicer.modules`, once. Returns the application logic."""
    folder = tempfile.mkdtemp(prefix="slicer-host-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(folder)
    manager = slicer.vtkDataIOManager()
    manager.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(manager)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)

    application = slicer.vtkSlicerApplicationLogic()
    application.SetTemporaryPath(folder)
    application.SetHomeDirectory(folder)
    application.SetShareDirectory("share")
    Path(folder, "share", "ColorFiles").mkdir(parents=True)
    application.SetMRMLScene(scene)
    application.SetSliceLogics(vtkCollection())
    application.SetViewLogics(vtkCollection())

    slicer.modules = SimpleNamespace(_kept=(cache, manager))
    for name, logic_class in LOGICS.items():
        logic = getattr(slicer, logic_class)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    # On the desktop, the Qt side of the subject hierarchy does these.
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_hierarchy_item)
    scene.AddObserver(scene.EndCloseEvent, _resolve_hierarchy)
    scene.AddObserver(scene.EndImportEvent, _resolve_hierarchy, 10.0)
    _resolve_hierarchy(scene)
    return application


def _resolve_hierarchy(scene, _event=None):
    slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)


@calldata_type(VTK_OBJECT)
def _remove_hierarchy_item(scene, _event, node):
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        hierarchy = scene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)


def save_scene(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))


def load_scene(path, *, clear=True):
    """As File > Add Data does: `clear=False` adds to what is open."""
    assert slicer.mrmlScene.ReadFromMRB(str(path), clear)
