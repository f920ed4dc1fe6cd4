"""In place of Slicer's DICOM browser and its database: examine, hold the contest, load."""

from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pydicom
import slicer

BEST_RIVAL = 1.05  # the confidence that Slicer's own plugins reach


def load(folder, series_numbers):
    """Import `folder`, pick these series and press Load. Returns the loadables that won."""
    headers = {
        path.as_posix(): pydicom.dcmread(path, stop_before_pixels=True)
        for path in sorted(Path(folder).iterdir())
    }
    series = defaultdict(list)
    for file, header in headers.items():
        series[header.SeriesInstanceUID].append(file)
    slicer.dicomDatabase = SimpleNamespace(
        fileValue=lambda file, tag: str(headers[file][int(tag.replace(",", ""), 16)].value),
        filesForSeries=lambda uid: tuple(series[uid]),
        seriesForStudy=lambda study: tuple(
            uid for uid, files in series.items() if headers[files[0]].StudyInstanceUID == study
        ),
    )
    picked = [
        files for files in series.values() if headers[files[0]].SeriesNumber in series_numbers
    ]
    winners = []
    for plugin_class in slicer.modules.dicomPlugins.values():
        plugin = plugin_class()
        for loadable in plugin.examineForImport(picked):
            if loadable.confidence > BEST_RIVAL:
                slicer.app.processEvents()  # as the browser's progress dialog does
                assert plugin.load(loadable)
                winners.append(loadable)
    return winners
