"""Scans from sequences that are already in the scene, and saved results opened for correction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from pcflow import outputs, reading
from pcflow.outputs import ScanReference, result_files
from pcflow.outputs.links import linked_sources
from pcflow.pipeline import Settings
from pcflow.scene import images, space, studies
from pcflow.scene.flow_scan import FlowScan
from pcflow.scene.nodes import Node
from pcflow.scene.state import ORIGINAL_VELOCITY
from pcflow.scene.workspaces import workspace
from pcflow.values import FloatArray, Identity, PCFlowError, Scan
from pcflow.values.privacy import Privacy

MS_PER_INDEX_UNIT = {"ms": 1.0, "s": 1000.0}
SAME_VOLUME_ML = 0.01


def demo_scan() -> Scan:
    from pcflow.simulation.demo import demo

    return demo().scan


def foreign_cines() -> list[Node]:
    """The volume sequences and many-slice volumes in the scene that are no flow scan's."""
    sequences = slicer.util.getNodesByClass("vtkMRMLSequenceNode")
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    cines = [node for node in sequences if node.GetDataNodeClassName() == "vtkMRMLScalarVolumeNode"]
    cines += [v for v in volumes if v.GetImageData() and v.GetImageData().GetDimensions()[2] > 1]
    scans = workspace().scans
    return [node for node in cines if not any(one.record.owns(node) for one in scans)]


def scan_from_nodes(magnitude: Node, phase: Node, patient_id: str = "", **facts: Any) -> Scan:
    """From two sequences of one slice, or two volumes whose third axis is time.

    `facts` are as for `pcflow.load`. Scans with one `patient_id` count as one study.
    """
    first_magnitude, magnitude_frames = _frames(magnitude)
    first_phase, phase_frames = _frames(phase)
    if not np.allclose(_ijk_to_ras(first_magnitude), _ijk_to_ras(first_phase), atol=0.05):
        raise PCFlowError(
            f"{magnitude.GetName()} and {phase.GetName()} lie in different places. "
            "Choose both from the same acquisition."
        )
    placement, spacing_mm = space.volume_geometry(first_phase)
    return reading.scan_from_arrays(
        magnitude_frames,
        phase_frames,
        spacing_mm=spacing_mm,
        placement=placement,
        identity=Identity(
            patient_id=patient_id.strip(), description=Privacy().text(phase.GetName())
        ),
        times_ms=_times_ms(phase),
        **facts,
    )


def _frames(cine: Node) -> tuple[Node, FloatArray]:
    if cine.IsA("vtkMRMLSequenceNode"):
        return cine.GetNthDataNode(0), images.read_sequence(cine)
    return cine, slicer.util.arrayFromVolume(cine)


def _ijk_to_ras(volume: Node) -> FloatArray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    in_plane: FloatArray = slicer.util.arrayFromVTKMatrix(matrix)[:3, [0, 1, 3]]
    return in_plane


def _times_ms(cine: Node) -> FloatArray | None:
    """A sequence's index values, if they are times. 0, 1, 2... are frame numbers in any unit."""
    if not cine.IsA("vtkMRMLSequenceNode") or cine.GetIndexType() != cine.NumericIndex:
        return None
    values = np.array([float(cine.GetNthIndexValue(i)) for i in range(cine.GetNumberOfDataNodes())])
    scale = MS_PER_INDEX_UNIT.get(cine.GetIndexUnit())
    return None if scale is None or np.allclose(np.diff(values), 1) else values * scale


class ImagesNotFoundError(PCFlowError):
    """Saved results hold no path, since folders are often named after patients."""


@dataclass(frozen=True)
class Reopened:
    """`differences` says where the numbers are not those that were saved, and `failures`
    why a scan of the study has none.
    """

    scans: list[FlowScan]
    differences: list[str]
    failures: list[str]


def open_results(
    folder: str | PathLike[str],
    source: str | PathLike[str] | None = None,
    *,
    search_source: bool = True,
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **facts: Any,
) -> Reopened:
    """Open what `analyze`, `batch` or the panel saved, with its images and settings.

    The images may be open already, in `folder` itself, where a batch found them, or at the same
    place under `source`; with `search_source`, anywhere under it. `settings` take the place of
    the saved ones, which only name a phantom or a shape model. `overwrite` lets the saved contours
    replace corrections made since.
    """
    folder = Path(folder).resolve()
    if sources := unanalysed_sources(folder):
        return _open_unanalysed(folder, sources, facts)
    record, saved = outputs.read_results(folder), outputs.read_contours(folder)
    try:
        facts_of_scans = [
            {name: one[name] for name in ("venc_cm_s", "rr_ms")} for one in record["scans"]
        ]
        choices = [one["settings"] for one in record["scans"]]
        inputs = studies.inputs_from(record["settings"])
        saved_ml = {(v["scan"], v["name"]): v["net_ml"] for v in record["vessels"].values()}
        failures = [
            f"{one['description'] or 'A scan'} gave no result, and is not opened: {one['reason']}"
            for one in record["failed_scans"]
        ]
    except (KeyError, TypeError) as error:
        raise PCFlowError(f"The results in {folder} are damaged. Save them again.") from error
    if len(saved) != len(choices):
        raise PCFlowError(f"The contours in {folder} are not those of its results. Open the scan.")

    finder = _Finder(filter(None, _places(folder, source, search_source)), progress, facts)
    scans = [finder.scan(one.scan, known) for one, known in zip(saved, facts_of_scans, strict=True)]
    if any(scan is None for scan in scans):
        raise ImagesNotFoundError(
            f"The images behind the results in {folder} were not found. "
            "Give the folder that was analysed."
        )
    differences: list[str] = []
    with workspace().changing():
        opened = [workspace().add(scan) for scan in filter(None, scans)]
        for flow_scan, contours, chosen in zip(opened, saved, choices, strict=True):
            wanted = settings or _settings(chosen, finder, differences)
            flow_scan.open_contours(contours, wanted, overwrite=overwrite)
            flow_scan.results_folder = folder
        studies.set_inputs(opened[0], inputs)
        workspace().show(opened[0])
    for (index, name), net_ml in saved_ml.items():
        vessel = opened[index].result.vessels.get(name)
        if vessel and abs(vessel.flow.net_ml - net_ml) > SAME_VOLUME_ML:
            differences.append(
                f"{name} was saved with {net_ml:.2f} ml and now has {vessel.flow.net_ml:.2f} ml."
            )
    return Reopened(opened, differences, failures)


def unanalysed_sources(folder: str | PathLike[str]) -> list[Path]:
    """The images of a study that a batch gave a folder but no results; else nothing."""
    return [] if Path(folder, result_files.FILE_NAME).exists() else linked_sources(folder)


def _open_unanalysed(folder: Path, sources: list[Path], facts: dict[str, Any]) -> Reopened:
    scans, failures = [], []
    for entry in reading.find_some(sources):
        try:
            scans.append(workspace().add(entry.load(**facts)))
            scans[-1].results_folder = folder
        except PCFlowError as error:
            failures.append(str(error))
    if not scans:
        raise PCFlowError(" ".join(failures))
    return Reopened(scans, [], failures)


def _places(
    folder: Path, source: str | PathLike[str] | None, search_source: bool
) -> Iterator[list[Path]]:
    yield [folder]
    yield linked_sources(folder)
    if source is not None:
        yield linked_sources(folder, source)
        if search_source:
            yield [Path(source)]


class _Finder:
    """Looks for scans in the scene, then in one place after another, reading each place once."""

    def __init__(
        self,
        places: Iterator[list[Path]],
        progress: Callable[[int, int], None] | None,
        facts: dict[str, Any],
    ) -> None:
        self._places, self._progress, self._facts = places, progress, facts
        self._entries: list[reading.ScanEntry] = []

    def scan(self, wanted: ScanReference, known: dict[str, float]) -> Scan | None:
        for flow_scan in workspace().scans:
            if wanted.difference(ScanReference.of(flow_scan.scan)) is None:
                return flow_scan.scan
        entries: Sequence[reading.ScanEntry] = self._entries
        while (scan := self._among(entries, wanted, known)) is None:
            if (place := next(self._places, None)) is None:
                return None
            entries = reading.find(place, progress=self._progress)
            self._entries += entries
        return scan

    def _among(
        self, entries: Sequence[reading.ScanEntry], wanted: ScanReference, known: dict[str, float]
    ) -> Scan | None:
        for entry in entries:
            is_like = (entry.identity.series_uid, entry.image_shape) == (
                wanted.series_uid,
                wanted.image_shape,
            )
            if is_like and not entry.problem:
                scan = self._load(entry, known)
                if wanted.difference(ScanReference.of(scan)) is None:
                    return scan
        return None

    def _load(self, entry: reading.ScanEntry, known: dict[str, float]) -> Scan:
        """State a saved fact only where the files lack it or differ: stating one is warned of."""
        facts = dict(self._facts)
        while True:
            try:
                scan = entry.load(**facts)
                needed = [name for name in known if getattr(scan, name) != known[name]]
            except reading.MissingFactError as error:
                needed = [name for name in error.facts if name in known]
                if not set(needed) - set(facts):
                    raise
            if not set(needed) - set(facts):
                return scan
            facts = {name: known[name] for name in needed} | facts


def _settings(chosen: dict[str, Any], finder: _Finder, notes: list[str]) -> Settings:
    changes = {
        name: chosen[name] for name in ("method", "correct_offset", "offset_order", "unwrap")
    }
    phantom = None
    if chosen["phantom"]:
        phantom = finder.scan(ScanReference.from_record(chosen["phantom"]), {})
        if phantom is None:
            notes.append("The phantom scan was not found: choose it under Corrections.")
    if chosen["shape_model"]:
        notes.append("These contours came from a shape model of your own, which is not loaded.")
    if chosen["velocity_label"] != ORIGINAL_VELOCITY:
        notes.append(f"The saved numbers are of the {chosen['velocity_label']} velocity.")
    return Settings(phantom=phantom, **changes)
