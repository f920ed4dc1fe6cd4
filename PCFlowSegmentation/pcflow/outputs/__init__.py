"""Saved results, contours and reports. docs/formats.md describes each file."""

from pcflow.outputs.contour_files import (
    contours_from_text,
    contours_to_text,
    load_contours,
    read_contours,
    save_contours,
)
from pcflow.outputs.formats import csv_bytes, json_bytes
from pcflow.outputs.reopening import read_study
from pcflow.outputs.result_files import read_results, results_record
from pcflow.outputs.saving import save
from pcflow.outputs.writing import write_together
from pcflow.pipeline.study.saved import SavedContours
from pcflow.values.scan_reference import ScanReference

__all__ = [
    "SavedContours",
    "ScanReference",
    "contours_from_text",
    "contours_to_text",
    "csv_bytes",
    "json_bytes",
    "load_contours",
    "read_contours",
    "read_results",
    "read_study",
    "results_record",
    "save",
    "save_contours",
    "write_together",
]
