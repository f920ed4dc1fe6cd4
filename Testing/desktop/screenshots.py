"""Takes the manual's screenshots in desktop Slicer: `python -m Testing.desktop.screenshots`."""

from Testing.desktop import launching

SIZE = (1600, 900)
FOLDER = launching.HERE.parents[1] / "Resources" / "Screenshots"


def _show_demo(module, button):
    import qt
    import slicer

    from Testing.desktop import driver

    qt.QSettings().setValue("Developer/DeveloperMode", "false")
    driver.resize(SIZE)
    slicer.util.selectModule(module)
    driver.wait()
    ui = slicer.util.getModuleWidget(module).panel.ui
    driver.click(ui.demoButton)
    driver.click(getattr(ui, button))


def PCFlowSegmentation(_folder):
    _show_demo("PCFlowSegmentation", "findButton")


def PCFlowFilter(_folder):
    _show_demo("PCFlowFilter", "applyButton")


if __name__ == "__main__":
    for folder in launching.MODULES:
        ran = launching.run(f"screenshots.{folder.name}", PCFLOW_SCREENSHOTS=str(FOLDER))
        assert ran.returncode == 0, ran.stdout
