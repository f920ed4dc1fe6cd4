"""Finding and loading flow scans: DICOM from any scanner, NIfTI and NRRD, and label masks."""

from pcflow.reading.arrays import scan_from_arrays
from pcflow.reading.entry import ScanEntry, listing
from pcflow.reading.facts import FACTS, MissingFactError
from pcflow.reading.labels import LabelMasks, read_masks
from pcflow.reading.search import find, find_some, load, select
from pcflow.reading.sources import SourceFile

__all__ = [
    "FACTS",
    "LabelMasks",
    "MissingFactError",
    "ScanEntry",
    "SourceFile",
    "find",
    "find_some",
    "listing",
    "load",
    "read_masks",
    "scan_from_arrays",
    "select",
]
