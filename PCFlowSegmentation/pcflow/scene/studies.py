"""The scans in the scene that belong to one examination, their quantities and their files."""

from collections import Counter
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from pcflow import outputs
from pcflow.outputs import contour_files, result_files
from pcflow.outputs.saving import saved_contours
from pcflow.pipeline.study import Study, StudyInputs, combine
from pcflow.scene.flow_scan import FlowScan
from pcflow.scene.workspaces import workspace
from pcflow.values import PCFlowError
from pcflow.values.anatomy import is_neutral_name


def scans_of(flow_scan: FlowScan) -> list[FlowScan]:
    """Those with its patient and study. A scan that names neither stands alone."""

    def key(member: FlowScan) -> tuple[str, str]:
        return member.scan.identity.patient_id, member.scan.identity.study_uid

    if not any(key(flow_scan)):
        return [flow_scan]
    return [member for member in workspace().scans if key(member) == key(flow_scan)]


def inputs_of(flow_scan: FlowScan) -> StudyInputs:
    saved = (member.record.read("StudyInputs") for member in scans_of(flow_scan))
    values = next(filter(None, saved), None)
    return StudyInputs() if values is None else inputs_from(values)


def inputs_from(values: dict[str, Any]) -> StudyInputs:
    """From JSON that holds the fields of `StudyInputs`, among others."""
    known = {name: values[name] for name in asdict(StudyInputs())}
    known["path_ends"] = tuple(known["path_ends"])
    return StudyInputs(**known)


def set_inputs(flow_scan: FlowScan, inputs: StudyInputs) -> None:
    """Height, weight, the vessels of Qp and Qs and so on: kept with every scan of the study."""
    with workspace().changing():
        for member in scans_of(flow_scan):
            member.record.write("StudyInputs", asdict(inputs))


def study_of(flow_scan: FlowScan, inputs: StudyInputs | None = None) -> Study:
    """The study's scans that have vessels, combined under its own inputs or those given."""
    results = [member.result for member in scans_of(flow_scan) if member.result.vessels]
    if not results:
        raise PCFlowError("Nothing is measured yet. Add a vessel first.")
    return combine(results, inputs or inputs_of(flow_scan))


def repeats_in(flow_scan: FlowScan) -> list[tuple[str, int]]:
    """(name, series) for each measurement of a named vessel that several series show."""
    measured = [
        (name, member.scan.identity.series_number)
        for member in scans_of(flow_scan)
        for name in member.result.vessels
        if not is_neutral_name(name)
    ]
    counts = Counter(name for name, _ in measured)
    return [(name, series) for name, series in measured if counts[name] > 1 and series is not None]


def take_painting(flow_scan: FlowScan) -> None:
    for member in scans_of(flow_scan):
        member.take_painting()


def save(flow_scan: FlowScan, folder: str | PathLike[str], **options: Any) -> list[Path]:
    """Write the files of `pcflow analyze` for the study. `options` are those of `pcflow.save`."""
    take_painting(flow_scan)
    files = outputs.save(study_of(flow_scan), folder, **options)
    for member in scans_of(flow_scan):
        member.results_folder = Path(folder)
    return files


def at_stake(flow_scan: FlowScan, folder: Path) -> str | None:
    """What saving into `folder` would destroy, other than older numbers of the same scans."""
    if (
        not (folder / result_files.FILE_NAME).exists()
        and not (folder / contour_files.FILE_NAME).exists()
    ):
        return None
    ours = [saved_contours(result) for result in study_of(flow_scan).results]
    try:
        theirs = outputs.read_contours(folder)
    except PCFlowError:
        return "results that cannot be read"
    if not all(contour_files.saved_for(entry.scan, ours) for entry in theirs):
        return "the results of another scan"
    try:
        contour_files.protect_edits(folder / contour_files.FILE_NAME, ours)
    except PCFlowError:
        return "corrected contours that differ from the present ones"
    return None
