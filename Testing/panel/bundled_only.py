"""Run as a program: the default path through the panel, with only what Slicer 5.12 bundles."""

import sys
from pathlib import Path

BUNDLED = {"numpy", "scipy", "pydicom", "PIL", "SimpleITK", "highdicom", "jpeg_ls", "_CharLS"}
BUNDLED |= {"vtk", "vtkmodules", "slicer", "slicer_core", "packaging", "typing_extensions"}
HOST = {"PySide6", "shiboken6", "Testing"}


def hide_other_packages():
    """Every other installed package then fails to import, and cannot be found."""
    from importlib.metadata import packages_distributions

    kept = BUNDLED | HOST | set(sys.stdlib_module_names) | {"pcflow"}
    for name in packages_distributions().keys() - kept - sys.modules.keys():
        sys.modules[name] = None


def main(extension, dicom_folder, out):
    hide_other_packages()
    from Testing.host import desktop, mouse

    window = desktop.start()
    window.load("PCFlowSegmentation", root=extension, dropped=True)
    from pcflow.scene import views

    assert window.layout_manager.logic.GetLayoutNode().IsLayoutDescription(views.LAYOUT_ID)
    from Testing.panel.user import User

    user = User(window)
    mouse.press(user.ui.demoButton)
    mouse.press(user.ui.findButton)
    assert "AAo" in user.cells(user.ui.vesselTable)
    user.open_folder(dicom_folder)
    user.mark("AAo")
    user.drag_inwards("AAo")
    mouse.press(user.ui.structuredBox)
    mouse.choose(user.ui.masksBox, "NIfTI")
    user.save(out)
    assert user.message.startswith("Saved"), user.message
    assert window.dialogs.asked == ["The folder with the scan", "Save into"]

    ours = [m for n, m in sys.modules.items() if m and n.lower().startswith("pcflow")]
    assert all(Path(module.__file__).is_relative_to(extension) for module in ours)


if __name__ == "__main__":
    main(*sys.argv[1:])
