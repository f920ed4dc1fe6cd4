"""Makes the README's screenshot from the demo, in the test host: `python -m Testing.screenshot`."""

import sys

from Testing.host import desktop, mouse

PATH = desktop.ROOT / "Resources" / "Screenshots" / "PCFlowSegmentation.png"


def main(path):
    window = desktop.start()
    window.select("PCFlowSegmentation")
    ui = window.panel("PCFlowSegmentation").panel.ui
    mouse.press(ui.demoButton)
    mouse.press(ui.findButton)
    window.screenshot(path)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else PATH)
