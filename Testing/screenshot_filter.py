"""Makes PCFlowFilter's screenshot in the test host: `python -m Testing.screenshot_filter`."""

import sys

from Testing.host import desktop, mouse

PATH = desktop.ROOT / "Resources" / "Screenshots" / "PCFlowFilter.png"


def main(path):
    window = desktop.start()
    window.select("PCFlowFilter")
    ui = window.panel("PCFlowFilter").panel.ui
    mouse.press(ui.demoButton)
    mouse.press(ui.applyButton)
    window.screenshot(path)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else PATH)
