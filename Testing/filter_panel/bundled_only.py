"""Run as a program: the panel's default path, with only what Slicer 5.12 bundles."""

import sys
from pathlib import Path

from Testing.panel.bundled_only import hide_other_packages


def main(extension):
    hide_other_packages()
    # As on the desktop, where pcflow is not installed and this module may be read first.
    sys.path[:] = [path for path in sys.path if Path(path).name != "PCFlowSegmentation"]
    from Testing.host import desktop, mouse

    window = desktop.start()
    window.load("PCFlowFilter", root=extension)
    window.select("PCFlowFilter")
    ui = window.panel("PCFlowFilter").panel.ui
    mouse.press(ui.demoButton)
    mouse.press(ui.applyButton)
    assert ui.table.rowCount, ui.message.text
    assert window.dialogs.asked == []

    ours = [m for n, m in sys.modules.items() if m and n.lower().startswith("pcflow")]
    assert all(Path(module.__file__).is_relative_to(extension) for module in ours)


if __name__ == "__main__":
    main(*sys.argv[1:])
