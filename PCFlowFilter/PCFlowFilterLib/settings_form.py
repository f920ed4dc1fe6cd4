"""The fields that choose a filter."""

import math

from pcflow.filtering import DEFAULT_METHOD, METHODS
from pcflow.filtering.field import WINDOWS
from pcflow.filtering.inputs import MAX_DILATION_PIXELS
from pcflow.pipeline.filtering import FilterSettings
from pcflow.scene.filtering.subject import OPTIONS
from pcflow.values import PCFlowError
from PCFlowSegmentationLib.panel import Panel
from PCFlowSegmentationLib.widgets import fill, typed_number

ABOUT = {
    "adaptive": "keeps jets and vortices",
    "favmf": "fuzzy adaptive vector median",
    "vmf": "vector median",
    "walker": "zeroes components that scatter",
    "gaussian": "blurs flow and noise alike",
}
NORMS = {1.0: "1: sum of differences", 2.0: "2: Euclidean", math.inf: "Largest difference"}


class SettingsForm:
    def __init__(self, panel: Panel) -> None:
        self._ui = ui = panel.ui
        self._norms = dict(NORMS)
        ui.dilateBox.maximum = MAX_DILATION_PIXELS
        self.show(FilterSettings())
        for box in (ui.methodBox, ui.windowBox, ui.normBox):
            panel.on(box, "activated(int)", lambda: None)
        panel.on(ui.dilateBox, "valueChanged(int)", lambda: None)
        panel.on(ui.viscosityField, "textEdited(QString)", lambda: None)

    def show(self, settings: FilterSettings) -> None:
        ui = self._ui
        methods = [
            f"{name}{' (default)' * (name == DEFAULT_METHOD)}: {ABOUT.get(name, '')}".strip(": ")
            for name in METHODS
        ]
        fill(ui.methodBox, methods, list(METHODS).index(settings.method))
        windows = list(WINDOWS)
        fill(ui.windowBox, [f"{w} pixels" for w in windows], windows.index(settings.window))
        self._norms.setdefault(settings.norm, f"{settings.norm:g}")  # set from the console
        fill(ui.normBox, list(self._norms.values()), list(self._norms).index(settings.norm))
        ui.dilateBox.value = int(settings.dilate_pixels)
        ui.viscosityField.text = str(float(settings.viscosity_mpa_s))

    def read(self) -> FilterSettings:
        ui = self._ui
        if (viscosity_mpa_s := typed_number(ui.viscosityField, "a viscosity")) is None:
            usual = FilterSettings().viscosity_mpa_s
            raise PCFlowError(f"Type the viscosity. Blood has about {usual:g} mPa s.")
        return FilterSettings(
            method=list(METHODS)[ui.methodBox.currentIndex],
            window=list(WINDOWS)[ui.windowBox.currentIndex],
            norm=list(self._norms)[ui.normBox.currentIndex],
            dilate_pixels=ui.dilateBox.value,
            viscosity_mpa_s=viscosity_mpa_s,
        )

    def holds(self, settings: FilterSettings | None) -> bool:
        try:
            return self.read() == settings
        except PCFlowError:
            return False

    def draw(self) -> None:
        ui = self._ui
        options = OPTIONS.get(list(METHODS)[ui.methodBox.currentIndex], ())
        ui.windowBox.enabled = ui.windowLabel.enabled = "window" in options
        ui.normBox.enabled = ui.normLabel.enabled = "norm" in options
