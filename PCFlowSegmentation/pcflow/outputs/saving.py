"""Saving an analysis as a folder of files."""

from os import PathLike
from pathlib import Path

from pcflow.outputs import contour_files, result_files
from pcflow.outputs.contour_files import SavedContours
from pcflow.outputs.formats import json_bytes
from pcflow.outputs.writing import write_together
from pcflow.pipeline import Result
from pcflow.pipeline.study import Study, as_study

CURVES_NAME = "flow.csv"
REPORT_NAME = "report.html"
STRUCTURED_REPORT_NAME = "report.dcm"
MASKS_NAME = "masks"


def save(
    analysis: Result | Study,
    folder: str | PathLike[str],
    *,
    report: bool = True,
    show_name: bool = False,
    structured_report: bool = False,
    masks: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write results.json, contours.json, flow.csv and report.html: all of them, or none.

    Earlier results in the folder are replaced, and an earlier report that is not written again
    is removed, so that the folder never holds two sets of numbers. results.json appears last.
    Returns the files written.

    Parameters
    ----------
    report
        Whether to write report.html, the only file that needs Jinja2.
    show_name
        Put the patient's name and birth date in report.html.
    structured_report
        Also write report.dcm, a DICOM structured report.
    masks
        "nrrd" or "nifti": also write each vessel's mask into masks/.
    overwrite
        Replace contours.json even if frames that a person drew would be lost.
    """
    study, folder = as_study(analysis), Path(folder)
    if not overwrite:
        contours = [saved_contours(result) for result in study.results]
        contour_files.protect_edits(folder / contour_files.FILE_NAME, contours)
    files = study_files(
        study, report=report, show_name=show_name, structured_report=structured_report, masks=masks
    )
    has_results = (folder / result_files.FILE_NAME).is_file()
    outdated = dict.fromkeys([REPORT_NAME, STRUCTURED_REPORT_NAME] if has_results else [])
    write_together({folder / name: content for name, content in (outdated | files).items()})
    return [folder / name for name in files]


def study_files(
    study: Study, *, report: bool, show_name: bool, structured_report: bool, masks: str | None
) -> dict[str, bytes]:
    """What `save` writes, by relative path, with results.json last."""
    contours = [saved_contours(result) for result in study.results]
    files = {
        contour_files.FILE_NAME: contour_files.encode(contours).encode(),
        CURVES_NAME: result_files.curves_csv(study),
    }
    if report:
        from pcflow.outputs.report import report_html

        # A file name in a warning need not be valid Unicode.
        files[REPORT_NAME] = report_html(study, show_name=show_name).encode(errors="replace")
    if structured_report:
        from pcflow.outputs.structured_report import structured_report_bytes

        files[STRUCTURED_REPORT_NAME] = structured_report_bytes(study)
    if masks is not None:
        from pcflow.outputs.masks import mask_files

        files |= {f"{MASKS_NAME}/{name}": data for name, data in mask_files(study, masks).items()}
    files[result_files.FILE_NAME] = json_bytes(result_files.results_record(study))
    return files


def saved_contours(result: Result) -> SavedContours:
    """A result's contours and flips, as contours.json holds them."""
    vessels = result.vessels
    return SavedContours.of(
        result.scan,
        {name: vessel.contours for name, vessel in vessels.items()},
        [name for name, vessel in vessels.items() if vessel.flipped],
    )
