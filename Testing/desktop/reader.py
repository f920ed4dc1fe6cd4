"""Scans on disk that lie as real ones do, and someone at the PCFlow Segmentation panel."""

import html
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer

import pcflow
from pcflow.scene import markups, views
from pcflow.simulation import chest_case, simulate
from pcflow.simulation.dicom import write_dicom
from Testing import shared_data
from Testing.desktop import driver
from Testing.scene.cases import AXES, PLACEMENT

MODULE_FOLDER = Path(pcflow.__file__).parents[1]


class Files:
    """DICOM files of a double-oblique slice, far from the origin, with a point in each vessel."""

    def __init__(self, folder, scan, clicks, **identity):
        self.folder, self.clicks = folder, clicks
        identity = replace(scan.identity, **{"patient_id": "P1", "description": "Flow", **identity})
        self.scan = replace(scan, placement=PLACEMENT, identity=identity)
        write_dicom(self.scan, folder)

    @classmethod
    def real(cls, folder, **identity):
        """The real cine, or a simulated one where the public data is not to hand."""
        if shared_data.data_folder() is None:
            return cls.simulated(folder, **identity)
        return cls(folder, shared_data.real_cine(), shared_data.REAL_CINE_CLICKS, **identity)

    @classmethod
    def simulated(cls, folder, case=None, **identity):
        usual = replace(chest_case(10), spacing_mm=(2.1, 1.5), interpolation=1.0, frame_count=20)
        simulation = simulate(case or usual)
        clicks = {n: t.contours.points.mean(axis=(0, 1)) for n, t in simulation.truth.items()}
        return cls(folder, simulation.scan, clicks, **identity)

    def _steps(self):
        """By DICOM's formula, and with none of pcflow's geometry."""
        return (AXES[:, :2] * self.scan.spacing_mm[::-1]).T

    def ras(self, pixels):
        return (PLACEMENT.origin_mm + np.asarray(pixels) @ self._steps()) * (-1, -1, 1)

    def pixels(self, ras):
        lps = np.multiply(ras, (-1, -1, 1)) - PLACEMENT.origin_mm
        return lps @ np.linalg.pinv(self._steps())

    def seed(self, name):
        return f"{name}={self.clicks[name][0]},{self.clicks[name][1]}"

    def analyze(self, out, *options):
        """By vessel, the command line's net volume."""
        words = ["analyze", self.folder, "--out", out, "--no-report", *options]
        paths = os.pathsep.join(filter(None, [str(MODULE_FOLDER), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": paths}
        command = [sys.executable, "-m", "pcflow", *words]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        vessels = json.loads((out / "results.json").read_bytes())["vessels"]
        return {name: vessel["net_ml"] for name, vessel in vessels.items()}

    def likeness(self, tag, image, colour=(1, 1, 1)):
        """The correlation, in the body, between an image and one mix of a view's colours."""
        view, mean = driver.view(tag), self.scan.magnitude.mean(axis=0)
        in_body = mean > 0.15 * np.quantile(mean, 0.97)
        positions = driver.position_of(view, self.ras(np.argwhere(in_body)[:, ::-1]))
        # The bottom and the right edge hold text.
        seen = ((positions >= 0) & (positions < (0.8 * view.width, 0.85 * view.height))).all(axis=1)
        x, y = np.round(positions[seen]).astype(int).T
        shown = driver.picture(view)[y, x] @ colour
        assert len(shown) > 50, "the scan is out of the view"
        return np.corrcoef(shown, image[in_body][seen])[0, 1] if shown.std() else 0

    def assert_on_show(self, frame):
        magnitude, velocity = self.scan.magnitude[frame], self.scan.velocity[frame]
        clipped = np.minimum(magnitude, np.quantile(magnitude, 0.97))
        assert self.likeness(views.LEFT, clipped) > 0.8, "the magnitude is not on show"
        red_less_blue = self.likeness(views.RIGHT, velocity, (1, 0, -1))
        assert abs(red_less_blue) > 0.7, "the velocity is not on show"


def run_headless(*words):
    executable = os.environ.get("PCFLOW_SLICER") or slicer.app.launcherExecutableFilePath
    script = MODULE_FOLDER / "Resources" / "Scripts" / "run.py"
    command = [executable, "--no-splash", "--no-main-window", "--python-script", script, *words]
    environment = slicer.util.startupEnvironment() | {"QT_QPA_PLATFORM": "offscreen"}
    environment.pop("DISPLAY", None)
    return subprocess.run(command, env=environment, capture_output=True, check=False)


class Reader:
    def __init__(self):
        slicer.util.selectModule("PCFlowSegmentation")
        driver.wait()
        self.panel = slicer.util.getModuleWidget("PCFlowSegmentation").panel
        self.ui = self.panel.ui

    @property
    def scan(self):
        return self.panel.scan

    @property
    def volumes(self):
        return {name: vessel.flow.net_ml for name, vessel in self.scan.result.vessels.items()}

    def open_folder(self, files):
        with driver.choosing(files.folder):
            driver.click(self.ui.folderButton)
        return files

    def open_other(self, text, *paths):
        (action,) = [a for a in self.panel.opening.menu.actions() if a.text.startswith(text)]
        with driver.choosing(*paths):
            action.trigger()

    def arm(self, name):
        driver.click(self.panel.vessels.name_buttons[name])

    def mark(self, files, name, tag=views.LEFT):
        """Returns the pixel that was hit."""
        self.arm(name)
        view = driver.view(tag)
        position = driver.position_of(view, files.ras(files.clicks[name]))
        hit = files.pixels(driver.ras_at(view, position))
        driver.click(view, position)
        assert name in self.volumes, self.ui.message.text
        return hit

    def handles(self, tag=views.LEFT):
        """Where those of the selected vessel are on the screen."""
        curve = self.scan.nodes(self.scan.selected).curve
        return driver.position_of(driver.view(tag), markups.control_points(curve))

    def drag_inwards(self, share=0.3):
        handles = self.handles()
        target = handles[0] + share * (handles.mean(axis=0) - handles[0])
        driver.drag(driver.view(views.LEFT), handles[0], target)

    def assert_all_in_sight(self):
        ui, table = self.ui, self.ui.vesselTable
        labels = [label for label in self.panel.warnings.labels if not label.isHidden()]
        for warning in self.scan.result.warnings:
            assert any(html.escape(warning.message) in label.text for label in labels)
        for widget in (table, ui.undoButton, ui.deleteButton, *labels):
            assert driver.is_in_sight(widget), f"{widget.name or widget.text} is out of sight"
        assert all(label.height >= label.heightForWidth(label.width) for label in labels)
        last = table.visualRect(table.model().index(table.rowCount - 1, table.columnCount - 1))
        assert table.viewport().rect.contains(last), "the table is cut off"
        assert table.columnWidth(0) >= table.sizeHintForColumn(0), "names are cut off"
